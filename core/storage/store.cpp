// Each kind has a folder, and each entry its key's name there. A value is a file of its bytes and then a u64 checksum.
// Any other entry is a folder, with its checksum in a file. The time of an entry's last change is that of its last use.
#include "storage/store.h"

#include "base/bytes.h"
#include "base/text.h"
#include "base/typed_size.h"
#include "platform/file_locks.h"
#include "platform/local_file.h"
#include "platform/native_file.h"
#include "platform/output_file.h"
#include "platform/scratch.h"
#include "platform/system.h"
#include "storage/settings.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <mutex>

namespace tierscope::store {
namespace {

namespace fs = std::filesystem;

constexpr std::array<Usage::Row, 8> kKinds{{{"measurements", "Each tensor's error at each tier"},
                                            {"calibrations", "Finished and unfinished calibrations"},
                                            {"baselines", "The original models' outputs, to score against"},
                                            {"scores", "The scores of a ladder's files, and of sensitivity runs"},
                                            {"outputs", "The checksums of a ladder's files"},
                                            {"shards", "The finished files of interrupted split exports"},
                                            {"hub", "Headers and sampled rows from the Hub"},
                                            {"models", "Downloaded or converted models, ready to run"}}};
constexpr std::string_view kOwnNames = ".tierscope-";
constexpr const char* kChecksumName = ".tierscope-checksum";
constexpr const char* kAdoptedName = "adopted";

std::atomic<int> bypasses = 0;

fs::path folderOf(Kind kind)
{
    return fs::absolute(cacheFolder() / kKinds.at(static_cast<size_t>(kind)).kind);
}

fs::path pathOf(const Key& key)
{
    return folderOf(key.kind()) / key.name();
}

/// Private, since a gated model's weights and the user's texts are theirs alone.
void makeFolderOf(Kind kind)
{
    std::error_code ignored;
    fs::create_directories(cacheFolder(), ignored);
    std::ignore = makePrivateFolder(folderOf(kind));
}

void markUsed(const fs::path& entry)
{
    std::error_code ignored;
    fs::last_write_time(entry, fs::file_time_type::clock::now(), ignored);
}

/// Sorted. Links are not followed.
std::vector<fs::path> filesUnder(const fs::path& folder)
{
    std::vector<fs::path> files;
    std::error_code failure;
    for (fs::recursive_directory_iterator entry(folder, failure), end; !failure && entry != end;
         entry.increment(failure)) {
        if (std::error_code gone; fs::is_regular_file(entry->symlink_status(gone)))
            files.push_back(entry->path());
    }
    std::ranges::sort(files);
    return files;
}

uint64_t bytesOf(const std::vector<fs::path>& files)
{
    uint64_t bytes = 0;
    for (const fs::path& file : files)
        bytes += LocalTree().sizeOf(file).value_or(0);
    return bytes;
}

std::string checksumOfFolder(const fs::path& folder, const Key& key)
{
    uint64_t hash = hashText(key.name());
    for (const fs::path& file : filesUnder(folder)) {
        if (!file.filename().string().starts_with(kOwnNames))
            hash = checksumOf(LocalFile(file), hashText(file.lexically_relative(folder).generic_string(), hash));
    }
    return std::to_string(hash);
}

/// Whatever a damaged entry may say, only files with names of Tierscope's own are found.
std::vector<fs::path> adoptedBy(const fs::path& entry)
try {
    const std::string text = LocalFile(entry / kAdoptedName).head(SIZE_MAX);
    const fs::path start = canBePath(text) ? text : "";
    const std::string name = start.filename().string();
    std::vector<fs::path> files = LocalTree().entriesOf(start.parent_path());
    std::erase_if(files, [&](const fs::path& file) {
        return !name.starts_with(kOwnNames) || !file.filename().string().starts_with(name);
    });
    return files;
} catch (const Error&) {
    return {};
}

struct Listed {
    fs::path path;
    Kind kind;
    uint64_t bytes = 0;
    fs::file_time_type used;
};

std::vector<Listed> listEntries()
{
    std::vector<Listed> entries;
    for (size_t number = 0; number < kKinds.size(); ++number) {
        const auto kind = static_cast<Kind>(number);
        for (const fs::path& path : LocalTree().entriesOf(folderOf(kind))) {
            if (path.filename().string().starts_with(kOwnNames))
                continue;
            std::error_code gone;
            const std::optional<uint64_t> size = LocalTree().sizeOf(path);
            entries.push_back({path, kind,
                               size ? *size : bytesOf(kind == Kind::Shards ? adoptedBy(path) : filesUnder(path)),
                               fs::last_write_time(path, gone)});
        }
    }
    return entries;
}

/// A folder takes its name, gets a holder or is deleted only under this lock.
Descriptor lockKind(Kind kind)
{
    return lockFolder(folderOf(kind), Locking::Wait);
}

/// False if it is in use. The caller holds its kind's lock.
bool removeEntry(const fs::path& entry, Kind kind)
{
    std::error_code failure;
    if (fs::is_directory(entry, failure) && !lockFolder(entry, Locking::Try))
        return false;
    for (const fs::path& file : kind == Kind::Shards ? adoptedBy(entry) : std::vector<fs::path>())
        fs::remove(file, failure);
    fs::remove_all(entry, failure);
    return !failure;
}

bool evict(const fs::path& entry, Kind kind)
{
    const Descriptor guard = lockKind(kind);
    return removeEntry(entry, kind);
}

uint64_t limit()
{
    const std::string size = readSetting(kCacheLimitSetting);
    const std::string what = fmt::format(R"({}: "{}")", printable(settingsPath().string()), kCacheLimitSetting);
    return size.empty() ? kDefaultLimit : parseSize(size, {}, what);
}

/// Damaged settings are for whatever needs them to report.
uint64_t limitOrDefault()
try {
    return limit();
} catch (const Error&) {
    return kDefaultLimit;
}

/// Deletes the entries that were used longest ago. Returns how much may be added before that is due again.
uint64_t trim()
{
    const uint64_t most = limitOrDefault();
    uint64_t total = 0;
    for (const fs::path& scratch : sweepScratchFolders())
        total += bytesOf(filesUnder(scratch));
    // Work that needs much scratch space does not empty the store for it.
    total = std::min(total, most / 2);

    std::vector<Listed> entries = listEntries();
    const auto yesterday = fs::file_time_type::clock::now() - std::chrono::hours(24);
    std::erase_if(entries, [&](const Listed& entry) { return entry.kind == Kind::Shards && entry.used > yesterday; });
    std::ranges::sort(entries, {}, &Listed::used);
    for (const Listed& entry : entries)
        total += entry.bytes;
    // The slack keeps each of many small entries from listing all the others.
    const uint64_t target = total > most ? most - most / 10 : most;
    for (const Listed& entry : entries) {
        if (total > target && evict(entry.path, entry.kind))
            total -= entry.bytes;
    }
    return most - std::min(total, most);
}

/// Trims if this many bytes more may have filled the store. Zero has it look in any case.
void countAdded(uint64_t bytes)
{
    static std::mutex mutex;
    static uint64_t room = 0;
    const std::scoped_lock lock(mutex);
    room = bytes > 0 && bytes <= room ? room - bytes : trim();
}

Folder holding(const fs::path& path)
{
    const auto held = std::make_shared<std::pair<fs::path, Descriptor>>(path, lockFolder(path, Locking::Share));
    return {held, &held->first};
}

/// A model is not copied to another disk, which the user chose for its size.
bool moveIn(const fs::path& filled, const Key& key)
{
    if (!removeEntry(pathOf(key), key.kind()))
        return false;
    std::error_code failure;
    fs::rename(filled, pathOf(key), failure);
    if (failure == std::errc::cross_device_link && key.kind() != Kind::Models) {
        fs::copy(filled, pathOf(key), fs::copy_options::recursive, failure);
        if (failure)
            removeEntry(pathOf(key), key.kind());
    }
    return !failure;
}

} // namespace

std::optional<std::string> load(const Key& key)
try {
    if (isBypassed() || !LocalTree().isFile(pathOf(key)))
        return std::nullopt;
    std::string bytes = LocalFile(pathOf(key)).head(SIZE_MAX);
    const size_t size = bytes.size() - sizeof(uint64_t);
    if (size > bytes.size() || loadValue<uint64_t>(&bytes[size]) != hashBytes(bytes.data(), size, hashText(key.name())))
        return std::nullopt;
    markUsed(pathOf(key));
    bytes.resize(size);
    return bytes;
} catch (const Error&) {
    return std::nullopt;
}

void save(const Key& key, std::string_view bytes)
{
    if (isBypassed())
        return;
    makeFolderOf(key.kind());
    std::string checksum;
    appendValue(checksum, hashText(bytes, hashText(key.name())));
    // The checksum guards against a torn file, so there is no temporary name and no flush.
    std::ofstream(pathOf(key), std::ios::binary) << bytes << checksum;
    countAdded(bytes.size() + checksum.size());
}

Folder find(const Key& key)
try {
    Descriptor guard = isBypassed() ? Descriptor() : lockKind(key.kind());
    if (isBypassed() || !LocalTree().isFolder(pathOf(key)))
        return nullptr;
    Folder folder = holding(pathOf(key));
    guard = {};
    if (LocalFile(*folder / kChecksumName).head(100) != checksumOfFolder(*folder, key))
        return nullptr;
    markUsed(*folder);
    return folder;
} catch (const Error&) {
    return nullptr;
}

Folder make(const Key& key, const std::function<void(const fs::path&)>& fill)
{
    const auto scratch = std::make_shared<std::pair<ScratchFolder, fs::path>>();
    const fs::path& filled = scratch->second = fs::absolute(scratch->first.freshFolder("entry").parent_path());
    fill(filled);
    if (isBypassed() || bytesOf(filesUnder(filled)) > limitOrDefault())
        return {scratch, &filled};
    std::ofstream(filled / kChecksumName, std::ios::binary) << checksumOfFolder(filled, key);
    makeFolderOf(key.kind());
    Descriptor guard = lockKind(key.kind());
    if (!moveIn(filled, key))
        return {scratch, &filled};
    Folder folder = holding(pathOf(key));
    markUsed(*folder);
    guard = {};
    countAdded(0);
    return folder;
}

InputFilePtr open(const Folder& folder, const fs::path& name)
{
    const auto held = std::make_shared<std::pair<Folder, LocalFile>>(folder, *folder / name);
    return {held, &held->second};
}

Folder adopt(const Key& key, const fs::path& start)
{
    makeFolderOf(key.kind());
    const Descriptor guard = lockKind(key.kind());
    std::ignore = makePrivateFolder(pathOf(key));
    Folder folder = holding(pathOf(key));
    std::ofstream(*folder / kAdoptedName, std::ios::binary) << fs::absolute(start).string();
    markUsed(*folder);
    return folder;
}

void erase(const Key& key)
{
    for (const fs::path& entry : LocalTree().entriesOf(folderOf(key.kind()))) {
        if (entry.filename().string().starts_with(key.name()))
            evict(entry, key.kind());
    }
}

bool holds(const fs::path& file)
{
    const fs::path root = realPathOf(cacheFolder());
    const fs::path real = realPathOf(file);
    return isInScratchFolder(real) || (!root.empty() && std::ranges::mismatch(root, real).in1 == root.end());
}

Bypass::Bypass()
{
    ++bypasses;
}

Bypass::~Bypass()
{
    --bypasses;
}

bool isBypassed()
{
    return bypasses > 0;
}

Usage usage()
{
    Usage usage{fs::absolute(cacheFolder()), limit(), 0, {kKinds.begin(), kKinds.end()}};
    usage.rows.push_back({"scratch", "Temporary files of work that is under way"});
    const auto count = [&](Usage::Row& row, uint64_t bytes) {
        ++row.entries;
        row.bytes += bytes;
        usage.bytes += bytes;
    };
    for (const fs::path& scratch : sweepScratchFolders())
        count(usage.rows.back(), bytesOf(filesUnder(scratch)));
    for (const Listed& entry : listEntries())
        count(usage.rows[static_cast<size_t>(entry.kind)], entry.bytes);
    return usage;
}

void clear()
{
    for (const Listed& entry : listEntries())
        evict(entry.path, entry.kind);
    countAdded(0);
}

void setLimit(const std::string& size)
{
    if (!size.empty())
        parseSize(size, {}, "The cache's limit");
    writeSetting(kCacheLimitSetting, size);
    countAdded(0);
}

} // namespace tierscope::store
