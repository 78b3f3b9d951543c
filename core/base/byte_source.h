#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

namespace tierscope {

/// Bytes that any thread may read. They are always copied out, so a file that shrinks is an Error and not a signal.
class ByteSource {
public:
    virtual ~ByteSource() = default;
    virtual uint64_t size() const = 0;
    virtual void read(uint64_t offset, size_t count, void* out) const = 0;
};

struct Extent {
    std::shared_ptr<const ByteSource> source;
    uint64_t offset = 0;
    uint64_t size = 0;

    static Extent ofBytes(std::string bytes);
    void read(uint64_t start, size_t count, void* out) const { source->read(offset + start, count, out); }
    std::string readAll() const;
};

/// A regular file, opened read-only.
class InputFile final : public ByteSource {
public:
    explicit InputFile(std::filesystem::path path);
    ~InputFile() override;
    InputFile(const InputFile&) = delete;
    InputFile& operator=(const InputFile&) = delete;

    const std::filesystem::path& path() const { return m_path; }
    uint64_t size() const override { return m_size; }
    void read(uint64_t offset, size_t count, void* out) const override;
    /// Up to `count` bytes from the start.
    std::string head(size_t count) const;

    /// Differs between any two files, and between any two states of one file.
    const std::string& identity() const { return m_identity; }
    /// Throws if the file was written to since it was opened.
    void checkUnchanged() const;

private:
    std::filesystem::path m_path;
    int m_descriptor = -1;
    uint64_t m_size = 0;
    int64_t m_modified = 0;
    std::string m_identity;
};

using InputFilePtr = std::shared_ptr<const InputFile>;

/// Throws an Error that reads "<path>: <cause>."
[[noreturn]] void failOn(const std::filesystem::path& path, std::string_view cause);

} // namespace tierscope
