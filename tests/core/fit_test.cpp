#include "actions/fit_mix.h"
#include "actions/make_mix.h"
#include "actions/open.h"
#include "planning/preview.h"
#include "support/suites.h"

#include <QRegularExpression>

using namespace tierscope;
using namespace tierscope::testing;

class FitTest : public QObject {
    Q_OBJECT

    static FitInputs inputsFor(const QString& seed)
    {
        const ModelPtr model = openModel(TIERSCOPE_SEEDS "/" + seed.toStdString());
        FitInputs inputs{.model = model, .plan = emptyPlan(*model), .damage = openDamageModel(*model, {})};
        Analysis analysis(model, std::nullopt);
        inputs.figures = measureModel(*model, analysis, inputs.plan, mainstreamTiers(*model), {});
        return inputs;
    }

    /// As the refusal of a budget of one byte names it.
    static uint64_t smallestSize(const FitInputs& inputs)
    {
        return QRegularExpression("takes (\\d+) bytes")
            .match(failureOf([&] { fitMix(inputs, 1, {}); }))
            .captured(1)
            .toULongLong();
    }

    static void addSeeds()
    {
        QTest::addColumn<QString>("seed");
        for (const char* seed : {"model.gguf", "onnx/tied", "onnx/qdq", "onnx/unsorted", "onnx/channels"})
            QTest::newRow(seed) << seed;
    }

private slots:
    void theSmallestSizeIsTrue_data() { addSeeds(); }

    void theSmallestSizeIsTrue()
    {
        const QFETCH(QString, seed);
        const FitInputs inputs = inputsFor(seed);
        const Model& model = *inputs.model;
        const uint64_t smallest = smallestSize(inputs);
        QCOMPARE(previewOf(model, fitMix(inputs, smallest, {}).plan).download, smallest);
        QVERIFY(failureOf([&] { fitMix(inputs, smallest - 1, {}); }).contains("no mix fits"));
        for (const Preset& preset : model.target().presets()) {
            Plan plan;
            applyPreset(model, preset, plan);
            const bool isMainstream = std::ranges::all_of(plan.tensors, [](const Assignment& each) {
                return !each.tier || each.tier->kind == Tier::Kind::Mainstream;
            });
            if (isMainstream && plan.options == inputs.plan.options)
                QVERIFY2(previewOf(model, plan).download >= smallest, std::string(preset.name).c_str());
        }
    }

    void damageOutgrowsTheErrorUnderThreeBits()
    {
        const ModelPtr model = openModel(fixture("gpt2-F16.gguf"));
        const DamageModel damage(*model);
        const auto index = static_cast<size_t>(std::ranges::find(model->tensors(), "blk.3.ffn_up.weight", &Tensor::id)
                                               - model->tensors().begin());
        const auto perSquaredError = [&](const char* tier, double error) {
            return damage.damageOf(index, ggufFormat().tierNamed(tier), {.mse = 1, .relativeError = error})
                / (error * error);
        };
        QCOMPARE(perSquaredError("Q3_K", 0.15) / perSquaredError("Q4_K", 0.07), 1.0);
        QCOMPARE(perSquaredError("IQ1_S", 0.5) / perSquaredError("Q4_K", 0.07), 2.32);
    }

    void noBudgetIsExceededAndAmpleRoomCostsNothing_data() { addSeeds(); }

    void noBudgetIsExceededAndAmpleRoomCostsNothing()
    {
        const QFETCH(QString, seed);
        FitInputs inputs = inputsFor(seed);
        for (const auto kind : {SizeGauge::Kind::Download, SizeGauge::Kind::Memory}) {
            inputs.gauge.kind = kind;
            const uint64_t smallest = smallestSize(inputs);
            for (uint64_t budget = smallest; budget < 4 * smallest; budget += smallest / 3)
                QVERIFY(inputs.gauge.sizeOf(*inputs.model, fitMix(inputs, budget, {}).plan) <= budget);
            QCOMPARE(fitMix(inputs, 100 * smallest, {}).damage, 0.0);
        }
    }

    void pinsAndAllowedTiersAreKept()
    {
        FitInputs inputs = inputsFor("onnx/channels");
        const Model& model = *inputs.model;
        applySetting(model, "k=fp16", inputs.plan);
        inputs.allowed = tiersNamed(model, {"q8"});
        const Plan plan = fitMix(inputs, smallestSize(inputs), {}).plan;
        QCOMPARE(plan.tensors[0], inputs.plan.tensors[0]);
        QCOMPARE(plan.tensors[1].tier, inputs.allowed.front());
    }

    void theFrontierTradesBytesForDamage()
    {
        const FitInputs inputs = inputsFor("model.gguf");
        const std::vector<Fitter::Point> curve =
            Fitter(*inputs.model, inputs.plan, inputs.figures, *inputs.damage, {}, {}).frontier(12);
        QVERIFY(curve.size() > 4);
        for (const Fitter::Point& point : curve)
            QVERIFY(fitMix(inputs, point.bytes + 64, {}).damage <= 1.01 * point.damage);
    }
};

TIERSCOPE_SUITE("fit", FitTest);
#include "fit_test.moc"
