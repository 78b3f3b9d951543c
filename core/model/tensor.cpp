#include "model/tensor.h"

#include "base/text.h"

#include <fmt/format.h>

#include <charconv>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

namespace tierscope {
namespace {

/// "encoder.layer.3.output.dense" is layer 3 of the stack "encoder.layer", and "output.dense" within it.
struct LayerPath {
    std::string_view stack;
    int layer = -1;
    std::string_view rest;
};

LayerPath splitAtLayer(std::string_view label)
{
    for (size_t dot = label.find('.'); dot != std::string_view::npos; dot = label.find('.', dot + 1)) {
        int layer = -1;
        const char* end = label.data() + label.size();
        const auto [next, failure] = std::from_chars(label.data() + dot + 1, end, layer);
        if (failure == std::errc() && layer >= 0 && end - next > 1 && *next == '.')
            return {label.substr(0, dot), layer, {next + 1, end}};
    }
    return {{}, -1, label};
}

std::string_view titleOfStack(std::string_view stack)
{
    return stack == "blk" ? "Text layer" : stack == "v.blk" ? "Vision layer" : stack == "a.blk" ? "Audio layer" : stack;
}

/// Numbers the second and later tensors that have the same text there.
void numberRepeats(std::vector<Tensor>& tensors, std::string Tensor::* member)
{
    std::unordered_set<std::string> taken;
    for (const Tensor& tensor : tensors)
        taken.insert(tensor.*member);
    std::unordered_map<std::string, int> uses;
    for (Tensor& tensor : tensors) {
        const std::string text = tensor.*member;
        int& count = uses[text];
        if (++count == 1)
            continue;
        while (!taken.insert(tensor.*member = fmt::format("{}#{}", text, count)).second)
            ++count;
    }
}

/// Where a name misleads, the operator that reads the tensor is right.
Role roleOf(const Tensor& tensor)
{
    using enum Role;
    const Role named = roleFromName(tensor.label);
    const bool misleads = tensor.role == Recurrent || tensor.role == Bias || tensor.role == StateSpaceIn
        || (tensor.role == Convolution && (named == Embedding || named == Norm));
    return misleads || named == Other ? tensor.role : named;
}

} // namespace

std::optional<uint64_t> checkedProduct(std::span<const uint64_t> shape)
{
    constexpr uint64_t most = uint64_t{1} << 56;
    uint64_t product = 1;
    for (const uint64_t size : shape) {
        if (size > most / product)
            return std::nullopt;
        product *= std::max<uint64_t>(size, 1);
    }
    return std::ranges::count(shape, 0) > 0 ? 0 : product;
}

void describeTensors(std::vector<Tensor>& tensors)
{
    std::set<std::string_view> stacks;
    for (Tensor& tensor : tensors) {
        tensor.id = tensor.name = printable(tensor.name);
        tensor.label = tensor.label.empty() ? tensor.name : printable(tensor.label);
        tensor.role = roleOf(tensor);
        if (const LayerPath path = splitAtLayer(tensor.label); path.layer >= 0 && tensor.isAdjustable())
            stacks.insert(path.stack);
    }
    numberRepeats(tensors, &Tensor::id);
    numberRepeats(tensors, &Tensor::label);
    for (Tensor& tensor : tensors) {
        LayerPath path = splitAtLayer(tensor.label);
        if (path.rest.ends_with(".weight"))
            path.rest.remove_suffix(std::string_view(".weight").size());
        // A projector has its own name for the same thing.
        tensor.shortLabel = tensor.isInProjector && path.rest == "attn_out" ? "attn_output" : path.rest;
        tensor.layer = path.layer;
        const bool onlyStack = stacks.empty() || (stacks.size() == 1 && stacks.contains(path.stack));
        if (path.layer >= 0)
            tensor.group = fmt::format("{} {}", onlyStack ? "Layer" : titleOfStack(path.stack), path.layer);
    }
}

std::vector<size_t> readingOrder(const std::vector<Tensor>& tensors)
{
    std::map<std::string_view, size_t> stacks;
    std::vector<std::tuple<size_t, int, Role, size_t>> keys;
    for (const Tensor& tensor : tensors) {
        size_t section = tensor.role == Role::Embedding || tensor.role == Role::Positions ? 0 : SIZE_MAX;
        if (tensor.layer >= 0)
            section = stacks.try_emplace(splitAtLayer(tensor.label).stack, stacks.size() + 1).first->second;
        keys.emplace_back(section, tensor.layer, tensor.role, keys.size());
    }
    std::ranges::sort(keys);
    std::vector<size_t> order;
    order.reserve(keys.size());
    for (const auto& key : keys)
        order.push_back(std::get<3>(key));
    return order;
}

} // namespace tierscope
