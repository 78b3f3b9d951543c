#include "eval/scoring/scores.h"

#include "base/bytes.h"
#include "eval/scoring/sample_scores.h"
#include "planning/sensitivity_file.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "runtimes/outputs.h"
#include <fmt/format.h>
#include <numeric>

namespace tierscope {
namespace {

constexpr std::string_view kNotFinite = "its outputs hold NaN or infinity, so they cannot be scored";
constexpr std::string_view kOtherShape =
    "its outputs differ in shape from the original's, so it is not a version of it";

struct TokenScore {
    double divergence = 0;
    double baselineSurprise = 0;
    double surprise = 0;
    bool isSameTop = false;
    uint32_t token = 0;
};

/// Sums p log(p/q) - p + q, which totals the same as p log(p/q) but has no negative terms. So the rounding of the
/// stored log-probabilities does not drown a small divergence, and tokens at both floors can be left out.
TokenScore scoreToken(const TokenOutputs::Distribution& theirs, const TokenOutputs::Distribution& ours)
{
    TokenScore score{.token = static_cast<uint32_t>(theirs.nextToken)};
    for (size_t token = 0; token < theirs.codes.size(); ++token) {
        if ((theirs.codes[token] | ours.codes[token]) == 0)
            continue;
        const float logP = theirs.floor + theirs.step * static_cast<float>(theirs.codes[token]);
        const float gap = ours.floor + ours.step * static_cast<float>(ours.codes[token]) - logP;
        const float term =
            std::abs(gap) < 0.1F ? gap * gap * (0.5F + gap * (1.0F / 6 + gap / 24)) : std::exp(gap) - 1 - gap;
        score.divergence += std::exp(logP) * term;
    }
    score.baselineSurprise = -(theirs.floor + theirs.step * static_cast<float>(theirs.codes[theirs.nextToken]));
    score.surprise = -(ours.floor + ours.step * static_cast<float>(ours.codes[ours.nextToken]));
    score.isSameTop = std::ranges::max_element(theirs.codes) - theirs.codes.begin()
        == std::ranges::max_element(ours.codes) - ours.codes.begin();
    return score;
}

TokenScores scoreTokens(const Outputs& baseline, const Outputs& other, const Task& task)
{
    const TokenOutputs theirs(baseline.file);
    const TokenOutputs ours(other.file);
    if (!ours.hasSameTokens(theirs))
        failOn(other.model, "its vocabulary is not the original's, so it is not a version of it");
    std::vector<TokenScore> each(theirs.rows());
    std::vector<std::array<std::vector<uint16_t>, 2>> buffers(task.threads);
    parallelFor(task, each.size(), [&](size_t row, size_t worker) {
        each[row] = scoreToken(theirs.row(row, buffers[worker][0]), ours.row(row, buffers[worker][1]));
        if (!std::isfinite(each[row].baselineSurprise + each[row].surprise))
            failOn(std::isfinite(each[row].baselineSurprise) ? other.model : baseline.model, kNotFinite);
    });

    const auto count = static_cast<double>(each.size());
    const auto meanOf = [&](auto figure) {
        double sum = 0;
        for (const TokenScore& score : each)
            sum += std::invoke(figure, score);
        return sum / count;
    };
    TokenScores scores{.tokens = each.size(),
                       .divergence = meanOf(&TokenScore::divergence),
                       .sameTop = meanOf(&TokenScore::isSameTop),
                       .perplexity = std::exp(meanOf(&TokenScore::surprise)),
                       .baselinePerplexity = std::exp(meanOf(&TokenScore::baselineSurprise))};
    const double variance =
        meanOf([&](const TokenScore& score) { return std::pow(score.divergence - scores.divergence, 2); });
    scores.divergenceError = std::sqrt(variance / (count - 1));
    scores.tokensPerChunk = theirs.rowsPerChunk();
    for (const TokenScore& score : each) {
        scores.ids.push_back(score.token);
        scores.divergences.push_back(static_cast<float>(score.divergence));
    }
    std::ranges::sort(each, {}, &TokenScore::divergence);
    const double place = 0.99 * (count - 1);
    const auto below = static_cast<size_t>(place);
    scores.divergence99 = std::lerp(each[below].divergence, each[std::min(below + 1, each.size() - 1)].divergence,
                                    place - std::floor(place));
    return scores;
}

ArrayOutputs readFinite(const Outputs& outputs)
{
    ArrayOutputs read = ArrayOutputs::read(outputs.file);
    for (const std::vector<float>& array : read.arrays) {
        if (!std::ranges::all_of(array, [](float value) { return std::isfinite(value); }))
            failOn(outputs.model, kNotFinite);
    }
    return read;
}

/// Throws unless they are finite and of one shape. Speech may have any length.
std::pair<ArrayOutputs, ArrayOutputs> readAlike(const Outputs& baseline, const Outputs& other)
{
    std::pair both{readFinite(baseline), readFinite(other)};
    const auto& [theirs, ours] = both;
    const auto lengthOf = [isSpeech = theirs.kind == ArrayOutputs::kSpectra](const std::vector<float>& array) {
        return isSpeech ? std::min<size_t>(array.size(), 1) : array.size();
    };
    if (!std::ranges::equal(theirs.arrays, ours.arrays, {}, lengthOf, lengthOf)
        || theirs.texts.size() != ours.texts.size())
        failOn(other.model, kOtherShape);
    return both;
}

void scoreReplies(const Outputs& baseline, const Outputs& other, TokenScores& scores)
{
    const auto [theirs, ours] =
        readAlike({repliesBeside(baseline.file), baseline.model}, {repliesBeside(other.file), other.model});
    StepScores all;
    for (size_t reply = 0; reply < theirs.arrays.size() / 3; ++reply) {
        const StepScores own = scoreSteps(theirs, ours, reply);
        all = {all.steps + own.steps, all.divergence + own.divergence, all.sameTops + own.sameTops};
    }
    scores.replyTokens = all.steps;
    scores.replyDivergence = all.divergence / static_cast<double>(all.steps);
    scores.replySameTop = all.sameTops / static_cast<double>(all.steps);
}

std::span<const Moved> movedOf(const Scores& scores)
{
    const auto* samples = std::get_if<SampleScores>(&scores);
    return samples ? std::span(samples->moved) : std::span<const Moved>();
}

} // namespace

std::string formatAgreement(double share)
{
    return std::isnan(share) ? "-" : fmt::format("{:.1f}%", share < 1 ? std::min(100 * share, 99.9) : 100 * share);
}

std::vector<double> samplesOf(const Scores& scores)
{
    constexpr size_t tokensPerRun = 32;
    if (const auto* answers = std::get_if<AnswerComparison>(&scores))
        return answers->divergences;
    std::vector<double> samples;
    if (const auto* tokens = std::get_if<TokenScores>(&scores)) {
        samples.resize(divideUp(tokens->divergences.size(), tokensPerRun));
        for (size_t at = 0; at < tokens->divergences.size(); ++at)
            samples[at / tokensPerRun] += tokens->divergences[at];
    }
    std::ranges::transform(movedOf(scores), std::back_inserter(samples), &Moved::damage);
    return samples;
}

double damageOf(const Scores& scores)
{
    if (const auto* tokens = std::get_if<TokenScores>(&scores))
        return tokens->divergence;
    const auto* answers = std::get_if<AnswerComparison>(&scores);
    return answers ? answers->divergence : std::get<SampleScores>(scores).damage;
}

std::string_view metricOf(const Scores& scores)
{
    if (const auto* samples = std::get_if<SampleScores>(&scores))
        return samples->metric;
    return std::holds_alternative<TokenScores>(scores) ? kTokenMetric : "KL divergence of the letters";
}

std::vector<Moved> mostMovedOf(const Scores& scores)
{
    constexpr size_t most = 50;
    std::vector<Moved> moved(movedOf(scores).begin(), movedOf(scores).end());
    std::ranges::stable_sort(moved, std::greater(), &Moved::damage);
    moved.resize(std::min(moved.size(), most));
    return moved;
}

bool differMeasurably(std::vector<double> samples, const std::vector<double>& others)
{
    std::vector<double>& gaps = samples;
    if (gaps.size() != others.size() || gaps.size() < 2)
        return false;
    std::ranges::transform(gaps, others, gaps.begin(), std::minus());
    const auto count = static_cast<double>(gaps.size());
    const double mean = std::accumulate(gaps.begin(), gaps.end(), 0.0) / count;
    double squares = 0;
    for (const double gap : gaps)
        squares += (gap - mean) * (gap - mean);
    // About Student's t at 2.5%, so that two looks at the data err one time in twenty at most.
    const double threshold = 2.25 + 3.5 / (count - 1) + 20 / std::pow(count - 1, 3);
    return std::abs(mean) > threshold * std::sqrt(squares / (count - 1) / count);
}

std::vector<std::string> notesIn(const Outputs& outputs)
{
    const bool areTokens = LocalFile(outputs.file).head(TokenOutputs::kMagic.size()) == TokenOutputs::kMagic;
    const std::filesystem::path file = areTokens ? repliesBeside(outputs.file) : outputs.file;
    return nameIsTaken(file) ? ArrayOutputs::read(file).notes : std::vector<std::string>();
}

Scores scoreOutputs(const Outputs& baseline, const Outputs& other, const Workload& workload, const Task& task)
{
    const auto kindOf = [](const Outputs& outputs) {
        return LocalFile(outputs.file).head(TokenOutputs::kMagic.size());
    };
    if (kindOf(baseline) != kindOf(other))
        failOn(other.model, kOtherShape);
    if (kindOf(baseline) == TokenOutputs::kMagic) {
        TokenScores scores = scoreTokens(baseline, other, task);
        if (nameIsTaken(repliesBeside(baseline.file)))
            scoreReplies(baseline, other, scores);
        return scores;
    }
    const auto [theirs, ours] = readAlike(baseline, other);
    if (theirs.kind != ArrayOutputs::kLetters)
        return scoreSamples(theirs, ours, workload, baseline.model);
    const auto lengthOf = [](const std::vector<float>& array) { return array.size(); };
    if (!std::ranges::equal(theirs.arrays, workload.prompts, {}, lengthOf,
                            [](const Prompt& prompt) { return prompt.order.size(); }))
        failOn(baseline.model, "it did not give a score for every letter");
    return compareAnswers(workload.set.questions, workload.prompts, theirs.arrays, ours.arrays);
}

} // namespace tierscope
