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
#include <fmt/ranges.h>

#include <chrono>

namespace tierscope {
namespace {

using Group = GroupSearch::Group;

/// An embedding or head with this share of the weights is measured at several tiers: it is too large to get wrong,
/// and its damage is not linear in its error.
constexpr double kLumpShare = 0.03;
constexpr std::array kQuickLumpBits{4.5, 6.5, 5.5};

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
        , m_damages(nlohmann::json::parse(store::load(m_key).value_or("{}")))
        , m_result{options.output, std::vector<Sensitivities::Entry>(model->tensors().size())}
    {
    }

    Sensitivities measure()
    {
        chooseProbes();
        runBaseline();
        for (const auto& [index, tiers] : m_lumps) {
            for (const Tier* tier : tiers)
                record(index, *tier, run({index}, tier), 1);
        }
        const std::vector<Prior> priors = priorsOf(m_model);
        GroupSearch search{std::vector<double>(priors.size()), [this](const Group& group) { return run(group); }};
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
        return store::Key(store::Kind::Scores, "sensitivity", runKey(m_model, m_isEightBit, m_runner, m_workload),
                          identityOf(m_options.encoding));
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

    void planRuns(const Group& ordinary)
    {
        const auto lumpRuns = [this] {
            size_t count = 0;
            for (const auto& [index, tiers] : m_lumps)
                count += tiers.size();
            return count;
        };
        m_result.runs = ordinary.size() + lumpRuns();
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
        // By stack and role, or as near to that as the runs allow.
        for (int detail = 2; detail == 2 || (detail >= 0 && m_groups.size() + lumpRuns() > allowed); --detail) {
            std::map<std::pair<std::string, Role>, Group> groups;
            for (const size_t index : ordinary) {
                const Tensor& tensor = m_model.tensors()[index];
                const std::string stack = tensor.group.substr(0, tensor.group.rfind(' '));
                groups[{detail > 1 ? stack : "", detail > 0 ? tensor.role : Role::Other}].push_back(index);
            }
            m_groups.clear();
            for (auto& [key, group] : groups)
                m_groups.push_back(std::move(group));
        }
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
        m_result.metric = metricOf(m_loaded ? TokenScores() : scoreOutputs(baseline, baseline, m_workload, m_quiet));

        const std::chrono::duration<double> each = std::chrono::steady_clock::now() - start;
        const size_t left = m_result.runs - std::min(m_damages.size(), m_result.runs);
        m_task.say(fmt::format(
            "{}{} will take about {}, with {} of disk",
            left < m_result.runs ? fmt::format("Resuming after {}. ", countOf(m_damages.size(), "run")) : "",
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

    /// Each tensor gets `tier` or, given none, its own probe.
    double run(const Group& group, const Tier* tier = nullptr)
    {
        // A loaded model is scored on more of the tokens.
        const std::string name = std::to_string(
            hashText(fmt::format("{} {} {}", m_loaded != nullptr, tier ? tier->name : "", fmt::join(group, " "))));
        if (!m_damages.contains(name)) {
            for (const size_t index : group) {
                const Offer offer =
                    m_model.target().offer(index, tier ? *tier : *m_probes.at(index), m_options.encoding);
                m_copy.patch(index, offer.codec, m_options.encoding, m_quiet);
            }
            const double damage = damageWithPatched(group);

            for (const size_t index : group)
                m_copy.patch(index, nullptr, m_options.encoding, m_quiet);
            m_model.source().checkUnchanged();
            m_damages[name] = damage;
            store::save(m_key, m_damages.dump());
        }
        m_task.report(static_cast<double>(++m_done) / static_cast<double>(m_result.runs));
        return m_damages[name].is_number() ? m_damages[name].get<double>() : NAN;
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
    /// Of the runs that are finished, by their names' hashes.
    nlohmann::json m_damages;
    Sensitivities m_result;

    std::map<size_t, const Tier*> m_probes;
    std::map<size_t, Tiers> m_lumps;
    std::vector<Group> m_groups;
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
