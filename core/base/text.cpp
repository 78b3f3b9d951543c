#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <fnmatch.h>
#include <system_error>
#include <utility>

namespace tierscope {
namespace {

/// The length of the well-formed, non-control UTF-8 character that starts the text, or 0.
size_t printableCharacterLength(std::string_view text)
{
    const auto lead = static_cast<uint8_t>(text[0]);
    if (lead < 0x80)
        return lead >= 0x20 && lead != 0x7F ? 1 : 0;
    const auto length = static_cast<size_t>(std::countl_one(lead));
    if (length < 2 || length > 4 || text.size() < length)
        return 0;
    uint32_t point = lead & (0x7FU >> length);
    for (const char next : text.substr(1, length - 1)) {
        if ((next & 0xC0) != 0x80)
            return 0;
        point = point << 6 | (next & 0x3F);
    }
    constexpr std::array<uint32_t, 5> least{0, 0, 0xA0, 0x800, 0x10000};
    const bool surrogate = point >= 0xD800 && point < 0xE000;
    return point >= least[length] && point <= 0x10FFFF && !surrogate ? length : 0;
}

void appendUtf8(std::string& text, uint32_t point)
{
    if (point < 0x80) {
        text += static_cast<char>(point);
        return;
    }
    const int tail = 1 + int{point >= 0x800} + int{point >= 0x10000};
    text += static_cast<char>((0xFF80 >> tail) | (point >> (6 * tail)));
    for (int shift = 6 * (tail - 1); shift >= 0; shift -= 6)
        text += static_cast<char>(0x80 | ((point >> shift) & 0x3F));
}

std::string replaced(std::string_view text, char wanted, std::string_view replacement)
{
    std::string result;
    for (const char& letter : text)
        result += letter == wanted ? replacement : std::string_view(&letter, 1);
    return result;
}

} // namespace

std::string lowerCase(std::string_view text)
{
    std::string lower(text);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z')
            letter += 'a' - 'A';
    }
    return lower;
}

std::string_view trimmed(std::string_view text)
{
    constexpr std::string_view spaces = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
    return text.substr(0, text.find_last_not_of(spaces) + 1);
}

bool equalsIgnoringCase(std::string_view left, std::string_view right)
{
    return left.size() == right.size() && lowerCase(left) == lowerCase(right);
}

std::vector<std::string_view> linesOf(std::string_view text)
{
    std::vector<std::string_view> lines;
    while (!text.empty()) {
        lines.push_back(text.substr(0, text.find_first_of("\r\n")));
        text.remove_prefix(lines.back().size());
        text.remove_prefix(std::min<size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
    }
    return lines;
}

std::vector<std::string> wordsOf(std::string_view text)
{
    std::vector<std::string> words;
    bool isInWord = false;
    char quote = 0;
    for (const char letter : text) {
        if (quote == 0 && contains(" \t\r\n", {&letter, 1})) {
            isInWord = false;
            continue;
        }
        if (!std::exchange(isInWord, true))
            words.emplace_back();
        if (quote == 0 && (letter == '"' || letter == '\''))
            quote = letter;
        else if (letter == quote)
            quote = 0;
        else
            words.back() += letter;
    }
    return words;
}

size_t firstStrayByte(std::string_view text)
{
    for (size_t at = 0; at < text.size();) {
        // Unlike a name, a text may hold control characters, and those from U+0080 on start with C2.
        const bool isControl = text[at] == '\xC2' && at + 1 < text.size() && (text[at + 1] & 0xE0) == 0x80;
        const size_t length = isControl ? 2 : printableCharacterLength(text.substr(at));
        if (length == 0 && (text[at] == 0 || (text[at] & 0x80) != 0))
            return at;
        at += std::max<size_t>(length, 1);
    }
    return std::string_view::npos;
}

std::string printable(std::string_view text)
{
    std::string result;
    while (!text.empty()) {
        const size_t length = printableCharacterLength(text);
        if (length > 0)
            result += text.substr(0, length);
        else
            result += fmt::format("\\x{:02X}", static_cast<uint8_t>(text[0]));
        text.remove_prefix(std::max<size_t>(length, 1));
    }
    return result;
}

std::string decodeText(std::string_view bytes)
{
    const bool bigEndian = bytes.starts_with("\xFE\xFF");
    if (!bigEndian && !bytes.starts_with("\xFF\xFE"))
        return std::string(bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));
    const auto unitAt = [&](size_t at) {
        return uint32_t{static_cast<uint8_t>(bytes[at + (bigEndian ? 0 : 1)])} << 8
            | static_cast<uint8_t>(bytes[at + (bigEndian ? 1 : 0)]);
    };
    std::string text;
    for (size_t at = 2; at + 1 < bytes.size(); at += 2) {
        uint32_t point = unitAt(at);
        if ((point & 0xFC00) == 0xD800 && at + 3 < bytes.size()) {
            at += 2;
            point = 0x10000 + ((point & 0x3FF) << 10) + (unitAt(at) & 0x3FF);
        }
        appendUtf8(text, point);
    }
    return text;
}

