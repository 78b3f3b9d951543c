#include "actions/export_mix.h"
#include "actions/inspect.h"
#include "actions/open.h"
#include "actions/recipes.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/progress_line.h"
#include "planning/plan_file.h"
#include "planning/typed_size.h"
#include "report/comparison_report.h"
#include "report/plan_report.h"
#include "report/tier_report.h"
#include "storage/json_file.h"

#include <fmt/format.h>

#include <iostream>

namespace tierscope::cli {
namespace {

void printReport(const Arguments& arguments, const Mix& mix, const Preview& preview, std::optional<bool> written)
{
    const PlanReport report{*mix.model, mix.plan, preview,       mix.skipped,
                            mix.notes,  written,  mix.placement, mix.predictedDamage};
    std::cout << (arguments.json ? report.asJson() : report.asText());
    // Notes are part of a text report. Beside JSON they go to stderr too, where a person sees them.
    if (arguments.json)
        printNotes(mix.notes);
}

Tiers tiersToInspect(const Arguments& arguments, const Model& model)
{
    const bool all = arguments.tiers.size() == 1 && equalsIgnoringCase(arguments.tiers.front(), "all");
    if (!all && !arguments.tiers.empty())
        return tiersNamed(model, arguments.tiers);
    Tiers tiers;
    std::ranges::copy_if(model.tiers(), std::back_inserter(tiers), [&](const Tier* tier) {
        return all
            || (arguments.json || arguments.csv ? !(arguments.exact && tier->isGrid())
                                                : tier->shown == Tier::Shown::Always);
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
        arguments.parameters.empty() ? std::nullopt : std::optional(parseCount(arguments.parameters, "--parameters"));
    if (arguments.markdown)
        std::cout << tiersAsMarkdown();
    else
        std::cout << (arguments.json ? tiersAsJson(parameters) : tiersAsText(parameters));
}

void runInspect(const Arguments& arguments)
{
    const Mix mix = encodingOf(arguments);
    const MatrixReport report =
        inspectMix(mix, tiersToInspect(arguments, *mix.model), arguments.exact, arguments.mix.cache,
                   ProgressLine(arguments.exact ? "Measuring" : "Estimating").watch(arguments.task));
    if (arguments.json)
        report.writeJson(std::cout);
    else if (arguments.csv)
        report.writeCsv(std::cout);
    else
        std::cout << report.asText();
    if (arguments.json || arguments.csv)
        printNotes(report.notes);
}

void runPlan(const Arguments& arguments)
{
    Mix mix = mixOf(arguments);
    const Preview preview = previewOf(*mix.model, mix.plan, asOutput(arguments.output));
    append(mix.notes, preview.notes);
    if (!arguments.planOutput.empty())
        append(mix.notes, writePlanFile(*mix.model, mix.plan, arguments.planOutput, mix.snapshots, mix.sensitivities));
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
