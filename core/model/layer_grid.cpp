#include "model/layer_grid.h"

#include "base/text.h"

#include <map>
#include <set>

namespace tierscope {

namespace {

constexpr size_t kMostRows = 22;
constexpr double kLeastFill = 0.2;

/// "encoder.stages.1.layers.2.conv.weight", cut at its second number, is "conv" in layer "1.2" of "encoder.stages".
struct GridPlace {
    size_t tensor = 0;
    std::string stack;
    std::string layer;
    std::string rest;
};

GridPlace placeOf(const Tensor& tensor, size_t index, size_t numbers)
{
    GridPlace place{index};
    std::string_view label = tensor.label;
    if (label.ends_with(".weight"))
        label.remove_suffix(std::string_view(".weight").size());
    place.rest = tensor.layer < 0 ? label : "weight";
    for (size_t start = label.find('.') + 1; tensor.layer >= 0 && start > 0 && numbers > 0;
         start = label.find('.', start) + 1) {
        const std::string_view part = label.substr(start, label.find('.', start) - start);
        if (part.empty() || part.find_first_not_of("0123456789") != std::string_view::npos)
            continue;
        if (place.layer.empty())
            place.stack = label.substr(0, start - 1);
        place.layer += (place.layer.empty() ? "" : ".") + std::string(part);
        place.rest = start + part.size() < label.size() ? label.substr(start + part.size() + 1) : "weight";
        --numbers;
    }
    return place;
}

/// The share of the grid that the layers' tensors would fill, or 0 if they would need too many rows.
double fillOf(const std::vector<GridPlace>& places)
{
    std::set<std::string_view> rows;
    std::set<std::pair<std::string_view, std::string_view>> columns;
    size_t layered = 0;
    for (const GridPlace& place : places) {
        if (place.layer.empty())
            continue;
        rows.insert(place.rest);
        columns.emplace(place.stack, place.layer);
        ++layered;
    }
    const bool suits = layered > 0 && 2 * layered >= places.size() && rows.size() <= kMostRows;
    return suits ? static_cast<double>(layered) / static_cast<double>(rows.size() * columns.size()) : 0;
}

/// Encoders come first and tensors outside the layers last, and otherwise stacks stay as the file has them.
void sortByLayer(std::vector<GridPlace>& places)
{
    std::map<std::string, size_t> stacks;
    std::vector<std::tuple<int, size_t, std::string, size_t>> keys;
    keys.reserve(places.size());
    for (const GridPlace& place : places)
        keys.emplace_back(place.layer.empty()                  ? 2
                              : place.stack.starts_with("enc") ? 0
                                                               : 1,
                          stacks.try_emplace(place.stack, stacks.size()).first->second, naturalSortKey(place.layer),
                          keys.size());
    std::ranges::sort(keys);
    std::vector<GridPlace> sorted;
    sorted.reserve(keys.size());
    for (const auto& key : keys)
        sorted.push_back(std::move(places[std::get<3>(key)]));
    places = std::move(sorted);
}

/// Attention, then cross-attention, then the rest by role.
std::vector<std::string> rowsOf(const std::vector<Tensor>& tensors, std::span<const GridPlace> places, bool byRole)
{
    std::map<std::string, std::tuple<int, Role, std::string>> ranks;
    for (const GridPlace& place : places) {
        const Role role = tensors[place.tensor].role;
        const bool isCross =
            contains(place.rest, "encoder_attn") || contains(place.rest, "cross") || contains(place.rest, "EncDec");
        const int family = byRole              ? 0
            : covers(Role::AllAttention, role) ? int{isCross}
            : covers(Role::AllMlp, role)       ? 3
                                               : 2;
        ranks.try_emplace(place.rest, family, role, naturalSortKey(place.rest));
    }
    std::vector<std::string> rows;
    rows.reserve(ranks.size());
    for (const auto& entry : ranks)
        rows.push_back(entry.first);
    std::ranges::sort(rows, {}, [&](const std::string& row) { return ranks.at(row); });
    return rows;
}

std::string_view nameOfStack(std::string_view stack)
{
    return stack == "blk" ? "text" : stack == "v.blk" ? "vision" : stack == "a.blk" ? "audio" : stack;
}

/// A layer is as wide as its fullest row.
void addLayers(std::span<const GridPlace> places, LayerGrid& grid)
{
    std::vector<double> used;
    const GridPlace* before = nullptr;
    for (const GridPlace& place : places) {
        const bool startsStack = !before || before->stack != place.stack;
        if (startsStack)
            grid.stacks.push_back({std::string(nameOfStack(place.stack)), grid.width});
        if (startsStack || before->layer != place.layer) {
            grid.layers.push_back({place.layer.empty() ? "other" : place.layer, grid.width});
            used.assign(grid.rows.size(), 0);
        }
        before = &place;
        const auto row = static_cast<size_t>(std::ranges::find(grid.rows, place.rest) - grid.rows.begin());
        grid.cells.push_back({place.tensor, row, grid.layers.back().left + used[row]++});
        grid.width = std::max(grid.width, grid.cells.back().left + 1);
        for (LayerGrid::Span* span : {&grid.layers.back(), &grid.stacks.back()})
            span->width = grid.width - span->left;
    }
    if (grid.stacks.size() == 1)
        grid.stacks.clear();
}

} // namespace

LayerGrid LayerGrid::of(const std::vector<Tensor>& tensors)
{
    const auto placesWith = [&](size_t numbers) {
        std::vector<GridPlace> places;
        for (size_t index = 0; index < tensors.size(); ++index) {
            if (tensors[index].isAdjustable())
                places.push_back(placeOf(tensors[index], index, numbers));
        }
        return places;
    };
    std::vector<GridPlace> places = placesWith(1);
    if (std::vector<GridPlace> deeper = placesWith(2); fillOf(deeper) > std::max(fillOf(places), kLeastFill))
        places = std::move(deeper);
    const bool byRole = fillOf(places) < kLeastFill;
    sortByLayer(places);
    for (GridPlace& place : std::span(places).first(byRole ? places.size() : 0))
        place.rest = roleName(tensors[place.tensor].role);

    const auto outside = byRole ? places.end() : std::ranges::find(places, "", &GridPlace::layer);
    LayerGrid grid{rowsOf(tensors, {places.begin(), outside}, byRole)};
    addLayers({places.begin(), outside}, grid);
    if (outside == places.end())
        return grid;
    grid.rows.emplace_back("other tensors");
    const double each = grid.width / std::max(static_cast<double>(places.end() - outside), 3.0);
    for (auto place = outside; place != places.end(); ++place)
        grid.cells.push_back(
            {place->tensor, grid.rows.size() - 1, each * static_cast<double>(place - outside), each, place->rest});
    return grid;
}

} // namespace tierscope
