#pragma once

#include "onnx/file/scope.h"
#include "onnx/file/skeleton.h"

#include <deque>
#include <unordered_set>

namespace tierscope::onnx {

/// Where each of a model's values goes, across bodies and function calls. It points into the skeleton.
class ValueFlow {
public:
    struct Value;

    /// A node with its names looked up. An input that is left out is null.
    struct Step {
        const NodeProto* node = nullptr;
        std::vector<const Value*> inputs;
        std::vector<const Value*> outputs;
    };

    struct Reader {
        const Step* step = nullptr;
        int input = 0;
    };

    struct Value {
        std::string_view name;
        const TensorProto* constant = nullptr;
        std::vector<Reader> readers;
        /// The same value as the argument or result of a body or function.
        std::vector<const Value*> links;
    };

    using Values = std::unordered_set<const Value*>;

    explicit ValueFlow(const Skeleton& skeleton);
    ValueFlow(const ValueFlow&) = delete;
    ValueFlow& operator=(const ValueFlow&) = delete;

    const std::deque<Step>& steps() const { return m_steps; }
    /// By the number of the graph that defines it, as in a Position. Null if there is none.
    const Value* find(size_t graph, const std::string& name) const;

    /// These values, and all that they lead to through the nodes that `passes` accepts. It stops at `most` readers.
    static Values spread(Values values, const std::function<bool(const Reader&)>& passes, size_t most = SIZE_MAX);

private:
    struct Ends {
        std::vector<Value*> inputs;
        std::vector<Value*> outputs;
    };

    Ends walk(const GraphProto& graph, const Scope<Value*>* outer);
    static void linkBody(const NodeProto& node, const Ends& ofNode, const Ends& ofBody);

    std::deque<Step> m_steps;
    std::deque<Value> m_values;
    std::deque<Scope<Value*>> m_scopes;
    /// The nodes that may call a function.
    std::vector<std::pair<const NodeProto*, Ends>> m_calls;
    std::map<std::pair<std::string_view, std::string_view>, size_t> m_functions;
};

/// Whether the node only moves, picks or retypes the values of this input.
bool onlyMovesValues(const ValueFlow::Reader& reader);

/// Whether the node is a standard operator with one of these names.
bool isAnyOp(const NodeProto& node, std::initializer_list<std::string_view> ops);

} // namespace tierscope::onnx
