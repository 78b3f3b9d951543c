#pragma once

// Slow to compile: for this folder's own files only.
#include <qcustomplot.h>

namespace tierscope::ui {

/// A QCustomPlot that follows the theme, and draws only when it is seen.
class ThemedPlot : public QCustomPlot {
public:
    ThemedPlot(const char* name, const QString& title);

    /// Has populate() called soon, if the plot is visible, and otherwise when it becomes so.
    void invalidate();
    void redraw();

protected:
    /// Adds the plottables to an empty plot. Returns why there is nothing to show, or nothing.
    virtual QString populate() = 0;
    /// Paints over the plottables, in pixels.
    virtual void paintOverlay(QPainter& /*painter*/) { }
    virtual QString tooltipAt(QPointF /*position*/) { return {}; }
    virtual void clickAt(QPointF /*position*/) { }

    static void makeLogarithmic(QCPAxis* axis);
    static void useWholeNumbers(QCPAxis* axis);
    /// A range over the values with a margin, as a share of their span, at each end.
    static void fitRange(QCPAxis* axis, QCPRange values, double below, double above);
    QPointF pixelOf(double x, double y) const { return {xAxis->coordToPixel(x), yAxis->coordToPixel(y)}; }
    QFont smallFont() const;
    /// Beside the point on whichever side is not yet taken, or not at all. A valid colour also makes it bold.
    void paintLabel(QPainter& painter, QPointF centre, const QString& text, const QColor& emphasis,
                    std::vector<QRectF>& taken) const;

    /// The item whose pixel is nearest, if it is within a fingertip.
    template <typename Item, typename Place>
    static const Item* nearestTo(QPointF position, const std::vector<Item>& items, Place place)
    {
        const auto distance = [&](const Item& item) { return QLineF(position, place(item)).length(); };
        const auto nearest = std::ranges::min_element(items, {}, distance);
        return nearest != items.end() && distance(*nearest) < 12 ? &*nearest : nullptr;
    }

    bool event(QEvent* event) override;

private:
    class Overlay;

    QTimer m_timer;
    QString m_whyEmpty;
    bool m_isStale = true;
};

} // namespace tierscope::ui
