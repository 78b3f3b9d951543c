"""What a tensor's values rule out: fp16's range, NaN, and tables that were computed and not learnt."""

import re

import numpy as np
import onnx
import pytest
from checks import by_id, export_as_previewed, refusal, tiers_of
from gguf_models import weights
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_models import constant, parse, relative_errors, saved, session

from support.programs import tierscope

HEAD = "g (float[4,64] x) => (float[4,64] y)"
X = {"x": weights(4, 64, seed=9, deviation=1)}
W, V = weights(64, 64), weights(64, 64, seed=1)


def filled(value, *shape):
    return np.full(shape or 64, value, np.float32)


def with_value(values, value):
    values = values.copy()
    values.flat[77 % values.size] = value
    return values


def scaled_and_back(factor):
    """The second product gets values that fp16 cannot hold."""
    return f"h = MatMul(x, w)  {factor}  far = Mul(h, k)  z = MatMul(far, v)  y = Div(z, k)"


def filled_like(value):
    return f"s = Shape(h)  k = ConstantOfShape<value = float[1] {{{value}}}>(s)"


DIVIDED = "h = MatMul(x, w)  z = Mul(h, zeros)  size = Abs(z)  d = Add(size, k)  u = Div(z, d)  y = Add(u, h)"
BEYOND_HALF = {
    "epsilon": (DIVIDED, {"k": filled(1e-8), "zeros": filled(0)}),
    "one epsilon": (DIVIDED, {"k": with_value(filled(1), 1e-9), "zeros": filled(0)}),
    "divisor": ("h = MatMul(x, w)  y = Div(h, k)", {"k": with_value(weights(64, deviation=1), -1e-7)}),
    "large factor": (scaled_and_back(""), {"k": filled(1e7)}),
    "small factor": (scaled_and_back(""), {"k": filled(1e-9)}),
    "large table": (
        "h = MatMul(x, w)  t = Add(h, k)  y = ReduceMax<axes=[0], keepdims=0>(t)",
        {"k": filled(4e6, 80, 4, 64)},
    ),
    "large weight": ("h = MatMul(x, k)  y = MatMul(h, w)", {"k": V * 1e8}),
    "small weight": ("h = MatMul(x, k)  y = MatMul(h, w)", {"k": V * 1e-8}),
    "one large weight": ("h = MatMul(x, w)  y = MatMul(h, k)", {"k": with_value(V, 1e6)}),
    "value": (scaled_and_back("k = Constant<value = float {1e7}>()"), {}),
    "value_float": (scaled_and_back("k = Constant<value_float = 1e-9>()"), {}),
    "value_floats": (scaled_and_back("k = Constant<value_floats = [1e7]>()"), {}),
    "large fill": (scaled_and_back(filled_like(1e7)), {}),
    "small fill": (scaled_and_back(filled_like(1e-9)), {}),
    "alpha": ("h = Gemm<alpha = 1e7>(x, w)  y = MatMul(h, v)", {}),
    "body": (
        """h = MatMul(x, w)  far = If(yes) <then_branch = a () => (float[4,64] p) { p = Mul(h, k) },
            else_branch = b () => (float[4,64] q) { q = Identity(h) }>  y = MatMul(far, v)""",
        {"k": filled(1e7), "yes": np.array(True)},
    ),
    "function": (
        """h = MatMul(x, w)  far = local.Scale(h, k)  y = MatMul(far, v) }
        <domain: "local", opset_import: ["" : 17]> Scale (a, b) => (c) { c = Mul(a, b)""",
        {"k": filled(1e7)},
    ),
}


@pytest.mark.parametrize("case", BEYOND_HALF)
def test_values_that_fp16_cannot_hold_stay_fp32(tmp_path, case):
    nodes, arrays = BEYOND_HALF[case]
    source = saved(parse(f"{HEAD} {{ {nodes} }}", w=W, v=V, **arrays), tmp_path / "in.onnx")
    # The reference evaluator really computes in fp16, but lacks the operator of q4.
    for preset, tier, runner, most in (("fp16", "fp16", ReferenceEvaluator, 0.003), ("q4f16", "q4", session, 0.2)):
        report = export_as_previewed(source, tmp_path / f"{preset}.onnx", "--preset", preset)
        assert tiers_of(report)["w"] == tier
        assert relative_errors(source, tmp_path / f"{preset}.onnx", X, runner)[0] < most
        if "k" in arrays:
            assert tiers_of(report)["k"] == "fp32"
            assert any("fp16 cannot hold the values of k" in note for note in report["notes"])


