#include "onnx/rewrite/weight_encoder.h"

#include "base/bytes.h"
#include "onnx/packed/byte_tables.h"
#include "onnx/weights/stored_views.h"
#include "tiers/minifloat.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope::onnx {
namespace {

/// All decoding is done in fp32, and only the result is narrowed: a product of scales can underflow in fp16.
class WeightEncoder {
public:
    WeightEncoder(GraphEditor& editor, const WeightChange& change, const PlanOptions& options)
        : m_editor(editor)
        , m_index(change.index)
        , m_tensor(change.tensor)
        , m_weight(change.weight)
        , m_asOpened(change.asOpened)
        , m_outliers(change.outliers)
        , m_codec(change.tier.codec(options.blockSize))
        , m_graph(m_weight.place.position.graph)
        , m_encoding(change.encoding)
        , m_planeBytes(m_codec->rowBytes(columns()))
        , m_blockSize(m_encoding == Encoding::TwoLevelFp4 ? 16 : options.blockSize)
        , m_blocks(divideUp(columns(), m_blockSize))
        , m_narrows(isNarrowed(m_asOpened, options) && m_encoding != Encoding::Single)
        , m_roundsBlocks(options.activationsInForce() == Activations::EightBit)
        , m_nodes(&editor.nodesAtStart(m_graph))
    {
    }

    void replaceStorage()
    {
        m_editor.remove(m_weight.place);
        for (const Position position : m_weight.aliases) {
            NodeProto& alias = m_editor.node(position);
            m_editor.allowRemoval(alias);
            // ONNX Runtime 1.21 aborts on a Transpose without its order that follows a DequantizeLinear.
            if (m_encoding == Encoding::DequantisedBytes && flipsMatrix(alias) && alias.attribute().empty())
                addIntsAttribute(alias, "perm", {1, 0});
        }

        addPlanes();
        // Floats keep the weight's name, so that the file reads like any float model.
        std::string whole = m_weight.name;
        if (!isFloat() || storedType() != m_weight.elementType)
            deliver(decode(""), whole = isFloat() ? fresh("widened") : whole);
        for (const auto& [position, input] : m_weight.readers)
            m_editor.node(position).set_input(input, whole);
        // MatMulNBits takes scales of its input's type, and has no bf16 form.
        if (m_encoding == Encoding::Nibbles && m_weight.elementType == TensorProto::FLOAT16)
            m_productScales = m_scales;
        if (m_encoding == Encoding::Nibbles && m_weight.elementType == TensorProto::FLOAT)
            m_editor.addWidening(*m_nodes, m_scales, m_productScales = fresh("scales_widened"));
        if (isInteger(m_encoding) && m_weight.count(Use::Kind::Product) > 0)
            m_productCodes = m_tensor.storage.transposed ? m_codes : transpose(m_codes, {1, 0});
        if (m_encoding == Encoding::IntegerProducts && !m_outliers.empty())
            m_outlierWeights = apply(
                "Mul", {cast(apply("Gather", {m_productCodes, integers(m_outliers)}), TensorProto::FLOAT), m_scales});
    }

    /// Lets lookups and products read the packed planes, where they can.
    void replaceUses(NameSet& staticWeights, NameSet& beyondHalf)
    {
        for (const Use& use : m_weight.uses) {
            if (use.kind == Use::Kind::Lookup) {
                const NodeProto& gather = m_editor.node(use.node);
                m_nodes = &m_editor.nodesReplacing(use.node);
                deliver(decode(gather.input(1)), gather.output(0));
            } else if (use.kind == Use::Kind::Product && (!m_productScales.empty() || isInteger(m_encoding))) {
                replaceProduct(use.node, staticWeights, beyondHalf);
            } else if (m_encoding == Encoding::StaticLayers) {
                m_nodes = &m_editor.nodesReplacing(use.node);
                const std::string kernels = dequantise(m_codes, 0);
                staticWeights.insert(kernels);
                m_nodes->emplace_back(std::make_unique<NodeProto>(m_editor.node(use.node)))->set_input(1, kernels);
            }
        }
    }

private:
    bool isFloat() const { return m_encoding == Encoding::Single || m_encoding == Encoding::Half; }
    /// Of the values that decode() gives.
    int storedType() const { return m_encoding == Encoding::Half ? TensorProto::FLOAT16 : TensorProto::FLOAT; }
    uint64_t rows() const { return m_tensor.extents.rows; }
    uint64_t columns() const { return m_tensor.extents.columns; }
    std::string fresh(const std::string& suffix) { return m_editor.freshName(m_weight.name + "_" + suffix); }

