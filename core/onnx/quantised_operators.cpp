// Each operator's weight is (code - zero point) x scale. They differ in where those lie, and in how they are packed.
#include "base/bytes.h"
#include "onnx/byte_tables.h"
#include "onnx/element_types.h"
#include "onnx/term.h"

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
Spreader alongAxis(const Term& codes, int64_t axis)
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
    OperatorReader(const NodeProto& node, const Surroundings& around)
        : m_node(node)
        , m_around(around)
    {
    }

    MaybeTerm dequantiseLinear() const
    {
        const Term* stored = m_around.term(inputOf(m_node, 0));
        if (!stored || (!stored->isCodes() && stored->elementType != TensorProto::INT32)
            || stored->stage == Term::Stage::Sums)
            return std::nullopt;
        Term codes = *stored;
        codes.form.isDequantiseNode = true;
        const int64_t axis = intAttribute(m_node, "axis", 1);
        codes.form.blockSize = attribute("block_size", 0);
        if (codes.form.blockSize > 0 && !codes.isWhole())
            return std::nullopt;
        const Spreader spread = codes.form.blockSize > 0 ? inBlocks(codes.values.shape(), axis, codes.form.blockSize)
                                                         : alongAxis(codes, axis);
        MaybeTerm term = scaled(shifted(codes, inputOf(m_node, 2), spread), inputOf(m_node, 1), spread);
        if (const auto type = static_cast<int>(attribute("output_dtype", 0)); term && floatCodecOf(type))
            term->values = term->values.roundedTo(term->elementType = type);
        return term;
    }

    /// B is [N, blocks, bytes], and so the transpose of the weight.
    MaybeTerm nBits() const
    {
        const Shape shape{attribute("N", 0), attribute("K", 0)};
        const uint64_t blockSize = attribute("block_size", 0);
        MaybeTerm codes = unpackedRows(1, shape[0], attribute("bits", 4));
        if (!codes || blockSize == 0 || divideUp(codes->values.shape()[1], blockSize) != divideUp(shape[1], blockSize))
            return std::nullopt;
        Spreader spread = inBlocks(shape, 1, blockSize);
        if (!inputOf(m_node, 4).empty()) {
            const Term* groups = whole(inputOf(m_node, 4));
            const Formula::Maybe perColumn =
                groups && groups->nodes.empty() ? groups->values.cut(shape[1]) : std::nullopt;
            if (!perColumn)
                return std::nullopt;
            codes->include(*groups);
            codes->form.needsOwnOperator = true;
            spread = [&, columns = perColumn->values()](const Formula& few) {
                const Formula::Maybe shaped = few.reshaped({shape[0], divideUp(shape[1], blockSize)});
                return shaped ? shaped->spread(columns) : shaped;
            };
        }
        MaybeTerm term = packedBlocks(*codes, shape[1], blockSize, 3, spread);
        if (term && term->form.codes == "uint4" && !term->form.needsOwnOperator)
            term->form.codes = "q4";
        return asRightOperand(term, inputOf(m_node, 5));
    }

    MaybeTerm gatherBlocks() const
    {
        const Term* stored = whole(inputOf(m_node, 0));
        const uint64_t blockSize = attribute("block_size", 128);
        const int64_t axis = intAttribute(m_node, "quantize_axis", 1);
        if (!stored || !stored->isCodes() || stored->values.shape().size() != 2 || attribute("gather_axis", 0) != 0
            || inputOf(m_node, 1).empty())
            return std::nullopt;
        MaybeTerm term;
        if (stored->elementType != TensorProto::UINT8) {
            const Spreader spread = inBlocks(stored->values.shape(), axis, blockSize);
            term = scaled(shifted(*stored, inputOf(m_node, 3), spread), inputOf(m_node, 2), spread);
        } else if (const MaybeTerm codes = unpackedRows(0, stored->values.shape()[0], attribute("bits", 4));
                   codes && blockSize > 0 && (axis == 1 || axis == -1)) {
            const Shape& shape = codes->values.shape();
            term = packedBlocks(*codes, shape[1], blockSize, 3, inBlocks(shape, 1, blockSize));
        }
        if (term) {
            term->indices = m_node.input(1);
            term->form.blockSize = blockSize;
            term->form.needsOwnOperator = true;
        }
        return term;
    }

    /// The blocks run through the flattened [N, K] matrix, across its rows.
    MaybeTerm bnb4() const
    {
        const Term* stored = whole(inputOf(m_node, 1));
        const Shape shape{attribute("N", 0), attribute("K", 0)};
        const uint64_t count = checkedProduct(shape).value_or(0);
        if (!stored || stored->stage != Term::Stage::Bytes || attribute("transB", 1) != 1)
            return std::nullopt;
        const ByteTable& table = attribute("quant_type", 1) == 0 ? byteTables().bnbFp4 : byteTables().nf4;
        Formula::Maybe flat = stored->values.throughTable({2}, table.values);
        flat = flat ? flat->reshaped({flat->size()}) : flat;
        flat = flat ? flat->cut(count) : flat;
        if (!flat)
            return std::nullopt;
        Term codes = *stored;
        codes.values = *flat;
        codes.form = {
            .codes = table.name, .codeBits = 4, .blockSize = attribute("block_size", 0), .needsOwnOperator = true};
        MaybeTerm term = scaled(codes, inputOf(m_node, 2), inBlocks({count}, 0, codes.form.blockSize));
        if (term)
            term->values = term->values.reshaped(shape).value_or(term->values);
        return asRightOperand(term, "");
    }

    MaybeTerm integerSums() const
    {
        MaybeTerm term = codesAt(1);
        if (term)
            term = shifted(*term, inputOf(m_node, 3), alongAxis(*term, isOp(m_node, "ConvInteger") ? 0 : -1));
        if (term) {
            term->stage = Term::Stage::Sums;
            term->integerProduct = &m_node;
        }
        return term;
    }

    /// Older quantisers divide a convolution's bias by the sums' scale, and add it to them as integers.
    MaybeTerm biasedSums() const
    {
        const Term* sums = m_around.term(inputOf(m_node, 0));
        if (!sums || sums->stage != Term::Stage::Sums || !sums->bias.empty()
            || !isOp(*sums->integerProduct, "ConvInteger"))
            return std::nullopt;
        Term term = *sums;
        term.bias = inputOf(m_node, 1);
        for (const char* op : {"Reshape", "Cast", "Floor", "Div"}) {
            const Known* step = m_around.madeBy(term.bias, op);
            if (!step)
                return std::nullopt;
            if (const Known* shape = m_around.known(inputOf(*step->producer, 1)); shape && shape->constant)
                term.parts.push_back({shape->place()});
            term.nodes.push_back(step->position);
            term.bias = inputOf(*step->producer, 0);
        }
        return term;
    }

    /// sums x (the activations' scale x the weight's), where a node before the product quantised the activations.
    MaybeTerm scaledSums(int sumsInput) const
    {
        const Term* sums = m_around.term(inputOf(m_node, sumsInput));
        const Known* both = m_around.madeBy(inputOf(m_node, 1 - sumsInput), "Mul");
        if (!sums || sums->stage != Term::Stage::Sums || !both)
            return std::nullopt;
        const NodeProto& product = *sums->integerProduct;
        const Known* quantiser = m_around.known(product.input(0));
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
        MaybeTerm term = scaled(*sums, inputOf(*both->producer, ours), alongAxis(*sums, isConvolution ? 0 : -1));
        if (term) {
            term->nodes.insert(term->nodes.end(), {both->position, quantiser->position});
            term->form.needsOwnOperator = true;
            term->product = {plainNode(isConvolution ? "Conv" : "MatMul", product, inputOf(before, 0)), sums->bias};
        }
        return term;
    }

    /// An operator that takes the codes, the scale and the zero point as these inputs.
    MaybeTerm integerLayer(const char* plain, int codesInput, int scaleInput, int zeroInput) const
    {
        MaybeTerm term = codesAt(codesInput);
        if (!term)
            return term;
        const Shape shape = term->values.shape();
        Spreader spread = alongAxis(*term, std::string_view(plain) == "Conv" || attribute("transB", 0) != 0 ? 0 : -1);
        if (std::string_view(plain) == "LSTM" && shape.size() == 3)
            spread = [&](const Formula& few) { return few.reshaped({shape[0], 1, few.size() / shape[0]}); };
        term = scaled(shifted(*term, inputOf(m_node, zeroInput), spread), inputOf(m_node, scaleInput), spread);
        if (!term)
            return term;
        term->form.needsOwnOperator = true;
        if (m_node.op_type() == "DynamicQuantizeMatMul")
            term->product = {plainNode(plain, m_node, inputOf(m_node, 0)), inputOf(m_node, 4)};
        else
            term->product = {plainNode(plain, m_node, inputOf(m_node, 0)),
                             "",
                             fmt::format("{} takes it only as integers", m_node.op_type()),
                             {codesInput, scaleInput, zeroInput}};
        return term;
    }

