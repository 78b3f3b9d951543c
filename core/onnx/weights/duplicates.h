#pragma once

#include "onnx/weights/weights.h"

namespace tierscope::onnx {

/// A matrix that the file stores more than once.
struct Duplicated {
    struct Copy {
        std::string name;
        Extent bytes;
        bool isFlipped = false;
    };

    /// The name of the one that is kept: in the file, and in the merged graph.
    std::string name;
    std::string mergedName;
    std::vector<Copy> copies;
};

/// Keeps one of each set of equal matrices, in the main graph, and derives the others from it.
///
/// Copies are looked for where exporters make them: of a lookup table, the other way round, or in another body. A few
/// values of each matrix rule out nearly every pair, and a pair that is left is compared in full.
std::vector<Duplicated> mergeDuplicates(Skeleton& skeleton, const FoundWeights& found);

} // namespace tierscope::onnx
