#include "eval/sensitivity/sensitivity.h"

#include "base/text.h"
#include "eval/scoring/scores.h"
#include "eval/sensitivity/group_search.h"
#include "eval/sensitivity/scratch_model.h"
#include "planning/fit.h"
#include "planning/plan_file.h"
#include "planning/priors.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "platform/scratch.h"
#include "storage/json_file.h"

#include <fmt/format.h>

#include <chrono>

namespace tierscope {
namespace {

using Group = GroupSearch::Group;
/// The tier that each tensor is patched with.
using Probes = std::map<size_t, const Tier*>;

/// An embedding or head with this share of the weights is measured at several tiers: it is too large to get wrong,
/// and its damage is not linear in its error.
constexpr double kLumpShare = 0.03;
constexpr std::array kQuickLumpBits{4.5, 6.5, 5.5};
constexpr double kCoarseProbeBits = 2.6;

/// Of the tiers that can be patched in, from the most bits to the fewest. Grid tiers would only be slower.
Tiers probeTiers(const Model& model, size_t index, const PlanOptions& options)
{
    Tiers tiers = mainstreamTiers(model);
    std::erase_if(tiers, [&](const Tier* tier) {
        const Offer offer = model.target().offer(index, *tier, options);
        return !offer.isAvailable() || !offer.codec || offer.codec->traits().isFloat || tier->isGrid();
    });
    return tiers;
}

class SensitivityRuns {
public:
    SensitivityRuns(const ModelPtr& model, Runner& runner, const Workload& workload, const MeasureOptions& options,
                    const Task& task)
        : m_model(*model)
        , m_runner(runner)
        , m_workload(workload)
        , m_options(options)
        , m_task(task)
        , m_quiet{task.threads, task.stop}
        , m_isEightBit(needsEightBits(*model, options.baseline, runner))
        , m_analysis(model, options.isEnough ? Caching::Fits : Caching::Matrix)
        , m_copy(*model, m_isEightBit, m_folder.freshFolder("model"))
        , m_key(keyOfRuns())
        , m_finished(nlohmann::json::parse(store::load(m_key).value_or(R"({"runs": {}})")))
        , m_result{options.output, std::vector<Sensitivities::Entry>(model->tensors().size())}
    {
    }

    Sensitivities measure()
    {
        chooseProbes();
        for (const auto& [index, tiers] : m_lumps) {
            for (const Tier* tier : tiers)
                record(index, *tier, run({index}, {{index, tier}}), 1);
        }
        std::vector<GroupSearch::Share> coarse;
        coarse.reserve(m_coarseGroups.size());
        for (const Group& role : m_coarseGroups)
            coarse.push_back({role, run(role, m_coarseProbes)});
        const std::vector<Prior> priors = priorsOf(m_model);
        GroupSearch search{std::vector<double>(priors.size()),
                           [this](const Group& group) { return run(group, m_probes); }};
        for (const auto& [index, tier] : m_probes)
            search.expected[index] = priors[index].damageOf(measurementOf(index, *tier));
        const auto shareOut = [&](const std::vector<GroupSearch::Share>& shares) {
            for (const auto& [tensors, damage] : shares) {
                for (const size_t index : tensors) {
                    m_result.tensors[index] = {};
                    record(index, *m_probes.at(index), damage * search.expected[index] / search.expectedOf(tensors),
                           tensors.size());
                }
            }
            std::ranges::for_each(coarse, [this](const GroupSearch::Share& share) { recordCoarse(share); });
        };
        search.isEnough = [&](const std::vector<GroupSearch::Share>& shares) {
            if (m_options.isEnough)
                shareOut(shares);
            return m_options.isEnough && m_options.isEnough(m_result);
        };
        shareOut(search.run(m_groups, m_result.runs - m_done));
        m_analysis.saveToCache();
        if (std::ranges::all_of(m_result.tensors, [](const auto& entry) { return entry.probes.empty(); }))
            failOn(m_model.source().mainFile(), fmt::format("no tensor changed its outputs on {}", m_workload.name));

        m_result.runs = m_done;
        m_result.metric = m_finished.at("metric");
        m_result.isThorough = m_options.isThorough;
        m_result.workload = m_workload.name;
        m_result.notes = m_workload.notes;
        m_result.isCalibrated = m_options.encoding.isCalibrated();
        if (const auto& importance = m_options.encoding.importance)
            m_result.importance = importance->file()->name();
        if (!m_options.output.empty())
            writeWholeFile(m_options.output, sensitivitiesAsJson(m_model, m_result));

        return std::move(m_result);
    }

private:
    store::Key keyOfRuns() const
    {
        // A loaded model's outputs have no floor, so its figures do not mix with the others.
        return store::Key(store::Kind::Scores, m_runner.canLoad(m_workload) ? "loaded runs" : "sensitivity runs",
                          runKey(m_model, m_isEightBit, m_runner, m_workload), identityOf(m_options.encoding));
    }

