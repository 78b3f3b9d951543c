#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace tierscope {

/// The points that a grid tier can store: 4 weights of 8 levels each, or 8 of 3.
struct PointGrid {
    static constexpr size_t kParts = 4;
    static constexpr size_t kMostPoints = 2048;

    /// Read a point's levels as the digits of a number, the first lowest. The formats list their points in order of
    /// that number, so `members` has a bit for each number: four to a hexadecimal digit, the first lowest.
    PointGrid(std::vector<float> levels, std::string_view members);

    std::vector<float> levels;
    /// Point after point.
    std::vector<float> values;
    /// For each quarter of a point, by point: the digit of its one weight, or of the first plus 4 x that of the second.
    std::array<std::vector<uint8_t>, kParts> parts;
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
