#include "gguf/presets/recipe_words.h"

#include "base/error.h"
#include "base/text.h"
#include "base/typography.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tierscope::gguf {
namespace {

struct QuoteMark {
    /// Its straight form, or 0 where there is no quote.
    char kind = 0;
    size_t length = 1;
};

QuoteMark quoteAtStartOf(std::string_view text)
{
    const size_t length = text.starts_with("\xE2\x80") ? 3 : 1;
    const char first = length == 1 ? text.front() : withPlainMarks(text.substr(0, length)).front();
    return first == '"' || first == '\'' ? QuoteMark{first, length} : QuoteMark{};
}

/// Within straight quotes a curly one is part of a name, unless there is no other to close them.
size_t findClosingQuote(std::string_view text, QuoteMark opening)
{
    if (const size_t straight = text.find(opening.kind); opening.length == 1 && straight != std::string_view::npos)
        return straight;
    for (size_t at = 0; at < text.size(); ++at) {
        if (quoteAtStartOf(text.substr(at)).kind == opening.kind)
            return at;
    }
    return std::string_view::npos;
}

void appendQuoted(std::string& word, std::string_view quoted, bool hasEscapes)
{
    for (size_t at = 0; at < quoted.size(); ++at) {
        const bool isEscape = hasEscapes && (quoted.substr(at, 2) == "\\\\" || quoted.substr(at, 2) == "\\$");
        word += quoted[isEscape ? ++at : at];
    }
}

bool startsWithEscape(std::string_view rest, std::string_view word)
{
    // A paste that lost its line breaks has the continuation marks between its words.
    if (rest.starts_with("\\ "))
        return !word.empty() && !contains(word, "=") && rest.size() > 2 && rest[2] != ' ' && rest[2] != '-';
    return rest.starts_with("^|")
        || (rest.size() > 1 && rest[0] == '\\' && contains(R"(\'"()[]{}|*?$!<>&;)", rest.substr(1, 1)));
}

std::string takeWord(std::string_view& rest, bool isCommand)
{
    std::string word;
    while (!rest.empty() && rest.front() != ' ' && rest.front() != '\t') {
        if (const QuoteMark quote = quoteAtStartOf(rest); quote.kind != 0) {
            const std::string_view mark = rest.substr(0, quote.length);
            rest.remove_prefix(mark.size());
            if (const size_t end = findClosingQuote(rest, quote); end != std::string_view::npos) {
                appendQuoted(word, rest.substr(0, end), isCommand && quote.kind == '"');
                rest.remove_prefix(end + quoteAtStartOf(rest.substr(end)).length);
            } else if (!word.empty() && !rest.empty()) {
                word += mark;
            }
            continue;
        }
        if (isCommand && startsWithEscape(rest, word))
            rest.remove_prefix(1);
        word += rest.front();
        rest.remove_prefix(1);
    }
    return word;
}

bool isShellOperator(std::string_view word)
{
    return word == "&&" || word == "||" || word == "|" || word == "|&" || word == "&" || word.starts_with('>')
        || word.starts_with("1>") || word.starts_with("2>") || word.starts_with("&>");
}

/// "a = b" is one item.
bool continuesItem(const RecipeWord& last, const RecipeWord& next)
{
    return last.line == next.line && !last.text.starts_with('-')
        && (last.text.ends_with('=') || next.text.starts_with('='));
}

} // namespace

std::vector<RecipeWord> splitRecipe(std::string_view text, bool isCommand, const std::filesystem::path& path)
{
    using enum RecipeWord::Gap;
    const std::string plain = withPlainSpaces(text);
    std::vector<RecipeWord> words;
    RecipeWord::Gap gap = LineBreak;
    size_t line = 0;
    for (std::string_view rest : linesOf(plain)) {
        ++line;
        rest = trimmed(rest);
        if (rest.starts_with("```") && !contains(rest, " ") && !contains(rest, "="))
            continue;
        // A shell shows this before each further line of a command, and an email before each quoted one.
        if (rest.starts_with("> ") || rest.starts_with(">> "))
            rest = trimmed(rest.substr(2));
        bool isContinued = gap == Space;
        for (; !rest.empty() && !rest.starts_with('#'); rest = trimmed(rest)) {
            RecipeWord word{takeWord(rest, isCommand), line, gap};
            const bool endsCommand = word.text.ends_with(';');
            const size_t length = word.text.find_last_not_of("\\^`;") + 1;
            isContinued = length < word.text.size() && !endsCommand;
            word.text.resize(length);
            word.text.erase(0, word.text.find_first_not_of('`'));
            if (isShellOperator(word.text))
                word.gap = End;
            if (!word.text.empty()) {
                gap = Space;
                if (!words.empty() && continuesItem(words.back(), word))
                    words.back().text += word.text;
                else
                    words.push_back(std::move(word));
            }
            gap = endsCommand ? End : gap;
            if (words.size() > kMostRecipeWords)
                failOn(path,
                       fmt::format("it has more than {} words, which is the limit for a recipe", kMostRecipeWords));
        }
        if (gap == Space && !isContinued)
            gap = LineBreak;
    }
    return words;
}

} // namespace tierscope::gguf
