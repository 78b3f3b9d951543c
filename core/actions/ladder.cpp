#include "actions/ladder.h"

#include "actions/ladder_journal.h"
#include "actions/open.h"
#include "base/text.h"
#include "export/finished_shards.h"
#include "planning/comparison.h"
#include "planning/plan_file.h"
#include "platform/console.h"
#include "platform/local_file.h"
#include "report/evaluation_report.h"
#include "report/svg_plots.h"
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

/// As Rung has them.
std::pair<std::string, int> roundingOf(const PlanOptions& options)
{
    if (!options.importance)
        return {"rounded without a calibration", 0};
    if (!options.isCalibrated())
        return {"rounded by an importance matrix", 1};
    return {"rounded with error feedback from a calibration on " + printable(options.importance->dataset()), 2};
}

PipelineRequest pipelineOf(const LadderRequest& request)
{
    Mix mix = request.mix;
    mix.plan.placement.reset();
    mix.plan.splitBytes = 0;
    mix.damage = mix.damage ? mix.damage : openDamageModel(*mix.model, mix.sensitivities);
    return {.start = startingFrom(mix),
            .run = request.run,
            .calibration = mix.plan.options.importance ? Need::No : Need::IfSetUp,
            .scoring = Need::IfSetUp,
            .evaluation = {request.baseline},
            .measures = request.measures};
}

class LadderMaker {
public:
    LadderMaker(const LadderRequest& request, const Task& task)
        : m_request(request)
        , m_model(*request.mix.model)
        , m_task(task)
        , m_folder((fs::absolute(request.folder) / "").lexically_normal())
        , m_wanted(wantedRungs())
        , m_pipeline(pipelineOf(request), task)
        , m_journal(m_folder, request.replacesOthers)
        , m_ladder{request.folder, m_model.source().name()}
    {
    }

    Ladder make()
    {
        validateRequest();
        m_pipeline.calibrate(m_task);
        requireScales(m_pipeline.mix());
        refuseWorse();
        m_pipeline.measure(goalOf(std::ranges::min(m_wanted, {}, &WantedRung::budget)), m_task);
        m_ladder.notes = m_pipeline.mix().notes;
        if (m_pipeline.canScore())
            append(m_ladder.notes, m_pipeline.scoringWorkload().notes);
        for (const WantedRung& rung : m_wanted) {
            m_task.beginStage(fmt::format("{} ({} of {})", rung.name, m_ladder.rungs.size() + 1, m_wanted.size()));
            m_ladder.rungs.push_back(scored(written(rung, m_task.part(0, 0.6)), m_task.part(0.6, 1)));
        }
        for (auto [name, rung] : std::map(m_journal.rungs)) {
            if (std::ranges::count(m_wanted, name, &WantedRung::name) > 0)
                continue;
            m_task.beginStage(rung.name);
            rung.wasAskedFor = false;
            m_ladder.rungs.push_back(scored(rung, m_task.part(0, 1)));
        }
        std::ranges::stable_sort(m_ladder.rungs, {}, &Rung::bytes);
        if (const std::optional<Error>& cause = m_pipeline.whyNotRun(); cause && !m_pipeline.canScore())
            m_ladder.whyNotRun =
                Error(fmt::format("The model was not run, so the files have no scores{}. {}",
                                  m_pipeline.mix().plan.options.importance ? "" : " and no calibration", cause->what()),
                      cause->remedy());
        else
            m_ladder.whyNotRun = cause;
        if (m_ladder.hasCurve())
            writeText(Ladder::kCurveName, m_ladder.asCurve());
        else
            m_journal.remove(Ladder::kCurveName);
        writeText(Ladder::kTypesName, mapOfTypes());
        writeText(Ladder::kReadmeName, m_ladder.asReadme());
        return std::move(m_ladder);
    }

private:
    WantedRung rungFor(const std::string& size) const
    {
        const auto presets = m_model.target().presets();
        const auto preset = std::ranges::find_if(
            presets, [&](const Preset& each) { return each.base && equalsIgnoringCase(each.name, trimmed(size)); });
        if (preset == presets.end()) {
            const uint64_t budget = parseSize(size, sizeBasisOf(m_model, m_request.mix.plan), "A ladder's size");
            const std::string name = replaced(formatBytes(budget), " ", "");
            return {name, nullptr, budget, m_model.target().traits().namesMixesApart ? m_folder : m_folder / name / ""};
        }
        Plan plan{.options = m_request.mix.plan.options};
        applyPreset(m_model, *preset, plan);
        const fs::path output = m_model.target().outputFile(m_folder, &*preset, 0);
        // Other rungs add their own keys to a folder's config.json, so only the model's files count.
        return {std::string(preset->name), &*preset, previewOf(m_model, plan, output).bytes, output};
    }

    std::vector<WantedRung> wantedRungs() const
    {
        m_model.source().requireExportable();
        std::vector<WantedRung> rungs;
        for (const std::string& size :
             m_request.sizes.empty() ? m_model.target().traits().ladderPresets : m_request.sizes) {
            if (WantedRung rung = rungFor(size); std::ranges::count(rungs, rung.name, &WantedRung::name) == 0)
                rungs.push_back(std::move(rung));
        }
        std::ranges::stable_sort(rungs, {}, &WantedRung::budget);
        return rungs;
    }

