#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tierscope {

struct CsvRow {
    /// Where it starts.
    size_t line = 0;
    std::vector<std::string> fields;
};

/// The rows that are not blank. `firstLine` is the number of the text's first line in the file.
std::vector<CsvRow> parseCsv(std::string_view text, char separator, const std::filesystem::path& path,
                             size_t firstLine);

} // namespace tierscope
