#include "onnx/weights/channels.h"

#include "model/tensor.h"
#include "onnx/weights/layer_operators.h"

#include <numeric>

namespace tierscope::onnx {
namespace {

constexpr size_t kMostTracedValues = 64;

/// An axis of the stored tensor, or a factor of one.
struct StoredAxis {
    uint64_t length = 1;
    uint64_t stride = 1;
    bool isSummed = false;
};

using StoredAxes = std::vector<StoredAxis>;

/// A value that is the stored tensor in another shape or order.
struct Arrangement {
    Shape shape;
    /// Outermost first.
    StoredAxes axes;
};

/// The stored axes that make up each axis of the shape. Nothing if its bounds cut across theirs.
std::optional<std::vector<StoredAxes>> axesByShape(StoredAxes axes, const Shape& shape)
{
    std::vector<StoredAxes> parts;
    auto next = axes.begin();
    for (uint64_t left : shape) {
        StoredAxes& part = parts.emplace_back();
        while (left > 1) {
            if (next == axes.end() || std::gcd(left, next->length) != std::min(left, next->length))
                return std::nullopt;
            const uint64_t taken = std::min(left, next->length);
            left /= taken;
            next->length /= taken;
            part.push_back({taken, next->stride * next->length});
            next += next->length == 1 ? 1 : 0;
        }
    }
    return parts;
}

std::optional<Channels> channelsOf(const Arrangement& value, const SummedAxes& layer)
{
    const auto parts = axesByShape(value.axes, layer.shape);
    if (!parts)
        return std::nullopt;
    StoredAxes stored;
    for (size_t axis = 0; axis < parts->size(); ++axis) {
        for (const StoredAxis& part : (*parts)[axis])
            stored.push_back({part.length, part.stride, layer.isSummed[axis]});
    }
    std::ranges::sort(stored, std::greater(), &StoredAxis::stride);
    std::array<uint64_t, 4> runs{1, 1, 1, 1};
    size_t run = 0;
    for (const StoredAxis& axis : stored) {
        run += run + 1 < runs.size() && axis.isSummed != (run % 2 == 1) ? 1 : 0;
        runs[run] *= axis.length;
    }
    return Channels{runs[0], runs[1], runs[2], runs[3]};
}

/// A node's attribute, or the constant input that took its place in later operator sets.
std::vector<int64_t> integersOf(const Skeleton& skeleton, const ValueFlow::Step& step, const char* attributeName)
{
    constexpr uint64_t mostBytes = 32 * sizeof(int64_t);
    if (const AttributeProto* attribute = findAttribute(*step.node, attributeName))
        return {attribute->ints().begin(), attribute->ints().end()};
    const TensorProto* constant = step.inputs.size() > 1 && step.inputs[1] ? step.inputs[1]->constant : nullptr;
    const Extent bytes =
        constant && constant->data_type() == TensorProto::INT64 ? skeleton.bytesOf(*constant) : Extent();
    std::vector<int64_t> values(bytes.size > mostBytes ? 0 : bytes.size / sizeof(int64_t));
    if (!values.empty())
        bytes.read(0, values.size() * sizeof(int64_t), values.data());
    return values;
}

std::optional<Arrangement> transposed(const Arrangement& value, std::vector<int64_t> order)
{
    std::vector<int64_t> reversed(value.shape.size());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    if (order.empty())
        order = reversed;
    const auto parts = axesByShape(value.axes, value.shape);
    if (!parts || !std::ranges::is_permutation(order, reversed))
        return std::nullopt;
    Arrangement result;
    for (const int64_t axis : order) {
        result.shape.push_back(value.shape[static_cast<size_t>(axis)]);
        std::ranges::copy((*parts)[static_cast<size_t>(axis)], std::back_inserter(result.axes));
    }
    return result;
}

std::optional<Arrangement> reshaped(const Arrangement& value, const std::vector<int64_t>& wanted)
{
    Shape shape;
    for (const int64_t size : wanted) {
        const bool isKept = size == 0 && shape.size() < value.shape.size();
        shape.push_back(isKept ? value.shape[shape.size()] : size == -1 ? 1 : static_cast<uint64_t>(size));
    }
    const uint64_t count = checkedProduct(value.shape).value_or(0);
    const uint64_t named = checkedProduct(shape).value_or(0);
    if (const auto open = std::ranges::find(wanted, -1); open != wanted.end() && named > 0)
        shape[static_cast<size_t>(open - wanted.begin())] = count / named;
    return checkedProduct(shape) == count ? std::optional(Arrangement{shape, value.axes}) : std::nullopt;
}

/// For Unsqueeze if `adds`, and otherwise for Squeeze.
std::optional<Arrangement> withOnes(const Arrangement& value, const std::vector<int64_t>& places, bool adds)
{
    const int64_t rank = std::ssize(value.shape) + (adds ? std::ssize(places) : 0);
    std::vector<int64_t> shape;
    auto next = value.shape.begin();
    for (int64_t axis = 0; axis < rank; ++axis) {
        const bool isNamed = std::ranges::count(places, axis) + std::ranges::count(places, axis - rank) > 0;
        if (adds && isNamed)
            shape.push_back(1);
        else if (next == value.shape.end())
            return std::nullopt;
        else if (const uint64_t size = *next++; !isNamed && (adds || !places.empty() || size > 1))
            shape.push_back(static_cast<int64_t>(size));
    }
    return reshaped(value, shape);
}

std::optional<Arrangement> arrangementAfter(const Skeleton& skeleton, const ValueFlow::Reader& reader,
                                            const Arrangement& value)
{
    const ValueFlow::Step& step = *reader.step;
    const NodeProto& node = *step.node;
    // Cutting and joining change the length of an axis, but not what it means.
    if (isAnyOp(node, {"Mul", "Div", "Add", "Sub", "Concat"}))
        return value;
    if (reader.input != 0)
        return std::nullopt;
    if (isAnyOp(node, {"Identity", "Cast", "CastLike", "Neg", "Slice", "Split", "QuantizeLinear", "DequantizeLinear"}))
        return value;
    if (isOp(node, "Transpose"))
        return transposed(value, integersOf(skeleton, step, "perm"));
    if (isOp(node, "Reshape"))
        return reshaped(value, integersOf(skeleton, step, "shape"));
    if (isAnyOp(node, {"Squeeze", "Unsqueeze"}))
        return withOnes(value, integersOf(skeleton, step, "axes"), isOp(node, "Unsqueeze"));
    return std::nullopt;
}

} // namespace

std::optional<Channels> traceChannels(const Skeleton& skeleton, const ValueFlow::Value& weight, const Shape& shape)
{
    std::deque<std::pair<const ValueFlow::Value*, Arrangement>> found{
        {&weight, {shape, {{checkedProduct(shape).value_or(1)}}}}};
    const auto reach = [&](const std::vector<const ValueFlow::Value*>& values, const Arrangement& arrangement) {
        for (const ValueFlow::Value* value : values) {
            if (found.size() < kMostTracedValues)
                found.emplace_back(value, arrangement);
        }
    };
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
    for (size_t next = 0; next < found.size(); ++next) {
        const auto& [value, arrangement] = found[next];
        reach(value->links, arrangement);
        for (const ValueFlow::Reader& reader : value->readers) {
            if (const auto layer = summedAxesOf(*reader.step->node, reader.input, arrangement.shape))
                return channelsOf(arrangement, *layer);
            if (const auto after = arrangementAfter(skeleton, reader, arrangement))
                reach(reader.step->outputs, *after);
        }
    }
    return std::nullopt;
}

} // namespace tierscope::onnx
