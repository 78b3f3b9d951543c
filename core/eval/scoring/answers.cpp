#include "eval/scoring/answers.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace tierscope {
namespace {

constexpr double kAccuracyKept = 0.05;
constexpr double kConsistencyLost = 0.15;
constexpr size_t kCalibrationBins = 10;

std::vector<double> logSoftmax(std::vector<double> values)
{
    const double top = *std::ranges::max_element(values);
    double sum = 0;
    for (const double value : values)
        sum += std::exp(value - top);
    for (double& value : values)
        value -= top + std::log(sum);
    return values;
}

template <typename Values>
size_t winnerOf(const Values& values)
{
    return static_cast<size_t>(std::ranges::max_element(values) - values.begin());
}

double leadOf(const std::vector<float>& logits, size_t letter)
{
    double rival = std::numeric_limits<double>::lowest();
    for (size_t other = 0; other < logits.size(); ++other)
        rival = other == letter ? rival : std::max<double>(rival, logits[other]);
    return logits[letter] - rival;
}

/// One question over its orderings.
struct Decision {
    /// By option.
    std::vector<double> summed;
    std::set<size_t> winners;
    double orderings = 0;
};

class Recalls {
public:
    void add(const std::string& answer, bool isRight)
    {
        m_byAnswer[answer].first += isRight ? 1 : 0;
        ++m_byAnswer[answer].second;
    }

    double mean() const
    {
        double sum = 0;
        for (const auto& [answer, counts] : m_byAnswer)
            sum += counts.first / counts.second;
        return sum / static_cast<double>(m_byAnswer.size());
    }

private:
    std::map<std::string, std::pair<double, double>> m_byAnswer;
};

/// Also fills in the scores that are by prompt.
std::vector<Decision> decide(size_t questionCount, const std::vector<Prompt>& prompts, const LetterLogits& logits,
                             AnswerScores& scores)
{
    std::vector<Decision> decisions(questionCount);
    const auto asked = static_cast<double>(std::ranges::count(prompts, false, &Prompt::isBlank));
    for (size_t index = 0; index < prompts.size(); ++index) {
        const std::vector<size_t>& order = prompts[index].order;
        if (prompts[index].isBlank)
            continue;
        std::vector<double> letters(logits[index].begin(), logits[index].end());
        if (index + 1 < prompts.size() && prompts[index + 1].isBlank)
            std::ranges::transform(letters, logits[index + 1], letters.begin(), std::minus());
        letters = logSoftmax(letters);
        Decision& decision = decisions[prompts[index].question];
        decision.summed.resize(order.size());
        for (size_t letter = 0; letter < order.size(); ++letter)
            decision.summed[order[letter]] += std::exp(letters[letter]);
        decision.winners.insert(order[winnerOf(letters)]);
        ++decision.orderings;
        scores.letterShares.resize(std::max(scores.letterShares.size(), order.size()));
        scores.letterShares[winnerOf(letters)] += 1 / asked;
        scores.margin += leadOf(logits[index], winnerOf(logits[index])) / asked;
    }
    return decisions;
}

} // namespace

AnswerScores scoreAnswers(const std::vector<Question>& questions, const std::vector<Prompt>& prompts,
                          const LetterLogits& logits)
{
    AnswerScores scores;
    const std::vector<Decision> decisions = decide(questions.size(), prompts, logits, scores);
    const auto count = static_cast<double>(questions.size());
    Recalls pooled;
    std::map<std::string, Recalls> byKey;
    std::array<double, kCalibrationBins> overconfidence{};
    double right = 0;
    double consistent = 0;
    for (size_t index = 0; index < questions.size(); ++index) {
        const Question& question = questions[index];
        const auto& [summed, winners, orderings] = decisions[index];
        const size_t prediction = scores.predictions.emplace_back(winnerOf(summed));
        const bool isRight = prediction == question.answer;
        pooled.add(question.options[question.answer].id, isRight);
        byKey[question.key].add(question.options[question.answer].id, isRight);
        right += isRight ? 1 : 0;
        consistent += winners.size() == 1 ? 1 : 0;
        scores.chance += 1 / static_cast<double>(summed.size()) / count;
        const double confidence = summed[prediction] / orderings;
        overconfidence[std::min(static_cast<size_t>(confidence * kCalibrationBins), kCalibrationBins - 1)] +=
            confidence - (isRight ? 1 : 0);
        for (size_t option = 0; option < summed.size(); ++option)
            scores.brier += std::pow(summed[option] / orderings - (option == question.answer ? 1 : 0), 2) / count;
    }
    scores.accuracy = right / count;
    scores.balancedAccuracy = pooled.mean();
    for (const auto& [key, recalls] : byKey)
        scores.balancedAccuracyByKey[key] = recalls.mean();
    if (decisions.front().orderings > 1)
        scores.orderConsistency = consistent / count;
    for (const double gap : overconfidence)
        scores.calibrationError += std::abs(gap) / count;
    return scores;
}

std::string AnswerComparison::warning() const
{
    // A hair of slack, so that a loss of exactly the limit counts however it rounds.
    constexpr double slack = 1e-9;
    if (!(before.orderConsistency - after.orderConsistency > kConsistencyLost - slack)
        || before.balancedAccuracy - after.balancedAccuracy > kAccuracyKept + slack)
        return {};
    const size_t favourite = winnerOf(after.letterShares);
    return fmt::format("keeps its accuracy but has become a position-guesser: order consistency fell from {:.0f}% to "
                       "{:.0f}%, and it picks {:c} {:.0f}% of the time",
                       100 * before.orderConsistency, 100 * after.orderConsistency, static_cast<char>('A' + favourite),
                       100 * after.letterShares[favourite]);
}

AnswerComparison compareAnswers(const std::vector<Question>& questions, const std::vector<Prompt>& prompts,
                                const LetterLogits& before, const LetterLogits& after)
{
    AnswerComparison result{scoreAnswers(questions, prompts, before), scoreAnswers(questions, prompts, after)};
    result.divergences.resize(questions.size());
    for (size_t index = 0; index < questions.size(); ++index) {
        if (result.before.predictions[index] != result.after.predictions[index])
            result.flipped.push_back(index);
    }
    for (size_t index = 0; index < prompts.size(); ++index) {
        if (prompts[index].isBlank)
            continue;
        const size_t top = winnerOf(before[index]);
        result.leads.push_back({prompts[index].question, leadOf(before[index], top), leadOf(after[index], top)});
        const std::vector<double> theirs = logSoftmax({before[index].begin(), before[index].end()});
        const std::vector<double> ours = logSoftmax({after[index].begin(), after[index].end()});
        for (size_t letter = 0; letter < theirs.size(); ++letter)
            result.divergences[prompts[index].question] += std::exp(theirs[letter]) * (theirs[letter] - ours[letter]);
    }
    result.divergence = std::accumulate(result.divergences.begin(), result.divergences.end(), 0.0)
        / static_cast<double>(result.leads.size());
    return result;
}

} // namespace tierscope
