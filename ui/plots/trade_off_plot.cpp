#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "document/trade_off.h"
#include "plots/plots.h"
#include "plots/themed_plot.h"

namespace tierscope::ui {
namespace {

/// Labels of presets keep this many pixels apart.
constexpr double kLabelRoom = 52;

class ByteTicker : public QCPAxisTicker {
protected:
    QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/, int /*precision*/) override
    {
        return qs(formatBytes(static_cast<uint64_t>(std::max(tick, 0.0)))).replace(QRegularExpression(R"(\.0+ )"), " ");
    }
};

class TimesTicker : public QCPAxisTickerLog {
protected:
    QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/, int /*precision*/) override
    {
        return QString::number(tick) + "×";
    }

    int getSubTickCount(double /*tickStep*/) override { return 0; }
};

class TradeOffPlot : public ThemedPlot {
public:
    explicit TradeOffPlot(TradeOff& tradeOff)
        : ThemedPlot("tradeOffPlot", tr("Predicted damage against size"))
        , m_tradeOff(tradeOff)
    {
        xAxis->setTicker(QSharedPointer<ByteTicker>::create());
        setToolTip(
            plainTooltip(tr("The curve is the least predicted damage at each size, and lower is better. Click it, or a "
                            "point, to adopt that mix. "
                            "Rings are presets, diamonds snapshots and other files, and squares measured scores.")));
        connect(&tradeOff, &TradeOff::changed, this, &ThemedPlot::invalidate);
    }

private:
    using Mark = TradeOff::Mark;

    void addCurve(const std::vector<Fitter::Point>& points, const QPen& pen)
    {
        QCPGraph* curve = addGraph();
        curve->setPen(pen);
        for (const auto& [bytes, damage] : points) {
            if (damage > 0)
                curve->addData(static_cast<double>(bytes), damage / m_scale.unit());
        }
    }

    /// The marks decide it: the curve goes on to sizes that no one wants.
    void frame()
    {
        std::vector<Fitter::Point> points;
        std::ranges::transform(m_view.marks, std::back_inserter(points), &Mark::point);
        std::ranges::transform(m_view.measured, std::back_inserter(points), &TradeOff::Measured::point);
        const auto [least, most] = std::ranges::minmax_element(points, {}, &Fitter::Point::bytes);
        const bool isSpread = points.size() > 2 && most->bytes > least->bytes;
        const QCPRange sizes(static_cast<double>(isSpread ? least->bytes : m_view.frontier.front().bytes),
                             static_cast<double>(isSpread ? most->bytes : m_view.frontier.back().bytes));
        for (const std::vector<Fitter::Point>* curve : {&m_view.frontier, &m_view.unpinned})
            std::ranges::copy_if(*curve, std::back_inserter(points), [&](const Fitter::Point& point) {
                return sizes.contains(static_cast<double>(point.bytes));
            });
        const auto [lowest, highest] = std::ranges::minmax_element(points, {}, &Fitter::Point::damage);
        fitRange(xAxis, sizes, 0.05, 0.06);
        fitRange(yAxis, {lowest->damage / m_scale.unit(), highest->damage / m_scale.unit()}, 0.07, 0.09);
    }

    QString populate() override
    {
        m_view = m_tradeOff.view();
        m_scale = m_tradeOff.document().damageScale();
        if (m_view.frontier.empty())
            return m_tradeOff.whyNoView();
        // Beyond the 8-bit tiers damage falls to nothing, which would flatten all the choices that matter.
        const double floor =
            std::max(m_view.frontier.front().damage * 1e-6, m_scale.yardstick > 0 ? m_scale.yardstick * 1e-3 : 0);
        const auto isFlat = [floor](const Fitter::Point& point) { return point.damage <= floor; };
        std::erase_if(m_view.frontier, isFlat);
        std::erase_if(m_view.unpinned, isFlat);
        if (m_view.frontier.size() < 2)
            return tr("There is nothing to trade: the pins and the allowed tiers leave one mix.");
        std::erase_if(m_view.marks, [&](const Mark& mark) { return isFlat(mark.point); });

        makeLogarithmic(yAxis);
        if (m_scale.yardstick > 0)
            yAxis->setTicker(QSharedPointer<TimesTicker>::create());
        yAxis->setLabel(m_scale.yardstick > 0 ? tr("damage (%1 = 1)").arg(m_scale.yardstickName) : tr("damage"));
        addCurve(m_view.unpinned, QPen(theme().accent, 1.2, Qt::DashLine));
        addCurve(m_view.frontier, QPen(theme().accent, 1.8));
        frame();
        return {};
    }

    QPointF placeOf(const Fitter::Point& point) const
    {
        return pixelOf(static_cast<double>(point.bytes), point.damage / m_scale.unit());
    }