private:
    uint64_t attribute(std::string_view name, int64_t fallback) const
    {
        return static_cast<uint64_t>(intAttribute(m_node, name, fallback));
    }

    const Term* whole(const std::string& name) const
    {
        const Term* term = m_around.term(name);
        return term && term->isWhole() ? term : nullptr;
    }

    MaybeTerm codesAt(int input) const
    {
        const Term* term = m_around.term(inputOf(m_node, input));
        return term && term->isCodes() && term->indices.empty() ? MaybeTerm(*term) : std::nullopt;
    }

    /// Bytes as a matrix of their codes, padding included.
    MaybeTerm unpackedRows(int input, uint64_t rows, uint64_t bits) const
    {
        const Term* bytes = whole(inputOf(m_node, input));
        if (!bytes || bytes->elementType != TensorProto::UINT8 || rows == 0)
            return std::nullopt;
        Formula::Maybe codes = bytes->values.reshaped({rows, bytes->values.size() / rows});
        codes = codes ? codes->unpacked(bits) : codes;
        if (!codes)
            return std::nullopt;
        Term term = *bytes;
        term.values = *codes;
        if (term.stage == Term::Stage::Bytes)
            term.form = {fmt::format("uint{}", bits), bits};
        else
            term.form.needsOwnOperator = true;
        return term;
    }

    /// The scales are input 2. Zero points are floats, or packed as the codes are, or else the middle code.
    MaybeTerm packedBlocks(Term codes, uint64_t columns, uint64_t blockSize, int zeroInput,
                           const Spreader& spread) const
    {
        const uint64_t bits = attribute("bits", 4);
        const std::string& zeroName = inputOf(m_node, zeroInput);
        Formula::Maybe zero = Formula::constant(static_cast<float>(1U << (bits - 1)));
        if (!zeroName.empty()) {
            const Term* stored = whole(zeroName);
            if (!stored)
                return std::nullopt;
            zero = stored->values;
            if (const MaybeTerm packed = unpackedRows(zeroInput, codes.values.shape()[0], bits))
                zero = packed->values.cut(divideUp(columns, blockSize));
            zero = zero ? spread(*zero) : zero;
            codes.include(*stored);
        }
        Formula::Maybe levels = codes.values.cut(columns);
        levels = levels ? levels->minus(zero) : levels;
        if (!levels)
            return std::nullopt;
        codes.values = *levels;
        codes.form.hasZeroPoints = !zeroName.empty();
        codes.form.blockSize = blockSize;
        return scaled(codes, inputOf(m_node, 2), spread);
    }

    MaybeTerm shifted(Term codes, const std::string& zeroName, const Spreader& spread) const
    {
        if (zeroName.empty())
            return codes;
        const Term* zero = whole(zeroName);
        const Formula::Maybe levels = zero ? codes.values.minus(spread(zero->values)) : std::nullopt;
        if (!levels)
            return std::nullopt;
        codes.include(*zero);
        codes.form.hasZeroPoints = !isAllZero(zero->values);
        if (codes.form.hasZeroPoints)
            codes.values = *levels;
        return codes;
    }

    MaybeTerm scaled(MaybeTerm levels, const std::string& scaleName, const Spreader& spread) const
    {
        const Term* scale = whole(scaleName);
        const Formula::Maybe values = levels && scale ? levels->values.times(spread(scale->values)) : std::nullopt;
        if (!levels || !values)
            return std::nullopt;
        levels->include(*scale);
        levels->elementType = floatCodecOf(scale->elementType) ? scale->elementType : TensorProto::FLOAT;
        levels->values = values->roundedTo(levels->elementType);
        levels->stage = Term::Stage::Scaled;
        levels->form.scales = scale->values.size();
        return levels;
    }

    MaybeTerm asRightOperand(MaybeTerm rows, const std::string& bias) const
    {
        if (rows) {
            rows->isFlipped = true;
            rows->product = {plainNode("MatMul", m_node, inputOf(m_node, 0)), bias};
        }
        return rows;
    }

    const NodeProto& m_node;
    const Surroundings& m_around;
};

} // namespace