    NodeProto& addNode(const std::string& op, std::initializer_list<std::string> inputs)
    {
        return m_editor.addNode(
            *m_nodes, op, inputs,
            m_editor.freshName("tierscope/" + std::to_string(m_index) + "." + std::to_string(m_steps++)));
    }

    std::string apply(const std::string& op, std::initializer_list<std::string> inputs)
    {
        return addNode(op, inputs).output(0);
    }

    std::string cast(const std::string& value, int elementType)
    {
        NodeProto& node = addNode("Cast", {value});
        addIntAttribute(node, "to", elementType);
        return node.output(0);
    }

    std::string integers(const Shape& values)
    {
        return m_editor.sharedIntegers(m_graph, {values.begin(), values.end()});
    }
    std::string reshape(const std::string& value, const Shape& shape)
    {
        return apply("Reshape", {value, integers(shape)});
    }

    std::string cutLastAxis(const std::string& value, uint64_t length, uint64_t wanted)
    {
        if (length == wanted)
            return value;
        if (m_weight.opset >= 10)
            return apply("Slice", {value, integers({0}), integers({wanted}), m_editor.sharedIntegers(m_graph, {-1})});
        NodeProto& slice = addNode("Slice", {value});
        addIntsAttribute(slice, "starts", {0});
        addIntsAttribute(slice, "ends", {static_cast<int64_t>(wanted)});
        addIntsAttribute(slice, "axes", {-1});
        return slice.output(0);
    }

    std::string addPlane(const std::string& name, int elementType, const Shape& shape, size_t plane,
                         bool transposed = false)
    {
        const uint64_t size = plane == EncodedPlane::kTensorScale ? sizeof(float) : m_planeBytes[plane] * rows();
        m_editor.skeleton().attach(m_editor.addInitializer(m_graph, name, elementType, shape),
                                   {EncodedPlane{m_index, plane, size, transposed}});
        return name;
    }

    /// The stored shape, unless the rows are cut across its axes or gathered from it.
    Shape shapeOfBytes() const
    {
        uint64_t trailing = 1;
        for (size_t axis = m_tensor.shape.size(); axis-- > 0 && trailing < columns();)
            trailing *= m_tensor.shape[axis];
        const bool keepsShape = m_tensor.storage.transposed || (trailing == columns() && !m_asOpened.scatteredChannels);
        return keepsShape ? m_tensor.shape : Shape{rows(), columns()};
    }

    /// Floats need no rows, so they keep their stored order.
    void addFloats()
    {
        m_codes = m_weight.name;
        if (m_asOpened.scatteredChannels)
            m_editor.skeleton().attach(m_editor.addInitializer(m_graph, m_codes, storedType(), m_tensor.shape),
                                       {asFloats(m_asOpened.asStored, m_codec)});
        else
            addPlane(m_codes, storedType(), m_tensor.shape, 0, m_tensor.storage.transposed);
    }

