#pragma once

#include "base/input_file.h"

#include <optional>
#include <vector>

namespace tierscope::gguf {

inline constexpr std::string_view kMagic = "GGUF";
inline constexpr uint64_t kUsualAlignment = 32;

enum class ValueType : uint8_t { U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64 };

struct Entry {
    std::string key;
    /// The key, type and value as the file has them, which is how they are exported.
    Extent bytes;
    /// The value in words. Long strings and arrays are cut short.
    std::string text;
    /// An integer's value, or that of an array's first integer.
    std::optional<int64_t> integer;
    /// The length of an array, or 0.
    uint64_t items = 0;
};

struct TensorRecord {
    std::string name;
    /// The row length comes first.
    std::vector<uint64_t> dimensions;
    uint32_t type = 0;
    /// From the tensor's offset to the next tensor's, or to the end of the file.
    Extent space;
};

struct Header {
    InputFilePtr file;
    uint32_t version = 3;
    uint64_t alignment = kUsualAlignment;
    std::vector<Entry> entries;
    std::vector<TensorRecord> tensors;

    const Entry* find(std::string_view key) const;
    std::string text(std::string_view key) const;
    int64_t integer(std::string_view key, int64_t fallback = 0) const;
};

/// "GGUF", u32 version, u64 tensor count, u64 entry count, entries, tensor records, padding, data.
Header readHeader(const InputFilePtr& file);

/// Up to `most` items of an array, each as an entry of its own.
std::vector<Entry> readItems(const Header& header, const Entry& array, uint64_t most);

[[noreturn]] void failAsTruncated(const Header& header, std::string_view tensorName);

} // namespace tierscope::gguf