    /// The same figure that a fit will multiply, so that an estimate's own error cancels.
    Measurement measurementOf(size_t index, const Tier& tier)
    {
        const TensorFigures figures = measureTensor(m_model, m_analysis, index, {&tier}, m_options.encoding, m_quiet);
        return figures.cells[m_model.indexOf(tier)].measurement.value_or(Measurement());
    }

    const Tier* nearest(const Tiers& tiers, double bits) const
    {
        return *std::ranges::min_element(tiers, {}, [&](const Tier* tier) {
            return std::abs(tier->nominalBits(m_options.encoding.blockSize) - bits);
        });
    }

    void chooseProbes()
    {
        m_task.say("Measuring the weights");
        const std::vector<size_t> fittable = fittableTensors(m_model, m_options.encoding);
        Group ordinary;
        for (const size_t index : readingOrder(m_model.tensors())) {
            Tiers tiers = probeTiers(m_model, index, m_options.encoding);
            if (tiers.empty() || !m_copy.canPatch(index) || !std::ranges::binary_search(fittable, index))
                continue;
            const Tier* tier = nearest(tiers, 4.5);
            if (!(squaredErrorOf(measurementOf(index, *tier)) > 0))
                continue;
            const Tensor& tensor = m_model.tensors()[index];
            if ((tensor.role == Role::Embedding || tensor.role == Role::OutputHead)
                && static_cast<double>(tensor.weights())
                    > kLumpShare * static_cast<double>(m_model.source().mainWeights())) {
                m_lumps[index] = lumpTiers(std::move(tiers));
            } else {
                m_probes[index] = tier;
                if (const Tier* few = nearest(tiers, kCoarseProbeBits);
                    m_options.probesFewBits && few->nominalBits() < kFewBits)
                    m_coarseProbes[index] = few;
                ordinary.push_back(index);
            }
        }
        if (ordinary.empty() && m_lumps.empty())
            failOn(m_model.source().mainFile(),
                   m_isEightBit ? "it is too large to run in floats, and its 8-bit form cannot be patched"
                                : "it has no tensor whose sensitivity can be measured");
        planRuns(ordinary);
    }

    /// The likeliest choices first, and none under 3 bits.
    Tiers lumpTiers(Tiers offered) const
    {
        std::erase_if(offered, [&](const Tier* tier) { return tier->nominalBits() < 3; });
        Tiers tiers;
        for (size_t step = 0; !offered.empty(); ++step) {
            tiers.push_back(nearest(offered, step < kQuickLumpBits.size() ? kQuickLumpBits[step] : 6));
            std::erase(offered, tiers.back());
        }
        return tiers;
    }

