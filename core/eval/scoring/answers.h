#pragma once

#include "eval/workload/prompts.h"

#include <cmath>
#include <map>

namespace tierscope {

/// For each prompt, the logit of each of its letters.
using LetterLogits = std::vector<std::vector<float>>;

/// One model on a question set. A figure that does not exist is NaN.
struct AnswerScores {
    double accuracy = 0;
    /// The mean of the recall of each answer id.
    double balancedAccuracy = 0;
    std::map<std::string, double> balancedAccuracyByKey;
    /// The share of questions whose winning option is the same in every ordering.
    double orderConsistency = NAN;
    double chance = 0;
    double calibrationError = 0;
    double brier = 0;
    /// Each letter's share of the wins, over all orderings.
    std::vector<double> letterShares;
    /// The mean lead of the top letter over the second, in logits.
    double margin = 0;
    /// For each question, the option with the highest probability averaged over the orderings.
    std::vector<size_t> predictions;
};

/// The logits must be finite.
AnswerScores scoreAnswers(const std::vector<Question>& questions, const std::vector<Prompt>& prompts,
                          const LetterLogits& logits);

struct AnswerComparison {
    /// In one prompt, the lead of the baseline's top letter over the best other one. Below zero it has lost.
    struct Lead {
        size_t question = 0;
        double before = 0;
        double after = 0;
    };

    AnswerScores before;
    AnswerScores after;
    /// The questions whose prediction changed.
    std::vector<size_t> flipped;
    std::vector<Lead> leads;
    /// The mean KL divergence over each prompt's letters.
    double divergence = 0;
    /// The same for each question, summed over its prompts.
    std::vector<double> divergences;

    /// Says so if accuracy held up while order consistency fell, and is otherwise empty.
    std::string warning() const;
};

AnswerComparison compareAnswers(const std::vector<Question>& questions, const std::vector<Prompt>& prompts,
                                const LetterLogits& before, const LetterLogits& after);

} // namespace tierscope
