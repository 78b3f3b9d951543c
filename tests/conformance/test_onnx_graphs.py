"""What a graph's nodes say of its weights: their order, their output channels and their layouts."""

import numpy as np
import onnx
import onnxruntime
import pytest
from checks import by_id, export_as_previewed, refusal, tiers_of
from gguf_models import weights
from onnx import numpy_helper
from onnx_models import parse, relative_errors, saved, session

from support.programs import CLI, run, tierscope

X = {"x": weights(4, 64, seed=9, deviation=1)}
NESTED = """g (float[4,64] x) => (float[4,64] y) {
    h = MatMul(x, a)  outer = Relu(h)  turned = Transpose(b)  d = DequantizeLinear(codes, scale)
    z = If(yes) <
        then_branch = one () => (float[4,64] p) {
            t = MatMul(outer, turned)
            p = Loop(two, yes, t) <body = turn (int64 n, bool on, float[4,64] s) => (bool still, float[4,64] next) {
                still = Identity(on)  u = MatMul(s, d)  next = Add(u, outer) }> },
        else_branch = other () => (float[4,64] q) { q = Identity(outer) }>
    rows = Scan(z) <num_scan_inputs = 1, body = step (float[64] row) => (float[64] out) {
        m = MatMul(row, a)  out = Tanh(m) }>
    y = local.Layer(rows, c) }
    <domain: "local", opset_import: ["" : 17]> Layer (x, w) => (y) { h = MatMul(x, w)  y = Tanh(h) }"""


def reverse_nodes(graph):
    graph.node.reverse()
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                reverse_nodes(attribute.g)


@pytest.mark.parametrize(("preset", "most"), [("fp16", 0.003), ("q8", 0.03), ("q4", 0.3), ("q4f16", 0.3)])
def test_nodes_out_of_order_at_any_depth(tmp_path, preset, most):
    arrays = {name: weights(64, 64, seed=seed) for seed, name in enumerate("abc")}
    arrays |= {"codes": np.int8(weights(64, 64, deviation=20)), "scale": np.float32(0.003)}
    model = parse(NESTED, **arrays, yes=np.array(True), two=np.array(2))
    ordered = saved(model, tmp_path / "ordered.onnx")
    for graph in (model.graph, model.functions[0]):
        reverse_nodes(graph)
    report = export_as_previewed(saved(model, tmp_path / "in.onnx"), tmp_path / "out.onnx", "--preset", preset)
    assert report["tensors"] == tierscope("plan", ordered, "--preset", preset)["tensors"]
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    assert 0 < relative_errors(ordered, tmp_path / "out.onnx", X)[0] < most


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Relu(y)",
        "h = Add(x, y)  y = Relu(h)",
        "y = If(x) <then_branch = a () => (float p) { p = Relu(y) }, else_branch = b () => (float q) { q = Relu(x) }>",
    ],
)
def test_a_cycle_is_refused(tmp_path, nodes):
    source = saved(parse(f"g (float x) => (float y) {{ {nodes} }}"), tmp_path / "in.onnx")
    assert f"{source}: its nodes form a cycle: the value " in refusal("inspect", source)


