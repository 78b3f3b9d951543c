#include "gguf/presets/recipe_file.h"

#include "base/error.h"
#include "base/text.h"
#include "base/typography.h"
#include "gguf/presets/recipe_words.h"
#include "storage/json_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope::gguf {
namespace {

using RecipeWords = std::span<const RecipeWord>;

struct QuantizeFlag {
    std::string_view name;
    bool takesValue = false;
    /// Empty for one that is honoured.
    std::string_view whyPassedOver;
};

/// The flags of llama-quantize 1.0.0.
constexpr std::array<QuantizeFlag, 16> kQuantizeFlags{{
    {"tensor-type", true},
    {"tensor-type-file", true},
    {"token-embedding-type", true},
    {"output-tensor-type", true},
    {"imatrix", true},
    {"leave-output-tensor"},
    {"pure"},
    {"allow-requantize", false, "Tierscope needs no leave to requantise"},
    {"include-weights", true, "an importance matrix is used for all the tensors that it covers"},
    {"exclude-weights", true, "an importance matrix is used for all the tensors that it covers"},
    {"prune-layers", true, "Tierscope keeps every layer"},
    {"override-kv", true, "Tierscope copies the metadata as it is"},
    {"keep-split", false, "an export is split by a size, not as its source is"},
    {"max-buffer-size", true, "it changes no tensor"},
    {"dry-run", false, "it changes no tensor"},
    {"help", false, "it changes no tensor"},
}};

/// A web page makes one long dash of two hyphens, so one dash is as good as two.
const QuantizeFlag* findQuantizeFlag(std::string_view word)
{
    std::string name = lowerCase(withPlainMarks(word.substr(0, std::min<size_t>(word.find('='), 100))));
    if (!name.starts_with('-'))
        return nullptr;
    name.erase(0, name.find_first_not_of('-'));
    std::ranges::replace(name, '_', '-');
    const auto* found = std::ranges::find(kQuantizeFlags, name, &QuantizeFlag::name);
    return found == kQuantizeFlags.end() ? nullptr : found;
}

bool startsWithDash(const RecipeWord& word)
{
    return withPlainMarks(word.text.substr(0, 3)).starts_with('-');
}

bool isQuantizeFlag(const RecipeWord& word)
{
    return findQuantizeFlag(word.text) || word.text.starts_with("--");
}

/// It was called "quantize" once, and is "llama quantize" and a container's "--quantize" too.
bool isQuantizeProgram(const RecipeWord& word)
{
    const std::string name = lowerCase(withPlainMarks(word.text.substr(word.text.find_last_of("/\\>$!") + 1)));
    return !contains(name, "=")
        && (name.starts_with("llama-quantize") || name == "quantize" || name == "quantize.exe" || name == "--quantize");
}

bool isNumber(const RecipeWord& word)
{
    return word.text.find_first_not_of("0123456789") == std::string::npos;
}

std::string asTyped(RecipeWords words)
{
    constexpr size_t mostBytes = 300;
    std::string text;
    for (size_t at = 0; at < words.size() && text.size() <= mostBytes; ++at)
        text += (at > 0 ? " " : "") + words[at].text;
    return '"' + printable(text.substr(0, mostBytes)) + (text.size() > mostBytes ? "…\"" : "\"");
}

class RecipeParser {
public:
    RecipeParser(const std::filesystem::path& path, const FileFinder& find)
        : m_find(find)
        , m_recipe{.paths = {path}}
    {
    }

    RecipeFile take() { return std::move(m_recipe); }

    void readItems(RecipeWords words)
    {
        for (const RecipeWord& word : words)
            addItems(word, m_recipe.paths.size() - 1);
    }

    /// Reads from the word after the program's name, and returns how many words are the command's. Without a program,
    /// items may stand among the flags.
    size_t readCommand(RecipeWords words, bool hasProgram)
    {
        std::vector<RecipeWord> operands;
        bool hasType = false;
        size_t at = 0;
        for (; at < words.size(); ++at) {
            const RecipeWord& word = words[at];
            const bool mayEnd = word.gap == RecipeWord::Gap::LineBreak && !isQuantizeFlag(word);
            if (hasProgram && (word.gap == RecipeWord::Gap::End || (mayEnd && (hasType || isQuantizeProgram(word)))))
                break;
            if (const QuantizeFlag* flag = findQuantizeFlag(word.text)) {
                at += readFlag(*flag, words.subspan(at)) - 1;
            } else if (startsWithDash(word)) {
                // Its value, if it has one, cannot be told from the operands, unless it is a number.
                const size_t count = at + 1 < words.size() && isNumber(words[at + 1]) ? 2 : 1;
                passOver(words.subspan(at, count), "llama-quantize has no such option");
                at += count - 1;
            } else if (contains(word.text, "=") && !hasProgram) {
                addItems(word, 0);
            } else {
                hasType |= findCommandType(word.text).has_value();
                operands.push_back(word);
            }
        }
        readOperands(operands);
        return at;
    }

