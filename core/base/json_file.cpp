#include "base/json_file.h"

#include "base/byte_source.h"
#include "base/text.h"

#include <fmt/format.h>

namespace tierscope {

nlohmann::json readJsonFile(const std::filesystem::path& path)
{
    constexpr uint64_t mostBytes = 64'000'000;
    constexpr int mostDepth = 32;
    const InputFile file(path);
    if (file.size() == 0)
        failOn(path, "the file is empty");
    if (file.size() > mostBytes)
        failOn(path,
               fmt::format("at {} this is too large to be one of Tierscope's JSON files", formatBytes(file.size())));
    const std::string text = decodeText(file.head(mostBytes));
    const auto limitDepth = [&](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
        if (depth > mostDepth)
            failOn(path, fmt::format("its JSON is nested more than {} deep", mostDepth));
        return true;
    };
    try {
        return nlohmann::json::parse(text, limitDepth, true, true);
    } catch (const nlohmann::json::parse_error& error) {
        const auto end = text.begin() + static_cast<ptrdiff_t>(std::min(error.byte, text.size()));
        const std::string_view detail = error.what();
        const size_t start = detail.find(" - ");
        const std::string_view cause = start == std::string_view::npos ? "syntax error" : detail.substr(start + 3);
        failOn(path,
               fmt::format("this is not valid JSON at line {} ({})", 1 + std::count(text.begin(), end, '\n'),
                           cause.substr(0, cause.find("; last read"))));
    } catch (const nlohmann::json::out_of_range&) {
        failOn(path, "it holds a number that is out of range");
    }
}

std::string jsonText(const Json& json)
{
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

} // namespace tierscope
