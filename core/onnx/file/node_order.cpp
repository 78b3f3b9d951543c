#include "onnx/file/node_order.h"

#include "base/text.h"

#include <fmt/format.h>

#include <unordered_set>

namespace tierscope::onnx {
namespace {

using ValueNames = std::unordered_set<std::string_view>;

struct Dependency {
    size_t node;
    std::string_view value;
};

/// Depth first, with a stack of its own, since a chain may be a million nodes long.
std::vector<size_t> orderOfUse(const std::vector<std::vector<Dependency>>& needs, const std::filesystem::path& file)
{
    enum class State : uint8_t { New, Open, Placed };
    std::vector<State> states(needs.size(), State::New);
    std::vector<size_t> order;
    std::vector<std::pair<size_t, size_t>> stack;
    const auto open = [&](size_t node) {
        if (states[node] == State::New) {
            states[node] = State::Open;
            stack.emplace_back(node, 0);
        }
    };
    for (size_t first = 0; first < needs.size(); ++first) {
        for (open(first); !stack.empty();) {
            auto& [node, next] = stack.back();
            if (next == needs[node].size()) {
                states[node] = State::Placed;
                order.push_back(node);
                stack.pop_back();
                continue;
            }
            const Dependency& need = needs[node][next++];
            if (states[need.node] == State::Open)
                failOn(file,
                       fmt::format("its nodes form a cycle: the value {} depends on itself", printable(need.value)));
            open(need.node);
        }
    }
    return order;
}

/// Returns the names that the graph takes from those around it.
ValueNames sortGraph(GraphProto& graph, const std::filesystem::path& file)
{
    constexpr size_t given = SIZE_MAX;
    std::unordered_map<std::string_view, size_t> makers{{"", given}};
    for (const auto& input : graph.input())
        makers.try_emplace(input.name(), given);
    for (const TensorProto& tensor : graph.initializer())
        makers.try_emplace(tensor.name(), given);
    for (const auto& sparse : graph.sparse_initializer())
        makers.try_emplace(sparse.values().name(), given);
    const std::vector<NodeProto*> nodes(graph.mutable_node()->pointer_begin(), graph.mutable_node()->pointer_end());
    for (size_t index = 0; index < nodes.size(); ++index) {
        for (const std::string& output : nodes[index]->output())
            makers.try_emplace(output, index);
    }

    ValueNames captured;
    std::vector<std::vector<Dependency>> needs(nodes.size());
    for (size_t index = 0; index < nodes.size(); ++index) {
        const auto read = [&](std::string_view name) {
            if (const auto maker = makers.find(name); maker == makers.end())
                captured.insert(name);
            else if (maker->second != given)
                needs[index].push_back({maker->second, name});
        };
        std::ranges::for_each(nodes[index]->input(), read);
        for (GraphProto* body : bodiesOf(*nodes[index]))
            std::ranges::for_each(sortGraph(*body, file), read);
        std::ranges::sort(needs[index], {}, &Dependency::node);
    }
    for (const auto& output : graph.output()) {
        if (!makers.contains(output.name()))
            captured.insert(output.name());
    }
    std::ranges::transform(orderOfUse(needs, file), graph.mutable_node()->pointer_begin(),
                           [&](size_t index) { return nodes[index]; });
    return captured;
}

} // namespace

void sortNodes(Skeleton& skeleton, const std::filesystem::path& modelFile)
{
    for (size_t root = 0; root < skeleton.rootCount(); ++root)
        sortGraph(skeleton.root(root), modelFile);
}

} // namespace tierscope::onnx
