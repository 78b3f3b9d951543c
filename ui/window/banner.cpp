#include "window/banner.h"

#include "common/widgets.h"

#include <QHBoxLayout>
#include <QPushButton>
#include <QToolButton>

namespace tierscope::ui {

Banner::Banner()
    : m_text(named(makeParagraph(), "bannerText", tr("Message")))
    , m_button(named(new QPushButton, "bannerOffer", tr("Act on the message")))
{
    setObjectName("banner");
    auto* dismiss = named(new QToolButton, "dismissBanner", tr("Dismiss the message"));
    dismiss->setText("×");
    setLook(dismiss, Look::Flat);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(12, 6, 8, 6);
    layout->addWidget(m_text, 1);
    layout->addWidget(m_button);
    connect(m_button, &QPushButton::clicked, this, [this] {
        // It may put another offer in its place.
        const std::function<void()> accept = m_accept;
        accept();
    });
    layout->addWidget(dismiss, 0, Qt::AlignTop);
    connect(dismiss, &QToolButton::clicked, this, &QWidget::hide);
    hide();
}

void Banner::showNote(const QString& text)
{
    if (text.isEmpty() && m_isFailure)
        return;
    constexpr int mostLines = 3;
    const QStringList lines = text.split('\n');
    m_isFailure = false;
    m_button->hide();
    m_text->setText(lines.size() <= mostLines ? text
                                              : lines.first(mostLines - 1).join('\n')
                            + tr("\nHover for %1 more.").arg(lines.size() - mostLines + 1));
    m_text->setToolTip(lines.size() <= mostLines ? QString() : plainTooltip(text));
    setTone(m_text, Tone::Normal);
    setVisible(!text.isEmpty());
}

void Banner::showOffer(const QString& text, const QString& label, std::function<void()> accept)
{
    const bool isSame = m_button->isVisible() && m_button->text() == label;
    // Hiding the button would undo a press that is under way.
    isSame ? m_text->setText(text) : showNote(text);
    m_accept = std::move(accept);
    m_button->setText(label);
    m_button->show();
}

void Banner::dropFailure()
{
    if (std::exchange(m_isFailure, false))
        hide();
}

void Banner::showFailure(const QString& text)
{
    showNote(text);
    setTone(m_text, Tone::Failure);
    m_isFailure = true;
}

} // namespace tierscope::ui