def test_a_constant_node_in_a_body_stays_fp32_and_says_why(tmp_path):
    model = parse(
        f"""{HEAD} {{ y = If(yes) <then_branch = a () => (float[4,64] p) {{ p = MatMul(x, k) }},
            else_branch = b () => (float[4,64] q) {{ q = Identity(x) }}> }}""",
        yes=np.array(True),
    )
    model.graph.node[0].attribute[0].g.node.insert(0, constant("k", V * 1e8))
    source = saved(model, tmp_path / "in.onnx")
    for preset in ("fp16", "q4", "q4f16"):
        report = tierscope("plan", source, "--preset", preset)
        assert tiers_of(report)["k"] == "fp32"
        assert "too large for fp16" in report["skipped"][0]["why"]
    assert "k cannot be fp16: it holds values too large" in refusal("plan", source, "--set", "k=fp16")
    export_as_previewed(source, tmp_path / "out.onnx", "--set", "k=q8", "--compute", "fp16")
    assert relative_errors(source, tmp_path / "out.onnx", X)[0] < 0.02


def test_harmless_tiny_values_do_not_keep_a_tensor_in_fp32(tmp_path):
    arrays = {"w": with_value(W, 1e-12), "b": with_value(weights(64), 1e-12)}
    source = saved(parse(f"{HEAD} {{ h = MatMul(x, w)  y = Add(h, b) }}", **arrays), tmp_path / "in.onnx")
    report = tierscope("plan", source, "--preset", "fp16")
    assert (tiers_of(report), report["skipped"]) == ({"w": "fp16", "b": "fp16"}, [])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_weight_with_nan_is_planned_as_floats(tmp_path, value):
    model = parse(f"{HEAD} {{ h = MatMul(x, w)  y = MatMul(h, v) }}", w=W, v=with_value(V, value))
    source = saved(model, tmp_path / "in.onnx")
    report = export_as_previewed(source, tmp_path / "out.onnx", "--preset", "q8")
    assert tiers_of(report) == {"w": "q8", "v": "fp32"}
    assert "holds 1 NaN or infinite weight" in report["skipped"][0]["why"]
    assert "holds 1 NaN" in refusal("plan", source, "--set", "v=q4")


def test_a_large_model_is_sampled_and_says_so(tmp_path):
    side = 17_000
    with (tmp_path / "data").open("wb") as file:
        file.truncate(4 * side * side)
    model = parse(f"g (float[1,{side}] x) => (float[1,{side}] y) {{ h = MatMul(x, w)  y = Div(h, k) }}")
    model.graph.initializer.append(numpy_helper.from_array(with_value(filled(1, side), 1e-9), "k"))
    large = model.graph.initializer.add(name="w", data_type=1, dims=[side, side], data_location=1)
    large.external_data.add(key="location", value="data")
    (tmp_path / "in.onnx").write_bytes(model.SerializeToString())
    report = tierscope("plan", tmp_path / "in.onnx")
    assert tiers_of(report) == {"k": "fp32", "w": "q4"}
    assert any("1 tensor were only sampled" in note for note in report["notes"])


