#pragma once

#include "platform/descriptor.h"

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

/// The calls on files that differ from system to system. They report failures, and throw none.
namespace tierscope {

struct OpenedFile {
    Descriptor descriptor;
    std::error_code failure;
};

struct FileState {
    std::filesystem::file_type type = std::filesystem::file_type::none;
    uint64_t size = 0;
    int64_t modified = 0;
    /// Another for another file, and after any edit.
    std::string identity;
};

struct Transferred {
    size_t count = 0;
    std::error_code failure;
};

/// Opens a folder or a pipe too, without waiting.
OpenedFile openForReading(const std::filesystem::path& path);
/// Opens a file that exists, and never through a link.
OpenedFile openForWriting(const std::filesystem::path& path);
/// Fails if the name is taken. Unless `accessLike` is empty, the file gets that one's owner, mode and access list, as
/// far as this user may give them, and is at no time open to anyone whom that one shuts out.
OpenedFile createFile(const std::filesystem::path& path, const std::filesystem::path& accessLike);
OpenedFile duplicate(const Descriptor& file);
uint64_t mostOpenFiles();

/// Its type is `none` on failure.
FileState stateOf(const Descriptor& file);
/// Any thread may read or write at any time. Reading at the end gives no bytes and no failure.
Transferred readSome(const Descriptor& file, uint64_t offset, void* out, size_t count);
Transferred writeSome(const Descriptor& file, uint64_t offset, const void* bytes, size_t count);
/// Sets the size and, where the system can, takes the room on the disk now.
std::error_code reserveBytes(const Descriptor& file, uint64_t size);
std::error_code flushToDisk(const Descriptor& file);

/// Lets the file be opened for writing again. Returns the mode that it had, if that had to change.
std::optional<std::filesystem::perms> letOwnerWrite(const Descriptor& file);
void setMode(const Descriptor& file, std::filesystem::perms mode);

/// In one step, whether or not `to` exists.
std::error_code renameOver(const std::filesystem::path& from, const std::filesystem::path& to);
/// False where the system or the disk cannot.
bool exchangeNamesAtOnce(const std::filesystem::path& one, const std::filesystem::path& other);
/// What would stop a file from being renamed to this, in a folder that can be written to.
std::error_code whyIrreplaceable(const std::filesystem::path& path);
std::error_code whyClosedToWriting(const std::filesystem::path& folder);
std::error_code makePrivateFolder(const std::filesystem::path& folder);

/// The absolute path with every link followed. Empty if there is no such file.
std::filesystem::path realPathOf(const std::filesystem::path& path);
/// The name that saving to `path` replaces or creates: the end of its symbolic links.
std::filesystem::path destinationOf(const std::filesystem::path& path);
/// Whether a path can be made of this text. Windows has no name for bytes that are not UTF-8.
bool canBePath(std::string_view text);

} // namespace tierscope
