#include "actions/make_mix.h"
#include "actions/open.h"
#include "core/checks.h"
#include "export/exporter.h"
#include "gguf/write/sample.h"
#include "planning/plan_file.h"
#include "platform/output_file.h"

using namespace tierscope;
using namespace tierscope::testing;

class ExportTest : public ::testing::Test {
protected:
    std::filesystem::path m_folder;
    ModelPtr m_model;
    Plan m_plan;

    std::string exportWith(const Task& task) const
    {
        return failureOf(
            [&] { exportModel(*m_model, m_plan, previewOf(*m_model, m_plan, m_folder / "out.gguf"), true, task); });
    }

    void checkNothingWasLost() const
    {
        ASSERT_EQ(contentsOf(m_folder / "out.gguf"), "earlier");
        ASSERT_EQ(std::distance(std::filesystem::directory_iterator(m_folder), {}), 2);
    }

    void SetUp() override
    {
        m_folder = scratchFolder();
        gguf::writeSample(m_folder / "sample.gguf");
        writeWholeFile(m_folder / "out.gguf", "earlier");
        m_model = openModel(m_folder / "sample.gguf");
        applyPreset(*m_model, presetNamed(*m_model, "Q4_K_M"), m_plan);
    }
};

TEST_F(ExportTest, progressRisesToOne)
{
    std::vector<double> shares;
    ASSERT_EQ(exportWith({.progress = [&](double share) { shares.push_back(share); }}), "");
    ASSERT_TRUE(shares.size() > 20 && std::ranges::is_sorted(shares));
    ASSERT_EQ(shares.back(), 1.0);
}

TEST_F(ExportTest, cancelLeavesTheEarlierFile)
{
    std::stop_source stop;
    ASSERT_EQ(
        exportWith({.stop = stop.get_token(), .progress = [&](double share) { share > 0.5 && stop.request_stop(); }}),
        "Cancelled.");
    checkNothingWasLost();
}

TEST_F(ExportTest, sourceThatShrinksMeanwhileLeavesTheEarlierFile)
{
    ASSERT_THAT(
        exportWith({.progress = [&](double) { std::filesystem::resize_file(m_model->source().mainFile(), 100'000); }}),
        HasSubstr("changed on disk"));
    checkNothingWasLost();
}

TEST_F(ExportTest, fileLargerThanTheDiskIsRefused)
{
    ASSERT_THAT(failureOf([&] { const OutputFile file(m_folder / "out.gguf", uint64_t{1} << 60); }),
                HasSubstr("the disk has"));
    checkNothingWasLost();
}

TEST_F(ExportTest, planOfFormatVersion1OpensWhole)
{
    const PlanFile file = readPlanFile(TIERSCOPE_SAMPLES "/plan-v1.json");
    const ModelPtr model = openModel(fixture("minilm"));
    Plan plan;
    ASSERT_TRUE(applyPlanFile(*model, file, plan).empty());
    ASSERT_EQ(file.model, std::filesystem::canonical(TIERSCOPE_SAMPLES) / "minilm");
    ASSERT_EQ(file.importance.filename(), "minilm.imatrix");
    ASSERT_EQ(file.sensitivities.filename(), "minilm.sensitivity.json");
    ASSERT_EQ(plan.preset, "q8");
    ASSERT_EQ(plan.options, (PlanOptions{64, Compute::Fp16, nullptr, Activations::Packed}));
    std::map<std::string, std::pair<std::string_view, bool>> assigned;
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        if (const auto [tier, pinned] = plan.tensors[index]; tier || pinned)
            assigned[model->tensors()[index].id] = {tier ? tier->name : "", pinned};
    }
    const decltype(assigned) expected{{"embeddings.word_embeddings.weight", {"q4", true}},
                                      {"embeddings.LayerNorm.weight", {"", true}},
                                      {"onnx::MatMul_787", {"q8", false}},
                                      {"onnx::MatMul_788", {"ternary", true}}};
    ASSERT_EQ(assigned, expected);

    const auto tier = [](const char* name) { return &onnxFormat().tierNamed(name); };
    ASSERT_EQ(plan.rules,
              (std::vector<Rule>{{"", Role::AttentionQuery, std::pair(0, 0), tier("q8")},
                                 {"*.pooler.*", {}, {}, tier("q4z")}}));
    const std::vector<Snapshot> snapshots = startMix(model, {.plan = file.path, .keepsSnapshots = true}).snapshots;
    ASSERT_EQ(snapshots.size(), 1U);
    ASSERT_EQ(snapshots[0].name, "First try");
    ASSERT_EQ(snapshots[0].plan.options.blockSize, 16U);
    ASSERT_EQ(std::ranges::count(snapshots[0].plan.tensors, tier("nvfp4"), &Assignment::tier), 1);

    writePlanFile(*model, plan, m_folder / "again.json", {snapshots});
    ASSERT_EQ(startMix(model, {.plan = m_folder / "again.json", .keepsSnapshots = true}).snapshots, snapshots);
    Plan again;
    applyPlanFile(*model, readPlanFile(m_folder / "again.json"), again);
    ASSERT_EQ(again, plan);
}
