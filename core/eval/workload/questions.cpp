#include "eval/workload/questions.h"

#include "base/error.h"
#include "base/text.h"
#include "eval/workload/csv_rows.h"
#include "storage/json_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <optional>

namespace tierscope {
namespace {

/// Lower case, with a run of anything but letters and digits as one underscore.
std::string slugOf(std::string_view text)
{
    std::string slug;
    for (const char letter : lowerCase(text)) {
        if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || (letter & 0x80) != 0)
            slug += letter;
        else if (!slug.empty() && !slug.ends_with('_'))
            slug += '_';
    }
    return slug.substr(0, slug.find_last_not_of('_') + 1);
}

std::string textOf(const nlohmann::json& value)
{
    if (value.is_null())
        return {};
    return value.is_string() ? value.get<std::string>() : value.dump();
}

/// Turns one row, whichever kind of file it came from, into a question.
class QuestionRow {
public:
    /// `place` is "line 3" or "item 3".
    QuestionRow(const nlohmann::json& row, const std::filesystem::path& path, std::string place)
        : m_row(row)
        , m_path(path)
        , m_place(std::move(place))
    {
    }

    void addTo(QuestionSet& set) const
    {
        if (!m_row.is_object())
            fail("is not an object with a state, a question and options");
        Question question{word("id"), word("key"), required("state"), required("question"), options()};
        question.id = printable(question.id.empty() ? m_place : question.id);
        question.key = question.key.empty() ? slugOf(question.question) : question.key;
        const std::string answer = word(m_row.contains("answer_id") ? "answer_id" : "answer");
        if (answer.empty()) {
            ++set.unlabelled;
            return;
        }
        question.answer = indexOfAnswer(answer, question.options);
        set.questions.push_back(std::move(question));
    }

private:
    [[noreturn]] void fail(std::string_view cause) const { failOn(m_path, fmt::format("{} {}", m_place, cause)); }

    std::string text(const std::string& key) const { return textOf(m_row.value(key, nlohmann::json())); }
    std::string word(const std::string& key) const { return std::string(trimmed(text(key))); }

    std::string required(const char* key) const
    {
        if (word(key).empty())
            fail(fmt::format("has no \"{}\"", key));
        return text(key);
    }

    nlohmann::json split(std::string_view list) const
    {
        const char separator = contains(list, "|") ? '|' : ';';
        nlohmann::json parts = nlohmann::json::array();
        while (!list.empty()) {
            const size_t end = std::min(list.find(separator), list.size());
            if (const std::string_view part = trimmed(list.substr(0, end)); !part.empty())
                parts.push_back(part);
            if (parts.size() > 100 * kMostOptions)
                fail(fmt::format("has far more than {} options", kMostOptions));
            list.remove_prefix(std::min(end + 1, list.size()));
        }
        return parts;
    }

    /// A table has no lists, so it gives JSON in a cell, "Yes|No", or the columns option_1, option_2 and so on.
    nlohmann::json listedOptions() const
    {
        nlohmann::json list = m_row.value("options", nlohmann::json());
        if (list.is_string() && word("options").starts_with('[')) {
            try {
                list = parseJson(word("options"), m_path);
            } catch (const Error&) {
                fail("has \"options\" that are not valid JSON");
            }
        } else if (list.is_string()) {
            list = split(word("options"));
        }
        if (!list.is_array() && !list.is_null())
            fail("must give its \"options\" as a list");
        const nlohmann::json ids = split(word("option_ids"));
        if (!ids.empty() && ids.size() != list.size())
            fail(fmt::format("has {} option ids for {}", ids.size(), countOf(list.size(), "option")));
        for (size_t index = 0; index < ids.size(); ++index)
            list[index] = {{"id", ids[index]}, {"description", list[index]}};
        for (size_t number = 1; number <= kMostOptions + 1; ++number) {
            if (const std::string column = fmt::format("option_{}", number); !word(column).empty())
                list.push_back({{"id", word(column + "_id")}, {"description", word(column)}});
        }
        return list;
    }

    std::vector<Question::Option> options() const
    {
        const nlohmann::json list = listedOptions();
        if (list.size() < 2 || list.size() > kMostOptions)
            fail(fmt::format("has {}, and needs from 2 to {}", countOf(list.size(), "option"), kMostOptions));
        std::vector<Question::Option> options;
        for (const nlohmann::json& item : list) {
            const auto member = [&](const char* key) { return item.contains(key) ? textOf(item[key]) : ""; };
            Question::Option option{std::string(trimmed(member("id"))),
                                    item.is_object() ? member(item.contains("text") ? "text" : "description")
                                                     : textOf(item)};
            if (trimmed(option.description).empty())
                fail(fmt::format("has no \"description\" for option {}", options.size() + 1));
            if (option.id.empty()) {
                // "C", "C++" and "C#" have one slug.
                option.id = slugOf(option.description);
                if (option.id.empty() || std::ranges::count(options, option.id, &Question::Option::id) > 0)
                    option.id = fmt::format("{}_{}", option.id, options.size() + 1);
            }
            if (std::ranges::count(options, option.id, &Question::Option::id) > 0)
                fail(fmt::format("has the option id \"{}\" twice", option.id));
            options.push_back(std::move(option));
        }
        return options;
    }

