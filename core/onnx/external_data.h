#pragma once

#include "onnx/skeleton.h"

namespace tierscope::onnx {

/// Chrome's buffers stop here, just short of protobuf's 2 GiB.
inline constexpr uint64_t kLargestFile = 0x7FE00000;

/// Turns every tensor with external data into one with a payload, and returns the files that hold them.
std::vector<InputFilePtr> openExternalData(Skeleton& skeleton, const std::filesystem::path& modelFile);

/// One file if that is within the limit. Otherwise the payloads move to "<name>_data", "<name>_data_1" and so on,
/// which are the names that transformers.js asks for.
std::vector<FileLayout> layOutFiles(Skeleton& skeleton, const std::filesystem::path& path,
                                    uint64_t limit = kLargestFile);

} // namespace tierscope::onnx
