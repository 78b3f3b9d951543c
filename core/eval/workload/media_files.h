#pragma once

#include "runtimes/workload.h"

namespace tierscope {

/// Lists the workload's folder of pictures or sounds. Of more files than are to be run, the same ones are drawn each
/// time from across its subfolders. Where `calibrated` of them are for a calibration, it gets either that
/// one's part or the rest.
void listMediaFiles(Workload& workload, size_t calibrated, bool isHeldOut);

/// Each is as it was typed, or empty: "224" or "320x240", "0.5" or "0.485,0.456,0.406", "16000" or "16 kHz".
/// Anything else is a UsageError.
Preparation parsePreparation(std::string_view size, std::string_view mean, std::string_view deviation,
                             std::string_view sampleRate);

} // namespace tierscope
