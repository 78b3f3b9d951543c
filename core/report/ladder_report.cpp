#include "report/ladder_report.h"

#include "base/text.h"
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

std::string svgText(double x, double y, const char* anchor, std::string_view text)
{
    return fmt::format(R"(<text x="{:.0f}" y="{:.0f}" text-anchor="{}">{}</text>)"
                       "\n",
                       x, y, anchor, replaced(replaced(printable(text), "&", "&amp;"), "<", "&lt;"));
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
    constexpr double left = 70;
    constexpr double right = 610;
    constexpr double top = 20;
    constexpr double bottom = 300;
    const std::vector<Rung> scored = plottedOf(rungs);
    const auto [least, most] = std::ranges::minmax_element(scored, {}, &Rung::damage);
    const double lowest = std::floor(std::log10(least->damage));
    const double highest = std::floor(std::log10(most->damage)) + 1;
    const auto heightOf = [&](double logarithm) {
        return std::lerp(bottom, top, (logarithm - lowest) / (highest - lowest));
    };
    std::string svg =
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 350" font-family="sans-serif" font-size="12" fill="#333">)"
        "\n"
        R"(<rect width="640" height="350" fill="#fff"/>)"
        "\n";
    for (auto decade = static_cast<int>(lowest); decade <= highest; ++decade)
        svg += fmt::format(R"(<path d="M{} {:.0f}H{}" stroke="#ddd"/>)", left, heightOf(decade), right)
            + svgText(left - 8, heightOf(decade) + 4, "end", fmt::format("{:g}", std::pow(10.0, decade)));
    std::string points;
    const auto span = static_cast<double>(std::max<uint64_t>(scored.back().bytes - scored.front().bytes, 1));
    for (const Rung& rung : scored) {
        const double x =
            std::lerp(left + 30, right - 30, static_cast<double>(rung.bytes - scored.front().bytes) / span);
        const double y = heightOf(std::log10(rung.damage));
        points += fmt::format("{:.0f},{:.0f} ", x, y);
        svg += fmt::format(R"(<circle cx="{:.0f}" cy="{:.0f}" r="4" fill="#2563eb"/>)", x, y)
            + svgText(x + 6, y - 7, "start", rung.name);
    }
    svg += svgText(left + 30, bottom + 18, "middle", formatBytes(scored.front().bytes))
        + svgText(right - 30, bottom + 18, "middle", formatBytes(scored.back().bytes));
    svg += svgText((left + right) / 2, bottom + 38, "middle", scored.front().metric + " against size; lower is better");
    return svg
        + fmt::format(R"(<polyline points="{}" fill="none" stroke="#2563eb" stroke-width="2"/>)"
                      "\n</svg>\n",
                      points);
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
