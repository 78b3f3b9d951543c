#include "report/model_card.h"

#include "base/text.h"
#include "report/plan_report.h"
#include "report/svg_plots.h"
#include "report/text_table.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

TextRow importanceRow(const Importance* importance)
{
    if (!importance || !importance->isCalibration())
        return {"Importance matrix",
                importance ? markdownLiteral(importance->file()->location().filename().string()) : "none"};
    return {"Calibration",
            fmt::format("{} of {}, with error feedback", countOf(importance->tokens(), "token"),
                        markdownLiteral(importance->dataset()))};
}

} // namespace

std::string mapOfTypes(const Model& model, const Plan& plan)
{
    std::vector<std::pair<const Tier*, std::string>> types;
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        const Outcome outcome = outcomeOf(model, index, plan);
        types.emplace_back(outcome.tier, outcome.name);
    }
    const LayerGrid grid = LayerGrid::of(model.tensors());
    return mapsAsSvg(model.tensors(), grid, {SvgMap::ofTypes("The type of each tensor", grid, types)});
}

std::string modelCardOf(const Model& model, const Plan& plan, std::string_view verdict, std::string_view picture)
{
    const Preview preview = previewOf(model, plan);
    std::vector<TextRow> summary{
        {"File", markdownLiteral(preview.files.front().path.filename().string())},
        {"Source", markdownLiteral(model.source().name())},
        {"Download", fmt::format("{} ({})", formatBytes(preview.download), describeSaving(model, preview))},
        {"Bits per weight", formatBits(preview.bitsPerWeight)},
        {"Score", verdict.empty() ? "not scored" : markdownLiteral(verdict)},
        importanceRow(plan.options.importance.get()),
    };
    for (const Option* option : model.target().traits().options)
        summary.push_back({std::string(option->label), option->valueIn(plan.options)});
    std::vector<TextRow> tiers{{"Tier", "Tensors", "Size", "What it is"}};
    for (const TierShare& share : preview.shares)
        tiers.push_back({markdownLiteral(share.name), std::to_string(share.tensors), formatBytes(share.bytes),
                         std::string(share.tier ? share.tier->sentence : "")});
    std::vector<TextRow> tensors{{"Tensor", "Shape", "Tier", "Size"}};
    for (const size_t index : readingOrder(model.tensors())) {
        const Tensor& tensor = model.tensors()[index];
        if (const Outcome outcome = outcomeOf(model, index, plan); tensor.isAdjustable())
            tensors.push_back({markdownLiteral(tensor.label), formatShape(tensor.shape), markdownLiteral(outcome.name),
                               formatBytes(outcome.bytes)});
    }

    std::string text = fmt::format("## Quantisation\n\n{}\n{}\n", markdownTable(summary), markdownTable(tiers));
    text += fmt::format("![The type of each tensor]({})\n\n", picture);
    for (const auto& notes : {model.source().notes(), preview.notes}) {
        for (const std::string& note : notes)
            text += markdownLiteral(note) + "\n\n";
    }
    return text
        + fmt::format("<details><summary>Every tensor</summary>\n\n{}\n</details>\n\nMade with Tierscope {}.\n",
                      markdownTable(tensors), TIERSCOPE_VERSION);
}

} // namespace tierscope
