#include "storage/json_file.h"

#include "base/stop_scope.h"
#include "base/text.h"
#include "platform/local_file.h"
#include "platform/output_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope {
namespace {

/// A line or a value costs many times its bytes once it is read, so the size alone does not bound the memory.
constexpr ptrdiff_t kMostTextLines = 5'000'000;
constexpr size_t kMostJsonValues = 4'000'000;
constexpr int kMostJsonDepth = 32;

/// Finds faults and checks the limits without building anything. The parser's own callback could do so while it
/// builds, but then it searches the whole parent at the end of each object.
class JsonCheck final : public nlohmann::json_sax<nlohmann::json> {
public:
    JsonCheck(std::string_view text, const std::filesystem::path& path, size_t firstLine)
        : m_text(text)
        , m_path(path)
        , m_firstLine(firstLine)
    {
    }

    bool null() override { return count(); }
    bool boolean(bool /*value*/) override { return count(); }
    bool number_integer(number_integer_t /*value*/) override { return count(); }
    bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
    bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
    bool string(string_t& /*value*/) override { return count(); }
    bool binary(binary_t& /*value*/) override { return count(); }
    bool key(string_t& /*key*/) override { return true; }
    bool start_object(size_t /*members*/) override { return descend(); }
    bool start_array(size_t /*items*/) override { return descend(); }
    bool end_object() override { return --m_depth >= 0; }
    bool end_array() override { return --m_depth >= 0; }

    bool parse_error(size_t byte, const std::string& /*token*/, const nlohmann::json::exception& error) override
    {
        const size_t line = m_firstLine + std::max<size_t>(linesOf(m_text.substr(0, byte)).size(), 1) - 1;
        if (dynamic_cast<const nlohmann::json::out_of_range*>(&error))
            failOn(m_path, fmt::format("line {} holds a number that is out of range", line));
        const std::string_view detail = error.what();
        const size_t start = detail.find(" - ");
        const std::string_view cause = start == std::string_view::npos ? "syntax error" : detail.substr(start + 3);
        failOn(m_path,
               fmt::format("this is not valid JSON at line {} ({})", line, cause.substr(0, cause.find("; last read"))));
    }

private:
    bool count()
    {
        if (++m_values > kMostJsonValues)
            failOn(m_path, fmt::format("its JSON holds more than {} values, which is the limit", kMostJsonValues));
        throwIfStopped(StopScope::current());
        return true;
    }

    bool descend()
    {
        if (++m_depth > kMostJsonDepth + 1)
            failOn(m_path, fmt::format("its JSON is nested more than {} deep", kMostJsonDepth));
        return count();
    }

    std::string_view m_text;
    const std::filesystem::path& m_path;
    size_t m_firstLine;
    size_t m_values = 0;
    int m_depth = 0;
};

} // namespace

std::string readTextFile(const std::filesystem::path& path)
{
    return readText(LocalFile(path));
}

