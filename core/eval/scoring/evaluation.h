#pragma once

#include "eval/scoring/baseline.h"
#include "eval/scoring/scores.h"
#include "eval/scoring/speed_budget.h"

namespace tierscope {

/// A language model's KL divergence, up to which the drop in quality is called small.
inline constexpr double kSmallLoss = 0.06;

/// A version of the model to score: a file, or a plan that is exported to a scratch folder first.
struct Candidate {
    std::string name;
    ModelPtr file;
    Plan plan;
};

struct EvaluationOptions {
    Baseline baseline = Baseline::Automatic;

    SpeedBudget speedBudget;
    /// With one, each version of a language model continues it, and the scored tokens are spelt out.
    std::string prompt;
    /// The most damage that a result may have.
    std::optional<double> mostLoss;
};

struct Evaluation {
    struct Version {
        std::string name;
        /// Empty for a plan.
        std::filesystem::path path;
        uint64_t bytes = 0;
        double tokensPerSecond = NAN;
        Pace pace;
    };

    struct Result : Version {
        Scores scores;
        /// Its latency over the baseline's, when the two were timed by turns.
        Timed timeRatio;
        std::string continuation;
        /// Nothing for a file.
        std::optional<Plan> plan;
        /// Given by a pipeline where the loss is larger: the download of a fit that should have a small one.
        uint64_t bytesForSmallLoss = 0;
    };

    Workload workload;
    Version baseline;
    bool baselineIsEightBit = false;
    bool baselineWasCached = false;
    SpeedBudget speedBudget;
    std::optional<double> mostLoss;
    /// These three are for a language model that was given a prompt. The second is the baseline's.
    std::string prompt;
    std::string continuation;
    std::vector<std::string> tokenTexts;
    /// Never empty.
    std::vector<Result> results;
    /// Why the other candidates have no result, a sentence each.
    std::vector<std::string> failures;

    bool isWithinLoss(const Result& result) const { return !mostLoss || damageOf(result.scores) <= *mostLoss; }
    /// Nothing without a budget, or if a figure that it needs is missing.
    std::optional<bool> meetsSpeedBudget(const Result& result) const;
    /// What the user should not miss about one result, a sentence each.
    std::vector<std::string> warnings(const Result& result) const;
};

/// What the baseline and then each candidate write after the options' prompt. Nothing is scored.
std::vector<std::string> continuePrompt(const ModelPtr& original, const std::vector<Candidate>& candidates,
                                        Runner& runner, const EvaluationOptions& options, const Task& task);

/// It is an Error if no candidate can be scored.
Evaluation evaluate(const ModelPtr& original, const std::vector<Candidate>& candidates, Runner& runner,
                    Workload workload, const EvaluationOptions& options, const Task& task);

} // namespace tierscope
