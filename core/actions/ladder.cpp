#include "actions/ladder.h"

#include "actions/best_mix.h"
#include "actions/export_mix.h"
#include "actions/ladder_journal.h"
#include "actions/open.h"
#include "base/hash.h"
#include "base/text.h"
#include "planning/typed_size.h"
#include "platform/console.h"
#include "platform/output_file.h"
#include "report/evaluation_report.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

namespace fs = std::filesystem;

struct WantedRung {
    std::string name;
    const Preset* preset = nullptr;
    uint64_t budget = 0;
    /// A file for a preset, and otherwise a folder, in which the mix gets its usual name.
    fs::path output;
};

std::string roundingOf(const PlanOptions& options)
{
    if (!options.importance)
        return "rounded without a calibration";
    if (!options.isCalibrated() || options.importance->tokens() == 0)
        return "rounded by an importance matrix";
    return fmt::format("rounded with error feedback from a calibration on {}",
                       printable(options.importance->dataset()));
}

class LadderMaker {
public:
    LadderMaker(LadderRequest request, const Task& task)
        : m_request(std::move(request))
        , m_model(*m_request.fit.model)
        , m_task(task)
        , m_folder((fs::absolute(m_request.folder) / "").lexically_normal())
        , m_journal(m_folder)
        , m_ladder{m_request.folder, m_model.source().name()}
    {
        m_request.fit.figures.clear();
        m_request.scoring.prompt.clear();
    }

    Ladder make()
    {
        const std::vector<WantedRung> wanted = wantedRungs();
        makeFolders(m_folder);
        claim({m_folder / Ladder::kReadmeName, m_folder / Ladder::kCurveName});
        for (const WantedRung& rung : wanted) {
            if (rung.preset)
                claim({rung.output});
        }
        calibrateOnce();
        for (const WantedRung& rung : wanted) {
            m_task.beginStage(fmt::format("{} ({} of {})", rung.name, m_ladder.rungs.size() + 1, wanted.size()));
            m_ladder.rungs.push_back(finish(rung));
        }
        m_ladder.rounding = roundingOf(m_request.fit.plan.options);
        if (m_ladder.hasCurve())
            writeWholeFile(m_folder / Ladder::kCurveName, m_ladder.asCurve());
        writeWholeFile(m_folder / Ladder::kReadmeName, m_ladder.asReadme());
        return std::move(m_ladder);
    }

private:
    WantedRung rungFor(const std::string& size) const
    {
        const auto presets = m_model.target().presets();
        const auto preset = std::ranges::find_if(
            presets, [&](const Preset& each) { return each.base && equalsIgnoringCase(each.name, trimmed(size)); });
        if (preset == presets.end()) {
            const uint64_t budget = parseSize(size, m_model.source(), "A ladder's size");
            std::string name = formatBytes(budget);
            std::erase(name, ' ');
            // ONNX has one name for all mixes.
            return {name, nullptr, budget, &m_model.format() == &ggufFormat() ? m_folder : m_folder / name / ""};
        }
        Plan plan{.options = m_request.fit.plan.options};
        applyPreset(m_model, *preset, plan);
        const fs::path output = m_model.target().outputFile(m_folder, &*preset, 0);
        // Other rungs add their own keys to a folder's config.json, so only the model's files count.
        return {std::string(preset->name), &*preset, previewOf(m_model, plan, output).bytes, output};
    }

    std::vector<WantedRung> wantedRungs() const
    {
        std::vector<WantedRung> rungs;
        for (const std::string& size : m_request.sizes.empty() ? usualLadderSizes(m_model) : m_request.sizes) {
            if (WantedRung rung = rungFor(size); std::ranges::count(rungs, rung.name, &WantedRung::name) == 0)
                rungs.push_back(std::move(rung));
        }
        std::ranges::stable_sort(rungs, {}, &WantedRung::budget);
        return rungs;
    }

    void claim(std::vector<fs::path> files)
    {
        for (fs::path& file : files) {
            if (nameIsTaken(file) && !m_journal.owns(file.lexically_relative(m_folder)) && !m_request.replacesOthers)
                failOn(file,
                       "this file exists and is not a ladder's, so name another folder, or replace it with --force");
            file = file.lexically_relative(m_folder);
        }
        m_journal.claim(files);
    }

    void giveUpRunning(const MissingRuntime& missing)
    {
        m_canRun = false;
        m_ladder.notes.push_back(fmt::format("The model was not run, so the files have no scores{}. {}",
                                             m_request.fit.plan.options.importance ? "" : " and no calibration",
                                             missing.what()));
    }

    void calibrateOnce()
    try {
        if (ImportancePtr& importance = m_request.fit.plan.options.importance; !importance) {
            const Calibrated made = calibrate(m_model, {m_request.run, {}, m_request.fit.cache.has_value()}, m_task);
            importance = made.calibration;
            append(m_ladder.notes, made.notes);
        }
    } catch (const MissingRuntime& missing) {
        giveUpRunning(missing);
    }

