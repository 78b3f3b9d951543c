#include "window/reports.h"

#include "common/theme.h"
#include "common/widgets.h"
#include "panels/size_map.h"
#include "planning/comparison.h"
#include "planning/plan_file.h"
#include "platform/output_file.h"
#include "plots/plots.h"
#include "report/matrix_report.h"
#include "report/model_card.h"

#include <QBuffer>
#include <QFileDialog>
#include <QMenu>
#include <QPainter>
#include <QPdfWriter>
#include <QRegularExpression>

namespace tierscope::ui {
namespace {

QImage pictureOf(QWidget& plot, QSize size)
{
    QImage image(size * 2, QImage::Format_RGB32);
    image.setDevicePixelRatio(2);
    image.fill(theme().surface);
    paintPlot(plot, image, size);
    return image;
}

std::string pngOf(const QImage& image)
{
    QBuffer buffer;
    image.save(&buffer, "PNG");
    return buffer.data().toStdString();
}

std::string pdfOf(QWidget& plot)
{
    QBuffer buffer;
    buffer.open(QBuffer::WriteOnly);
    QPdfWriter writer(&buffer);
    writer.setResolution(plot.logicalDpiX());
    writer.setPageSize(QPageSize(QSizeF(plot.size()) / plot.logicalDpiX(), QPageSize::Inch, {}, QPageSize::ExactMatch));
    writer.setPageMargins({});
    paintPlot(plot, writer, plot.size());
    return buffer.data().toStdString();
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
    for (QWidget* plot : window.findChildren<QWidget*>()) {
        if (!plot->property(kIsPlot).toBool())
            continue;
        auto* action = new QAction(tr("Save as PNG or PDF…"), plot);
        connect(action, &QAction::triggered, this, [this, plot] { savePicture(*plot); });
        plot->addAction(action);
        plot->setContextMenuPolicy(Qt::ActionsContextMenu);
    }
}

QString Reports::askForPath(const QString& title, const QString& suffix, const QString& kinds)
{
    QString kind;
    const QString path = QFileDialog::getSaveFileName(
        &m_window, title, pathText(m_document.model().source().mainFile().stem()) + "-" + suffix, kinds, &kind);
    return path.isEmpty() || !QFileInfo(path).suffix().isEmpty() ? path : path + kind.section('*', 1).chopped(1);
}

void Reports::write(const QString& path, std::function<Files(const std::stop_token&)> make)
{
    emit m_document.noticed(tr("Writing %1…").arg(path));
    m_job.start(
        [model = m_document.sharedModel(), plan = m_document.plan(), make = std::move(make),
         path](const std::stop_token& stop) {
            for (const auto& [name, bytes] : make(stop)) {
                refuseSource(*model, plan, name);
                writeWholeFile(name, bytes);
            }
            return tr("Wrote %1.").arg(path);
        },
        [this](const QString& note) { emit m_document.noticed(note); }, m_document.reportFailure());
}

void Reports::saveTable()
{
    const QString path = askForPath(tr("Save the table"), "table.csv", tr("CSV (*.csv);;JSON (*.json)"));
    if (path.isEmpty())
        return;
    write(path,
          [model = m_document.sharedModel(), figures = m_document.figures(), options = m_document.plan().options,
           damage = m_document.sharedDamage(), path](const std::stop_token&) {
              MatrixReport report{*model, model->tiers(),          options.blockSize,
                                  {},     model->source().notes(), damage->measured() ? damage : nullptr};
              const Analysis unmeasured(model, std::nullopt);
              for (const auto& tensorFigures : figures)
                  report.figures.push_back(tensorFigures ? *tensorFigures
                                                         : unmeasured.figuresOf(report.figures.size(), options));
              return Files{
                  {pathOf(path), path.endsWith(".json", Qt::CaseInsensitive) ? report.asJson() : report.asCsv()}};
          });
}

void Reports::savePicture(QWidget& plot)
{
    const QString path = askForPath(tr("Save the plot"), plot.objectName() + ".png", tr("PNG (*.png);;PDF (*.pdf)"));
    if (path.endsWith(".pdf", Qt::CaseInsensitive))
        write(path, [path, bytes = pdfOf(plot)](const std::stop_token&) { return Files{{pathOf(path), bytes}}; });
    else if (!path.isEmpty())
        write(path, [path, image = pictureOf(plot, plot.size())](const std::stop_token&) {
            return Files{{pathOf(path), pngOf(image)}};
        });
}

void Reports::saveCard()
{
    const QString path = askForPath(tr("Save the plan's report"), "report.md", tr("Markdown (*.md)"));
    if (path.isEmpty())
        return;
    const QString stem = QFileInfo(path).completeBaseName().replace(QRegularExpression(R"([^A-Za-z0-9._-])"), "_");
    const QSize size(860, 240);
    SizeMap sizes(m_document, false);
    const std::unique_ptr<QWidget> depth(makeDepthPlot(m_document, false));
    const std::vector<CardPicture> pictures{
        {"Where the bytes go, coloured by tier", (stem + "-size.png").toStdString()},
        {"Error by layer and role", (stem + "-layers.png").toStdString()}};
    write(path,
          [model = m_document.sharedModel(), plan = m_document.plan(), card = pathOf(path), pictures,
           images = std::array{pictureOf(sizes, size), pictureOf(*depth, size)}](const std::stop_token& stop) {
              Files files;
              for (const CardPicture& picture : pictures)
                  files.emplace_back(card.parent_path() / picture.fileName, pngOf(images[files.size()]));
              files.emplace_back(card,
                                 modelCardOf(*model, plan,
                                             relativeErrorOf(model, plan, Cache::forThisUser(), {.stop = stop}),
                                             pictures));
              return files;
          });
}

} // namespace tierscope::ui