    /// Other commands, and prose. A prompt means nothing, so it goes unsaid.
    void passOverOthers(RecipeWords words, bool leadsToProgram)
    {
        while (!words.empty()) {
            const auto end = std::find_if(words.begin() + 1, words.end(),
                                          [](const RecipeWord& word) { return word.gap != RecipeWord::Gap::Space; });
            RecipeWords statement(words.begin(), end);
            words = {end, words.end()};
            if (words.empty() && leadsToProgram && statement.back().text == "llama")
                statement = statement.first(statement.size() - 1);
            if (!statement.empty() && !(words.empty() && leadsToProgram && endsPrompt(statement.back().text)))
                passOver(statement, "it is no part of the llama-quantize command that is used");
        }
    }

    bool decidesAnything() const
    {
        return !m_recipe.items.empty() || m_recipe.type || m_recipe.embedding || m_recipe.output
            || m_recipe.leavesOutput;
    }

private:
    static bool endsPrompt(std::string_view word)
    {
        return contains("$%>#&!", word.substr(word.size() - 1)) || word == "❯" || word == "➜";
    }

    void passOver(RecipeWords words, std::string_view why)
    {
        constexpr size_t mostRemarks = 200;
        if (m_recipe.remarks.size() < mostRemarks)
            m_recipe.remarks.push_back(
                fmt::format("{} on line {} is passed over, since {}", asTyped(words), words.front().line, why));
        else if (m_recipe.remarks.size() == mostRemarks)
            m_recipe.remarks.emplace_back("more words are passed over than can be named");
    }

    const Tier* typeNamed(const std::string& name, size_t file, size_t line) const
    {
        const Tier* tier = ggufFormat().findTier(trimmed(name));
        if (!tier)
            failOn(m_recipe.paths[file],
                   fmt::format("line {} names \"{}\", which is not a tensor type such as q4_K or q8_0", line, name));
        return tier;
    }

    /// A word may be a list, as in "a=q4_0,b=q8_0". A comma anywhere but after a type is a pattern's.
    void addItems(const RecipeWord& word, size_t file)
    {
        const std::string text = withPlainMarks(word.text);
        size_t start = 0;
        for (size_t equals = text.find('='); equals != std::string::npos; equals = text.find('=', equals + 1)) {
            const size_t end = text.find_first_of(",; =", equals + 1);
            if (end == std::string::npos || text[end] == '='
                || !ggufFormat().findTier(std::string_view(text).substr(equals + 1, end - equals - 1)))
                continue;
            addItem(text.substr(start, end - start), file, word.line);
            start = std::min(text.find_first_not_of(",; ", end), text.size());
        }
        if (start < text.size())
            addItem(text.substr(start), file, word.line);
    }

    void addItem(const std::string& text, size_t file, size_t line)
    {
        const size_t equals = text.rfind('=');
        if (equals == std::string::npos || trimmed(text.substr(0, equals)).empty())
            failOn(m_recipe.paths[file],
                   fmt::format("line {} has \"{}\", which is not of the form PATTERN=TYPE", line, text));
        if (m_recipe.items.size() == kMostRecipeWords)
            failOn(m_recipe.paths[0], fmt::format("it has more than {} items, which is the limit", kMostRecipeWords));
        m_recipe.items.push_back({text, lowerCase(trimmed(text.substr(0, equals))),
                                  typeNamed(text.substr(equals + 1), file, line), file, line});
    }

    /// Returns how many words it took.
    size_t readFlag(const QuantizeFlag& flag, RecipeWords words)
    {
        const size_t equals = words[0].text.find('=');
        const size_t count = flag.takesValue && equals == std::string::npos ? 2 : 1;
        if (count == 2 && (words.size() < 2 || findQuantizeFlag(words[1].text)))
            failOn(m_recipe.paths[0], fmt::format("line {} has --{} with no value after it", words[0].line, flag.name));
        words = words.first(count);
        const RecipeWord value{count == 2 ? words[1].text : words[0].text.substr(equals + 1), words.back().line};
        if (!flag.whyPassedOver.empty())
            passOver(words, flag.whyPassedOver);
        else if (value.text.empty() || (!flag.takesValue && equals != std::string::npos))
            passOver(words, flag.takesValue ? "its value is empty" : "that option takes no value");
        else if (flag.name == "tensor-type")
            addItems(value, 0);
        else if (flag.name == "token-embedding-type")
            m_recipe.embedding = typeNamed(value.text, 0, value.line);
        else if (flag.name == "output-tensor-type")
            m_recipe.output = typeNamed(value.text, 0, value.line);
        else if (flag.takesValue)
            readFileFlag(flag, words, m_find(value.text));
        else
            (flag.name == "pure" ? m_recipe.isPure : m_recipe.leavesOutput) = true;
        return count;
    }