bool globMatches(const std::string& pattern, const std::string& text)
{
    return pattern == text || ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::string naturalSortKey(std::string_view text)
{
    std::string key;
    while (!text.empty()) {
        const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
        key += digits > 0 ? fmt::format("{:0>20}", text.substr(0, digits)) : lowerCase(text.substr(0, 1));
        text.remove_prefix(std::max<size_t>(digits, 1));
    }
    return key;
}

std::string shellQuoted(std::string_view text)
{
    const bool plain = !text.empty() && std::ranges::all_of(lowerCase(text), [](char letter) {
        return contains("abcdefghijklmnopqrstuvwxyz0123456789_-+./:,@", {&letter, 1});
    });
    return plain ? std::string(text) : "'" + replaced(text, '\'', "'\\''") + "'";
}

std::string javaScriptQuoted(std::string_view text)
{
    return '"' + replaced(printable(replaced(text, '\\', "\\\\")), '"', "\\\"") + '"';
}

std::string csvField(std::string_view text)
{
    std::string field(text);
    if (field.find_first_of("=+-@\t\r") == 0)
        field.insert(0, 1, '\'');
    return field.find_first_of(",;\"\r\n") == std::string::npos ? field : '"' + replaced(field, '"', "\"\"") + '"';
}

std::string formatBytes(uint64_t bytes)
{
    if (bytes < 1000)
        return fmt::format("{} B", bytes);
    constexpr std::array units{"kB", "MB", "GB", "TB", "PB", "EB"};
    double value = static_cast<double>(bytes) / 1000;
    size_t unit = 0;
    for (; value >= 999.95; ++unit)
        value /= 1000;
    return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : 1, units[unit]);
}

std::string formatCount(uint64_t count)
{
    constexpr std::array units{"", " k", " M", " B", " T"};
    auto value = static_cast<double>(count);
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < units.size(); ++unit)
        value /= 1000;
    return fmt::format("{:.3g}{}", value, units[unit]);
}

std::string formatBits(double bitsPerWeight)
{
    return fmt::format("{:g}", std::round(bitsPerWeight * 100) / 100);
}

std::string formatError(double value)
{
    if (!std::isfinite(value))
        return "n/a";
    if (value == 0)
        return "0";
    const std::string text = fmt::format("{:.1e}", value);
    const size_t exponent = text.find('e') + 1;
    return text.substr(0, exponent) + std::to_string(std::stoi(text.substr(exponent)));
}

std::string formatFigure(double value)
{
    if (!std::isfinite(value) || std::abs(value) < 0.001)
        return formatError(value);
    return fmt::format("{:.{}f}", value, std::max(2 - static_cast<int>(std::floor(std::log10(std::abs(value)))), 0));
}

std::string formatDuration(double seconds)
{
    if (seconds < 100)
        return countOf(static_cast<uint64_t>(std::max(std::llround(seconds), 1LL)), "second");
    return seconds < 6000 ? fmt::format("{:.0f} minutes", seconds / 60) : fmt::format("{:.1f} hours", seconds / 3600);
}

std::string formatShape(std::span<const uint64_t> shape)
{
    return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, " × "));
}

std::string countOf(uint64_t count, std::string_view noun)
{
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listOf(std::span<const std::string> names)
{
    if (names.size() < 2)
        return names.empty() ? "" : names.front();
    const size_t leading = std::min<size_t>(names.size() - 1, 3);
    const size_t rest = names.size() - leading;
    return fmt::format("{} and {}", fmt::join(names.first(leading), ", "),
                       rest == 1 ? names.back() : fmt::format("{} more", rest));
}

std::string systemReason(int code)
{
    return lowerCase(std::generic_category().message(code));
}

} // namespace tierscope
