#include "report/evaluation_report.h"

#include "base/text.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

struct ScoreColumn {
    std::string heading;
    std::string baseline;
    std::string value;
};

/// Both to the same decimal place.
std::string withError(double value, double error)
{
    const std::string text = formatFigure(value);
    const size_t point = text.find('.');
    const bool isDecimal = point != std::string::npos && !contains(text, "e");
    return fmt::format("{} ± {}", text,
                       isDecimal ? fmt::format("{:.{}f}", error, text.size() - point - 1) : formatFigure(error));
}

std::vector<ScoreColumn> columnsOf(const TokenScores& scores)
{
    std::vector<ScoreColumn> columns{
        {"KL divergence", "", withError(scores.divergence, scores.divergenceError)},
        {"99th percentile", "", formatFigure(scores.divergence99)},
        {"Same top token", "", formatAgreement(scores.sameTop)},
        {"Perplexity", fmt::format("{:.2f}", scores.baselinePerplexity), fmt::format("{:.2f}", scores.perplexity)}};
    if (scores.replyTokens > 0)
        columns.push_back({"KL on replies", "", formatFigure(scores.replyDivergence)});
    return columns;
}

std::vector<ScoreColumn> columnsOf(const SampleScores& scores)
{
    std::vector<ScoreColumn> columns;
    for (const SampleScores::Figure& figure : scores.figures) {
        if (!figure.heading.empty())
            columns.push_back(
                {std::string(figure.heading), figure.baseline ? formatAgreement(*figure.baseline) : "", figure.text});
    }
    return columns;
}

std::vector<ScoreColumn> columnsOf(const AnswerComparison& scores)
{
    const auto& [before, after] = std::tie(scores.before, scores.after);
    return {{"Balanced accuracy", formatAgreement(before.balancedAccuracy), formatAgreement(after.balancedAccuracy)},
            {"Order consistency", formatAgreement(before.orderConsistency), formatAgreement(after.orderConsistency)},
            {"Flipped", "", fmt::format("{} of {}", scores.flipped.size(), after.predictions.size())},
            {"Margin", fmt::format("{:.2f}", before.margin), fmt::format("{:.2f}", after.margin)}};
}

Json answersAsJson(const AnswerScores& scores, const std::vector<Question>& questions)
{
    Json predictions = Json::array();
    for (size_t index = 0; index < questions.size(); ++index)
        predictions.push_back(
            {{"id", questions[index].id}, {"option", questions[index].options[scores.predictions[index]].id}});
    return {{"balanced_accuracy", scores.balancedAccuracy},
            {"order_consistency", scores.orderConsistency},
            {"margin", scores.margin},
            {"accuracy", scores.accuracy},
            {"chance", scores.chance},
            {"calibration_error", scores.calibrationError},
            {"brier", scores.brier},
            {"letter_shares", scores.letterShares},
            {"balanced_accuracy_by_key", scores.balancedAccuracyByKey},
            {"predictions", predictions}};
}

/// Adds the figures to a result's JSON, and the baseline's own to the baseline's.
void addScores(const Scores& scores, const Workload& workload, Json& result, Json& baseline)
{
    if (const auto* tokens = std::get_if<TokenScores>(&scores)) {
        result.update({{"tokens", tokens->tokens},
                       {"kl_divergence", tokens->divergence},
                       {"kl_error", tokens->divergenceError},
                       {"kl_p99", tokens->divergence99},
                       {"same_top", tokens->sameTop},
                       {"perplexity", tokens->perplexity}});
        baseline["perplexity"] = tokens->baselinePerplexity;
        if (tokens->replyTokens > 0)
            result.update({{"reply_tokens", tokens->replyTokens},
                           {"reply_kl_divergence", tokens->replyDivergence},
                           {"reply_same_top", tokens->replySameTop}});
    } else if (const auto* samples = std::get_if<SampleScores>(&scores)) {
        for (const auto& [key, count] : samples->counts)
            result[key] = count;
        for (const SampleScores::Figure& figure : samples->figures) {
            result[figure.key] = figure.value;
            if (figure.baseline)
                baseline[figure.key] = *figure.baseline;
        }
    } else if (const auto* answers = std::get_if<AnswerComparison>(&scores)) {
        const std::vector<Question>& questions = workload.set.questions;
        baseline.update(answersAsJson(answers->before, questions));
        result.update(answersAsJson(answers->after, questions));
        result.update({{"kl_divergence", answers->divergence},
                       {"flipped", answers->flipped.size()},
                       {"flipped_ids", Json::array()},
                       {"leads", Json::array()}});
        for (const size_t index : answers->flipped)
            result["flipped_ids"].push_back(questions[index].id);
        for (const auto& [question, before, after] : answers->leads)
            result["leads"].push_back({{"id", questions[question].id}, {"before", before}, {"after", after}});
    }
}

