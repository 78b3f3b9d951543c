#include "report/verdict.h"

#include "base/text.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

std::string timesOf(double ratio)
{
    return fmt::format("{:.{}f}×", ratio, ratio < 9.95 ? 1 : 0);
}

std::string agreementOf(const Scores& scores)
{
    const auto percent = [](double share) {
        return fmt::format("{:.0f}%", share < 1 ? std::min(100 * share, 99.0) : 100.0);
    };
    if (const auto* tokens = std::get_if<TokenScores>(&scores))
        return fmt::format("picks the original's next token {} of the time", percent(tokens->sameTop));
    if (const auto* classes = std::get_if<ClassScores>(&scores))
        return fmt::format("picks the original's class {} of the time", percent(classes->sameTop));
    if (const auto* cosines = std::get_if<CosineScores>(&scores))
        return fmt::format("has a similarity of {:.4f} to the original", cosines->mean);
    if (const auto* written = std::get_if<WrittenScores>(&scores))
        return std::isnan(written->wordErrorRate)
            ? fmt::format("picks the original's next token {} of the time", percent(written->sameTop))
            : fmt::format("changes {:.1f}% of the original's words", 100 * written->wordErrorRate);
    if (const auto* answers = std::get_if<AnswerComparison>(&scores))
        return fmt::format("changes {} of {} answers", answers->flipped.size(), answers->after.predictions.size());
    return fmt::format("moves the outputs by {:.2g}%", 100 * std::sqrt(damageOf(scores)));
}

/// A rule of thumb for language models: llama.cpp's Q6_K, Q4_K_M and Q3_K_M files tend to fall in the first three.
std::string_view ratingOf(const Scores& scores)
{
    if (!std::holds_alternative<TokenScores>(scores))
        return {};
    const double divergence = damageOf(scores);
    return divergence < 0.01 ? " Hardly any loss."
        : divergence < 0.06  ? " A small loss."
        : divergence < 0.2   ? " A clear loss."
                             : " A heavy loss.";
}

std::string speedOf(const Evaluation::Version& original, const Evaluation::Result& result)
{
    const double generated = result.pace.generated.median;
    const double gain =
        std::isnan(generated) ? 1 / result.timeRatio.median : generated / original.pace.generated.median;
    if (!std::isfinite(gain))
        return {};
    const std::string pace = std::isnan(generated)
        ? fmt::format("takes {:.3g} ms for an input", 1000 * result.pace.latency.median)
        : fmt::format("writes {} tokens a second here", formatSpeed(generated));
    if (std::abs(std::log(gain)) < 0.1)
        return fmt::format(", and {}, about as the original does", pace);
    return fmt::format(", and {}, {} {} than the original", pace, timesOf(std::max(gain, 1 / gain)),
                       gain > 1 ? "faster" : "slower");
}

std::string standingOf(const Evaluation::Result& result, const Evaluation::Result& rival)
{
    const double gain = damageOf(rival.scores) / damageOf(result.scores);
    const std::string other = fmt::format("{} ({})", rival.name, formatBytes(rival.bytes));
    if (!std::isfinite(gain) || gain <= 0)
        return {};
    if (std::abs(std::log(gain)) < 0.05)
        return ", and as close to the original as " + other;
    return fmt::format(", and {} {} the original than {}", timesOf(std::max(gain, 1 / gain)),
                       gain > 1 ? "closer to" : "further from", other);
}

} // namespace

std::string verdictOn(const Evaluation& evaluation, const Evaluation::Result& result, const Evaluation::Result* rival)
{
    return fmt::format("{}{}.{} It {}{}.", formatBytes(result.bytes), rival ? standingOf(result, *rival) : "",
                       ratingOf(result.scores), agreementOf(result.scores), speedOf(evaluation.baseline, result));
}

} // namespace tierscope
