#pragma once

#include "onnx/weights/weights.h"

#include <unordered_set>

namespace tierscope::onnx {

using Nodes = std::vector<std::unique_ptr<NodeProto>>;

/// Adds nodes and constants to a model under names that are new to it. Whatever is added and ends up unused is
/// swept away by finish(), so a caller may add a chain of nodes without knowing whether anything will read it.
class GraphEditor {
public:
    explicit GraphEditor(Skeleton& skeleton);

    Skeleton& skeleton() { return m_skeleton; }
    int64_t opset(size_t graph) const { return m_skeleton.opsetOf(m_roots[graph]); }
    size_t graphCount() const { return m_graphs.size(); }
    GraphProto& graph(size_t number) { return *m_graphs[number]; }
    NodeProto& node(Position position) { return *graph(position.graph).mutable_node(position.index); }

    bool hasName(const std::string& name) const { return m_names.contains(name); }
    std::string freshName(const std::string& wanted);

    TensorProto& addInitializer(size_t graph, const std::string& name, int elementType,
                                const std::vector<uint64_t>& shape);
    /// A constant that the graph shares with all others of its model or function.
    std::string sharedFloats(size_t graph, const std::string& name, const std::vector<uint64_t>& shape,
                             const std::vector<float>& values);
    std::string sharedIntegers(size_t graph, const std::vector<int64_t>& values);

    NodeProto& addNode(Nodes& nodes, const std::string& op, std::initializer_list<std::string> inputs,
                       const std::string& output);
    NodeProto& addCast(Nodes& nodes, const std::string& input, int elementType, const std::string& output);
    /// A Cast from fp16 to fp32, which a node that computes in fp16 may bypass.
    void addWidening(Nodes& nodes, const std::string& input, const std::string& output);
    bool isWidening(const NodeProto& node) const { return m_widenings.contains(&node); }
    /// Adds an Identity, or a Transpose of a matrix.
    NodeProto& addAlias(Nodes& nodes, const std::string& input, bool flips, const std::string& output);
    void allowRemoval(const ConstantPlace& constant);
    void allowRemoval(const NodeProto& node) { m_removableNodes.insert(&node); }

    /// Positions refer to the graphs as they were, until applyEdits().
    Nodes& nodesAtStart(size_t graph) { return m_atStart[graph]; }
    Nodes& nodesReplacing(Position position) { return m_replacements[position]; }
    const TensorProto& valueOf(const ConstantPlace& constant);
    void remove(const ConstantPlace& constant);
    void applyEdits();

    /// Takes a graph's nodes out, to be put back in a new order among new ones.
    static Nodes takeNodes(GraphProto& graph);
    static void putNodes(GraphProto& graph, Nodes& nodes);

    void finish();

private:
    void addGraph(GraphProto& graph, size_t root);
    size_t outermost(size_t graph) const;
    void sweep(GraphProto& graph, std::unordered_set<std::string>& usedOutside);

    Skeleton& m_skeleton;
    std::vector<GraphProto*> m_graphs;
    /// For each graph, the number of its root in the skeleton.
    std::vector<size_t> m_roots;
    std::unordered_set<std::string> m_names;
    std::map<std::pair<size_t, std::string>, std::string> m_shared;
    std::map<size_t, Nodes> m_atStart;
    std::map<Position, Nodes> m_replacements;
    std::unordered_set<const TensorProto*> m_removedInitializers;
    std::unordered_set<const TensorProto*> m_addedInitializers;
    std::unordered_set<const TensorProto*> m_removableInitializers;
    std::unordered_set<const NodeProto*> m_removableNodes;
    std::unordered_set<const NodeProto*> m_widenings;
    /// Replaced nodes are kept, so that no new node takes an address that the sets above still hold.
    Nodes m_retired;
};

} // namespace tierscope::onnx
