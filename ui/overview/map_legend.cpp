#include "overview/map_legend.h"

#include "common/theme.h"
#include "common/widgets.h"

#include <QPainter>

namespace tierscope::ui {

MapLegend::MapLegend()
{
    named(this, "mapLegend", tr("What the colours mean"));
    setFont(scaledFont(font(), 0.85));
    setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Fixed);
}

void MapLegend::showRamp(const QString& low, const QString& high)
{
    showSwatches({{{}, low}, {}, {{}, high}});
}

void MapLegend::showSwatches(std::vector<std::pair<QColor, QString>> swatches)
{
    if (std::exchange(m_entries, std::move(swatches)) == m_entries)
        return;
    QStringList texts;
    for (const auto& entry : m_entries)
        texts.append(entry.second.isEmpty() ? tr("to") : entry.second);
    setAccessibleDescription(texts.join(' '));
    updateGeometry();
    update();
}

int MapLegend::widthOf(const std::pair<QColor, QString>& entry) const
{
    return entry.second.isEmpty() ? 126
                                  : fontMetrics().horizontalAdvance(entry.second) + (entry.first.isValid() ? 22 : 6);
}

QSize MapLegend::sizeHint() const
{
    int total = 0;
    for (const auto& entry : m_entries)
        total += widthOf(entry);
    return {total, fontMetrics().height()};
}

void MapLegend::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    int left = 0;
    for (const auto& entry : m_entries) {
        const auto& [colour, text] = entry;
        const QRectF patch(left, height() / 2.0 - 5, text.isEmpty() ? widthOf(entry) - 6 : 10, 10);
        QLinearGradient ramp(patch.topLeft(), patch.topRight());
        for (const double position : {0.0, 0.25, 0.5, 0.75, 1.0})
            ramp.setColorAt(position, colour.isValid() ? colour : theme().ramp(position));
        painter.setPen(Qt::NoPen);
        painter.setBrush(ramp);
        if (colour.isValid() || text.isEmpty())
            painter.drawRoundedRect(patch, 2, 2);
        painter.setPen(theme().muted);
        painter.drawText(rect().adjusted(left + (colour.isValid() ? 14 : 0), 0, 0, 0), Qt::AlignVCenter, text);
        left += widthOf(entry);
    }
}

} // namespace tierscope::ui
