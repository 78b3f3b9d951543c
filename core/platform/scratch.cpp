#include "platform/scratch.h"

#include "base/error.h"
#include "base/text.h"
#include "platform/output_file.h"
#include "platform/system.h"

#include <algorithm>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <vector>

namespace tierscope {
namespace {

constexpr std::string_view kScratchPrefix = "tierscope-scratch-";

/// The lock goes with the process, however that ends. Negative if another holds it.
int lockFolder(const std::filesystem::path& folder, int mode)
{
    const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0 || ::flock(descriptor, mode) == 0)
        return descriptor;
    ::close(descriptor);
    return -1;
}

void sweep(const std::filesystem::path& parent)
{
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(parent, ignored)) {
        if (!entry.path().filename().string().starts_with(kScratchPrefix))
            continue;
        if (const int lock = lockFolder(entry.path(), LOCK_EX | LOCK_NB); lock >= 0) {
            std::filesystem::remove_all(entry.path(), ignored);
            ::close(lock);
        }
    }
}

} // namespace

ScratchFolder::ScratchFolder()
{
    const std::string chosen = environmentValue("TIERSCOPE_SCRATCH");
    const auto parent = chosen.empty() ? cacheFolder() : std::filesystem::absolute(chosen);
    makeFolders(parent);
    // Held until the new folder has its own lock, so that no other sweep takes it.
    const int guard = lockFolder(parent, LOCK_EX);
    sweep(parent);
    std::string name = (parent / kScratchPrefix).string() + "XXXXXX";
    const int failure = ::mkdtemp(name.data()) ? 0 : errno;
    m_path = name;
    m_lock = lockFolder(m_path, LOCK_EX);
    ::close(guard);
    if (failure != 0)
        failOn(parent, "no scratch folder can be made here: " + whyUnwritable(failure));
}

ScratchFolder::~ScratchFolder()
{
    std::error_code ignored;
    std::filesystem::remove_all(m_path, ignored);
    ::close(m_lock);
}

std::filesystem::path ScratchFolder::freshFolder(const char* name) const
{
    std::filesystem::remove_all(m_path / name);
    std::filesystem::create_directory(m_path / name);
    return m_path / name / "";
}

PatchedFile::PatchedFile(std::filesystem::path path)
    : m_path(std::move(path))
    , m_descriptor(::open(m_path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW))
{
    if (m_descriptor < 0)
        failToWrite(m_path, errno);
}

PatchedFile::~PatchedFile()
{
    ::close(m_descriptor);
}

void PatchedFile::write(uint64_t offset, const void* bytes, size_t count) const
{
    writeAt(m_descriptor, m_path, offset, bytes, count);
}

void trimFolder(const std::filesystem::path& folder, std::string_view extension, uint64_t capacity)
{
    std::error_code ignored;
    std::vector<std::pair<std::filesystem::file_time_type, std::filesystem::path>> files;
    for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
        if (entry.path().extension() == extension)
            files.emplace_back(entry.last_write_time(ignored), entry.path());
    }
    std::ranges::sort(files, std::greater());
    uint64_t total = 0;
    for (const auto& [time, path] : files) {
        const uint64_t size = std::filesystem::file_size(path, ignored);
        total += ignored ? 0 : size;
        if (total > capacity)
            std::filesystem::remove(path, ignored);
    }
}

} // namespace tierscope