    void addPlanes()
    {
        const bool transposed = m_tensor.storage.transposed;
        switch (m_encoding) {
        case Encoding::Single:
        case Encoding::Half: addFloats(); break;
        case Encoding::DequantisedBytes:
        case Encoding::StaticLayers:
            // Without explicit zero points, some runtimes refuse a DequantizeLinear that feeds a Transpose.
            m_zeroPoints = fresh("zero_point");
            m_editor.skeleton().attach(m_editor.addInitializer(m_graph, m_zeroPoints, TensorProto::INT8, {rows()}),
                                       {Padding{rows()}});
            [[fallthrough]];
        case Encoding::ScaledBytes:
        case Encoding::IntegerProducts:
            m_codes = addPlane(fresh("quantized"), TensorProto::INT8, shapeOfBytes(), 0, transposed);
            m_scales = addPlane(fresh("scale"), TensorProto::FLOAT, {rows()}, 1);
            break;
        case Encoding::Nibbles:
        case Encoding::ExpandedNibbles:
            m_codes = addPlane(fresh("Q4"), TensorProto::UINT8, {rows(), m_blocks, m_blockSize / 2}, 0);
            m_scales = addPlane(fresh("scales"), TensorProto::FLOAT16, {rows(), m_blocks}, 1);
            if (m_planeBytes[2] > 0)
                m_zeroPoints = addPlane(fresh("zero_points"), TensorProto::UINT8, {rows(), m_planeBytes[2]}, 2);
            break;
        case Encoding::Ternary:
            m_codes = addPlane(fresh("trits"), TensorProto::UINT8, {rows(), m_planeBytes[0]}, 0);
            m_tensorScale = addPlane(fresh("scale"), TensorProto::FLOAT, {}, EncodedPlane::kTensorScale);
            break;
        case Encoding::TwoLevelFp4:
            m_codes = addPlane(fresh("fp4"), TensorProto::UINT8, {rows(), m_blocks, 8}, 0);
            m_scales = addPlane(fresh("block_scales"), TensorProto::UINT8, {rows(), m_blocks, 1, 1}, 1);
            m_tensorScale = addPlane(fresh("scale"), TensorProto::FLOAT, {}, EncodedPlane::kTensorScale);
        }
    }

    /// The rows at `indices`, or all of them if that is empty.
    std::string pick(const std::string& value, const std::string& indices)
    {
        return indices.empty() ? value : apply("Gather", {value, indices});
    }

    std::string throughTable(const std::string& bytes, const ByteTable& table)
    {
        const std::string name = m_editor.sharedFloats(m_graph, table.name, table.shape, table.values);
        return apply("Gather", {name, cast(bytes, TensorProto::INT32)});
    }

    std::string centredNibbles(const std::string& bytes) { return throughTable(bytes, byteTables().nibbles); }

    std::string decode(const std::string& indices)
    {
        if (isFloat())
            return pick(m_codes, indices);
        if (m_encoding == Encoding::ScaledBytes || m_encoding == Encoding::DequantisedBytes || isInteger(m_encoding))
            return decodeBytes(indices);
        const std::string codes = pick(m_codes, indices);
        if (m_encoding == Encoding::Ternary)
            return toRows(apply("Mul", {throughTable(codes, byteTables().trits), m_tensorScale}),
                          m_planeBytes[0] * kTritsPerByte, indices);
        return toRows(hasNibbles(m_encoding) ? decodeNibbles(codes, indices) : decodeFp4(codes, indices),
                      m_blocks * m_blockSize, indices);
    }

    std::string dequantise(const std::string& codes, int64_t axis)
    {
        NodeProto& node = addNode("DequantizeLinear", {codes, m_scales, m_zeroPoints});
        addIntAttribute(node, "axis", axis);
        // The standard one has had an axis since operator set 13.
        if (m_weight.opset < 13)
            node.set_domain(std::string(kMicrosoftDomain));
        return node.output(0);
    }

    std::string decodeBytes(const std::string& indices)
    {
        const bool transposed = m_tensor.storage.transposed;
        if (m_encoding == Encoding::DequantisedBytes && indices.empty())
            return dequantise(m_codes, transposed ? 1 : 0);
        Shape perRow = shapeOfBytes();
        uint64_t trailing = 1;
        for (size_t axis = perRow.size(); axis-- > 0 && trailing < columns();)
            trailing *= std::exchange(perRow[axis], 1);
        const std::string scales = transposed ? m_scales : pick(reshape(m_scales, perRow), indices);
        const std::string values = apply("Mul", {cast(pick(m_codes, indices), TensorProto::FLOAT), scales});
        return shapeOfBytes() == m_tensor.shape && !m_asOpened.scatteredChannels ? values : toStoredShape(values);
    }

