#pragma once

#include "platform/descriptor.h"

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tierscope {

/// Files written under temporary names. They all take their real names on commit(), and vanish otherwise.
/// A symbolic link is written through, and a file that is replaced hands on its owner and mode. Adding a file clears
/// its folder of what killed runs left. However many files there are, only a few are held open.
class OutputSet {
public:
    /// Whether any of its files will be set aside.
    explicit OutputSet(bool setsAside = false);
    ~OutputSet();
    OutputSet(const OutputSet&) = delete;
    OutputSet& operator=(const OutputSet&) = delete;

    /// Reserves all `size` bytes, so that a full disk shows before any work is done. Unwritten bytes are zero.
    /// If there is a file `accessLike`, its owner and mode are taken instead. Returns the file's number, from 0.
    size_t add(const std::filesystem::path& path, uint64_t size, const std::filesystem::path& accessLike = {});
    /// As add(), for a file that an earlier set has set aside under this name.
    size_t adopt(const std::filesystem::path& path, const std::filesystem::path& setAsideAs);
    /// Where its bytes are for now.
    const std::filesystem::path& temporaryOf(size_t file) const;
    /// Gives a complete file another temporary name in the same folder, under which it outlasts a set that is never
    /// committed.
    void setAside(size_t file, const std::filesystem::path& name);
    /// Any thread may write, once all files are added.
    void write(size_t file, uint64_t offset, const void* bytes, size_t count) const;
    /// The first file comes last, so that it never refers to others that are not there.
    void commit();
    /// What the user should know, a sentence each.
    std::vector<std::string> notes() const;

private:
    struct PendingFile;
    struct State;

    PendingFile& addPending(const std::filesystem::path& path, const std::filesystem::path& accessLike);

    std::unique_ptr<State> m_state;
};

/// An OutputSet of one.
class OutputFile {
public:
    OutputFile(const std::filesystem::path& path, uint64_t size, const std::filesystem::path& accessLike = {})
    {
        m_set.add(path, size, accessLike);
    }

    void write(uint64_t offset, const void* bytes, size_t count) const { m_set.write(0, offset, bytes, count); }
    void commit() { m_set.commit(); }

private:
    OutputSet m_set;
};

void writeWholeFile(const std::filesystem::path& path, std::string_view bytes);

/// Throws as writing the file would, so that long work need not find out at its end.
inline void checkWritable(const std::filesystem::path& path)
{
    const OutputFile trial(path, 0);
}

/// Makes the folder and those above it, where they are missing.
void makeFolders(const std::filesystem::path& folder);

/// For this folder's file classes. `path` is for the error.
void writeAt(const Descriptor& file, const std::filesystem::path& path, uint64_t offset, const void* bytes,
             size_t count);
[[noreturn]] void failToWrite(const std::filesystem::path& path, std::error_code code);
/// Why nothing can be made in a folder.
std::string whyUnwritable(std::error_code code);

/// True if anything has this name, a dangling link included.
bool nameIsTaken(const std::filesystem::path& path);
/// True if this is a file that is not empty.
bool holdsAnything(const std::filesystem::path& path);

} // namespace tierscope