    FitGoal goalOf(const WantedRung& wanted) const
    {
        if (!wanted.preset)
            return {.download = wanted.budget, .output = wanted.output};
        Plan plan = m_pipeline.mix().plan;
        plan.options.compute = wanted.preset->compute;
        const Preview usual = previewOf(m_model, plan, wanted.output);
        return {wanted.budget + usual.download - usual.bytes, {}, wanted.output, wanted.preset->compute};
    }

    fs::path within(const fs::path& file) const { return file.lexically_relative(m_folder); }

    void refuseOthers(const fs::path& file) const
    {
        refuseSource(m_model, m_pipeline.mix().plan, m_folder / file);
        if (!m_request.replacesOthers && nameIsTaken(m_folder / file) && !m_journal.owns(file))
            failOn(m_folder / file,
                   m_journal.lists(file) ? "this file has changed since the ladder wrote it"
                                         : "this file exists and is not a ladder's",
                   Remedy::Replace);
    }

    void validateRequest()
    {
        const fs::path source = m_model.source().mainFile().parent_path();
        const auto holds = [&](const fs::path& folder) {
            std::error_code missing;
            return fs::equivalent(m_folder, folder.empty() ? "." : folder, missing);
        };
        if (nameIsTaken(m_folder / Ladder::kReadmeName) && !m_journal.lists(Ladder::kReadmeName)
            && (holds(source) || (source.filename() == "onnx" && holds(source.parent_path()))))
            failOn(m_folder / Ladder::kReadmeName,
                   "this file is not a ladder's, and may be the source's model card, so name another folder");
        for (const char* name : {Ladder::kReadmeName, Ladder::kCurveName, Ladder::kTypesName})
            refuseOthers(name);
        for (const WantedRung& rung : m_wanted) {
            m_pipeline.validate(goalOf(rung));
            if (rung.preset)
                refuseOthers(within(rung.output));
        }
        const std::string fingerprint = fingerprintOf(m_model);
        if (!m_journal.model.empty() && m_journal.model != fingerprint && !m_journal.rungs.empty()) {
            if (!m_request.replacesOthers)
                failOn(m_folder, "this folder holds the ladder of a model with other weights", Remedy::Replace);
            m_journal.rungs.clear();
        }
        m_journal.model = fingerprint;
        std::erase_if(m_journal.rungs, [&](const auto& entry) { return !m_journal.isIntact(entry.second); });
        makeFolders(m_folder);
        checkWritable(m_folder / Ladder::kReadmeName);
    }

    void refuseWorse() const
    {
        const std::optional<Error>& cause = m_pipeline.whyNotRun();
        for (const WantedRung& wanted : m_wanted) {
            const auto earlier = m_journal.rungs.find(wanted.name);
            if (cause && !m_request.replacesOthers && earlier != m_journal.rungs.end()
                && earlier->second.roundingRank > roundingOf(m_pipeline.mix().plan.options).second)
                throw Error(fmt::format("{} {}",
                                        faultOf(m_folder / earlier->second.files.front().path,
                                                "this file is calibrated, and would be replaced by a worse one"),
                                        cause->what()),
                            cause->remedy());
        }
    }

    /// From the files themselves, since some may be an earlier run's.
    std::string mapOfTypes() const
    {
        const LayerGrid grid = LayerGrid::of(m_model.tensors());
        std::vector<SvgMap> maps;
        for (const Rung& rung : m_ladder.rungs) {
            std::vector<std::pair<const Tier*, std::string>> types(m_model.tensors().size());
            Comparison comparison;
            try {
                comparison = compareHeaders(m_model, *openVersionOf(m_model, m_folder / rung.files.front().path));
            } catch (const Error&) {
                // An earlier rung that no longer opens is no reason to lose this run's README.
                continue;
            }
            for (const Compared& compared : comparison.tensors)
                types[compared.tensor] = {compared.tier,
                                          compared.tier ? std::string(compared.tier->name) : compared.type};
            maps.push_back(SvgMap::ofTypes(fmt::format("{}, {}", rung.name, formatBytes(rung.bytes)), grid, types));
        }
        return mapsAsSvg(m_model.tensors(), grid, maps);
    }

    void writeText(const char* name, const std::string& text)
    {
        refuseOthers(name);
        m_journal.claim(name, checksumText(*Extent::ofBytes(text).source));
        writeWholeFile(m_folder / name, text);
    }

    std::string checksumsOf(const Rung& rung) const
    {
        std::string checksums;
        for (const FileSize& file : rung.files)
            checksums += m_journal.checksumAt(file.path) + ' ';
        return checksums;
    }

