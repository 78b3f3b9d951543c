#include "window/start_page.h"

#include "common/model_dialogs.h"
#include "common/theme.h"
#include "common/widgets.h"

#include <QDir>
#include <QFileInfo>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <QToolButton>
#include <QVBoxLayout>

namespace tierscope::ui {

StartPage::StartPage()
    : m_status(named(makeParagraph(), "startStatus", tr("Status")))
    , m_cancel(named(new QToolButton, "startCancel", tr("Stop opening")))
    , m_column(new QVBoxLayout)
    , m_recent(new QWidget)
    , m_installed(makeMenuButton(tr("From Ollama"), "startInstalled", [this](QMenu& menu) {
        for (const QString& name : m_installedNames)
            menu.addAction(name.section(':', 1).replace('&', "&&"), this, [this, name] { emit openRequested(name); });
    }))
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

    auto* open = named(new QPushButton(tr("Open a file…")), "startOpen", tr("Open a model's file"));
    setLook(open, Look::Primary);
    auto* folder = named(new QPushButton(tr("Open a folder…")), "startFolder", tr("Open a model's folder"));
    auto* example = named(new QPushButton(tr("Try SmolLM2")), "startExample", tr("Try a small real model"));
    example->setToolTip(plainTooltip(tr("A chat model of 135 million weights, from Hugging Face. Looking fetches about "
                                        "60 MB, and making a mix 270 MB.")));
    auto* buttons = new QHBoxLayout;
    for (QWidget* button : std::initializer_list<QWidget*>{open, folder, m_installed})
        buttons->addWidget(button);
    m_installed->hide();
    buttons->addStretch();
    auto* trial = new QHBoxLayout;
    trial->addWidget(example);
    trial->addWidget(makeLabel(tr("No model at hand? This small real one opens from the Hub."), Tone::Muted), 1);

    auto* hubName = named(new QLineEdit, "startHubName", tr("A name or an address on Hugging Face"));
    hubName->setPlaceholderText(tr("Hugging Face: owner/model, or an address"));
    auto* openHub = named(new QPushButton(tr("Open from the Hub")), "startHub", tr("Open from Hugging Face"));
    openHub->setEnabled(false);
    auto* hub = new QHBoxLayout;
    hub->addWidget(hubName, 1);
    hub->addWidget(openHub);
    m_cancel->setText(tr("Cancel"));
    m_cancel->hide();
    auto* status = new QHBoxLayout;
    status->addWidget(m_status, 1);
    status->addWidget(m_cancel);

    auto* column = new QWidget;
    column->setFixedWidth(fontMetrics().averageCharWidth() * 78);
    column->setLayout(m_column);
    m_column->setSpacing(12);
    m_column->addStretch(2);
    m_column->addLayout(heading);
    m_column->addWidget(makeParagraph(
        tr("See where a model is fragile, pick a tier for each layer, and export the mix.\nOpen or drop a "
           "GGUF, ONNX or safetensors file, a model's folder, or a saved plan."),
        Tone::Muted));
    m_column->addLayout(buttons);
    m_column->addLayout(hub);
    m_column->addLayout(trial);
    m_column->addLayout(status);
    m_column->addWidget(m_recent);
    m_column->addStretch(3);
    (new QHBoxLayout(this))->addWidget(column);
    connect(open, &QPushButton::clicked, this, [this] { emit browseRequested(false); });
    connect(folder, &QPushButton::clicked, this, [this] { emit browseRequested(true); });
    connect(hubName, &QLineEdit::textChanged, openHub,
            [openHub](const QString& text) { openHub->setEnabled(!text.trimmed().isEmpty()); });
    connect(hubName, &QLineEdit::returnPressed, openHub, &QPushButton::click);
    connect(openHub, &QPushButton::clicked, this, [this, hubName] { emit openRequested(asHubName(hubName->text())); });
    connect(m_cancel, &QToolButton::clicked, this, &StartPage::cancelRequested);
    connect(example, &QPushButton::clicked, this,
            [this] { emit openRequested("hf:HuggingFaceTB/SmolLM2-135M-Instruct"); });
}

void StartPage::setRecentFiles(const QStringList& paths)
{
    auto* list = new QWidget;
    auto* layout = new QVBoxLayout(list);
    layout->setContentsMargins({});
    if (!paths.isEmpty())
        layout->addWidget(makeLabel(tr("Recent"), Tone::Heading));
    for (const QString& path : paths) {
        const QString place =
            path.startsWith("hf:") ? path.section('@', 0, 0) : QDir::toNativeSeparators(QFileInfo(path).path());
        auto* button = named(new QPushButton(shortNameOf(path).replace('&', "&&")), "recentFile",
                             tr("Open %1").arg(shortNameOf(path)));
        auto* row = new QHBoxLayout;
        row->addWidget(button);
        QLabel* folder = makeLabel(
            fontMetrics().elidedText(place, Qt::ElideMiddle, fontMetrics().averageCharWidth() * 44), Tone::Muted);
        folder->setMinimumWidth(1);
        row->addWidget(folder, 1);
        layout->addLayout(row);
        connect(button, &QPushButton::clicked, this, [this, path] { emit openRequested(path); });
    }
    delete m_column->replaceWidget(m_recent, list);
    std::exchange(m_recent, list)->deleteLater();
}

void StartPage::setInstalledModels(const QStringList& names)
{
    m_installedNames = names;
    m_installed->setHidden(names.isEmpty());
}

void StartPage::showStatus(const QString& text, bool isFailure)
{
    m_status->setText(text);
    setTone(m_status, isFailure ? Tone::Failure : Tone::Muted);
    m_cancel->hide();
}

void StartPage::showWork(const QString& text)
{
    showStatus(text, false);
    m_cancel->show();
}

} // namespace tierscope::ui
