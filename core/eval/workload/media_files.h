#pragma once

#include "runtimes/workload.h"

namespace tierscope {

/// Lists the workload's folder of pictures or sounds. Of more files than are to be run, the same ones are drawn each
/// time from across its subfolders. The first `calibrated` of those are left out, if that leaves enough.
void listMediaFiles(Workload& workload, size_t calibrated);

/// Each is as it was typed, or empty: "224" or "320x240", "0.5" or "0.485,0.456,0.406", "16000" or "16 kHz".
/// Anything else is a UsageError.
Preparation parsePreparation(std::string_view size, std::string_view mean, std::string_view deviation,
                             std::string_view sampleRate);

} // namespace tierscope