    /// Of all that decides the rung's bytes and its scores.
    uint64_t keyOf(const WantedRung& rung) const
    {
        const auto& [model, plan, allowed, damage, gauge, figures, cache] = m_request.fit;
        std::string key = fmt::format("{} {} {} {} {}", TIERSCOPE_VERSION, kCodecVersion, rung.budget, damage->basis(),
                                      loadWorkload(scoringRun().workload, Purpose::Evaluation).fingerprint);
        for (const InputFilePtr& file : m_model.source().files())
            key += file->identity();
        for (const Option* option : allOptions())
            key += option->valueIn(plan.options);
        for (const Tier* tier : allowed)
            key += tier->name;
        for (size_t index = 0; index < plan.tensors.size(); ++index) {
            const auto [tier, isPinned] = plan.tensors[index];
            key += fmt::format(" {}{}", plan.options.importance ? plan.options.importance->fingerprint(index) : 0,
                               !isPinned  ? ""
                                   : tier ? tier->name
                                          : "-");
        }
        return hashText(key);
    }

    RunChoice scoringRun() const { return heldOutFrom(m_request.run, m_model); }

    Rung write(const WantedRung& wanted, const Task& task)
    {
        FitInputs fit = m_request.fit;
        fit.plan.placement.reset();
        fit.gauge = {.output = wanted.output};
        uint64_t budget = wanted.budget;
        if (wanted.preset) {
            fit.plan.options.compute = wanted.preset->compute;
            const Preview usual = previewOf(m_model, fit.plan, wanted.output);
            budget += usual.download - usual.bytes;
        }
        const PreparedExport prepared =
            prepareExport(fit.model, fitMix(fit, budget, task.part(0, 0.4)).plan, wanted.output);
        const Preview& preview = prepared.preview;
        const fs::path main = preview.files.front().path.lexically_relative(m_folder);
        for (const Rung& other : m_ladder.rungs) {
            if (other.files.front().path == main)
                failOn(m_folder / main,
                       fmt::format("{} and {} both come to this name, so leave one out", other.name, wanted.name));
        }
        std::vector<fs::path> paths;
        for (const FileSize& file : preview.layout.companions.empty() ? preview.files : preview.downloadedFiles())
            paths.push_back(file.path);
        claim(paths);
        append(m_ladder.notes, exportMix(prepared, true, task.part(0.4, 1)));
        Rung rung{wanted.name, preview.files, preview.bytes, preview.bitsPerWeight, fromWithinFolder(preview.loadLine)};
        for (FileSize& file : rung.files)
            file.path = file.path.lexically_relative(m_folder);
        return rung;
    }

    /// A README must not give away the folders of whoever made it.
    std::string fromWithinFolder(std::string line) const
    {
        const std::string folder = m_folder.parent_path().string();
        for (const std::string& quoted : {shellQuoted(folder + " "), javaScriptQuoted(folder + " ")}) {
            const std::string spelt = quoted.substr(1, quoted.size() - 3);
            for (size_t at = line.find(spelt); at != std::string::npos; at = line.find(spelt, at + 1))
                line.replace(at, spelt.size(), ".");
        }
        return line;
    }

    void score(Rung& rung, const Task& task)
    try {
        const std::vector<Candidate> candidates{
            {rung.name, openVersionOf(m_model, m_folder / rung.files.front().path)}};
        const Evaluation evaluation =
            scoreCandidates(m_request.fit.model, candidates, scoringRun(), m_request.scoring, task);
        const std::vector<TextRow> table = evaluationTable(evaluation);
        // The first two columns are the name and the size.
        rung.headings = {table.front().begin() + 2, table.front().end()};
        rung.figures = {table.back().begin() + 2, table.back().end()};
        rung.damage = damageOf(evaluation.results.front().scores);
        rung.metric = metricOf(evaluation.results.front().scores);
        const Workload& workload = evaluation.workload;
        rung.workload = workload.name + (workload.path.empty() ? " (model-written)" : "");
        Json scores = Json::parse(evaluationAsJson(evaluation))["results"][0];
        // The journal is published with the folder.
        scores["path"] = printable(rung.files.front().path.generic_string());
        rung.scores = scores.dump();
        std::ranges::copy_if(workload.notes, std::back_inserter(m_ladder.notes),
                             [&](const std::string& note) { return std::ranges::count(m_ladder.notes, note) == 0; });
    } catch (const MissingRuntime& missing) {
        giveUpRunning(missing);
    }

    Rung finish(const WantedRung& wanted)
    {
        const uint64_t key = keyOf(wanted);
        std::optional<Rung> rung = m_journal.find(wanted.name, key);
        if (!rung)
            m_journal.record(rung.emplace(write(wanted, m_task.part(0, 0.6))), key);
        if (rung->scores.empty() && m_canRun) {
            score(*rung, m_task.part(0.6, 1));
            m_journal.record(*rung, key);
        }
        return *rung;
    }

    LadderRequest m_request;
    const Model& m_model;
    const Task& m_task;
    /// Ends in a slash.
    fs::path m_folder;
    LadderJournal m_journal;
    Ladder m_ladder;
    bool m_canRun = true;
};

} // namespace

std::vector<std::string> usualLadderSizes(const Model& model)
{
    if (&model.format() == &ggufFormat())
        return {"Q2_K", "Q3_K_M", "IQ4_XS", "Q4_K_M", "Q5_K_M", "Q6_K"};
    return {"q4f16", "q4", "q8"};
}

Ladder makeLadder(LadderRequest request, const Task& task)
{
    request.fit.model->source().requireExportable();
    return LadderMaker(std::move(request), task).make();
}

} // namespace tierscope
