#include "report/html_report.h"

#include "base/text.h"
#include "planning/preview.h"
#include "planning/usual_tiers.h"
#include "report/model_summary.h"
#include "report/plan_report.h"
#include "report/svg_plots.h"

#include <fmt/format.h>

namespace tierscope {

namespace {

constexpr std::string_view kPageStyle = R"(:root { color-scheme: light }
body { font: 15px/1.5 system-ui, sans-serif; color: #1b2433; max-width: 960px; margin: 40px auto; padding: 0 20px }
h1 { font-size: 28px; margin: 0; overflow-wrap: anywhere }
h2 { font-size: 19px; margin: 40px 0 6px; padding-top: 14px; border-top: 1px solid #d9dde3 }
h3 { font-size: 15px; margin: 20px 0 4px }
p { margin: 6px 0 12px }
.muted, dt, footer { color: #5b6575 }
.verdict { font-size: 17px; background: #eef3fe; border-left: 4px solid #1d4ed8; padding: 12px 16px; margin: 18px 0 }
dl { display: grid; grid-template-columns: repeat(auto-fill, minmax(210px, 1fr)); gap: 10px 20px }
dt { font-size: 13px }
dd { margin: 0; overflow-wrap: anywhere }
.wide { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: 3px 12px 3px 0; text-align: right; white-space: nowrap; border-bottom: 1px solid #eceef2; vertical-align: top }
th:first-child, td:first-child, .reasons tr > :last-child { text-align: left }
.reasons td:last-child { white-space: normal; width: 55% }
pre { background: #f3f4f6; padding: 12px; white-space: pre-wrap; overflow-wrap: anywhere; max-height: 14em; overflow-y: auto; user-select: all }
summary { cursor: pointer }
footer { font-size: 13px; margin-top: 40px }
)";

std::string element(std::string_view name, std::string_view text, std::string_view kind = {})
{
    return fmt::format("<{0}{1}>{2}</{0}>", name, kind.empty() ? "" : fmt::format(R"( class="{}")", kind),
                       htmlLiteral(text));
}

std::string htmlTable(const std::vector<TextRow>& rows, std::string_view kind = {})
{
    std::string html = fmt::format(R"(<div class="wide {}"><table>)", kind);
    for (const TextRow& row : rows) {
        html += "\n<tr>";
        for (const std::string& cell : row)
            html += element(&row == rows.data() ? "th" : "td", cell);
        html += "</tr>";
    }
    return html + "</table></div>\n";
}

const Measurement* measurementAt(const HtmlReport& report, size_t tensor, const Tier& tier)
{
    if (!report.figures[tensor] || !report.model.tensors()[tensor].isAdjustable())
        return nullptr;
    const std::optional<Measurement>& measurement =
        report.figures[tensor]->cells[report.model.indexOf(tier)].measurement;
    return measurement && !std::isnan(measurement->mse) ? &*measurement : nullptr;
}

Plan presetPlan(const HtmlReport& report, const Preset& preset)
{
    Plan plan{.options = report.plan.options};
    applyPreset(report.model, preset, plan);
    return plan;
}

std::string summarySection(const HtmlReport& report)
{
    const Model& model = report.model;
    const Preview preview = previewOf(model, report.plan);
    const Preset& usual = presetNamed(model, model.target().traits().defaultPreset);
    const double times = report.damage.damageOf(model, report.plan, report.figures)
        / report.damage.damageOf(model, presetPlan(report, usual), report.figures);
    const std::string predicted = std::isnormal(times) && preview.preset != &usual
        ? fmt::format(" Its predicted damage is {:.2g}× that of {}.", times, usual.name)
        : "";
    std::string html = element("h1", model.source().title())
        + element("p",
                  fmt::format("{} at {} bits per weight: {} ({})", preview.preset ? preview.preset->name : "A mix",
                              formatBits(preview.bitsPerWeight), formatBytes(preview.download),
                              describeSaving(model, preview)),
                  "muted")
        + element("p",
                  report.verdict.empty() ? "This mix has not been run, so it has no score." + predicted
                                         : report.verdict,
                  "verdict")
        + "\n<dl>";
    for (const TextRow& fact : factsAbout(model))
        html += "<div>" + element("dt", fact[0]) + element("dd", fact[1]) + "</div>";
    html += "</dl>\n";
    if (model.source().isSynthetic())
        html += element("p", "This is a synthetic sample: its weights are generated, not trained.");
    return html;
}

std::string scoreSection(const std::vector<ScoreRecord>& scores)
{
    if (scores.empty())
        return {};
    std::vector<TextRow> table{{"", "Original"}};
    for (const ScoreRecord::Figure& figure : scores.front().figures)
        table.push_back({figure.heading, figure.original});
    for (const ScoreRecord& score : scores) {
        table.front().push_back(score.name);
        for (TextRow& row : std::span(table).subspan(1)) {
            const auto figure = std::ranges::find(score.figures, row.front(), &ScoreRecord::Figure::heading);
            row.push_back(figure == score.figures.end() ? "" : figure->value);
        }
    }
    return element("h2", "Scores") + element("p", scores.front().description, "muted") + htmlTable(table);
}

std::string overviewSection(const HtmlReport& report)
{
    const Model& model = report.model;
    const LayerGrid grid = LayerGrid::of(model.tensors());
    if (grid.cells.empty())
        return {};
    const Tier& tier = fourBitTier(model);
    std::vector<std::pair<const Tier*, std::string>> types;
    std::vector<double> damages;
    std::vector<double> zeros;
    double allZeros = 0;
    double weights = 0;
    for (size_t index = 0; index < model.tensors().size(); ++index) {
        const Outcome outcome = outcomeOf(model, index, report.plan);
        types.emplace_back(outcome.tier, outcome.name);
        const Measurement* rounded = measurementAt(report, index, tier);
        damages.push_back(rounded ? report.damage.damageOf(index, tier, *rounded) : NAN);
        const Measurement* ternary = measurementAt(report, index, ternaryTier(model));
        zeros.push_back(ternary ? ternary->sparsity : NAN);
        const double count = ternary ? static_cast<double>(model.tensors()[index].weights()) : 0;
        allZeros += ternary ? count * ternary->sparsity : 0;
        weights += count;
    }
    return element("h2", "Overview")
        + element("p", "Each cell is a tensor: layers run across. " + report.damage.basis(), "muted")
        + mapsAsSvg(model.tensors(), grid,
                    {SvgMap::ofTypes("The mix", grid, types),
                     SvgMap::ofValues(fmt::format("Predicted damage at {}", tier.name), grid, damages, formatError),
                     SvgMap::ofValues(fmt::format("Zeros at ternary: {} of the model",
                                                  formatShare(allZeros / std::max(weights, 1.0))),
                                      grid, zeros, formatShare)});
}

std::string curveSection(const HtmlReport& report)
{
    const Model& model = report.model;
    const double unit = report.damage.damageOf(
        model, presetPlan(report, presetNamed(model, model.target().traits().defaultPreset)), report.figures);
    std::vector<SvgPoint> marks;
    const auto add = [&](const Plan& plan, std::string_view name) {
        // Beyond the 8-bit tiers damage falls to nothing, which would flatten all the choices that matter.
        if (const double times = report.damage.damageOf(model, plan, report.figures) / unit;
            std::isnormal(times) && times > 1e-3)
            marks.push_back({previewOf(model, plan).download, times, std::string(name), &plan == &report.plan});
    };
    add(report.plan, "This mix");
    for (const Preset& preset : model.target().presets())
        add(presetPlan(report, preset), preset.name);
    std::ranges::stable_partition(marks,
                                  [](const SvgPoint& mark) { return mark.isEmphasised || mark.label.ends_with("_M"); });
    if (marks.size() < 2)
        return {};
    std::vector<SvgPoint> line;
    for (const auto& [bytes, damage] : report.frontier) {
        if (damage > 1e-4 * unit)
            line.push_back({bytes, damage / unit});
    }
    return element("h2", "Size against damage")
        + element("p",
                  "The line is the least predicted damage at each size. Rings are the presets, rounded as this mix is.",
                  "muted")
        + curveAsSvg(line, marks,
                     fmt::format("Predicted damage as a multiple of {}'s; lower is better",
                                 model.target().traits().defaultPreset));
}

std::string findingsSection(const HtmlReport& report)
{
    if (report.fragile.empty())
        return {};
    const auto tableOf = [&](const std::vector<Finding>& findings) {
        std::vector<TextRow> table{{"Tensor", "Of the damage", "Of the weights", "Why"}};
        for (const Finding& finding : findings)
            table.push_back({report.model.tensors()[finding.tensor].label, formatShare(finding.damageShare),
                             formatShare(finding.weightShare), finding.reason});
        return htmlTable(table, "reasons");
    };
    return element("h2", fmt::format("Findings at {}", fourBitTier(report.model).name)) + element("h3", "Most fragile")
        + tableOf(report.fragile) + element("h3", "Cheapest to shrink") + tableOf(report.cheap);
}

std::string tensorSection(const HtmlReport& report)
{
    const Model& model = report.model;
    const Tiers tiers = usualTiers(model);
    std::vector<TextRow> table{{"Tensor", "Shape", "Tier", "Size"}};
    for (const Tier* tier : tiers)
        table.front().emplace_back(tier->name);
    for (const size_t index : readingOrder(model.tensors())) {
        const Tensor& tensor = model.tensors()[index];
        if (!tensor.isListed())
            continue;
        const Outcome outcome = outcomeOf(model, index, report.plan);
        TextRow& row = table.emplace_back(
            TextRow{tensor.label, formatShape(tensor.shape), std::string(outcome.name), formatBytes(outcome.bytes)});
        for (const Tier* tier : tiers) {
            const Measurement* measurement = measurementAt(report, index, *tier);
            row.push_back(measurement ? std::string(measurement->mark()) + formatError(measurement->mse) : "–");
        }
    }
    return element("h2", "Every tensor") + "<details>"
        + element("summary",
                  fmt::format("The tier, the size and the mean squared error at each tier, for {}",
                              countOf(table.size() - 1, "tensor")))
        + element("p", "~ and ≈ mark estimates from a sample, and – a tier that the tensor cannot take.", "muted")
        + htmlTable(table) + "</details>\n";
}

} // namespace

std::string HtmlReport::asHtml() const
{
    return fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{}<style>
{}</style></head><body>
)",
                       element("title", model.source().title() + " – Tierscope"), kPageStyle)
        + summarySection(*this) + scoreSection(scores) + overviewSection(*this) + curveSection(*this)
        + findingsSection(*this) + tensorSection(*this) + element("h2", "Make this file") + element("pre", command)
        + element("footer", "Made with Tierscope " TIERSCOPE_VERSION ".") + "\n</body></html>\n";
}

} // namespace tierscope
