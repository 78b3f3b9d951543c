#include "eval/sensitivity/scratch_model.h"

#include "analysis/measurement.h"
#include "eval/scoring/baseline.h"
#include "export/exporter.h"
#include "planning/fit.h"

namespace tierscope {
namespace {

Plan widenedPlan(const Model& model)
{
    const Tier* half =
        *std::ranges::find_if(model.tiers(), [&](const Tier* tier) { return tier->nominalBits() == 16; });
    std::vector<size_t> quantised = fittableTensors(model, {});
    std::erase_if(quantised, [&](size_t index) { return !model.tensors()[index].isQuantised(); });
    Plan plan = emptyPlan(model);
    assignTier(model, quantised, half, plan);
    return plan;
}

} // namespace

ScratchModel::ScratchModel(const Model& model, bool isEightBit, const std::filesystem::path& folder)
    : m_model(model)
    , m_plan(withoutProjector(isEightBit ? uniformPlan(model, eightBitTier(model)) : widenedPlan(model)))
    , m_preview(previewOf(model, m_plan, folder))
    , m_places(model.tensors().size())
{
    findPlaces();
}

void ScratchModel::findPlaces()
{
    // Where each run of the source's bytes starts in the copy.
    std::multimap<std::pair<const ByteSource*, uint64_t>, Place> copies;
    for (size_t file = 0; file < m_preview.layout.files.size(); ++file) {
        uint64_t offset = 0;
        for (const Segment& segment : m_preview.layout.files[file].segments()) {
            if (const auto* extent = std::get_if<Extent>(&segment))
                copies.emplace(std::pair(extent->source.get(), extent->offset),
                               Place{file, offset, nullptr, false, *extent});
            if (const auto* plane = std::get_if<EncodedPlane>(&segment)) {
                const Tier& tier = *m_model.target().encodedTier(plane->tensor, m_plan);
                const CodecPtr codec = m_model.target().offer(plane->tensor, tier, m_plan.options).codec;
                if (plane->size == codec->payloadBytes(m_model.tensors()[plane->tensor].extents))
                    m_places[plane->tensor].push_back({file, offset, codec, plane->transposed});
            }
            offset += sizeOf(segment);
        }
    }
    for (size_t index = 0; index < m_places.size(); ++index) {
        const Tensor& tensor = m_model.tensors()[index];
        if (!tensor.isDecodable() || m_model.target().encodedTier(index, m_plan))
            continue;
        std::vector<Storage> stored = tensor.duplicates;
        stored.push_back(tensor.storage);
        for (const Storage& storage : stored) {
            const auto [first, end] = copies.equal_range({storage.bytes.source.get(), storage.bytes.offset});
            for (const auto& [start, place] : std::ranges::subrange(first, end)) {
                if (place.original.size == storage.codec->payloadBytes(tensor.extents))
                    m_places[index].push_back(
                        {place.file, place.offset, storage.codec, storage.transposed, place.original});
            }
        }
    }
}

void ScratchModel::write(const Task& task)
{
    exportModel(m_model, m_plan, m_preview, false, task);
    for (const FileLayout& file : m_preview.layout.files)
        m_files.emplace_back(file.path());
}

void ScratchModel::store(const Place& place, const Tensor& tensor, const Tile& tile, const float* values,
                         Workspace& workspace) const
{
    Extents2D extents{tile.rows, tensor.extents.columns};
    if (place.transposed) {
        float* turned = workspace.decoded.reserve(extents.weights());
        transposeFloats(values, extents, turned, tile.rows);
        values = turned;
        std::swap(extents.rows, extents.columns);
    }
    const Planes planes = planesIn(workspace.encoded, *place.codec, extents);
    place.codec->encode(values, extents, {}, planes);
    const size_t rowBytes = place.codec->rowBytes(extents.columns)[0];
    const PatchedFile& file = m_files[place.file];
    if (!place.transposed || tile.rows == tensor.extents.rows)
        return file.write(place.offset + tile.firstRow * rowBytes, planes[0], extents.rows * rowBytes);
    for (size_t column = 0; column < extents.rows; ++column)
        file.write(place.offset + (column * tensor.extents.rows + tile.firstRow) * (rowBytes / tile.rows),
                   planes[0] + column * rowBytes, rowBytes);
}

void ScratchModel::patch(size_t index, const CodecPtr& codec, const PlanOptions& options, const Task& task)
{
    const Tensor& tensor = m_model.tensors()[index];
    const std::vector<Tile> tiles = tilesOf(tensor);
    std::vector<Workspace> workspaces(task.threads);
    const auto encoder = codec ? std::optional(TensorEncoder(index, codec, options, {})) : std::nullopt;
    std::vector<Buffer<float>> buffers(task.threads);
    parallelFor(task, tiles.size(), [&](size_t number, size_t worker) {
        const Tile& tile = tiles[number];
        Workspace& workspace = workspaces[worker];
        float* values = buffers[worker].reserve(tile.rows * tensor.extents.columns);
        workspace.reader.forEachPiece(tensor, tile, [&, next = values](const Piece& piece) mutable {
            next = std::copy_n(encoder ? encoder->roundTrip(piece, workspace) : piece.values, piece.extents.weights(),
                               next);
        });
        for (const Place& place : m_places[index]) {
            if (codec || !place.original.source || place.codec->traits().isFloat) {
                store(place, tensor, tile, values, workspace);
                continue;
            }
            // Decoding and encoding again need not give a quantised source's own bytes.
            const size_t rowBytes = place.codec->rowBytes(tensor.extents.columns)[0];
            uint8_t* bytes = workspace.encoded.reserve(tile.rows * rowBytes);
            place.original.read(tile.firstRow * rowBytes, tile.rows * rowBytes, bytes);
            m_files[place.file].write(place.offset + tile.firstRow * rowBytes, bytes, tile.rows * rowBytes);
        }
    });
}

} // namespace tierscope
