#include "planning/typed_size.h"

#include "base/error.h"
#include "base/text.h"
#include "base/typography.h"
#include "model/source.h"

#include <fmt/format.h>

#include <cmath>

namespace tierscope {
namespace {

struct Unit {
    enum class Of : uint8_t { One, BitsPerWeight, Share };

    /// In lower case, without their own spaces or a plural's s, and each with a space on both sides.
    std::string_view names;
    double factor = 1;
    Of of = Of::One;

    /// Whether "1,500" of it can be both fifteen hundred and one and a half.
    bool isLarge() const { return of == Of::One && factor > 1; }
    bool isIndivisible() const { return of == Of::One && factor == 1; }
};

constexpr std::array<Unit, 11> kSizeUnits{
    {{"  b byte octet "},
     {" k kb kbyte kilobyte ko ", 1e3},
     {" m mb mbyte megabyte meg mo ", 1e6},
     {" g gb gbyte gigabyte gig go ", 1e9},
     {" t tb tbyte terabyte to ", 1e12},
     {" ki kib kibibyte kio ", 0x1p10},
     {" mi mib mebibyte mio ", 0x1p20},
     {" gi gib gibibyte gio ", 0x1p30},
     {" ti tib tebibyte tio ", 0x1p40},
     {" bpw bpp bit b/w bit/w bits/w bit/weight bits/weight bitperweight bitsperweight bits/param bits/parameter "
      "bitsperparam bitsperparameter ",
      1. / 8, Unit::Of::BitsPerWeight},
     {" % percent pct ", 0.01, Unit::Of::Share}}};

constexpr std::array<Unit, 5> kCountUnits{
    {{"  "}, {" k thousand ", 1e3}, {" m mn million ", 1e6}, {" b bn g billion ", 1e9}, {" t tn trillion ", 1e12}}};

const Unit* findUnit(std::span<const Unit> units, std::string name)
{
    std::erase_if(name, [](char letter) { return letter == ' ' || letter == '-'; });
    if (name.size() > 2 && name.ends_with('s'))
        name.pop_back();
    const auto found =
        std::ranges::find_if(units, [&](const Unit& unit) { return contains(unit.names, ' ' + name + ' '); });
    return found == units.end() ? nullptr : &*found;
}

bool isDigit(char letter)
{
    return letter >= '0' && letter <= '9';
}

/// Whether the digits are in thousands, or in India's pairs and a last three, with this mark and no other between.
bool isGrouped(std::string_view whole, char mark)
{
    std::vector<size_t> groups{0};
    for (const char letter : whole) {
        if (letter == mark)
            groups.push_back(0);
        else if (isDigit(letter))
            ++groups.back();
        else
            return false;
    }
    return groups.size() > 1 && groups.front() >= 1 && groups.front() <= 3 && !whole.starts_with('0')
        && groups.back() == 3 && std::all_of(groups.begin() + 1, groups.end() - 1, [&](size_t size) {
               return size == 3 || (size == 2 && mark == ',');
           });
}

/// A number and a unit, told apart and not yet judged.
struct Quantity {
    /// With whatever marks it was typed with.
    std::string digits;
    std::string exponent;
    std::string unit;

    explicit Quantity(std::string_view typed)
    {
        const std::string plain = lowerCase(withPlainMarks(withPlainSpaces(typed)));
        std::string_view rest = trimmed(plain);
        for (const std::string_view lead : {"<=", "<", "≤", "~", "≈", "+"})
            rest = trimmed(rest.substr(rest.starts_with(lead) ? lead.size() : 0));
        const size_t length = std::min(rest.find_first_not_of("0123456789.,'_ "), rest.size());
        digits = trimmed(rest.substr(0, length));
        rest.remove_prefix(length);
        const size_t power = rest.starts_with("e+") || rest.starts_with("e-") ? 2 : 1;
        if (rest.starts_with('e') && power < rest.size() && isDigit(rest[power]))
            exponent = rest.substr(0, rest.find_first_not_of("0123456789", power));
        unit = trimmed(rest.substr(exponent.size()));
    }

    bool hasOneCommaBeforeThreeDigits() const
    {
        return exponent.empty() && std::ranges::count(digits, ',') == 1 && isGrouped(digits, ',');
    }

