#pragma once

#include "model/model.h"

namespace tierscope {

inline constexpr std::string_view kSensitivityFormat = "tierscope-sensitivity";
/// Version 2 is written only with a calibration, whose errors are of another kind.
inline constexpr int kSensitivityFormatVersion = 2;

inline constexpr const char* kTokenMetric = "KL divergence";

/// How far the model's output moved when one tensor alone had this tier.
struct Probe {
    const Tier* tier = nullptr;
    /// From squaredErrorOf().
    double error = 0;
    double damage = 0;
};

/// What `measure` found, bound to a model.
struct Sensitivities {
    struct Entry {
        /// By rising error. Empty for a tensor that was not measured.
        std::vector<Probe> probes;
        /// How many tensors were measured as one, and share out the result.
        size_t together = 1;
    };

    /// Empty until it is saved.
    std::filesystem::path path;
    /// One for each of the model's tensors.
    std::vector<Entry> tensors;
    /// What damage is, such as "KL divergence".
    std::string metric;
    /// The names of the text or inputs, and of the importance matrix or calibration if there was one.
    std::string workload;
    std::string importance;
    bool isCalibrated = false;
    bool isThorough = false;
    size_t runs = 0;
    /// What to know about using it on this model, a sentence each.
    std::vector<std::string> notes;
};

/// It is an error if it covers none of the model's tensors.
Sensitivities readSensitivityFile(const std::filesystem::path& path, const Model& model);
std::string sensitivitiesAsJson(const Model& model, const Sensitivities& sensitivities);

} // namespace tierscope
