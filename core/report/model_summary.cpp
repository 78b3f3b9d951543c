#include "report/model_summary.h"

#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>

namespace tierscope {

namespace {

/// "30", or "4 in decoder, 4 in encoder"
std::string layersOf(const Model& model)
{
    std::map<std::string, std::set<int>> stacks;
    size_t total = 0;
    for (const Tensor& tensor : model.tensors()) {
        if (tensor.layer >= 0 && tensor.isListed())
            total += stacks[tensor.group.substr(0, tensor.group.rfind(' '))].insert(tensor.layer).second ? 1 : 0;
    }
    if (stacks.size() < 2)
        return total == 0 ? "" : std::to_string(total);
    std::vector<std::string> parts;
    parts.reserve(stacks.size());
    const auto startOf = [](const std::string& name) { return name.substr(0, name.find('.')); };
    const bool startsDiffer = startOf(stacks.begin()->first) != startOf(stacks.rbegin()->first);
    for (const auto& [name, layers] : stacks)
        parts.push_back(fmt::format("{} in {}", layers.size(), startsDiffer ? startOf(name) : name));
    return stacks.size() == 2 ? fmt::format("{}", fmt::join(parts, ", "))
                              : fmt::format("{} in {} stacks", total, stacks.size());
}

std::string tokensOf(uint64_t count)
{
    std::string digits = std::to_string(count);
    for (auto at = std::ssize(digits) - 3; at > 0; at -= 3)
        digits.insert(static_cast<size_t>(at), ",");
    return count == 0 ? "" : digits + " tokens";
}

} // namespace

std::vector<TextRow> factsAbout(const Model& model)
{
    const Source& source = model.source();
    const Outline& outline = source.outline();
    size_t experts = 1;
    for (const Tensor& tensor : model.tensors())
        experts = std::max(experts, isRouted(tensor.role) ? tensor.experts : 1);
    const std::string used =
        outline.expertsPerToken > 0 ? fmt::format(", of which a token uses {}", outline.expertsPerToken) : "";
    std::vector<TextRow> facts{
        {"Architecture", outline.architecture},
        {"Weights", fmt::format("{} in {}", formatCount(source.weights()), countOf(model.tensors().size(), "tensor"))},
        {"Source",
         fmt::format("{}, {}", source.converted() ? "safetensors" : model.format().name(),
                     formatBytes(totalSize(source.files())))},
        {"Layers", layersOf(model)},
        {"Experts", experts > 1 ? fmt::format("{}{}", experts, used) : ""},
        {"Context", tokensOf(outline.context)},
        {"Vocabulary", tokensOf(outline.vocabulary)},
        {"Inputs", fmt::format("{}", fmt::join(outline.inputs, ", "))},
        {"Outputs", fmt::format("{}", fmt::join(outline.outputs, ", "))}};
    std::erase_if(facts, [](const TextRow& fact) { return fact.back().empty(); });
    return facts;
}

} // namespace tierscope
