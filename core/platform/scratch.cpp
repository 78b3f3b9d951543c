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

std::filesystem::path scratchParent()
{
    const std::string chosen = environmentValue("TIERSCOPE_SCRATCH");
    return chosen.empty() ? cacheFolder() : std::filesystem::absolute(chosen);
}

bool isScratchName(const std::filesystem::path& name)
{
    return name.string().starts_with(kScratchPrefix);
}

/// The caller holds the parent's lock.
std::vector<std::filesystem::path> sweep(const std::filesystem::path& parent)
{
    std::vector<std::filesystem::path> inUse;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(parent, ignored)) {
        if (!isScratchName(entry.path().filename()))
            continue;
        const bool isAbandoned = static_cast<bool>(lockFolder(entry.path(), Locking::Try));
        if (isAbandoned)
            std::filesystem::remove_all(entry.path(), ignored);
        else
            inUse.push_back(entry.path());
    }
    return inUse;
}

} // namespace

std::vector<std::filesystem::path> sweepScratchFolders()
{
    const Descriptor guard = lockFolder(scratchParent(), Locking::Wait);
    return sweep(scratchParent());
}

bool isInScratchFolder(const std::filesystem::path& path)
{
    return std::ranges::any_of(path, isScratchName);
}

ScratchFolder::ScratchFolder()
{
    const auto parent = scratchParent();
    makeFolders(parent);
    // Held until the new folder has its own lock, so that no other sweep takes it.
    const Descriptor guard = lockFolder(parent, Locking::Wait);
    sweep(parent);
    std::random_device random;
    m_path = parent / fmt::format("{}{:08x}{:08x}", kScratchPrefix, random(), random());
    if (const std::error_code failure = makePrivateFolder(m_path))
        failOn(parent, "no scratch folder can be made here: " + whyUnwritable(failure));
    m_lock = lockFolder(m_path, Locking::Wait);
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

} // namespace tierscope
