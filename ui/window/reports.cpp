#include "window/reports.h"

#include "actions/make_report.h"
#include "actions/pipeline.h"
#include "common/save_dialog.h"
#include "common/widgets.h"
#include "report/matrix_report.h"
#include "report/model_card.h"
#include "running/workload_choice.h"

#include <QDir>
#include <QMenu>
#include <QRegularExpression>

namespace tierscope::ui {
namespace {

/// In the card's folder. Its name needs no escaping in a link.
QStringList pictureBeside(const QString& card)
{
    const QFileInfo file(card);
    const QString stem = file.completeBaseName().replace(QRegularExpression(R"([^A-Za-z0-9._-])"), "_");
    return {file.dir().filePath(stem + "-types.svg")};
}

} // namespace

Reports::Reports(Document& document, QWidget& window, QMenu& menu, QObject* parent)
    : QObject(parent)
    , m_document(document)
    , m_window(window)
{
    // On a Mac, ⌘H hides and ⌘M minimises.
    const QString held = kIsMac ? "Ctrl+Shift+" : "Ctrl+";
    menu.addAction(tr("A page to &share, as HTML…"), QKeySequence(held + "H"), this, &Reports::savePage)
        ->setParent(this);
    menu.addAction(tr("The &table as CSV or JSON…"), QKeySequence("Ctrl+T"), this, &Reports::saveTable)
        ->setParent(this);
    menu.addAction(tr("The plan as &Markdown…"), QKeySequence(held + "M"), this, &Reports::saveCard)->setParent(this);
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
        m_window, {tr("Save the plan's report"), suggestedName("report.md"), tr("Markdown (*.md)"), pictureBeside});
    if (path.isEmpty())
        return;
    m_document.writeFiles(
        pathOf(path),
        [model = m_document.sharedModel(), plan = m_document.plan(), verdict = utf8Of(m_document.verdict()),
         card = pathOf(path), picture = pathOf(pictureBeside(path).front())](const std::stop_token&) {
            return Document::Files{{picture, mapOfTypes(*model, plan)},
                                   {card, modelCardOf(*model, plan, verdict, picture.filename().string())}};
        });
}

void Reports::savePage()
{
    const QString path =
        askWhereToSave(m_window, {tr("Save the report"), suggestedName("report.html"), tr("Web pages (*.html)")});
    if (path.isEmpty())
        return;
    ReportRequest request{
        {.model = m_document.sharedModel(), .plan = m_document.plan(), .damage = m_document.sharedDamage()},
        utf8Of(m_document.verdict()),
        m_document.figures(),
        {},
        runChoiceOf(m_document).workload};
    if (const ScoreRecord* own = m_document.score()) {
        request.mix.scores.push_back(*own);
        for (const Snapshot& other : m_document.snapshots()) {
            if (const ScoreBook::Entry entry = m_document.scores().find(keyOf(m_document.model(), other));
                entry.isCurrent() && entry.record != own)
                request.mix.scores.emplace_back(*entry.record).name = other.name;
        }
        request.mix.scores.front().name = kPlanName;
    }
    m_document.writeFiles(pathOf(path), [request, path](const std::stop_token& stop) {
        return Document::Files{{pathOf(path), makeReport(request, {.stop = stop})}};
    });
}

} // namespace tierscope::ui
