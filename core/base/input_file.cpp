#include "base/input_file.h"

#include "base/hash.h"
#include "base/stop_scope.h"
#include "base/text.h"

#include <algorithm>

namespace tierscope {

std::string InputFile::name() const
{
    return printable(m_location.filename().string());
}

void InputFile::read(uint64_t offset, size_t count, void* out, Access access) const
{
    throwIfStopped(StopScope::current());
    (m_hasCopy ? *m_copy : *this).fetch(offset, count, out, access);
}

void InputFile::readFrom(InputFilePtr copy) const
{
    std::call_once(m_copying, [&] {
        m_copy = std::move(copy);
        m_hasCopy = true;
    });
}

WholeRead::WholeRead(std::vector<InputFilePtr> files)
    : m_files(std::move(files))
{
    for (const InputFilePtr& file : m_files)
        file->setWholeRead(true);
}

WholeRead::~WholeRead()
{
    for (const InputFilePtr& file : m_files)
        file->setWholeRead(false);
}

void WholeRead::verify() const
{
    for (const InputFilePtr& file : m_files)
        file->finishWholeRead();
}

std::string InputFile::head(size_t count) const
{
    std::string bytes(std::min<uint64_t>(count, size()), '\0');
    read(0, bytes.size(), bytes.data(), Access::Header);
    return bytes;
}

uint64_t checksumOf(const ByteSource& file, uint64_t seed)
{
    std::vector<char> block(std::min<uint64_t>(file.size(), 1 << 20));
    for (uint64_t at = 0; at < file.size(); at += block.size()) {
        const size_t count = std::min<uint64_t>(block.size(), file.size() - at);
        file.read(at, count, block.data(), Access::Streamed);
        seed = hashBytes(block.data(), count, seed);
    }
    return seed;
}

uint64_t totalSize(const std::vector<InputFilePtr>& files)
{
    uint64_t total = 0;
    for (const InputFilePtr& file : files)
        total += file->size();
    return total;
}

bool isAnyRemote(const std::vector<InputFilePtr>& files)
{
    return std::ranges::any_of(files, [](const InputFilePtr& file) { return file->fetchedBytes().has_value(); });
}

} // namespace tierscope
