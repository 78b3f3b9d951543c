#include "plots/themed_plot.h"

#include "common/theme.h"
#include "common/widgets.h"
#include "plots/plots.h"

#include <QToolTip>

namespace tierscope::ui {
namespace {

/// Whole powers of ten, written "1e-4". Where the range holds too few, 2 and 5 times them as well.
class DecadeTicker : public QCPAxisTicker {
protected:
    QVector<double> createTickVector(double /*tickStep*/, const QCPRange& range) override
    {
        const double decades = std::log10(range.upper / range.lower);
        if (!std::isfinite(decades) || range.lower <= 0)
            return {};
        const int stride = std::max(1, static_cast<int>(std::ceil(decades / tickCount())));
        QVector<double> ticks;
        for (auto power = static_cast<int>(std::floor(std::log10(range.lower) / stride)) * stride;
             std::pow(10.0, power) <= range.upper; power += stride) {
            for (const double factor : {1.0, 2.0, 5.0}) {
                if (factor == 1 || decades < 1.6)
                    ticks.append(factor * std::pow(10.0, power));
            }
        }
        return ticks;
    }

    QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/, int /*precision*/) override
    {
        const auto power = static_cast<int>(std::floor(std::log10(tick) + 1e-9));
        return power >= 0 && power < 3 ? QString::number(tick)
                                       : QString("%1e%2").arg(qRound(tick / std::pow(10.0, power))).arg(power);
    }

    int getSubTickCount(double /*tickStep*/) override { return 0; }
};

} // namespace

class ThemedPlot::Overlay : public QCPLayerable {
public:
    explicit Overlay(ThemedPlot* plot)
        : QCPLayerable(plot, "legend")
        , m_plot(*plot)
    {
    }

protected:
    void applyDefaultAntialiasingHint(QCPPainter* painter) const override
    {
        painter->setRenderHint(QPainter::Antialiasing);
    }

    void draw(QCPPainter* painter) override
    {
        painter->setFont(m_plot.smallFont());
        if (m_plot.m_whyEmpty.isEmpty())
            return m_plot.paintOverlay(*painter);
        painter->fillRect(m_plot.viewport(), theme().surface);
        painter->setPen(theme().muted);
        painter->drawText(m_plot.viewport().adjusted(12, 0, -12, 0), Qt::AlignCenter | Qt::TextWordWrap,
                          m_plot.m_whyEmpty);
    }

private:
    ThemedPlot& m_plot;
};

void paintPlot(QWidget& plot, QPaintDevice& device, QSize size)
{
    QCPPainter painter(&device);
    if (auto* themed = dynamic_cast<ThemedPlot*>(&plot)) {
        themed->redraw();
        painter.setMode(QCPPainter::pmVectorized, device.devType() == QInternal::Printer);
        painter.setMode(QCPPainter::pmNonCosmetic);
        themed->toPainter(&painter, size.width(), size.height());
    } else {
        plot.resize(size);
        plot.render(&painter);
    }
}

ThemedPlot::ThemedPlot(const char* name, const QString& title)
{
    named(this, name, title);
    setFocusPolicy(Qt::NoFocus);
    setLocale(QLocale::c());
    new Overlay(this);
    axisRect()->setMinimumMargins({4, 6, 10, 2});
    m_timer.setSingleShot(true);
    connect(&m_timer, &QTimer::timeout, this, &ThemedPlot::redraw);
}

QFont ThemedPlot::smallFont() const
{
    return scaledFont(font(), 0.85);
}

