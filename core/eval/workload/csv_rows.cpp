#include "eval/workload/csv_rows.h"

#include "base/error.h"
#include "base/text.h"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>

namespace tierscope {
namespace {

constexpr size_t kMostCsvFields = 4'000'000;

struct CsvCollector {
    std::vector<CsvRow> rows;
    CsvRow open;
    size_t fields = 0;

    static void takeField(void* bytes, size_t count, void* self)
    {
        // Nothing may be thrown through the C parser.
        if (auto& collector = *static_cast<CsvCollector*>(self); ++collector.fields <= kMostCsvFields)
            collector.open.fields.emplace_back(count > 0 ? static_cast<const char*>(bytes) : "", count);
    }

    static void endRow(int /*terminator*/, void* self)
    {
        auto& [rows, open, fields] = *static_cast<CsvCollector*>(self);
        if (!std::ranges::all_of(open.fields, [](const std::string& field) { return trimmed(field).empty(); }))
            rows.push_back(std::move(open));
        open = {};
    }
};

} // namespace

std::vector<CsvRow> parseCsv(std::string_view text, char separator, const std::filesystem::path& path, size_t firstLine)
{
    csv_parser parser{};
    csv_init(&parser, CSV_REPALL_NL);
    const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
    csv_set_delim(&parser, static_cast<unsigned char>(separator));
    CsvCollector collector;
    for (const std::string_view line : linesOf(text)) {
        if (collector.open.line == 0)
            collector.open.line = firstLine;
        const std::string whole = std::string(line) + '\n';
        csv_parse(&parser, whole.data(), whole.size(), CsvCollector::takeField, CsvCollector::endRow, &collector);
        if (collector.fields > kMostCsvFields)
            failOn(path, fmt::format("the table holds more than {} fields, which is the limit", kMostCsvFields));
        ++firstLine;
    }
    if (collector.open.line != 0)
        failOn(path, fmt::format("line {} opens a quote that is never closed", collector.open.line));
    return std::move(collector.rows);
}

} // namespace tierscope
