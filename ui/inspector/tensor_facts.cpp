#include "inspector/tensor_facts.h"

#include "matrix/figure.h"

#include <numeric>

namespace tierscope::ui {
namespace {

QString figureText(double value)
{
    return std::isfinite(value)
        ? QString::number(value, 'g', std::abs(value) >= 999.5 && std::abs(value) < 1e6 ? 6 : 3).replace('-', "−")
        : "–";
}

/// Says so if a hundredth of the rows or columns hold a tenth of the error or more.
QString concentrationIn(std::vector<float> errors, const QString& noun)
{
    std::erase_if(errors, [](float error) { return !std::isfinite(error); });
    const auto few = std::ssize(errors) / 100;
    if (few == 0)
        return {};
    std::ranges::nth_element(errors, errors.begin() + few, std::greater());
    const double share =
        std::accumulate(errors.begin(), errors.begin() + few, 0.0) / std::accumulate(errors.begin(), errors.end(), 0.0);
    return share >= 0.1 ? QObject::tr(" 1% of the %1 hold %2 of the error.").arg(noun, formatPercent(share))
                        : QString();
}

} // namespace

std::vector<Fact> factsOf(const Detail& detail, const Tier* tier)
{
    const auto share = [&](uint64_t count) {
        return formatPercent(static_cast<double>(count) / static_cast<double>(detail.count));
    };
    const auto say = [](const char* text) { return QObject::tr(text); };
    std::vector<Fact> facts{
        {say("Lowest"), figureText(detail.lowest), say("The lowest weight.")},
        {say("Highest"), figureText(detail.highest), say("The highest weight.")},
        {say("Mean"), figureText(detail.mean), say("The mean weight.")},
        {say("Deviation"), figureText(detail.deviation), say("The standard deviation of the weights.")},
        {say("Kurtosis"), figureText(detail.kurtosis), say("3 for a normal distribution. Far more means outliers.")},
        {say("Zeros"), share(detail.zeros), say("The share of the source's weights that are zero.")},
    };
    if (tier && tier->showsSparsity) {
        facts.push_back(
            {"α", figureText(detail.tensorScale), say("The mean magnitude, which −1 and +1 are multiplied by.")});
        facts.push_back({say("Threshold"), "±" + figureText(detail.tensorScale / 2),
                         say("Half of α. Weights between the thresholds round to 0.")});
        for (size_t sign = 0; sign < detail.signs.size(); ++sign)
            facts.push_back({QStringList{"At −1", "At 0", "At +1"}[static_cast<qsizetype>(sign)],
                             share(detail.signs[sign]), say("The share of weights at this level.")});
    } else if (tier && tier->codec()->traits().tensorScale == Codec::TensorScale::Stored) {
        facts.push_back({say("Tensor scale"), figureText(detail.tensorScale),
                         say("The one 32-bit scale that every block's scale is multiplied by.")});
        facts.push_back(
            {say("Underflows"), QString::number(detail.underflowedBlocks),
             say("Of %1 blocks, those so small beside the largest that they decode to zeros.").arg(detail.blocks)});
    }
    return facts;
}

QString insightInto(const Detail& detail)
{
    if (detail.deviation == 0)
        return QObject::tr("Every weight is the same.");
    const double out = std::max(detail.highest - detail.mean, detail.mean - detail.lowest) / detail.deviation;
    const QString peak = out >= 10
        ? QObject::tr("The largest weight is a %1σ outlier, which coarsens the block that holds it.")
        : QObject::tr("No weight is beyond %1σ, so outliers cost little here.");
    return peak.arg(std::ceil(out)) + concentrationIn(detail.rowErrors, QObject::tr("rows"))
        + concentrationIn(detail.columnErrors, QObject::tr("columns"));
}

} // namespace tierscope::ui