    /// By stack and role, by role, or all as one.
    std::vector<Group> groupsOf(const Probes& probes, int detail) const
    {
        std::map<std::pair<std::string, Role>, Group> groups;
        for (const size_t index : readingOrder(m_model.tensors())) {
            const Tensor& tensor = m_model.tensors()[index];
            const std::string stack = tensor.group.substr(0, tensor.group.rfind(' '));
            if (probes.contains(index))
                groups[{detail > 1 ? stack : "", detail > 0 ? tensor.role : Role::Other}].push_back(index);
        }
        std::vector<Group> list;
        list.reserve(groups.size());
        for (auto& [key, group] : groups)
            list.push_back(std::move(group));
        return list;
    }

    void planRuns(const Group& ordinary)
    {
        const auto lumpRuns = [this] {
            size_t count = 0;
            for (const auto& [index, tiers] : m_lumps)
                count += tiers.size();
            return count;
        };
        m_coarseGroups = groupsOf(m_coarseProbes, 1);
        m_result.runs = ordinary.size() + lumpRuns() + m_coarseGroups.size();
        if (m_options.isThorough) {
            for (const size_t index : ordinary)
                m_groups.push_back({index});
            return;
        }
        // The baseline's run counts too.
        const size_t allowed = std::max<size_t>(std::min((m_result.runs + 1) / 3, m_options.mostRuns), 2) - 1;
        for (auto& [index, tiers] : m_lumps)
            tiers.resize(
                std::clamp<size_t>(allowed / 4 / m_lumps.size(), 1, std::min(tiers.size(), kQuickLumpBits.size())));
        for (int detail = 2; detail == 2 || (detail >= 0 && m_groups.size() + lumpRuns() > allowed); --detail)
            m_groups = groupsOf(m_probes, detail);
        if (m_groups.size() + lumpRuns() + m_coarseGroups.size() > allowed)
            m_coarseGroups.clear();
        m_result.runs = std::max(allowed, m_groups.size() + lumpRuns());
    }

    Outputs outputs(const char* name) const { return {m_folder.path() / name, m_model.source().mainFile()}; }

    void runBaseline()
    {
        const std::string copy =
            fmt::format("{} of disk for {} scratch copy in {}", formatBytes(m_copy.bytes()),
                        m_isEightBit ? "an 8-bit" : "a", printable(m_folder.path().parent_path().string()));
        m_task.say(fmt::format("This takes {} and {}. Timing one run", countOf(m_result.runs, "run"), copy));
        m_copy.write(m_quiet);
        const auto start = std::chrono::steady_clock::now();
        const Outputs baseline = outputs("baseline");
        const RunRequest request{m_copy.file(), baseline.model, m_workload, baseline.file};
        m_loaded = m_runner.load(request, m_quiet);
        if (!m_loaded)
            m_runner.run(request, m_quiet);
        m_hasBaseline = true;
        m_finished["metric"] =
            metricOf(m_loaded ? TokenScores() : scoreOutputs(baseline, baseline, m_workload, m_quiet));
        const std::chrono::duration<double> each = std::chrono::steady_clock::now() - start;
        const size_t finished = m_finished["runs"].size();
        const size_t left = m_result.runs - std::min(finished, m_result.runs);
        m_task.say(fmt::format("{}{} will take about {}, with {} of disk",
                               left < m_result.runs ? fmt::format("Resuming after {}. ", countOf(finished, "run")) : "",
                               countOf(left, "run"), formatDuration(each.count() * static_cast<double>(left)),
                               formatBytes(m_copy.bytes() + (m_loaded ? 0 : 2 * LocalFile(baseline.file).size()))));
    }

    double damageWithPatched(const Group& group)
    {
        if (m_loaded) {
            std::vector<std::string> changed;
            for (const Group& each : {std::exchange(m_lastPatched, group), group}) {
                for (const size_t index : each)
                    changed.push_back(m_model.tensors()[index].name);
            }
            return m_loaded(changed, m_quiet);
        }
        const Outputs patched = outputs("outputs");
        m_runner.run({m_copy.file(), patched.model, m_workload, patched.file, outputs("baseline").file}, m_quiet);
        return damageOf(scoreOutputs(outputs("baseline"), patched, m_workload, m_quiet));
    }