std::vector<Term> foldQuantisedNode(const NodeProto& node, const Surroundings& around)
{
    const OperatorReader reader(node, around);
    std::vector<Term> terms;
    const auto add = [&](MaybeTerm term) {
        if (term)
            terms.push_back(std::move(*term));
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
        MaybeTerm term = reader.scaledSums(0);
        add(term ? std::move(term) : reader.scaledSums(1));
    } else if (isMicrosoftOp(node, "DynamicQuantizeMatMul")) {
        add(reader.integerLayer("MatMul", 1, 2, 3));
    } else if (isMicrosoftOp(node, "MatMulIntegerToFloat")) {
        add(reader.integerLayer("MatMul", 1, 3, 5));
    } else if (isMicrosoftOp(node, "QAttention")) {
        add(reader.integerLayer("MatMul", 1, 4, 7));
    } else if (isOp(node, "QLinearMatMul") || isOp(node, "QLinearConv") || isMicrosoftOp(node, "QGemm")) {
        add(reader.integerLayer(isStandard(node) ? (isOp(node, "QLinearConv") ? "Conv" : "MatMul") : "Gemm", 3, 4, 5));
    } else if (isMicrosoftOp(node, "DynamicQuantizeLSTM")) {
        add(reader.integerLayer("LSTM", 1, 8, 9));
        add(reader.integerLayer("LSTM", 2, 10, 11));
    }
    return terms;
}

} // namespace tierscope::onnx
