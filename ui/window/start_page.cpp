#include "window/start_page.h"

#include "common/theme.h"
#include "common/widgets.h"

#include <QFileInfo>
#include <QPushButton>
#include <QVBoxLayout>

namespace tierscope::ui {

StartPage::StartPage()
    : m_status(named(makeParagraph(), "startStatus", tr("Status")))
    , m_column(new QVBoxLayout)
    , m_recent(new QWidget)
{
    setAutoFillBackground(true);
    setBackgroundRole(QPalette::Base);
    auto* icon = new QLabel;
    icon->setPixmap(applicationIcon().pixmap(56, 56));
    QLabel* title = makeLabel("Tierscope");
    title->setFont(scaledFont(font(), 2.4, QFont::Bold));
    auto* heading = new QHBoxLayout;
    heading->addWidget(icon);
    heading->addWidget(title, 1);

    auto* open = named(new QPushButton(tr("Open a model…")), "startOpen", tr("Open a model"));
    setLook(open, Look::Primary);
    auto* sample =
        named(new QPushButton(tr("Try the synthetic sample")), "startSample", tr("Try the synthetic sample"));
    auto* buttons = new QHBoxLayout;
    buttons->addWidget(open);
    buttons->addWidget(sample);
    buttons->addStretch();

    auto* column = new QWidget;
    column->setFixedWidth(fontMetrics().averageCharWidth() * 78);
    column->setLayout(m_column);
    m_column->setSpacing(12);
    m_column->addStretch(2);
    m_column->addLayout(heading);
    m_column->addWidget(makeParagraph(tr("See each tensor's error at every quantisation tier, pick a mix, and export "
                                         "it.\nOpen or drop a GGUF or ONNX file, a model's folder, or a saved plan."),
                                      Tone::Muted));
    m_column->addLayout(buttons);
    m_column->addWidget(m_status);
    m_column->addWidget(m_recent);
    m_column->addStretch(3);
    (new QHBoxLayout(this))->addWidget(column);
    connect(open, &QPushButton::clicked, this, &StartPage::browseRequested);
    connect(sample, &QPushButton::clicked, this, &StartPage::sampleRequested);
}

void StartPage::setRecentFiles(const QStringList& paths)
{
    auto* list = new QWidget;
    auto* layout = new QVBoxLayout(list);
    layout->setContentsMargins({});
    if (!paths.isEmpty())
        layout->addWidget(makeLabel(tr("Recent"), Tone::Heading));
    for (const QString& path : paths) {
        const QFileInfo file(path);
        auto* button = named(new QPushButton(file.fileName().replace('&', "&&")), "recentFile",
                             tr("Open %1").arg(file.fileName()));
        auto* row = new QHBoxLayout;
        row->addWidget(button);
        QLabel* folder = makeLabel(
            fontMetrics().elidedText(file.path(), Qt::ElideMiddle, fontMetrics().averageCharWidth() * 44), Tone::Muted);
        folder->setMinimumWidth(1);
        row->addWidget(folder, 1);
        layout->addLayout(row);
        connect(button, &QPushButton::clicked, this, [this, path] { emit openRequested(path); });
    }
    delete m_column->replaceWidget(m_recent, list);
    std::exchange(m_recent, list)->deleteLater();
}

void StartPage::showStatus(const QString& text, bool isFailure)
{
    m_status->setText(text);
    setTone(m_status, isFailure ? Tone::Failure : Tone::Muted);
}

} // namespace tierscope::ui
