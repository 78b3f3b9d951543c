#include "onnx/weights/value_range.h"

#include "base/bytes.h"
#include "base/stop_scope.h"
#include "base/text.h"
#include "onnx/file/element_types.h"
#include "onnx/weights/computed_tables.h"
#include "onnx/weights/layer_operators.h"
#include "onnx/weights/stored_views.h"
#include "tasks/task.h"
#include "tiers/minifloat.h"
#include "tiers/row_math.h"

#include <cmath>

namespace tierscope::onnx {
namespace {

/// The most values that are all read, and how many of a larger model's are.
constexpr uint64_t kMostValuesReadWhole = uint64_t{1} << 28;
constexpr uint64_t kValuesReadOfLargeModel = uint64_t{1} << 25;
constexpr uint64_t kValuesReadOfRemoteModel = uint64_t{1} << 18;
/// A quantised value takes about this many times as long to read as a float.
constexpr uint64_t kDecodingCost = 8;
constexpr uint64_t kStretchValues = uint64_t{1} << 16;
constexpr uint64_t kSampledStretches = 8;
constexpr uint64_t kSampledStretchValues = uint64_t{1} << 11;
/// Below these, fp16 is off by 0.1% over a whole tensor, and by up to 0.4% in a single value.
constexpr double kLeastHalfMean = 0x1p-16;
constexpr float kLeastHalfValue = 0x1p-17F;
constexpr size_t kMostReadersFollowed = 64;
constexpr double kUsualLargestBias = 64;

struct Magnitudes {
    Statistics sums;
    // These three are not kept for a layer's weight.
    float least = INFINITY;
    bool hasPositive = false;
    bool hasNegative = false;

    void add(std::span<const float> values, bool isLayer)
    {
        std::vector<double> runSizes(values.size() / kRunWeights + 1);
        surveyRow(values.data(), values.size(), sums, runSizes.data());
        for (const float value : values.first(isLayer ? 0 : values.size())) {
            hasPositive |= value > 0;
            hasNegative |= value < 0;
            least = value != 0 && std::abs(value) < least ? std::abs(value) : least;
        }
    }

    void add(const Magnitudes& other)
    {
        sums += other.sums;
        least = std::min(least, other.least);
        hasPositive |= other.hasPositive;
        hasNegative |= other.hasNegative;
    }