std::string readText(const InputFile& file)
{
    const std::filesystem::path& path = file.location();
    if (file.size() == 0)
        failOn(path, "the file is empty");
    if (file.size() > kMostTextBytes)
        failOn(path,
               fmt::format("at {} this is too large: the limit for a text file is {}", formatBytes(file.size()),
                           formatBytes(kMostTextBytes)));
    std::string text = decodeText(file.head(kMostTextBytes));
    if (std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r')) > kMostTextLines)
        failOn(path, fmt::format("it has more than {} lines, which is the limit for a text file", kMostTextLines));
    if (const size_t stray = text.find('\0'); stray != std::string::npos)
        failAtStrayByte(text, stray, path);
    return text;
}

void failAtStrayByte(std::string_view text, size_t stray, const std::filesystem::path& path)
{
    failOn(
        path,
        fmt::format("line {} is not UTF-8 text, so save the file as UTF-8", linesOf(text.substr(0, stray + 1)).size()));
}

nlohmann::json parseJson(std::string_view text, const std::filesystem::path& path, size_t firstLine)
{
    JsonCheck check(text, path, firstLine);
    nlohmann::json::sax_parse(text, &check, nlohmann::json::input_format_t::json, true, true);
    return nlohmann::json::parse(text, nullptr, true, true);
}

nlohmann::json readJsonFile(const std::filesystem::path& path)
{
    return parseJson(readTextFile(path), path);
}

nlohmann::json readVersionedFile(const std::filesystem::path& path, std::string_view format, int version,
                                 std::string_view noun)
{
    nlohmann::json root = readJsonFile(path);
    if (!root.contains("format") || root["format"] != format)
        failOn(path, fmt::format(R"(this is not a Tierscope {}: it lacks "format": "{}")", noun, format));
    if (!root.contains("version"))
        failOn(path, fmt::format(R"(this {} lacks "version": 1)", noun));
    if (const nlohmann::json found = JsonFields(path).get(root, "version", 0);
        found < 1 || found > version || found != found.get<int>())
        failOn(path,
               fmt::format("this {} has format version {}, and this Tierscope reads up to version {}", noun,
                           found.dump(), version));
    return root;
}

void refuseOtherKind(const std::filesystem::path& path, std::string_view format, std::string_view noun)
{
    if (holdsAnything(path)
        && !contains(decodeText(LocalFile(path).head(size_t{1} << 22)), fmt::format("\"{}\"", format)))
        failOn(path, fmt::format("this file exists and is not a {}, so it is not replaced", noun));
}

const nlohmann::json* JsonFields::find(const nlohmann::json& parent, const std::string& key,
                                       const nlohmann::json& like) const
{
    const auto found = parent.find(key);
    if (found == parent.end() || found->is_null())
        return nullptr;
    if (std::string_view(found->type_name()) != like.type_name())
        failOn(m_path,
               fmt::format("\"{}\" must be of the JSON type {}, not {}", key, like.type_name(), found->type_name()));
    return &*found;
}

nlohmann::json JsonFields::get(const nlohmann::json& object, const std::string& key,
                               const nlohmann::json& fallback) const
{
    const nlohmann::json* found = find(object, key, fallback);
    return found ? *found : fallback;
}

const nlohmann::json& JsonFields::object(const nlohmann::json& parent, const char* key) const
{
    static const nlohmann::json none = nlohmann::json::object();
    const nlohmann::json* found = find(parent, key, none);
    return found ? *found : none;
}

const nlohmann::json& JsonFields::list(const nlohmann::json& parent, const char* key, size_t most) const
{
    static const nlohmann::json none = nlohmann::json::array();
    const nlohmann::json* found = find(parent, key, none);
    if (found && found->size() > most)
        failOn(m_path, fmt::format("\"{}\" has {} items, and the limit is {}", key, found->size(), most));
    return found ? *found : none;
}

void JsonFields::expectKeys(const nlohmann::json& object, std::string_view place,
                            const std::vector<std::string_view>& known)
{
    constexpr size_t mostNamed = 50;
    if (!object.is_object())
        failOn(m_path, fmt::format("{} must be of the JSON type object, not {}", place, object.type_name()));
    for (const auto& member : object.items()) {
        if (std::ranges::count(known, member.key()) > 0 || m_unknownKeys.size() > mostNamed)
            continue;
        std::string remark = m_unknownKeys.size() == mostNamed
            ? "any further unknown keys are passed over too"
            : fmt::format(R"(the unknown key "{}" is passed over; the keys of {} are {})",
                          printable(member.key().substr(0, 200)), place, fmt::join(known, ", "));
        if (std::ranges::count(m_unknownKeys, remark) == 0)
            m_unknownKeys.push_back(std::move(remark));
    }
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

std::vector<std::string> notesOnFile(const std::filesystem::path& path, const Remarks& remarks)
{
    std::vector<std::string> notes;
    for (const std::string& remark : remarks)
        notes.push_back(fmt::format("{}: {}.", printable(path.filename().string()), remark));
    return notes;
}

std::string jsonText(const Json& json)
{
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void writeJsonWithList(std::ostream& out, const Json& object, const char* key, size_t count,
                       const std::function<Json(size_t)>& itemAt)
{
    const std::string start = jsonText(object);
    out << start.substr(0, start.rfind("\n}")) << ",\n  " << Json(key) << ": [";
    for (size_t index = 0; index < count; ++index) {
        throwIfStopped(StopScope::current());
        out << (index == 0 ? "\n    " : ",\n    ")
            << replaced(itemAt(index).dump(2, ' ', false, Json::error_handler_t::replace), "\n", "\n    ");
    }
    out << "\n  ]\n}\n";
}

} // namespace tierscope