    /// NaN if the marks make no sense. A lone point is always a decimal point.
    double value(const Unit& found) const
    {
        size_t decimal = digits.find_last_of(".,");
        if (decimal != std::string::npos
            && (digits.find(digits[decimal]) != decimal || (hasOneCommaBeforeThreeDigits() && found.isIndivisible())))
            decimal = std::string::npos;
        std::string plain = digits.substr(0, decimal);
        if (const auto stray = std::ranges::find_if_not(plain, isDigit); stray != plain.end()) {
            const char mark = *stray;
            if (!isGrouped(plain, mark))
                return NAN;
            std::erase(plain, mark);
        }
        plain += (decimal == std::string::npos ? "" : '.' + digits.substr(decimal + 1)) + exponent;
        return numberIn(plain).value_or(NAN);
    }

    void refuseAmbiguity(const Unit& found, std::string_view typed, std::string_view what) const
    {
        if (!found.isLarge() || !hasOneCommaBeforeThreeDigits())
            return;
        const size_t comma = digits.find(',');
        std::string decimal = digits.substr(0, comma) + '.' + digits.substr(comma + 1);
        decimal.erase(decimal.find_last_not_of('0') + 1);
        decimal.erase(decimal.find_last_not_of('.') + 1);
        throw UsageError(fmt::format(R"({} got "{}", which is ambiguous: write {} or {}{} in place of {}.)", what,
                                     printable(typed), decimal, digits.substr(0, comma), digits.substr(comma + 1),
                                     digits));
    }

    /// Such as "4.5", whose unit was forgotten. A large one is a script's arithmetic.
    bool isSmallFraction(const Unit& found) const
    {
        return found.isIndivisible() && value(found) < 1000 && digits.find_first_of(".,") != std::string::npos;
    }
};

uint64_t sizeIn(std::string_view text, uint64_t weights, uint64_t wholeBytes, std::string_view what)
{
    const Quantity quantity(text);
    const Unit* unit = findUnit(kSizeUnits, quantity.unit);
    double bytes = NAN;
    if (unit) {
        quantity.refuseAmbiguity(*unit, text, what);
        const double value = quantity.value(*unit);
        if (value > 0 && quantity.isSmallFraction(*unit))
            throw UsageError(fmt::format(R"({0} got "{1}", which needs a unit: write {2:g}GB, {2:g}MB or {2:g}bpw.)",
                                         what, printable(text), value));
        const std::array<uint64_t, 3> bases{1, weights, wholeBytes};
        // 4.35 x 1e6 falls a hair short of 4,350,000 in binary.
        if (value > 0 && (unit->of != Unit::Of::Share || wholeBytes > 0))
            bytes = value * (unit->factor * static_cast<double>(bases[static_cast<size_t>(unit->of)])) * (1 + 0x1p-51);
    }
    if (!(bytes < 1e18))
        throw UsageError(fmt::format(R"({} takes a size such as 350000000, 350MB, 1.5GiB{} or 4.2bpw, not "{}".)", what,
                                     wholeBytes > 0 ? ", 50%" : "", printable(text)));
    return static_cast<uint64_t>(bytes);
}

} // namespace

uint64_t parseSize(std::string_view text, const Source& source, std::string_view what)
{
    return sizeIn(text, source.weights(), totalSize(source.files()) + totalSize(source.companions()), what);
}

uint64_t parseSize(std::string_view text, uint64_t weights, std::string_view what)
{
    return sizeIn(text, weights, 0, what);
}

uint64_t parseCount(std::string_view text, std::string_view what)
{
    Quantity quantity(text);
    for (const std::string_view noun : {"parameters", "params", "weights"}) {
        if (quantity.unit.ends_with(noun))
            quantity.unit.resize(quantity.unit.size() - noun.size());
    }
    double count = NAN;
    if (const Unit* unit = findUnit(kCountUnits, quantity.unit); unit && !quantity.isSmallFraction(*unit)) {
        quantity.refuseAmbiguity(*unit, text, what);
        count = quantity.value(*unit) * unit->factor;
    }
    if (!(count >= 1 && count <= 1e18))
        throw UsageError(
            fmt::format(R"({} takes a count such as 22700000, 135M or 7e9, not "{}".)", what, printable(text)));
    return static_cast<uint64_t>(std::llround(count));
}

bool isNumberAndUnit(std::string_view number, std::string_view unit)
{
    const Quantity quantity(number);
    return !quantity.digits.empty() && quantity.unit.empty() && !unit.empty() && !unit.starts_with('-')
        && (findUnit(kSizeUnits, lowerCase(unit)) || findUnit(kCountUnits, lowerCase(unit)));
}

} // namespace tierscope
