#pragma once

#include "model/model.h"

namespace tierscope {

/// What is kept of a mix's score, in the window and in a plan's file.
struct ScoreRecord {
    struct Figure {
        std::string heading;
        std::string original;
        std::string value;

        bool operator==(const Figure&) const = default;
    };

    /// Of the mix, when it was scored.
    std::string name;
    /// Fingerprints of the mix or file, of the original's weights, and of the data with the baseline.
    std::string mixKey;
    std::string modelKey;
    std::string dataKey;
    /// What was run, in a sentence.
    std::string description;
    size_t chunks = 0;
    uint64_t bytes = 0;
    std::string metric;
    double damage = 0;
    /// The damages of independent parts of the data, for telling two mixes apart.
    std::vector<double> samples;
    /// The columns of `eval`'s table, from the size on.
    std::vector<Figure> figures;
    /// The verdict's sentences on quality and speed.
    std::string remarks;

    bool operator==(const ScoreRecord&) const = default;
};

/// The same for any two plans that give the same weights, in any run of the program.
std::string mixKeyOf(const Model& model, const Plan& plan);
/// The same on any machine, and another for a fine-tune. It reads a few weights of each tensor.
std::string fingerprintOf(const Model& model);
/// That, or for a model on the Hub its pinned name.
std::string modelKeyOf(const Model& model);

} // namespace tierscope