MS = "com.microsoft."
# The nodes, the shapes of x and w, the part of w that makes one output channel, and the number of channels.
LAYERS = {
    "deconvolution": ("y = ConvTranspose(x, w)", (1, 32, 5, 5), (32, 16, 2, 2), np.s_[:, 3], 16),
    "grouped deconvolution": ("y = ConvTranspose<group=4>(x, w)", (1, 64, 5), (64, 6, 3), np.s_[16:32, 2], 24),
    "depthwise deconvolution": ("y = ConvTranspose<group=24>(x, w)", (1, 24, 5), (24, 1, 40), np.s_[5], 24),
    "transA": ("y = Gemm<transA=1>(x, w)", (64, 3), (64, 24), np.s_[:, 3], 24),
    "transA on the left": ("y = Gemm<transA=1>(w, x)", (64, 3), (64, 24), np.s_[:, 3], 24),
    "both turned": ("y = Gemm<transA=1, transB=1>(x, w)", (64, 3), (24, 64), np.s_[3], 24),
    "batched": ("y = MatMul(x, w)", (3, 2, 40), (3, 40, 20), np.s_[1, :, 3], 60),
    "batched on the left": ("y = MatMul(w, x)", (3, 40, 2), (3, 20, 40), np.s_[1, 3], 60),
    "einsum": ('y = Einsum<equation="bk,kn->bn">(x, w)', (2, 64), (64, 24), np.s_[:, 3], 24),
    "implicit einsum": ('y = Einsum<equation="k...,kb">(w, x)', (64, 2), (64, 4, 6), np.s_[:, 1, 3], 24),
    "einsum by head": ('y = Einsum<equation="bhd,hnd->bn">(x, w)', (2, 4, 16), (4, 24, 16), np.s_[:, 3], 24),
    "rnn": ("y = RNN<hidden_size=32>(x, w, r)", (3, 1, 40), (1, 32, 40), np.s_[0, 3], 32),
    "gru": ("y = GRU<hidden_size=8>(x, w, r)", (3, 1, 40), (1, 24, 40), np.s_[0, 3], 24),
    "lstm": ("y = LSTM<hidden_size=8>(x, w, r)", (3, 1, 40), (1, 32, 40), np.s_[0, 3], 32),
    "attention": (f"y = {MS}Attention<num_heads=2>(x, w, b)", (1, 3, 32), (32, 96), np.s_[:, 70], 96),
    "fused product": (f"y = {MS}FusedMatMul(x, w)", (2, 64), (64, 24), np.s_[:, 3], 24),
    "fused and turned": (f"y = {MS}FusedMatMul<transB=1>(x, w)", (2, 64), (24, 64), np.s_[3], 24),
    "fused gemm": (f'y = {MS}FusedGemm<activation="Tanh">(x, w)', (2, 64), (64, 24), np.s_[:, 3], 24),
    "turned first": ("t = Transpose<perm=[1,2,0]>(w)  y = MatMul(x, t)", (3, 2, 40), (20, 3, 40), np.s_[3, 1], 60),
    "flattened": (
        "s = Constant<value = int64[2] {64, -1}>()  m = Reshape(w, s)  y = MatMul(x, m)",
        (2, 64),
        (64 * 96,),
        np.s_[3::96],
        96,
    ),
    "passed to a function": (
        'y = local.F(x, w) } <domain: "local", opset_import: ["" : 17]> F (a, b) => (c) { c = MatMul(a, b)',
        (2, 64),
        (64, 24),
        np.s_[:, 3],
        24,
    ),
}


@pytest.mark.parametrize("case", LAYERS)
def test_scales_follow_the_output_channels(tmp_path, case):
    nodes, fed, shape, channel, channels = LAYERS[case]
    values = weights(*shape)
    values[channel] /= 500
    hidden = 32 if case == "rnn" else 8
    others = {"r": np.zeros((1, channels, hidden), np.float32), "b": np.zeros(96, np.float32)}
    others = {name: each for name, each in others.items() if f", {name})" in nodes.partition("}")[0]}
    model = parse(f"g (float{list(fed)} x) => (float[] y) {{ {nodes} }}", w=values, **others)
    source, feeds = saved(model, tmp_path / "in.onnx"), {"x": weights(*fed, seed=1, deviation=1)}
    cells = by_id(tierscope("inspect", source, "--exact"))["w"]["tiers"]
    assert cells["q8"]["bytes"] == values.size + 4 * channels
    for tier, most in (("fp16", 0.002), ("q8", 0.02), ("q4", 0.2)):
        output = tmp_path / f"{tier}.onnx"
        tierscope("export", source, "--set", f"w={tier}", "-o", output)
        assert relative_errors(source, output, feeds)[0] < most
        compared = by_id(tierscope("compare", source, output))["w"]
        assert (compared["type"], compared["mse"]) == (tier, pytest.approx(cells[tier]["mse"], rel=1e-3))

        exported = onnx.load(output)
        exported.graph.output[0].name = "w_widened" if tier == "fp16" else "w"
        decoded = session(saved(exported, output)).run(None, feeds)[0]
        assert np.mean((decoded - values) ** 2) == pytest.approx(cells[tier]["mse"], rel=1e-3)
        if tier == "q8":
            assert np.linalg.norm((decoded - values)[channel]) / np.linalg.norm(values[channel]) < 0.01


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("MatMulNBits<K=64, N=32, bits=4, block_size=32, weight_prepacked=1>(x, w, s)", "weight_prepacked"),
        ("MatMulNBits<K=64, N=32, bits=4, block_size=32, interleaved=1>(x, w, s)", "interleaved"),
        ("MatMulNBits<K=64, N=32, bits=4, block_size=32>(x, w, s, , , , x)", "further input x"),
        ("MatMulBnb4<K=64, N=32, quant_type=2, block_size=32>(x, w, s)", "quant_type"),
        ("MatMulBnb4<K=64, N=32, quant_type=1, block_size=32, transB=0>(x, w, s)", "MatMulBnb4"),
        ("QMoE(x, x, w, s)", "QMoE"),
    ],
)
def test_layouts_that_we_do_not_know_are_named_and_copied(tmp_path, node, cause):
    arrays = {"w": np.arange(1024).astype(np.uint8).reshape(32, 2, 16), "s": weights(64), "v": weights(32, 32)}
    model = parse(f"g (float[4,64] x) => (float[4,32] y) {{ h = {MS}{node}  y = MatMul(h, v) }}", **arrays)
    source = saved(model, tmp_path / "in.onnx")
    assert cause in refusal("plan", source, "--set", "w=q8")
    report = export_as_previewed(source, tmp_path / "out.onnx")
    assert tiers_of(report) == {"w": "uint8", "s": "fp32", "v": "q4"}
    assert any(note.startswith("w: ") and cause in note for note in report["notes"])
    exported = onnx.load(tmp_path / "out.onnx").graph
    assert model.graph.node[0] in exported.node
    np.testing.assert_array_equal(numpy_helper.to_array(exported.initializer[0]), arrays["w"])