PLACES = np.arange(128)[:, None]
ANGLES = PLACES * 1e4 ** -np.linspace(0, 1, 32)
DISTANCES = PLACES - np.arange(64)
COMPUTED = {
    "infinite mask": np.where(DISTANCES < 0, -np.inf, 0),
    "finite mask": np.where(DISTANCES < 0, -1e4, 0),
    "block mask": (np.arange(64) // 16 == PLACES // 32) * 1.0,
    "alibi": -np.abs(DISTANCES) / 8,
    "rotary": 1.19 * np.cos(np.tile(ANGLES, 2)),
    "sinusoids after a padding row": np.hstack([np.sin(ANGLES), np.cos(ANGLES)]).astype(np.float16) * (PLACES != 1),
    "rotary with a head axis": np.sin(np.tile(ANGLES, 2))[:, None],
}


def looked_up(table):
    text = "g (float[4,64] x, int64 i) => (float[4,64] y) { row = Gather(table, i)  h = MatMul(x, w)  y = Add(h, row) }"
    return parse(text, w=W, table=np.float32(table))


@pytest.mark.parametrize("case", COMPUTED)
def test_computed_tables_are_no_embeddings(tmp_path, case):
    source = saved(looked_up(COMPUTED[case]), tmp_path / "in.onnx")
    assert by_id(tierscope("inspect", source))["table"]["role"] != "embedding"
    for mix in (["--preset", "q8"], [], ["--fit", smallest(source)]):
        assert tiers_of(tierscope("export", source, *mix, "--force"))["table"] in ("fp32", "fp16")


def test_learnt_tables_are_embeddings_even_with_unused_rows(tmp_path):
    smooth = np.sin(np.tile(ANGLES, 2)) + weights(128, 64)
    for table in (smooth, np.where(PLACES < 30, weights(128, 64), weights(64)), np.sign(weights(128, 64))):
        assert tiers_of(tierscope("plan", saved(looked_up(table), tmp_path / "in.onnx")))["table"] == "q4"


def smallest(source, *options):
    return int(re.search(r"takes (\d+) bytes", refusal("plan", source, "--fit", 1, *options))[1])


def small_models():
    mask = np.triu(filled(-np.inf, 128, 128), 1)
    yield parse(
        "g (float[128,64] x) => (float[128,128] y) { h = MatMul(x, w)  y = Add(h, m) }", w=weights(64, 128), m=mask
    )
    yield parse(f"{HEAD} {{ h = MatMul(x, w)  y = MatMul(h, v) }}", w=W, v=V * 1e8)
    yield parse(f"{HEAD} {{ h = MatMul(x, w)  y = MatMul(h, v) }}", w=W, v=with_value(V, np.nan))
    yield parse("g (int64[3] i) => (float[3,32] y) { y = Gather(t, i) }", t=weights(20, 32))
    yield parse("g (float[1,8,6,6] x) => (float[1,8,4,4] y) { y = Conv(x, k) }", k=weights(8, 8, 3, 3))
    yield parse("g (float[1,8] x) => (float[1,6] y) { y = MatMul(x, w) }", w=weights(8, 6))
    yield parse("g (float16[1,16] x) => (float16[1,8] y) { y = MatMul(x, w) }", w=np.float16(weights(16, 8)))


@pytest.mark.parametrize("model", small_models())
def test_no_preset_is_below_the_smallest_fit_or_above_the_source(tmp_path, model):
    source = saved(model, tmp_path / "in.onnx")
    for compute, presets in (("fp32", ["fp32", "q8", "q4"]), ("fp16", ["fp16", "q4f16"])):
        least = smallest(source, "--compute", compute)
        assert tierscope("plan", source, "--fit", least, "--compute", compute)["download"] == least
        assert "no mix fits" in refusal("plan", source, "--fit", least - 1, "--compute", compute)
        sizes = [tierscope("plan", source, "--preset", preset)["download"] for preset in presets]
        assert least <= min(sizes)
        assert compute == "fp16" or max(sizes) == source.stat().st_size


def test_a_fit_names_the_option_that_would_go_lower(tmp_path):
    model = parse("g (float[4,64] x) => (float[4,4000] y) { h = MatMul(x, w)  y = Add(h, b) }", w=weights(64, 4000))
    model.graph.initializer.append(helper.make_tensor("b", onnx.TensorProto.FLOAT, [4000], weights(4000)))
    source = saved(model, tmp_path / "in.onnx")
    size = tierscope("plan", source, "--preset", "q4f16")["download"]
    assert f"--compute fp16 brings that down to {size} bytes" in refusal("plan", source, "--fit", size)
    assert tierscope("plan", source, "--fit", size, "--compute", "fp16")["download"] <= size
