#include "base/glob.h"
#include "base/text.h"
#include "core/checks.h"
#include "model/tensor.h"
#include "report/verdict.h"

using namespace tierscope;

TEST(TextTest, namesStayPlain)
{
    ASSERT_EQ(printable("é\x1B[2J\n\xFF\xC2\x9B\xED\xA0\x80"), R"(é\x1B[2J\x0A\xFF\xC2\x9B\xED\xA0\x80)");
    const std::string quote(1, '"');
    ASSERT_EQ(javaScriptQuoted("a\"\\\n"), quote + "a\\" + quote + "\\\\\\x0A" + quote);
    ASSERT_EQ(csvField("=1," + quote), quote + "'=1," + quote + quote + quote);
}

TEST(TextTest, figuresRoundSensibly)
{
    ASSERT_EQ(formatBytes(999), "999 B");
    ASSERT_EQ(formatBytes(999'960), "1.00 MB");
    ASSERT_EQ(formatBytes(91'200'000), "91.2 MB");
    ASSERT_EQ(formatCount(999'600), "1 M");
    ASSERT_EQ(formatError(9.96e-5), "1.0e-4");
    ASSERT_TRUE(naturalSortKey("blk.9.b") < naturalSortKey("BLK.10.a"));
}

TEST(TextTest, aVerdictGivesLatencyInAUnitThatSuits)
{
    for (const auto& [seconds, words] : {std::pair{0.0123, "takes 12.3 ms"}, {0.9996, "takes 1.0 seconds"}}) {
        Evaluation evaluation;
        Evaluation::Result& result = evaluation.results.emplace_back();
        result.pace.latency = {seconds, 0};
        result.timeRatio = {1, 0};
        ASSERT_THAT(recordOf(evaluation, result).remarks, ::testing::HasSubstr(words));
    }
}

TEST(TextTest, numbersAreReadWholeOrNotAtAll)
{
    ASSERT_EQ(numberIn("0.1"), 0.1);
    ASSERT_EQ(numberIn("-7e9"), -7e9);
    ASSERT_EQ(numberIn(".5"), 0.5);
    for (const char* text : {"", "1e", "1,5", "2x", "1e999", "."})
        ASSERT_EQ(numberIn(text), std::nullopt) << text;
}

TEST(TextTest, globsMatchWholeNames)
{
    ASSERT_TRUE(globMatches("blk.[0-3].*_?p.weight", "blk.2.ffn_up.weight"));
    ASSERT_FALSE(globMatches("blk.[!0-3].*", "blk.2.ffn_up.weight"));
    ASSERT_FALSE(globMatches("ffn_up", "blk.2.ffn_up.weight"));
    ASSERT_TRUE(globMatches("w[0]", "w[0]"));
}

TEST(TextTest, rolesAreRecognised)
{
    using enum Role;
    const std::vector<std::pair<const char*, Role>> cases{
        {"token_embd.weight", Embedding},
        {"output.weight", OutputHead},
        {"output_norm.weight", Norm},
        {"blk.0.attn_output.weight", AttentionOutput},
        {"blk.0.attn_qkv.bias", Bias},
        {"blk.0.attn_q_b.weight", AttentionQuery},
        {"blk.0.ffn_gate_inp.weight", Router},
        {"blk.0.ffn_down_exps.weight", ExpertDown},
        {"blk.0.ffn_up_shexp.weight", MlpUp},
        {"blk.0.ssm_in.weight", StateSpaceIn},
        {"blk.0.ssm_dt.weight", StateSpaceOther},
        {"encoder.layer.0.attention.output.dense.weight", AttentionOutput},
        {"encoder.layer.0.output.dense.weight", MlpDown},
        {"model.layers.0.mlp.gate_proj.weight", MlpGate},
        {"model.layers.0.mlp.gate.weight", Router},
        {"transformer.h.0.attn.c_proj.weight", AttentionOutput},
        {"transformer.h.0.mlp.c_proj.weight", MlpDown},
        {"w", Other}};
    for (const auto& [name, role] : cases)
        ASSERT_TRUE(roleFromName(name) == role) << name;
}

TEST(TextTest, repeatedNamesGetIdsAndStacksGetGroups)
{
    std::vector<Tensor> tensors;
    for (const char* name :
         {"w", "w", "w#2", "dec.blk.10.ffn_up.weight", "dec.blk.9.ffn_up.weight", "enc.blk.9.ffn_up.weight"})
        tensors.push_back({.name = name});
    describeTensors(tensors);
    ASSERT_EQ(tensors[1].id, "w#3");
    ASSERT_EQ(tensors[2].id, "w#2");
    ASSERT_EQ(tensors[3].group, "dec.blk 10");
    ASSERT_EQ(tensors[3].shortLabel, "ffn_up");
    ASSERT_EQ(readingOrder(tensors), (std::vector<size_t>{4, 3, 5, 0, 1, 2}));
}
