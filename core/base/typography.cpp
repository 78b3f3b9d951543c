#include "base/typography.h"

#include <utf8.h>

#include <algorithm>
#include <array>
#include <span>

namespace tierscope {
namespace {

struct Lookalikes {
    std::u32string_view points;
    std::string_view plain;
};

constexpr std::array<Lookalikes, 2> kSpaces{
    {{U"\u00A0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200A\u202F\u205F\u3000", " "},
     {U"\u00AD\u200B\u200C\u200D\u200E\u200F\u2060\uFEFF", ""}}};

constexpr std::array<Lookalikes, 3> kMarks{{{U"\u2010\u2011\u2012\u2013\u2014\u2015\u2212\uFF0D", "-"},
                                            {U"\u2018\u2019\u201A\u201B\u2032", "'"},
                                            {U"\u201C\u201D\u201E\u201F\u2033", "\""}}};

std::string withoutLookalikes(std::string_view text, std::span<const Lookalikes> table)
{
    std::string result;
    for (const char *next = text.data(), *end = next + text.size(); next != end;) {
        const char* start = next;
        const char* validEnd = utf8::find_invalid(next, next + std::min<ptrdiff_t>(end - next, 4));
        if (validEnd == start) {
            result += *next++;
            continue;
        }
        const auto point = static_cast<char32_t>(utf8::unchecked::next(next));
        const auto row = std::ranges::find_if(table, [&](const Lookalikes& each) {
            return point >= 0x80 && each.points.find(point) != std::u32string_view::npos;
        });
        result += row == table.end() ? std::string_view(start, next) : row->plain;
    }
    return result;
}

} // namespace

std::string withPlainSpaces(std::string_view text)
{
    return withoutLookalikes(text, kSpaces);
}

std::string withPlainMarks(std::string_view text)
{
    return withoutLookalikes(text, kMarks);
}

} // namespace tierscope
