#include "report/tier_report.h"

#include "base/json_file.h"
#include "base/text.h"
#include "report/text_table.h"
#include "tiers/tier.h"

#include <fmt/format.h>

#include <cmath>

namespace tierscope {
namespace {

constexpr std::array kFamilies{TierFamily::Gguf, TierFamily::Onnx};

uint64_t sizeAt(const Tier& tier, TierFamily family, uint64_t parameters)
{
    return static_cast<uint64_t>(std::ceil(static_cast<double>(parameters) * tier.nominalBits(family) / 8));
}

} // namespace

std::string tiersAsText(std::optional<uint64_t> parameters)
{
    std::string text;
    std::string missing;
    for (const TierFamily family : kFamilies) {
        std::vector<TextRow> rows{{fmt::format("{} tier", familyName(family)), "Bits",
                                   parameters ? formatCount(*parameters) + " weights" : ""}};
        for (const Tier* tier : tiersOf(family)) {
            const std::string why = tier->codec(family)->whyMissing();
            missing = why.empty() ? missing : fmt::format("\n* {}.\n", why);
            rows.push_back({fmt::format("{}{}", tier->name, why.empty() ? "" : " *"),
                            fmt::format("{:g}", tier->nominalBits(family)),
                            parameters ? formatBytes(sizeAt(*tier, family, *parameters)) : "",
                            std::string(tier->sentence)});
        }
        text += (text.empty() ? "" : "\n") + alignedTable(rows, "llrl");
    }
    return text + missing;
}

std::string tiersAsJson(std::optional<uint64_t> parameters)
{
    Json tiers = Json::array();
    for (const TierFamily family : kFamilies) {
        for (const Tier* tier : tiersOf(family)) {
            Json entry{
                {"name", tier->name}, {"format", lowerCase(familyName(family))}, {"bpw", tier->nominalBits(family)}};
            if (parameters)
                entry["bytes"] = sizeAt(*tier, family, *parameters);
            entry["description"] = tier->sentence;
            if (const std::string why = tier->codec(family)->whyMissing(); !why.empty())
                entry["unavailable"] = why;
            tiers.push_back(entry);
        }
    }
    return jsonText({{"tiers", tiers}});
}

std::string tiersAsMarkdown()
{
    std::string text;
    for (const TierFamily family : kFamilies) {
        std::vector<TextRow> rows{{"Tier", "Bits per weight", "Rows divide by", "What it is"}};
        for (const Tier* tier : tiersOf(family)) {
            rows.push_back({fmt::format("`{}`{}", tier->name, tier->use == Tier::Use::Grid ? " (libggml)" : ""),
                            fmt::format("{:g}", tier->nominalBits(family)),
                            std::to_string(tier->codec(family)->traits().columnMultiple), std::string(tier->sentence)});
        }
        text += fmt::format("{}## {}\n\n{}", text.empty() ? "" : "\n", familyName(family), markdownTable(rows));
    }
    return text;
}

} // namespace tierscope
