#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace tierscope {

/// A file written under a temporary name in its folder. It takes its real name on commit(), and vanishes otherwise.
class OutputFile {
public:
    /// Reserves all `size` bytes, so that a full disk shows before any work is done. Unwritten bytes are zero.
    OutputFile(std::filesystem::path path, uint64_t size);
    ~OutputFile();
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;

    /// Any thread may write.
    void write(uint64_t offset, const void* bytes, size_t count) const;
    void commit();

private:
    void discard();

    std::filesystem::path m_path;
    std::filesystem::path m_temporary;
    int m_descriptor = -1;
};

void writeWholeFile(const std::filesystem::path& path, std::string_view bytes);

/// Throws as writing the file would, so that long work need not find out at its end.
inline void checkWritable(const std::filesystem::path& path)
{
    const OutputFile trial(path, 0);
}

/// For this folder's file classes. `path` is for the error.
void writeAt(int descriptor, const std::filesystem::path& path, uint64_t offset, const void* bytes, size_t count);
[[noreturn]] void failToWrite(const std::filesystem::path& path, int code);

/// True if anything has this name, a dangling link included.
bool nameIsTaken(const std::filesystem::path& path);
/// True if this is a file that is not empty.
bool holdsAnything(const std::filesystem::path& path);

} // namespace tierscope
