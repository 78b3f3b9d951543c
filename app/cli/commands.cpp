#include "actions/export_mix.h"
#include "actions/inspect.h"
#include "actions/open.h"
#include "actions/recipes.h"
#include "base/error.h"
#include "base/text.h"
#include "base/typed_size.h"
#include "cli/arguments.h"
#include "cli/progress_line.h"
#include "planning/plan_file.h"
#include "planning/usual_tiers.h"
#include "report/cache_report.h"
#include "report/comparison_report.h"
#include "report/evaluation_report.h"
#include "report/plan_report.h"
#include "report/tier_report.h"
#include "storage/json_file.h"

#include <fmt/format.h>

#include <iostream>

namespace tierscope::cli {
namespace {

void printReport(const Arguments& arguments, const PipelineResult& result, const Preview& preview)
{
    const Mix& mix = result.mix;
    const Evaluation* evaluation = result.evaluation ? &*result.evaluation : nullptr;
    const PlanReport report{*mix.model,    mix.plan,
                            preview,       mix.skipped,
                            mix.notes,     result.exported ? std::optional(!preview.namesSource()) : std::nullopt,
                            mix.placement, mix.predictedDamage,
                            evaluation,    result.verdict()};
    std::cout << (arguments.json ? report.asJson() : report.asText());
    if (evaluation && !arguments.json)
        std::cout << '\n' << evaluationAsText(*evaluation) << '\n' << report.verdict << '\n';
    // Notes are part of a text report. Beside JSON they go to stderr too, where a person sees them.
    if (arguments.json)
        printNotes(mix.notes);
}

Tiers tiersToInspect(const Arguments& arguments, const Model& model)
{
    const bool all = arguments.tiers.size() == 1 && equalsIgnoringCase(arguments.tiers.front(), "all");
    if (!all && !arguments.tiers.empty())
        return tiersNamed(model, arguments.tiers);
    if (!all && !arguments.json && !arguments.csv)
        return usualTiers(model);
    Tiers tiers = model.tiers();
    std::erase_if(tiers, [&](const Tier* tier) { return !all && arguments.exact && tier->isGrid(); });
    return tiers;
}

} // namespace

ModelPtr openWatched(const std::filesystem::path& named, const Arguments& arguments)
{
    return openModel(named, ProgressLine("Opening").watch(arguments.task, true));
}

void printNotes(const std::vector<std::string>& notes)
{
    for (const std::string& note : notes)
        std::cerr << note << '\n';
}

std::string describe(const Error& error)
{
    const auto wording = [&]() -> std::string_view {
        using enum Remedy;
        switch (error.remedy()) {
        case None: break;
        case Replace: return " --force replaces it.";
        case SetUpLlama: return " tierscope-cli setup builds it.";
        case SetUpCapture: return " tierscope-cli setup builds the helper.";
        case SetUpPython: return " tierscope-cli setup makes an environment with all that is needed.";
        case SetUpConverter:
            return " tierscope-cli setup --for converter installs llama.cpp's converter (2 GB), which is then tried on "
                   "opening.";
        case DropProjector: return " --projector none exports the language model alone.";
        case Calibrate: return " Add --calibrate, or --calibration with its file.";
        case NameTokenizer: return " Name one with --tokenizer, or run it on --images, --audio or --inputs.";
        case RunOnQuestions: return " Run it with --questions.";
        case RunOnArrays: return " Run it with --inputs.";
        case GiveSampleRate: return " Give --sample-rate.";
        case GivePreparation: return " Give --image-size, --mean and --deviation.";
        case RepeatInLlamaArguments: return " If it is meant, repeat it in --llama-args.";
        case AssignTier: return " That is a tier, which --set '*=TIER' gives throughout.";
        }
        return {};
    };
    return fmt::format("{}{}", error.what(), wording());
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
        inspectMix(mix, tiersToInspect(arguments, *mix.model), arguments.exact,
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
    if (!arguments.planOutput.empty() && arguments.calibrates)
        checkPlanPath(arguments.planOutput);
    PipelineResult result = mixOf(arguments);
    Mix& mix = result.mix;
    const Preview preview = previewOf(*mix.model, mix.plan, asOutput(arguments.output));
    append(mix.notes, preview.notes);
    if (!arguments.planOutput.empty())
        append(
            mix.notes,
            writePlanFile(*mix.model, mix.plan, arguments.planOutput, {mix.snapshots, mix.sensitivities, mix.scores}));
    printReport(arguments, result, preview);
}

void runExport(const Arguments& arguments)
{
    const PipelineResult result = mixOf(arguments, true);
    if (result.exported)
        printReport(arguments, result, result.exported->preview);
}

void runRecipe(const Arguments& arguments)
{
    const Mix mix = mixOf(arguments).mix;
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
    const ModelPtr model = openWatched(arguments.model, arguments);
    Comparison comparison;
    {
        ProgressLine progress("Comparing");
        comparison = compareModels(*model, *openWatched(arguments.other, arguments), progress.watch(arguments.task));
    }
    if (!arguments.planOutput.empty()) {
        Plan plan;
        for (const std::string& line : describeSkips(adoptMix(*model, comparison, plan)))
            std::cerr << line << '\n';
        writePlanFile(*model, plan, arguments.planOutput);
    }
    std::cout << (arguments.json ? comparisonAsJson(*model, comparison) : comparisonAsText(*model, comparison));
}

void runCache(const Arguments& arguments)
{
    if (!arguments.limit.empty())
        store::setLimit(arguments.limit);
    if (arguments.clears)
        store::clear();
    std::cout << (arguments.json ? usageAsJson : usageAsText)(store::usage());
}

void runSample(const Arguments& arguments)
{
    const std::string path = sampleModelPath().string();
    std::cout << (arguments.json ? jsonText({{"path", path}}) : path + "\n");
}

} // namespace tierscope::cli
