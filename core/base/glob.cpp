#include "base/glob.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <locale>
#include <optional>

namespace tierscope {
namespace {

/// Takes one byte from the pattern, and the backslash before it.
uint8_t takeByte(std::string_view& pattern)
{
    pattern.remove_prefix(pattern.size() > 1 && pattern.front() == '\\' ? 1 : 0);
    const char byte = pattern.front();
    pattern.remove_prefix(1);
    return static_cast<uint8_t>(byte);
}

/// Takes a class such as "[:digit:]" if the set goes on with one, and says whether the byte is in it.
std::optional<bool> takeClass(std::string_view& set, char byte)
{
    using Kind = std::ctype_base;
    static const auto classes = std::to_array<std::pair<std::string_view, Kind::mask>>({{"[:alnum:]", Kind::alnum},
                                                                                        {"[:alpha:]", Kind::alpha},
                                                                                        {"[:blank:]", Kind::blank},
                                                                                        {"[:cntrl:]", Kind::cntrl},
                                                                                        {"[:digit:]", Kind::digit},
                                                                                        {"[:graph:]", Kind::graph},
                                                                                        {"[:lower:]", Kind::lower},
                                                                                        {"[:print:]", Kind::print},
                                                                                        {"[:punct:]", Kind::punct},
                                                                                        {"[:space:]", Kind::space},
                                                                                        {"[:upper:]", Kind::upper},
                                                                                        {"[:xdigit:]", Kind::xdigit}});
    const auto named = std::ranges::find_if(classes, [&](const auto& each) { return set.starts_with(each.first); });
    if (named == classes.end())
        return std::nullopt;
    set.remove_prefix(named->first.size());
    return std::use_facet<std::ctype<char>>(std::locale::classic()).is(named->second, byte);
}

/// The same for "[...]". A bracket that is never closed is not a set.
std::optional<bool> takeSet(std::string_view& pattern, char byte)
{
    if (!pattern.starts_with('['))
        return std::nullopt;
    const bool isNegated = pattern.starts_with("[!") || pattern.starts_with("[^");
    std::string_view set = pattern.substr(isNegated ? 2 : 1);
    bool holds = false;
    for (bool isFirst = true; !set.empty(); isFirst = false) {
        if (set.front() == ']' && !isFirst) {
            pattern = set.substr(1);
            return holds != isNegated;
        }
        if (const std::optional<bool> isInClass = takeClass(set, byte)) {
            holds |= *isInClass;
            continue;
        }
        const uint8_t lowest = takeByte(set);
        const bool isRange = set.size() > 1 && set.front() == '-' && set[1] != ']';
        set.remove_prefix(isRange ? 1 : 0);
        const uint8_t highest = isRange ? takeByte(set) : lowest;
        holds |= lowest <= static_cast<uint8_t>(byte) && static_cast<uint8_t>(byte) <= highest;
    }
    return std::nullopt;
}

bool takeMatchOf(std::string_view& pattern, char byte)
{
    if (const std::optional<bool> isInSet = takeSet(pattern, byte))
        return *isInSet;
    const bool isAny = pattern.front() == '?';
    return takeByte(pattern) == static_cast<uint8_t>(byte) || isAny;
}

} // namespace

bool globMatches(std::string_view pattern, std::string_view text)
{
    if (pattern == text)
        return true;
    // Only the last star ever needs to take more.
    std::optional<std::string_view> afterStar;
    std::string_view pastStar;
    while (!text.empty()) {
        if (pattern.starts_with('*')) {
            pattern.remove_prefix(1);
            afterStar = pattern;
            pastStar = text;
        } else if (!pattern.empty() && takeMatchOf(pattern, text.front())) {
            text.remove_prefix(1);
        } else if (afterStar) {
            pastStar.remove_prefix(1);
            pattern = *afterStar;
            text = pastStar;
        } else {
            return false;
        }
    }
    return pattern.find_first_not_of('*') == std::string_view::npos;
}

} // namespace tierscope