    std::string decodeNibbles(const std::string& codes, const std::string& indices)
    {
        const Shape perBlock{rows(), m_blocks, 1, 1};
        std::string levels = centredNibbles(codes);
        if (!m_zeroPoints.empty()) {
            const uint64_t padded = 2 * m_planeBytes[2];
            const std::string zeroPoints =
                cutLastAxis(reshape(centredNibbles(m_zeroPoints), {rows(), padded}), padded, m_blocks);
            levels = apply("Sub", {levels, pick(reshape(zeroPoints, perBlock), indices)});
        }
        return apply("Mul", {levels, cast(pick(reshape(m_scales, perBlock), indices), TensorProto::FLOAT)});
    }

    std::string decodeFp4(const std::string& codes, const std::string& indices)
    {
        const std::string values = throughTable(codes, byteTables().e2m1);
        const std::string scales = throughTable(pick(m_scales, indices), byteTables().e4m3);
        return apply("Mul", {values, apply("Mul", {scales, m_tensorScale})});
    }

    /// From blocks to rows without their padding, and for the whole tensor on to its stored shape.
    std::string toRows(const std::string& blocks, uint64_t paddedColumns, const std::string& indices)
    {
        if (!indices.empty()) {
            NodeProto& shape = addNode("Concat", {apply("Shape", {indices}), integers({paddedColumns})});
            addIntAttribute(shape, "axis", 0);
            return cutLastAxis(apply("Reshape", {blocks, shape.output(0)}), paddedColumns, columns());
        }
        const std::string matrix = cutLastAxis(reshape(blocks, {rows(), paddedColumns}), paddedColumns, columns());
        return toStoredShape(matrix);
    }

    std::string transpose(const std::string& value, const std::vector<int64_t>& order)
    {
        NodeProto& node = addNode("Transpose", {value});
        addIntsAttribute(node, "perm", order);
        return node.output(0);
    }

    std::string toStoredShape(const std::string& matrix)
    {
        if (const std::optional<Channels>& channels = m_asOpened.scatteredChannels) {
            const Shape byChannel{channels->groups, channels->outputs, channels->inputs, channels->taps};
            return reshape(transpose(reshape(matrix, byChannel), {0, 2, 1, 3}), m_tensor.shape);
        }
        if (m_tensor.storage.transposed)
            return transpose(matrix, {1, 0});
        return m_tensor.shape == Shape{rows(), columns()} ? matrix : reshape(matrix, m_tensor.shape);
    }

    /// Gives the value the name, and the element type that the graph expects of the weight.
    void deliver(std::string value, const std::string& name)
    {
        int elementType = storedType();
        if (m_narrows && elementType == TensorProto::FLOAT)
            value = cast(value, elementType = TensorProto::FLOAT16);
        if (elementType == TensorProto::FLOAT16 && m_weight.elementType == TensorProto::FLOAT)
            m_editor.addWidening(*m_nodes, value, name);
        else if (elementType != m_weight.elementType)
            m_editor.addCast(*m_nodes, value, m_weight.elementType, name);
        else
            m_nodes->back()->set_output(0, name);
    }

    std::string scaledBy(const std::string& value, float factor)
    {
        if (factor == 1)
            return value;
        const std::string constant = m_editor.sharedFloats(m_graph, fmt::format("factor_{}", factor), {}, {factor});
        return apply(
            "Mul",
            {value, m_weight.elementType == TensorProto::FLOAT ? constant : cast(constant, m_weight.elementType)});
    }

    std::string multiplyNibbles(const NodeProto& original)
    {
        NodeProto& product = addNode("MatMulNBits", {original.input(0), m_codes, m_productScales});
        product.set_name(original.name());
        product.set_domain(std::string(kMicrosoftDomain));
        if (!m_zeroPoints.empty())
            product.add_input(m_zeroPoints);
        addIntAttribute(product, "K", static_cast<int64_t>(columns()));
        addIntAttribute(product, "N", static_cast<int64_t>(rows()));
        addIntAttribute(product, "bits", 4);
        addIntAttribute(product, "block_size", static_cast<int64_t>(m_blockSize));
        if (m_roundsBlocks)
            addIntAttribute(product, "accuracy_level", 4);
        return product.output(0);
    }

