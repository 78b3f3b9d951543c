#pragma once

#include "base/hash.h"
#include "base/input_file.h"

#include <fmt/format.h>

#include <array>
#include <functional>

/// Everything that Tierscope keeps in order not to work it out again, which users know as the cache. An entry has a key
/// made from all of its inputs, a checksum, and a size that counts towards one limit. One that is damaged is as good as
/// none. Any thread and any process may use it.
namespace tierscope::store {

enum class Kind : uint8_t { Measurements, Calibrations, Baselines, Scores, Outputs, Shards, Hub, Models };

inline constexpr uint64_t kDefaultLimit = 10'000'000'000;

class Key {
public:
    /// The program's version is an input to all.
    template <typename... Inputs>
    explicit Key(Kind kind, const Inputs&... inputs)
        : m_kind(kind)
        , m_name(nameOf(TIERSCOPE_VERSION, inputs...))
    {
    }

    /// One of several that are erased along with this.
    template <typename... Inputs>
    Key part(const Inputs&... inputs) const
    {
        Key key = *this;
        key.m_name += '-' + nameOf(inputs...);
        return key;
    }

    Kind kind() const { return m_kind; }
    /// Hexadecimal digits, and dashes.
    const std::string& name() const { return m_name; }

private:
    template <typename... Inputs>
    static std::string nameOf(const Inputs&... inputs)
    {
        uint64_t hash = 0;
        ((hash = hashText(fmt::to_string(inputs), hash + 1)), ...);
        return fmt::format("{:016x}", hash);
    }

    Kind m_kind;
    std::string m_name;
};

/// For a value that is small enough to hold in memory. One that cannot be written is not kept.
std::optional<std::string> load(const Key& key);
void save(const Key& key, std::string_view bytes);

/// An entry's files, which stay for as long as this is held.
using Folder = std::shared_ptr<const std::filesystem::path>;

/// Null if there is none. All its bytes are read, to check them.
Folder find(const Key& key);
/// Has `fill` write into an empty folder, which then replaces any earlier entry. Where the store is bypassed, or has no
/// room, the files are deleted after their last use.
Folder make(const Key& key, const std::function<void(const std::filesystem::path&)>& fill);
/// The file holds the folder.
InputFilePtr open(const Folder& folder, const std::filesystem::path& name);
/// Counts the files whose paths start so as this entry's, and deletes them with it. It is for files that must be on
/// their destination's disk, and they are spared for a day whatever the limit.
Folder adopt(const Key& key, const std::filesystem::path& start);

/// With its parts, but for those in use.
void erase(const Key& key);
/// Whether the file is the store's, and so may be gone tomorrow.
bool holds(const std::filesystem::path& file);

/// While one lives, nothing is found and nothing is kept.
class Bypass {
public:
    Bypass();
    ~Bypass();
    Bypass(const Bypass&) = delete;
    Bypass& operator=(const Bypass&) = delete;
};
bool isBypassed();

struct Usage {
    struct Row {
        std::string_view kind;
        std::string_view sentence;
        uint64_t entries = 0;
        uint64_t bytes = 0;
    };

    std::filesystem::path folder;
    uint64_t limit = 0;
    uint64_t bytes = 0;
    /// One for each kind, and one for the scratch folders of work that is under way.
    std::vector<Row> rows;
};

Usage usage();
/// Deletes every entry that is not in use.
void clear();
/// Saves the limit, as a size is typed, and trims to it. Empty restores the default.
void setLimit(const std::string& size);

} // namespace tierscope::store