    bool areHuge() const { return sums.peak > kLargestHalf; }
    bool areTiny() const
    {
        return sums.peak > 0 && sums.sumAbs < kLeastHalfMean * static_cast<double>(sums.count - sums.zeros);
    }
    bool includeTiny() const { return least < kLeastHalfValue; }
};

bool isLayerMatrix(const FoundWeights& found, size_t index)
{
    return found.tensors[index].isAdjustable() && found.weights[index].isLearnt();
}

void markComputedTables(FoundWeights& found)
{
    for (size_t index = 0; index < found.tensors.size(); ++index) {
        Weight& weight = found.weights[index];
        Tensor& tensor = found.tensors[index];
        if (!isLayerMatrix(found, index) || !tensor.isDecodable() || weight.hasKnownChannels
            || weight.count(Use::Kind::Product) + weight.count(Use::Kind::Convolution) > 0)
            continue;
        if (const std::optional<Role> role = computedTableRole(tensor)) {
            weight.isComputed = true;
            tensor.role = *role;
        }
    }
}

/// Other constants come before layers' weights, and small ones before large ones.
void chooseWhatToSample(FoundWeights& found, bool isRemote)
{
    std::vector<std::tuple<bool, uint64_t, size_t>> costs;
    double total = 0;
    for (size_t index = 0; index < found.tensors.size(); ++index) {
        if (const Tensor& tensor = found.tensors[index]; tensor.isDecodable()) {
            const uint64_t cost = tensor.weights() * (tensor.isQuantised() ? kDecodingCost : 1);
            costs.emplace_back(isLayerMatrix(found, index), cost, index);
            total += static_cast<double>(cost);
        }
    }
    if (total <= kMostValuesReadWhole && !isRemote)
        return;
    std::ranges::sort(costs);
    uint64_t left = isRemote ? kValuesReadOfRemoteModel : kValuesReadOfLargeModel;
    for (const auto& [isLayer, cost, index] : costs) {
        found.weights[index].range.isSampled = cost > left && found.tensors[index].weights() > kStretchValues;
        left -= cost > left ? 0 : cost;
    }
}

std::vector<Magnitudes> measureMagnitudes(const FoundWeights& found)
{
    struct Stretch {
        size_t tensor;
        uint64_t first;
        size_t count;
        Magnitudes magnitudes;
    };
    std::vector<Stretch> stretches;
    for (size_t index = 0; index < found.tensors.size(); ++index) {
        const uint64_t count = found.tensors[index].isDecodable() ? found.tensors[index].weights() : 0;
        const bool isSampled = found.weights[index].range.isSampled;
        const uint64_t length = isSampled ? kSampledStretchValues : kStretchValues;
        for (uint64_t first = 0; first < count; first += isSampled ? count / kSampledStretches : length)
            stretches.push_back({index, first, std::min(length, count - first)});
    }
    const Task task{.stop = StopScope::current()};
    std::vector<Buffer<float>> buffers(task.threads);
    parallelFor(task, stretches.size(), [&](size_t number, size_t worker) {
        Stretch& stretch = stretches[number];
        const Access access = found.weights[stretch.tensor].range.isSampled ? Access::Sampled : Access::Streamed;
        float* values = buffers[worker].reserve(stretch.count);
        readStoredValues(found.tensors[stretch.tensor].storage, stretch.first, stretch.count, values, access);
        stretch.magnitudes.add({values, stretch.count}, isLayerMatrix(found, stretch.tensor));
    });
    std::vector<Magnitudes> all(found.tensors.size());
    for (const Stretch& stretch : stretches)
        all[stretch.tensor].add(stretch.magnitudes);
    return all;
}

/// Of the numbers in a node's attributes, which are too few to be a tensor.
Magnitudes attributeMagnitudes(const Skeleton& skeleton, const NodeProto& node)
{
    std::vector<float> values;
    for (const AttributeProto& attribute : node.attribute()) {
        if (attribute.has_f())
            values.push_back(attribute.f());
        values.insert(values.end(), attribute.floats().begin(), attribute.floats().end());
        const TensorProto& tensor = attribute.has_sparse_tensor() ? attribute.sparse_tensor().values() : attribute.t();
        if (const CodecPtr codec = floatCodecOf(tensor.data_type()); codec && !skeleton.payloadOf(tensor)) {
            const Storage storage{skeleton.bytesOf(tensor), codec};
            const size_t before = values.size();
            values.resize(before + storage.bytes.size / codec->rowBytes(1)[0]);
            if (values.size() > before)
                readStoredValues(storage, 0, values.size() - before, &values[before]);
        }
    }
    Magnitudes magnitudes;
    if (!values.empty())
        magnitudes.add(values, false);
    return magnitudes;
}

bool dividesBy(const ValueFlow::Reader& reader)
{
    return isAnyOp(*reader.step->node, {"Reciprocal", "Pow"}) || (isOp(*reader.step->node, "Div") && reader.input == 1);
}

bool multipliesBy(const ValueFlow::Reader& reader)
{
    const NodeProto& node = *reader.step->node;
    return isAnyOp(node, {"Mul", "Div"}) || dividesBy(reader) || takesLayerWeight(node, reader.input)
        || (contains(node.op_type(), "Norm") && reader.input == 1);
}

/// The results of the nodes that `uses` accepts, among those that get these values unchanged.
ValueFlow::Values resultsOfUsing(ValueFlow::Values values, bool (*uses)(const ValueFlow::Reader&),
                                 size_t most = SIZE_MAX)
{
    ValueFlow::Values results;
    ValueFlow::spread(
        std::move(values),
        [&](const ValueFlow::Reader& reader) {
            if (uses(reader))
                results.insert(reader.step->outputs.begin(), reader.step->outputs.end());
            return onlyMovesValues(reader) || isOp(*reader.step->node, "Sqrt");
        },
        most);
    return results;
}

/// Whether the size of this input carries over to the node's results.
bool passesMagnitude(const ValueFlow::Reader& reader)
{
    const NodeProto& node = *reader.step->node;
    const auto isNamed = [&](const char* part) { return contains(node.op_type(), part); };
    const bool isBound = (isOp(node, "Clip") && reader.input > 0)
        || (isAnyOp(node, {"Min", "Max"}) && reader.step->inputs[static_cast<size_t>(reader.input)]->constant);
    const bool isNormalised = isNamed("Norm") && (reader.input == 0 || reader.input > 2);
    return !isBound && !isNormalised
        && std::ranges::none_of(std::array{"Softmax", "Attention", "Sigmoid", "Less", "Greater", "Equal", "Arg"},
                                isNamed)
        && !isAnyOp(node, {"Tanh", "Erf", "Sin", "Cos", "Sign", "Log", "Shape", "Size", "IsInf", "IsNaN"});
}

/// The constants whose size fp16 cannot hold.
struct Outliers {
    ValueFlow::Values huge;
    ValueFlow::Values tiny;
    ValueFlow::Values partlyTiny;

