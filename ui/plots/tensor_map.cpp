#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "document/tensor_detail.h"
#include "plots/plots.h"
#include "plots/themed_plot.h"

namespace tierscope::ui {
namespace {

/// QCPColorMap samples its cells when it shrinks them, which loses outliers. This keeps the largest under each dot.
class TensorMapPlot : public ThemedPlot {
public:
    TensorMapPlot(TensorDetail& source, QComboBox& choice)
        : ThemedPlot("tensorMap", tr("Map of the tensor's rows and columns"))
        , m_source(source)
        , m_choice(choice)
    {
        useWholeNumbers(xAxis);
        useWholeNumbers(yAxis);
        yAxis->ticker()->setTickCount(2);
        yAxis->setRangeReversed(true);
        axisRect()->setMinimumMargins({4, 10, 10, 2});
        setInteractions(QCP::iRangeDrag | QCP::iRangeZoom);
        m_pause.setSingleShot(true);
        connect(&m_pause, &QTimer::timeout, this, [this] {
            // Until it is drawn again, the axes are those of the tensor that was selected before.
            if (m_tensor == m_source.document().current())
                m_source.zoomTo(shownRegion());
        });
        for (QCPAxis* axis : {xAxis, yAxis})
            connect(axis, qOverload<const QCPRange&>(&QCPAxis::rangeChanged), this, [this, axis] { keepInside(axis); });
        connect(this, &QCustomPlot::mouseDoubleClick, this, &TensorMapPlot::showAll);
        connect(&source, &TensorDetail::changed, this, &ThemedPlot::invalidate);
        connect(&choice, &QComboBox::currentIndexChanged, this, &ThemedPlot::invalidate);
    }

private:
    static constexpr int kDot = 2;

    double lengthOf(const QCPAxis* axis) const
    {
        return static_cast<double>(axis == xAxis ? m_extents.columns : m_extents.rows);
    }

    void keepInside(QCPAxis* axis)
    {
        const double size = std::clamp(axis->range().size(), std::min(8.0, lengthOf(axis)), lengthOf(axis));
        const double lower = std::clamp(axis->range().center() - size / 2, 0.0, lengthOf(axis) - size);
        const QSignalBlocker quiet(axis);
        axis->setRange(lower, lower + size);
        m_pause.start(120);
    }

    void showAll()
    {
        for (QCPAxis* axis : {xAxis, yAxis})
            axis->setRange(0, lengthOf(axis));
        replot(rpQueuedReplot);
    }

    Region shownRegion() const
    {
        const auto span = [this](const QCPAxis* axis) {
            const auto first = static_cast<size_t>(std::clamp(axis->range().lower, 0.0, lengthOf(axis) - 1));
            return std::pair(first,
                             static_cast<size_t>(std::min(std::ceil(axis->range().upper), lengthOf(axis))) - first);
        };
        return {span(yAxis).first, span(xAxis).first, {span(yAxis).second, span(xAxis).second}};
    }

    const std::vector<float>& cellsOf(const TensorMap& map) const
    {
        return m_choice.currentIndex() == 0 ? map.errors : map.weights;
    }

    QString populate() override
    {
        const Detail* detail = m_source.detail();
        if (!detail)
            return m_source.whyAbsent();
        if (const auto tensor = m_source.document().current(); std::exchange(m_tensor, tensor) != tensor) {
            m_extents = detail->map.region.extents;
            showAll();
        }
        m_pause.start(120);
        m_largest = std::ranges::max(cellsOf(detail->map));
        return m_largest > 0               ? QString()
            : m_choice.currentIndex() == 0 ? tr("This tier loses nothing of it.")
                                           : tr("Every weight is zero.");
    }

