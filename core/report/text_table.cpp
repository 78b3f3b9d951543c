#include "report/text_table.h"
#include "base/text.h"

#include <algorithm>

namespace tierscope {
namespace {

size_t widthOf(std::string_view text)
{
    return static_cast<size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
}

} // namespace

std::string alignedTable(const std::vector<TextRow>& rows, std::string_view alignment)
{
    std::vector<size_t> widths;
    for (const TextRow& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], widthOf(row[column]));
    }
    std::string text;
    for (const TextRow& row : rows) {
        const size_t start = text.size();
        for (size_t column = 0; column < row.size(); ++column) {
            const size_t padding = widths[column] - widthOf(row[column]);
            const bool left = alignment[std::min(column, alignment.size() - 1)] == 'l';
            text.append(left ? 0 : padding, ' ').append(row[column]).append((left ? padding : 0) + 2, ' ');
        }
        while (text.size() > start && text.back() == ' ')
            text.pop_back();
        text += '\n';
    }
    return text;
}

std::string markdownLiteral(std::string_view text)
{
    std::string escaped;
    for (const char letter : printable(text)) {
        if (contains("\\`*_[]<>|#&!~$", {&letter, 1}))
            escaped += '\\';
        escaped += letter;
    }
    return escaped;
}

std::string htmlLiteral(std::string_view text)
{
    std::string literal = printable(text);
    for (const auto& [mark, entity] :
         {std::pair("&", "&amp;"), {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}})
        literal = replaced(literal, mark, entity);
    return literal;
}

std::string markdownTable(const std::vector<TextRow>& rows)
{
    std::string text;
    for (const TextRow& row : rows) {
        for (const std::string& cell : row)
            text += "| " + cell + " ";
        text += "|\n";
        for (size_t column = 0; &row == &rows.front() && column < row.size(); ++column)
            text += column + 1 < row.size() ? "|---" : "|---|\n";
    }
    return text;
}

} // namespace tierscope
