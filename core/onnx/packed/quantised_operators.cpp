// Each operator's weight is (code - zero point) x scale. They differ in where those lie, and in how they are packed.
#include "base/bytes.h"
#include "onnx/file/element_types.h"
#include "onnx/packed/byte_tables.h"
#include "onnx/packed/folded_value.h"
#include "onnx/weights/quantised_layouts.h"

#include <fmt/format.h>

namespace tierscope::onnx {
namespace {

/// Brings a scale or a zero point to the shape of the codes.
using Spreader = std::function<Formula::Maybe(const Formula&)>;

NodeProto plainNode(const char* op, const NodeProto& original, const std::string& activations)
{
    NodeProto node;
    node.set_op_type(op);
    node.set_name(original.name());
    node.add_input(activations);
    if (std::string_view(op) != "MatMul")
        *node.mutable_attribute() = original.attribute();
    return node;
}

/// One value for all, or one for each place along the axis.
Spreader alongAxis(const FoldedValue& codes, int64_t axis)
{
    return [shape = codes.values.shape(), isPicked = !codes.indices.empty(), isFlipped = codes.isFlipped,
            axis](const Formula& few) -> Formula::Maybe {
        const int64_t rank = std::ssize(shape);
        if (few.size() == 1)
            return few.reshaped({});
        if (isPicked || axis < -rank || axis >= rank)
            return std::nullopt;
        Shape aligned(shape.size(), 1);
        const auto stored = static_cast<size_t>((axis + rank + (isFlipped ? 1 : 0)) % rank);
        aligned[stored] = shape[stored];
        return few.reshaped(aligned);
    };
}

Spreader inBlocks(const Shape& shape, int64_t axis, uint64_t blockSize)
{
    return [=](const Formula& few) -> Formula::Maybe {
        const int64_t rank = std::ssize(shape);
        if (axis < -rank || axis >= rank || blockSize == 0)
            return std::nullopt;
        const auto blocked = static_cast<size_t>((axis + rank) % rank);
        Shape blocks(shape.size(), 1);
        Shape counts = shape;
        blocks[blocked] = blockSize;
        counts[blocked] = divideUp(shape[blocked], blockSize);
        const Formula::Maybe shaped = few.reshaped(counts);
        return shaped ? shaped->stretched(shape, blocks) : shaped;
    };
}

bool isAllZero(const Formula& values)
{
    constexpr uint64_t mostRead = 1 << 20;
    return values.size() <= mostRead && std::ranges::all_of(values.values(), [](float value) { return value == 0; });
}

class OperatorReader {
public:
    OperatorReader(const NodeProto& node, const FoldContext& context)
        : m_node(node)
        , m_context(context)
    {
    }

    MaybeFolded dequantiseLinear() const
    {
        const FoldedValue* stored = m_context.folded(inputOf(m_node, 0));
        if (!stored || (!stored->isCodes() && stored->elementType != TensorProto::INT32)
            || stored->stage == FoldedValue::Stage::Sums)
            return std::nullopt;
        FoldedValue codes = *stored;
        codes.quantisation.isDequantiseNode = true;
        const int64_t axis = intAttribute(m_node, "axis", 1);
        codes.quantisation.blockSize = attribute("block_size", 0);
        if (codes.quantisation.blockSize > 0 && !codes.isWhole())
            return std::nullopt;
        const Spreader spread = codes.quantisation.blockSize > 0
            ? inBlocks(codes.values.shape(), axis, codes.quantisation.blockSize)
            : alongAxis(codes, axis);
        MaybeFolded folded = scaled(shifted(codes, inputOf(m_node, 2), spread), inputOf(m_node, 1), spread);
        if (const auto type = static_cast<int>(attribute("output_dtype", 0)); folded && floatCodecOf(type))
            folded->values = folded->values.roundedTo(folded->elementType = type);
        return folded;
    }

