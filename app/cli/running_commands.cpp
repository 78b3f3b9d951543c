// The commands that run a model in its real runtime.
#include "actions/open.h"
#include "actions/running.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/progress_line.h"
#include "report/evaluation_report.h"
#include "runtimes/onnx/python_environment.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope::cli {
namespace {

template <typename Enum, size_t count>
Enum named(const std::array<std::string_view, count>& names, const std::string& name)
{
    return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

RunChoice runChoiceOf(const Arguments& arguments)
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
    return {request, {arguments.llamaArguments, arguments.tokenizer}};
}

/// At a terminal, offers to make the environment that an ONNX model needs.
template <typename Action>
auto withEnvironment(const Arguments& arguments, Action action)
{
    try {
        return action();
    } catch (const MissingEnvironment&) {
        if (!inputIsTerminal() || !errorStreamIsTerminal())
            throw;
        std::cerr << environmentOffer() << " [y/N] ";
        if (std::string answer; !std::getline(std::cin, answer) || !lowerCase(answer).starts_with('y'))
            throw;
    }
    createPythonEnvironment(ProgressLine("Installing").watch(arguments.task));
    return action();
}

} // namespace

void runEval(const Arguments& arguments)
{
    const ModelPtr model = openModel(arguments.model);
    std::vector<Candidate> candidates;
    std::vector<std::string> notes;
    candidates.reserve(arguments.others.size());
    for (const std::string& path : arguments.others)
        candidates.push_back(openCandidate(model, path, notes));
    printNotes(notes);
    const EvaluationOptions options{named<Baseline>(kBaselineNames, arguments.baseline), !arguments.noCache,
                                    arguments.leastSpeed};
    const Evaluation evaluation = withEnvironment(arguments, [&] {
        return scoreCandidates(model, candidates, runChoiceOf(arguments), options,
                               ProgressLine("Evaluating").watch(arguments.task));
    });
    std::cout << (arguments.json ? evaluationAsJson(evaluation) : evaluationAsText(evaluation));
    for (const Evaluation::Result& result : evaluation.results)
        printNotes(arguments.json ? evaluation.warnings(result) : std::vector<std::string>());
    if (!evaluation.failures.empty())
        throw Error(fmt::format("{}", fmt::join(evaluation.failures, "\n")));
}

void runMeasure(const Arguments& arguments)
{
    const Mix mix = startMix(openModel(arguments.model), arguments.mix);
    const Model& model = *mix.model;
    const MeasureOptions options{arguments.thorough, named<Baseline>(kBaselineNames, arguments.baseline),
                                 mix.plan.options, arguments.mix.cache, arguments.output};
    const Sensitivities result = withEnvironment(arguments, [&] {
        return findSensitivities(mix.model, runChoiceOf(arguments), options,
                                 ProgressLine("Measuring").watch(arguments.task, true));
    });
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
    const auto importance =
        makeImportance(*model, runChoiceOf(arguments), arguments.output, ProgressLine("Running").watch(arguments.task));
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
