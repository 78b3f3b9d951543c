#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace tierscope {

/// The points that a grid tier can store: 4 weights of 8 levels each, or 8 of 3.
struct PointGrid {
    static constexpr size_t kParts = 4;
    static constexpr size_t kCells = 256;
    static constexpr size_t kMostCandidates = 128;

    /// Read a point's levels as the digits of a number, the first lowest. The formats list their points in order of
    /// that number, so `members` has a bit for each number: four to a hexadecimal digit, the first lowest.
    /// `candidates` is a multiple of 64.
    PointGrid(std::vector<float> allLevels, size_t candidateCount, std::string_view members);

    /// Each weight has a digit in its point's cell: how many of these it is above. The first weight's is lowest.
    std::vector<float> cuts;
    std::vector<float> levels;
    /// Point after point.
    std::vector<float> values;

    /// How many points are tried for a cell: those that are nearest to it.
    size_t candidates;
    /// By cell, then by candidate.
    std::vector<uint16_t> numbers;
    /// By cell, by quarter of a point, then by candidate: the digit of the quarter's one weight, or of the first plus
    /// 4 x that of the second.
    std::vector<uint8_t> parts;
};

namespace grids {

const PointGrid& iq3S();
const PointGrid& iq3Xxs();
const PointGrid& iq2S();
const PointGrid& iq2Xs();
const PointGrid& iq2Xxs();
const PointGrid& iq1();

} // namespace grids
} // namespace tierscope