Json versionAsJson(const Evaluation::Version& version)
{
    return {{"name", version.name},
            {"path", version.path.empty() ? Json() : Json(version.path.string())},
            {"bytes", version.bytes},
            {"tokens_per_second", version.tokensPerSecond},
            {"generated_tokens_per_second", version.pace.generated.median},
            {"generated_spread", version.pace.generated.spread},
            {"latency_ms", 1000 * version.pace.latency.median},
            {"latency_spread_ms", 1000 * version.pace.latency.spread}};
}

Json movedAsJson(std::span<const Moved> moved)
{
    Json list = Json::array();
    for (const auto& [input, damage, before, after] : moved) {
        Json& entry = list.emplace_back(Json{{"input", input}, {"damage", damage}});
        if (!before.empty() || !after.empty())
            entry.update({{"before", before}, {"after", after}});
    }
    return list;
}

std::string withSpread(Timed timed, double factor, std::string_view unit)
{
    if (std::isnan(timed.spread))
        return formatSpeed(factor * timed.median);
    const double median = factor * timed.median;
    const int decimals = median >= 100 ? 0 : median >= 10 ? 1 : 2;
    return fmt::format("{:.{}f} ± {:.{}f}{}", median, decimals, factor * timed.spread, decimals, unit);
}

std::vector<ScoreColumn> speedColumnsOf(const Evaluation::Version& baseline, const Evaluation::Result& result)
{
    std::vector<ScoreColumn> columns;
    if (!std::isnan(baseline.pace.latency.median)) {
        columns.push_back(
            {"Latency", withSpread(baseline.pace.latency, 1000, " ms"), withSpread(result.pace.latency, 1000, " ms")});
        columns.push_back({"Time", "", withSpread(result.timeRatio, 1, "×")});
    }
    if (!std::isnan(baseline.tokensPerSecond))
        columns.push_back(
            {"Prompt, tokens/s", formatSpeed(baseline.tokensPerSecond), formatSpeed(result.tokensPerSecond)});
    if (!std::isnan(baseline.pace.generated.median))
        columns.push_back({"Generation, tokens/s", withSpread(baseline.pace.generated, 1, ""),
                           withSpread(result.pace.generated, 1, "")});
    return columns;
}

} // namespace

std::vector<TextRow> evaluationTable(const Evaluation& evaluation)
{
    const Evaluation::Version& baseline = evaluation.baseline;
    std::vector<TextRow> table{{"Model", "Size"}, {baseline.name, formatBytes(baseline.bytes)}};
    for (const Evaluation::Result& result : evaluation.results) {
        std::vector<ScoreColumn> columns = std::visit([](const auto& kind) { return columnsOf(kind); }, result.scores);
        std::ranges::move(speedColumnsOf(baseline, result), std::back_inserter(columns));
        table.push_back({result.name, formatBytes(result.bytes)});
        for (const ScoreColumn& column : columns) {
            table.back().push_back(column.value);
            if (table.size() == 3) {
                table[0].push_back(column.heading);
                table[1].push_back(column.baseline);
            }
        }
    }
    return table;
}

std::string_view explainColumn(std::string_view heading)
{
    static const std::map<std::string_view, std::string_view> explanations{
        {"Model", "The first row is the baseline, which the others are scored against."},
        {"Size", "The model's files, without a tokenizer or configs."},
        {"KL divergence",
         "How far the next-token probabilities moved, on average, with the standard error. 0 is no change."},
        {"99th percentile", "One token in a hundred has a KL divergence above this."},
        {"Same top token", "How often the likeliest next token is still the baseline's."},
        {"Perplexity", "How surprised the model is by the text. Lower is better."},
        {"Mean cosine", "The similarity of each input's embedding to the baseline's. 1 is no change."},
        {"Least cosine", "The same for the input that moved most."},
        {"Same neighbour", "How often an input's nearest neighbour among the others is still the same one."},
        {"Same class", "How often the likeliest class is still the baseline's: top-1 agreement."},
        {"Class divergence", "How far the classes' probabilities moved, as KL divergence. 0 is no change."},
        {"Accuracy", "How often the likeliest class is the one that the file's folder names."},
        {"Word errors", "The words that differ from what the baseline wrote, without case or punctuation."},
        {"Same output", "How often all that it writes for an input is what the baseline wrote."},
        {"Same label",
         "Of the tokens or frames that either model does not call background, those with the same label."},
        {"KL on replies", "The same divergence, over the baseline's own replies to some chat prompts."},
        {"First-token cosine", "The same for the first token's embedding. The folder does not say which is in use."},
        {"Rank agreement",
         "Kendall's tau between the two orders of each query's passages. 1 is no change, and 0 chance."},
        {"Same first passage", "How often the passage that ranks first is still the baseline's."},
        {"Score distance", "1 less the correlation of the passages' scores with the baseline's. 0 is no change."},
        {"Boxes matched", "The detections of both models that have a twin of the same class, overlapping by half."},
        {"Box distance", "1 less the mean overlap, in which a box with no twin counts as none. 0 is no change."},
        {"Spectral distance", "How far the spoken sound's mel spectrum is from the baseline's, once they are aligned."},
        {"Length change", "How much longer or shorter than the baseline it speaks."},
        {"Latency", "The median time for one input on this machine, with the spread of the runs."},
        {"Time", "Its latency as a share of the baseline's, the two run by turns. Under 1 is faster."},
        {"Output SNR", "The baseline's outputs against the change in them. Each 6 dB halves the change."},
        {"Worst SNR", "The same for the output that moved most."},
        {"Balanced accuracy", "The share answered rightly, worked out for each answer and then averaged."},
        {"Order consistency", "The share of questions that get the same answer however the options are ordered."},
        {"Flipped", "The questions whose answer is no longer the baseline's."},
        {"Margin", "The mean lead of the top letter over the second, in logits."},
        {"Prompt, tokens/s", "The speed of prompt processing on this machine."},
        {"Generation, tokens/s", "How many tokens it generates in a second on this machine, after a short prompt."}};
    const auto found = explanations.find(heading);
    return found == explanations.end() ? heading : found->second;
}

