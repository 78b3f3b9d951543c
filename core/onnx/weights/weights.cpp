#include "onnx/weights/weights.h"

#include "base/bytes.h"
#include "base/text.h"
#include "onnx/file/element_types.h"
#include "onnx/file/scope.h"
#include "onnx/weights/layer_inputs.h"
#include "onnx/weights/naming.h"
#include "onnx/weights/quantised_layouts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <unordered_set>

namespace tierscope::onnx {
namespace {

constexpr uint64_t kLeastConstantWeights = 256;
constexpr uint64_t kMostPreciseWeights = 8;
/// The lengths from which a vector is taken for a flattened matrix: where it becomes a layer's weight, and anywhere.
constexpr uint64_t kLeastFlatLayer = 1 << 12;
constexpr uint64_t kLeastFlatMatrix = 1 << 18;
/// Broadcasting, which the decoding nodes rely on, came with this operator set.
constexpr int64_t kLeastOpset = 7;

bool isRecurrent(const NodeProto& node)
{
    return isAnyOp(node, {"LSTM", "GRU", "RNN"});
}

/// "/encoder/layer.0/attention/query/MatMul" names the weight better than "onnx::MatMul_787" does.
std::string labelFromNode(const std::string& weightName, const NodeProto& node, int input)
{
    const bool anonymous = contains(weightName, "::") || weightName.starts_with("val_") || weightName.starts_with("_v_")
        || weightName.starts_with("/") || weightName.find_first_not_of("0123456789") == std::string::npos;
    const size_t last = node.name().rfind('/');
    if (!anonymous || last == std::string::npos || last == 0)
        return {};
    std::string label = node.name().substr(node.name().starts_with('/') ? 1 : 0);
    const bool isLayer =
        input >= 1 && (isOp(node, "MatMul") || isOp(node, "Gemm") || node.op_type().starts_with("Conv"));
    // Quantisers add a suffix to the names of the nodes that they replace.
    if (isLayer && withoutQuantiserSuffix(node.name().substr(last + 1)) == node.op_type())
        label.replace(label.rfind('/') + 1, std::string::npos, input == 1 ? "weight" : "bias");
    if (isRecurrent(node) && input >= 1 && input <= 3)
        label += std::array{"/W", "/R", "/B"}[static_cast<size_t>(input - 1)];
    std::ranges::replace(label, '/', '.');
    return label;
}

bool takesScales(const NodeProto& node)
{
    return isQuantisedOperator(node) || contains(node.op_type(), "Resize") || contains(node.op_type(), "Upsample")
        || contains(node.op_type(), "Range");
}

class WeightFinder {
public:
    WeightFinder(const Skeleton& skeleton, const std::filesystem::path& modelFile)
        : m_skeleton(skeleton)
        , m_modelFile(modelFile)
    {
    }

    FoundWeights find()
    {
        LayerInputs layerInputs(m_skeleton);
        for (m_root = 0; m_root < m_skeleton.rootCount(); ++m_root) {
            const size_t first = m_found.weights.size();
            walk(m_skeleton.root(m_root), nullptr);
            for (Weight& weight : std::span(m_found.weights).subspan(first))
                weight.feedsLayer = layerInputs.of(m_root).contains(weight.name);
        }
        for (size_t index = 0; index < m_found.tensors.size(); ++index)
            finish(m_found.tensors[index], m_found.weights[index], m_wantsColumns[index]);
        return std::move(m_found);
    }

private:
    struct View {
        size_t tensor = 0;
        bool isDirect = true;
        bool isFlipped = false;
    };
    using Views = Scope<std::optional<View>>;

    static std::optional<View> viewOf(const Views& views, const std::string& name)
    {
        const auto* found = name.empty() ? nullptr : views.find(name);
        return found ? *found : std::nullopt;
    }

