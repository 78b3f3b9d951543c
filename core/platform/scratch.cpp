#include "platform/scratch.h"

#include "base/error.h"
#include "base/text.h"
#include "platform/file_locks.h"
#include "platform/native_file.h"
#include "platform/output_file.h"
#include "platform/system.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <vector>

namespace tierscope {
namespace {

constexpr std::string_view kScratchPrefix = "tierscope-scratch-";

void sweep(const std::filesystem::path& parent)
{
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(parent, ignored)) {
        const bool isAbandoned =
            entry.path().filename().string().starts_with(kScratchPrefix) && lockFolder(entry.path(), Waiting::No);
        if (isAbandoned)
            std::filesystem::remove_all(entry.path(), ignored);
    }
}

} // namespace

ScratchFolder::ScratchFolder()
{
    const std::string chosen = environmentValue("TIERSCOPE_SCRATCH");
    const auto parent = chosen.empty() ? cacheFolder() : std::filesystem::absolute(chosen);
    makeFolders(parent);
    // Held until the new folder has its own lock, so that no other sweep takes it.
    const Descriptor guard = lockFolder(parent, Waiting::Yes);
    sweep(parent);
    std::random_device random;
    m_path = parent / fmt::format("{}{:08x}{:08x}", kScratchPrefix, random(), random());
    if (const std::error_code failure = makePrivateFolder(m_path))
        failOn(parent, "no scratch folder can be made here: " + whyUnwritable(failure));
    m_lock = lockFolder(m_path, Waiting::Yes);
}

ScratchFolder::~ScratchFolder()
{
    // Windows removes no folder while it is locked.
    m_lock = {};
    std::error_code ignored;
    std::filesystem::remove_all(m_path, ignored);
}

std::filesystem::path ScratchFolder::freshFolder(const char* name) const
{
    std::filesystem::remove_all(m_path / name);
    std::filesystem::create_directory(m_path / name);
    return m_path / name / "";
}

PatchedFile::PatchedFile(std::filesystem::path path)
    : m_path(std::move(path))
{
    auto [file, failure] = openForWriting(m_path);
    if (failure)
        failToWrite(m_path, failure);
    m_file = std::move(file);
}

void PatchedFile::write(uint64_t offset, const void* bytes, size_t count) const
{
    writeAt(m_file, m_path, offset, bytes, count);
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
