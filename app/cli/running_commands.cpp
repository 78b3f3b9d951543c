// The commands that run a model in its real runtime.
#include "actions/ladder.h"
#include "actions/make_report.h"
#include "actions/open.h"
#include "actions/running.h"
#include "actions/set_up.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/progress_line.h"
#include "eval/workload/media_files.h"
#include "planning/plan_file.h"
#include "platform/console.h"
#include "platform/output_file.h"
#include "report/evaluation_report.h"
#include "report/plan_report.h"
#include "report/text_table.h"
#include "report/verdict.h"
#include "runtimes/llama/gpus.h"
#include "runtimes/onnx/python_environment.h"
#include "storage/json_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope::cli {
namespace {

template <typename Enum, size_t count>
Enum named(const std::array<std::string_view, count>& names, const std::string& name)
{
    return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

/// At a terminal, offers to make the environment that an ONNX model needs.
template <typename Action>
auto withEnvironment(const Arguments& arguments, Action action)
{
    try {
        return action();
    } catch (const Error& error) {
        if (error.remedy() != Remedy::SetUpPython || !inputIsTerminal() || !errorStreamIsTerminal())
            throw;
        std::cerr << error.what() << ' ' << describeEnvironment() << " Install them? [y/N] ";
        if (std::string answer; !std::getline(std::cin, answer) || !lowerCase(answer).starts_with('y'))
            throw;
    }
    createPythonEnvironment(ProgressLine("Installing").watch(arguments.task));
    return action();
}

RunChoice runChoiceOf(const Arguments& arguments)
{
    WorkloadRequest request{
        Workload::Kind::Text,
        arguments.text,
        arguments.context,
        arguments.chunks,
        named<Orderings>(kOrderingNames, arguments.orderings),
        arguments.instruction,
        arguments.tokens,
        parsePreparation(arguments.imageSize, arguments.mean, arguments.deviation, arguments.sampleRate)};
    if (!arguments.questions.empty()) {
        request.kind = Workload::Kind::Questions;
        request.path = arguments.questions == "built-in" ? "" : arguments.questions;
    } else if (!arguments.inputs.empty()) {
        request.kind = Workload::Kind::Inputs;
        request.path = arguments.inputs;
    } else if (!arguments.images.empty() || !arguments.audio.empty()) {
        request.kind = arguments.audio.empty() ? Workload::Kind::Images : Workload::Kind::Audio;
        request.path = arguments.audio.empty() ? arguments.images : arguments.audio;
    }
    return {request, {arguments.llamaArguments, arguments.tokenizer}};
}

PipelineResult runAsAsked(PipelineRequest request, const Arguments& arguments, bool isMeasuring = false)
{
    request.run = runChoiceOf(arguments);
    if (isMeasuring) {
        // Its lengths are those of the many short runs that follow.
        request.run.workload.context.reset();
        request.run.workload.chunks.reset();
    }
    request.calibration = arguments.calibrates ? Need::Required : Need::No;
    request.scoring = arguments.scores ? Need::Required : Need::No;
    request.evaluation.baseline = named<Baseline>(kBaselineNames, arguments.baseline);
    request.measures = !arguments.skipsMeasuring;
    request.replacesExisting = arguments.force;
    PipelineResult result =
        withEnvironment(arguments, [&] { return runPipeline(request, ProgressLine("Reading").watch(arguments.task)); });
    if (result.whyNotRun)
        result.mix.notes.push_back(describe(*result.whyNotRun));
    if (result.evaluation) {
        append(result.mix.notes, result.evaluation->workload.notes);
        append(result.mix.notes, result.evaluation->failures);
    }
    return result;
}

PipelineRequest encodingRequest(const Arguments& arguments)
{
    return {[model = openWatched(arguments.model, arguments), &arguments](const NewCalibration& calibration) {
        return startMix(model, arguments.mix, calibration);
    }};
}

} // namespace

Mix encodingOf(const Arguments& arguments)
{
    return runAsAsked(encodingRequest(arguments), arguments).mix;
}

PipelineResult mixOf(const Arguments& arguments, bool exports)
{
    PipelineRequest request = pipelineFor(openWatched(atRevisionOfPlan(arguments.model, arguments.mix.plan), arguments),
                                          arguments.mix, {arguments.llamaArguments});
    request.exports = exports;
    return runAsAsked(std::move(request), arguments);
}

void runCalibrate(const Arguments& arguments)
{
    const ModelPtr model = openWatched(arguments.model, arguments);
    Calibrated made = withEnvironment(arguments, [&] {
        return calibrate(*model, {runChoiceOf(arguments), arguments.output},
                         ProgressLine("Reading").watch(arguments.task, true));
    });
    const Importance& calibration = *made.calibration;
    if (made.whyNoFeedback)
        made.notes.push_back(describe(*made.whyNoFeedback));
    append(made.notes, calibration.notes());
    printNotes(made.notes);
    if (arguments.json)
        std::cout << jsonText({{"path", arguments.output},
                               {"bytes", calibration.file()->size()},
                               {"entries", calibration.entryCount()},
                               {"chunks", calibration.chunks()},
                               {"tokens", calibration.tokens() > 0 ? Json(calibration.tokens()) : Json()},
                               {"feedback", calibration.tokens() > 0},
                               {"cached", made.wasCached},
                               {"notes", made.notes}});
    else
        std::cout << fmt::format("{} {} on {} of {}. Use it with --calibration {}\n",
                                 calibration.isCalibration() ? "Calibrated" : "Made an importance matrix for",
                                 countOf(calibration.entryCount(), "tensor"), countOf(calibration.chunks(), "chunk"),
                                 printable(calibration.dataset()), printable(shellQuoted(arguments.output)));
}

void runEval(const Arguments& arguments)
{
    const SpeedBudget speedBudget = parseSpeedBudget(arguments.leastSpeeds);
    const ModelPtr model = openWatched(arguments.model, arguments);
    std::vector<Candidate> candidates;
    std::vector<std::string> notes;
    candidates.reserve(arguments.others.size());
    for (const std::string& path : arguments.others)
        candidates.push_back(openCandidate(model, path, notes));
    printNotes(notes);
    const EvaluationOptions options{named<Baseline>(kBaselineNames, arguments.baseline), speedBudget, arguments.prompt,
                                    arguments.mix.mostLoss};
    const Evaluation evaluation = withEnvironment(arguments, [&] {
        return scoreCandidates(model, candidates, runChoiceOf(arguments), options,
                               ProgressLine("Evaluating").watch(arguments.task));
    });
    printNotes(evaluation.workload.notes);
    std::cout << (arguments.json ? evaluationAsJson(evaluation) : evaluationAsText(evaluation));
    for (const Evaluation::Result& result : evaluation.results)
        printNotes(arguments.json ? evaluation.warnings(result) : std::vector<std::string>());
    if (!evaluation.failures.empty())
        throw Error(fmt::format("{}", fmt::join(evaluation.failures, "\n")));
    std::vector<std::string> beyond;
    for (const Evaluation::Result& result : evaluation.results) {
        if (!evaluation.isWithinLoss(result))
            beyond.push_back(result.name);
    }
    if (!beyond.empty())
        throw BeyondLoss(fmt::format("Beyond --max-loss: {}.", listOf(beyond)));
}

void runReport(const Arguments& arguments)
{
    const std::filesystem::path path = arguments.reportOutput;
    const ModelPtr model = openWatched(atRevisionOfPlan(arguments.model, arguments.mix.plan), arguments);
    refuseSource(*model, {}, path);
    if (!arguments.force && nameIsTaken(path))
        refuseExisting({path});
    checkWritable(path);
    const PipelineResult result = runAsAsked(pipelineFor(model, arguments.mix, {arguments.llamaArguments}), arguments);
    refuseSource(*model, result.mix.plan, path);
    ReportRequest request{result.mix, result.verdict(), {}, fitFlagsOf(arguments.mix), runChoiceOf(arguments).workload};
    for (size_t index = 0; result.evaluation && index < result.evaluation->results.size(); ++index)
        request.mix.scores.push_back(recordOf(*result.evaluation, result.evaluation->results[index]));
    const std::string page = makeReport(request, ProgressLine("Estimating").watch(arguments.task));
    writeWholeFile(path, page);
    printNotes(describeSkips(result.mix.skipped));
    printNotes(result.mix.notes);
    std::cout << (arguments.json
                      ? jsonText(
                            {{"path", arguments.reportOutput}, {"bytes", page.size()}, {"notes", result.mix.notes}})
                      : fmt::format("Wrote {}.\n", printable(arguments.reportOutput)));
}

void runLadder(const Arguments& arguments)
{
    const LadderRequest request{startMix(openWatched(arguments.model, arguments), arguments.mix),
                                arguments.sizes,
                                runChoiceOf(arguments),
                                named<Baseline>(kBaselineNames, arguments.baseline),
                                arguments.output,
                                arguments.force,
                                !arguments.skipsMeasuring};
    Ladder ladder = makeLadder(request, ProgressLine("Reading").watch(arguments.task));
    if (ladder.whyNotRun)
        ladder.notes.push_back(describe(*ladder.whyNotRun));
    printNotes(ladder.notes);
    std::cout << (arguments.json ? ladder.asJson() : ladder.asText());
}

void runMeasure(const Arguments& arguments)
{
    const Mix mix = runAsAsked(encodingRequest(arguments), arguments, true).mix;
    const Model& model = *mix.model;
    const MeasureOptions options{arguments.thorough, named<Baseline>(kBaselineNames, arguments.baseline),
                                 mix.plan.options, arguments.output};
    const Sensitivities result = withEnvironment(arguments, [&] {
        return findSensitivities(mix.model, runChoiceOf(arguments), options,
                                 ProgressLine("Measuring").watch(arguments.task, true));
    });
    printNotes(mix.notes);
    printNotes(result.notes);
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
    const ModelPtr model = openWatched(arguments.model, arguments);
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

void runDevices(const Arguments& arguments)
{
    Json list = Json::array();
    std::vector<TextRow> table{{"Device", "Description", "Memory", "Free"}};
    for (const Gpu& gpu : listGpus(arguments.llamaArguments, arguments.task)) {
        list.push_back(
            {{"name", gpu.name}, {"description", gpu.description}, {"bytes", gpu.bytes}, {"free_bytes", gpu.free}});
        table.push_back({gpu.name, gpu.description, formatBytes(gpu.bytes), formatBytes(gpu.free)});
    }
    std::cout << (arguments.json     ? jsonText({{"devices", list}})
                      : list.empty() ? "llama.cpp finds no GPU.\n"
                                     : alignedTable(table, "llr"));
}

void runSetup(const Arguments& arguments)
{
    const std::string& part = arguments.setupFor;
    SetUpRequest request{part.empty() || part == "gguf", part.empty() || part == "onnx", part == "converter"};
    if (const std::string& folder = arguments.llamaFolder; !folder.empty()) {
        if (!part.empty() && part != "gguf")
            throw UsageError("--llama-cpp is for GGUF models, and cannot go with --for " + part + ".");
        request = {true, false, false, folder == "built-in" ? "" : folder};
    }
    const SetUp done = setUpRuntimes(request, ProgressLine("Installing").watch(arguments.task, true));
    for (const std::string& note : done.notes)
        std::cerr << note << '\n';
    if (!done.failure.empty())
        throw Error(done.failure);
    const auto pathOrNull = [](const std::filesystem::path& path) {
        return path.empty() ? Json() : Json(path.string());
    };
    if (arguments.json)
        std::cout << jsonText({{"path", pathOrNull(done.python)},
                               {"llama_cpp", pathOrNull(done.llama)},
                               {"capture", pathOrNull(done.capture)},
                               {"converter", pathOrNull(done.converter)},
                               {"notes", done.notes}});
    else
        std::cout << (part == "converter"       ? done.converter
                          : done.python.empty() ? done.capture
                                                : done.python)
                         .string()
                  << '\n';
}

} // namespace tierscope::cli
