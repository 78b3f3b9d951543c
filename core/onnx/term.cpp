#include "onnx/term.h"

#include "base/bytes.h"
#include "onnx/byte_tables.h"
#include "onnx/element_types.h"
#include "tiers/tier.h"

namespace tierscope::onnx {
namespace {

using Stage = Term::Stage;

/// Once codes are scaled, only the nodes that finish that job belong to the weight: the model's own do not.
bool mayReshape(const Term& term, const NodeProto& node, const Surroundings& around)
{
    return !term.isFlipped && term.stage != Stage::Sums && term.stage != Stage::Widened
        && (term.stage != Stage::Scaled || around.readerCounts.at(node.input(0)) == 1);
}

MaybeTerm withValues(Term term, Formula::Maybe values)
{
    if (!values)
        return std::nullopt;
    term.values = std::move(*values);
    if (term.stage == Stage::Halves)
        term.stage = Stage::Plain;
    return term;
}

MaybeTerm foldCast(Term term, const NodeProto& node, const Surroundings& around)
{
    const auto type = static_cast<int>(intAttribute(node, "to", 0));
    const bool widensInteger =
        term.isCodes() && !floatCodecOf(term.elementType) && (type == TensorProto::INT32 || type == TensorProto::INT64);
    if ((!floatCodecOf(type) && !widensInteger) || (term.isWeight() && !mayReshape(term, node, around)))
        return std::nullopt;
    if (term.stage == Stage::Halves)
        term.stage = type == TensorProto::FLOAT ? Stage::Widened : Stage::Plain;
    if (term.stage != Stage::Sums)
        term.values = term.values.roundedTo(type);
    term.elementType = type;
    return term;
}

/// Picked rows are reshaped to the shape of their indices, followed by a constant.
MaybeTerm foldPickedReshape(Term term, const NodeProto& node, const Surroundings& around)
{
    const Known* joined = around.madeBy(inputOf(node, 1), "Concat");
    const Known* leading =
        joined && joined->producer->input_size() == 2 ? around.madeBy(joined->producer->input(0), "Shape") : nullptr;
    if (!leading || inputOf(*leading->producer, 0) != term.indices || leading->producer->attribute_size() > 0)
        return std::nullopt;
    const auto trailing = around.integers(joined->producer->input(1), term);
    if (!trailing)
        return std::nullopt;
    Shape shape{term.values.shape().front()};
    shape.insert(shape.end(), trailing->begin(), trailing->end());
    term.nodes.insert(term.nodes.end(), {joined->position, leading->position});
    return withValues(term, term.values.reshaped(shape));
}

MaybeTerm foldReshape(Term term, const NodeProto& node, const Surroundings& around)
{
    if (!term.indices.empty())
        return foldPickedReshape(std::move(term), node, around);
    const auto wanted = around.integers(inputOf(node, 1), term);
    if (!wanted)
        return std::nullopt;
    Shape shape;
    for (const int64_t size : *wanted) {
        const bool isKept = size == 0 && shape.size() < term.values.shape().size();
        shape.push_back(isKept ? term.values.shape()[shape.size()] : size == -1 ? 1 : static_cast<uint64_t>(size));
    }
    const uint64_t known = checkedProduct(shape).value_or(0);
    if (const auto open = std::ranges::find(*wanted, -1); open != wanted->end() && known > 0)
        shape[static_cast<size_t>(open - wanted->begin())] = term.values.size() / known;
    return withValues(term, term.values.reshaped(shape));
}

/// Only one that drops the padding at the end of each row.
MaybeTerm foldSlice(Term term, const NodeProto& node, const Surroundings& around)
{
    const auto only = [&](int input, const char* name) -> std::optional<int64_t> {
        const AttributeProto* attribute = findAttribute(node, name);
        const auto values = attribute ? std::vector<int64_t>(attribute->ints().begin(), attribute->ints().end())
                                      : around.integers(inputOf(node, input), term);
        return values && values->size() == 1 ? std::optional(values->front()) : std::nullopt;
    };
    const Shape shape = term.values.shape();
    const auto end = static_cast<uint64_t>(only(2, "ends").value_or(0));
    const auto axis = only(3, "axes");
    const bool isLastAxis = axis == -1 || (term.indices.empty() && axis == std::ssize(shape) - 1);
    if (shape.size() < 2 || only(1, "starts") != 0 || !isLastAxis || !inputOf(node, 4).empty()
        || shape.back() - end >= kBlockSizes.back())
        return std::nullopt;
    return withValues(term, term.values.cut(end));
}

MaybeTerm foldTable(Term bytes, const Term& table)
{
    const Shape& shape = table.values.shape();
    constexpr uint64_t mostPerByte = 8;
    if (!table.nodes.empty() || shape.front() > 256 || table.values.size() > mostPerByte * shape.front())
        return std::nullopt;
    const std::vector<float> values = table.values.values();
    const ByteTables& ours = byteTables();
    bytes.form.codeBits = 8 * shape.front() / values.size();
    bytes.form.codes = values == ours.nibbles.values ? "q4"
        : values == ours.trits.values                ? "ternary"
        : values == ours.e2m1.values                 ? "nvfp4"
                                                     : "table";
    bytes.stage = Stage::Codes;
    bytes.elementType = table.elementType;
    bytes.parts.push_back({table.parts.front().place});
    return withValues(bytes, bytes.values.throughTable({shape.begin() + 1, shape.end()}, values));
}

MaybeTerm foldGather(Term term, const NodeProto& node, const Surroundings& around)
{
    if (!term.isWhole() || term.isWeight() || term.values.shape().empty() || intAttribute(node, "axis", 0) != 0
        || inputOf(node, 1).empty())
        return std::nullopt;
    if (const Term* bytes = around.term(node.input(1)); bytes && bytes->stage == Stage::Bytes && !bytes->isFlipped)
        return foldTable(*bytes, term);
    term.indices = node.input(1);
    return term;
}

/// Whether broadcasting pairs the same values whichever rows are picked.
bool linesUp(const Term& codes, const Term& operand)
{
    const Shape& ours = codes.values.shape();
    const Shape& theirs = operand.values.shape();
    if (codes.isFlipped || operand.isFlipped || operand.stage == Stage::Sums)
        return false;
    if (operand.indices.empty())
        return codes.indices.empty() || theirs.size() < ours.size();
    return operand.indices == codes.indices && theirs.size() == ours.size() && theirs.front() == ours.front();
}

MaybeTerm foldArithmetic(const Term* codes, const Term* operand, bool scales)
{
    // A float tensor under a mask of its own size is not a quantised one.
    if (!codes || !operand || !codes->isCodes() || !linesUp(*codes, *operand)
        || operand->values.size() >= codes->values.size() || (scales && !floatCodecOf(codes->elementType)))
        return std::nullopt;
    // Narrow integers would wrap around.
    if (!floatCodecOf(codes->elementType) && elementBits(codes->elementType) < 32)
        return std::nullopt;
    Term term = *codes;
    term.include(*operand);
    if (!scales) {
        term.stage = Stage::Codes;
        term.form.hasZeroPoints = true;
        return withValues(term, term.values.minus(operand->values));
    }
    term.stage = Stage::Scaled;
    term.form.scales = operand->values.size();
    if (const Shape& shape = operand->values.shape(); shape.size() > 2 && term.form.codeBits < 8)
        term.form.blockSize = term.values.size() / term.form.scales;
    const Formula::Maybe product = term.values.times(operand->values);
    return product ? withValues(term, product->roundedTo(term.elementType)) : std::nullopt;
}

} // namespace

void Term::include(const Term& operand)
{
    parts.insert(parts.end(), operand.parts.begin(), operand.parts.end());
    nodes.insert(nodes.end(), operand.nodes.begin(), operand.nodes.end());
}

const Known* Surroundings::known(const std::string& name) const
{
    Known* const* found = name.empty() ? nullptr : names.find(name);
    return found ? *found : nullptr;
}

const Term* Surroundings::term(const std::string& name) const
{
    const Known* found = known(name);
    return found && found->term ? &*found->term : nullptr;
}

const Known* Surroundings::madeBy(const std::string& name, std::string_view op) const
{
    const Known* found = known(name);
    return found && found->producer && isOp(*found->producer, op) ? found : nullptr;
}

std::optional<std::vector<int64_t>> Surroundings::integers(const std::string& name, Term& user) const
{
    constexpr uint64_t mostBytes = 32 * sizeof(int64_t);
    const Known* found = known(name);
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

MaybeTerm termOf(const Skeleton& skeleton, const TensorProto& tensor, ConstantPlace place)
{
    const int type = tensor.data_type();
    const Extent bytes = type == TensorProto::INT64 ? Extent() : skeleton.bytesOf(tensor);
    Formula::Maybe values = Formula::stored(type, {tensor.dims().begin(), tensor.dims().end()}, bytes);
    if (!values)
        return std::nullopt;
    Stage stage = type == TensorProto::UINT8 ? Stage::Bytes : Stage::Codes;
    if (floatCodecOf(type) || type == TensorProto::INT32)
        stage = elementBits(type) == 16 ? Stage::Halves : Stage::Plain;
    return Term{std::move(*values), type, stage, {{place, bytes.size}}, {}, {elementTypeName(type), elementBits(type)}};
}

MaybeTerm foldStandardNode(const NodeProto& node, const Surroundings& around)
{
    const Term* first = around.term(inputOf(node, 0));
    if (!first || !isStandard(node) || node.output_size() != 1)
        return std::nullopt;
    const std::string& op = node.op_type();
    if (op == "Cast")
        return foldCast(*first, node, around);
    if (op == "Gather")
        return foldGather(*first, node, around);
    if (op == "Reshape" && mayReshape(*first, node, around))
        return foldReshape(*first, node, around);
    if (op == "Slice" && mayReshape(*first, node, around))
        return foldSlice(*first, node, around);
    if (op == "Identity" && first->isCodes())
        return *first;
    if (op == "Mul" || op == "Sub") {
        const Term* second = around.term(inputOf(node, 1));
        MaybeTerm term = foldArithmetic(first, second, op == "Mul");
        return term || op == "Sub" ? term : foldArithmetic(second, first, true);
    }
    if (flipsMatrix(node) && first->isCodes() && first->isWhole() && first->values.shape().size() == 2) {
        Term term = *first;
        term.isFlipped = true;
        return term;
    }
    if (op == "Expand" && first->stage != Stage::Scaled && !first->isCodes() && first->isWhole()) {
        Term term = *first;
        term.stage = Stage::Plain;
        const auto shape = around.integers(inputOf(node, 1), term);
        return shape ? withValues(term, term.values.broadcast({shape->begin(), shape->end()})) : std::nullopt;
    }
    return std::nullopt;
}

} // namespace tierscope::onnx
