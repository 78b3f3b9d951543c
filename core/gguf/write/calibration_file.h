#pragma once

#include "model/calibration_findings.h"
#include "model/layout.h"

namespace tierscope::gguf {

FileLayout layOutCalibration(const std::filesystem::path& path, CalibrationFindings findings);

} // namespace tierscope::gguf