def test_codes_that_are_marked_as_in_the_usual_order_are_decoded(tmp_path):
    node = f"y = {MS}MatMulNBits<K=64, N=32, bits=4, block_size=32, weight_prepacked=0>(x, w, s)"
    model = parse(f"g (float[4,64] x) => (float[4,32] y) {{ {node} }}", w=np.ones((32, 2, 16), np.uint8), s=weights(64))
    assert tiers_of(tierscope("plan", saved(model, tmp_path / "in.onnx"))) == {"w": "q4"}


def product(values=None, **versions):
    values = weights(64, 64) if values is None else values
    return parse("g (float[4,64] x) => (float[4,64] y) { y = MatMul(x, w) }", w=values, **versions)


def test_packed_q8_says_that_the_runtime_rounds_activations(tmp_path):
    """One large input, which the weight ignores, takes all the levels of its neighbours."""
    source = saved(product(weights(64, 64) * np.float32(np.arange(64) > 0)[:, None]), tmp_path / "in.onnx")
    feeds = {"x": X["x"] + np.float32(1000 * (np.arange(64) == 0))}
    (note,) = export_as_previewed(source, tmp_path / "out.onnx", "--preset", "q8", "--activations", "packed")["notes"]
    assert relative_errors(source, tmp_path / "out.onnx", feeds)[0] > 0.2
    assert "activations of 1 product at q8 to 8 bits" in note
    assert "with int8 activations" in run(CLI, "tiers").stdout

    (advice,) = [word for word in note.split() if "=" in word]
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry(*advice.split("="))
    errors = relative_errors(source, tmp_path / "out.onnx", feeds, lambda p: onnxruntime.InferenceSession(p, options))
    assert errors[0] < 0.01


@pytest.mark.parametrize(
    ("ir_version", "opset", "version"),
    [(13, 26, "1.26"), (14, 21, "1.32"), (13, 28, "1.32"), (15, 28, None), (14, 29, None)],
)
def test_the_named_runtime_loads_the_format(tmp_path, ir_version, opset, version):
    source = saved(product(opset=opset, ir_version=ir_version), tmp_path / "in.onnx")
    assert export_as_previewed(source, tmp_path / "out.onnx")["runtime"]["needs"][0]["version"] == version
    if version:
        assert relative_errors(source, tmp_path / "out.onnx", X)[0] < 0.11
    else:
        with pytest.raises(Exception, match=r"IR version|[Oo]pset"):
            session(tmp_path / "out.onnx")


def test_a_lone_file_is_loaded_by_the_runtime_itself(tmp_path):
    source = saved(product(), tmp_path / "model.onnx")
    assert tierscope("plan", source)["load"] == f'await ort.InferenceSession.create("{tmp_path}/model_q4.onnx")'
    (tmp_path / "config.json").write_text("{}")
    assert "from_pretrained" in tierscope("plan", source)["load"]
    assert "InferenceSession" in tierscope("plan", source, "--output-name", tmp_path / "far" / "out.onnx")["load"]
