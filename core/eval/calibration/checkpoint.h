#pragma once

#include "eval/calibration/layer_sketches.h"

namespace tierscope {

/// How far a calibration has come.
struct CapturePosition {
    uint64_t chunks = 0;
    /// Of the chunk after those.
    uint64_t records = 0;
    uint64_t tokens = 0;
};

/// The sketches must be settled. A checkpoint that cannot be written is no loss.
void saveCheckpoint(const std::filesystem::path& path, CapturePosition position, LayerSketches& sketches);

/// Fills empty sketches. Nothing if the file is missing or damaged, and then the sketches are of no use.
std::optional<CapturePosition> loadCheckpoint(const std::filesystem::path& path, LayerSketches& sketches);

} // namespace tierscope
