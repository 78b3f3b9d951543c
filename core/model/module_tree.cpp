#include "model/module_tree.h"

#include <unordered_map>

namespace tierscope {

Module Module::of(const std::vector<Tensor>& tensors)
{
    return {"", readingOrder(tensors)};
}

std::vector<Module> Module::submodules(const std::vector<Tensor>& all) const
{
    if (tensors.size() < 2 && !name.empty())
        return {};
    const auto partAt = [&](size_t tensor, size_t start) {
        const std::string_view label = all[tensor].label;
        return start >= label.size() ? std::string_view() : label.substr(start, label.find('.', start) - start);
    };
    std::vector<Module> parts;
    std::unordered_map<std::string_view, size_t> numbers;
    for (const size_t tensor : tensors) {
        const std::string_view part = partAt(tensor, prefixLength);
        // A label that ends here is a child of its own.
        const size_t number = part.empty() ? parts.size() : numbers.try_emplace(part, parts.size()).first->second;
        if (number == parts.size())
            parts.push_back({part.empty() ? all[tensor].label : std::string(part), {}, prefixLength + part.size() + 1});
        parts[number].tensors.push_back(tensor);
    }
    for (Module& part : parts) {
        for (std::string_view next = partAt(part.tensors.front(), part.prefixLength); !next.empty()
             && std::ranges::all_of(part.tensors,
                                    [&](size_t tensor) { return partAt(tensor, part.prefixLength) == next; });
             next = partAt(part.tensors.front(), part.prefixLength)) {
            part.name.append(".").append(next);
            part.prefixLength += next.size() + 1;
        }
    }
    return parts;
}

} // namespace tierscope
