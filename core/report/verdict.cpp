#include "report/verdict.h"

#include "base/text.h"
#include "report/evaluation_report.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

std::string timesOf(double ratio)
{
    return fmt::format("{:.{}f}×", ratio, ratio < 9.95 ? 1 : 0);
}

std::string agreementOf(const Scores& scores)
{
    if (const auto* tokens = std::get_if<TokenScores>(&scores))
        return fmt::format(
            "picks the original's next token {} of the time{}", formatAgreement(tokens->sameTop),
            tokens->replyTokens > 0 ? fmt::format(" ({} in its replies)", formatAgreement(tokens->replySameTop)) : "");
    if (const auto* answers = std::get_if<AnswerComparison>(&scores))
        return fmt::format("changes {} of {} answers", answers->flipped.size(), answers->after.predictions.size());
    return std::get<SampleScores>(scores).agreement;
}

/// A rule of thumb for language models: llama.cpp's Q6_K, Q4_K_M and Q3_K_M files tend to fall in the first three.
std::string ratingOf(const Evaluation::Result& result)
{
    if (!std::holds_alternative<TokenScores>(result.scores))
        return {};
    const double divergence = damageOf(result.scores);
    if (divergence < kSmallLoss)
        return divergence < 0.01 ? " Expect no noticeable change." : " Expect a small drop in quality.";
    return fmt::format(" Expect a {} drop in quality{}.", divergence < 0.2 ? "noticeable" : "large",
                       result.bytesForSmallLoss > 0 ? fmt::format("; a fit to about {} would give a small one",
                                                                  formatBytes(result.bytesForSmallLoss))
                                                    : "");
}

std::string speedOf(const Evaluation::Version& original, const Evaluation::Result& result)
{
    const auto shareOf = [](Timed timed) { return timed.spread / timed.median; };
    const Timed generated = result.pace.generated;
    const bool generates = !std::isnan(generated.median);
    const double gain = generates ? generated.median / original.pace.generated.median : 1 / result.timeRatio.median;
    if (!std::isfinite(gain))
        return {};
    const double latency = result.pace.latency.median;
    const std::string pace = generates ? fmt::format("generates {} tokens a second here", formatSpeed(generated.median))
        : latency < 0.9995             ? fmt::format("takes {:.3g} ms for an input", 1000 * latency)
                                       : fmt::format("takes {:.1f} seconds for an input", latency);
    // A spread is about 1.2 standard errors of its median, and runs a minute apart differ by 10% anyway.
    const double spread =
        generates ? std::hypot(shareOf(generated), shareOf(original.pace.generated)) : shareOf(result.timeRatio);
    if (std::abs(std::log(gain)) < std::max(0.1, 2 * spread))
        return fmt::format(", and {}, about as fast as the original", pace);
    return fmt::format(", and {}, {} {} than the original", pace, timesOf(std::max(gain, 1 / gain)),
                       gain > 1 ? "faster" : "slower");
}

} // namespace

std::string dataKeyOf(const Workload& workload, bool baselineIsEightBit)
{
    return fmt::format("{:016x}{}", workload.fingerprint, baselineIsEightBit ? " 8-bit" : "");
}

ScoreRecord recordOf(const Evaluation& evaluation, const Evaluation::Result& result)
{
    ScoreRecord record{.name = result.name,
                       .dataKey = dataKeyOf(evaluation.workload, evaluation.baselineIsEightBit),
                       .description = describeEvaluation(evaluation),
                       .chunks = evaluation.workload.length.chunks,
                       .bytes = result.bytes,
                       .metric = std::string(metricOf(result.scores)),
                       .damage = damageOf(result.scores),
                       .samples = samplesOf(result.scores),
                       .remarks = fmt::format("{} It {}{}.", ratingOf(result), agreementOf(result.scores),
                                              speedOf(evaluation.baseline, result))
                                      .substr(1)};
    const std::vector<TextRow> table = evaluationTable(evaluation);
    const TextRow& own = table[2 + static_cast<size_t>(&result - evaluation.results.data())];
    for (size_t column = 1; column < std::min(own.size(), table[0].size()); ++column)
        record.figures.push_back({table[0][column], table[1][column], own[column]});
    return record;
}

std::string standingOf(const ScoreRecord& score, const ScoreRecord& rival)
{
    const double ratio = score.damage / rival.damage;
    const bool isAsLarge =
        std::abs(std::log(static_cast<double>(score.bytes) / static_cast<double>(rival.bytes))) < 0.02;
    const std::string other = fmt::format("{} at {}", rival.name, isAsLarge ? "this size" : formatBytes(rival.bytes));
    if (!differMeasurably(score.samples, rival.samples))
        return ": no measurable difference from " + other;
    if (!(ratio < 2))
        return fmt::format(": {} than {}", std::isfinite(ratio) ? timesOf(ratio) + " higher" : "higher", other);
    return fmt::format(": {:.0f}% {} than {}", std::clamp(100 * std::abs(1 - ratio), 1.0, ratio > 0 ? 99.0 : 100.0),
                       ratio < 1 ? "lower" : "higher", other);
}

std::string verdictOn(const ScoreRecord& score, const ScoreRecord* rival)
{
    return fmt::format("{}, {} {}{}. {}", formatBytes(score.bytes), score.metric, formatFigure(score.damage),
                       rival ? standingOf(score, *rival) : "", score.remarks);
}

} // namespace tierscope
