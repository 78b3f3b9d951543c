#pragma once

#include "analysis/survey.h"
#include "planning/preview.h"
#include "platform/scratch.h"

#include <deque>

namespace tierscope {

/// One copy of a model, in which any tensor can be overwritten with its values at some tier, and put back.
class ScratchModel {
public:
    /// Only lays the copy out. It is the source as it is, with quantised tensors widened to floats, or else is in the
    /// 8-bit tier.
    ScratchModel(const Model& model, bool isEightBit, const std::filesystem::path& folder);

    uint64_t bytes() const { return m_preview.bytes; }
    const std::filesystem::path& file() const { return m_preview.files.front().path; }
    bool canPatch(size_t tensor) const { return !m_places[tensor].empty(); }

    void write(const Task& task);
    /// A null codec puts the tensor back. The codec must need no tensor scale.
    void patch(size_t index, const CodecPtr& codec, const PlanOptions& options, const Task& task);

private:
    /// Where one copy of a tensor lies.
    struct Place {
        size_t file = 0;
        uint64_t offset = 0;
        CodecPtr codec;
        bool transposed = false;
        /// The source's bytes, where they were copied.
        Extent original;
    };

    void findPlaces();
    void store(const Place& place, const Tensor& tensor, const Tile& tile, const float* values,
               Workspace& workspace) const;

    const Model& m_model;
    Plan m_plan;
    Preview m_preview;
    std::vector<std::vector<Place>> m_places;
    std::deque<PatchedFile> m_files;
};

} // namespace tierscope