    /// The largest value under a square of pixels.
    float valueUnder(const TensorMap& map, QRectF pixels) const
    {
        const auto cellsUnder = [](const QCPAxis* axis, double from, double to, size_t first, size_t length,
                                   size_t cells) {
            const auto cellAt = [&](double pixel) {
                const double item = std::clamp(std::floor(axis->pixelToCoord(pixel)) - static_cast<double>(first), 0.0,
                                               static_cast<double>(length - 1));
                return static_cast<size_t>(item) * cells / length;
            };
            return std::pair(cellAt(from), cellAt(to - 0.01));
        };
        const auto [top, bottom] = cellsUnder(yAxis, pixels.top(), pixels.bottom(), map.region.firstRow,
                                              map.region.extents.rows, map.cells.rows);
        const auto [left, right] = cellsUnder(xAxis, pixels.left(), pixels.right(), map.region.firstColumn,
                                              map.region.extents.columns, map.cells.columns);
        float largest = 0;
        for (size_t row = top; row <= bottom; ++row)
            largest = std::max(
                largest,
                std::ranges::max(std::span(cellsOf(map)).subspan(row * map.cells.columns + left, right - left + 1)));
        return largest;
    }

    const TensorMap* shownMap() const
    {
        const TensorMap* zoomed = m_source.zoomedMap();
        if (zoomed && zoomed->region == shownRegion())
            return zoomed;
        return m_source.detail() ? &m_source.detail()->map : nullptr;
    }

    void paintOverlay(QPainter& painter) override
    {
        const TensorMap* map = shownMap();
        const QRect area = axisRect()->rect();
        if (!map || area.width() < kDot || area.height() < kDot)
            return;
        QImage image((area.width() + kDot - 1) / kDot, (area.height() + kDot - 1) / kDot, QImage::Format_RGB32);
        std::vector<float> values;
        for (int y = 0; y < image.height(); ++y) {
            for (int x = 0; x < image.width(); ++x)
                values.push_back(
                    valueUnder(*map, QRectF(area.left() + x * kDot, area.top() + y * kDot - 1, kDot, kDot)));
        }
        // The median is pale, and full colour is kept for what is at least four times as large.
        std::vector<float> sorted = values;
        std::ranges::nth_element(sorted, sorted.begin() + std::ssize(sorted) / 2);
        const double median = std::max<double>(sorted[sorted.size() / 2], m_largest * 1e-3);
        const double top = std::max(std::log2(m_largest / median), 2.0);
        std::array<QRgb, 128> colours{};
        for (size_t step = 0; step < colours.size(); ++step)
            colours[step] = theme().ramp(static_cast<double>(step) / 127).rgb();
        auto* dots = reinterpret_cast<QRgb*>(image.bits());
        for (const float value : values)
            *dots++ =
                colours[static_cast<size_t>(std::clamp((std::log2(value / median) + 1) / (top + 1), 0.0, 1.0) * 127)];
        painter.setClipRect(area);
        painter.setRenderHint(QPainter::SmoothPixmapTransform, false);
        painter.drawImage(QRect(area.topLeft(), image.size() * kDot), image);
    }

    QString tooltipAt(QPointF position) override
    {
        const TensorMap* map = shownMap();
        if (!map || !axisRect()->rect().contains(position.toPoint()))
            return {};
        const QString place = tr("Row %1, column %2")
                                  .arg(static_cast<qint64>(yAxis->pixelToCoord(position.y())))
                                  .arg(static_cast<qint64>(xAxis->pixelToCoord(position.x())));
        return plainTooltip(
            tr("Largest here: %1, of %2 at most\nThe wheel zooms, a drag pans, and a double click shows all.")
                .arg(qs(formatError(valueUnder(*map, {position - QPointF(kDot, kDot), QSizeF(2 * kDot, 2 * kDot)}))),
                     qs(formatError(m_largest))),
            place);
    }

    TensorDetail& m_source;
    QComboBox& m_choice;
    QTimer m_pause;
    std::optional<size_t> m_tensor;
    Extents2D m_extents{1, 1};
    double m_largest = 0;
};

} // namespace

QWidget* makeTensorMap(TensorDetail& detail, QComboBox& choice)
{
    return new TensorMapPlot(detail, choice);
}

} // namespace tierscope::ui
