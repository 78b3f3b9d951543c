#pragma once

#include "model/source.h"
#include "runtimes/capture.h"
#include "tasks/task.h"

#include <cmath>

namespace tierscope {

/// A median, with half the range of the middle half of the runs.
struct Timed {
    double median = NAN;
    double spread = NAN;
};

/// What a run shows beside its outputs. A figure that does not exist is NaN.
struct RunFacts {
    /// Prompt processing, without loading the model.
    double tokensPerSecond = NAN;
    /// The runtime's own, which the floor in the outputs does not blunt.
    double perplexity = NAN;
    /// Tokens in a second. It is for whoever calls Runner::timeGeneration() to fill in.
    Timed generated;
};

inline constexpr std::string_view kOnlyWords =
    "a GGUF model is run on text or questions, and .npy inputs are for ONNX, as are pictures and sound";

struct Pace {
    /// The seconds that one input takes.
    Timed latency;
    /// Tokens written in a second.
    Timed generated;
};

/// Two versions of a model that were timed by turns.
struct PairedTiming {
    Pace original;
    Pace other;
    /// The other's latency over the original's.
    Timed ratio;
};

struct RunRequest {
    /// The file to load.
    std::filesystem::path model;
    /// What errors call it, since it may be a scratch copy.
    std::filesystem::path name;
    const Workload& workload;
    /// One of the files of outputs.h, in a scratch folder.
    std::filesystem::path output;
    /// The original's outputs, for a model that is to read what the original wrote. Empty for the original itself.
    std::filesystem::path reference;
    /// What `model` is the main file of, or a copy of that. Null for an export.
    const Source* version = nullptr;
};

/// A language model that stays loaded while its file is patched. It takes the names of the tensors that have changed
/// since it was last asked, and gives the KL divergence from the model as it first was.
using LoadedModel = std::function<double(const std::vector<std::string>& changed, const Task&)>;

/// Runs versions of one model in its real runtime, in a child process. It is used from one thread.
class Runner {
public:
    virtual ~Runner() = default;

    /// The runtime and its options, for the keys of cached outputs.
    virtual std::string identity() const = 0;
    /// Whether the model is spread over other machines, so that this one's memory is no limit.
    virtual bool usesOtherMachines() const { return false; }
    /// A crash or a refusal is an Error with the runtime's reason.
    virtual RunFacts run(const RunRequest& request, const Task& task) = 0;
    virtual bool canLoad(const Workload& /*workload*/) const { return false; }
    /// Runs the model once and keeps it. Empty if each run has to load it anew.
    virtual LoadedModel load(const RunRequest& /*request*/, const Task& /*task*/) { return {}; }
    /// The tokens that it generates in a second, if it generates any.
    virtual Timed timeGeneration(const RunRequest& /*request*/, const Task& /*task*/) { return {}; }
    /// Whether it can hold two models at once, and so time them by turns.
    virtual bool canTimeInPairs() const { return false; }
    virtual PairedTiming timeInPairs(const RunRequest& /*original*/, const RunRequest& /*other*/, const Task& /*task*/)
    {
        return {};
    }
    /// What a language model writes after the prompt, always taking the likeliest token.
    virtual std::string continueText(const RunRequest& request, const std::string& prompt, size_t tokens,
                                     const Task& task) = 0;
    /// The text of each of a run of tokens.
    virtual std::vector<std::string> spell(const RunRequest& request, const std::vector<uint32_t>& tokens,
                                           const Task& task) = 0;
};

struct RunnerOptions {
    /// Passed on to llama.cpp. Empty for those of the settings.
    std::string llamaArguments;
    /// An ONNX model's tokenizer.json, if it is not beside the model.
    std::filesystem::path tokenizer;
};

/// A program that runs one format's models, and what it can do.
struct Runtime {
    std::string_view name;
    /// Whether it takes every kind of workload, and not only words.
    bool takesArrays = false;
    /// Throws, saying what to install, if the program is missing.
    std::unique_ptr<Runner> (*makeRunner)(const Source&, const RunnerOptions&, const Task&) = nullptr;
    /// Throws with Remedy::SetUpCapture if the runtime is there, but cannot show what layers read.
    std::unique_ptr<Capturer> (*makeCapturer)(const Source&, const RunnerOptions&, const Task&) = nullptr;
    /// Writes an importance matrix. Null if it cannot.
    void (*makeImportance)(const Source&, const Workload& text, const RunnerOptions&,
                           const std::filesystem::path& output, const Task&) = nullptr;
};

} // namespace tierscope
