#include "model/tensor_encoder.h"

namespace tierscope {

TensorEncoder::TensorEncoder(size_t tensor, CodecPtr codec, PlanOptions options, const Statistics& statistics)
    : m_tensor(tensor)
    , m_codec(std::move(codec))
    , m_options(std::move(options))
    , m_tensorScale(m_codec->tensorScale(statistics))
{
}

std::span<const float> TensorEncoder::importanceOf(const Piece& piece) const
{
    return m_options.importanceRow(m_tensor, piece.expert);
}

void TensorEncoder::encode(const Piece& piece, const Planes& out) const
{
    m_codec->encode(piece.values, piece.extents, {m_tensorScale, importanceOf(piece)}, out);
}

const float* TensorEncoder::roundTrip(const Piece& piece, Workspace& workspace) const
{
    const Planes planes = planesIn(workspace.encoded, *m_codec, piece.extents);
    encode(piece, planes);
    return decode(planes, piece.extents, workspace);
}

const float* TensorEncoder::roundTrip(const Runs& runs, Workspace& workspace) const
{
    const Extents2D extents{runs.rowPeaks.size(), runs.length};
    const Planes planes = planesIn(workspace.encoded, *m_codec, extents);
    m_codec->encode(runs.values.data(), extents, {m_tensorScale, runs.importance, runs.rowPeaks}, planes);
    return decode(planes, extents, workspace);
}

const float* TensorEncoder::decode(const Planes& planes, Extents2D extents, Workspace& workspace) const
{
    float* decoded = workspace.decoded.reserve(extents.weights());
    m_codec->decode(planes, extents, m_tensorScale, decoded);
    return decoded;
}

} // namespace tierscope
