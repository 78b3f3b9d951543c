#pragma once

#include "model/taps.h"
#include "onnx/rewrite/graph_editor.h"

namespace tierscope::onnx {

/// Leads layers' inputs out to the model's outputs, through any If, Loop and Scan around them.
class Tapper {
public:
    explicit Tapper(Skeleton& skeleton);

    /// Shows the range of every value that a layer reads, or that arithmetic on the model's inputs gives. It must come
    /// first.
    std::vector<Gauge> gauge(const std::string& keyPrefix);
    /// Where integer operators were unpacked, layers read values that only that copy of the model has.
    void borrowDequantisers(GraphEditor& unpacked);
    /// `layer` is a node of that graph that reads the tensor. One that cannot be tapped is passed over.
    void tap(size_t graph, const NodeProto& layer, size_t tensor, const Shape& shape);
    std::vector<Tap> finish();

private:
    struct Holder {
        size_t graph = 0;
        NodeProto* node = nullptr;
    };

    void findHolders(size_t graph);
    bool canLeave(size_t graph) const;
    std::string add(size_t graph, const std::string& op, std::initializer_list<std::string> inputs);
    std::string flattened(size_t graph, const std::string& value);
    std::string described(size_t graph, const std::string& value);
    /// The name that a value of a body gets in the graph around it.
    std::string leadOut(size_t graph, const std::string& value);
    std::string leadToOutput(size_t graph, std::string value);
    void carry(size_t graph, const std::string& value, const std::string& result);

    GraphEditor m_editor;
    /// For each graph of the model's own root.
    std::vector<Holder> m_holders;
    std::vector<Tap> m_taps;
    size_t m_addedNodes = 0;
    /// Taps by graph and value.
    std::multimap<std::pair<size_t, std::string>, size_t> m_byValue;
};

} // namespace tierscope::onnx
