#include "actions/inspect.h"

#include "base/text.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

/// Waking other threads takes longer than measuring a smaller tensor.
constexpr double kLeastSharedWeights = 4096;

} // namespace

MatrixReport inspectMix(const Mix& mix, Tiers tiers, bool exact, const Task& task)
{
    const Model& model = *mix.model;
    const PlanOptions& options = mix.plan.options;
    MatrixReport report{model, std::move(tiers), options.blockSize, {}, mix.notes};
    report.isCalibrated = options.isCalibrated();
    if (!mix.sensitivities.empty()) {
        report.damage = openDamageModel(model, mix.sensitivities);
        append(report.notes, report.damage->notes(options));
    }
    const auto analysis = std::make_shared<Analysis>(mix.model, Caching::Matrix);
    report.findFigures = [analysis, options](size_t index) { return analysis->figuresOf(index, options); };
    Task alone = task;
    alone.threads = 1;
    std::vector<std::string> nonFinite;
    try {
        const double total = std::max(static_cast<double>(model.source().weights()), 1.0);
        double done = 0;
        for (size_t index = 0; index < model.tensors().size(); ++index) {
            const auto weights = static_cast<double>(model.tensors()[index].weights());
            const Task& workers = weights < kLeastSharedWeights ? alone : task;
            while (exact ? analysis->refine(index, report.tiers, options, workers)
                         : analysis->estimate(index, report.tiers, options, workers))
                task.report((done + analysis->refinedShare(index) * weights) / total);
            done += weights;
            if (const auto statistics = report.figuresOf(index).statistics; statistics && statistics->nonFinite > 0)
                nonFinite.push_back(model.tensors()[index].id);
        }
    } catch (const Cancelled&) {
        analysis->saveToCache();
        throw;
    }
    model.source().checkUnchanged();
    analysis->saveToCache();
    if (model.source().isRemote())
        report.notes.push_back(model.source().describeFetched() + ".");
    if (!nonFinite.empty())
        report.notes.push_back(fmt::format("There are NaN or infinite weights in {}, which only float tiers can store.",
                                           listOf(nonFinite)));
    return report;
}

} // namespace tierscope