    void add(const ValueFlow::Value* value, const Magnitudes& magnitudes)
    {
        if (magnitudes.areHuge())
            huge.insert(value);
        if (magnitudes.areTiny())
            tiny.insert(value);
        if (magnitudes.includeTiny())
            partlyTiny.insert(value);
    }

    /// An epsilon that is only added leaves its sum in range.
    NameSet affected() const
    {
        ValueFlow::Values starts = huge;
        starts.merge(resultsOfUsing(tiny, multipliesBy));
        starts.merge(resultsOfUsing(partlyTiny, dividesBy));
        NameSet names;
        for (const ValueFlow::Value* value : ValueFlow::spread(starts, passesMagnitude))
            names.emplace(value->name);
        names.erase("");
        return names;
    }
};

/// A logarithm usually follows these, and makes much of the least error.
void markFilterBanks(FoundWeights& found, const std::vector<Magnitudes>& all)
{
    for (size_t index = 0; index < all.size(); ++index) {
        if (Weight& weight = found.weights[index]; isLayerMatrix(found, index) && found.tensors[index].isDecodable()
            && weight.count(Use::Kind::Lookup) == 0 && !found.tensors[index].isQuantised()
            && isFilterBank(found.tensors[index], all[index].sums)) {
            weight.isComputed = weight.keepsPrecision = true;
            found.tensors[index].role = Role::Other;
        }
    }
}

void noteBiases(const ValueFlow& flow, const std::vector<Magnitudes>& all, FoundWeights& found)
{
    std::unordered_map<const ValueFlow::Value*, size_t> tensors;
    for (size_t index = 0; index < all.size(); ++index)
        tensors[flow.find(found.weights[index].place.position.graph, found.weights[index].name)] = index;
    // Exporters share equal biases through Identity nodes.
    for (const ValueFlow::Step& step : flow.steps()) {
        const auto tensorAt = [&](size_t input) {
            return input < step.inputs.size() && step.inputs[input] ? tensors.find(step.inputs[input]) : tensors.end();
        };
        if (isOp(*step.node, "Identity") && tensorAt(0) != tensors.end() && !step.outputs.empty()) {
            const size_t index = tensorAt(0)->second;
            tensors[step.outputs.front()] = index;
        } else if (isAnyOp(*step.node, {"Conv", "Gemm"}) && tensorAt(1) != tensors.end() && step.inputs.size() > 2
                   && step.inputs[2]) {
            // A bias that is no tensor of ours is too small to have been read.
            const double peak = tensorAt(2) == tensors.end() ? kUsualLargestBias : all[tensorAt(2)->second].sums.peak;
            float& largest = found.weights[tensorAt(1)->second].largestBias;
            largest = std::max(largest, static_cast<float>(peak));
        }
    }
}

} // namespace

NameSet examineValues(const Skeleton& skeleton, FoundWeights& found, bool isRemote)
{
    markComputedTables(found);
    chooseWhatToSample(found, isRemote);
    const std::vector<Magnitudes> all = measureMagnitudes(found);
    const ValueFlow flow(skeleton);
    markFilterBanks(found, all);
    noteBiases(flow, all, found);
    Outliers outliers;
    for (size_t index = 0; index < all.size(); ++index) {
        const Magnitudes& magnitudes = all[index];
        Weight& weight = found.weights[index];
        const ValueFlow::Value* value = flow.find(weight.place.position.graph, weight.name);
        outliers.add(value, magnitudes);
        // Values of both signs that are only added, as a bias is, come near zero by chance and to no harm.
        const auto eachValueCounts = [&] {
            return magnitudes.hasPositive != magnitudes.hasNegative
                || !resultsOfUsing({value}, multipliesBy, kMostReadersFollowed).empty();
        };
        weight.range.nonFinite = magnitudes.sums.nonFinite;
        weight.range.peak = magnitudes.sums.peak;
        weight.range.isTooLarge = magnitudes.areHuge();
        weight.range.isTooSmall = magnitudes.areTiny() || (magnitudes.includeTiny() && eachValueCounts());
    }
    for (const ValueFlow::Step& step : flow.steps()) {
        if (isAnyOp(*step.node, {"Constant", "ConstantOfShape"})) {
            outliers.add(step.outputs.front(), attributeMagnitudes(skeleton, *step.node));
        } else if (isOp(*step.node, "Gemm")) {
            if (const Magnitudes factors = attributeMagnitudes(skeleton, *step.node);
                factors.areHuge() || factors.includeTiny())
                outliers.huge.insert(step.outputs.front());
        }
    }
    return outliers.affected();
}

} // namespace tierscope::onnx