    double run(const Group& group, const Probes& probes)
    {
        uint64_t hash = 0;
        for (const size_t index : group)
            hash = hashText(fmt::format("{} {}", index, probes.at(index)->name), hash);
        const std::string name = std::to_string(hash);
        if (!m_finished["runs"].contains(name)) {
            if (!m_hasBaseline)
                runBaseline();
            for (const size_t index : group) {
                const Offer offer = m_model.target().offer(index, *probes.at(index), m_options.encoding);
                m_copy.patch(index, offer.codec, m_options.encoding, m_quiet);
            }
            const double damage = damageWithPatched(group);
            for (const size_t index : group)
                m_copy.patch(index, nullptr, m_options.encoding, m_quiet);
            m_model.source().checkUnchanged();
            m_finished["runs"][name] = damage;
            store::save(m_key, m_finished.dump());
        }
        m_task.report(static_cast<double>(++m_done) / static_cast<double>(m_result.runs));
        const nlohmann::json& damage = m_finished["runs"][name];
        return damage.is_number() ? damage.get<double>() : NAN;
    }

    /// Each tensor's damage outgrows its error as far as the whole role's does. Less than linear is only a ruined
    /// model's levelling off.
    void recordCoarse(const GroupSearch::Share& role)
    {
        std::map<size_t, double> linear;
        double sum = 0;
        for (const size_t index : role.tensors) {
            if (const std::vector<Probe>& probes = m_result.tensors[index].probes; !probes.empty())
                sum += linear[index] = probes.front().damage / probes.front().error
                    * squaredErrorOf(measurementOf(index, *m_coarseProbes.at(index)));
        }
        for (const auto& [index, damage] : linear)
            record(index, *m_coarseProbes.at(index), damage * std::fmax(role.damage / sum, 1),
                   m_result.tensors[index].together);
    }

    /// No damage at all means that the workload never reached the tensor, and then its prior says more.
    void record(size_t index, const Tier& tier, double damage, size_t together)
    {
        Sensitivities::Entry& entry = m_result.tensors[index];
        if (const double error = squaredErrorOf(measurementOf(index, tier)); damage > 0 && error > 0)
            entry.probes.push_back({&tier, error, damage});
        entry.together = together;
        std::ranges::sort(entry.probes, {}, &Probe::error);
    }

    const Model& m_model;
    Runner& m_runner;
    const Workload& m_workload;
    const MeasureOptions& m_options;
    const Task& m_task;
    /// For the steps within a run, whose progress is not shown.
    Task m_quiet;
    bool m_isEightBit;
    Analysis m_analysis;
    ScratchFolder m_folder;
    ScratchModel m_copy;
    LoadedModel m_loaded;
    /// What the loaded model has yet to see put back.
    Group m_lastPatched;
    store::Key m_key;
    bool m_hasBaseline = false;
    /// The metric, and each finished run's damage by the hash of its patches.
    nlohmann::json m_finished;
    Sensitivities m_result;

    Probes m_probes;
    Probes m_coarseProbes;
    std::map<size_t, Tiers> m_lumps;
    std::vector<Group> m_groups;
    std::vector<Group> m_coarseGroups;
    size_t m_done = 0;
};

} // namespace

Sensitivities measureSensitivities(const ModelPtr& model, Runner& runner, const Workload& workload,
                                   const MeasureOptions& options, const Task& task)
{
    if (!options.output.empty()) {
        refuseSource(*model, {{}, options.encoding}, options.output);
        refuseOtherKind(options.output, kSensitivityFormat, "sensitivity file");
        checkWritable(options.output);
    }
    return SensitivityRuns(model, runner, workload, options, task).measure();
}

} // namespace tierscope
