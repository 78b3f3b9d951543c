#include "actions/open.h"
#include "analysis/analysis.h"
#include "export/exporter.h"
#include "planning/comparison.h"
#include "planning/fit.h"
#include "support/suites.h"

using namespace tierscope;
using namespace tierscope::testing;

class OnnxRewriteTest : public QObject {
    Q_OBJECT

    static constexpr std::array kGraphs{"tied", "twins", "constant", "nbits", "qdq", "bnb", "unsorted", "channels"};

    static ModelPtr openSeed(const QString& name) { return openModel(TIERSCOPE_SEEDS "/onnx/" + name.toStdString()); }

    /// The file has the previewed size, and opens with the tiers and the errors that the matrix showed.
    static void checkExport(const ModelPtr& model, const Plan& plan)
    {
        const std::filesystem::path output = scratchFolder() / "out.onnx";
        const Preview preview = previewOf(*model, plan, output);
        exportModel(*model, plan, preview, false, {});
        QCOMPARE(std::filesystem::file_size(output), preview.bytes);

        const ModelPtr reopened = openModel(output);
        const Comparison comparison = compareModels(*model, *reopened, {});
        Analysis analysis(model, std::nullopt);
        for (size_t index = 0; index < plan.tensors.size(); ++index) {
            if (!model->tensors()[index].isAdjustable())
                continue;
            const auto found = std::ranges::find(comparison.tensors, index, &Compared::tensor);
            QVERIFY2(found != comparison.tensors.end(), model->tensors()[index].id.c_str());
            const Outcome outcome = outcomeOf(*model, index, plan);
            QCOMPARE(found->type, std::string(outcome.name));
            QCOMPARE(found->bytes, outcome.bytes);
            const Tier* tier = model->target().encodedTier(index, plan);
            const TensorFigures figures =
                measureTensor(*model, analysis, index, tier ? Tiers{tier} : Tiers(), plan.options, {});
            const double shown =
                tier ? figures.cells[model->indexOf(*tier)].measurement.value_or(Measurement()).mse : 0;
            if (figures.statistics && figures.statistics->nonFinite == 0)
                QVERIFY2(std::abs(found->mse - shown) <= 0.05 * shown,
                         qPrintable(QString("%1, not %2").arg(found->mse).arg(shown)));
        }
    }

private slots:
    void everyTierIsExportedAsShown_data()
    {
        QTest::addColumn<QString>("graph");
        QTest::addColumn<size_t>("column");
        QTest::addColumn<bool>("isHalf");
        for (const char* graph : kGraphs) {
            for (const Tier* tier : onnxFormat().tiers()) {
                for (const bool isHalf : {false, true})
                    QTest::addRow("%s %s %d", graph, std::string(tier->name).c_str(), isHalf ? 16 : 32)
                        << graph << onnxFormat().indexOf(*tier) << isHalf;
            }
        }
    }

    void everyTierIsExportedAsShown()
    {
        const QFETCH(QString, graph);
        const QFETCH(size_t, column);
        const QFETCH(bool, isHalf);
        const ModelPtr model = openSeed(graph);
        Plan plan = emptyPlan(*model);
        plan.options = {isHalf ? 16U : 32U, isHalf ? Compute::Fp16 : Compute::Fp32};
        assignTier(*model, readingOrder(model->tensors()), model->tiers()[column], plan);
        checkExport(model, plan);
    }

    void everyPresetIsExportedAsShownAndAddsNoBytes_data()
    {
        QTest::addColumn<QString>("graph");
        for (const char* graph : kGraphs)
            QTest::newRow(graph) << graph;
    }

    void everyPresetIsExportedAsShownAndAddsNoBytes()
    {
        const QFETCH(QString, graph);
        const ModelPtr model = openSeed(graph);
        for (const Preset& preset : model->target().presets()) {
            Plan plan;
            applyPreset(*model, preset, plan);
            QCOMPARE(previewOf(*model, plan, "out.onnx").namesSource(), preset.isOriginal);
            if (!preset.isOriginal)
                checkExport(model, plan);
            for (size_t index = 0; index < plan.tensors.size(); ++index)
                QVERIFY(outcomeOf(*model, index, plan).bytes <= model->tensors()[index].bytes);
            if (preset.compute == Compute::Fp32)
                QVERIFY(previewOf(*model, plan).bytes <= totalSize(model->source().files()));
        }
    }

    void masksAndEpsilonsStayFloats()
    {
        const ModelPtr model = openSeed("unsorted");
        Plan plan;
        applyPreset(*model, presetNamed(*model, "q4f16"), plan);
        for (const auto& [id, tier] : {std::pair("w", "q4"), {"mask", "fp16"}, {"e", "fp32"}})
            QCOMPARE(outcomeOf(*model, model->indexOf(*model->source().find(id)), plan).name, tier);
    }

    void rowsAreOutputChannels()
    {
        const ModelPtr model = openSeed("channels");
        QCOMPARE(model->source().find("k")->extents, (Extents2D{12, 64}));
        QCOMPARE(model->source().find("t")->extents, (Extents2D{12, 64}));
    }
};

TIERSCOPE_SUITE("onnx_rewrite", OnnxRewriteTest);
#include "onnx_rewrite_test.moc"
