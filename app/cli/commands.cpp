#include "actions/export_mix.h"
#include "actions/inspect.h"
#include "actions/open.h"
#include "actions/recipes.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/progress_line.h"
#include "planning/plan_file.h"
#include "report/comparison_report.h"
#include "report/plan_report.h"
#include "report/tier_report.h"
#include "storage/json_file.h"

#include <fmt/format.h>

#include <charconv>
#include <iostream>

namespace tierscope::cli {
namespace {

/// Notes are part of a text report. Beside JSON or CSV they go to stderr too, where a person sees them.
void print(const std::string& results, bool isText, const std::vector<std::string>& notes)
{
    std::cout << results;
    if (!isText)
        printNotes(notes);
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

Mix mixOf(const Arguments& arguments)
{
    return makeMix(openModel(arguments.model), arguments.mix, ProgressLine("Measuring").watch(arguments.task));
}

void printReport(const Arguments& arguments, const Mix& mix, const Preview& preview, std::optional<bool> written)
{
    const PlanReport report{*mix.model,
                            mix.plan,
                            preview,
                            mix.skipped,
                            mix.notes,
                            written,
                            arguments.context.value_or(kUsualContext),
                            mix.predictedDamage};
    print(arguments.json ? report.asJson() : report.asText(), !arguments.json, mix.notes);
}

Tiers tiersToInspect(const Arguments& arguments, const Model& model)
{
    const bool all = arguments.tiers.size() == 1 && equalsIgnoringCase(arguments.tiers.front(), "all");
    if (!all && !arguments.tiers.empty())
        return tiersNamed(model, arguments.tiers);
    Tiers tiers;
    std::ranges::copy_if(model.tiers(), std::back_inserter(tiers), [&](const Tier* tier) {
        return all || (arguments.json || arguments.csv ? !tier->isGrid() : tier->shown == Tier::Shown::Always);
    });
    return tiers;
}

} // namespace

void printNotes(const std::vector<std::string>& notes)
{
    for (const std::string& note : notes)
        std::cerr << note << '\n';
}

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
    const Mix mix = startMix(openModel(arguments.model), arguments.mix);
    const MatrixReport report =
        inspectMix(mix, tiersToInspect(arguments, *mix.model), arguments.exact, arguments.mix.cache,
                   ProgressLine(arguments.exact ? "Measuring" : "Estimating").watch(arguments.task));
    if (arguments.json || arguments.csv)
        print(arguments.json ? report.asJson() : report.asCsv(), false, report.notes);
    else
        print(report.asText(), true, report.notes);
}

void runPlan(const Arguments& arguments)
{
    Mix mix = mixOf(arguments);
    const Preview preview = previewOf(*mix.model, mix.plan, asOutput(arguments.output));
    append(mix.notes, preview.notes);
    if (!arguments.planOutput.empty())
        writePlanFile(*mix.model, mix.plan, arguments.planOutput, mix.snapshots, mix.sensitivities);
    printReport(arguments, mix, preview, std::nullopt);
}

void runExport(const Arguments& arguments)
{
    Mix mix = mixOf(arguments);
    const PreparedExport prepared = prepareExport(mix.model, mix.plan, arguments.output);
    const Preview& preview = prepared.preview;
    append(mix.notes, preview.notes);
    append(mix.notes, exportMix(prepared, arguments.force, ProgressLine("Exporting").watch(arguments.task)));
    printReport(arguments, mix, preview, !preview.namesSource());
}

void runRecipe(const Arguments& arguments)
{
    const Mix mix = mixOf(arguments);
    const std::string& file = arguments.recipeOutput;
    RecipeReport recipe = makeRecipe(*mix.model, mix.plan, file);
    recipe.skipped.insert(recipe.skipped.begin(), mix.skipped.begin(), mix.skipped.end());
    std::vector<std::string> notes = mix.notes;
    append(notes, recipe.notes);
    if (arguments.json) {
        Json skipped = Json::array();
        for (const Skip& skip : recipe.skipped)
            skipped.push_back({{"id", skip.id}, {"why", skip.why}});
        std::cout << jsonText(
            {{"recipe", recipe.text}, {"command", recipe.command}, {"skipped", skipped}, {"notes", notes}});
    } else {
        // Standard output holds what can be piped on: the recipe or, once that is in a file, the command.
        std::cout << (file.empty() ? recipe.text : printable(recipe.command) + "\n");
        if (file.empty())
            notes.push_back("Save it as recipe.txt, and run: " + printable(recipe.command));
    }
    append(notes, describeSkips(recipe.skipped));
    printNotes(notes);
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
