#include "matrix/colour_legend.h"

#include "common/theme.h"
#include "common/widgets.h"

#include <QPainter>

namespace tierscope::ui {

std::span<const ColouringInfo> colouringInfos()
{
    static constexpr std::array<ColouringInfo, 5> infos{{
        {Colouring::AcrossTiers, "Colour by the figure shown", "less", "more",
         "The figure shown, on one scale for all tiers."},
        {Colouring::Damage, "Colour by predicted damage", "Damage: slight", "severe",
         "What the cell would do to the model, on one scale for all tensors and tiers."},
        {Colouring::Worth, "Colour by gain or cost per byte", "worth it", "not worth it",
         "What moving from the plan to the cell would gain or cost for each byte, against the usual worth of a byte."},
        {Colouring::WithinTier, "Colour against each tier's median", "under median", "over",
         "The figure shown, against the other tensors in its column only."},
        {Colouring::None, "No colour", "No colour", "", "The cells have no colour."},
    }};
    return infos;
}

ColourLegend::ColourLegend()
    : m_info(colouringInfos().data())
{
    named(this, "colourLegend", tr("What the colours mean"));
    setLook(this, Look::Compact);
}

void ColourLegend::setColouring(Colouring colouring, Figure figure)
{
    m_info = &*std::ranges::find(colouringInfos(), colouring, &ColouringInfo::colouring);
    m_low = m_info->low;
    m_high = m_info->high;
    if (colouring == Colouring::AcrossTiers) {
        // A low SNR is much error, and so orange.
        m_low = QString("%1: %2").arg(infoOf(figure).name, figure == Figure::Snr ? m_info->high : m_info->low);
        m_high = figure == Figure::Snr ? m_info->low : m_info->high;
    }
    updateGeometry();
    setToolTip(plainTooltip(m_info->explanation, m_info->name));
    setAccessibleDescription(m_info->explanation);
    update();
}

QSize ColourLegend::sizeHint() const
{
    return {fontMetrics().horizontalAdvance(m_low + m_high) + 96, QToolButton::sizeHint().height()};
}

void ColourLegend::paintEvent(QPaintEvent* event)
{
    QToolButton::paintEvent(event);
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(theme().text);
    const QRect inside = rect().adjusted(8, 0, -19, 0);
    painter.drawText(inside, Qt::AlignLeft | Qt::AlignVCenter, m_low);
    painter.drawText(inside, Qt::AlignRight | Qt::AlignVCenter, m_high);
    drawArrow(painter, {width() - 11.0, height() / 2.0}, Qt::DownArrow, theme().muted);
    if (m_info->colouring == Colouring::None)
        return;
    const QRectF bar(QPointF(inside.left() + fontMetrics().horizontalAdvance(m_low) + 5, height() / 2.0 - 5),
                     QPointF(inside.right() - fontMetrics().horizontalAdvance(m_high) - 4, height() / 2.0 + 5));
    QLinearGradient colours(bar.topLeft(), bar.topRight());
    for (const double position : {-1.0, 0.0, 0.5, 1.0})
        colours.setColorAt((position + 1) / 2, theme().heat(position));
    painter.setPen(Qt::NoPen);
    painter.setBrush(colours);
    painter.drawRoundedRect(bar, 2, 2);
}

} // namespace tierscope::ui
