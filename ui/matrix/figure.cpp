#include "matrix/figure.h"

#include "base/text.h"
#include "common/widgets.h"
#include "report/matrix_report.h"

#include <cmath>

namespace tierscope::ui {
namespace {

constexpr std::array<FigureInfo, 9> kFigureInfos{{
    {"MSE", "Mean squared error: the mean of (decoded − original)² over the weights."},
    {"Relative error", "The size of the error against the size of the weights: √(Σ error² / Σ weight²)."},
    {"SNR", "Signal-to-noise ratio in decibels. Each extra bit gives about 6 dB."},
    {"Largest error", "The largest change to any one weight. An estimate gives the largest in its sample."},
    {"Weighted error",
     "The relative error with each column weighted by its importance. Needs a calibration or an importance matrix."},
    {"Sparsity", "The share of decoded weights that are exactly zero."},
    {"Bytes", "What the tensor takes in the file, scales included."},
    {"Predicted damage",
     "How far the model's output should move; for a language model, in KL divergence. Unlike the others, it "
     "ranks tensors against each other, and adds up to the model's."},
    {"Output error",
     "How far the layer's output moves on the calibration's data, against its size. Needs a calibration."},
}};

} // namespace

std::span<const FigureInfo> figureInfos()
{
    return kFigureInfos;
}

const FigureInfo& infoOf(Figure figure)
{
    return kFigureInfos[static_cast<size_t>(figure)];
}

QString formatPercent(double share)
{
    return qs(formatShare(share));
}

double Totals::value(Figure figure) const
{
    if (figure == Figure::Bytes)
        return storable > 0 ? static_cast<double>(bytes) : NAN;
    if (!measurement)
        return NAN;
    if (figure == Figure::Damage)
        return damage;
    if (figure == Figure::OutputError)
        return measurement->outputError;
    const std::array values{measurement->mse,          measurement->relativeError, measurement->snr(),
                            measurement->largestError, measurement->weightedError, measurement->sparsity};
    return values[static_cast<size_t>(figure)];
}

QString Totals::text(Figure figure) const
{
    const double number = value(figure);
    if (std::isnan(number))
        return pending > 0 && figure != Figure::Bytes ? "…" : "–";
    switch (figure) {
    case Figure::Mse:
    case Figure::Damage:
    case Figure::LargestError: return qs(formatError(number));
    case Figure::Snr: return std::isinf(number) ? "∞" : QString::number(number, 'f', 1) + " dB";
    case Figure::Bytes: return qs(formatBytes(bytes));
    default: return formatPercent(number);
    }
}

QString Totals::markedText(Figure figure) const
{
    const bool isMeasured = measurement && figure != Figure::Bytes && !std::isnan(value(figure));
    return (isMeasured ? qs(measurement->mark()) : QString()) + text(figure);
}

QString Totals::description() const
{
    QStringList lines;
    if (storable > 0)
        lines.append(QObject::tr("%1, %2 bits per weight")
                         .arg(text(Figure::Bytes), qs(formatBits(bitsPerWeight(bytes, storableWeights)))));
    for (size_t index = 0; measurement && index < kFigureInfos.size(); ++index) {
        if (const auto figure = static_cast<Figure>(index); figure != Figure::Bytes && !std::isnan(value(figure)))
            lines.append(QString("%1: %2").arg(infoOf(figure).name, text(figure)));
    }
    if (measurement && measurement->outputError > 0)
        lines.append(qs(kWhyMseRises));
    if (measurement && std::isfinite(measurement->mse))
        lines.append(measurement->exact         ? QObject::tr("Exact: every weight was measured.")
                         : measurement->isRough ? QObject::tr("A rough estimate: only a few rows were read.")
                                                : QObject::tr("Estimated from a sample."));
    else if (pending > 0)
        lines.append(QObject::tr("Not measured yet."));
    return lines.join('\n');
}

Totals totalsOf(const Document& document, std::span<const size_t> tensors, const Tier* tier)
{
    Totals totals{tensors.size()};
    ErrorSums sums;
    Statistics measured;
    bool exact = true;
    for (const size_t index : tensors) {
        const Tensor& tensor = document.tensor(index);
        const Tier* wanted = tier ? tier : document.outcome(index).tier;
        const Cell* cell = wanted ? document.cell(index, *wanted) : nullptr;
        if (!cell) {
            totals.pending += wanted ? 1 : 0;
            continue;
        }
        if (cell->offer.isAvailable()) {
            ++totals.storable;
            totals.bytes += cell->offer.bytes;
            totals.storableWeights += tensor.weights();
        }
        const std::optional<Statistics>& statistics = document.figuresOf(index)->statistics;
        if (!cell->measurement || !statistics) {
            totals.pending += cell->offer.codec || (cell->offer.copies && tensor.isDecodable()) ? 1 : 0;
            continue;
        }
        // A group's weighted and output errors are the means of its tensors', by their energy: inputs have no common
        // scale.
        const Measurement& figures = *cell->measurement;
        const auto count = static_cast<double>(statistics->count);
        const double signal = std::isnan(figures.weightedError) ? 0 : statistics->sumSquares;
        sums.add({figures.mse * count, signal == 0 ? 0 : figures.weightedError * figures.weightedError * signal, signal,
                  figures.largestError, figures.sparsity * count});
        if (!std::isnan(figures.outputError)) {
            sums.outputError += figures.outputError * figures.outputError * statistics->sumSquares;
            sums.outputSignal += statistics->sumSquares;
            sums.outputOfUnitNoise += count;
        }
        totals.damage += tensor.isAdjustable() ? document.damage().damageOf(index, *wanted, figures) : 0;
        measured += *statistics;
        exact &= figures.exact;
        measured.isRough |= figures.isRough;
    }
    if (measured.count > 0 && totals.pending == 0)
        totals.measurement = std::isnan(sums.squaredError)
            ? Measurement{NAN, NAN, NAN, NAN}
            : Measurement::of(sums, measured, sums.weightedSignal > 0, exact);
    return totals;
}

} // namespace tierscope::ui
