#include "base/text.h"
#include "model/tensor.h"
#include "support/suites.h"

using namespace tierscope;

class TextTest : public QObject {
    Q_OBJECT

private slots:
    void namesStayPlain()
    {
        QCOMPARE(printable("é\x1B[2J\n\xFF\xC2\x9B\xED\xA0\x80"), R"(é\x1B[2J\x0A\xFF\xC2\x9B\xED\xA0\x80)");
        const std::string quote(1, '"');
        QCOMPARE(shellQuoted("a b'$(c)"), "'a b'\\''$(c)'");
        QCOMPARE(javaScriptQuoted("a\"\\\n"), quote + "a\\" + quote + "\\\\\\x0A" + quote);
        QCOMPARE(csvField("=1," + quote), quote + "'=1," + quote + quote + quote);
    }

    void figuresRoundSensibly()
    {
        QCOMPARE(formatBytes(999), "999 B");
        QCOMPARE(formatBytes(999'960), "1.00 MB");
        QCOMPARE(formatBytes(91'200'000), "91.2 MB");
        QCOMPARE(formatCount(999'600), "1 M");
        QCOMPARE(formatError(9.96e-5), "1.0e-4");
        QVERIFY(naturalSortKey("blk.9.b") < naturalSortKey("BLK.10.a"));
    }

    void rolesAreRecognised()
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
            QVERIFY2(roleFromName(name) == role, name);
    }

    void repeatedNamesGetIdsAndStacksGetGroups()
    {
        std::vector<Tensor> tensors;
        for (const char* name :
             {"w", "w", "w#2", "dec.blk.10.ffn_up.weight", "dec.blk.9.ffn_up.weight", "enc.blk.9.ffn_up.weight"})
            tensors.push_back({.name = name});
        describeTensors(tensors);
        QCOMPARE(tensors[1].id, "w#3");
        QCOMPARE(tensors[2].id, "w#2");
        QCOMPARE(tensors[3].group, "dec.blk 10");
        QCOMPARE(tensors[3].shortLabel, "ffn_up");
        QCOMPARE(readingOrder(tensors), (std::vector<size_t>{4, 3, 5, 0, 1, 2}));
    }
};

TIERSCOPE_SUITE("text", TextTest);
#include "text_test.moc"