    void paintMark(QPainter& painter, const Mark& mark) const
    {
        const bool isPlan = mark.kind == Mark::Kind::Plan;
        painter.setPen(QPen(isPlan ? theme().surface : theme().muted, 1.2));
        painter.setBrush(isPlan ? theme().text : mark.kind == Mark::Kind::Snapshot ? theme().muted : theme().surface);
        if (isPlan || mark.kind == Mark::Kind::Preset)
            painter.drawEllipse(placeOf(mark.point), isPlan ? 5 : 3, isPlan ? 5 : 3);
        else
            painter.drawPolygon(QPolygonF{{0, -5}, {5, 0}, {0, 5}, {-5, 0}}.translated(placeOf(mark.point)));
    }

    void paintOverlay(QPainter& painter) override
    {
        std::vector<QRectF> taken;
        const auto take = [&](const Fitter::Point& point, double radius) {
            return taken.emplace_back(placeOf(point) - QPointF(radius, radius), QSizeF(2 * radius, 2 * radius));
        };
        const QColor measuredColour(theme().isDark ? 0x4ADE80 : 0x15803D);
        for (const TradeOff::Measured& measured : m_view.measured) {
            painter.setPen(QPen(measuredColour, 1.8));
            painter.setBrush(Qt::NoBrush);
            painter.drawRect(take(measured.point, 6));
        }
        for (const Mark& mark : m_view.marks) {
            paintMark(painter, mark);
            take(mark.point, mark.kind == Mark::Kind::Plan ? 5 : 3);
        }
        // Labels keep off the curve too.
        for (size_t next = 1; next < m_view.frontier.size(); ++next) {
            const QLineF piece(placeOf(m_view.frontier[next - 1]), placeOf(m_view.frontier[next]));
            const int steps = std::min(static_cast<int>(piece.length() / 8), 200) + 1;
            for (int step = 0; step < steps; ++step)
                taken.emplace_back(piece.pointAt(static_cast<double>(step) / steps) - QPointF(1, 1), QSizeF(2, 2));
        }
        paintLabels(painter, taken, measuredColour);
    }

    void paintLabels(QPainter& painter, std::vector<QRectF>& taken, const QColor& measuredColour) const
    {
        std::vector<const Mark*> order;
        order.reserve(m_view.marks.size());
        for (const Mark& mark : m_view.marks)
            order.push_back(&mark);
        std::ranges::stable_sort(order, std::greater(), [this](const Mark* mark) {
            return std::tuple(mark->kind, mark->name == m_scale.yardstickName, mark->name.endsWith("_M"));
        });
        std::vector<QPointF> named;
        for (const Mark* mark : order) {
            const QPointF place = placeOf(mark->point);
            const bool isCrowded =
                std::ranges::any_of(named, [&](QPointF other) { return QLineF(place, other).length() < kLabelRoom; });
            if (mark->kind == Mark::Kind::Preset && isCrowded)
                continue;
            if (mark->kind == Mark::Kind::Preset)
                named.push_back(place);
            paintLabel(painter, place, mark->name.left(24), mark->kind == Mark::Kind::Plan ? theme().text : QColor(),
                       taken);
            for (const TradeOff::Measured& measured :
                 std::span(m_view.measured).first(mark == order.front() ? m_view.measured.size() : 0)) {
                // A square around its own mark needs no second name.
                if (measured.name != mark->name || QLineF(place, placeOf(measured.point)).length() > 8)
                    paintLabel(painter, placeOf(measured.point), tr("%1, measured").arg(measured.name.left(24)),
                               measuredColour, taken);
                named.push_back(placeOf(measured.point));
            }
        }
    }

    template <typename Item>
    const Item* itemAt(QPointF position, const std::vector<Item>& items) const
    {
        const Item* item = nearestTo(position, items, [this](const Item& each) { return placeOf(each.point); });
        return item && QLineF(position, placeOf(item->point)).length() < 7 ? item : nullptr;
    }

    const Fitter::Point* pointAt(QPointF position) const
    {
        return nearestTo(position, m_view.frontier, [this](const Fitter::Point& point) { return placeOf(point); });
    }

    QString tooltipAt(QPointF position) override
    {
        if (const TradeOff::Measured* measured = itemAt(position, m_view.measured))
            return plainTooltip(tr("%1, measured at %2").arg(qs(formatBytes(measured->point.bytes)), measured->figure),
                                measured->name);
        const Mark* mark = itemAt(position, m_view.marks);
        const Fitter::Point* point = mark ? &mark->point : pointAt(position);
        if (!point)
            return {};
        return plainTooltip(
            tr("%1, with a predicted damage of %2").arg(qs(formatBytes(point->bytes)), m_scale.describe(point->damage)),
            mark ? mark->name : tr("The least damage at this size"));
    }

    void clickAt(QPointF position) override
    {
        if (const Mark* mark = itemAt(position, m_view.marks))
            m_tradeOff.adopt(*mark);
        else if (const Fitter::Point* point = pointAt(position))
            m_tradeOff.fitTo(m_tradeOff.goalAt(point->bytes));
    }

    TradeOff& m_tradeOff;
    TradeOff::View m_view;
    DamageScale m_scale;
};

} // namespace

QWidget* makeTradeOffPlot(TradeOff& tradeOff)
{
    return new TradeOffPlot(tradeOff);
}

} // namespace tierscope::ui
