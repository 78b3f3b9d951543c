#include "report/tier_report.h"

#include "base/text.h"
#include "report/text_table.h"
#include "storage/json_file.h"
#include "tiers/tier.h"

#include <fmt/format.h>

#include <cmath>

namespace tierscope {
namespace {

uint64_t sizeAt(const Tier& tier, uint64_t parameters)
{
    return static_cast<uint64_t>(std::ceil(static_cast<double>(parameters) * tier.nominalBits() / 8));
}

} // namespace

std::string tiersAsText(std::optional<uint64_t> parameters)
{
    std::string text;
    for (const Format* format : allFormats()) {
        std::vector<TextRow> rows{
            {fmt::format("{} tier", format->name()), "Bits", parameters ? formatCount(*parameters) + " weights" : ""}};
        for (const Tier* tier : format->tiers()) {
            rows.push_back({std::string(tier->name), fmt::format("{:g}", tier->nominalBits()),
                            parameters ? formatBytes(sizeAt(*tier, *parameters)) : "",
                            fmt::format("{} {}", tier->sentence, format->paceOf(*tier))});
        }
        text += (text.empty() ? "" : "\n") + alignedTable(rows, "llrl");
    }
    return text;
}

std::string tiersAsJson(std::optional<uint64_t> parameters)
{
    Json tiers = Json::array();
    for (const Format* format : allFormats()) {
        for (const Tier* tier : format->tiers()) {
            Json entry{{"name", tier->name}, {"format", format->key()}, {"bpw", tier->nominalBits()}};
            if (parameters)
                entry["bytes"] = sizeAt(*tier, *parameters);
            entry["description"] = tier->sentence;
            entry["running"] = format->paceOf(*tier);
            tiers.push_back(entry);
        }
    }
    return jsonText({{"tiers", tiers}});
}

std::string tiersAsMarkdown()
{
    std::string text;
    for (const Format* format : allFormats()) {
        std::vector<TextRow> rows{{"Tier", "Bits per weight", "Rows divide by", "What it is"}};
        for (const Tier* tier : format->tiers()) {
            rows.push_back({fmt::format("`{}`{}", tier->name, tier->isGrid() ? " (grid)" : ""),
                            fmt::format("{:g}", tier->nominalBits()),
                            std::to_string(tier->codec()->traits().columnMultiple), std::string(tier->sentence)});
        }
        text += fmt::format("{}## {}\n\n{}", text.empty() ? "" : "\n", format->name(), markdownTable(rows));
    }
    return text;
}

} // namespace tierscope
