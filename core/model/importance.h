#pragma once

#include "model/tensor.h"

#include <map>

namespace tierscope {

/// An importance matrix as its file has it: mean squared activations by tensor name.
struct ImportanceFile {
    struct Entry {
        std::vector<float> values;
        /// The width of one expert's row, or 0 where the file does not say.
        size_t columns = 0;
    };

    InputFilePtr file;
    std::map<std::string, Entry> entries;
    std::string dataset;
    uint32_t chunks = 0;
};

/// An importance matrix fitted to one model. Every row that it hands out is finite, not negative and not all zero.
class Importance {
public:
    /// Throws if no entry fits any tensor.
    Importance(ImportanceFile source, const std::vector<Tensor>& tensors);

    const InputFilePtr& file() const { return m_source.file; }
    const std::string& dataset() const { return m_source.dataset; }
    uint32_t chunks() const { return m_source.chunks; }
    size_t entryCount() const { return m_entryCount; }

    bool covers(size_t tensor) const { return !m_tensors[tensor].values.empty(); }
    /// One figure per column, or nothing if the tensor is not covered.
    std::span<const float> row(size_t tensor, size_t expert) const;
    /// Identifies the tensor's figures in caches. Zero if it is not covered.
    uint64_t fingerprint(size_t tensor) const { return m_tensors[tensor].fingerprint; }
    /// What was missing, set aside or repaired, a sentence each.
    const std::vector<std::string>& notes() const { return m_notes; }

private:
    struct Columns {
        std::vector<float> values;
        size_t columns = 0;
        uint64_t fingerprint = 0;
    };

    ImportanceFile m_source;
    size_t m_entryCount;
    std::vector<Columns> m_tensors;
    std::vector<std::string> m_notes;
};

} // namespace tierscope
