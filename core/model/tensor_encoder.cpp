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

bool TensorEncoder::usesFeedback() const
{
    return m_options.hasFeedback(m_tensor) && m_codec->traits().takesFeedback;
}

TileSize TensorEncoder::tileSize() const
{
    return usesFeedback() ? TileSize::Tall : TileSize::Usual;
}

std::shared_ptr<const Feedback> TensorEncoder::feedbackFor(size_t expert) const
{
    return m_options.importance ? m_options.importance->feedback(m_tensor, expert) : nullptr;
}

void TensorEncoder::prepare(size_t columns, size_t expert) const
{
    if (usesFeedback())
        encode({0, {0, columns}, nullptr, expert}, {});
}

void TensorEncoder::encode(const Piece& piece, const Planes& out) const
{
    const std::shared_ptr<const Feedback> feedback = usesFeedback() ? feedbackFor(piece.expert) : nullptr;
    m_codec->encode(piece.values, piece.extents, {m_tensorScale, importanceOf(piece), {}, feedback.get()}, out);
}

ErrorSums TensorEncoder::errorsOf(const Piece& piece, Workspace& workspace) const
{
    const size_t count = piece.extents.weights();
    const float* decoded = roundTrip(piece, workspace);
    ErrorSums sums = compareValues(piece.values, decoded, count, importanceOf(piece));
    if (const std::shared_ptr<const Feedback> feedback = feedbackFor(piece.expert)) {
        float* errors = workspace.errors.reserve(count);
        std::transform(decoded, decoded + count, piece.values, errors, std::minus());
        sums.outputError = feedback->covariance().energyOf(errors, piece.extents.rows);
        sums.outputOfUnitNoise = feedback->covariance().usualTrace * static_cast<double>(piece.extents.rows);
    }
    return sums;
}

ErrorSums TensorEncoder::plainErrorsOf(const Piece& piece, Workspace& workspace) const
{
    const Planes planes = planesIn(workspace.encoded, *m_codec, piece.extents);
    m_codec->encode(piece.values, piece.extents, {m_tensorScale, importanceOf(piece)}, planes);
    return compareValues(piece.values, decode(planes, piece.extents, workspace), piece.extents.weights(),
                         importanceOf(piece));
}

double TensorEncoder::outputSignalOf(const Piece& piece) const
{
    const std::shared_ptr<const Feedback> feedback = feedbackFor(piece.expert);
    return feedback ? feedback->covariance().energyOf(piece.values, piece.extents.rows) : 0;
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