    /// B is [N, blocks, bytes], and so the transpose of the weight.
    MaybeFolded nBits() const
    {
        const Shape shape{attribute("N", 0), attribute("K", 0)};
        const uint64_t blockSize = attribute("block_size", 0);
        MaybeFolded codes = unpackedRows(1, shape[0], attribute("bits", 4));
        if (!codes || blockSize == 0 || divideUp(codes->values.shape()[1], blockSize) != divideUp(shape[1], blockSize))
            return std::nullopt;
        Spreader spread = inBlocks(shape, 1, blockSize);
        if (!inputOf(m_node, 4).empty()) {
            const FoldedValue* groups = whole(inputOf(m_node, 4));
            const Formula::Maybe perColumn =
                groups && groups->nodes.empty() ? groups->values.cut(shape[1]) : std::nullopt;
            if (!perColumn)
                return std::nullopt;
            codes->include(*groups);
            codes->quantisation.needsOwnOperator = true;
            spread = [&, columns = perColumn->values()](const Formula& few) {
                const Formula::Maybe shaped = few.reshaped({shape[0], divideUp(shape[1], blockSize)});
                return shaped ? shaped->spread(columns) : shaped;
            };
        }
        MaybeFolded folded = packedBlocks(*codes, shape[1], blockSize, 3, spread);
        if (folded && folded->quantisation.codes == "uint4" && !folded->quantisation.needsOwnOperator)
            folded->quantisation.codes = "q4";
        return asRightOperand(folded, inputOf(m_node, 5));
    }

    MaybeFolded gatherBlocks() const
    {
        const FoldedValue* stored = whole(inputOf(m_node, 0));
        const uint64_t blockSize = attribute("block_size", 128);
        const int64_t axis = intAttribute(m_node, "quantize_axis", 1);
        if (!stored || !stored->isCodes() || stored->values.shape().size() != 2 || attribute("gather_axis", 0) != 0
            || inputOf(m_node, 1).empty())
            return std::nullopt;
        MaybeFolded folded;
        if (stored->elementType != TensorProto::UINT8) {
            const Spreader spread = inBlocks(stored->values.shape(), axis, blockSize);
            folded = scaled(shifted(*stored, inputOf(m_node, 3), spread), inputOf(m_node, 2), spread);
        } else if (const MaybeFolded codes = unpackedRows(0, stored->values.shape()[0], attribute("bits", 4));
                   codes && blockSize > 0 && (axis == 1 || axis == -1)) {
            const Shape& shape = codes->values.shape();
            folded = packedBlocks(*codes, shape[1], blockSize, 3, inBlocks(shape, 1, blockSize));
        }
        if (folded) {
            folded->indices = m_node.input(1);
            folded->quantisation.blockSize = blockSize;
            folded->quantisation.needsOwnOperator = true;
        }
        return folded;
    }

    /// The blocks run through the flattened [N, K] matrix, across its rows.
    MaybeFolded bnb4() const
    {
        const FoldedValue* stored = whole(inputOf(m_node, 1));
        const Shape shape{attribute("N", 0), attribute("K", 0)};
        const uint64_t count = checkedProduct(shape).value_or(0);
        if (!stored || stored->stage != FoldedValue::Stage::Bytes || attribute("transB", 1) != 1)
            return std::nullopt;
        const ByteTable& table = attribute("quant_type", 1) == 0 ? byteTables().bnbFp4 : byteTables().nf4;
        Formula::Maybe flat = stored->values.throughTable({2}, table.values);
        flat = flat ? flat->reshaped({flat->size()}) : flat;
        flat = flat ? flat->cut(count) : flat;
        if (!flat)
            return std::nullopt;
        FoldedValue codes = *stored;
        codes.values = *flat;
        codes.quantisation = {
            .codes = table.name, .codeBits = 4, .blockSize = attribute("block_size", 0), .needsOwnOperator = true};
        MaybeFolded folded = scaled(codes, inputOf(m_node, 2), inBlocks({count}, 0, codes.quantisation.blockSize));
        if (folded)
            folded->values = folded->values.reshaped(shape).value_or(folded->values);
        return asRightOperand(folded, "");
    }

    MaybeFolded integerSums() const
    {
        MaybeFolded folded = codesAt(1);
        if (folded)
            folded = shifted(*folded, inputOf(m_node, 3), alongAxis(*folded, isOp(m_node, "ConvInteger") ? 0 : -1));
        if (folded) {
            folded->stage = FoldedValue::Stage::Sums;
            folded->integerProduct = &m_node;
        }
        return folded;
    }

