// Times each GGUF codec beside libggml on one core, and compares their errors. Prints JSON for bench.py.
//   codec_bench MODEL IMATRIX SHARE [TIER...]
// It reads one in SHARE of the pieces of every matrix whose rows suit the codec, and a seventh of those for a grid
// tier.
#include "actions/open.h"
#include "model/tile_reader.h"
#include "storage/json_file.h"
#include "support/ggml_oracle.h"
#include "tiers/row_math.h"

#include <chrono>
#include <iostream>

using namespace tierscope;

namespace {

struct Tally {
    double encodeSeconds = 0;
    double decodeSeconds = 0;
    ErrorSums errors;
};

struct Contest {
    Tally ours;
    Tally ggml;
    double weights = 0;
};

template <typename Work>
double secondsFor(Work work)
{
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void compete(const Tier& tier, const Piece& piece, std::span<const float> importance, Contest& contest)
{
    const Codec& codec = *tier.codec();
    const testing::GgmlOracle oracle(tier);
    const size_t count = piece.extents.weights();
    std::vector<uint8_t> bytes(codec.payloadBytes(piece.extents));
    std::vector<float> decoded(count);
    const float scale = codec.tensorScale({.peak = largestMagnitude(piece.values, count)});
    // Each side runs twice and the faster run counts, so that neither pays for warming the caches for the other.
    const auto timeTwice = [](auto work) { return std::min(secondsFor(work), secondsFor(work)); };

    contest.ours.encodeSeconds +=
        timeTwice([&] { codec.encode(piece.values, piece.extents, {scale, importance}, {bytes.data()}); });
    contest.ours.decodeSeconds +=
        timeTwice([&] { codec.decode({bytes.data()}, piece.extents, scale, decoded.data()); });
    contest.ours.errors.add(compareValues(piece.values, decoded.data(), count, importance));

    contest.ggml.encodeSeconds +=
        timeTwice([&] { oracle.encode(piece.values, piece.extents, importance, bytes.data()); });
    contest.ggml.decodeSeconds += timeTwice([&] { oracle.decode(bytes.data(), count, decoded.data()); });
    contest.ggml.errors.add(compareValues(piece.values, decoded.data(), count, importance));
    contest.weights += static_cast<double>(count);
}

Json resultOf(const Model& model, const Importance* importance, const Tier& tier, size_t share)
{
    Contest contest;
    TileReader reader;
    size_t pieces = 0;
    for (size_t index = 0; index < model.tensors().size(); ++index) {
        const Tensor& tensor = model.tensors()[index];
        if (!tensor.isAdjustable() || tensor.extents.columns % tier.codec()->traits().columnMultiple != 0
            || (importance && !importance->covers(index)))
            continue;
        for (const Tile& tile : tilesOf(tensor)) {
            reader.forEachPiece(tensor, tile, [&](const Piece& piece) {
                if (pieces++ % (tier.isGrid() ? 7 * share : share) == 0)
                    compete(tier, piece, importance ? importance->row(index, tile.expert) : std::span<const float>(),
                            contest);
            });
        }
    }
    const auto figures = [&](const Tally& tally) {
        return Json{{"encode", contest.weights / tally.encodeSeconds},
                    {"decode", contest.weights / tally.decodeSeconds},
                    {"error", (importance ? tally.errors.weightedError : tally.errors.squaredError) / contest.weights}};
    };
    return {{"tier", tier.name},
            {"importance", importance != nullptr},
            {"ours", figures(contest.ours)},
            {"ggml", figures(contest.ggml)}};
}

} // namespace

int main(int count, char** words)
try {
    const std::vector<std::string> arguments(words + 1, words + count);
    const ModelPtr model = openModel(arguments.at(0));
    const auto importance = openImportance(arguments.at(1), *model);
    const size_t share = std::stoul(arguments.at(2));
    Json results = Json::array();
    for (const Tier* tier : testing::tiersSharedWithGgml()) {
        if (arguments.size() > 3 && std::ranges::count(arguments, tier->name) == 0)
            continue;
        if (!testing::GgmlOracle(*tier).needsImportance())
            results.push_back(resultOf(*model, nullptr, *tier, share));
        results.push_back(resultOf(*model, importance.get(), *tier, share));
    }
    std::cout << jsonText({{"target", simdTargetName()}, {"results", results}});
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