    /// By id, or failing that by description or letter.
    size_t indexOfAnswer(const std::string& answer, const std::vector<Question::Option>& options) const
    {
        // Of "-1|0|1", the answer 1 is the last, although the first has that for its slug.
        for (size_t index = 0; index < options.size(); ++index) {
            if (options[index].description == answer && options[index].id.starts_with(slugOf(answer)))
                return index;
        }
        std::vector<std::string> ids;
        std::optional<size_t> loose;
        for (const auto& [id, description] : options) {
            if (id == answer)
                return ids.size();
            if (!loose && (equalsIgnoringCase(id, answer) || equalsIgnoringCase(trimmed(description), answer)))
                loose = ids.size();
            ids.push_back(id);
        }
        if (const auto letter = static_cast<size_t>(lowerCase(answer)[0] - 'a');
            answer.size() == 1 && letter < ids.size())
            return loose.value_or(letter);
        if (!loose)
            fail(fmt::format("has the answer \"{}\", which is none of its options ({})", answer, fmt::join(ids, ", ")));
        return *loose;
    }

    const nlohmann::json& m_row;
    const std::filesystem::path& m_path;
    std::string m_place;
};

void addJsonRows(const nlohmann::json& rows, const std::filesystem::path& path, QuestionSet& set)
{
    for (size_t index = 0; index < rows.size(); ++index)
        QuestionRow(rows[index], path, fmt::format("item {}", index + 1)).addTo(set);
}

/// One object over many lines is a row, or wraps the list of them.
void addJsonDocument(const nlohmann::json& root, const std::filesystem::path& path, const std::string& place,
                     QuestionSet& set)
{
    for (const char* key : {"decisions", "data", "rows", "examples", "questions"}) {
        if (root.contains(key) && root[key].is_array())
            return addJsonRows(root[key], path, set);
    }
    root.is_array() ? addJsonRows(root, path, set) : QuestionRow(root, path, place).addTo(set);
}

void addCsvRows(std::string_view text, const std::filesystem::path& path, QuestionSet& set)
{
    // Spreadsheets put titles, or a line that names the separator, above the header.
    const std::vector<std::string_view> lines = linesOf(text);
    const auto header = std::ranges::find_if(lines, [](std::string_view line) {
        const std::string lower = lowerCase(line);
        return contains(lower, "state") && contains(lower, "question") && contains(lower, "option");
    });
    if (header == lines.end())
        failOn(path, "this is neither JSON nor a table with the columns state, question and options");
    const char separator =
        std::ranges::max({',', ';', '\t', '|'}, {}, [&](char each) { return std::ranges::count(*header, each); });
    const std::vector<CsvRow> rows = parseCsv(text.substr(static_cast<size_t>(header->data() - text.data())), separator,
                                              path, static_cast<size_t>(header - lines.begin()) + 1);
    const std::vector<std::string>& names = rows.front().fields;
    for (const auto& [line, fields] : std::span(rows).subspan(1)) {
        nlohmann::json row = nlohmann::json::object();
        for (size_t column = 0; column < fields.size(); ++column) {
            if (column < names.size())
                row[slugOf(names[column])] = trimmed(fields[column]);
            else if (!trimmed(fields[column]).empty())
                failOn(
                    path,
                    fmt::format("line {} has more fields than the header: quote any that holds '{}'", line, separator));
        }
        QuestionRow(row, path, fmt::format("line {}", line)).addTo(set);
    }
}

} // namespace

QuestionSet parseQuestions(std::string_view text, const std::filesystem::path& path)
{
    // Questions that a chat model wrote often arrive in a Markdown fence. Its line break stays, to keep the numbering.
    if (const size_t end = text.rfind("```"); trimmed(text).starts_with("```") && end > text.find('\n'))
        text = text.substr(0, end).substr(text.find('\n'));
    QuestionSet set;
    const std::vector<std::string_view> lines = linesOf(text);
    const auto isData = [](std::string_view line) {
        return !trimmed(line).empty() && !trimmed(line).starts_with('#') && !trimmed(line).starts_with("//");
    };
    const auto first = std::ranges::find_if(lines, isData);
    const std::string_view start = first == lines.end() ? "" : trimmed(*first);
    if (start.starts_with('[') || (start.starts_with('{') && !contains(start, "}") && trimmed(text).ends_with('}'))) {
        addJsonDocument(parseJson(text, path), path, "the row", set);
    } else if (start.starts_with('{')) {
        for (size_t index = 0; index < lines.size(); ++index) {
            if (isData(lines[index]))
                addJsonDocument(parseJson(lines[index], path, index + 1), path, fmt::format("line {}", index + 1), set);
        }
    } else {
        addCsvRows(text, path, set);
    }
    if (set.questions.empty())
        failOn(path, set.unlabelled > 0 ? "no row has an \"answer_id\" to score against" : "it holds no questions");
    return set;
}

} // namespace tierscope