    /// Older quantisers divide a convolution's bias by the sums' scale, and add it to them as integers.
    MaybeFolded biasedSums() const
    {
        const FoldedValue* sums = m_context.folded(inputOf(m_node, 0));
        if (!sums || sums->stage != FoldedValue::Stage::Sums || !sums->bias.empty()
            || !isOp(*sums->integerProduct, "ConvInteger"))
            return std::nullopt;
        FoldedValue folded = *sums;
        folded.bias = inputOf(m_node, 1);
        for (const char* op : {"Reshape", "Cast", "Floor", "Div"}) {
            const GraphValue* step = m_context.madeBy(folded.bias, op);
            if (!step)
                return std::nullopt;
            if (const GraphValue* shape = m_context.find(inputOf(*step->producer, 1)); shape && shape->constant)
                folded.parts.push_back({shape->place()});
            folded.nodes.push_back(step->position);
            folded.bias = inputOf(*step->producer, 0);
        }
        return folded;
    }

    /// sums x (the activations' scale x the weight's), where a node before the product quantised the activations.
    MaybeFolded scaledSums(int sumsInput) const
    {
        const FoldedValue* sums = m_context.folded(inputOf(m_node, sumsInput));
        const GraphValue* both = m_context.madeBy(inputOf(m_node, 1 - sumsInput), "Mul");
        if (!sums || sums->stage != FoldedValue::Stage::Sums || !both)
            return std::nullopt;
        const NodeProto& product = *sums->integerProduct;
        const GraphValue* quantiser = m_context.find(product.input(0));
        if (!quantiser || !quantiser->producer)
            return std::nullopt;
        const NodeProto& before = *quantiser->producer;
        const std::string theirs = isOp(before, "DynamicQuantizeLinear") && before.output_size() > 1 ? before.output(1)
            : isOp(before, "QuantizeLinear") ? inputOf(before, 1)
                                             : "";
        const int ours = inputOf(*both->producer, 0) == theirs ? 1 : 0;
        if (theirs.empty() || inputOf(*both->producer, 1 - ours) != theirs)
            return std::nullopt;
        const bool isConvolution = isOp(product, "ConvInteger");
        MaybeFolded folded = scaled(*sums, inputOf(*both->producer, ours), alongAxis(*sums, isConvolution ? 0 : -1));
        if (folded) {
            folded->nodes.insert(folded->nodes.end(), {both->position, quantiser->position});
            folded->quantisation.needsOwnOperator = true;
            folded->product = {plainNode(isConvolution ? "Conv" : "MatMul", product, inputOf(before, 0)), sums->bias};
        }
        return folded;
    }

    /// Its weights are [directions, in, out], as a batched product's are and an LSTM's are not.
    MaybeFolded recurrentLayer(int codesInput, int scaleInput, int zeroInput) const
    {
        MaybeFolded folded = integerWeight(codesInput, scaleInput, zeroInput, -1);
        if (folded)
            folded->product = {plainNode("MatMul", m_node, inputOf(m_node, 0)),
                               "",
                               fmt::format("{} takes it only as integers", m_node.op_type()),
                               {codesInput, scaleInput, zeroInput}};
        return folded;
    }

    MaybeFolded dynamicProduct() const
    {
        MaybeFolded folded = integerWeight(1, 2, 3, -1);
        if (folded)
            folded->product = {plainNode("MatMul", m_node, inputOf(m_node, 0)), inputOf(m_node, 4)};
        return folded;
    }

    MaybeFolded productToFloat() const
    {
        return readingCodes(integerWeight(1, 3, 5, -1), "MatMul", 2, 4, inputOf(m_node, 6));
    }

    MaybeFolded attention() const
    {
        MaybeFolded folded = readingCodes(integerWeight(1, 4, 7, -1), "Attention", 3, 6, "");
        if (folded && folded->product) {
            folded->product->plain.set_domain(m_node.domain());
            folded->product->laterInputs = {inputOf(m_node, 2), inputOf(m_node, 5), inputOf(m_node, 8)};
        }
        return folded;
    }

