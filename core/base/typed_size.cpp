#include "base/typed_size.h"

#include "base/error.h"
#include "base/text.h"
#include "base/typography.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cmath>

namespace tierscope {
namespace {

/// A number and a unit, told apart and not yet judged.
struct Quantity {
    std::string digits;
    /// In lower case.
    std::string unit;

    explicit Quantity(std::string_view typed)
    {
        static const RE2 pattern(R"(\s*([\d.,]+(?:e[-+]?\d+)?)\s*(.*?)\s*)");
        RE2::FullMatch(lowerCase(withPlainSpaces(typed)), pattern, &digits, &unit);
    }

    /// NaN if the marks make no sense. Commas group thousands where they can, and are otherwise decimal.
    double value(double factor, std::string_view typed, std::string_view what) const
    {
        static const RE2 grouped(R"([1-9]\d{0,2}(,\d{3})+)");
        const bool isGrouped = RE2::FullMatch(digits, grouped);
        const double thousands = numberIn(replaced(digits, ",", "")).value_or(NAN);
        const double decimal = numberIn(replaced(digits, ",", ".")).value_or(NAN);
        if (isGrouped && factor > 1 && !std::isnan(decimal))
            throw UsageError(fmt::format(R"({} got "{}", which is ambiguous: write {:g} or {:g} in place of {}.)", what,
                                         printable(typed), decimal, thousands, digits));
        return isGrouped && factor >= 1 ? thousands : decimal;
    }
};

/// 1 for no prefix.
double factorOf(std::string_view prefix, double base)
{
    return prefix.empty() ? 1 : std::pow(base, std::string_view("kmgt").find(prefix.front()) + 1);
}

/// Bytes in one of the unit, or NaN.
double bytesIn(const std::string& unit, SizeBasis basis)
{
    static const RE2 bytes("(?:([kmgt])(?:(i)|ilo|ega|iga|era)?)?(?:b|bytes?)?");
    if (std::string prefix, binary; RE2::FullMatch(unit, bytes, &prefix, &binary))
        return factorOf(prefix, binary.empty() ? 1000 : 1024);
    if ((unit == "bpw" || unit == "bit" || unit == "bits") && basis.weights > 0)
        return static_cast<double>(basis.weights) / 8;
    return unit == "%" && basis.bytes > 0 ? 0.01 * static_cast<double>(basis.bytes) : NAN;
}

} // namespace

uint64_t parseSize(std::string_view text, SizeBasis basis, std::string_view what)
{
    const Quantity quantity(text);
    const double factor = bytesIn(quantity.unit, basis);
    const bool isRelative = std::isnan(bytesIn(quantity.unit, {}));
    const double value = quantity.value(isRelative ? 0 : factor, text, what);
    // A large fraction is a script's arithmetic.
    if (!isRelative && factor == 1 && value > 0 && value < 1000
        && quantity.digits.find_first_of(".,") != std::string::npos)
        throw UsageError(fmt::format(R"({0} got "{1}", which needs a unit: write {2:g}GB, {2:g}MB or {2:g}bpw.)", what,
                                     printable(text), value));
    // 4.35 x 1e6 falls a hair short of 4,350,000 in binary.
    const double bytes = value * factor * (1 + 0x1p-51);
    if (!(bytes > 0 && bytes < 1e18))
        throw UsageError(fmt::format(R"({} takes a size such as 350000000, 350MB{} or 1.5GiB, not "{}".)", what,
                                     basis.weights > 0 ? ", 4.2bpw, 50%" : "", printable(text)));
    return static_cast<uint64_t>(bytes) + (isRelative && quantity.unit != "%" ? basis.besides : 0);
}

uint64_t parseCount(std::string_view text, std::string_view what)
{
    const Quantity quantity(text);
    const std::string unit = quantity.unit == "b" ? "g" : quantity.unit;
    const double factor = unit.size() <= 1 && contains("kmgt", unit) ? factorOf(unit, 1000) : NAN;
    const double count = quantity.value(factor, text, what) * factor;
    if (!(count >= 1 && count <= 1e18) || (count < 1000 && count != std::floor(count)))
        throw UsageError(
            fmt::format(R"({} takes a count such as 22700000, 135M or 7e9, not "{}".)", what, printable(text)));
    return static_cast<uint64_t>(std::llround(count));
}

double parseLoss(std::string_view text, std::string_view what)
{
    const double loss = numberIn(replaced(trimmed(text), ",", ".")).value_or(0);
    if (loss <= 0)
        throw UsageError(
            fmt::format(R"({} is "{}", and must be a number above 0, such as 0.05.)", what, printable(text)));
    return loss;
}

bool isNumberAndUnit(std::string_view number, std::string_view unit)
{
    const Quantity quantity(number);
    return !quantity.digits.empty() && quantity.unit.empty() && !unit.empty()
        && !std::isnan(bytesIn(lowerCase(unit), {1, 1}));
}

} // namespace tierscope
