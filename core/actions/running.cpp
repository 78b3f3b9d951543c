#include "actions/running.h"

#include "actions/make_mix.h"
#include "actions/open.h"
#include "base/text.h"
#include "gguf/read/importance_file.h"
#include "planning/plan_file.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "report/plan_report.h"
#include "runtimes/llama/llama_runner.h"
#include "runtimes/onnx/onnx_runner.h"

#include <fmt/format.h>

namespace tierscope {

const Runtime& runtimeOf(const Model& model)
{
    switch (model.target().traits().runtime) {
    case RuntimeKind::LlamaCpp: return llamaRuntime();
    case RuntimeKind::OnnxRuntime: return onnxRuntime();
    }
    failOn(model.source().mainFile(), "nothing runs models of its format");
}

Workload::Kind usualWorkloadOf(const Model& model)
{
    const auto has = [&](std::string_view key) {
        return std::ranges::any_of(model.source().metadata(),
                                   [&](const MetadataEntry& entry) { return entry.key.ends_with(key); });
    };
    if (has("input input_features") || has("input input_values"))
        return Workload::Kind::Audio;
    return has("input pixel_values") ? Workload::Kind::Images : Workload::Kind::Text;
}

Candidate openCandidate(const ModelPtr& model, const std::filesystem::path& path, std::vector<std::string>& notes)
{
    const std::string name = printable(path.string());
    if (describesModel(path) || !looksLikePlan(path))
        return {name, openVersionOf(*model, path)};
    Mix mix = startMix(model, {.plan = path});
    append(notes, describeSkips(mix.skipped));
    append(notes, mix.notes);
    return {name, nullptr, std::move(mix.plan)};
}

Evaluation scoreCandidates(const ModelPtr& model, const std::vector<Candidate>& candidates, const RunChoice& run,
                           const EvaluationOptions& options, const Task& task)
{
    Workload workload = loadWorkload(run.workload, Purpose::Evaluation);
    const auto runner = runtimeOf(*model).makeRunner(model->source(), run.runner, task);
    return evaluate(model, candidates, *runner, std::move(workload), options, task);
}

Sensitivities findSensitivities(const ModelPtr& model, const RunChoice& run, const MeasureOptions& options,
                                const Task& task)
{
    const Workload workload = loadWorkload(run.workload, Purpose::Sensitivity);
    const auto runner = runtimeOf(*model).makeRunner(model->source(), run.runner, task);
    return measureSensitivities(model, *runner, workload, options, task);
}

void refuseAllButImportance(const Model& model, const std::filesystem::path& output, std::string_view noun)
{
    refuseSource(model, {}, output);
    try {
        if (holdsAnything(output))
            gguf::readImportanceFile(std::make_shared<LocalFile>(output));
    } catch (const Error&) {
        failOn(output, fmt::format("this file exists and is not {}, so it is not replaced", noun));
    }
}

ImportancePtr makeImportance(const Model& model, const RunChoice& run, const std::filesystem::path& output,
                             const Task& task)
{
    const Workload text = loadWorkload(run.workload, Purpose::Importance);
    const Runtime& runtime = runtimeOf(model);
    if (!runtime.makeImportance)
        failOn(model.source().mainFile(),
               fmt::format("making an importance matrix is for GGUF models, and this is {}", model.format().name()));
    refuseAllButImportance(model, output, "an importance matrix");
    for (const std::string& note : text.notes)
        task.say(note.substr(0, note.size() - 1));
    task.say("Running " + std::string(runtime.name));
    runtime.makeImportance(model.source(), text, run.runner, output, task);
    return openImportance(output, model);
}

} // namespace tierscope
