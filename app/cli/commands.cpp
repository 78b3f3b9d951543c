#include "base/error.h"
#include "base/json_file.h"
#include "base/platform.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "export/exporter.h"
#include "formats/formats.h"
#include "planning/plan_file.h"
#include "report/comparison_report.h"
#include "report/matrix_report.h"
#include "report/plan_report.h"
#include "report/tier_report.h"

#include <fmt/format.h>

#include <charconv>
#include <iostream>
#include <set>

namespace tierscope::cli {
namespace {

/// A percentage on one line of the terminal, wiped when the work ends. Logs and pipes get nothing.
class ProgressLine {
public:
    explicit ProgressLine(std::string_view activity)
        : m_activity(activity)
    {
    }
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() { std::cerr << (m_percent >= 0 ? "\r\x1B[K" : ""); }

    void show(double share)
    {
        if (const auto percent = static_cast<int>(100 * share); m_isTerminal && percent != m_percent)
            std::cerr << '\r' << m_activity << ' ' << (m_percent = percent) << '%';
    }

    Task watch(Task task)
    {
        task.progress = [this](double share) { show(share); };
        return task;
    }

private:
    std::string_view m_activity;
    bool m_isTerminal = errorStreamIsTerminal();
    int m_percent = -1;
};

void append(std::vector<std::string>& notes, const std::vector<std::string>& more)
{
    notes.insert(notes.end(), more.begin(), more.end());
}

/// Notes are part of a text report. Beside JSON or CSV they go to stderr too, where a person sees them.
void print(const std::string& results, bool isText, const std::vector<std::string>& notes)
{
    std::cout << results;
    for (const std::string& note : notes)
        std::cerr << (isText ? "" : note + "\n");
}

uint64_t parseCount(const std::string& text)
{
    static const std::map<std::string, double> units{{"", 1},    {"k", 1e3}, {"m", 1e6},
                                                     {"b", 1e9}, {"g", 1e9}, {"t", 1e12}};
    double value = 0;
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, value);
    const auto unit = units.find(lowerCase({parsed.ptr, end}));
    const double count = unit == units.end() ? 0 : value * unit->second;
    if (parsed.ec != std::errc() || !(count >= 1 && count <= 1e18))
        throw UsageError(
            fmt::format("--parameters takes a count such as 22700000, 135M or 7e9, not \"{}\".", printable(text)));
    return static_cast<uint64_t>(std::llround(count));
}

struct Mix {
    ModelPtr model;
    Plan plan;
    Skips skipped;
    std::vector<std::string> notes;
    std::vector<Snapshot> snapshots;
};

/// Everything but the preset and the settings.
Mix openWithOptions(const Arguments& arguments)
{
    Mix mix{openModel(arguments.model)};
    const Model& model = *mix.model;
    mix.plan = emptyPlan(model);
    mix.notes = model.notes();
    const auto file = arguments.plan.empty() ? std::nullopt : std::optional(readPlanFile(arguments.plan));
    const std::filesystem::path importance =
        arguments.importance.empty() && file ? file->importance.string() : arguments.importance;
    if (!importance.empty()) {
        mix.plan.options.importance = openImportance(importance, model);
        append(mix.notes, mix.plan.options.importance->notes());
    }
    if (file)
        mix.skipped = applyPlanFile(model, *file, mix.plan);
    if (file && !arguments.planOutput.empty())
        mix.snapshots = openSnapshots(model, *file, mix.plan, mix.notes);
    if (model.hasGraphOptions())
        mix.plan.options.blockSize = arguments.blockSize.value_or(mix.plan.options.blockSize);
    else if (arguments.blockSize || !arguments.compute.empty())
        mix.notes.push_back(
            fmt::format("--block-size and --compute have no effect on a {} model.", familyName(model.family())));
    return mix;
}

void applyCompute(const Arguments& arguments, Mix& mix)
{
    if (mix.model->hasGraphOptions() && !arguments.compute.empty())
        mix.plan.options.compute = arguments.compute == "fp16" ? Compute::Fp16 : Compute::Fp32;
}

Mix openWithMix(const Arguments& arguments)
{
    Mix mix = openWithOptions(arguments);
    const Model& model = *mix.model;
    if (!arguments.preset.empty() || (arguments.plan.empty() && arguments.settings.empty()))
        mix.skipped = applyPreset(
            model, presetNamed(model, arguments.preset.empty() ? model.defaultPreset() : arguments.preset), mix.plan);
    applyCompute(arguments, mix);
    for (const std::string& setting : arguments.settings) {
        const SettingResult result = applySetting(model, setting, mix.plan);
        // Whatever a setting matches, it has the last word on.
        std::set<std::string_view> matched;
        for (const size_t tensor : result.matches)
            matched.insert(model.tensors()[tensor].id);
        std::erase_if(mix.skipped, [&](const Skip& skip) { return matched.contains(skip.id); });
        mix.skipped.insert(mix.skipped.end(), result.skips.begin(), result.skips.end());
    }
    return mix;
}

Preview previewFor(const Arguments& arguments, Mix& mix)
{
    Preview preview = previewOf(*mix.model, mix.plan, asOutput(arguments.output));
    append(mix.notes, preview.notes);
    return preview;
}

void printReport(const Arguments& arguments, const Mix& mix, const Preview& preview, std::optional<bool> written)
{
    const PlanReport report{
        *mix.model, mix.plan, preview, mix.skipped, mix.notes, written, arguments.context.value_or(kUsualContext)};
    print(arguments.json ? report.asJson() : report.asText(), !arguments.json, mix.notes);
}

Tiers tiersToInspect(const Arguments& arguments, const Model& model)
{
    Tiers tiers;
    const bool all = arguments.tiers.size() == 1 && equalsIgnoringCase(arguments.tiers.front(), "all");
    if (all || arguments.tiers.empty()) {
        std::ranges::copy_if(model.tiers(), std::back_inserter(tiers), [&](const Tier* tier) {
            return all
                || (arguments.json || arguments.csv ? tier->use != Tier::Use::Grid
                                                    : tier->isShownFirst(model.family()));
        });
        return tiers;
    }
    for (const std::string& name : arguments.tiers) {
        if (const Tier* tier = &tierNamed(model.family(), trimmed(name)); std::ranges::count(tiers, tier) == 0)
            tiers.push_back(tier);
    }
    return tiers;
}

} // namespace