std::string describeEvaluation(const Evaluation& evaluation)
{
    const Workload& workload = evaluation.workload;
    const Scores& scores = evaluation.results.front().scores;
    std::string amount;
    if (const auto* tokens = std::get_if<TokenScores>(&scores))
        amount = countOf(tokens->tokens, "token");
    else if (const auto* samples = std::get_if<SampleScores>(&scores))
        amount = samples->amount;
    else
        amount = fmt::format("{} in {}", countOf(workload.set.questions.size(), "question"),
                             countOf(workload.prompts.size(), "prompt"));
    return fmt::format(
        "Scored {} from {}{}.{}{}{}", amount, workload.name, workload.path.empty() ? " (model-written)" : "",
        workload.set.unlabelled > 0
            ? fmt::format(" Skipped {} with no answer.", countOf(workload.set.unlabelled, "row"))
            : "",
        evaluation.baselineIsEightBit ? " The baseline is 8-bit, and has a little error of its own." : "",
        evaluation.baselineWasCached ? " The baseline's figures are from an earlier run." : "");
}

std::string evaluationAsText(const Evaluation& evaluation)
{
    std::string text = alignedTable(evaluationTable(evaluation), "lr") + "\n" + describeEvaluation(evaluation) + "\n";
    if (!evaluation.prompt.empty())
        text += fmt::format("{} continues: {}\n", evaluation.baseline.name, printable(evaluation.continuation));
    for (const Evaluation::Result& result : evaluation.results) {
        if (!evaluation.prompt.empty())
            text += fmt::format("{} continues: {}\n", result.name, printable(result.continuation));
        for (const std::string& warning : evaluation.warnings(result))
            text += "Warning: " + warning + "\n";
    }
    return text;
}

std::string evaluationAsJson(const Evaluation& evaluation)
{
    const Scores& first = evaluation.results.front().scores;
    const auto* samples = std::get_if<SampleScores>(&first);
    const std::string_view kind = samples            ? samples->kind
        : std::holds_alternative<TokenScores>(first) ? "tokens"
                                                     : "questions";
    const Workload& workload = evaluation.workload;
    Json baseline = versionAsJson(evaluation.baseline);
    baseline.update({{"eight_bit", evaluation.baselineIsEightBit}, {"cached", evaluation.baselineWasCached}});
    Json results = Json::array();
    for (const Evaluation::Result& result : evaluation.results) {
        Json& entry = results.emplace_back(versionAsJson(result));
        if (const auto meets = evaluation.meetsSpeedBudget(result))
            entry["meets_speed_budget"] = *meets;
        if (evaluation.mostLoss)
            entry["meets_max_loss"] = evaluation.isWithinLoss(result);
        entry.update({{"damage", damageOf(result.scores)}, {"metric", metricOf(result.scores)}});
        entry["warnings"] = evaluation.warnings(result);
        entry.update({{"time_ratio", result.timeRatio.median}, {"time_ratio_spread", result.timeRatio.spread}});
        addScores(result.scores, workload, entry, baseline);
        if (const std::vector<Moved> moved = mostMovedOf(result.scores); !moved.empty())
            entry["most_moved"] = movedAsJson(moved);
        if (!evaluation.prompt.empty()) {
            entry["continuation"] = result.continuation;
            baseline["continuation"] = evaluation.continuation;
        }
    }
    Json root{{"kind", kind}, {"workload", workload.name}};
    if (workload.kind == Workload::Kind::Questions)
        root.update({{"questions", workload.set.questions.size()}, {"unlabelled", workload.set.unlabelled}});
    root["baseline"] = std::move(baseline);
    root["results"] = std::move(results);
    root["failures"] = evaluation.failures;
    root["notes"] = workload.notes;
    return jsonText(root);
}

} // namespace tierscope
