#include "window/manual.h"

#include "common/theme.h"
#include "common/widgets.h"

#include <QDesktopServices>
#include <QDialog>
#include <QFile>
#include <QHBoxLayout>
#include <QListWidget>
#include <QRegularExpression>
#include <QScrollBar>
#include <QTextBlock>
#include <QTextBrowser>
#include <QTextTable>

namespace tierscope::ui {

namespace {

constexpr std::array kManualPages{"walk-through", "window",      "command-line", "sources",    "tiers",
                                  "figures",      "calibration", "fitting",      "evaluation", "files",
                                  "saving",       "cache",       "onnx",         "systems",    "performance"};

/// Without its pictures, since the window is at hand.
QString manualPage(const char* name)
{
    QFile file(QString(":/manual/%1.md").arg(name));
    return file.open(QFile::ReadOnly)
        ? QString::fromUtf8(file.readAll()).remove(QRegularExpression(R"(!\[[^\]]*\]\([^)]*\))"))
        : QString();
}

void showPage(QTextBrowser& browser, const char* name)
{
    browser.setMarkdown(manualPage(name));
    for (QTextFrame* frame : browser.document()->rootFrame()->childFrames()) {
        auto* table = qobject_cast<QTextTable*>(frame);
        if (!table)
            continue;
        QTextTableFormat format = table->format();
        format.setBorderCollapse(true);
        format.setBorder(1);
        format.setBorderStyle(QTextFrameFormat::BorderStyle_Solid);
        format.setBorderBrush(theme().line);
        format.setCellSpacing(0);
        format.setCellPadding(5);
        format.setTopMargin(8);
        format.setBottomMargin(8);
        table->setFormat(format);
    }
}

/// Qt gives Markdown's headings no anchors.
void scrollToHeading(QTextBrowser& browser, const QString& anchor)
{
    for (QTextBlock block = browser.document()->begin(); block.isValid(); block = block.next()) {
        if (block.blockFormat().headingLevel() > 0
            && block.text().toLower().remove(QRegularExpression(R"([^\w -])")).replace(' ', '-') == anchor) {
            browser.setTextCursor(QTextCursor(block));
            browser.verticalScrollBar()->setValue(browser.verticalScrollBar()->value() + browser.cursorRect().top());
        }
    }
}

} // namespace

void showManual(QWidget& parent)
{
    auto* dialog = named(new QDialog(&parent), "manual", QObject::tr("Manual"));
    dialog->setWindowTitle(QObject::tr("Tierscope manual"));
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    auto* pages = named(new QListWidget, "manualPages", QObject::tr("Pages"));
    auto* browser = named(new QTextBrowser, "manualText", QObject::tr("The page"));
    for (const char* name : kManualPages)
        pages->addItem(manualPage(name).section('\n', 0, 0).mid(2));
    pages->setFixedWidth(pages->sizeHintForColumn(0) + 24);
    pages->setSpacing(2);
    browser->setOpenLinks(false);
    browser->document()->setDocumentMargin(16);
    QObject::connect(pages, &QListWidget::currentRowChanged, browser, [browser](int row) {
        showPage(*browser, kManualPages.at(static_cast<size_t>(std::max(row, 0))));
    });
    QObject::connect(browser, &QTextBrowser::anchorClicked, pages, [pages, browser](const QUrl& link) {
        if (link.scheme() == "https")
            QDesktopServices::openUrl(link);
        for (int row = 0; const char* name : kManualPages) {
            if (link.path() == QString(name) + ".md")
                pages->setCurrentRow(row);
            ++row;
        }
        scrollToHeading(*browser, link.fragment());
    });
    auto* layout = new QHBoxLayout(dialog);
    layout->addWidget(pages);
    layout->addWidget(browser, 1);
    pages->setCurrentRow(0);
    dialog->resize(parent.size().boundedTo({1000, 700}));
    dialog->show();
}

} // namespace tierscope::ui
