#include "common/theme.h"
#include "common/widgets.h"
#include "matrix/figure.h"
#include "plots/plots.h"
#include "plots/themed_plot.h"

namespace tierscope::ui {
namespace {

class ErrorPlot : public ThemedPlot {
public:
    explicit ErrorPlot(Document& document)
        : ThemedPlot("errorPlot", tr("Mean squared error against bits per weight"))
        , m_document(document)
    {
        makeLogarithmic(yAxis);
        setToolTip(plainTooltip(tr("Each point is a tier; click one to view it. A hollow one is never worth choosing "
                                   "for this tensor: another has less error and is no larger.")));
        for (const auto signal : {&Document::selectionChanged, &Document::planChanged, &Document::figuresChanged,
                                  &Document::viewedTierChanged})
            connect(&document, signal, this, &ThemedPlot::invalidate);
    }

private:
    struct Point {
        const Tier* tier;
        double bits;
        double mse;
        bool isPlanned;
        bool isViewed;
        bool isWorthChoosing = true;
    };

    void collectPoints(size_t tensor)
    {
        for (const Tier* tier : m_document.model().tiers()) {
            const Cell* cell = m_document.cell(tensor, *tier);
            if (!cell || !cell->measurement || !(cell->measurement->mse > 0)
                || (!cell->offer.isAvailable() && !tier->showsSparsity))
                continue;
            const double bits = cell->offer.isAvailable()
                ? bitsPerWeight(cell->offer.bytes, m_document.tensor(tensor).weights())
                : tier->nominalBits();
            m_points.push_back({tier, bits, cell->measurement->mse, m_document.outcome(tensor).tier == tier,
                                m_document.viewedTier() == tier, cell->offer.isAvailable()});
        }
        // Float tiers lie so far out that they would squeeze the real choices into a corner.
        const auto isFar = [](const Point& point) { return point.bits >= 16 && !point.isPlanned && !point.isViewed; };
        if (std::ranges::count_if(m_points, std::not_fn(isFar)) > 1)
            std::erase_if(m_points, isFar);
        std::ranges::sort(m_points, {},
                          [](const Point& point) { return std::pair(std::round(point.bits * 1000), point.mse); });
        double least = INFINITY;
        for (Point& point : m_points) {
            point.isWorthChoosing &= point.mse < least;
            least = point.isWorthChoosing ? point.mse : least;
        }
    }

    QString populate() override
    {
        m_points.clear();
        const auto tensor = m_document.current();
        if (!tensor)
            return " ";
        collectPoints(*tensor);
        if (m_points.empty())
            return whyNoPoints(*tensor);
        QCPGraph* frontier = addGraph();
        frontier->setPen(QPen(theme().faint, 1.3));
        QCPRange errors(m_points.front().mse, m_points.front().mse);
        for (const Point& point : m_points) {
            errors.expand(point.mse);
            if (point.isWorthChoosing)
                frontier->addData(point.bits, point.mse);
        }
        fitRange(xAxis, {m_points.front().bits, m_points.back().bits}, 0.07, 0.1);
        fitRange(yAxis, errors, 0.08, 0.12);
        return {};
    }

    QString whyNoPoints(size_t index) const
    {
        const TensorFigures* tensorFigures = m_document.figuresOf(index);
        if (!m_document.tensor(index).isAdjustable())
            return tr("It is not quantised: %1.").arg(qs(m_document.tensor(index).whyFixed));
        if (tensorFigures && tensorFigures->statistics && tensorFigures->statistics->nonFinite > 0)
            return tr("It %1, so it has no error figures.")
                .arg(qs(describeNonFinite(tensorFigures->statistics->nonFinite)));
        return tensorFigures && tensorFigures->statistics ? tr("No tier that it can take changes it.")
                                                          : tr("Measuring…");
    }

    void paintOverlay(QPainter& painter) override
    {
        std::vector<Point> byRank = m_points;
        std::ranges::stable_sort(byRank, std::greater(), [](const Point& point) {
            return std::tuple(point.isPlanned || point.isViewed, point.tier->shown == Tier::Shown::Always,
                              point.isWorthChoosing);
        });
        std::vector<QRectF> taken;
        for (const Point& point : std::vector(byRank.rbegin(), byRank.rend())) {
            const QPointF centre = pixelOf(point.bits, point.mse);
            const double radius = point.isPlanned ? 4 : 2.8;
            const QColor colour = point.isPlanned ? theme().text : theme().muted;
            painter.setPen(point.isWorthChoosing || point.isPlanned ? QPen(colour) : QPen(theme().faint));
            painter.setBrush(point.isWorthChoosing || point.isPlanned ? colour : theme().surface);
            painter.drawEllipse(centre, radius, radius);
            painter.setPen(QPen(theme().accent, 2));
            painter.setBrush(Qt::NoBrush);
            if (point.isViewed)
                painter.drawEllipse(centre, 6.5, 6.5);
            taken.emplace_back(centre - QPointF(radius, radius), QSizeF(2 * radius, 2 * radius));
        }
        for (const Point& point : byRank) {
            if (point.isPlanned || point.isViewed || point.tier->shown == Tier::Shown::Always
                || (point.isWorthChoosing && (height() > 240 || m_points.size() < 12)))
                paintLabel(painter, pixelOf(point.bits, point.mse), qs(point.tier->name),
                           point.isViewed        ? theme().accent
                               : point.isPlanned ? theme().text
                                                 : QColor(),
                           taken);
        }
    }

    const Point* pointAt(QPointF position) const
    {
        return nearestTo(position, m_points, [this](const Point& point) { return pixelOf(point.bits, point.mse); });
    }

    QString tooltipAt(QPointF position) override
    {
        const Point* point = pointAt(position);
        const auto tensor = m_document.current();
        return point && tensor
            ? plainTooltip(totalsOf(m_document, {&*tensor, 1}, point->tier).description(), qs(point->tier->name))
            : QString();
    }

    void clickAt(QPointF position) override
    {
        if (const Point* point = pointAt(position))
            m_document.viewTier(point->tier);
    }

    Document& m_document;
    std::vector<Point> m_points;
};

} // namespace

QWidget* makeErrorPlot(Document& document)
{
    return new ErrorPlot(document);
}

} // namespace tierscope::ui