    void walk(const GraphProto& graph, const Views* outer)
    {
        const size_t number = m_graphs++;
        Views views(outer);
        for (const auto& input : graph.input())
            views.set(input.name(), std::nullopt);
        for (int index = 0; index < graph.initializer_size(); ++index)
            views.set(graph.initializer(index).name(),
                      add(graph.initializer(index), {graph.initializer(index).name(), {{number, index}}}));
        for (const auto& sparse : graph.sparse_initializer())
            addSparse(sparse);
        for (int index = 0; index < graph.node_size(); ++index) {
            const NodeProto& node = graph.node(index);
            const TensorProto* value = constantValue(node);
            if (value && floatCodecOf(value->data_type())
                && impliedSize(*value).value_or(0) >= kLeastConstantWeights * sizeof(float))
                views.set(node.output(0), add(*value, {node.output(0), {{number, index}, true}}));
            for (int input = 0; input < node.input_size(); ++input) {
                if (const auto view = viewOf(views, node.input(input)))
                    addUse(*view, node, {number, index}, input, views);
            }
            for (const GraphProto* body : bodiesOf(node))
                walk(*body, &views);
        }
        for (const auto& output : graph.output()) {
            if (const auto view = viewOf(views, output.name()); view && view->isDirect)
                m_found.weights[view->tensor].whyUntouchable = "it is an output of the graph";
            else if (view)
                noteUse(view->tensor, {}, std::nullopt);
        }
        protectAngles(graph, views);
    }

    View add(const TensorProto& proto, Weight weight)
    {
        Tensor tensor;
        tensor.name = weight.name;
        tensor.shape.assign(proto.dims().begin(), proto.dims().end());
        const auto count = checkedProduct(tensor.shape);
        if (!count)
            failOn(m_modelFile,
                   fmt::format("tensor {} has the impossible shape [{}]", weight.name, fmt::join(proto.dims(), ", ")));
        tensor.extents = {1, *count};
        tensor.type = elementTypeName(proto.data_type());
        tensor.tier = onnxFormat().findTier(tensor.type);
        tensor.storage.codec = floatCodecOf(proto.data_type());
        const Payload* payload = m_skeleton.payloadOf(proto);
        const bool standsIn = payload && std::holds_alternative<Padding>(payload->data);
        if (tensor.storage.codec && !standsIn)
            tensor.storage.bytes = m_skeleton.bytesOf(proto);
        tensor.bytes = impliedSize(proto).value_or(payload ? sizeOf(payload->data) : proto.ByteSizeLong());
        if (tensor.storage.codec && !standsIn && tensor.storage.bytes.size != tensor.bytes)
            failOn(m_modelFile,
                   fmt::format("tensor {} holds {} bytes, and its shape {} needs {}", weight.name,
                               tensor.storage.bytes.size, formatShape(tensor.shape), tensor.bytes));
        weight.elementType = proto.data_type();
        weight.isInFunction = m_root > 0;
        weight.opset = m_skeleton.opsetOf(m_root);
        m_found.tensors.push_back(std::move(tensor));
        m_found.weights.push_back(std::move(weight));
        m_wantsColumns.emplace_back();
        return {m_found.tensors.size() - 1};
    }

    /// Listed with its dense shape, and with the bytes of its values and indices.
    void addSparse(const ::onnx::SparseTensorProto& sparse)
    {
        TensorProto dense;
        *dense.mutable_dims() = sparse.dims();
        Tensor& tensor = m_found.tensors[add(dense, {sparse.values().name()}).tensor];
        tensor.type = "sparse " + elementTypeName(sparse.values().data_type());
        tensor.bytes = m_skeleton.bytesOf(sparse.values()).size + m_skeleton.bytesOf(sparse.indices()).size;
    }

    void noteUse(size_t tensor, Use use, std::optional<bool> wantsColumns)
    {
        m_found.weights[tensor].uses.push_back(std::move(use));
        m_wantsColumns[tensor].push_back(wantsColumns);
    }

