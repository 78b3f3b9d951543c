#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <fnmatch.h>
#include <system_error>
#include <utility>

namespace tierscope {
namespace {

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