    void readFileFlag(const QuantizeFlag& flag, RecipeWords words, const std::filesystem::path& file)
    {
        if (file.empty()) {
            passOver(words, "there is no such file beside the recipe or the model, or in the working folder");
        } else if (flag.name == "imatrix") {
            m_recipe.importance = file;
        } else {
            m_recipe.paths.push_back(file);
            readItems(splitRecipe(readTextFile(file), false, file));
        }
    }

    /// INPUT [OUTPUT] TYPE [THREADS], of which a paste may lack any.
    void readOperands(RecipeWords operands)
    {
        size_t type = operands.size();
        for (size_t at = 0; at < operands.size(); ++at) {
            // A number is the type only where nothing else can be: after an unknown type it is the thread count.
            const bool isFirstNumber =
                at > 0 && at <= 2 && type == operands.size() && (at == 1 || contains(operands[at - 1].text, "."));
            if (findCommandType(operands[at].text) && (!isNumber(operands[at]) || isFirstNumber))
                type = at;
        }
        if (type == operands.size()) {
            if (!operands.empty())
                passOver(operands, "none of those words is a type of llama-quantize's, such as Q4_K_M");
            return;
        }
        m_recipe.type = findCommandType(operands[type].text);
        const size_t files = std::min<size_t>(type, 2);
        const size_t threads = type + 1 < operands.size() && isNumber(operands[type + 1]) ? 1 : 0;
        if (files > 0)
            passOver(operands.subspan(type - files, files), "a recipe names neither the model nor the output");
        if (threads > 0)
            passOver(operands.subspan(type + 1, 1), "a thread count changes no tensor");
        for (const RecipeWords rest : {operands.first(type - files), operands.subspan(type + 1 + threads)}) {
            for (const RecipeWord& word : rest)
                passOver({&word, 1}, "llama-quantize takes no such word there");
        }
    }

    const FileFinder& m_find;
    RecipeFile m_recipe;
};

/// Of a script, the first command that decides anything is used.
RecipeFile readCommands(RecipeWords words, const std::filesystem::path& path, const FileFinder& find)
{
    std::string firstRemarks;
    auto program = std::ranges::find_if(words, isQuantizeProgram);
    const bool hasProgram = program != words.end();
    do {
        RecipeParser parser(path, find);
        const RecipeWords rest = hasProgram ? RecipeWords(program + 1, words.end()) : words;
        const RecipeWords after = rest.subspan(parser.readCommand(rest, hasProgram));
        if (parser.decidesAnything()) {
            if (hasProgram)
                parser.passOverOthers({words.begin(), program}, true);
            parser.passOverOthers(after, false);
            return parser.take();
        }
        if (const Remarks remarks = parser.take().remarks; firstRemarks.empty() && !remarks.empty())
            firstRemarks = fmt::format(": {}", fmt::join(remarks, "; "));
        program = std::ranges::find_if(after, isQuantizeProgram);
    } while (program != words.end());
    failOn(path, "it holds no type and no item of the form PATTERN=TYPE" + firstRemarks);
}

} // namespace

RecipeFile readRecipeFile(const std::filesystem::path& path, const FileFinder& find)
{
    std::string text = readTextFile(path);
    std::vector<RecipeWord> words = splitRecipe(text, false, path);
    // Root's prompt looks like a comment.
    if (const size_t prompt = text.find_first_not_of(" \t\r\n");
        text.substr(prompt == std::string::npos ? 0 : prompt, 1) == "#"
        && std::ranges::none_of(words, isQuantizeProgram) && (words.empty() || isQuantizeFlag(words.front()))) {
        const std::vector<RecipeWord> all = splitRecipe(text.substr(prompt + 1), false, path);
        if (!all.empty() && isQuantizeProgram(all.front())) {
            text[prompt] = ' ';
            words = all;
        }
    }
    if (std::ranges::any_of(words, isQuantizeProgram) || std::ranges::any_of(words, isQuantizeFlag))
        return readCommands(splitRecipe(text, true, path), path, find);
    if (words.empty())
        failOn(path, "it holds no item of the form PATTERN=TYPE");
    RecipeParser parser(path, find);
    parser.readItems(words);
    return parser.take();
}

} // namespace tierscope::gguf