    void addUse(View view, const NodeProto& node, Position position, int input, Views& views)
    {
        Tensor& tensor = m_found.tensors[view.tensor];
        Weight& weight = m_found.weights[view.tensor];
        if (view.isDirect)
            weight.readers.emplace_back(position, input);
        const bool isMatrix = tensor.shape.size() == 2;
        // In a function, an attribute may take its value from the caller.
        if (std::ranges::any_of(node.attribute(), &AttributeProto::has_ref_attr_name))
            return noteUse(view.tensor, {position, Use::Kind::Other}, std::nullopt);
        const bool flips = isMatrix && flipsMatrix(node);
        if (input == 0 && (flips || isOp(node, "Identity"))) {
            weight.aliases.push_back(position);
            views.set(node.output(0), View{view.tensor, false, view.isFlipped != flips});
            return;
        }
        if (tensor.label.empty())
            tensor.label = labelFromNode(weight.name, node, input);
        if (isRecurrent(node) && input >= 1 && input <= 3)
            tensor.role = input == 3 ? Role::Bias : Role::Recurrent;
        if (takesScales(node) && input > 0)
            weight.whyUntouchable = fmt::format("it is a parameter of {}", printable(node.op_type()));
        if (isQuantisedOperator(node) && !tensor.storage.codec && elementBits(weight.elementType) <= 16
            && tensor.weights() >= kLeastConstantWeights)
            weight.whyUndecoded = describeUndecodedLayout(node);

        const bool isGemm = isOp(node, "Gemm") && intAttribute(node, "transA", 0) == 0;
        const bool isRowAxis = intAttribute(node, "axis", 0) == 0 || intAttribute(node, "axis", 0) == -2;
        if (isMatrix && input == 1 && (isOp(node, "MatMul") || isGemm))
            noteUse(view.tensor, {position, Use::Kind::Product, node.input(0)},
                    view.isFlipped == (isGemm && intAttribute(node, "transB", 0) != 0));
        else if (isMatrix && input == 0 && isOp(node, "Gather") && node.input_size() == 2 && isRowAxis)
            noteUse(view.tensor, {position, Use::Kind::Lookup}, view.isFlipped);
        else if (input == 1 && (isOp(node, "Conv") || isOp(node, "ConvTranspose")))
            noteUse(view.tensor, {position, Use::Kind::Convolution, isOp(node, "Conv") ? node.input(0) : ""},
                    std::nullopt);
        else
            noteUse(view.tensor, {position, Use::Kind::Other}, std::nullopt);
    }

    /// A rotary frequency is multiplied by the position, and its rounding error with it.
    void protectAngles(const GraphProto& graph, const Views& views)
    {
        std::unordered_set<std::string_view> angles;
        for (int index = graph.node_size(); index-- > 0;) {
            const NodeProto& node = graph.node(index);
            const bool feedsAngle =
                std::ranges::any_of(node.output(), [&](const std::string& name) { return angles.contains(name); });
            const auto operand = node.input_size() > 1 ? viewOf(views, node.input(1)) : std::nullopt;
            const bool isLayer = operand && m_found.tensors[operand->tensor].shape.size() > 1
                && (isOp(node, "MatMul") || isOp(node, "Gemm") || node.op_type().starts_with("Conv"));
            if (!(isOp(node, "Sin") || isOp(node, "Cos") || feedsAngle) || isOp(node, "Shape")
                || (isLayer && m_found.tensors[operand->tensor].shape[0] > 1))
                continue;
            for (const std::string& name : node.input()) {
                if (!name.empty())
                    angles.insert(name);
                if (const auto view = viewOf(views, name))
                    m_found.weights[view->tensor].keepsPrecision = true;
            }
        }
    }