    Rung rungOf(const WantedRung& wanted, const Preview& preview) const
    {
        Rung rung{wanted.name, preview.files, preview.bytes, preview.bitsPerWeight, fromWithinFolder(preview.loadLine)};
        std::tie(rung.rounding, rung.roundingRank) = roundingOf(m_pipeline.mix().plan.options);
        for (FileSize& file : rung.files)
            file.path = within(file.path);
        for (const Rung& other : m_ladder.rungs) {
            if (other.files.front().path == rung.files.front().path)
                failOn(preview.files.front().path,
                       fmt::format("{} and {} both come to this name, so leave one out", other.name, wanted.name));
        }
        return rung;
    }

    Rung written(const WantedRung& wanted, const Task& task)
    {
        const Mix mix = m_pipeline.fit(goalOf(wanted), task.part(0, 0.4));
        const PreparedExport prepared = prepareExport(mix.model, mix.plan, wanted.output);
        Rung rung = rungOf(wanted, prepared.preview);
        std::string contents;
        for (const FileLayout& file : prepared.preview.layout.files)
            contents += fmt::format("{} ", contentKeyOf(m_model, mix.plan, file));
        const store::Key key(store::Kind::Outputs, contents);

        const auto earlier = m_journal.rungs.find(wanted.name);
        rung.wasKept = earlier != m_journal.rungs.end() && store::load(key) == checksumsOf(rung)
            && std::ranges::all_of(prepared.preview.layout.companions, nameIsTaken, &FileLayout::path);
        if (rung.wasKept && !m_pipeline.canScore()) {
            earlier->second.wasKept = true;
            return earlier->second;
        }
        if (!rung.wasKept) {
            const auto claim = [&](const fs::path& file, const fs::path& temporary) {
                refuseOthers(within(file));
                // What a kill leaves under this name is no longer what an earlier entry describes.
                std::erase_if(m_journal.rungs,
                              [&](const auto& entry) { return entry.second.files.front().path == within(file); });
                m_journal.claim(within(file), checksumText(LocalFile(temporary)));
            };
            const std::vector<FileSize> oldFiles =
                earlier == m_journal.rungs.end() ? std::vector<FileSize>() : earlier->second.files;
            for (const fs::path& file : prepared.inTheWay)
                refuseOthers(within(file));
            append(m_ladder.notes, exportMix(prepared, true, task.part(0.4, 1), claim));
            for (const FileSize& old : oldFiles) {
                if (std::ranges::count(rung.files, old.path, &FileSize::path) == 0)
                    m_journal.remove(old.path);
            }
            store::save(key, checksumsOf(rung));
        }
        m_journal.rungs[rung.name] = rung;
        m_journal.save();
        return rung;
    }

    /// A README must not give away the folders of whoever made it.
    std::string fromWithinFolder(std::string line) const
    {
        const std::string folder = m_folder.parent_path().string();
        for (const std::string& quoted : {shellQuoted(folder + " "), javaScriptQuoted(folder + " ")})
            line = replaced(line, quoted.substr(1, quoted.size() - 3), ".");
        return line;
    }

    void score(Rung& rung, const Task& task)
    {
        const std::optional<Evaluation> evaluation =
            m_pipeline.score({{rung.name, openVersionOf(m_model, m_folder / rung.files.front().path)}}, task);
        if (!evaluation)
            return;
        const std::vector<TextRow> table = evaluationTable(*evaluation);
        // The first two columns are the name and the size.
        rung.headings = {table.front().begin() + 2, table.front().end()};
        rung.figures = {table.back().begin() + 2, table.back().end()};
        rung.damage = damageOf(evaluation->results.front().scores);
        rung.metric = metricOf(evaluation->results.front().scores);
        const Workload& workload = evaluation->workload;
        rung.workload = workload.name + (workload.path.empty() ? " (model-written)" : "");
        Json scores = Json::parse(evaluationAsJson(*evaluation))["results"][0];
        scores["path"] = printable(rung.files.front().path.generic_string());
        rung.scores = scores.dump();
    }

    /// Without a runtime it keeps the scores that it has.
    Rung scored(Rung rung, const Task& task)
    {
        if (!m_pipeline.canScore())
            return rung;
        const store::Key key(store::Kind::Scores, m_pipeline.scoringKey(), checksumsOf(rung), rung.name, rung.loadLine,
                             rung.rounding);
        if (const std::optional<std::string> stored = store::load(key)) {
            const auto flags = std::pair(rung.wasKept, rung.wasAskedFor);
            rung = rungFromText(rung.name, *stored);
            std::tie(rung.wasKept, rung.wasAskedFor) = flags;
        } else if (score(rung, task); m_pipeline.canScore()) {
            store::save(key, rungAsText(rung));
        }
        m_journal.rungs[rung.name] = rung;
        m_journal.save();
        return rung;
    }

    const LadderRequest& m_request;
    const Model& m_model;
    const Task& m_task;
    /// Ends in a slash.
    fs::path m_folder;
    std::vector<WantedRung> m_wanted;
    Pipeline m_pipeline;
    LadderJournal m_journal;
    Ladder m_ladder;
};

} // namespace

Ladder makeLadder(const LadderRequest& request, const Task& task)
{
    return LadderMaker(request, task).make();
}

} // namespace tierscope