    /// A runtime fuses these into one kernel, and merges the quantisers of layers that read the same input.
    std::string multiplyIntegers(const NodeProto& original)
    {
        NodeProto& rounding = addNode("DynamicQuantizeLinear", {withoutOutliers(original.input(0))});
        for (const char* suffix : {"s", "z"})
            rounding.add_output(m_editor.freshName(rounding.output(0) + suffix));
        const std::string scales = apply("Mul", {rounding.output(1), m_scales});
        NodeProto& product = addNode("MatMulInteger", {rounding.output(0), m_productCodes, rounding.output(2)});
        product.set_name(original.name());
        std::string result = apply("Mul", {cast(product.output(0), TensorProto::FLOAT), scales});
        if (m_outliers.empty())
            return result;
        NodeProto& outliers = addNode("Gather", {original.input(0), integers(m_outliers)});
        addIntAttribute(outliers, "axis", -1);
        return apply("Add", {result, apply("MatMul", {outliers.output(0), m_outlierWeights})});
    }

    std::string withoutOutliers(const std::string& input)
    {
        if (m_outliers.empty())
            return input;
        std::vector<float> mask(columns(), 1);
        for (const uint64_t column : m_outliers)
            mask[column] = 0;
        return apply("Mul",
                     {input,
                      m_editor.sharedFloats(m_graph, fmt::format("usual_{}_{}", columns(), fmt::join(m_outliers, "_")),
                                            {columns()}, mask)});
    }

    std::string multiplyStatically(const NodeProto& original, NameSet& staticWeights)
    {
        NodeProto& product = addNode("MatMul", {original.input(0), dequantise(m_productCodes, 1)});
        product.set_name(original.name());
        staticWeights.insert(product.input(1));
        return product.output(0);
    }

    /// Gemm is alpha x A x B + beta x C.
    void replaceProduct(Position position, NameSet& staticWeights, NameSet& beyondHalf)
    {
        const NodeProto& original = m_editor.node(position);
        m_nodes = &m_editor.nodesReplacing(position);
        const std::string product = m_encoding == Encoding::Nibbles ? multiplyNibbles(original)
            : m_encoding == Encoding::IntegerProducts               ? multiplyIntegers(original)
                                                                    : multiplyStatically(original, staticWeights);
        const std::string scaled = scaledBy(product, floatAttribute(original, "alpha", 1));
        if (const std::string& addend = inputOf(original, 2); !addend.empty())
            apply("Add", {scaled, scaledBy(addend, floatAttribute(original, "beta", 1))});
        m_nodes->back()->set_output(0, original.output(0));
        if (beyondHalf.contains(original.output(0)))
            beyondHalf.insert({product, scaled});
    }

    GraphEditor& m_editor;
    size_t m_index;
    const Tensor& m_tensor;
    const Weight& m_weight;
    const Weight& m_asOpened;
    const std::vector<uint64_t>& m_outliers;
    CodecPtr m_codec;
    size_t m_graph;
    Encoding m_encoding;
    PlaneSizes m_planeBytes;
    uint64_t m_blockSize;
    uint64_t m_blocks;
    bool m_narrows;
    /// MatMulNBits is to round each block of its activations to 8 bits.
    bool m_roundsBlocks;
    /// Where new nodes go.
    Nodes* m_nodes;
    int m_steps = 0;
    std::string m_codes;
    std::string m_scales;
    std::string m_zeroPoints;
    std::string m_tensorScale;
    std::string m_productScales;
    /// A column for each output.
    std::string m_productCodes;
    std::string m_outlierWeights;
};

} // namespace

NameSet encodeWeights(GraphEditor& editor, const std::vector<WeightChange>& changes, const PlanOptions& options,
                      NameSet& beyondHalf)
{
    std::vector<WeightEncoder> encoders;
    encoders.reserve(changes.size());
    // A replaced node copies its other inputs' names, so all renaming comes first.
    for (const WeightChange& change : changes)
        encoders.emplace_back(editor, change, options).replaceStorage();
    NameSet staticWeights;
    for (WeightEncoder& encoder : encoders)
        encoder.replaceUses(staticWeights, beyondHalf);
    editor.applyEdits();
    return staticWeights;
}

} // namespace tierscope::onnx
