#pragma once

#include "eval/scoring/answers.h"
#include "eval/workload/workload_files.h"
#include "tasks/task.h"

#include <variant>

namespace tierscope {

/// A language model on text, against the baseline.
struct TokenScores {
    size_t tokens = 0;
    /// The mean KL divergence, its standard error and its 99th percentile.
    double divergence = 0;
    double divergenceError = 0;
    double divergence99 = 0;
    double sameTop = 0;
    double perplexity = 0;
    double baselinePerplexity = 0;
};

/// An encoder's embeddings of the text's passages.
struct CosineScores {
    size_t passages = 0;
    double mean = 0;
    double least = 1;
};

/// Any model's float outputs, each of which counts alike.
struct NoiseScores {
    size_t outputs = 0;
    /// Noise power over signal power.
    double mean = 0;
    double worst = 0;

    static double decibels(double ratio) { return -10 * std::log10(ratio); }
};

using Scores = std::variant<TokenScores, CosineScores, NoiseScores, AnswerComparison>;

/// The figure that adds up over tensors, and its name.
double damageOf(const Scores& scores);
std::string_view metricOf(const Scores& scores);

/// One model's outputs, and the model to name if they are at fault.
struct Outputs {
    std::filesystem::path file;
    std::filesystem::path model;
};

/// Outputs that are not finite, or not of the baseline's shape, are an Error.
Scores scoreOutputs(const Outputs& baseline, const Outputs& other, const Workload& workload, const Task& task);

} // namespace tierscope
