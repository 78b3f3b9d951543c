#pragma once

#include "model/tensor.h"

#include <functional>

namespace tierscope {

/// Consecutive rows of one expert: a thread's unit of work.
struct Tile {
    size_t firstRow = 0;
    size_t rows = 0;
    size_t expert = 0;
    /// Its pieces have at least this many rows, but for the last.
    size_t leastPieceRows = 1;
    Access access = Access::Streamed;
};

enum class TileSize : uint8_t {
    Usual,
    /// For error feedback, which takes many rows at once.
    Tall
};

/// Depends on the tensor alone, so that sums merged in this order do not depend on the thread count.
std::vector<Tile> tilesOf(const Tensor& tensor, TileSize size = TileSize::Usual);

/// Rows of a tile as floats, few enough to stay in the cache.
struct Piece {
    size_t firstRow = 0;
    Extents2D extents;
    const float* values = nullptr;
    size_t expert = 0;
};

/// One thread's buffers for reading decodable tensors.
class TileReader {
public:
    void forEachPiece(const Tensor& tensor, const Tile& tile, const std::function<void(const Piece&)>& visit);

private:
    const float* readRows(const Tensor& tensor, const Tile& rows);
    const float* readColumns(const Tensor& tensor, const Tile& rows);

    Buffer<uint8_t> m_bytes;
    Buffer<float> m_band;
    Buffer<float> m_values;
};

} // namespace tierscope
