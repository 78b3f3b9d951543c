#include "actions/open.h"
#include "core/checks.h"
#include "core/weights.h"
#include "model/tile_reader.h"
#include "support/ggml_oracle.h"

#include <numeric>

using namespace tierscope;
using namespace tierscope::testing;

/// Our codecs against libggml's.
class GgmlTest : public ::testing::Test {
protected:
    static RoundTrip throughGgml(const Tier& tier, const Values& values, size_t columns, const Values& importance)
    {
        const GgmlOracle oracle(tier);
        RoundTrip trip{std::vector<uint8_t>(oracle.rowBytes(values.size())), Values(values.size())};
        oracle.encode(values.data(), {values.size() / columns, columns}, importance, trip.bytes.data());
        oracle.decode(trip.bytes.data(), values.size(), trip.decoded.data());
        score(trip, values, importance);
        return trip;
    }
};

TEST_F(GgmlTest, sizesAgree)
{
    for (const Tier* tier : tiersSharedWithGgml())
        ASSERT_EQ(tier->codec()->rowBytes(768)[0], GgmlOracle(*tier).rowBytes(768));
}

TEST_F(GgmlTest, anyBytesDecodeBitForBit)
{
    constexpr size_t count = 65536;
    for (const Tier* tier : tiersSharedWithGgml()) {
        // For the float types, the pairs of bytes count through every pattern.
        std::vector<uint16_t> pairs(count);
        std::iota(pairs.begin(), pairs.end(), 0);
        for (uint16_t& pair : pairs)
            pair = tier->codec()->traits().isFloat ? pair : static_cast<uint16_t>(hashBytes(&pair, sizeof pair));
        auto* bytes = reinterpret_cast<uint8_t*>(pairs.data());
        Values expected(count);
        GgmlOracle(*tier).decode(bytes, count, expected.data());
        onEveryTarget([&](const std::string& target) {
            Values decoded(count);
            tier->codec()->decode({bytes}, {1, count}, 1, decoded.data());
            ASSERT_TRUE(bitsOf(decoded) == bitsOf(expected)) << (std::string(tier->name) + " on " + target);
        });
    }
}

TEST_F(GgmlTest, floatsEncodeToTheSameBytes)
{
    Values values;
    for (const float deviation : {1e-7F, 1e-5F, 0.02F, 3000.0F})
        std::ranges::copy(gaussian(4096, deviation), std::back_inserter(values));
    for (const char* name : {"F16", "BF16"}) {
        const Tier& tier = ggufFormat().tierNamed(name);
        onEveryTarget([&](const std::string&) {
            ASSERT_TRUE(throughCodec(*tier.codec(), values, 256).bytes == throughGgml(tier, values, 256, {}).bytes);
        });
    }
}

class GgmlOnModelTest : public GgmlTest, public ::testing::WithParamInterface<std::string> { };

INSTANTIATE_TEST_SUITE_P(, GgmlOnModelTest, ::testing::Values("gpt2", "smollm2"));

TEST_P(GgmlOnModelTest, errorOnRealWeightsIsNoHigher)
{
    const ModelPtr model = openModel(fixture((GetParam() + "-F16.gguf").c_str()));
    const auto matrix = openImportance(fixture((GetParam() + ".imatrix").c_str()), *model);
    std::map<std::pair<const Tier*, bool>, std::pair<double, double>> sums;
    TileReader reader;
    for (size_t index = 0; index < model->tensors().size(); ++index) {
        const Tensor& tensor = model->tensors()[index];
        if (!matrix->covers(index))
            continue;
        const Values importance(matrix->row(index, 0).begin(), matrix->row(index, 0).end());
        reader.forEachPiece(tensor, {tensor.extents.rows / 2, 20}, [&](const Piece& piece) {
            for (const Tier* tier : tiersSharedWithGgml()) {
                for (const Values& steering : {Values(), importance}) {
                    if (piece.extents.columns % tier->codec()->traits().columnMultiple != 0
                        || (steering.empty() && GgmlOracle(*tier).needsImportance()))
                        continue;
                    // ggml takes a second over a million weights of a grid tier.
                    const Values values(
                        piece.values, piece.values + (tier->isGrid() ? 2 : piece.extents.rows) * piece.extents.columns);
                    auto& [ours, theirs] = sums[{tier, !steering.empty()}];
                    ours += throughCodec(*tier->codec(), values, piece.extents.columns, steering).weightedError;
                    theirs += throughGgml(*tier, values, piece.extents.columns, steering).weightedError;
                }
            }
        });
    }
    ASSERT_EQ(sums.size(), 2 * tiersSharedWithGgml().size() - 3);
    for (const auto& [key, errors] : sums) {
        // Q8_0 has no search on either side, so on a sample its weighted error is a toss-up.
        const double slack = key.first->name == "Q8_0" && key.second ? 1.03 : 1.000001;
        ASSERT_TRUE(errors.first <= errors.second * slack)
            << fmt::format("{}, importance {}: {}", key.first->name, key.second, errors.first / errors.second);
    }
}