void ThemedPlot::paintLabel(QPainter& painter, QPointF centre, const QString& text, const QColor& emphasis,
                            std::vector<QRectF>& taken) const
{
    painter.setFont(scaledFont(smallFont(), 1, emphasis.isValid() ? QFont::DemiBold : QFont::Normal));
    const QSizeF size(painter.fontMetrics().horizontalAdvance(text) + 2, painter.fontMetrics().capHeight() + 4);
    for (const QPointF offset :
         {QPointF(5, -size.height() - 3), QPointF(8, -size.height() / 2), QPointF(-size.width() - 6, 3),
          QPointF(-size.width() / 2, -size.height() - 6), QPointF(-size.width() / 2, 7),
          QPointF(6, -size.height() - 10), QPointF(-size.width() - 10, 9),
          QPointF(-size.width() - 11, -size.height() / 2), QPointF(11, -size.height() / 2)}) {
        const QRectF place(centre + offset, size);
        if (!QRectF(viewport()).contains(place) || place.left() < axisRect()->left()
            || std::ranges::any_of(taken, [&](const QRectF& other) { return other.intersects(place); }))
            continue;
        painter.setPen(emphasis.isValid() ? emphasis : theme().muted);
        painter.drawText(place, Qt::AlignCenter | Qt::TextDontClip, text);
        taken.push_back(place.adjusted(-6, -3, 6, 3));
        return;
    }
}

void ThemedPlot::invalidate()
{
    m_isStale = true;
    if (isVisible() && !m_timer.isActive())
        m_timer.start(0);
}

void ThemedPlot::redraw()
{
    m_isStale = false;
    setBackground(theme().surface);
    for (QCPAxis* axis : {xAxis, yAxis}) {
        axis->setBasePen(Qt::NoPen);
        axis->setTickPen(Qt::NoPen);
        axis->setSubTicks(false);
        axis->setTickLabelPadding(4);
        axis->setLabelPadding(1);
        axis->setPadding(2);
        axis->setTickLabelColor(theme().muted);
        axis->setLabelColor(theme().muted);
        axis->setTickLabelFont(smallFont());
        axis->setLabelFont(smallFont());
        axis->grid()->setPen(axis == yAxis ? QPen(blend(theme().surface, theme().line, 0.6)) : QPen(Qt::NoPen));
        axis->grid()->setZeroLinePen(Qt::NoPen);
    }
    clearPlottables();
    m_whyEmpty = populate();
    setAccessibleDescription(m_whyEmpty);
    replot(rpQueuedRefresh);
}

void ThemedPlot::makeLogarithmic(QCPAxis* axis)
{
    axis->setScaleType(QCPAxis::stLogarithmic);
    axis->setTicker(QSharedPointer<DecadeTicker>::create());
    axis->ticker()->setTickCount(4);
}

void ThemedPlot::useWholeNumbers(QCPAxis* axis)
{
    const auto ticker = QSharedPointer<QCPAxisTickerFixed>::create();
    ticker->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
    ticker->setTickCount(4);
    axis->setTicker(ticker);
    axis->setNumberFormat("f");
    axis->setNumberPrecision(0);
}

void ThemedPlot::fitRange(QCPAxis* axis, QCPRange values, double below, double above)
{
    if (axis->scaleType() == QCPAxis::stLogarithmic) {
        const double span = std::max(values.upper / values.lower, 4.0);
        const double slack = std::sqrt(span / (values.upper / values.lower));
        axis->setRange(values.lower / slack / std::pow(span, below), values.upper * slack * std::pow(span, above));
    } else {
        const double span = values.size() > 0 ? values.size() : std::max(std::abs(values.upper), 1.0);
        axis->setRange(values.lower - span * below, values.upper + span * above);
    }
}

bool ThemedPlot::event(QEvent* event)
{
    if (event->type() == QEvent::PaletteChange || event->type() == QEvent::StyleChange
        || (event->type() == QEvent::Show && m_isStale)) {
        m_isStale = true;
        m_timer.start(0);
    } else if (event->type() == QEvent::ToolTip) {
        const auto* help = static_cast<QHelpEvent*>(event);
        const QString text = m_whyEmpty.isEmpty() ? tooltipAt(help->pos()) : QString();
        QToolTip::showText(help->globalPos(), text.isEmpty() ? toolTip() : text, this);
        return true;
    } else if (event->type() == QEvent::MouseButtonRelease && m_whyEmpty.isEmpty() && !m_isStale) {
        if (const auto* mouse = static_cast<QMouseEvent*>(event); mouse->button() == Qt::LeftButton && !mMouseHasMoved)
            clickAt(mouse->position());
    }
    return QCustomPlot::event(event);
}

} // namespace tierscope::ui