    /// QLinearMatMul, QLinearConv and QGemm: the input and the weight, each with its scale and zero point, and then the
    /// rest in an order of their own.
    MaybeFolded staticLayer(const char* plain, int biasInput, int outputScaleInput) const
    {
        const bool hasRows = isOp(m_node, "QLinearConv") || attribute("transB", 0) != 0;
        MaybeFolded folded =
            readingCodes(integerWeight(3, 4, 5, hasRows ? 0 : -1), plain, 1, 2, inputOf(m_node, biasInput));
        if (!folded || !folded->product)
            return folded;
        PackedProduct& product = *folded->product;
        product.output = {inputOf(m_node, outputScaleInput), inputOf(m_node, outputScaleInput + 1)};
        product.biasScales = inputOf(m_node, 4);
        // QGemm's bias is added before alpha applies.
        if (const AttributeProto* alpha = findAttribute(m_node, "alpha")) {
            AttributeProto& beta = *product.plain.add_attribute() = *alpha;
            beta.set_name("beta");
        }
        return folded;
    }

private:
    MaybeFolded integerWeight(int codesInput, int scaleInput, int zeroInput, int64_t axis) const
    {
        MaybeFolded folded = codesAt(codesInput);
        if (!folded)
            return folded;
        const Shape shape = folded->values.shape();
        Spreader spread = alongAxis(*folded, axis);
        if (m_node.op_type() == "DynamicQuantizeLSTM" && shape.size() == 3)
            spread = [&](const Formula& few) { return few.reshaped({shape[0], 1, few.size() / shape[0]}); };
        folded = scaled(shifted(*folded, inputOf(m_node, zeroInput), spread), inputOf(m_node, scaleInput), spread);
        if (folded)
            folded->quantisation.needsOwnOperator = true;
        return folded;
    }

    /// For an operator whose first input is codes too. Those that were rounded on the spot are taken from before that.
    MaybeFolded readingCodes(MaybeFolded weight, const char* plain, int scaleInput, int zeroInput,
                             const std::string& bias) const
    {
        if (!weight)
            return weight;
        PackedProduct product{plainNode(plain, m_node, inputOf(m_node, 0)), bias};
        const GraphValue* quantiser = m_context.madeBy(inputOf(m_node, 0), "DynamicQuantizeLinear");
        if (quantiser && scaleInput > 1) {
            product.plain.set_input(0, inputOf(*quantiser->producer, 0));
            weight->nodes.push_back(quantiser->position);
        } else {
            product.input = {inputOf(m_node, scaleInput), inputOf(m_node, zeroInput)};
        }
        weight->product = std::move(product);
        return weight;
    }

    uint64_t attribute(std::string_view name, int64_t fallback) const
    {
        return static_cast<uint64_t>(intAttribute(m_node, name, fallback));
    }

    const FoldedValue* whole(const std::string& name) const
    {
        const FoldedValue* folded = m_context.folded(name);
        return folded && folded->isWhole() ? folded : nullptr;
    }

    MaybeFolded codesAt(int input) const
    {
        const FoldedValue* folded = m_context.folded(inputOf(m_node, input));
        return folded && folded->isCodes() && folded->indices.empty() ? MaybeFolded(*folded) : std::nullopt;
    }

    /// Bytes as a matrix of their codes, padding included.
    MaybeFolded unpackedRows(int input, uint64_t rows, uint64_t bits) const
    {
        const FoldedValue* bytes = whole(inputOf(m_node, input));
        if (!bytes || bytes->elementType != TensorProto::UINT8 || rows == 0)
            return std::nullopt;
        Formula::Maybe codes = bytes->values.reshaped({rows, bytes->values.size() / rows});
        codes = codes ? codes->unpacked(bits) : codes;
        if (!codes)
            return std::nullopt;
        FoldedValue folded = *bytes;
        folded.values = *codes;
        if (folded.stage == FoldedValue::Stage::Bytes)
            folded.quantisation = {fmt::format("uint{}", bits), bits};
        else
            folded.quantisation.needsOwnOperator = true;
        return folded;
    }

    /// The scales are input 2. Zero points are floats, or packed as the codes are, or else the middle code.
    MaybeFolded packedBlocks(FoldedValue codes, uint64_t columns, uint64_t blockSize, int zeroInput,
                             const Spreader& spread) const
    {
        const uint64_t bits = attribute("bits", 4);
        const std::string& zeroName = inputOf(m_node, zeroInput);
        Formula::Maybe zero = Formula::constant(static_cast<float>(1U << (bits - 1)));
        if (!zeroName.empty()) {
            const FoldedValue* stored = whole(zeroName);
            if (!stored)
                return std::nullopt;
            zero = stored->values;
            if (const MaybeFolded packed = unpackedRows(zeroInput, codes.values.shape()[0], bits))
                zero = packed->values.cut(divideUp(columns, blockSize));
            zero = zero ? spread(*zero) : zero;
            codes.include(*stored);
        }
        Formula::Maybe levels = codes.values.cut(columns);
        levels = levels ? levels->minus(zero) : levels;
        if (!levels)
            return std::nullopt;
        codes.values = *levels;
        codes.quantisation.hasZeroPoints = !zeroName.empty();
        codes.quantisation.blockSize = blockSize;
        return scaled(codes, inputOf(m_node, 2), spread);
    }

