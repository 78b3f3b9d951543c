#include "actions/open.h"
#include "analysis/detail.h"
#include "base/bytes.h"
#include "core/weights.h"
#include "export/npy.h"
#include "planning/mix.h"
#include "support/suites.h"
#include "tiers/codecs/codecs.h"

using namespace tierscope;
using namespace tierscope::testing;

class DetailTest : public QObject {
    Q_OBJECT

    static Tensor tensorOf(const Values& values, size_t columns, size_t experts = 1)
    {
        const std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
        return {.extents = {values.size() / columns, columns},
                .experts = experts,
                .storage = {Extent::ofBytes(bytes), codecs::f32()}};
    }

private slots:
    void statisticsAreTheWorkedOnes()
    {
        // Half the weights are 0, a quarter 1 and a quarter -3, so the mean magnitude is 1.
        Values values;
        for (int copy = 0; copy < 256; ++copy)
            values.insert(values.end(), {0, 1, 0, -3});
        const Tensor tensor = tensorOf(values, 256, 2);
        const Detail detail = examine({tensor, 0, codecs::ternaryBlocks(), {}, {}, {0, 0, tensor.extents}}, {});
        QVERIFY(detail.isComplete);
        QCOMPARE((std::array{detail.lowest, detail.highest, detail.mean, detail.deviation}),
                 (std::array{-3.0, 1.0, -0.5, 1.5}));
        QCOMPARE(detail.kurtosis, 11.0625 / 5.0625);
        QCOMPARE(detail.signs, (std::array<uint64_t, 3>{256, 512, 256}));
        QCOMPARE((std::array{detail.original.front(), detail.original[50], detail.decoded.front()}),
                 (std::array<uint64_t, 3>{256, 512, 0}));
        QCOMPARE(detail.expertErrors, (Values{1, 1}));
        QCOMPARE(Values(detail.columnErrors.begin(), detail.columnErrors.begin() + 4), (Values{0, 0, 0, 4}));
    }

    void aRegionOfAnotherTensorIsRefused()
    {
        const Tensor tensor = tensorOf(Values(1024), 256);
        for (const Region& region : {Region{2, 0, {3, 256}}, Region{0, 1, {4, 256}}})
            QVERIFY(failureOf([&] { examine({tensor, 0, nullptr, {}, {}, region}, {}); }).contains("not inside"));
    }

    void mapKeepsALoneOutlierAndZoomsToIt()
    {
        Values values = gaussian(size_t{2000} * 1024, 0.01F);
        values[size_t{1777} * 1024 + 301] = -1e7;
        const Tensor tensor = tensorOf(values, 1024);
        const Detail whole = examine({tensor, 0, codecs::nvfp4Blocks(), {}, {}, {0, 0, tensor.extents}}, {});
        QCOMPARE(whole.map.weights[1777 * 512 / 2000 * 512 + 301 / 2], 1e7F);
        QCOMPARE(std::ranges::count(whole.map.weights, 1e7F), 1);
        QVERIFY(whole.underflowedBlocks > whole.blocks * 9 / 10);
        const Detail zoomed = examine({tensor, 0, nullptr, {}, {}, {1770, 300, {10, 8}}}, {});
        QCOMPARE(zoomed.map.weights[7 * 8 + 1], 1e7F);

        const Detail glance = examine({tensor, 0, nullptr, {}, {}, {0, 0, tensor.extents}, 100'000}, {});
        QVERIFY(!glance.isComplete && glance.count <= 100'000 && std::ranges::min(glance.map.weights) > 0);
    }

    void npyHoldsTheStoredShapeAndTheDecodedValues()
    {
        const ModelPtr model = openModel(fixture("minilm"));
        const Tensor& tensor = *model->source().find("onnx::MatMul_798");
        const auto index = static_cast<size_t>(&tensor - model->tensors().data());
        Plan plan = emptyPlan(*model);
        applySetting(*model, "onnx::MatMul_798=ternary", plan);
        const auto path = scratchFolder() / "tensor.npy";
        writeNpy(*model, index, plan, false, path, {});
        const std::string original = contentsOf(path);
        QVERIFY(original.find("'fortran_order': True, 'shape': (384, 1536)") != std::string::npos);
        const std::string stored = tensor.storage.bytes.readAll();
        QCOMPARE(loadValue<float>(&original[128 + size_t{4} * (5 + 384 * 7)]),
                 loadValue<float>(&stored[size_t{4} * (5 * 1536 + 7)]));

        writeNpy(*model, index, plan, true, path, {});
        const std::string decoded = contentsOf(path);
        std::map<float, int> levels;
        for (size_t at = 128; at < decoded.size(); at += 4)
            ++levels[loadValue<float>(&decoded[at])];
        QCOMPARE(levels.size(), 3U);
    }
};

TIERSCOPE_SUITE("detail", DetailTest);
#include "detail_test.moc"
