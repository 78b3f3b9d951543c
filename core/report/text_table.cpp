#include "report/text_table.h"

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
        std::string line;
        for (size_t column = 0; column < row.size(); ++column) {
            const std::string padding(widths[column] - widthOf(row[column]), ' ');
            const bool left = alignment[std::min(column, alignment.size() - 1)] == 'l';
            line += (left ? row[column] + padding : padding + row[column]) + "  ";
        }
        text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    }
    return text;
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
