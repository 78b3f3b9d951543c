#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "document/tensor_detail.h"
#include "matrix/figure.h"
#include "plots/plots.h"
#include "plots/themed_plot.h"

namespace tierscope::ui {
namespace {

class Histogram : public ThemedPlot {
public:
    explicit Histogram(TensorDetail& source)
        : ThemedPlot("histogram", tr("Histogram of the weights and their decoded values"))
        , m_source(source)
    {
        makeLogarithmic(yAxis);
        yAxis->ticker()->setTickCount(2);
        xAxis->ticker()->setTickCount(4);
        connect(&source, &TensorDetail::changed, this, &ThemedPlot::invalidate);
    }

private:
    static double centreOf(const Detail& detail, size_t bin)
    {
        return detail.reach * ((2 * static_cast<double>(bin) + 1) / Detail::kBins - 1);
    }

    QString populate() override
    {
        const Detail* detail = m_source.detail();
        if (!detail)
            return m_source.whyAbsent();
        yAxis->setVisible(!isTernary());
        yAxis->setScaleType(isTernary() ? QCPAxis::stLinear : QCPAxis::stLogarithmic);
        if (isTernary())
            return populateTernary(*detail);
        constexpr double floor = 0.4;
        auto* bars = new QCPBars(xAxis, yAxis);
        bars->setPen(Qt::NoPen);
        bars->setBrush(blend(theme().surface, QColor(0x4C8FD1), 0.7));
        bars->setBaseValue(floor);
        bars->setWidth(2 * detail->reach / Detail::kBins * 0.85);
        QCPGraph* decoded = addGraph();
        decoded->setLineStyle(QCPGraph::lsNone);
        decoded->setScatterStyle({QCPScatterStyle::ssDisc, QColor(theme().isDark ? 0xF5A462 : 0xC85A00), 3});
        for (size_t bin = 0; bin < Detail::kBins; ++bin) {
            if (detail->original[bin] > 0)
                bars->addData(centreOf(*detail, bin), static_cast<double>(detail->original[bin]) - floor);
            if (detail->decoded[bin] > 0 && m_source.tier())
                decoded->addData(centreOf(*detail, bin), static_cast<double>(detail->decoded[bin]));
        }
        fitRange(xAxis, {-detail->reach, detail->reach}, 0.02, 0.02);
        yAxis->setRange(
            floor,
            2 * static_cast<double>(std::max(std::ranges::max(detail->original), std::ranges::max(detail->decoded))));
        return {};
    }

    bool isTernary() const { return m_source.tier() && m_source.tier()->showsSparsity; }

    /// For −1, 0 and +1.
    static QColor colourOfLevel(size_t level)
    {
        return std::array{QColor(0x4C8FD1), theme().faint, theme().ramp(0.65)}.at(level);
    }

    /// Each bar has the colour of the level that its weights round to.
    QString populateTernary(const Detail& detail)
    {
        std::array<QCPBars*, 3> bars{};
        for (size_t level = 0; level < bars.size(); ++level) {
            bars.at(level) = new QCPBars(xAxis, yAxis);
            bars.at(level)->setPen(Qt::NoPen);
            bars.at(level)->setBrush(colourOfLevel(level));
            bars.at(level)->setWidth(2 * detail.reach / Detail::kBins * 0.85);
        }
        for (size_t bin = 0; bin < Detail::kBins; ++bin) {
            const double centre = centreOf(detail, bin);
            bars.at(std::abs(centre) < detail.tensorScale / 2 ? 1
                        : centre < 0                          ? 0
                                                              : 2)
                ->addData(centre, static_cast<double>(detail.original[bin]));
        }
        fitRange(xAxis, {-detail.reach, detail.reach}, 0.02, 0.02);
        yAxis->setRange(0, 1.5 * static_cast<double>(std::ranges::max(detail.original)));
        return {};
    }

    void paintTernary(QPainter& painter, const Detail& detail)
    {
        const QRect area = axisRect()->rect();
        const double alpha = detail.tensorScale;
        const int line = painter.fontMetrics().height();
        for (size_t level = 0; level < detail.signs.size(); ++level) {
            const double sign = static_cast<double>(level) - 1;
            const QString share =
                formatPercent(static_cast<double>(detail.signs[level]) / static_cast<double>(detail.count));
            const double centre = level == 1 ? xAxis->coordToPixel(0) : xAxis->coordToPixel(sign * 0.62 * detail.reach);
            painter.setPen(level == 1 ? theme().text : colourOfLevel(level));
            painter.drawText(QRectF(centre - 40, area.top() - 4, 80, 2 * line), Qt::AlignCenter,
                             QStringList{"−1", "0", "+1"}[static_cast<qsizetype>(level)] + '\n' + share);
            if (level == 1)
                continue;
            const double threshold = xAxis->coordToPixel(sign * alpha / 2);
            painter.setPen(QPen(theme().muted, 1, Qt::DashLine));
            painter.drawLine(QLineF(threshold, area.top(), threshold, area.bottom()));
            const double at = xAxis->coordToPixel(sign * alpha);
            painter.setPen(QPen(theme().text, 1.5));
            painter.drawLine(QLineF(at, area.center().y() - 4, at, area.bottom()));
            painter.drawText(QRectF(at - 20 + sign * 10, area.center().y() - line, 40, line), Qt::AlignCenter,
                             sign < 0 ? "−α" : "+α");
        }
    }