    /// Settles which way the rows run. A lookup decides, since its table must be stored row by row.
    void finish(Tensor& tensor, Weight& weight, const std::vector<std::optional<bool>>& wantsColumns)
    {
        const uint64_t count = tensor.weights();
        std::optional<bool> transposed;
        for (size_t use = 0; use < weight.uses.size(); ++use) {
            if (weight.uses[use].kind == Use::Kind::Lookup && wantsColumns[use] == false)
                transposed = false;
            else if (weight.uses[use].kind == Use::Kind::Product && !transposed)
                transposed = wantsColumns[use];
        }
        tensor.storage.transposed = transposed.value_or(false);
        for (size_t use = 0; use < weight.uses.size(); ++use) {
            const bool readsColumns = wantsColumns[use].value_or(tensor.storage.transposed);
            if (readsColumns != tensor.storage.transposed
                || (readsColumns && weight.uses[use].kind == Use::Kind::Lookup))
                weight.uses[use].kind = Use::Kind::Other;
        }

        const bool isConvolution = weight.count(Use::Kind::Convolution) > 0;
        if (count > 0 && tensor.shape.size() > 1) {
            uint64_t columns = tensor.shape[tensor.storage.transposed ? 0 : tensor.shape.size() - 1];
            for (size_t axis = tensor.shape.size() - 2; axis > 0 && (isConvolution || columns < 64); --axis)
                columns *= tensor.shape[axis];
            tensor.extents = {count / columns, columns};
        }
        if (isConvolution || weight.count(Use::Kind::Lookup) > 0)
            tensor.role = isConvolution ? Role::Convolution : Role::Embedding;
        weight.keepsPrecision |= count <= kMostPreciseWeights;

        if (!weight.whyUndecoded.empty())
            weight.whyUntouchable = fmt::format("{}, so it is copied as it is", weight.whyUndecoded);
        else if (!tensor.storage.codec)
            weight.whyUntouchable = fmt::format("it is stored as {}, which is copied as it is", tensor.type);
        else if (count == 0 || weight.uses.empty())
            weight.whyUntouchable = count == 0 ? "it is empty" : "no node uses it";
        else if (weight.opset < kLeastOpset)
            weight.whyUntouchable = fmt::format("the model's operator set is older than {}", kLeastOpset);
        tensor.whyFixed = weight.whyUntouchable;
        const bool isVector = std::ranges::count_if(tensor.shape, [](uint64_t size) { return size > 1; }) < 2;
        if (isVector && tensor.isAdjustable() && weight.count(Use::Kind::Other) == weight.uses.size())
            cutVector(tensor, weight);
        if (weight.feedsLayer && tensor.isAdjustable()
            && weight.count(Use::Kind::Product) + weight.count(Use::Kind::Lookup) == 0)
            followChannels(tensor, weight);
    }

    static void cutVector(Tensor& tensor, const Weight& weight)
    {
        const uint64_t count = tensor.weights();
        if (count < (weight.feedsLayer ? kLeastFlatLayer : kLeastFlatMatrix))
            tensor.whyFixed = "a one-dimensional tensor is too small and too sensitive to quantise";
        else if (const uint64_t columns = std::gcd(count, 1024); columns >= 64)
            tensor.extents = {count / columns, columns};
        else
            tensor.extents = {1, count};
    }

    void followChannels(Tensor& tensor, Weight& weight)
    {
        if (!m_flow)
            m_flow.emplace(m_skeleton);
        const ValueFlow::Value* value = m_flow->find(weight.place.position.graph, weight.name);
        const std::optional<Channels> channels = value ? traceChannels(m_skeleton, *value, tensor.shape) : std::nullopt;
        if (!channels || channels->extents().columns == 1 || channels->extents().weights() != tensor.weights())
            return;
        weight.hasKnownChannels = true;
        tensor.extents = channels->extents();
        tensor.storage.transposed = !channels->areRows() && channels->groups * channels->taps == 1
            && tensor.shape == Shape{channels->inputs, channels->outputs};
        if (!channels->areRows() && !tensor.storage.transposed)
            weight.scatteredChannels = channels;
    }

    const Skeleton& m_skeleton;
    const std::filesystem::path& m_modelFile;
    FoundWeights m_found;
    std::optional<ValueFlow> m_flow;
    /// For each use of each tensor: whether its channels are the stored columns, where that matters.
    std::vector<std::vector<std::optional<bool>>> m_wantsColumns;
    size_t m_graphs = 0;
    size_t m_root = 0;
};

} // namespace

FoundWeights findWeights(const Skeleton& skeleton, const std::filesystem::path& modelFile)
{
    return WeightFinder(skeleton, modelFile).find();
}

} // namespace tierscope::onnx
