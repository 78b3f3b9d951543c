// "\x93NUMPY", version 1.0, u16 header length, a Python dict padded to 64 bytes, then the values.
#include "export/npy.h"

#include "analysis/analysis.h"
#include "base/bytes.h"
#include "planning/plan_file.h"
#include "platform/output_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope {
namespace {

std::string npyHeaderOf(const Tensor& tensor)
{
    // A transposed tensor's rows are its stored columns, which is Fortran's order.
    std::string dictionary = fmt::format("{{'descr': '<f4', 'fortran_order': {}, 'shape': ({}{}), }}",
                                         tensor.storage.transposed ? "True" : "False", fmt::join(tensor.shape, ", "),
                                         tensor.shape.size() == 1 ? "," : "");
    std::string header("\x93NUMPY\x01\x00", 8);
    const size_t before = header.size() + sizeof(uint16_t);
    dictionary.resize(roundUp(before + dictionary.size() + 1, 64) - before - 1, ' ');
    appendValue(header, static_cast<uint16_t>(dictionary.size() + 1));
    return header + dictionary + '\n';
}

} // namespace

void writeNpy(const Model& model, size_t index, const Plan& plan, bool decoded, const std::filesystem::path& path,
              const Task& task)
{
    refuseSource(model, plan, path);
    const Tensor& tensor = model.tensors()[index];
    const Tier* tier = decoded ? model.target().encodedTier(index, plan) : nullptr;
    const CodecPtr codec = tier ? model.target().offer(index, *tier, plan.options).codec : nullptr;
    std::vector<Workspace> workspaces(task.threads);
    const Statistics statistics = codec ? surveyTensor(tensor, 0, task, workspaces).statistics : Statistics();
    if (statistics.nonFinite > 0 && !codec->traits().isFloat)
        model.source().failOnTensor(index, describeNonFinite(statistics.nonFinite) + ", so it has no decoded values");

    const auto encoder = codec ? std::optional(TensorEncoder(index, codec, plan.options, statistics)) : std::nullopt;
    const std::string header = npyHeaderOf(tensor);
    OutputFile file(path, header.size() + tensor.weights() * sizeof(float));
    file.write(0, header.data(), header.size());
    const std::vector<Tile> tiles = tilesOf(tensor, encoder ? encoder->tileSize() : TileSize::Usual);
    parallelFor(task, tiles.size(), [&](size_t tile, size_t worker) {
        workspaces[worker].reader.forEachPiece(tensor, tiles[tile], [&](const Piece& piece) {
            const float* values = encoder ? encoder->roundTrip(piece, workspaces[worker]) : piece.values;
            file.write(header.size() + piece.firstRow * piece.extents.columns * sizeof(float), values,
                       piece.extents.weights() * sizeof(float));
        });
    });
    model.source().checkUnchanged();
    file.commit();
}

} // namespace tierscope
