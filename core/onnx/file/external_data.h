#pragma once

#include "onnx/file/skeleton.h"

namespace tierscope::onnx {

/// Chrome's buffers stop here, just short of protobuf's 2 GiB.
inline constexpr uint64_t kLargestFile = 0x7FE00000;

/// Turns every tensor with external data into one with a payload, and returns the files that hold them.
std::vector<InputFilePtr> openExternalData(Skeleton& skeleton, const InputFile& model);

/// "<name>_data" for chunk 0, then "<name>_data_1" and so on, which are the names that transformers.js asks for.
std::filesystem::path chunkPath(const std::filesystem::path& graph, size_t chunk);

/// One file if that is within `splitBytes`, which is kLargestFile at most and where it is 0. Otherwise the payloads
/// move to chunks within it. A payload is never cut, so a larger one has a chunk to itself.
std::vector<FileLayout> layOutFiles(Skeleton& skeleton, const std::filesystem::path& path, uint64_t splitBytes = 0);

} // namespace tierscope::onnx
