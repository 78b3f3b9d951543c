#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace tierscope {

/// A model's operators and the values between them, for showing. All its text is fit to print.
struct OperatorGraph {
    struct Value {
        std::string name;
        /// "batch × sequence × 384", with "…" for axes that are not known. Empty if none is.
        std::string shape;
        /// The model's tensor that it holds, or is unpacked from.
        std::optional<size_t> tensor;
        /// Absent for the graph's inputs and for constants.
        std::optional<size_t> producer;
        std::vector<size_t> readers;
        /// It does not depend on the model's inputs.
        bool isConstant = false;
    };

    struct Node {
        std::string type;
        std::string name;
        std::vector<size_t> inputs;
        std::vector<size_t> outputs;
    };

    /// Without those that only prepare a constant.
    std::vector<Node> nodes;
    std::vector<Value> values;
    /// For each of the model's tensors, the nodes that read it. Empty for a format that has no graph.
    std::vector<std::vector<size_t>> readers;

    /// The types of those nodes, without repeats.
    std::vector<std::string> operatorsOf(size_t tensor) const
    {
        std::vector<std::string> types;
        for (const size_t node : readers.empty() ? std::vector<size_t>() : readers[tensor]) {
            if (std::ranges::count(types, nodes[node].type) == 0)
                types.push_back(nodes[node].type);
        }
        return types;
    }
};

} // namespace tierscope
