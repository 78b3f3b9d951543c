#include "tiers/tier.h"

#include "base/error.h"
#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace tierscope {

const CodecPtr& Tier::codec(size_t blockSize) const
{
    return codecs.at(static_cast<size_t>(std::ranges::find(kBlockSizes, blockSize) - kBlockSizes.begin()));
}

double Tier::nominalBits(size_t blockSize) const
{
    // Whole blocks and whole bytes for every codec.
    constexpr size_t columns = size_t{5} << 30;
    const uint64_t bytes = codec(blockSize)->payloadBytes({1, columns});
    return std::round(static_cast<double>(bytes) * 8 / columns * 1e6) / 1e6;
}

Format::Format(std::string_view name, std::string_view (*pace)(const Tier&), std::vector<Tier> table)
    : m_name(name)
    , m_pace(pace)
    , m_table(std::move(table))
{
    for (const Tier& tier : m_table)
        m_tiers.push_back(&tier);
}

std::string Format::key() const
{
    return lowerCase(m_name);
}

const Tier* Format::findTier(std::string_view name) const
{
    const auto found =
        std::ranges::find_if(m_table, [&](const Tier& tier) { return equalsIgnoringCase(tier.name, name); });
    return found == m_table.end() ? nullptr : &*found;
}

const Tier& Format::tierNamed(std::string_view name) const
{
    if (const Tier* tier = findTier(name))
        return *tier;
    std::string known;
    for (const Tier& tier : m_table)
        known.append(known.empty() ? "" : ", ").append(tier.name);
    throw UsageError(fmt::format("There is no {} tier \"{}\"; the tiers are {}.", m_name, printable(name), known));
}

const Tier* Format::tierOfType(uint32_t typeId) const
{
    const auto found = std::ranges::find(m_table, typeId, &Tier::typeId);
    return found == m_table.end() ? nullptr : &*found;
}

} // namespace tierscope
