#include "actions/open.h"
#include "analysis/analysis.h"
#include "core/checks.h"
#include "export/exporter.h"
#include "planning/comparison.h"
#include "planning/fit.h"

using namespace tierscope;
using namespace tierscope::testing;

class OnnxRewriteTest : public ::testing::Test {
protected:
    static ModelPtr openSeed(const std::string& name) { return openModel(TIERSCOPE_SEEDS "/onnx/" + name); }

    /// The file has the previewed size, and opens with the tiers and the errors that the matrix showed.
    static void checkExport(const ModelPtr& model, const Plan& plan)
    {
        const std::filesystem::path output = scratchFolder() / "out.onnx";
        const Preview preview = previewOf(*model, plan, output);
        exportModel(*model, plan, preview, false, {});
        ASSERT_EQ(std::filesystem::file_size(output), preview.bytes);

        const ModelPtr reopened = openModel(output);
        const Comparison comparison = compareModels(*model, *reopened, {});
        Analysis analysis(model, Caching::None);
        for (size_t index = 0; index < plan.tensors.size(); ++index) {
            if (!model->tensors()[index].isAdjustable())
                continue;
            const auto found = std::ranges::find(comparison.tensors, index, &Compared::tensor);
            ASSERT_TRUE(found != comparison.tensors.end()) << model->tensors()[index].id;
            const Outcome outcome = outcomeOf(*model, index, plan);
            ASSERT_EQ(found->type, std::string(outcome.name));
            ASSERT_EQ(found->bytes, outcome.bytes);
            const Tier* tier = model->target().encodedTier(index, plan);
            const TensorFigures figures =
                measureTensor(*model, analysis, index, tier ? Tiers{tier} : Tiers(), plan.options, {});
            const double shown =
                tier ? figures.cells[model->indexOf(*tier)].measurement.value_or(Measurement()).mse : 0;
            if (figures.statistics && figures.statistics->nonFinite == 0) {
                ASSERT_TRUE(std::abs(found->mse - shown) <= 0.05 * shown)
                    << fmt::format("{}, not {}", found->mse, shown);
            }
        }
    }
};

class OnnxRewriteOfGraphTest : public OnnxRewriteTest, public ::testing::WithParamInterface<const char*> { };

INSTANTIATE_TEST_SUITE_P(, OnnxRewriteOfGraphTest,
                         ::testing::Values("tied", "twins", "constant", "nbits", "qdq", "bnb", "unsorted", "channels"));

TEST_P(OnnxRewriteOfGraphTest, everyTierIsExportedAsShown)
{
    const ModelPtr model = openSeed(GetParam());
    for (const Tier* tier : model->tiers()) {
        for (const bool isHalf : {false, true}) {
            SCOPED_TRACE(fmt::format("{} {}", tier->name, isHalf ? 16 : 32));
            Plan plan = emptyPlan(*model);
            plan.options = {isHalf ? 16U : 32U, isHalf ? Compute::Fp16 : Compute::Fp32};
            assignTier(*model, readingOrder(model->tensors()), tier, plan);
            checkExport(model, plan);
        }
    }
}

TEST_P(OnnxRewriteOfGraphTest, everyPresetIsExportedAsShownAndAddsNoBytes)
{
    const ModelPtr model = openSeed(GetParam());
    for (const Preset& preset : model->target().presets()) {
        Plan plan;
        applyPreset(*model, preset, plan);
        ASSERT_EQ(previewOf(*model, plan, "out.onnx").namesSource(), preset.isOriginal);
        if (!preset.isOriginal)
            checkExport(model, plan);
        for (size_t index = 0; index < plan.tensors.size(); ++index)
            ASSERT_TRUE(outcomeOf(*model, index, plan).bytes <= model->tensors()[index].bytes);
        if (preset.compute == Compute::Fp32) {
            ASSERT_TRUE(previewOf(*model, plan).bytes <= totalSize(model->source().files()));
        }
    }
}

TEST_F(OnnxRewriteTest, masksAndEpsilonsStayFloats)
{
    const ModelPtr model = openSeed("unsorted");
    Plan plan;
    applyPreset(*model, presetNamed(*model, "q4f16"), plan);
    for (const auto& [id, tier] : {std::pair("w", "q4"), {"mask", "fp16"}, {"e", "fp32"}})
        ASSERT_EQ(outcomeOf(*model, model->indexOf(*model->source().find(id)), plan).name, tier);
}

TEST_F(OnnxRewriteTest, rowsAreOutputChannels)
{
    const ModelPtr model = openSeed("channels");
    ASSERT_EQ(model->source().find("k")->extents, (Extents2D{12, 64}));
    ASSERT_EQ(model->source().find("t")->extents, (Extents2D{12, 64}));
}
