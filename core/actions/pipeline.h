#pragma once

#include "actions/calibrate.h"
#include "actions/export_mix.h"
#include "actions/make_mix.h"

/// From a mix to a scored file: calibrate, fit, export, score. Every command and button that does any of that comes
/// here.
namespace tierscope {

inline constexpr size_t kFirstScoredChunks = 4;
/// What a mix that is in no file is scored as.
inline constexpr const char* kPlanName = "The plan";

/// Whether a step that runs the model is taken.
enum class Need : uint8_t {
    No,
    Required,
    /// It is left out if its runtime is not installed.
    IfSetUp,
    /// It is left out if it fails for any reason.
    IfPossible
};

/// With no budget and no loss, the mix stays as it is.
struct FitGoal {
    std::optional<uint64_t> download;
    /// Under the mix's placement.
    std::optional<uint64_t> memory;
    /// Where it is to be exported, since names take bytes too.
    std::filesystem::path output;
    /// In place of the mix's.
    std::optional<Compute> compute;

    /// In place of a budget: the most damage.
    std::optional<double> loss;

    bool fits() const { return download || memory || loss; }
};

struct PipelineRequest {
    /// Gives the mix to start from, with this calibration if there is one.
    std::function<Mix(const NewCalibration&)> start;
    FitGoal goal;
    /// The data is divided between the calibration and the scores.
    RunChoice run;
    Need calibration = Need::No;
    Need scoring = Need::No;
    EvaluationOptions evaluation;
    /// Whether a fit that calibrates also measures sensitivities, where the priors are not known to hold.
    bool measures = true;
    /// Also without a fit.
    bool predictsDamage = false;
    /// Whether static activations without a calibration are an error. An inspection or a window can wait for one.
    bool needsScales = false;
    bool exports = false;
    bool replacesExisting = false;
};

/// A start that is at hand, such as the plan in a window.
std::function<Mix(const NewCalibration&)> startingFrom(Mix mix);
/// Starts from what the request describes, with its goal.
PipelineRequest pipelineFor(const ModelPtr& model, const MixRequest& request, const RunnerOptions& runner = {});

/// The steps, for a caller that takes some of them several times.
class Pipeline {
public:
    /// Throws at once for what would otherwise show only after the model has been run.
    Pipeline(PipelineRequest request, const Task& task);

    const Mix& mix() const { return m_mix; }
    /// What kept a step that was not required from being taken, or from giving error feedback.
    const std::optional<Error>& whyNotRun() const { return m_whyNotRun; }

    /// Throws if no mix can meet the goal. Nothing is measured.
    void validate(const FitGoal& goal) const;
    void calibrate(const Task& task);
    void measure(const FitGoal& goal, const Task& task);
    /// A loss is met by the prediction alone.
    Mix fit(const FitGoal& goal, const Task& task) const;
    /// Scores that mix, and corrects the prediction by the score. Throws if no mix comes within the loss.
    std::pair<Mix, std::optional<Evaluation>> fitAndCheck(const FitGoal& goal, const Task& task);

    bool canScore() const { return m_runner != nullptr; }
    Workload scoringWorkload(size_t chunks = kFirstScoredChunks) const;
    /// Differs between any two pipelines that could score one file differently.
    std::string scoringKey() const;
    /// On data that the calibration did not read. Two candidates that cannot be told apart at first get more of it.
    std::optional<Evaluation> score(const std::vector<Candidate>& candidates, const Task& task);

private:
    void attempt(Need need, const std::function<void()>& step);

    PipelineRequest m_request;
    Mix m_mix;
    std::unique_ptr<Runner> m_runner;
    bool m_hasCalibrated = false;
    std::optional<Error> m_whyNotRun;
};

struct PipelineResult {
    Mix mix;
    std::optional<PreparedExport> exported;
    /// Of the mix, and then of the preset nearest to it in size, where that is another.
    std::optional<Evaluation> evaluation;
    std::optional<Error> whyNotRun;

    /// Empty without scores.
    std::string verdict() const;
};

/// Each step begins a stage of its name, and reports 1 only once it has succeeded.
PipelineResult runPipeline(const PipelineRequest& request, const Task& task);

struct PipelineStep {
    std::string_view name;
    /// A rough guess, from the model's size.
    double seconds = 0;
};

/// Those of a run that fits and scores.
std::vector<PipelineStep> stepsOf(const Model& model, bool calibrates, size_t threads);

/// The same data without what this calibration read of it, if it read any, and by default little enough for a quick
/// answer.
RunChoice heldOutFrom(RunChoice run, const Importance* calibration, size_t chunks = kFirstScoredChunks);

} // namespace tierscope
