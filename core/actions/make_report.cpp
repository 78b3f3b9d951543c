#include "actions/make_report.h"

#include "base/text.h"
#include "planning/usual_tiers.h"
#include "platform/console.h"
#include "report/export_command.h"
#include "report/html_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope {

namespace {

constexpr size_t kReportedPoints = 120;

ModelFigures estimateAll(const ReportRequest& request, const Task& task)
{
    const Model& model = *request.mix.model;
    const PlanOptions& options = request.mix.plan.options;
    ModelFigures figures = request.figures;
    figures.resize(model.tensors().size());
    Analysis analysis(request.mix.model, Caching::Matrix);
    double done = 0;
    for (size_t index = 0; index < figures.size(); ++index) {
        const auto isLacking = [](const Cell& cell) { return cell.offer.codec && !cell.measurement; };
        if (!figures[index] || !figures[index]->statistics || std::ranges::any_of(figures[index]->cells, isLacking)) {
            analysis.estimate(index, model.tiers(), options, task);
            figures[index] = std::make_shared<TensorFigures>(analysis.figuresOf(index, options));
        }
        done += static_cast<double>(model.tensors()[index].weights());
        task.report(done / std::max(static_cast<double>(model.source().weights()), 1.0));
    }
    // A window has an analysis of its own, which fills the cache.
    if (request.figures.empty())
        analysis.saveToCache();
    return figures;
}

/// Empty unless the calibration is only in the cache, and was made from this data.
std::vector<std::string> calibrationFlagsOf(const ImportancePtr& importance, const WorkloadRequest& data)
{
    if (!importance || !importance->isTransient() || importance->dataset() != workloadNameOf(data))
        return {};
    std::vector<std::string> flags{"--calibrate"};
    constexpr std::array kinds{"--text", "--questions", "--inputs", "--images", "--audio"};
    if (!data.path.empty() || data.kind != Workload::Kind::Text)
        flags.push_back(fmt::format("{} {}", kinds.at(static_cast<size_t>(data.kind)),
                                    data.path.empty() ? "built-in" : shellQuoted(workloadNameOf(data))));
    for (const auto& [flag, count] :
         {std::pair("--context", data.context), {"--chunks", data.chunks}, {"--tokens", data.tokens}}) {
        if (count)
            flags.push_back(fmt::format("{} {}", flag, *count));
    }
    const Preparation& preparation = data.preparation;
    if (!preparation.size.empty())
        flags.push_back(fmt::format("--image-size {}", fmt::join(preparation.size, "x")));
    if (!preparation.mean.empty())
        flags.push_back(fmt::format("--mean {}", fmt::join(preparation.mean, ",")));
    if (!preparation.deviation.empty())
        flags.push_back(fmt::format("--deviation {}", fmt::join(preparation.deviation, ",")));
    if (preparation.sampleRate > 0)
        flags.push_back(fmt::format("--sample-rate {}", preparation.sampleRate));
    return flags;
}

} // namespace

std::string makeReport(const ReportRequest& request, const Task& task)
{
    const Mix& mix = request.mix;
    const Model& model = *mix.model;
    task.beginStage("Estimating");
    const ModelFigures figures = estimateAll(request, task);
    const DamageModelPtr damage = mix.damage ? mix.damage : openDamageModel(model, mix.sensitivities);
    const auto findings = [&](Ranking ranking) {
        return findingsOf(model, mix.plan.options, figures, *damage, fourBitTier(model), ranking,
                          {task.threads, task.stop});
    };
    Plan unpinned = mix.plan;
    for (Assignment& assignment : unpinned.tensors)
        assignment.pinned = false;
    const std::string command =
        exportCommandFor(model, mix.plan, request.tierFlags.empty() ? tierFlagsFor(model, mix.plan) : request.tierFlags,
                         calibrationFlagsOf(mix.plan.options.importance, request.workload));
    const HtmlReport report{model,
                            mix.plan,
                            figures,
                            *damage,
                            request.verdict,
                            mix.scores,
                            findings(Ranking::Fragile),
                            findings(Ranking::Cheap),
                            Fitter(model, unpinned, figures, *damage, mix.allowed, {}).frontier(kReportedPoints),
                            command};
    return report.asHtml();
}

std::vector<std::string> fitFlagsOf(const MixRequest& request)
{
    if (request.fit.empty() || request.mostLoss || request.places() || !request.plan.empty() || !request.like.empty()
        || !request.recipe.empty() || !request.sensitivities.empty())
        return {};
    std::vector<std::string> flags;
    if (!request.preset.empty())
        flags.push_back("--preset " + shellQuoted(request.preset));
    for (const std::string& setting : request.settings)
        flags.push_back("--set " + shellQuoted(setting));
    flags.push_back("--fit " + shellQuoted(request.fit));
    if (!request.allowed.empty())
        flags.push_back("--allow " + shellQuoted(fmt::format("{}", fmt::join(request.allowed, ","))));
    return flags;
}

} // namespace tierscope
