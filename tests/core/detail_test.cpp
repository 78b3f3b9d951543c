#include "actions/open.h"
#include "analysis/detail.h"
#include "base/bytes.h"
#include "core/checks.h"
#include "core/weights.h"
#include "export/npy.h"
#include "planning/mix.h"
#include "tiers/codecs/codecs.h"

using namespace tierscope;
using namespace tierscope::testing;

class DetailTest : public ::testing::Test {
protected:
    static Tensor tensorOf(const Values& values, size_t columns, size_t experts = 1)
    {
        const std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
        return {.extents = {values.size() / columns, columns},
                .experts = experts,
                .storage = {Extent::ofBytes(bytes), codecs::f32()}};
    }
};

TEST_F(DetailTest, statisticsAreTheWorkedOnes)
{
    // Half the weights are 0, a quarter 1 and a quarter -3, so the mean magnitude is 1.
    Values values;
    for (int copy = 0; copy < 256; ++copy)
        values.insert(values.end(), {0, 1, 0, -3});
    const Tensor tensor = tensorOf(values, 256, 2);
    const Detail detail = examine({tensor, 0, codecs::ternaryBlocks(), {}, {}, {0, 0, tensor.extents}}, {});
    ASSERT_TRUE(detail.isComplete);
    ASSERT_EQ((std::array{detail.lowest, detail.highest, detail.mean, detail.deviation}),
              (std::array{-3.0, 1.0, -0.5, 1.5}));
    ASSERT_EQ(detail.kurtosis, 11.0625 / 5.0625);
    ASSERT_EQ(detail.signs, (std::array<uint64_t, 3>{256, 512, 256}));
    ASSERT_EQ((std::array{detail.original.front(), detail.original[50], detail.decoded.front()}),
              (std::array<uint64_t, 3>{256, 512, 0}));
    ASSERT_EQ(detail.expertErrors, (Values{1, 1}));
    ASSERT_EQ(Values(detail.columnErrors.begin(), detail.columnErrors.begin() + 4), (Values{0, 0, 0, 4}));
}

TEST_F(DetailTest, aRegionOfAnotherTensorIsRefused)
{
    const Tensor tensor = tensorOf(Values(1024), 256);
    for (const Region& region : {Region{2, 0, {3, 256}}, Region{0, 1, {4, 256}}})
        ASSERT_THAT(failureOf([&] { examine({tensor, 0, nullptr, {}, {}, region}, {}); }), HasSubstr("not inside"));
}

TEST_F(DetailTest, mapKeepsALoneOutlierAndZoomsToIt)
{
    Values values = gaussian(size_t{2000} * 1024, 0.01F);
    values[size_t{1777} * 1024 + 301] = -1e7;
    const Tensor tensor = tensorOf(values, 1024);
    const Detail whole = examine({tensor, 0, codecs::nvfp4Blocks(), {}, {}, {0, 0, tensor.extents}}, {});
    ASSERT_EQ(whole.map.weights[1777 * 512 / 2000 * 512 + 301 / 2], 1e7F);
    ASSERT_EQ(std::ranges::count(whole.map.weights, 1e7F), 1);
    ASSERT_TRUE(whole.underflowedBlocks > whole.blocks * 9 / 10);
    const Detail zoomed = examine({tensor, 0, nullptr, {}, {}, {1770, 300, {10, 8}}}, {});
    ASSERT_EQ(zoomed.map.weights[7 * 8 + 1], 1e7F);

    const Detail glance = examine({tensor, 0, nullptr, {}, {}, {0, 0, tensor.extents}, 100'000}, {});
    ASSERT_TRUE(!glance.isComplete && glance.count <= 100'000 && std::ranges::min(glance.map.weights) > 0);
}

TEST_F(DetailTest, npyHoldsTheStoredShapeAndTheDecodedValues)
{
    const ModelPtr model = openModel(fixture("minilm"));
    const Tensor& tensor = *model->source().find("onnx::MatMul_798");
    const auto index = static_cast<size_t>(&tensor - model->tensors().data());
    Plan plan = emptyPlan(*model);
    applySetting(*model, "onnx::MatMul_798=ternary", plan);
    const auto path = scratchFolder() / "tensor.npy";
    writeNpy(*model, index, plan, false, path, {});
    const std::string original = contentsOf(path);
    ASSERT_TRUE(original.find("'fortran_order': True, 'shape': (384, 1536)") != std::string::npos);
    const std::string stored = tensor.storage.bytes.readAll();
    ASSERT_EQ(loadValue<float>(&original[128 + size_t{4} * (5 + 384 * 7)]),
              loadValue<float>(&stored[size_t{4} * (5 * 1536 + 7)]));

    writeNpy(*model, index, plan, true, path, {});
    const std::string decoded = contentsOf(path);
    std::map<float, int> levels;
    for (size_t at = 128; at < decoded.size(); at += 4)
        ++levels[loadValue<float>(&decoded[at])];
    ASSERT_EQ(levels.size(), 3U);
}
