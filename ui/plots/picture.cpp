#include "plots/picture.h"

#include "common/save_dialog.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "document/document.h"
#include "plots/plots.h"

#include <QAction>
#include <QBuffer>
#include <QPdfWriter>

namespace tierscope::ui {
namespace {

std::string pdfOf(QWidget& plot)
{
    QBuffer buffer;
    buffer.open(QBuffer::WriteOnly);
    QPdfWriter writer(&buffer);
    writer.setResolution(plot.logicalDpiX());
    writer.setPageSize(QPageSize(QSizeF(plot.size()) / plot.logicalDpiX(), QPageSize::Inch, {}, QPageSize::ExactMatch));
    writer.setPageMargins({});
    paintPlot(plot, writer, plot.size());
    return bytesOf(buffer.data());
}

void savePicture(QWidget& plot, Document& document)
{
    const QString stem = pathText(document.model().source().defaultOutputPath().stem());
    const QString name = askWhereToSave(*plot.window(),
                                        {QObject::tr("Save the plot"), stem + "-" + plot.objectName() + ".png",
                                         QObject::tr("PNG (*.png);;PDF (*.pdf)")});
    const std::filesystem::path path = pathOf(name);
    if (name.endsWith(".pdf", Qt::CaseInsensitive))
        document.writeFiles(
            path, [path, bytes = pdfOf(plot)](const std::stop_token&) { return Document::Files{{path, bytes}}; });
    else if (!name.isEmpty())
        document.writeFiles(path, [path, image = pictureOf(plot, plot.size())](const std::stop_token&) {
            return Document::Files{{path, pngOf(image)}};
        });
}

} // namespace

QWidget* savable(QWidget* plot, Document& document)
{
    auto* action = new QAction(QObject::tr("Save as PNG or PDF…"), plot);
    QObject::connect(action, &QAction::triggered, plot, [plot, &document] { savePicture(*plot, document); });
    plot->addAction(action);
    plot->setContextMenuPolicy(Qt::ActionsContextMenu);
    return plot;
}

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
    return bytesOf(buffer.data());
}

} // namespace tierscope::ui
