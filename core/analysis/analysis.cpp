#include "analysis/analysis.h"

#include "analysis/estimate.h"
#include "analysis/rough_survey.h"
#include "analysis/row_sample.h"
#include "base/hash.h"
#include "base/stop_scope.h"
#include "base/text.h"
#include <utility>

namespace tierscope {
namespace {

uint64_t keyOf(const Codec& codec, size_t tensor, const PlanOptions& options)
{
    return hashText(codec.traits().key, options.importance ? options.importance->fingerprint(tensor) : 0);
}

/// Copied bytes and 32-bit floats lose nothing, so the statistics say all there is to say.
bool isLossless(const Offer& offer)
{
    return offer.copies || (offer.codec && offer.codec->traits().isLossless);
}

} // namespace

std::string describeNonFinite(uint64_t count)
{
    return "holds " + countOf(count, "NaN or infinite weight");
}

Analysis::Analysis(ModelPtr model, Caching caching)
    : m_model(std::move(model))
    , m_caching(caching)
    , m_findings(loadFindings(*m_model, caching))
{
}

TensorFigures Analysis::figuresOf(size_t tensor, const PlanOptions& options) const
{
    const Findings& findings = m_findings[tensor];
    TensorFigures figures{findings.statistics};
    figures.cells.reserve(m_model->tiers().size());
    for (const Tier* tier : m_model->tiers()) {
        auto& [offer, measurement] = figures.cells.emplace_back(Cell{m_model->target().offer(tensor, *tier, options)});
        if (!figures.statistics)
            continue;
        if (isLossless(offer)) {
            measurement = Measurement::of({.zeros = static_cast<double>(figures.statistics->zeros),
                                           .outputOfUnitNoise = options.hasFeedback(tensor) ? 1.0 : 0.0},
                                          *figures.statistics, options.isWeighted(tensor), true);
        } else if (offer.codec && figures.statistics->nonFinite > 0) {
            measurement = Measurement{NAN, NAN, NAN, NAN};
            if (offer.isAvailable() && !offer.codec->traits().isFloat)
                offer.unavailable = "it " + describeNonFinite(figures.statistics->nonFinite);
        } else if (offer.codec) {
            if (const auto found = findings.measurements.find(keyOf(*offer.codec, tensor, options));
                found != findings.measurements.end())
                measurement = found->second;
            if (measurement && measurement->uncancelledMse > 0) {
                measurement->outputMse = measurement->uncancelledMse * options.importance->usualTrace(tensor);
                measurement->roundingMse = offer.inputNoise * figures.statistics->sumSquares
                    / static_cast<double>(m_model->tensors()[tensor].extents.rows);
            }
        }
    }
    return figures;
}

std::vector<CodecPtr> Analysis::codecsLacking(size_t tensor, const Tiers& tiers, const PlanOptions& options,
                                              bool exact) const
{
    const Findings& findings = m_findings[tensor];
    std::vector<CodecPtr> codecs;
    if (findings.statistics && findings.statistics->nonFinite > 0)
        return codecs;
    for (const Tier* tier : tiers) {
        const Offer offer = m_model->target().offer(tensor, *tier, options);
        if (!offer.codec || isLossless(offer))
            continue;
        const auto found = findings.measurements.find(keyOf(*offer.codec, tensor, options));
        if (found == findings.measurements.end() || (exact && !found->second.exact))
            codecs.push_back(offer.codec);
    }
    return codecs;
}

std::span<Workspace> Analysis::workspacesFor(const Task& task)
{
    m_workspaces.resize(std::max(m_workspaces.size(), task.threads));
    return m_workspaces;
}

Survey Analysis::survey(size_t index, bool isRough, size_t runCount, const Task& task)
{
    const Tensor& tensor = m_model->tensors()[index];
    Survey result = isRough ? surveyRoughly(tensor, m_model->source(), runCount, task)
                            : surveyTensor(tensor, runCount, task, workspacesFor(task));
    m_model->source().checkUnchanged(index);
    if (std::optional<Statistics>& known = m_findings[index].statistics; !known || known->isRough)
        known = result.statistics;
    m_isUnsaved = true;
    return result;
}

void Analysis::record(size_t tensor, const ExactPass& pass)
{
    m_model->source().checkUnchanged(tensor);
    for (size_t index = 0; index < pass.codecs().size(); ++index)
        m_findings[tensor].measurements[keyOf(*pass.codecs()[index], tensor, pass.options())] = pass.result(index);
    m_isUnsaved = true;
}

bool Analysis::estimate(size_t index, const Tiers& tiers, const PlanOptions& options, const Task& task)
{
    const Tensor& tensor = m_model->tensors()[index];
    const std::vector<CodecPtr> codecs = codecsLacking(index, tiers, options, false);
    if (!tensor.isDecodable() || (codecs.empty() && m_findings[index].statistics))
        return false;
    std::vector<CodecPtr> whole;
    std::vector<CodecPtr> sampled;
    const double share = sampledShareOf(tensor, m_model->source());
    for (const CodecPtr& codec : codecs)
        (share == 1 && isCheapToMeasure(tensor, *codec) ? whole : sampled).push_back(codec);

    workspacesFor(task);
    const Survey found = survey(index, share < 1, sampled.empty() ? 0 : runsToKeep(tensor), task);
    if (found.statistics.nonFinite > 0)
        return true;
    if (!whole.empty()) {
        ExactPass pass(tensor, index, whole, options, found.statistics);
        while (!pass.isFinished())
            pass.advance(task, m_workspaces);
        record(index, pass);
    }
    std::map<bool, Sample> samples;
    for (const CodecPtr& codec : sampled)
        samples.try_emplace(codec->traits().isGrid, tensor, index, options, found, codec->traits().isGrid);
    std::optional<RowSample> rows;
    if (options.hasFeedback(index) && !sampled.empty()) {
        const StopScope scope(task.stop);
        rows.emplace(tensor, m_workspaces.front().reader, share < 1 ? Access::Sampled : Access::Streamed);
    }
    std::vector<Measurement> estimates(sampled.size());
    parallelFor(task, sampled.size(), [&](size_t codec, size_t worker) {
        const TensorEncoder encoder(index, sampled[codec], options, found.statistics);
        ErrorSums sums = samples.at(sampled[codec]->traits().isGrid).estimate(encoder, m_workspaces[worker]);
        if (rows)
            sums = rows->withFeedback(sums, encoder, m_workspaces[worker]);
        estimates[codec] = Measurement::of(sums, found.statistics, options.isWeighted(index), false);
    });
    for (size_t codec = 0; codec < sampled.size(); ++codec)
        m_findings[index].measurements[keyOf(*sampled[codec], index, options)] = estimates[codec];
    return true;
}

bool Analysis::refine(size_t index, const Tiers& tiers, const PlanOptions& options, const Task& task)
{
    const Tensor& tensor = m_model->tensors()[index];
    const std::optional<Statistics> statistics = m_findings[index].statistics;
    if (!tensor.isDecodable())
        return false;
    if (!statistics || statistics->isRough) {
        survey(index, false, 0, task);
        return true;
    }
    std::vector<CodecPtr> codecs = codecsLacking(index, tiers, options, true);
    if (codecs.empty())
        return false;
    // Grid codecs come after the others, which are then exact all the sooner.
    const auto isGrid = [](const CodecPtr& codec) { return codec->traits().isGrid; };
    if (!std::ranges::all_of(codecs, isGrid))
        std::erase_if(codecs, isGrid);

    auto open = m_passes.find(index);
    if (open == m_passes.end() || open->second.options() != options || open->second.codecs() != codecs)
        open = m_passes.insert_or_assign(index, ExactPass(tensor, index, codecs, options, *statistics)).first;
    ExactPass& pass = open->second;
    pass.advance(task, workspacesFor(task));
    if (pass.isFinished()) {
        const auto finished = m_passes.extract(open);
        record(index, finished.mapped());
    }
    return true;
}

double Analysis::refinedShare(size_t tensor) const
{
    const auto open = m_passes.find(tensor);
    return open == m_passes.end() ? 0 : open->second.progress();
}

void Analysis::learnFromFits()
{
    if (m_caching == Caching::None)
        return;
    const std::vector<Findings> found = loadFindings(*m_model, Caching::Fits);
    for (size_t tensor = 0; tensor < found.size(); ++tensor) {
        Findings& known = m_findings[tensor];
        if (found[tensor].statistics && (!known.statistics || known.statistics->isRough))
            known.statistics = found[tensor].statistics;
        for (const auto& [key, measurement] : found[tensor].measurements) {
            if (measurement.exact || !known.measurements.contains(key))
                known.measurements[key] = measurement;
        }
    }
}

void Analysis::saveToCache()
try {
    if (std::exchange(m_isUnsaved, false)) {
        m_model->source().checkUnchanged();
        saveFindings(*m_model, m_caching, m_findings);
    }
} catch (const Error&) {
    return;
}

} // namespace tierscope
