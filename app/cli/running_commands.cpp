// The commands that run a model in its real runtime.
#include "base/json_file.h"
#include "base/text.h"
#include "cli/mix_arguments.h"
#include "cli/progress_line.h"
#include "eval/python_environment.h"
#include "eval/sensitivity.h"
#include "formats/formats.h"
#include "formats/runtimes.h"
#include "report/evaluation_report.h"
#include "report/plan_report.h"

#include <fmt/format.h>

namespace tierscope::cli {
namespace {

template <typename Enum, size_t count>
Enum named(const std::array<std::string_view, count>& names, const std::string& name)
{
    return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

Workload workloadFor(const Arguments& arguments, Purpose purpose)
{
    WorkloadRequest request{Workload::Kind::Text,
                            arguments.text,
                            arguments.context,
                            arguments.chunks,
                            named<Orderings>(kOrderingNames, arguments.orderings),
                            arguments.instruction};
    if (!arguments.questions.empty()) {
        request.kind = Workload::Kind::Questions;
        request.path = arguments.questions == "built-in" ? "" : arguments.questions;
    } else if (!arguments.inputs.empty()) {
        request.kind = Workload::Kind::Inputs;
        request.path = arguments.inputs;
    }
    return loadWorkload(request, purpose);
}

/// At a terminal, offers to make the environment that an ONNX model needs.
std::unique_ptr<Runner> startRunner(const Model& model, const Arguments& arguments)
{
    const RunnerOptions options{arguments.llamaArguments, arguments.tokenizer};
    try {
        return runnerFor(model, options, arguments.task);
    } catch (const MissingEnvironment&) {
        if (!inputIsTerminal() || !errorStreamIsTerminal())
            throw;
        std::cerr << environmentOffer() << " [y/N] ";
        if (std::string answer; !std::getline(std::cin, answer) || !lowerCase(answer).starts_with('y'))
            throw;
    }
    createPythonEnvironment(ProgressLine("Installing").watch(arguments.task));
    return runnerFor(model, options, arguments.task);
}

} // namespace

void runEval(const Arguments& arguments)
{
    const ModelPtr model = openModel(arguments.model);
    std::vector<Candidate> candidates;
    for (const std::string& path : arguments.others) {
        Candidate& candidate = candidates.emplace_back(Candidate{printable(path)});
        if (looksLikePlan(path)) {
            Arguments withPlan = arguments;
            withPlan.plan = path;
            const Mix mix = withOptions(model, withPlan);
            candidate.plan = mix.plan;
            printNotes(describeSkips(mix.skipped));
            printNotes(mix.notes);
        } else {
            candidate.file = openModel(path);
        }
    }
    Workload workload = workloadFor(arguments, Purpose::Evaluation);
    const std::unique_ptr<Runner> runner = startRunner(*model, arguments);
    const EvaluationOptions options{named<Baseline>(kBaselineNames, arguments.baseline), !arguments.noCache,
                                    arguments.leastSpeed};
    const Evaluation evaluation = evaluate(model, candidates, *runner, std::move(workload), options,
                                           ProgressLine("Evaluating").watch(arguments.task));
    std::cout << (arguments.json ? evaluationAsJson(evaluation) : evaluationAsText(evaluation));
    for (const Evaluation::Result& result : evaluation.results)
        printNotes(arguments.json ? evaluation.warnings(result) : std::vector<std::string>());
    if (!evaluation.failures.empty())
        throw Error(fmt::format("{}", fmt::join(evaluation.failures, "\n")));
}

void runMeasure(const Arguments& arguments)
{
    const Mix mix = withOptions(openModel(arguments.model), arguments);
    const Model& model = *mix.model;
    const Workload workload = workloadFor(arguments, Purpose::Sensitivity);
    const std::unique_ptr<Runner> runner = startRunner(model, arguments);
    const MeasureOptions options{arguments.thorough, named<Baseline>(kBaselineNames, arguments.baseline),
                                 mix.plan.options, cacheFor(arguments), arguments.output};
    const Sensitivities result = measureSensitivities(mix.model, *runner, workload, options,
                                                      ProgressLine("Measuring").watch(arguments.task, true));
    printNotes(mix.notes);
    const auto measured =
        std::ranges::count_if(result.tensors, [](const auto& entry) { return !entry.probes.empty(); });
    if (arguments.json)
        std::cout << sensitivitiesAsJson(model, result);
    else
        std::cout << fmt::format("Measured {} in {}. Fit a mix to it with --fit SIZE --sensitivity {}\n",
                                 countOf(static_cast<uint64_t>(measured), "tensor"), countOf(result.runs, "run"),
                                 printable(shellQuoted(arguments.output)));
}

void runImatrix(const Arguments& arguments)
{
    const ModelPtr model = openModel(arguments.model);
    makeImportance(*model, workloadFor(arguments, Purpose::Importance), {arguments.llamaArguments}, arguments.output,
                   ProgressLine("Running").watch(arguments.task));
    const auto importance = openImportance(arguments.output, *model);
    printNotes(importance->notes());
    if (arguments.json)
        std::cout << jsonText(
            {{"path", arguments.output}, {"entries", importance->entryCount()}, {"chunks", importance->chunks()}});
    else
        std::cout << fmt::format("Covered {} from {}. Use it with --imatrix {}\n",
                                 countOf(importance->entryCount(), "tensor"), countOf(importance->chunks(), "chunk"),
                                 printable(shellQuoted(arguments.output)));
}

void runSetup(const Arguments& arguments)
{
    const std::string folder = createPythonEnvironment(ProgressLine("Installing").watch(arguments.task, true)).string();
    std::cout << (arguments.json ? jsonText({{"path", folder}}) : folder + "\n");
}

} // namespace tierscope::cli
