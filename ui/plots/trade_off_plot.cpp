#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "document/trade_off.h"
#include "plots/plots.h"
#include "plots/themed_plot.h"

namespace tierscope::ui {
namespace {

class ByteTicker : public QCPAxisTicker {
protected:
    QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/, int /*precision*/) override
    {
        return qs(formatBytes(static_cast<uint64_t>(std::max(tick, 0.0)))).replace(QRegularExpression(R"(\.0+ )"), " ");
    }
};

class TradeOffPlot : public ThemedPlot {
public:
    explicit TradeOffPlot(TradeOff& tradeOff)
        : ThemedPlot("tradeOffPlot", tr("Predicted damage against size"))
        , m_tradeOff(tradeOff)
    {
        makeLogarithmic(yAxis);
        yAxis->setLabel(tr("damage"));
        xAxis->setTicker(QSharedPointer<ByteTicker>::create());
        setToolTip(plainTooltip(
            tr("The curve is the least predicted damage at each size; click it to adopt one. Rings are presets, "
               "and diamonds snapshots.")));
        connect(&tradeOff, &TradeOff::changed, this, &ThemedPlot::invalidate);
    }

private:
    using Mark = TradeOff::Mark;

    QString populate() override
    {
        m_view = m_tradeOff.view();
        if (m_view.frontier.empty())
            return m_tradeOff.whyNoView();
        // Beyond the 8-bit tiers damage falls to nothing, which would flatten all the choices that matter.
        const double floor = m_view.frontier.front().damage * 1e-5;
        const auto isFlat = [floor](const Fitter::Point& point) { return point.damage <= floor; };
        std::erase_if(m_view.frontier, isFlat);
        if (m_view.frontier.size() < 2)
            return tr("There is nothing to trade: the pins and the allowed tiers leave one mix.");
        std::erase_if(m_view.marks, [&](const Mark& mark) { return isFlat(mark.point); });

        QCPGraph* curve = addGraph();
        curve->setPen(QPen(theme().accent, 1.8));
        const auto& [firstBytes, firstDamage] = m_view.frontier.front();
        QCPRange sizes(static_cast<double>(firstBytes), static_cast<double>(firstBytes));
        QCPRange damages(firstDamage, firstDamage);
        for (const Mark& mark : m_view.marks) {
            sizes.expand(static_cast<double>(mark.point.bytes));
            damages.expand(mark.point.damage);
        }
        const double reach = sizes.size() > 0 ? sizes.upper + sizes.size() * 0.04 : INFINITY;
        for (const auto& [bytes, damage] : m_view.frontier) {
            curve->addData(static_cast<double>(bytes), damage);
            if (static_cast<double>(bytes) <= reach) {
                sizes.expand(static_cast<double>(bytes));
                damages.expand(damage);
            }
        }
        fitRange(xAxis, sizes, 0.03, 0.05);
        fitRange(yAxis, damages, 0.06, 0.08);
        return {};
    }

    QPointF placeOf(const Fitter::Point& point) const
    {
        return pixelOf(static_cast<double>(point.bytes), point.damage);
    }

    void paintOverlay(QPainter& painter) override
    {
        std::vector<QRectF> taken;
        for (const Mark& mark : m_view.marks) {
            const QPointF centre = placeOf(mark.point);
            const bool isPlan = mark.kind == Mark::Kind::Plan;
            const double radius = isPlan ? 5 : 3;
            painter.setPen(QPen(isPlan ? theme().surface : theme().muted, 1.2));
            painter.setBrush(isPlan ? theme().text : theme().surface);
            if (mark.kind == Mark::Kind::Snapshot) {
                painter.setBrush(theme().muted);
                painter.drawPolygon(QPolygonF{{0, -4.5}, {4.5, 0}, {0, 4.5}, {-4.5, 0}}.translated(centre));
            } else {
                painter.drawEllipse(centre, radius, radius);
            }
            taken.emplace_back(centre - QPointF(radius, radius), QSizeF(2 * radius, 2 * radius));
        }
        for (const Fitter::Point& point : m_view.frontier)
            taken.emplace_back(placeOf(point) - QPointF(1, 1), QSizeF(2, 2));
        for (const Mark& mark : std::vector(m_view.marks.rbegin(), m_view.marks.rend()))
            paintLabel(painter, placeOf(mark.point), mark.name.left(24),
                       mark.kind == Mark::Kind::Plan ? theme().text : QColor(), taken);
    }

    const Mark* markAt(QPointF position) const
    {
        const Mark* mark = nearestTo(position, m_view.marks, [this](const Mark& each) { return placeOf(each.point); });
        return mark && QLineF(position, placeOf(mark->point)).length() < 6 ? mark : nullptr;
    }

    const Fitter::Point* pointAt(QPointF position) const
    {
        return nearestTo(position, m_view.frontier, [this](const Fitter::Point& point) { return placeOf(point); });
    }

    QString tooltipAt(QPointF position) override
    {
        const Mark* mark = markAt(position);
        const Fitter::Point* point = mark ? &mark->point : pointAt(position);
        if (!point)
            return {};
        return plainTooltip(
            tr("%1, with a predicted damage of %2").arg(qs(formatBytes(point->bytes)), qs(formatFigure(point->damage))),
            mark ? mark->name : tr("The best mix of this size"));
    }

    void clickAt(QPointF position) override
    {
        if (const Mark* mark = markAt(position))
            m_tradeOff.adopt(*mark);
        else if (const Fitter::Point* point = pointAt(position))
            m_tradeOff.fitTo(point->bytes);
    }

    TradeOff& m_tradeOff;
    TradeOff::View m_view;
};

} // namespace

QWidget* makeTradeOffPlot(TradeOff& tradeOff)
{
    return new TradeOffPlot(tradeOff);
}

} // namespace tierscope::ui
