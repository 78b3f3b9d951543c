#pragma once

#include "analysis/measurement.h"
#include "model/model.h"

namespace tierscope {

/// The squared relative error of a usual tensor at 4.5 bits.
inline constexpr double kUsualFourBitError = 0.006;

/// A guess at the KL divergence that a tensor's error causes. It goes by the unweighted error: a few huge activations
/// can make the weighted one tiny, and leave the damage as it was.
struct Prior {
    double perSquaredRelativeError = 0;
    double perMse = 0;
    double factorWithFeedback = 1;
    /// For a head: the damage of noise with a mean square of 1 in its outputs.
    double perLogitNoise = 0;

    double damageOf(const Measurement& measurement) const
    {
        if (perLogitNoise > 0 && measurement.outputMse > 0)
            return perLogitNoise * measurement.outputMse;
        // So rough a figure must not starve every layer for the sake of the head.
        constexpr double mostGain = 60;
        const double felt =
            measurement.uncancelledMse > 0 ? factorWithFeedback * measurement.uncancelledMse / measurement.mse : 1;
        const double usual = felt * perSquaredRelativeError * std::pow(measurement.relativeError, 2);
        return std::clamp(felt * perMse * measurement.mse, usual, mostGain * usual);
    }
};

/// Whether the model's embedding is its output head too.
bool hasTiedHead(const Model& model);
/// Whether the priors were seen to give nearly the best mix on models of its kind.
bool priorsHoldFor(const Model& model);
/// One for each tensor, from its role and depth. It reads no weights but the final norm's.
std::vector<Prior> priorsOf(const Model& model);

} // namespace tierscope
