#include "actions/fit_mix.h"
#include "actions/make_mix.h"
#include "actions/open.h"
#include "core/checks.h"
#include "planning/preview.h"

using namespace tierscope;
using namespace tierscope::testing;

class FitTest : public ::testing::Test {
protected:
    static FitInputs inputsFor(const std::string& seed)
    {
        const ModelPtr model = openModel(TIERSCOPE_SEEDS "/" + seed);
        FitInputs inputs{.model = model, .plan = emptyPlan(*model), .damage = openDamageModel(*model, {})};
        Analysis analysis(model, Caching::None);
        inputs.figures = measureModel(*model, analysis, inputs.plan, mainstreamTiers(*model), {});
        return inputs;
    }

    /// As the refusal of a budget of one byte names it.
    static uint64_t smallestSize(const FitInputs& inputs)
    {
        const std::string refusal = failureOf([&] { fitMix(inputs, 1, {}); });
        return std::stoull(refusal.substr(refusal.find("takes ") + 6));
    }
};

class FitOfSeedTest : public FitTest, public ::testing::WithParamInterface<const char*> { };

INSTANTIATE_TEST_SUITE_P(, FitOfSeedTest,
                         ::testing::Values("model.gguf", "onnx/tied", "onnx/qdq", "onnx/unsorted", "onnx/channels"));

TEST_P(FitOfSeedTest, theSmallestSizeIsTrue)
{
    const FitInputs inputs = inputsFor(GetParam());
    const Model& model = *inputs.model;
    const uint64_t smallest = smallestSize(inputs);
    ASSERT_EQ(previewOf(model, fitMix(inputs, smallest, {}).plan).download, smallest);
    ASSERT_THAT(failureOf([&] { fitMix(inputs, smallest - 1, {}); }), HasSubstr("no mix fits"));
    for (const Preset& preset : model.target().presets()) {
        Plan plan;
        applyPreset(model, preset, plan);
        const bool isMainstream = std::ranges::all_of(plan.tensors, [](const Assignment& each) {
            return !each.tier || each.tier->kind == Tier::Kind::Mainstream;
        });
        if (isMainstream && plan.options == inputs.plan.options) {
            ASSERT_TRUE(previewOf(model, plan).download >= smallest) << std::string(preset.name);
        }
    }
}

TEST_F(FitTest, damageOutgrowsTheErrorUnderThreeBits)
{
    const ModelPtr model = openModel(fixture("gpt2-F16.gguf"));
    const DamageModel damage(*model);
    const auto index = static_cast<size_t>(std::ranges::find(model->tensors(), "blk.3.ffn_up.weight", &Tensor::id)
                                           - model->tensors().begin());
    const auto perSquaredError = [&](const char* tier, double error) {
        return damage.damageOf(index, ggufFormat().tierNamed(tier), {.mse = 1, .relativeError = error})
            / (error * error);
    };
    ASSERT_DOUBLE_EQ(perSquaredError("Q3_K", 0.15) / perSquaredError("Q4_K", 0.07), 1.0);
    ASSERT_DOUBLE_EQ(perSquaredError("IQ1_S", 0.5) / perSquaredError("Q4_K", 0.07), 2.32);
}

TEST_P(FitOfSeedTest, noBudgetIsExceededAndAmpleRoomCostsNothing)
{
    FitInputs inputs = inputsFor(GetParam());
    for (const auto kind : {SizeGauge::Kind::Download, SizeGauge::Kind::Memory}) {
        inputs.gauge.kind = kind;
        const uint64_t smallest = smallestSize(inputs);
        for (uint64_t budget = smallest; budget < 4 * smallest; budget += smallest / 3) {
            const Plan plan = fitMix(inputs, budget, {}).plan;
            ASSERT_LE((SizeGauge{inputs.gauge.kind, plan.placement.value_or(Placement())}.sizeOf(*inputs.model, plan)),
                      budget);
        }
        ASSERT_EQ(fitMix(inputs, 100 * smallest, {}).damage, 0.0);
    }
}

TEST_F(FitTest, pinsAndAllowedTiersAreKept)
{
    FitInputs inputs = inputsFor("onnx/channels");
    const Model& model = *inputs.model;
    applySetting(model, "k=fp16", inputs.plan);
    inputs.allowed = tiersNamed(model, {"q8"});
    const Plan plan = fitMix(inputs, smallestSize(inputs), {}).plan;
    ASSERT_EQ(plan.tensors[0], inputs.plan.tensors[0]);
    ASSERT_EQ(plan.tensors[1].tier, inputs.allowed.front());
}

TEST_F(FitTest, theFrontierTradesBytesForDamage)
{
    const FitInputs inputs = inputsFor("model.gguf");
    const std::vector<Fitter::Point> curve =
        Fitter(*inputs.model, inputs.plan, inputs.figures, *inputs.damage, {}, {}).frontier(12);
    ASSERT_TRUE(curve.size() > 4);
    for (const Fitter::Point& point : curve)
        ASSERT_TRUE(fitMix(inputs, point.bytes + 64, {}).damage <= 1.01 * point.damage);
}
