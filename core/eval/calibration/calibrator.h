#pragma once

#include "model/calibration_findings.h"
#include "model/source.h"
#include "runtimes/capture.h"

namespace tierscope {

/// Raise this whenever the same run would give another calibration: it retires those in the cache.
inline constexpr int kCalibratorVersion = 2;

/// Runs the model once. Unfinished work is kept at `checkpoint` and taken up from there.
CalibrationFindings runCalibration(const Source& source, const Capturer& capturer, const Workload& workload,
                                   const store::Key& checkpoint, const Task& task);

} // namespace tierscope
