#include "planning/typed_size.h"

#include "base/error.h"
#include "base/text.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <map>

namespace tierscope {

uint64_t parseSize(std::string_view text, uint64_t weights, std::string_view what)
{
    const std::map<std::string, double> units{
        {"", 1},         {"b", 1},        {"k", 1e3},      {"kb", 1e3},     {"m", 1e6},
        {"mb", 1e6},     {"g", 1e9},      {"gb", 1e9},     {"t", 1e12},     {"tb", 1e12},
        {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}, {"bpw", static_cast<double>(weights) / 8}};
    const std::string_view whole = trimmed(text);
    double value = 0;
    const auto parsed = std::from_chars(whole.data(), whole.data() + whole.size(), value);
    const auto unit = units.find(lowerCase(trimmed({parsed.ptr, whole.data() + whole.size()})));
    // 4.35 x 1e6 falls a hair short of 4,350,000 in binary.
    const double bytes = unit == units.end() ? NAN : value * unit->second * (1 + 0x1p-51);
    if (parsed.ec != std::errc() || !(value > 0 && bytes < 1e18))
        throw UsageError(fmt::format(R"({} takes a size such as 350000000, 350MB, 1.5GiB or 4.2bpw, not "{}".)", what,
                                     printable(text)));
    return static_cast<uint64_t>(bytes);
}

} // namespace tierscope
