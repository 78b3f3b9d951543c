#include "model/tile_reader.h"

#include "base/bytes.h"
#include "base/text.h"
#include "tiers/feedback.h"
#include "tiers/row_math.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

constexpr size_t kPieceWeights = size_t{1} << 15;
constexpr size_t kTileWeights = size_t{1} << 19;
/// A transposed tile takes one read per column, so it is made tall enough for those reads to be long.
constexpr size_t kTransposedTileWeights = size_t{1} << 21;

/// Each thread holds a whole row, as it is stored, as floats, encoded and decoded.
constexpr size_t kMostRowWeights = size_t{1} << 26;

[[noreturn]] void failOnRows(const Tensor& tensor, std::string_view cause)
{
    const std::string clause = fmt::format("{} has rows of {} weights, {}", tensor.id.empty() ? tensor.name : tensor.id,
                                           tensor.extents.columns, cause);
    if (const auto* file = dynamic_cast<const InputFile*>(tensor.storage.bytes.source.get()))
        failOn(file->location(), "tensor " + clause);
    throw Error(fmt::format("Tensor {}.", printable(clause)));
}

size_t rowsIn(size_t weights, const Tensor& tensor)
{
    const size_t rows = std::max<size_t>(weights / tensor.extents.columns, 1);
    return rows > 16 ? rows / 16 * 16 : rows;
}

} // namespace

std::vector<Tile> tilesOf(const Tensor& tensor, TileSize size)
{
    std::vector<Tile> tiles;
    if (tensor.weights() == 0)
        return tiles;
    if (tensor.extents.columns > kMostRowWeights)
        failOnRows(tensor, fmt::format("and the limit for measuring or encoding a row is {}", kMostRowWeights));
    const size_t usual = tensor.storage.transposed ? kTransposedTileWeights : kTileWeights;
    const size_t leastRows = size == TileSize::Tall ? FeedbackSchedule::kRowsAtOnce : 1;
    const size_t step = roundUp(rowsIn(usual, tensor), leastRows);
    const size_t perExpert = tensor.rowsPerExpert();
    for (size_t expert = 0; expert < tensor.experts; ++expert) {
        for (size_t row = 0; row < perExpert; row += step)
            tiles.push_back({expert * perExpert + row, std::min(step, perExpert - row), expert, leastRows});
    }
    return tiles;
}

void TileReader::forEachPiece(const Tensor& tensor, const Tile& tile, const std::function<void(const Piece&)>& visit)
try {
    const size_t columns = tensor.extents.columns;
    const size_t step = roundUp(rowsIn(kPieceWeights, tensor), tile.leastPieceRows);
    const float* whole = tensor.storage.transposed ? readColumns(tensor, tile) : nullptr;
    for (size_t row = 0; row < tile.rows; row += step) {
        const Tile part{tile.firstRow + row, std::min(step, tile.rows - row), tile.expert, 1, tile.access};
        visit(
            {part.firstRow, {part.rows, columns}, whole ? whole + row * columns : readRows(tensor, part), tile.expert});
    }
} catch (const std::bad_alloc&) {
    if (tensor.extents.columns <= kTileWeights)
        throw;
    failOnRows(tensor, "and there is not enough memory to work on one");
}

const float* TileReader::readRows(const Tensor& tensor, const Tile& rows)
{
    const Storage& storage = tensor.storage;
    const Extents2D extents{rows.rows, tensor.extents.columns};
    const size_t rowBytes = storage.codec->rowBytes(extents.columns)[0];
    float* values = m_values.reserve(extents.weights());
    if (rowBytes == extents.columns * sizeof(float)) {
        storage.bytes.read(rows.firstRow * rowBytes, rows.rows * rowBytes, values, rows.access);
        return values;
    }
    uint8_t* bytes = m_bytes.reserve(rows.rows * rowBytes);
    storage.bytes.read(rows.firstRow * rowBytes, rows.rows * rowBytes, bytes, rows.access);
    storage.codec->decode({bytes}, extents, storage.scales.empty() ? 1 : storage.scales[rows.expert], values);
    return values;
}

const float* TileReader::readColumns(const Tensor& tensor, const Tile& rows)
{
    const Storage& storage = tensor.storage;
    const size_t columns = tensor.extents.columns;
    const size_t itemBytes = storage.codec->rowBytes(1)[0];
    const size_t lineBytes = tensor.extents.rows * itemBytes;
    const size_t wantedBytes = rows.rows * itemBytes;
    const size_t step = roundUp(divideUp(kPieceWeights / 2, rows.rows), 16);
    float* values = m_values.reserve(rows.rows * columns);
    float* band = m_band.reserve(step * rows.rows);
    uint8_t* bytes =
        itemBytes == sizeof(float) ? reinterpret_cast<uint8_t*>(band) : m_bytes.reserve(step * wantedBytes);
    for (size_t first = 0; first < columns; first += step) {
        const Extents2D stored{std::min(step, columns - first), rows.rows};
        if (wantedBytes == lineBytes) {
            storage.bytes.read(first * lineBytes, stored.rows * lineBytes, bytes, rows.access);
        } else {
            for (size_t line = 0; line < stored.rows; ++line)
                storage.bytes.read((first + line) * lineBytes + rows.firstRow * itemBytes, wantedBytes,
                                   bytes + line * wantedBytes, rows.access);
        }
        if (itemBytes != sizeof(float))
            storage.codec->decode({bytes}, stored, 1, band);
        transposeFloats(band, stored, values + first, columns);
    }
    return values;
}

} // namespace tierscope
