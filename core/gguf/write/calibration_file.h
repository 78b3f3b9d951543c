#pragma once

#include "model/calibration_findings.h"

namespace tierscope::gguf {

void writeCalibrationFile(const std::filesystem::path& path, CalibrationFindings findings);

} // namespace tierscope::gguf
