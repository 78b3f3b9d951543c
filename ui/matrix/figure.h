#pragma once

#include "document/document.h"

namespace tierscope::ui {

/// The settings store these as numbers.
enum class Figure : uint8_t {
    Mse,
    RelativeError,
    Snr,
    LargestError,
    WeightedError,
    Sparsity,
    Bytes,
    Damage,
    OutputError
};

struct FigureInfo {
    const char* name;
    const char* explanation;
};

std::span<const FigureInfo> figureInfos();
const FigureInfo& infoOf(Figure figure);

/// One tier's figures over some tensors: a single cell, or a group's total.
struct Totals {
    size_t tensors = 0;
    size_t storable = 0;
    /// Those with an offer that the analysis has yet to measure.
    size_t pending = 0;
    uint64_t bytes = 0;
    uint64_t storableWeights = 0;
    std::optional<Measurement> measurement;
    double damage = 0;

    /// NaN where there is none.
    double value(Figure figure) const;
    QString text(Figure figure) const;
    /// The same, after the mark of an estimate.
    QString markedText(Figure figure) const;
    /// Every figure, a line each.
    QString description() const;
};

/// A null tier stands for each tensor's planned one.
Totals totalsOf(const Document& document, std::span<const size_t> tensors, const Tier* tier);

QString formatPercent(double share);

} // namespace tierscope::ui
