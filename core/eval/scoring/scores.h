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
};

/// An encoder's embeddings of passages, pictures or sounds.
struct CosineScores {
    size_t passages = 0;
    double mean = 0;
    double least = 1;
    /// The share whose nearest neighbour among the others stays the same. NaN for fewer than three.
    double sameNeighbour = NAN;
    /// For a classifier of text, the share whose class stays the same.
    double sameTop = NAN;
    /// One for each input, in order, here and below.
    std::vector<Moved> moved;
};

/// Any model's float outputs, each of which counts alike.
struct NoiseScores {
    size_t outputs = 0;
    /// Noise power over signal power.
    double mean = 0;
    double worst = 0;
    std::vector<Moved> moved;

    static double decibels(double ratio) { return -10 * std::log10(ratio); }
};

/// A classifier of pictures or sounds.
struct ClassScores {
    size_t samples = 0;
    double sameTop = 0;
    double divergence = 0;
    /// The samples whose folder names a class. Without any, the accuracies are NaN.
    size_t labelled = 0;
    double accuracy = NAN;
    double baselineAccuracy = NAN;
    std::vector<Moved> moved;
};

/// A model that answers each sample with text.
struct WrittenScores {
    size_t samples = 0;
    /// These three are over the steps of reading what the baseline wrote.
    size_t tokens = 0;
    double divergence = 0;
    double sameTop = 0;
    /// Of its own transcripts against the baseline's. NaN but for sound.
    double wordErrorRate = NAN;
    std::vector<Moved> moved;
};

using Scores = std::variant<TokenScores, CosineScores, NoiseScores, AnswerComparison, ClassScores, WrittenScores>;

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
