#pragma once

#include "eval/scoring/answers.h"
#include "eval/workload/workload_files.h"
#include "tasks/task.h"

#include <cmath>
#include <span>
#include <variant>

namespace tierscope {

/// One input, and how far the output for it moved.
struct Moved {
    std::string input;
    double damage = 0;
    /// What the baseline and the other made of it, where that is words.
    std::string before;
    std::string after;
};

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
    /// The scored tokens in order, chunk after chunk, and the divergence of the guess at each.
    size_t tokensPerChunk = 0;
    std::vector<uint32_t> ids;
    std::vector<float> divergences;
    /// For a chat model, the same over the baseline's own replies to some prompts.
    size_t replyTokens = 0;
    double replyDivergence = NAN;
    double replySameTop = NAN;
};

/// Any model whose inputs stand alone, with the figures that suit its kind.
struct SampleScores {
    struct Figure {
        /// In JSON.
        std::string_view key;
        /// Empty for one that tables leave out.
        std::string_view heading;
        double value = NAN;
        std::string text;
        /// The baseline's own, for a share that it has too.
        std::optional<double> baseline;
    };

    /// As JSON has it.
    std::string_view kind;
    std::string_view metric;
    double damage = 0;
    /// One for each input, in order.
    std::vector<Moved> moved;
    /// "40 passages"
    std::string amount;
    /// What follows "It" in a verdict.
    std::string agreement;
    /// By their keys in JSON.
    std::vector<std::pair<std::string_view, size_t>> counts;
    std::vector<Figure> figures;
};

using Scores = std::variant<TokenScores, AnswerComparison, SampleScores>;

/// "97.5%", and "100.0%" only for all.
std::string formatAgreement(double share);

/// The figure that adds up over tensors, and its name.
double damageOf(const Scores& scores);
std::string_view metricOf(const Scores& scores);
/// The worst few, the worst first. Empty for tokens and for questions.
std::vector<Moved> mostMovedOf(const Scores& scores);
/// Damages that are nearly independent: of each input, each question, or each run of tokens, since neighbours move
/// alike.
std::vector<double> samplesOf(const Scores& scores);
/// Whether one has less damage than the other by more than chance would give, by the standard error of their
/// differences on the same data.
bool differMeasurably(std::vector<double> samples, const std::vector<double>& others);

/// One model's outputs, and the model to name if they are at fault.
struct Outputs {
    std::filesystem::path file;
    std::filesystem::path model;
};

/// Outputs that are not finite, or not of the baseline's shape, are an Error.
Scores scoreOutputs(const Outputs& baseline, const Outputs& other, const Workload& workload, const Task& task);
/// What the runner said of the workload.
std::vector<std::string> notesIn(const Outputs& outputs);

} // namespace tierscope
