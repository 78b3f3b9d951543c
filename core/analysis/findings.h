#pragma once

#include "analysis/measurement.h"
#include "model/model.h"

namespace tierscope {

/// What is known about one tensor.
struct Findings {
    std::optional<Statistics> statistics;
    /// By a hash of the codec and of the importance that steered it.
    std::map<uint64_t, Measurement> measurements;
};

/// Which of the store's entries for a model an analysis reads and fills.
enum class Caching : uint8_t {
    None,
    Matrix,
    /// Only fits fill this, so that a fit does not depend on which cells were made exact before it.
    Fits
};

/// One for each tensor.
std::vector<Findings> loadFindings(const Model& model, Caching caching);
void saveFindings(const Model& model, Caching caching, const std::vector<Findings>& all);

} // namespace tierscope
