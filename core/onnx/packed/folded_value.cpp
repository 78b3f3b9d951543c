#include "onnx/packed/folded_value.h"

#include "base/bytes.h"
#include "onnx/file/element_types.h"
#include "onnx/packed/byte_tables.h"
#include "tiers/tier.h"

namespace tierscope::onnx {
namespace {

using Stage = FoldedValue::Stage;

/// Once codes are scaled, only the nodes that finish that job belong to the weight: the model's own do not.
bool mayReshape(const FoldedValue& folded, const NodeProto& node, const FoldContext& context)
{
    return !folded.isFlipped && folded.stage != Stage::Sums && folded.stage != Stage::Widened
        && (folded.stage != Stage::Scaled || context.readerCounts.at(node.input(0)) == 1);
}

MaybeFolded withValues(FoldedValue folded, Formula::Maybe values)
{
    if (!values)
        return std::nullopt;
    folded.values = std::move(*values);
    if (folded.stage == Stage::Halves)
        folded.stage = Stage::Plain;
    return folded;
}

MaybeFolded foldCast(FoldedValue folded, const NodeProto& node, const FoldContext& context)
{
    const auto type = static_cast<int>(intAttribute(node, "to", 0));
    const bool widensInteger = folded.isCodes() && !floatCodecOf(folded.elementType)
        && (type == TensorProto::INT32 || type == TensorProto::INT64);
    if ((!floatCodecOf(type) && !widensInteger) || (folded.isWeight() && !mayReshape(folded, node, context)))
        return std::nullopt;
    if (folded.stage == Stage::Halves)
        folded.stage = type == TensorProto::FLOAT ? Stage::Widened : Stage::Plain;
    if (folded.stage != Stage::Sums)
        folded.values = folded.values.roundedTo(type);
    folded.elementType = type;
    return folded;
}

/// Picked rows are reshaped to the shape of their indices, followed by a constant.
MaybeFolded foldPickedReshape(FoldedValue folded, const NodeProto& node, const FoldContext& context)
{
    const GraphValue* joined = context.madeBy(inputOf(node, 1), "Concat");
    const GraphValue* leading =
        joined && joined->producer->input_size() == 2 ? context.madeBy(joined->producer->input(0), "Shape") : nullptr;
    if (!leading || inputOf(*leading->producer, 0) != folded.indices || leading->producer->attribute_size() > 0)
        return std::nullopt;
    const auto trailing = context.integers(joined->producer->input(1), folded);
    if (!trailing)
        return std::nullopt;
    Shape shape{folded.values.shape().front()};
    shape.insert(shape.end(), trailing->begin(), trailing->end());
    folded.nodes.insert(folded.nodes.end(), {joined->position, leading->position});
    return withValues(folded, folded.values.reshaped(shape));
}

MaybeFolded foldReshape(FoldedValue folded, const NodeProto& node, const FoldContext& context)
{
    if (!folded.indices.empty())
        return foldPickedReshape(std::move(folded), node, context);
    const auto wanted = context.integers(inputOf(node, 1), folded);
    if (!wanted)
        return std::nullopt;
    Shape shape;
    for (const int64_t size : *wanted) {
        const bool isKept = size == 0 && shape.size() < folded.values.shape().size();
        shape.push_back(isKept ? folded.values.shape()[shape.size()] : size == -1 ? 1 : static_cast<uint64_t>(size));
    }
    const uint64_t named = checkedProduct(shape).value_or(0);
    if (const auto open = std::ranges::find(*wanted, -1); open != wanted->end() && named > 0)
        shape[static_cast<size_t>(open - wanted->begin())] = folded.values.size() / named;
    return withValues(folded, folded.values.reshaped(shape));
}

/// Only one that drops the padding at the end of each row.
MaybeFolded foldSlice(FoldedValue folded, const NodeProto& node, const FoldContext& context)
{
    const auto only = [&](int input, const char* name) -> std::optional<int64_t> {
        const AttributeProto* attribute = findAttribute(node, name);
        const auto values = attribute ? std::vector<int64_t>(attribute->ints().begin(), attribute->ints().end())
                                      : context.integers(inputOf(node, input), folded);
        return values && values->size() == 1 ? std::optional(values->front()) : std::nullopt;
    };
    const Shape shape = folded.values.shape();
    const auto end = static_cast<uint64_t>(only(2, "ends").value_or(0));
    const auto axis = only(3, "axes");
    const bool isLastAxis = axis == -1 || (folded.indices.empty() && axis == std::ssize(shape) - 1);
    if (shape.size() < 2 || only(1, "starts") != 0 || !isLastAxis || !inputOf(node, 4).empty()
        || shape.back() - end >= kBlockSizes.back())
        return std::nullopt;
    return withValues(folded, folded.values.cut(end));
}

MaybeFolded foldTable(FoldedValue bytes, const FoldedValue& table)
{
    const Shape& shape = table.values.shape();
    constexpr uint64_t mostPerByte = 8;
    if (!table.nodes.empty() || shape.front() > 256 || table.values.size() > mostPerByte * shape.front())
        return std::nullopt;
    const std::vector<float> values = table.values.values();
    const ByteTables& ours = byteTables();
    bytes.quantisation.codeBits = 8 * shape.front() / values.size();
    bytes.quantisation.codes = values == ours.nibbles.values ? "q4"
        : values == ours.trits.values                        ? "ternary"
        : values == ours.e2m1.values                         ? "nvfp4"
                                                             : "table";
    bytes.stage = Stage::Codes;
    bytes.elementType = table.elementType;
    bytes.parts.push_back({table.parts.front().place});
    return withValues(bytes, bytes.values.throughTable({shape.begin() + 1, shape.end()}, values));
}

MaybeFolded foldGather(FoldedValue folded, const NodeProto& node, const FoldContext& context)
{
    if (!folded.isWhole() || folded.isWeight() || folded.values.shape().empty() || intAttribute(node, "axis", 0) != 0
        || inputOf(node, 1).empty())
        return std::nullopt;
    if (const FoldedValue* bytes = context.folded(node.input(1));
        bytes && bytes->stage == Stage::Bytes && !bytes->isFlipped)
        return foldTable(*bytes, folded);
    folded.indices = node.input(1);
    return folded;
}

/// Whether broadcasting pairs the same values whichever rows are picked.
bool linesUp(const FoldedValue& codes, const FoldedValue& operand)
{
    const Shape& ours = codes.values.shape();
    const Shape& theirs = operand.values.shape();
    if (codes.isFlipped || operand.isFlipped || operand.stage == Stage::Sums)
        return false;
    if (operand.indices.empty())
        return codes.indices.empty() || theirs.size() < ours.size();
    return operand.indices == codes.indices && theirs.size() == ours.size() && theirs.front() == ours.front();
}

MaybeFolded foldArithmetic(const FoldedValue* codes, const FoldedValue* operand, bool scales)
{
    // A float tensor under a mask of its own size is not a quantised one.
    if (!codes || !operand || !codes->isCodes() || !linesUp(*codes, *operand)
        || operand->values.size() >= codes->values.size() || (scales && !floatCodecOf(codes->elementType)))
        return std::nullopt;
    // Narrow integers would wrap around.
    if (!floatCodecOf(codes->elementType) && elementBits(codes->elementType) < 32)
        return std::nullopt;
    FoldedValue folded = *codes;
    folded.include(*operand);
    if (!scales) {
        folded.stage = Stage::Codes;
        folded.quantisation.hasZeroPoints = true;
        return withValues(folded, folded.values.minus(operand->values));
    }
    folded.stage = Stage::Scaled;
    folded.quantisation.scales = operand->values.size();
    if (const Shape& shape = operand->values.shape(); shape.size() > 2 && folded.quantisation.codeBits < 8)
        folded.quantisation.blockSize = folded.values.size() / folded.quantisation.scales;
    const Formula::Maybe product = folded.values.times(operand->values);
    return product ? withValues(folded, product->roundedTo(folded.elementType)) : std::nullopt;
}

} // namespace

void FoldedValue::include(const FoldedValue& operand)
{
    parts.insert(parts.end(), operand.parts.begin(), operand.parts.end());
    nodes.insert(nodes.end(), operand.nodes.begin(), operand.nodes.end());
}

const GraphValue* FoldContext::find(const std::string& name) const
{
    GraphValue* const* found = name.empty() ? nullptr : names.find(name);
    return found ? *found : nullptr;
}

const FoldedValue* FoldContext::folded(const std::string& name) const
{
    const GraphValue* found = find(name);
    return found && found->folded ? &*found->folded : nullptr;
}

const GraphValue* FoldContext::madeBy(const std::string& name, std::string_view op) const
{
    const GraphValue* found = find(name);
    return found && found->producer && isOp(*found->producer, op) ? found : nullptr;
}

std::optional<std::vector<int64_t>> FoldContext::integers(const std::string& name, FoldedValue& user) const
{
    constexpr uint64_t mostBytes = 32 * sizeof(int64_t);
    const GraphValue* found = find(name);
    if (!found || !found->constant || found->constant->data_type() != TensorProto::INT64)
        return std::nullopt;
    const Extent bytes = skeleton.bytesOf(*found->constant);
    if (bytes.size > mostBytes)
        return std::nullopt;
    std::vector<int64_t> values(bytes.size / sizeof(int64_t));
    bytes.read(0, values.size() * sizeof(int64_t), values.data());
    user.parts.push_back({found->place()});
    return values;
}

MaybeFolded foldConstant(const Skeleton& skeleton, const TensorProto& tensor, ConstantPlace place)
{
    const int type = tensor.data_type();
    const Extent bytes = type == TensorProto::INT64 ? Extent() : skeleton.bytesOf(tensor);
    Formula::Maybe values = Formula::stored(type, {tensor.dims().begin(), tensor.dims().end()}, bytes);
    if (!values)
        return std::nullopt;
    Stage stage = type == TensorProto::UINT8 ? Stage::Bytes : Stage::Codes;
    if (floatCodecOf(type) || type == TensorProto::INT32)
        stage = elementBits(type) == 16 ? Stage::Halves : Stage::Plain;
    return FoldedValue{std::move(*values),    type, stage,
                       {{place, bytes.size}}, {},   {elementTypeName(type), elementBits(type)}};
}

MaybeFolded foldStandardNode(const NodeProto& node, const FoldContext& context)
{
    const FoldedValue* first = context.folded(inputOf(node, 0));
    if (!first || !isStandard(node) || node.output_size() != 1)
        return std::nullopt;
    const std::string& op = node.op_type();
    if (op == "Cast")
        return foldCast(*first, node, context);
    if (op == "Gather")
        return foldGather(*first, node, context);
    if (op == "Reshape" && mayReshape(*first, node, context))
        return foldReshape(*first, node, context);
    if (op == "Slice" && mayReshape(*first, node, context))
        return foldSlice(*first, node, context);
    if (op == "Identity" && first->isCodes())
        return *first;
    if (op == "Mul" || op == "Sub") {
        const FoldedValue* second = context.folded(inputOf(node, 1));
        MaybeFolded folded = foldArithmetic(first, second, op == "Mul");
        return folded || op == "Sub" ? folded : foldArithmetic(second, first, true);
    }
    if (flipsMatrix(node) && first->isCodes() && first->isWhole() && first->values.shape().size() == 2) {
        FoldedValue folded = *first;
        folded.isFlipped = true;
        return folded;
    }
    if (op == "Expand" && first->stage != Stage::Scaled && !first->isCodes() && first->isWhole()) {
        FoldedValue folded = *first;
        folded.stage = Stage::Plain;
        const auto shape = context.integers(inputOf(node, 1), folded);
        return shape ? withValues(folded, folded.values.broadcast({shape->begin(), shape->end()})) : std::nullopt;
    }
    return std::nullopt;
}

} // namespace tierscope::onnx
