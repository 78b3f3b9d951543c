#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>

namespace tierscope {

class InputFile;

using Json = nlohmann::ordered_json;

inline constexpr uint64_t kMostTextBytes = 64'000'000;

/// A text file as UTF-8, whichever byte order mark it was saved with. An empty or a huge one is an Error.
std::string readText(const InputFile& file);
std::string readTextFile(const std::filesystem::path& path);
[[noreturn]] void failAtStrayByte(std::string_view text, size_t stray, const std::filesystem::path& path);

/// What there is to say of a file that was read all the same, as clauses that are fit to print.
using Remarks = std::vector<std::string>;
/// Each as a sentence that names the file.
std::vector<std::string> notesOnFile(const std::filesystem::path& path, const Remarks& remarks);

/// Parses JSON, comments included, that starts at this line of the file. A fault is an Error that gives the line.
/// Objects come back sorted by key, which keeps large ones fast.
nlohmann::json parseJson(std::string_view text, const std::filesystem::path& path, size_t firstLine = 1);
nlohmann::json readJsonFile(const std::filesystem::path& path);

/// Reads one of Tierscope's own files, and checks its "format" and that its "version" is no later. `noun` is what the
/// user calls it.
nlohmann::json readVersionedFile(const std::filesystem::path& path, std::string_view format, int version,
                                 std::string_view noun);

/// Throws if the path holds anything but an earlier file of this format, which is all that may be replaced unasked.
void refuseOtherKind(const std::filesystem::path& path, std::string_view format, std::string_view noun);

/// Reads the members of a file's objects, and names the file where one has the wrong type.
class JsonFields {
public:
    explicit JsonFields(std::filesystem::path path)
        : m_path(std::move(path))
    {
    }

    /// The member, or `fallback` if it is absent or null. A member of another type than the fallback is an error.
    nlohmann::json get(const nlohmann::json& object, const std::string& key, const nlohmann::json& fallback) const;
    /// As get(), without a copy. An absent one is empty.
    const nlohmann::json& object(const nlohmann::json& parent, const char* key) const;
    const nlohmann::json& list(const nlohmann::json& parent, const char* key, size_t most = SIZE_MAX) const;
    std::string text(const nlohmann::json& object, const std::string& key, const char* fallback = "") const;
    /// Resolved against the file's folder.
    std::filesystem::path path(const nlohmann::json& object, const std::string& key) const;

    /// Notes any other key of the object. `place` is what the user calls it, such as "a rule".
    void expectKeys(const nlohmann::json& object, std::string_view place, const std::vector<std::string_view>& known);
    const Remarks& unknownKeys() const { return m_unknownKeys; }

private:
    const nlohmann::json* find(const nlohmann::json& parent, const std::string& key, const nlohmann::json& like) const;

    std::filesystem::path m_path;
    Remarks m_unknownKeys;
};

/// Indented, with a final newline. Bytes that are not UTF-8 are replaced.
std::string jsonText(const Json& json);
/// The same for an object with one more member: a list that would take gigabytes as one tree.
void writeJsonWithList(std::ostream& out, const Json& object, const char* key, size_t count,
                       const std::function<Json(size_t)>& itemAt);

} // namespace tierscope