void runTiers(const Arguments& arguments)
{
    const auto parameters =
        arguments.parameters.empty() ? std::nullopt : std::optional(parseCount(arguments.parameters));
    if (arguments.markdown)
        std::cout << tiersAsMarkdown();
    else
        std::cout << (arguments.json ? tiersAsJson(parameters) : tiersAsText(parameters));
}

void runInspect(const Arguments& arguments)
{
    Mix mix = openWithOptions(arguments);
    applyCompute(arguments, mix);
    const Model& model = *mix.model;
    const PlanOptions& options = mix.plan.options;
    MatrixReport report{model, tiersToInspect(arguments, model), options.blockSize, {}, mix.notes};
    Analysis analysis(mix.model, arguments.noCache ? std::nullopt : std::optional(Cache::forThisUser()));
    std::vector<std::string> nonFinite;
    try {
        ProgressLine progress(arguments.exact ? "Measuring" : "Estimating");
        const double total = std::max(static_cast<double>(model.weights()), 1.0);
        double done = 0;
        for (size_t index = 0; index < model.tensors().size(); ++index) {
            const auto weights = static_cast<double>(model.tensors()[index].weights());
            while (arguments.exact ? analysis.refine(index, report.tiers, options, arguments.task)
                                   : analysis.estimate(index, report.tiers, options, arguments.task))
                progress.show((done + analysis.refinedShare(index) * weights) / total);
            done += weights;
            if (const auto& statistics = report.rows.emplace_back(analysis.row(index, options)).statistics;
                statistics && statistics->nonFinite > 0)
                nonFinite.push_back(model.tensors()[index].id);
        }
    } catch (const Cancelled&) {
        analysis.saveToCache();
        throw;
    }
    analysis.saveToCache();
    if (!nonFinite.empty())
        report.notes.push_back(fmt::format("There are NaN or infinite weights in {}, which only float tiers can store.",
                                           listOf(nonFinite)));
    if (arguments.json || arguments.csv)
        print(arguments.json ? report.asJson() : report.asCsv(), false, report.notes);
    else
        print(report.asText(), true, report.notes);
}

void runPlan(const Arguments& arguments)
{
    Mix mix = openWithMix(arguments);
    const Preview preview = previewFor(arguments, mix);
    if (!arguments.planOutput.empty())
        writePlanFile(*mix.model, mix.plan, arguments.planOutput, mix.snapshots);
    printReport(arguments, mix, preview, std::nullopt);
}

void runExport(const Arguments& arguments)
{
    Mix mix = openWithMix(arguments);
    const Preview preview = previewFor(arguments, mix);
    if (!preview.namesSource()) {
        if (std::error_code ignored; arguments.output.ends_with('/'))
            std::filesystem::create_directories(arguments.output, ignored);
        ProgressLine progress("Exporting");
        append(mix.notes, exportModel(*mix.model, mix.plan, preview, arguments.force, progress.watch(arguments.task)));
    }
    printReport(arguments, mix, preview, !preview.namesSource());
}

void runCompare(const Arguments& arguments)
{
    const ModelPtr model = openModel(arguments.model);
    Comparison comparison;
    {
        ProgressLine progress("Comparing");
        comparison = compareModels(*model, *openModel(arguments.other), progress.watch(arguments.task));
    }
    if (!arguments.planOutput.empty()) {
        Plan plan;
        for (const std::string& line : describeSkips(adoptMix(*model, comparison, plan)))
            std::cerr << line << '\n';
        writePlanFile(*model, plan, arguments.planOutput);
    }
    std::cout << (arguments.json ? comparisonAsJson(*model, comparison) : comparisonAsText(*model, comparison));
}

void runSample(const Arguments& arguments)
{
    const std::string path = sampleModelPath().string();
    std::cout << (arguments.json ? jsonText({{"path", path}}) : path + "\n");
}

} // namespace tierscope::cli
