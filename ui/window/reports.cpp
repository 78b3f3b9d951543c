#include "window/reports.h"

#include "common/save_dialog.h"
#include "common/widgets.h"
#include "panels/size_map.h"
#include "planning/comparison.h"
#include "plots/picture.h"
#include "plots/plots.h"
#include "report/matrix_report.h"
#include "report/model_card.h"

#include <QDir>
#include <QMenu>
#include <QRegularExpression>

namespace tierscope::ui {
namespace {

/// Of the size map and of the depth plot, in the card's folder. Their names need no escaping in a link.
QStringList picturesBeside(const QString& card)
{
    const QFileInfo file(card);
    const QString stem = file.completeBaseName().replace(QRegularExpression(R"([^A-Za-z0-9._-])"), "_");
    return {file.dir().filePath(stem + "-size.png"), file.dir().filePath(stem + "-layers.png")};
}

} // namespace

Reports::Reports(Document& document, QWidget& window, QMenu& menu, QObject* parent)
    : QObject(parent)
    , m_document(document)
    , m_window(window)
{
    menu.addAction(tr("The &table as CSV or JSON…"), QKeySequence("Ctrl+T"), this, &Reports::saveTable)
        ->setParent(this);
    menu.addAction(tr("The plan as &Markdown…"), QKeySequence("Ctrl+M"), this, &Reports::saveCard)->setParent(this);
}

QString Reports::suggestedName(const QString& ending) const
{
    return pathText(m_document.model().source().defaultOutputPath().stem()) + "-" + ending;
}

void Reports::saveTable()
{
    const QString path =
        askWhereToSave(m_window, {tr("Save the table"), suggestedName("table.csv"), tr("CSV (*.csv);;JSON (*.json)")});
    if (path.isEmpty())
        return;
    m_document.writeFiles(
        pathOf(path),
        [model = m_document.sharedModel(), figures = m_document.figures(), options = m_document.plan().options,
         damage = m_document.sharedDamage(), path](const std::stop_token&) {
            MatrixReport report{*model, model->tiers(),          options.blockSize,
                                {},     model->source().notes(), damage->measured() ? damage : nullptr};
            report.isCalibrated = options.isCalibrated();
            const Analysis unmeasured(model, Caching::None);
            for (const auto& tensorFigures : figures)
                report.figures.push_back(tensorFigures ? *tensorFigures
                                                       : unmeasured.figuresOf(report.figures.size(), options));
            return Document::Files{
                {pathOf(path), path.endsWith(".json", Qt::CaseInsensitive) ? report.asJson() : report.asCsv()}};
        });
}

void Reports::saveCard()
{
    const QString path = askWhereToSave(
        m_window, {tr("Save the plan's report"), suggestedName("report.md"), tr("Markdown (*.md)"), picturesBeside});
    if (path.isEmpty())
        return;
    const QStringList beside = picturesBeside(path);
    const QSize size(860, 240);
    SizeMap sizes(m_document, false);
    const std::unique_ptr<QWidget> depth(makeDepthPlot(m_document, false));
    const std::vector<CardPicture> pictures{
        {"Where the bytes go, coloured by tier", pathOf(beside[0]).filename().string()},
        {"Error by layer and role", pathOf(beside[1]).filename().string()}};
    m_document.writeFiles(
        pathOf(path),
        [model = m_document.sharedModel(), plan = m_document.plan(), card = pathOf(path), pictures,
         images = std::array{pictureOf(sizes, size), pictureOf(*depth, size)}](const std::stop_token& stop) {
            Document::Files files;
            for (const CardPicture& picture : pictures)
                files.emplace_back(card.parent_path() / picture.fileName, pngOf(images[files.size()]));
            files.emplace_back(card, modelCardOf(*model, plan, relativeErrorOf(model, plan, {.stop = stop}), pictures));
            return files;
        });
}

} // namespace tierscope::ui
