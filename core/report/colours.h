#pragma once

#include "tiers/tier.h"

/// The colours that the window and the reports share.
namespace tierscope {

/// 0xRRGGBB
using Rgb = uint32_t;

/// Cool for many bits and warm for few. Grey for plain floats, and for null.
Rgb rgbOf(const Tier* tier);
/// From 0, which is close to the page's colour, to 1. Lightness changes one way only, so it suits colour blindness.
Rgb rampAt(double position, bool isDark = false);
/// Whether dark text reads better on it than white.
bool isLight(Rgb colour);

/// Spreads the ramp over the range that some values have: by their logarithms, if that is wide.
struct HeatScale {
    double low = 0;
    double high = 0;
    bool isLogarithmic = false;

    /// Passes over NaN. Of the lowest, one in fifty may fall below the scale, so that they do not take up half of it.
    static HeatScale of(std::vector<double> values);
    /// From 0 to 1.
    double positionOf(double value) const;
    double valueAt(double position) const;
};

} // namespace tierscope
