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
void saveCheckpoint(const store::Key& key, CapturePosition position, LayerSketches& sketches);

/// Fills empty sketches. Nothing if there is no checkpoint, and then the sketches are of no use.
std::optional<CapturePosition> loadCheckpoint(const store::Key& key, LayerSketches& sketches);

} // namespace tierscope
