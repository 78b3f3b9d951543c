#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "document/tensor_detail.h"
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

    void paintOverlay(QPainter& painter) override
    {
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

class ErrorProfile : public ThemedPlot {
public:
    ErrorProfile(TensorDetail& source, QComboBox& choice)
        : ThemedPlot("errorProfile", tr("Error by row, column or expert"))
        , m_source(source)
        , m_choice(choice)
    {
        makeLogarithmic(yAxis);
        yAxis->ticker()->setTickCount(2);
        useWholeNumbers(xAxis);
        connect(&source, &TensorDetail::changed, this, &ThemedPlot::invalidate);
        connect(&choice, &QComboBox::currentIndexChanged, this, &ThemedPlot::invalidate);
    }

private:
    QString populate() override
    {
        m_peaks.clear();
        const Detail* detail = m_source.detail();
        if (!detail)
            return m_source.whyAbsent();
        const std::array lists{&detail->rowErrors, &detail->columnErrors, &detail->expertErrors};
        const std::vector<float>& errors = *lists[static_cast<size_t>(m_choice.currentIndex())];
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
            return tr("The plan loses nothing of this tensor.");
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
        const QStringList nouns{tr("Row %1"), tr("Column %1"), tr("Expert %1")};
        return plainTooltip(tr("MSE: %1").arg(qs(formatError(nearest->second))),
                            nouns[m_choice.currentIndex()].arg(nearest->first));
    }

    TensorDetail& m_source;
    QComboBox& m_choice;
    std::vector<std::pair<size_t, double>> m_peaks;
};

} // namespace

QWidget* makeHistogram(TensorDetail& detail)
{
    return new Histogram(detail);
}

QWidget* makeErrorProfile(TensorDetail& detail, QComboBox& choice)
{
    return new ErrorProfile(detail, choice);
}

} // namespace tierscope::ui
