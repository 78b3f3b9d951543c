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

std::vector<ScoreColumn> columnsOf(const TokenScores& scores)
{
    return {{"KL divergence", "",
             fmt::format("{} ± {}", formatFigure(scores.divergence), formatFigure(scores.divergenceError))},
            {"99th percentile", "", formatFigure(scores.divergence99)},
            {"Same top token", "", percentOf(scores.sameTop)},
            {"Perplexity", fmt::format("{:.2f}", scores.baselinePerplexity), fmt::format("{:.2f}", scores.perplexity)}};
}

std::vector<ScoreColumn> columnsOf(const CosineScores& scores)
{
    return {{"Mean cosine", "", fmt::format("{:.5f}", scores.mean)},
            {"Least cosine", "", fmt::format("{:.5f}", scores.least)}};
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
        result.update({{"passages", cosines->passages}, {"cosine", cosines->mean}, {"least_cosine", cosines->least}});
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
            {"generated_tokens_per_second", version.generatedPerSecond}};
}

} // namespace

std::vector<TextRow> evaluationTable(const Evaluation& evaluation)
{
    constexpr std::array speeds{std::pair("Tokens/s", &Evaluation::Version::tokensPerSecond),
                                std::pair("Generated/s", &Evaluation::Version::generatedPerSecond)};
    std::vector<TextRow> table{{"Model", "Size"}};
    const auto addRow = [&](const Evaluation::Version& version, const Scores& scores, std::string ScoreColumn::* text) {
        TextRow& row = table.emplace_back(TextRow{version.name, formatBytes(version.bytes)});
        for (const ScoreColumn& column : std::visit([](const auto& kind) { return columnsOf(kind); }, scores)) {
            row.push_back(column.*text);
            if (table.size() == 2)
                table.front().push_back(column.heading);
        }
        for (const auto& [heading, speed] : speeds) {
            if (std::isnan(evaluation.baseline.*speed))
                continue;
            row.push_back(formatSpeed(version.*speed));
            if (table.size() == 2)
                table.front().emplace_back(heading);
        }
    };
    addRow(evaluation.baseline, evaluation.results.front().scores, &ScoreColumn::baseline);
    for (const Evaluation::Result& result : evaluation.results)
        addRow(result, result.scores, &ScoreColumn::value);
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
        {"Mean cosine", "The similarity of each passage's embedding to the baseline's. 1 is no change."},
        {"Least cosine", "The same for the passage that moved most."},
        {"Output SNR", "The baseline's outputs against the change in them. Each 6 dB halves the change."},
        {"Worst SNR", "The same for the output that moved most."},
        {"Balanced accuracy", "The share answered rightly, worked out for each answer and then averaged."},
        {"Order consistency", "The share of questions that get the same answer however the options are ordered."},
        {"Flipped", "The questions whose answer is no longer the baseline's."},
        {"Margin", "The mean lead of the top letter over the second, in logits."},
        {"Tokens/s", "How fast it reads prompts on this machine."},
        {"Generated/s", "How many tokens it writes in a second on this machine, after a short prompt."}};
    return explanations.at(heading);
}

std::string describeEvaluation(const Evaluation& evaluation)
{
    const Workload& workload = evaluation.workload;
    const Scores& scores = evaluation.results.front().scores;
    std::string amount;
    if (const auto* tokens = std::get_if<TokenScores>(&scores))
        amount = countOf(tokens->tokens, "token");
    else if (const auto* cosines = std::get_if<CosineScores>(&scores))
        amount = countOf(cosines->passages, "passage");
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
    for (const Evaluation::Result& result : evaluation.results) {
        for (const std::string& warning : evaluation.warnings(result))
            text += "Warning: " + warning + "\n";
    }
    return text;
}

std::string evaluationAsJson(const Evaluation& evaluation)
{
    constexpr std::array kinds{"tokens", "embeddings", "outputs", "questions"};
    const Workload& workload = evaluation.workload;
    Json baseline = versionAsJson(evaluation.baseline);
    baseline.update({{"eight_bit", evaluation.baselineIsEightBit}, {"cached", evaluation.baselineWasCached}});
    Json results = Json::array();
    for (const Evaluation::Result& result : evaluation.results) {
        Json& entry = results.emplace_back(versionAsJson(result));
        if (const auto meets = evaluation.meetsSpeedBudget(result))
            entry["meets_speed_budget"] = *meets;
        entry["warnings"] = evaluation.warnings(result);
        addScores(result.scores, workload, entry, baseline);
    }
    Json root{{"kind", kinds[evaluation.results.front().scores.index()]}, {"workload", workload.name}};
    if (workload.kind == Workload::Kind::Questions)
        root.update({{"questions", workload.set.questions.size()}, {"unlabelled", workload.set.unlabelled}});
    root["baseline"] = std::move(baseline);
    root["results"] = std::move(results);
    root["failures"] = evaluation.failures;
    return jsonText(root);
}

} // namespace tierscope
