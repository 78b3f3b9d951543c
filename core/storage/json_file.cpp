#include "storage/json_file.h"

#include "base/text.h"
#include "platform/local_file.h"
#include "platform/output_file.h"

#include <fmt/format.h>

namespace tierscope {

std::string readTextFile(const std::filesystem::path& path)
{
    constexpr uint64_t mostBytes = 64'000'000;
    const LocalFile file(path);
    if (file.size() == 0)
        failOn(path, "the file is empty");
    if (file.size() > mostBytes)
        failOn(path,
               fmt::format("at {} this is too large: the limit for a text file is {}", formatBytes(file.size()),
                           formatBytes(mostBytes)));
    return decodeText(file.head(mostBytes));
}

nlohmann::json parseJson(std::string_view text, const std::filesystem::path& path, size_t firstLine)
{
    constexpr int mostDepth = 32;
    const auto limitDepth = [&](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
        if (depth > mostDepth)
            failOn(path, fmt::format("its JSON is nested more than {} deep", mostDepth));
        return true;
    };
    try {
        return nlohmann::json::parse(text, limitDepth, true, true);
    } catch (const nlohmann::json::parse_error& error) {
        const auto breaks = static_cast<size_t>(std::ranges::count(text.substr(0, error.byte), '\n'));
        const std::string_view detail = error.what();
        const size_t start = detail.find(" - ");
        const std::string_view cause = start == std::string_view::npos ? "syntax error" : detail.substr(start + 3);
        failOn(path,
               fmt::format("this is not valid JSON at line {} ({})", firstLine + breaks,
                           cause.substr(0, cause.find("; last read"))));
    } catch (const nlohmann::json::out_of_range&) {
        failOn(path, "it holds a number that is out of range");
    }
}

nlohmann::json readJsonFile(const std::filesystem::path& path)
{
    return parseJson(readTextFile(path), path);
}

nlohmann::json readVersionedFile(const std::filesystem::path& path, std::string_view format, int version,
                                 std::string_view noun)
{
    nlohmann::json root = readJsonFile(path);
    if (!root.is_object() || root.value("format", nlohmann::json()) != format)
        failOn(path, fmt::format(R"(this is not a Tierscope {}: it lacks "format": "{}")", noun, format));
    if (const nlohmann::json found = JsonFields(path).get(root, "version", 0); found != version)
        failOn(path,
               fmt::format("this {} has format version {}, and this Tierscope reads version {}", noun, found.dump(),
                           version));
    return root;
}

void refuseOtherKind(const std::filesystem::path& path, std::string_view format, std::string_view noun)
{
    if (holdsAnything(path)
        && !contains(decodeText(LocalFile(path).head(size_t{1} << 22)), fmt::format("\"{}\"", format)))
        failOn(path, fmt::format("this file exists and is not a {}, so it is not replaced", noun));
}

nlohmann::json JsonFields::get(const nlohmann::json& object, const std::string& key,
                               const nlohmann::json& fallback) const
{
    const auto found = object.find(key);
    if (found == object.end() || found->is_null())
        return fallback;
    if (std::string_view(found->type_name()) != fallback.type_name())
        failOn(
            m_path,
            fmt::format("\"{}\" must be of the JSON type {}, not {}", key, fallback.type_name(), found->type_name()));
    return *found;
}

std::string JsonFields::text(const nlohmann::json& object, const std::string& key, const char* fallback) const
{
    return get(object, key, fallback).get<std::string>();
}

std::filesystem::path JsonFields::path(const nlohmann::json& object, const std::string& key) const
{
    const std::string value = text(object, key);
    if (value.empty())
        return {};
    return (std::filesystem::weakly_canonical(std::filesystem::absolute(m_path)).parent_path() / value)
        .lexically_normal();
}

std::string jsonText(const Json& json)
{
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

} // namespace tierscope
