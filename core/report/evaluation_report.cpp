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

std::string percentOf(double share)
{
    return std::isnan(share) ? "-" : fmt::format("{:.1f}%", 100 * share);
}

std::string decibelsOf(double ratio)
{
    return ratio > 0 ? fmt::format("{:.1f} dB", NoiseScores::decibels(ratio)) : "no noise";
}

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
    return {{"KL divergence", "", withError(scores.divergence, scores.divergenceError)},
            {"99th percentile", "", formatFigure(scores.divergence99)},
            {"Same top token", "", percentOf(scores.sameTop)},
            {"Perplexity", fmt::format("{:.2f}", scores.baselinePerplexity), fmt::format("{:.2f}", scores.perplexity)}};
}

std::vector<ScoreColumn> columnsOf(const CosineScores& scores)
{
    std::vector<ScoreColumn> columns{{"Mean cosine", "", fmt::format("{:.5f}", scores.mean)},
                                     {"Least cosine", "", fmt::format("{:.5f}", scores.least)}};
    if (!std::isnan(scores.sameNeighbour))
        columns.push_back({"Same neighbour", "", percentOf(scores.sameNeighbour)});
    if (!std::isnan(scores.sameTop))
        columns.push_back({"Same class", "", percentOf(scores.sameTop)});
    return columns;
}

std::vector<ScoreColumn> columnsOf(const ClassScores& scores)
{
    std::vector<ScoreColumn> columns{{"Same class", "", percentOf(scores.sameTop)},
                                     {"Class divergence", "", formatFigure(scores.divergence)}};
    if (scores.labelled > 0)
        columns.push_back({"Accuracy", percentOf(scores.baselineAccuracy), percentOf(scores.accuracy)});
    return columns;
}

std::vector<ScoreColumn> columnsOf(const WrittenScores& scores)
{
    std::vector<ScoreColumn> columns{{"KL divergence", "", formatFigure(scores.divergence)},
                                     {"Same top token", "", percentOf(scores.sameTop)}};
    if (!std::isnan(scores.wordErrorRate))
        columns.insert(columns.begin(), {"Word errors", "", percentOf(scores.wordErrorRate)});
    return columns;
}

std::vector<ScoreColumn> columnsOf(const NoiseScores& scores)
{
    return {{"Output SNR", "", decibelsOf(scores.mean)}, {"Worst SNR", "", decibelsOf(scores.worst)}};
}

std::vector<ScoreColumn> columnsOf(const AnswerComparison& scores)
{
    const auto& [before, after] = std::tie(scores.before, scores.after);
    return {{"Balanced accuracy", percentOf(before.balancedAccuracy), percentOf(after.balancedAccuracy)},
            {"Order consistency", percentOf(before.orderConsistency), percentOf(after.orderConsistency)},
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
    } else if (const auto* cosines = std::get_if<CosineScores>(&scores)) {
        result.update({{"passages", cosines->passages},
                       {"cosine", cosines->mean},
                       {"least_cosine", cosines->least},
                       {"same_neighbour", cosines->sameNeighbour},
                       {"same_top", cosines->sameTop}});
    } else if (const auto* classes = std::get_if<ClassScores>(&scores)) {
        result.update({{"samples", classes->samples},
                       {"same_top", classes->sameTop},
                       {"kl_divergence", classes->divergence},
                       {"labelled", classes->labelled},
                       {"accuracy", classes->accuracy}});
        baseline["accuracy"] = classes->baselineAccuracy;
    } else if (const auto* written = std::get_if<WrittenScores>(&scores)) {
        result.update({{"samples", written->samples},
                       {"tokens", written->tokens},
                       {"kl_divergence", written->divergence},
                       {"same_top", written->sameTop},
                       {"word_error_rate", written->wordErrorRate}});
    } else if (const auto* noise = std::get_if<NoiseScores>(&scores)) {
        result.update({{"outputs", noise->outputs},
                       {"snr_db", NoiseScores::decibels(noise->mean)},
                       {"worst_snr_db", NoiseScores::decibels(noise->worst)}});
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
        {"Word errors", "The words that differ from the baseline's transcript, without case or punctuation."},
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
    else if (const auto* cosines = std::get_if<CosineScores>(&scores))
        amount = countOf(cosines->passages, workload.isWords() ? "passage" : "embedding");
    else if (const auto* classes = std::get_if<ClassScores>(&scores))
        amount = countOf(classes->samples, "file");
    else if (const auto* written = std::get_if<WrittenScores>(&scores))
        amount = countOf(written->samples, workload.isWords() ? "passage" : "file");
    else if (const auto* noise = std::get_if<NoiseScores>(&scores))
        amount = countOf(noise->outputs, "output");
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
    constexpr std::array kinds{"tokens", "embeddings", "outputs", "questions", "classes", "written"};
    const Workload& workload = evaluation.workload;
    Json baseline = versionAsJson(evaluation.baseline);
    baseline.update({{"eight_bit", evaluation.baselineIsEightBit}, {"cached", evaluation.baselineWasCached}});
    Json results = Json::array();
    for (const Evaluation::Result& result : evaluation.results) {
        Json& entry = results.emplace_back(versionAsJson(result));
        if (const auto meets = evaluation.meetsSpeedBudget(result))
            entry["meets_speed_budget"] = *meets;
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
    Json root{{"kind", kinds[evaluation.results.front().scores.index()]}, {"workload", workload.name}};
    if (workload.kind == Workload::Kind::Questions)
        root.update({{"questions", workload.set.questions.size()}, {"unlabelled", workload.set.unlabelled}});
    root["baseline"] = std::move(baseline);
    root["results"] = std::move(results);
    root["failures"] = evaluation.failures;
    root["notes"] = workload.notes;
    return jsonText(root);
}

} // namespace tierscope