    MaybeFolded shifted(FoldedValue codes, const std::string& zeroName, const Spreader& spread) const
    {
        if (zeroName.empty())
            return codes;
        const FoldedValue* zero = whole(zeroName);
        const Formula::Maybe levels = zero ? codes.values.minus(spread(zero->values)) : std::nullopt;
        if (!levels)
            return std::nullopt;
        codes.include(*zero);
        codes.quantisation.hasZeroPoints = !isAllZero(zero->values);
        if (codes.quantisation.hasZeroPoints)
            codes.values = *levels;
        return codes;
    }

    MaybeFolded scaled(MaybeFolded levels, const std::string& scaleName, const Spreader& spread) const
    {
        const FoldedValue* scale = whole(scaleName);
        const Formula::Maybe values = levels && scale ? levels->values.times(spread(scale->values)) : std::nullopt;
        if (!levels || !values)
            return std::nullopt;
        levels->include(*scale);
        levels->elementType = floatCodecOf(scale->elementType) ? scale->elementType : TensorProto::FLOAT;
        levels->values = values->roundedTo(levels->elementType);
        levels->stage = FoldedValue::Stage::Scaled;
        levels->quantisation.scales = scale->values.size();
        return levels;
    }

    MaybeFolded asRightOperand(MaybeFolded rows, const std::string& bias) const
    {
        if (rows) {
            rows->isFlipped = true;
            rows->product = {plainNode("MatMul", m_node, inputOf(m_node, 0)), bias};
        }
        return rows;
    }

    const NodeProto& m_node;
    const FoldContext& m_context;
};

} // namespace

std::vector<FoldedValue> foldQuantisedNode(const NodeProto& node, const FoldContext& context)
{
    const OperatorReader reader(node, context);
    std::vector<FoldedValue> results;
    if (!unknownLayoutOf(node).empty())
        return results;
    const auto add = [&](MaybeFolded folded) {
        if (folded)
            results.push_back(std::move(*folded));
    };
    if (isOp(node, "DequantizeLinear") || isMicrosoftOp(node, "DequantizeLinear")) {
        add(reader.dequantiseLinear());
    } else if (isMicrosoftOp(node, "MatMulNBits")) {
        add(reader.nBits());
    } else if (isMicrosoftOp(node, "GatherBlockQuantized")) {
        add(reader.gatherBlocks());
    } else if (isMicrosoftOp(node, "MatMulBnb4")) {
        add(reader.bnb4());
    } else if (isOp(node, "MatMulInteger") || isOp(node, "ConvInteger")) {
        add(reader.integerSums());
    } else if (isOp(node, "Add")) {
        add(reader.biasedSums());
    } else if (isOp(node, "Mul")) {
        MaybeFolded folded = reader.scaledSums(0);
        add(folded ? std::move(folded) : reader.scaledSums(1));
    } else if (isMicrosoftOp(node, "DynamicQuantizeMatMul")) {
        add(reader.dynamicProduct());
    } else if (isMicrosoftOp(node, "MatMulIntegerToFloat")) {
        add(reader.productToFloat());
    } else if (isMicrosoftOp(node, "QAttention")) {
        add(reader.attention());
    } else if (isOp(node, "QLinearMatMul")) {
        add(reader.staticLayer("MatMul", 8, 6));
    } else if (isOp(node, "QLinearConv")) {
        add(reader.staticLayer("Conv", 8, 6));
    } else if (isMicrosoftOp(node, "QGemm")) {
        add(reader.staticLayer("Gemm", 6, 7));
    } else if (isMicrosoftOp(node, "DynamicQuantizeLSTM")) {
        add(reader.recurrentLayer(1, 8, 9));
        add(reader.recurrentLayer(2, 10, 11));
    }
    return results;
}

} // namespace tierscope::onnx