    void paintOverlay(QPainter& painter) override
    {
        if (isTernary() && m_source.detail())
            return paintTernary(painter, *m_source.detail());
        painter.setPen(QColor(theme().isDark ? 0xF5A462 : 0xC85A00));
        if (m_source.tier())
            painter.drawText(axisRect()->rect(), Qt::AlignRight | Qt::AlignTop,
                             tr("• as %1").arg(qs(m_source.tier()->name)));
    }

    QString tooltipAt(QPointF position) override
    {
        const Detail* detail = m_source.detail();
        if (!detail)
            return {};
        const auto bin = static_cast<size_t>(std::clamp(
            (xAxis->pixelToCoord(position.x()) / detail->reach + 1) / 2 * Detail::kBins, 0.0, Detail::kBins - 1.0));
        return plainTooltip(tr("Weights: %1\nDecoded values: %2").arg(detail->original[bin]).arg(detail->decoded[bin]),
                            tr("Near %1").arg(centreOf(*detail, bin), 0, 'g', 3));
    }

    TensorDetail& m_source;
};

/// The error along the axis that is chosen or, without a choice, the size of each input.
class Profile : public ThemedPlot {
public:
    Profile(TensorDetail& source, QComboBox* choice)
        : ThemedPlot(choice ? "errorProfile" : "inputProfile",
                     choice ? tr("Error by row, column or expert") : tr("Activations by input channel"))
        , m_source(source)
        , m_choice(choice)
    {
        makeLogarithmic(yAxis);
        yAxis->ticker()->setTickCount(2);
        useWholeNumbers(xAxis);
        connect(&source, &TensorDetail::changed, this, &ThemedPlot::invalidate);
        if (choice)
            connect(choice, &QComboBox::currentIndexChanged, this, &ThemedPlot::invalidate);
    }

private:
    QString populate() override
    {
        m_peaks.clear();
        const Detail* detail = m_source.detail();
        if (!detail)
            return m_source.whyAbsent();
        const Document& document = m_source.document();
        std::vector<float> inputs;
        for (const float square : m_choice ? std::span<const float>()
                                           : document.plan().options.importanceRow(document.current().value_or(0), 0))
            inputs.push_back(std::sqrt(square));
        const std::array lists{&detail->rowErrors, &detail->columnErrors, &detail->expertErrors};
        const std::vector<float>& errors = m_choice ? *lists[static_cast<size_t>(m_choice->currentIndex())] : inputs;
        if (&errors == &detail->expertErrors && errors.size() == 1)
            return tr("This tensor has no experts.");
        // The worst of each stretch stands for it.
        const size_t stretch = errors.size() / 600 + 1;
        for (size_t at = 0; at < errors.size(); ++at) {
            if (!(errors[at] > 0) || std::isinf(errors[at]))
                continue;
            if (m_peaks.empty() || m_peaks.back().first / stretch != at / stretch)
                m_peaks.emplace_back(at, errors[at]);
            else if (errors[at] > m_peaks.back().second)
                m_peaks.back() = {at, errors[at]};
        }
        if (m_peaks.empty())
            return tr("This tier loses nothing of it.");
        QCPGraph* line = addGraph();
        line->setPen(QPen(QColor(0x4C8FD1), 1));
        if (m_peaks.size() < 40)
            line->setScatterStyle({QCPScatterStyle::ssDisc, 4});
        for (const auto& [at, error] : m_peaks)
            line->addData(static_cast<double>(at), error);
        bool found = false;
        fitRange(xAxis, {0, static_cast<double>(errors.size() - 1)}, 0.02, 0.02);
        fitRange(yAxis, line->getValueRange(found), 0.05, 0.05);
        return {};
    }

    QString tooltipAt(QPointF position) override
    {
        const auto nearest = std::ranges::min_element(m_peaks, {}, [&](const auto& peak) {
            return QLineF(position, pixelOf(static_cast<double>(peak.first), peak.second)).length();
        });
        if (!m_choice)
            return plainTooltip(tr("Root mean square: %1").arg(qs(formatFigure(nearest->second))),
                                tr("Input %1").arg(nearest->first));
        const QStringList nouns{tr("Row %1"), tr("Column %1"), tr("Expert %1")};
        return plainTooltip(tr("MSE: %1").arg(qs(formatError(nearest->second))),
                            nouns[m_choice->currentIndex()].arg(nearest->first));
    }

    TensorDetail& m_source;
    QComboBox* m_choice;
    std::vector<std::pair<size_t, double>> m_peaks;
};

} // namespace

QWidget* makeHistogram(TensorDetail& detail)
{
    return new Histogram(detail);
}

QWidget* makeErrorProfile(TensorDetail& detail, QComboBox& choice)
{
    return new Profile(detail, &choice);
}

QWidget* makeInputProfile(TensorDetail& detail)
{
    return new Profile(detail, nullptr);
}

} // namespace tierscope::ui
