#include "report/ladder_report.h"

#include "base/text.h"
#include "report/svg_plots.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

std::vector<TextRow> tableOf(const std::vector<Rung>& rungs, std::string (*spell)(std::string_view))
{
    const TextRow& headings =
        std::ranges::max_element(rungs, {}, [](const Rung& rung) { return rung.headings.size(); })->headings;
    std::vector<TextRow> table{{"File", "Size", "Bits per weight"}};
    append(table.front(), headings);
    for (const Rung& rung : rungs) {
        TextRow& row = table.emplace_back(TextRow{spell(rung.files.front().path.generic_string()),
                                                  formatBytes(rung.bytes), formatBits(rung.bitsPerWeight)});
        append(row, rung.figures);
        row.resize(table.front().size(), "-");
    }
    return table;
}

/// The curve is on a logarithmic scale, which has no place for a perfect copy.
std::vector<Rung> plottedOf(std::vector<Rung> rungs)
{
    std::erase_if(rungs, [](const Rung& rung) { return !(rung.damage > 0); });
    return rungs;
}

} // namespace

bool Ladder::hasCurve() const
{
    return plottedOf(rungs).size() > 1;
}

std::string Ladder::asReadme() const
{
    std::string text =
        fmt::format("# {}, quantised\n\n{}\n", markdownLiteral(model), markdownTable(tableOf(rungs, markdownLiteral)));
    std::vector<Rung> scored = rungs;
    std::erase_if(scored, [](const Rung& rung) { return rung.scores.empty(); });
    const bool isRoundedAlike = std::ranges::count(rungs, rungs.front().rounding, &Rung::rounding) == std::ssize(rungs);
    if (hasCurve())
        text += fmt::format("![{} against size]({})\n\n", markdownLiteral(scored.front().metric), kCurveName);
    text += fmt::format("## Types\n\n![The type of each tensor in each file]({})\n\n", kTypesName);
    text += fmt::format("## Method\n\nMade with Tierscope {}. Each file is the mix of types with the least predicted "
                        "damage at its size{}. "
                        "A preset's name gives only the size: the types inside are the fit's own.\n\n",
                        TIERSCOPE_VERSION, isRoundedAlike ? ", " + markdownLiteral(rungs.front().rounding) : "");
    for (const Rung& rung : rungs) {
        if (!isRoundedAlike)
            text += fmt::format("- {} is {}.\n{}", markdownLiteral(rung.name), markdownLiteral(rung.rounding),
                                &rung == &rungs.back() ? "\n" : "");
    }
    text += scored.empty()
        ? "The files were not scored."
        : fmt::format("Each{} was run beside the original on {}. Speeds are those of the machine that made them.",
                      scored.size() < rungs.size() ? " that has scores" : "", markdownLiteral(scored.front().workload));
    text += "\n\n## Loading\n\nFrom this folder:\n\n";
    for (const Rung& rung : rungs)
        text += fmt::format("    {}\n", printable(rung.loadLine));
    return text;
}

std::string Ladder::asCurve() const
{
    const std::vector<Rung> scored = plottedOf(rungs);
    std::vector<SvgPoint> points;
    points.reserve(scored.size());
    for (const Rung& rung : scored)
        points.push_back({rung.bytes, rung.damage, rung.name, true});
    return curveAsSvg(points, points, scored.front().metric + " against size; lower is better");
}

std::string Ladder::asText() const
{
    return fmt::format("{}\nThe table, the method and the load lines are in {}.\n",
                       alignedTable(tableOf(rungs, printable), "lr"), printable((folder / kReadmeName).string()));
}

std::string Ladder::asJson() const
{
    Json list = Json::array();
    for (const Rung& rung : rungs) {
        if (!rung.wasAskedFor)
            continue;
        Json files = Json::array();
        for (const auto& [path, bytes] : rung.files)
            files.push_back({{"path", (folder / path).string()}, {"bytes", bytes}});
        list.push_back({{"name", rung.name},
                        {"files", files},
                        {"bytes", rung.bytes},
                        {"bpw", rung.bitsPerWeight},
                        {"load", rung.loadLine},
                        {"kept", rung.wasKept},
                        {"scores", rung.scores.empty() ? Json() : Json::parse(rung.scores)}});
    }
    return jsonText({{"readme", (folder / kReadmeName).string()}, {"rungs", list}, {"notes", notes}});
}

} // namespace tierscope
