#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>
#include <utility>

namespace tierscope {

std::string replaced(std::string_view text, std::string_view wanted, std::string_view replacement)
{
    std::string result;
    for (size_t at = text.find(wanted); at != std::string_view::npos; at = text.find(wanted)) {
        result.append(text.substr(0, at)).append(replacement);
        text.remove_prefix(at + wanted.size());
    }
    return result.append(text);
}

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

// Apple's libc++ has no from_chars for doubles, and strtod follows the window's locale.
std::optional<double> numberIn(std::string_view text)
{
    std::istringstream stream{std::string(text)};
    stream.imbue(std::locale::classic());
    double number = 0;
    return stream >> number && stream.eof() ? std::optional(number) : std::nullopt;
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

bool isPlainWord(std::string_view text, std::string_view marks)
{
    return !text.empty() && std::ranges::all_of(lowerCase(text), [&](char letter) {
        return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || contains(marks, {&letter, 1});
    });
}

std::string javaScriptQuoted(std::string_view text)
{
    return '"' + replaced(printable(replaced(text, "\\", "\\\\")), "\"", "\\\"") + '"';
}

std::string csvField(std::string_view text)
{
    std::string field(text);
    if (field.find_first_of("=+-@\t\r") == 0)
        field.insert(0, 1, '\'');
    return field.find_first_of(",;\"\r\n") == std::string::npos ? field : '"' + replaced(field, "\"", "\"\"") + '"';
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

std::string systemReason(std::error_code code)
{
    // Windows gives a whole sentence.
    const std::string message = code.message();
    return lowerCase(message.substr(0, message.find_last_not_of(". \r\n") + 1));
}

} // namespace tierscope
