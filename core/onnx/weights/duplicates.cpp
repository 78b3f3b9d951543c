#include "onnx/weights/duplicates.h"

#include "base/stop_scope.h"
#include "model/tile_reader.h"
#include "onnx/rewrite/graph_editor.h"
#include "tasks/task.h"

#include <atomic>
#include <cstring>

namespace tierscope::onnx {
namespace {

constexpr uint64_t kLeastDuplicateWeights = 1024;
constexpr uint64_t kProbes = 8;
/// Bounds the work where many different matrices agree at every probe.
constexpr size_t kMostOriginalsAlike = 4;

std::string valueAt(const Tensor& matrix, uint64_t row, uint64_t column)
{
    const size_t width = matrix.storage.codec->rowBytes(1)[0];
    const Extent& all = matrix.storage.bytes;
    return Extent{all.source, all.offset + (row * matrix.shape[1] + column) * width, width}.readAll();
}

/// Values from the diagonal, which a transposed copy shares. None if they are all the same, as in a blank tensor.
std::string diagonalOf(const Tensor& matrix)
{
    const uint64_t last = std::ranges::min(matrix.shape) - 1;
    const std::string corner = valueAt(matrix, matrix.shape[0] - 1, matrix.shape[1] - 1);
    std::string values = corner;
    bool varies = false;
    for (uint64_t probe = 0; probe < kProbes; ++probe) {
        const std::string value = valueAt(matrix, last * probe / kProbes, last * probe / kProbes);
        varies |= value != corner;
        values += value;
    }
    return varies ? values : "";
}

/// The matrix as rows of its stored rows, or of its stored columns.
Tensor cutAlong(Tensor matrix, bool columns)
{
    matrix.extents = {matrix.shape[columns ? 1 : 0], matrix.shape[columns ? 0 : 1]};
    matrix.storage.transposed = columns;
    return matrix;
}

bool isCopy(const Tensor& original, const Tensor& other, bool flipped)
{
    if (original.shape[0] != other.shape[flipped ? 1 : 0])
        return false;
    for (uint64_t probe = 1; probe <= kProbes; ++probe) {
        const uint64_t row = (original.shape[0] - 1) * probe / kProbes;
        const uint64_t column = (original.shape[1] - 1) * (kProbes - probe) / kProbes;
        if (valueAt(original, row, column) != valueAt(other, flipped ? column : row, flipped ? row : column))
            return false;
    }
    const Tensor left = cutAlong(original, false);
    const Tensor right = cutAlong(other, flipped);
    const std::vector<Tile> tiles = tilesOf(right);

    const Task task{.stop = StopScope::current()};
    std::vector<std::array<TileReader, 2>> readers(task.threads);
    std::atomic<bool> differs = false;
    parallelFor(task, tiles.size(), [&](size_t tile, size_t worker) {
        if (differs)
            return;
        readers[worker][0].forEachPiece(right, tiles[tile], [&](const Piece& theirs) {
            readers[worker][1].forEachPiece(left, {theirs.firstRow, theirs.extents.rows}, [&](const Piece& ours) {
                // Bits and not values, so that NaN equals itself and the two zeros differ.
                if (std::memcmp(static_cast<const void*>(ours.values), theirs.values,
                                ours.extents.weights() * sizeof(float))
                    != 0)
                    differs = true;
            });
        });
    });
    return !differs;
}

struct CopySet {
    size_t original;
    std::vector<std::pair<size_t, bool>> copies;
};

/// The matrices that agree in type, size and diagonal, with tables first and then those of the main graph.
std::vector<std::vector<size_t>> alikeMatrices(const FoundWeights& found)
{
    std::map<std::tuple<int, uint64_t, uint64_t>, std::vector<size_t>> bySize;
    for (size_t index = 0; index < found.tensors.size(); ++index) {
        const Tensor& tensor = found.tensors[index];
        const Weight& weight = found.weights[index];
        // fp64 is read as fp32, which would hide a difference.
        if (tensor.isAdjustable() && tensor.shape.size() == 2 && tensor.weights() >= kLeastDuplicateWeights
            && !weight.isInFunction && !weight.scatteredChannels && weight.elementType != TensorProto::DOUBLE)
            bySize[{weight.elementType, tensor.weights(), std::ranges::min(tensor.shape)}].push_back(index);
    }
    std::vector<std::vector<size_t>> groups;
    for (auto& [size, indices] : bySize) {
        if (indices.size() < 2)
            continue;
        std::ranges::stable_sort(indices, {}, [&](size_t index) {
            const Weight& weight = found.weights[index];
            return std::pair(weight.count(Use::Kind::Lookup) == 0, weight.place.position.graph);
        });
        std::map<std::string, std::vector<size_t>> byDiagonal;
        for (const size_t index : indices)
            byDiagonal[diagonalOf(found.tensors[index])].push_back(index);
        for (auto& [diagonal, alike] : byDiagonal) {
            if (!diagonal.empty() && alike.size() > 1)
                groups.push_back(std::move(alike));
        }
    }
    return groups;
}

bool joins(CopySet& set, size_t index, const FoundWeights& found)
{
    const Weight& original = found.weights[set.original];
    const bool mayBePlainCopy = original.count(Use::Kind::Lookup) > 0
        || original.place.position.graph != found.weights[index].place.position.graph;
    for (const bool flipped : {false, true}) {
        if ((flipped || mayBePlainCopy) && isCopy(found.tensors[set.original], found.tensors[index], flipped)) {
            set.copies.emplace_back(index, flipped);
            return true;
        }
    }
    return false;
}

std::vector<CopySet> findCopies(const FoundWeights& found)
{
    std::vector<CopySet> all;
    for (const std::vector<size_t>& alike : alikeMatrices(found)) {
        std::vector<CopySet> sets;
        for (const size_t index : alike) {
            if (std::ranges::none_of(sets, [&](CopySet& set) { return joins(set, index, found); })
                && sets.size() < kMostOriginalsAlike)
                sets.push_back({index});
        }
        std::ranges::copy_if(sets, std::back_inserter(all), [](const CopySet& set) { return !set.copies.empty(); });
    }
    return all;
}

} // namespace

std::vector<Duplicated> mergeDuplicates(Skeleton& skeleton, const FoundWeights& found)
{
    const std::vector<CopySet> sets = findCopies(found);
    std::vector<Duplicated> merged;
    if (sets.empty())
        return merged;
    GraphEditor editor(skeleton);
    for (const CopySet& set : sets) {
        const Weight& original = found.weights[set.original];
        const bool isInBody = original.place.position.graph > 0;
        Duplicated& kept = merged.emplace_back(
            Duplicated{original.name, isInBody ? editor.freshName(original.name + "_shared") : original.name});
        const auto derive = [&](const Weight& copy, bool flipped) {
            editor.remove(copy.place);
            editor.addAlias(editor.nodesAtStart(copy.place.position.graph), kept.mergedName, flipped, copy.name);
        };
        // Only an initializer of the main graph is there before every node.
        if (isInBody || original.place.isNode) {
            TensorProto& moved = editor.addInitializer(0, {}, original.elementType, {});
            moved = editor.valueOf(original.place);
            moved.set_name(kept.mergedName);
            isInBody ? derive(original, false) : editor.remove(original.place);
        }
        for (const auto& [index, flipped] : set.copies) {
            derive(found.weights[index], flipped);
            kept.copies.push_back({found.weights[index].name, found.tensors[index].storage.bytes, flipped});
        }
    }
    editor.applyEdits();
    return merged;
}

} // namespace tierscope::onnx
