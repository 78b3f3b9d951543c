#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>

namespace tierscope {

using Json = nlohmann::ordered_json;

/// Reads JSON as editors save it: with a byte order mark, as UTF-16, or with comments.
/// Objects come back sorted by key, which keeps large ones fast. A fault is an Error that gives the line.
nlohmann::json readJsonFile(const std::filesystem::path& path);

/// Indented, with a final newline. Bytes that are not UTF-8 are replaced.
std::string jsonText(const Json& json);

} // namespace tierscope
