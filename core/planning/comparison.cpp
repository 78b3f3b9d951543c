#include "planning/comparison.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

void measureAgainst(const Tensor& tensor, const Counterpart& counterpart, const Task& task,
                    std::span<Workspace> workspaces, Compared& result)
{
    const std::vector<Tile> tiles = tilesOf(tensor);
    std::vector<std::pair<ErrorSums, Statistics>> parts(tiles.size());
    parallelFor(task, tiles.size(), [&](size_t index, size_t worker) {
        Workspace& workspace = workspaces[worker];
        const Tile& tile = tiles[index];
        float* theirs = workspace.decoded.reserve(tile.rows * tensor.extents.columns);
        counterpart.read(tile, workspace.reader, theirs);
        workspace.reader.forEachPiece(tensor, tile, [&](const Piece& piece) {
            const size_t count = piece.extents.weights();
            parts[index].first.add(compareValues(
                piece.values, theirs + (piece.firstRow - tile.firstRow) * piece.extents.columns, count, {}));
            surveyRow(piece.values, count, parts[index].second, workspace.runSizes.reserve(count / kRunWeights + 1));
        });
    });
    ErrorSums sums;
    Statistics statistics;
    for (const auto& part : parts) {
        sums.add(part.first);
        statistics += part.second;
    }
    const Measurement measured = Measurement::of(sums, statistics, false, true);
    result.mse = measured.mse;
    result.relativeError = measured.relativeError;
}

} // namespace

Comparison compareHeaders(const Model& model, const Model& other)
{
    Comparison comparison;
    for (size_t index = 0; index < model.tensors().size() && &other.format() == &model.format(); ++index) {
        const Tensor& tensor = model.tensors()[index];
        if (const std::optional<Counterpart> found = other.source().counterpartOf(tensor)) {
            comparison.tensors.push_back({index, found->type, found->tier, found->bytes});
            comparison.blockSize = found->blockSize ? found->blockSize : comparison.blockSize;
        } else if (!tensor.isInProjector) {
            comparison.missing.push_back(tensor.id);
        }
    }
    if (comparison.tensors.empty())
        failOn(other.source().mainFile(),
               fmt::format("it shares no tensor with {}, so it is not a version of that model", model.source().name()));
    return comparison;
}

Comparison compareModels(const Model& model, const Model& other, const Task& task)
{
    Comparison comparison = compareHeaders(model, other);
    std::vector<Workspace> workspaces(task.threads);
    const auto total = static_cast<double>(std::max<uint64_t>(model.source().weights(), 1));
    double done = 0;
    for (Compared& compared : comparison.tensors) {
        const Tensor& tensor = model.tensors()[compared.tensor];
        if (const auto found = other.source().counterpartOf(tensor); found && found->read && tensor.isDecodable())
            measureAgainst(tensor, *found, task, workspaces, compared);
        done += static_cast<double>(tensor.weights());
        task.report(done / total);
    }
    model.source().checkUnchanged();
    other.source().checkUnchanged();
    return comparison;
}

Skips adoptMix(const Model& model, const Comparison& comparison, Plan& plan)
{
    Plan adopted = emptyPlan(model);
    adopted.options = plan.options;
    adopted.options.blockSize = comparison.blockSize.value_or(plan.options.blockSize);
    adopted.options.compute = Compute::Fp32;
    Skips skips;
    for (const Compared& compared : comparison.tensors) {
        const Tensor& tensor = model.tensors()[compared.tensor];
        if (compared.tier && compared.tier != tensor.tier)
            adopted.tensors[compared.tensor].tier = compared.tier;
        else if (!compared.tier && compared.type != tensor.type)
            skips.push_back({tensor.id, fmt::format("left alone: Tierscope does not write {}", compared.type)});
    }
    for (const std::string& id : comparison.missing)
        skips.push_back({id, "left alone: the other file does not have it"});
    std::ranges::move(applyOptions(model, adopted.options, adopted), std::back_inserter(skips));
    plan = std::move(adopted);
    return skips;
}

} // namespace tierscope
