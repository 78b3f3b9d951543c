#pragma once

// Slow to compile: for this folder's own files only.
#include <onnx/onnx_pb.h>

#include <functional>
#include <optional>
#include <string_view>

namespace tierscope::onnx {

using ::onnx::AttributeProto;
using ::onnx::GraphProto;
using ::onnx::ModelProto;
using ::onnx::NodeProto;
using ::onnx::TensorProto;

using OpsetImports = google::protobuf::RepeatedPtrField<::onnx::OperatorSetIdProto>;
using Shape = std::vector<uint64_t>;

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";

bool isStandard(const NodeProto& node);
bool isOp(const NodeProto& node, std::string_view standardOp);
bool isMicrosoftOp(const NodeProto& node, std::string_view op);
/// Empty for an input that is left out.
const std::string& inputOf(const NodeProto& node, int index);
/// Whether the node swaps the axes of a matrix, given one.
bool flipsMatrix(const NodeProto& node);
const AttributeProto* findAttribute(const NodeProto& node, std::string_view name);
int64_t intAttribute(const NodeProto& node, std::string_view name, int64_t fallback);
float floatAttribute(const NodeProto& node, std::string_view name, float fallback);
void addIntAttribute(NodeProto& node, const std::string& name, int64_t value);
void addIntsAttribute(NodeProto& node, const std::string& name, const std::vector<int64_t>& values);

/// The tensor that a Constant node holds, or null.
const TensorProto* constantValue(const NodeProto& node);
/// The version of the standard operators, or 0.
int64_t standardOpset(const OpsetImports& imports);

/// The bodies of an If, Loop or Scan.
std::vector<const GraphProto*> bodiesOf(const NodeProto& node);
std::vector<GraphProto*> bodiesOf(NodeProto& node);

/// Initializers and attribute values, in the graph and its bodies.
void forEachTensorProto(GraphProto& graph, const std::function<void(TensorProto&)>& visit);
/// The same in the model's graph and its closed functions.
void forEachTensorProto(ModelProto& model, const std::function<void(TensorProto&)>& visit);

/// The nodes of the graph and its bodies, each body after its node.
void forEachNode(const GraphProto& graph, const std::function<void(const NodeProto&)>& visit);

/// Erases by a predicate, keeping the order.
template <typename Message, typename Predicate>
void eraseIf(google::protobuf::RepeatedPtrField<Message>* field, Predicate unwanted)
{
    int kept = 0;
    for (int index = 0; index < field->size(); ++index) {
        if (!unwanted(field->Get(index)))
            field->SwapElements(kept++, index);
    }
    field->DeleteSubrange(kept, field->size() - kept);
}

} // namespace tierscope::onnx
