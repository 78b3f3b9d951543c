#pragma once

#include "onnx/file/skeleton.h"

namespace tierscope::onnx {

/// Puts each node after those whose values it or its bodies read, in every graph and function. Runtimes take any
/// order, and all our passes rely on this one. Nodes that are in order stay as they are. A cycle is an Error.
void sortNodes(Skeleton& skeleton, const std::filesystem::path& modelFile);

} // namespace tierscope::onnx
