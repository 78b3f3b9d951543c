#pragma once

#include "model/options.h"
#include "model/tile_reader.h"
#include "tiers/row_math.h"

namespace tierscope {

/// One thread's buffers.
struct Workspace {
    TileReader reader;
    Buffer<uint8_t> encoded;
    Buffer<float> decoded;
    Buffer<float> errors;
    Buffer<double> runSizes;
};

/// Runs of one length that were cut from a tensor's rows, laid out as rows themselves.
struct Runs {
    size_t length = 0;
    std::vector<float> values;
    /// A figure for each value, or none.
    std::vector<float> importance;
    /// The largest magnitude in the whole row that each run is from.
    std::vector<float> rowPeaks;
};

/// Encodes one tensor with one codec. Estimates, exact figures, plots, probes and exports all go through it, so the
/// error that is shown is the error that is shipped. Any thread may use it.
class TensorEncoder {
public:
    /// `statistics` are the whole tensor's. They matter only to a codec with a tensor scale.
    TensorEncoder(size_t tensor, CodecPtr codec, PlanOptions options, const Statistics& statistics);

    const Codec& codec() const { return *m_codec; }
    float tensorScale() const { return m_tensorScale; }
    /// One figure for each column, or none.
    std::span<const float> importanceOf(const Piece& piece) const;
    bool usesFeedback() const;
    TileSize tileSize() const;
    /// Makes what encoding this expert's rows needs, so that one thread can do it ahead of the others.
    void prepare(size_t columns, size_t expert) const;

    void encode(const Piece& piece, const Planes& out) const;
    /// Encodes, decodes those bytes, and returns the decoded values, which are in the workspace.
    const float* roundTrip(const Piece& piece, Workspace& workspace) const;
    /// Runs are rounded plainly, since feedback takes whole rows.
    const float* roundTrip(const Runs& runs, Workspace& workspace) const;
    /// Compares a round trip with the piece. The output's signal is left to outputSignalOf(), as all codecs share it.
    ErrorSums errorsOf(const Piece& piece, Workspace& workspace) const;
    /// What the weights' errors would be without feedback.
    ErrorSums plainErrorsOf(const Piece& piece, Workspace& workspace) const;
    double outputSignalOf(const Piece& piece) const;

private:
    std::shared_ptr<const Feedback> feedbackFor(size_t expert) const;
    const float* decode(const Planes& planes, Extents2D extents, Workspace& workspace) const;

    size_t m_tensor;
    CodecPtr m_codec;
    PlanOptions m_options;
    float m_tensorScale;
};

} // namespace tierscope
