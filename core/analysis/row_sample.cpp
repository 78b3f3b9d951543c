#include "analysis/row_sample.h"

namespace tierscope {
namespace {

constexpr size_t kRowBands = 4;
constexpr size_t kBandRows = 8;
/// As many as the widest vector takes at once.
constexpr size_t kGridRows = 16;

} // namespace

RowSample::RowSample(const Tensor& tensor, TileReader& reader, Access access)
    : m_columns(tensor.extents.columns)
    , m_tensorRows(tensor.extents.rows)
{
    // Each expert has a schedule of its own to be made, so two stand for all.
    const size_t experts = std::min<size_t>(tensor.experts, 2);
    const size_t bands = std::clamp<size_t>(tensor.rowsPerExpert() / kBandRows, 1, kRowBands / experts);
    const size_t rows = std::min(kBandRows, tensor.rowsPerExpert());
    for (size_t number = 0; number < experts; ++number) {
        Rows& own = m_experts.emplace_back(Rows{number * tensor.experts / experts});
        for (size_t band = 0; band < bands; ++band) {
            const size_t first = (2 * band + 1) * (tensor.rowsPerExpert() - rows) / (2 * bands);
            reader.forEachPiece(tensor, {own.expert * tensor.rowsPerExpert() + first, rows, own.expert, 1, access},
                                [&](const Piece& piece) {
                                    own.values.insert(own.values.end(), piece.values,
                                                      piece.values + piece.extents.weights());
                                });
        }
    }
}

ErrorSums RowSample::withFeedback(const ErrorSums& plain, const TensorEncoder& encoder, Workspace& workspace) const
{
    const auto pieceOf = [&](const Rows& own, size_t mostRows) {
        return Piece{0, {std::min(own.values.size() / m_columns, mostRows), m_columns}, own.values.data(), own.expert};
    };
    std::call_once(m_signalIsKnown, [&] {
        double output = 0;
        double weighted = 0;
        for (const Rows& own : m_experts) {
            const Piece piece = pieceOf(own, SIZE_MAX);
            output += encoder.outputSignalOf(piece);
            weighted += compareValues(piece.values, piece.values, own.values.size(), encoder.importanceOf(piece))
                            .weightedSignal;
        }
        m_outputPerWeighted = weighted > 0 ? output / weighted : 1;
    });
    ErrorSums before;
    ErrorSums after;
    size_t rows = 0;
    for (const Rows& own : m_experts) {
        const Piece piece = pieceOf(own, encoder.codec().traits().isGrid ? kGridRows : SIZE_MAX);
        const ErrorSums errors = encoder.errorsOf(piece, workspace);
        after.add(errors);
        before.add(encoder.usesFeedback() ? encoder.plainErrorsOf(piece, workspace) : errors);
        rows += piece.extents.rows;
    }
    const auto ratio = [](double changed, double base) { return base > 0 ? changed / base : 1; };
    ErrorSums sums = plain;
    sums.squaredError *= ratio(after.squaredError, before.squaredError);
    sums.weightedError *= ratio(after.weightedError, before.weightedError);
    sums.zeros *= ratio(after.zeros, before.zeros);
    sums.largestError = std::max(plain.largestError, after.largestError);
    sums.outputError = plain.weightedError * ratio(after.outputError, before.weightedError);
    sums.outputSignal = plain.weightedSignal * m_outputPerWeighted;
    sums.outputOfUnitNoise = after.outputOfUnitNoise * static_cast<double>(m_tensorRows) / static_cast<double>(rows);
    return sums;
}

} // namespace tierscope
