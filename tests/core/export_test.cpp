#include "actions/make_mix.h"
#include "actions/open.h"
#include "export/exporter.h"
#include "gguf/write/sample.h"
#include "planning/plan_file.h"
#include "platform/output_file.h"
#include "support/suites.h"

using namespace tierscope;
using namespace tierscope::testing;

class ExportTest : public QObject {
    Q_OBJECT

    std::filesystem::path m_folder;
    ModelPtr m_model;
    Plan m_plan;

    QString exportWith(const Task& task) const
    {
        return failureOf(
            [&] { exportModel(*m_model, m_plan, previewOf(*m_model, m_plan, m_folder / "out.gguf"), true, task); });
    }

    void checkNothingWasLost() const
    {
        QCOMPARE(contentsOf(m_folder / "out.gguf"), "earlier");
        QCOMPARE(std::distance(std::filesystem::directory_iterator(m_folder), {}), 2);
    }

private slots:
    void init()
    {
        m_folder = scratchFolder();
        gguf::writeSample(m_folder / "sample.gguf");
        writeWholeFile(m_folder / "out.gguf", "earlier");
        m_model = openModel(m_folder / "sample.gguf");
        applyPreset(*m_model, presetNamed(*m_model, "Q4_K_M"), m_plan);
    }

    void progressRisesToOne()
    {
        std::vector<double> shares;
        QCOMPARE(exportWith({.progress = [&](double share) { shares.push_back(share); }}), "");
        QVERIFY(shares.size() > 20 && std::ranges::is_sorted(shares));
        QCOMPARE(shares.back(), 1.0);
    }

    void cancelLeavesTheEarlierFile()
    {
        const std::stop_source stop;
        QCOMPARE(exportWith(
                     {.stop = stop.get_token(), .progress = [&](double share) { share > 0.5 && stop.request_stop(); }}),
                 "Cancelled.");
        checkNothingWasLost();
    }

    void sourceThatShrinksMeanwhileLeavesTheEarlierFile()
    {
        QVERIFY(exportWith({.progress = [&](double) {
                    std::filesystem::resize_file(m_model->source().mainFile(), 100'000);
                }}).contains("changed on disk"));
        checkNothingWasLost();
    }

    void fileLargerThanTheDiskIsRefused()
    {
        QVERIFY(failureOf([&] {
                    const OutputFile file(m_folder / "out.gguf", uint64_t{1} << 60);
                }).contains("the disk has"));
        checkNothingWasLost();
    }

    void planOfFormatVersion1OpensWhole()
    {
        const PlanFile file = readPlanFile(TIERSCOPE_SAMPLES "/plan-v1.json");
        const ModelPtr model = openModel(fixture("minilm"));
        Plan plan;
        QVERIFY(applyPlanFile(*model, file, plan).empty());
        QCOMPARE(file.model, std::filesystem::canonical(TIERSCOPE_SAMPLES) / "minilm");
        QCOMPARE(file.importance.filename(), "minilm.imatrix");
        QCOMPARE(file.sensitivities.filename(), "minilm.sensitivity.json");
        QCOMPARE(plan.preset, "q8");
        QCOMPARE(plan.options, (PlanOptions{64, Compute::Fp16}));
        std::map<std::string, std::pair<std::string_view, bool>> assigned;
        for (size_t index = 0; index < plan.tensors.size(); ++index) {
            if (const auto [tier, pinned] = plan.tensors[index]; tier || pinned)
                assigned[model->tensors()[index].id] = {tier ? tier->name : "", pinned};
        }
        const decltype(assigned) expected{{"embeddings.word_embeddings.weight", {"q4", true}},
                                          {"embeddings.LayerNorm.weight", {"", true}},
                                          {"onnx::MatMul_787", {"q8", false}},
                                          {"onnx::MatMul_788", {"ternary", true}}};
        QCOMPARE(assigned, expected);

        const auto tier = [](const char* name) { return &onnxFormat().tierNamed(name); };
        QCOMPARE(plan.rules,
                 (std::vector<Rule>{{"", Role::AttentionQuery, std::pair(0, 0), tier("q8")},
                                    {"*.pooler.*", {}, {}, tier("q4z")}}));
        const std::vector<Snapshot> snapshots = startMix(model, {.plan = file.path, .keepsSnapshots = true}).snapshots;
        QCOMPARE(snapshots.size(), 1U);
        QCOMPARE(snapshots[0].name, "First try");
        QCOMPARE(snapshots[0].plan.options.blockSize, 16U);
        QCOMPARE(std::ranges::count(snapshots[0].plan.tensors, tier("nvfp4"), &Assignment::tier), 1);

        writePlanFile(*model, plan, m_folder / "again.json", snapshots);
        QCOMPARE(startMix(model, {.plan = m_folder / "again.json", .keepsSnapshots = true}).snapshots, snapshots);
        Plan again;
        applyPlanFile(*model, readPlanFile(m_folder / "again.json"), again);
        QCOMPARE(again, plan);
    }
};

TIERSCOPE_SUITE("export", ExportTest);
#include "export_test.moc"
