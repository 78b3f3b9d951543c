#pragma once

#include "model/layer_grid.h"
#include "report/colours.h"

namespace tierscope {

/// One colouring of a LayerGrid.
struct SvgMap {
    struct Cell {
        /// Absent for a tensor without a figure.
        std::optional<Rgb> colour;
        std::string text;
    };

    std::string title;
    /// One for each of the model's tensors.
    std::vector<Cell> cells;
    std::vector<std::pair<Rgb, std::string>> legend;

    /// `values` has one for each tensor, or NaN.
    static SvgMap ofValues(std::string title, const LayerGrid& grid, const std::vector<double>& values,
                           std::string (*spell)(double));
    /// `types` has each tensor's tier, or null, and its type's name.
    static SvgMap ofTypes(std::string title, const LayerGrid& grid,
                          const std::vector<std::pair<const Tier*, std::string>>& types);
};

/// The maps one under another, as one picture.
std::string mapsAsSvg(const std::vector<Tensor>& tensors, const LayerGrid& grid, const std::vector<SvgMap>& maps);

struct SvgPoint {
    uint64_t bytes = 0;
    double damage = 0;
    std::string label;
    bool isEmphasised = false;
};

/// Damage against size. The marks set the range, and earlier ones get their labels first. Damages must be above 0.
std::string curveAsSvg(const std::vector<SvgPoint>& line, const std::vector<SvgPoint>& marks, std::string_view caption);

} // namespace tierscope
