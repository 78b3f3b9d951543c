"""Weights wherever exporters leave them, and graphs of every age."""

import numpy as np
import onnx
import pytest
from checks import by_id, check_figures, export_as_previewed
from gguf_models import weights
from ml_dtypes import bfloat16
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_models import Probes, constant, generate, parse, relative_errors, saved, session
from tokenizers import Tokenizer

from support.programs import settings, tierscope

EYE = np.eye(64, dtype=np.float32)


def exported(model, folder, *mix):
    source = saved(model, folder / "in.onnx")
    report = export_as_previewed(source, folder / "out.onnx", *mix)
    onnx.checker.check_model(folder / "out.onnx", full_check=True)
    return source, folder / "out.onnx", report


def cells(source, tier, *encoding):
    return {name: t["tiers"][tier] for name, t in by_id(tierscope("inspect", source, "--exact", *encoding)).items()}


@pytest.mark.parametrize("compute", ["fp32", "fp16"])
@pytest.mark.parametrize("tier", ["fp16", "q8", "q4z", "nvfp4", "ternary"])
def test_weights_in_functions(tmp_path, tier, compute):
    values = {"own": weights(64, 48), "table": weights(64, 40), "passed": weights(64, 32)}
    model = parse(
        """g (float[64,64] x, int64[64] i) => (float[64,48] a, float[64,40] b, float[64,32] c, float[64,48] again) {
            a, b = local.Layer(x, i)  c = local.Apply(x, passed)  again, unused = local.Layer(x, i) }
        <domain: "local", opset_import: ["" : 17]> Layer (x, i) => (y, z) { y = MatMul(x, own)  z = Gather(table, i) }
        <domain: "local", opset_import: ["" : 17]> Apply (x, w) => (y) { y = MatMul(x, w) }""",
        passed=values["passed"],
    )
    for name in ("own", "table"):
        model.functions[0].node.insert(0, constant(name, values[name]))
    source, output, report = exported(model, tmp_path, "--set", f"*={tier}", "--compute", compute)
    assert report["bytes"] < sum(tensor["bytes"] for tensor in report["tensors"]) + 14_000
    measured = cells(source, tier, "--compute", compute)
    decoded = session(output).run(["a", "b", "c"], {"x": EYE, "i": np.arange(64)})
    for (name, original), found in zip(values.items(), decoded, strict=True):
        assert np.mean((found - original) ** 2) == pytest.approx(measured[name]["mse"], rel=0.01)
    assert {tensor["tier"] for tensor in tierscope("plan", source, "--preset", "q4")["tensors"]} == {"q4"}
    assert {tensor["type"] for tensor in tierscope("compare", source, output)["tensors"]} == {tier}


def test_an_attribute_that_the_caller_sets_is_not_guessed(tmp_path):
    model = parse(
        """g (float[64,64] x) => (float[64,64] y) { y = local.Layer<turn = 1>(x) }
        <domain: "local", opset_import: ["" : 17]> Layer <turn> (x) => (y) { y = Gemm<transB: int = @turn>(x, w) }"""
    )
    model.functions[0].node.insert(0, constant("w", weights(64, 64)))
    source, output, _ = exported(model, tmp_path, "--set", "w=q4")
    assert relative_errors(source, output, {"x": EYE})[0] < 0.11


@pytest.mark.parametrize("preset", ["fp16", "q8", "q4", "q4f16"])
def test_weights_in_loop_and_scan_bodies(tmp_path, preset):
    model = parse(
        """g (float[64,64] x, int64 turns, bool go) => (float[64,64] y, float[64,64] z) {
            y = Loop(turns, go, x) <body = turn (int64 n, bool on, float[64,64] h) => (bool still, float[64,64] next) {
                still = Identity(on)  t = MatMul(h, inner)  next = MatMul(t, outer) }>
            z = Scan(x) <num_scan_inputs = 1, body = step (float[64] row) => (float[64] out) {
                out = MatMul(row, outer) }> }""",
        outer=weights(64, 64, deviation=0.1),
    )
    model.graph.node[0].attribute[0].g.node.insert(0, constant("inner", weights(64, 64, seed=1, deviation=0.1)))
    source, output, report = exported(model, tmp_path, "--preset", preset)
    assert {tensor["tier"] for tensor in report["tensors"]} == {preset.removesuffix("f16") if "q" in preset else preset}
    errors = relative_errors(source, output, {"x": EYE, "turns": np.array(2), "go": np.array(True)})
    assert 0 < max(errors) < {"fp16": 0.002, "q8": 0.03}.get(preset, 0.25)


def test_presets_shrink_the_weights_of_speech_models(tmp_path):
    """An LSTM, a weight-normalised convolution, an Einsum, a flattened matrix, and a table of positions."""
    model = parse(
        """g (float[5,1,64] x, float[1,64,300] wave) => (float[5,1,1,32] a, float[1,32,298] b, float[5,1,48] c,
                                                         float[5,1,96] d, float[1,64,300] e) {
            a = LSTM<hidden_size = 32>(x, w, r)
            norm = ReduceL2<axes = [1, 2]>(v)  unit = Div(v, norm)  kernel = Mul(unit, gain)  b = Conv(wave, kernel)
            c = Einsum<equation = "sbk,nk->sbn">(x, mixer)
            shape = Constant<value = int64[2] {64, 96}>()  matrix = Reshape(flat, shape)  d = MatMul(x, matrix)
            e = Add(wave, positions) }""",
        w=weights(1, 128, 64),
        r=weights(1, 128, 32),
        v=weights(32, 64, 3),
        gain=np.ones((32, 1, 1), np.float32),
        mixer=weights(48, 64),
        flat=weights(64 * 96),
        positions=weights(64, 300),
    )
    feeds = {"x": weights(5, 1, 64, deviation=1), "wave": weights(1, 64, 300)}
    for tier, most in (("q8", 0.025), ("q4", 0.13)):
        source, output, report = exported(model, tmp_path / tier, "--preset", tier)
        expected = dict.fromkeys(["w", "r", "v", "mixer", "flat"], tier) | {"gain": "fp32", "positions": "fp16"}
        assert {tensor["id"]: tensor["tier"] for tensor in report["tensors"]} == expected
        assert all(0 < error < most for error in relative_errors(source, output, feeds))
        compared = by_id(tierscope("compare", source, output))
        assert compared["flat"]["mse"] == pytest.approx(cells(source, tier)["flat"]["mse"], rel=1e-4)


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float64])
@pytest.mark.parametrize("tier", ["q8", "q4", "nvfp4"])
def test_sources_of_other_float_types(tmp_path, tier, dtype, typed):
    """ONNX Runtime multiplies no bf16 on a CPU, so the reference evaluator decodes those."""
    probes = Probes(dtype)
    probes.product("product", 64, 48)
    probes.lookup(probes.weight("table", 50, 75), 50)
    if typed:
        probes.initializers = [helper.make_tensor(n, probes.kind, v.shape, v) for n, v in probes.values.items()]
        assert not probes.initializers[0].raw_data
    source = probes.save(tmp_path / "in.onnx", 19, 9)
    export_as_previewed(source, tmp_path / "out.onnx", "--set", f"*={tier}")
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    runner = ReferenceEvaluator(str(tmp_path / "out.onnx")) if dtype is bfloat16 else session(tmp_path / "out.onnx")
    for (name, original), found in zip(probes.values.items(), runner.run(None, probes.feeds), strict=True):
        error = found.astype(np.float64).reshape(original.shape) - original.astype(np.float64)
        assert np.mean(error**2) == pytest.approx(cells(source, tier)[name]["mse"], rel=0.01)


@pytest.mark.parametrize("ir_version", [3, 8])
def test_initializers_that_are_also_inputs(tmp_path, ir_version):
    model = parse(
        "g (float[64,64] x, float[64,48] w, float[48] b) => (float[64,48] y) { h = MatMul(x, w)  y = Add(h, b) }",
        9,
        ir_version,
        w=weights(64, 48),
        b=np.zeros(48, np.float32),
    )
    source, output, _ = exported(model, tmp_path, "--preset", "q4")
    assert [each.name for each in onnx.load(output).graph.input] == (["x"] if ir_version == 3 else ["x", "b"])
    check_figures(cells(source, "q4")["w"], weights(64, 48), session(output).run(None, {"x": EYE})[0], "w")


def test_newer_types_and_unknown_fields_survive(tmp_path):
    model = parse(
        """g (float[64,64] x) => (float[64,48] y) { h = MatMul(x, w)  y = local.Pass(h) }
        <domain: "local", opset_import: ["" : 25]> Pass (x) => (y) { y = Identity(x) }""",
        25,
        13,
        w=weights(64, 48),
    )
    sizes = {"FLOAT8E4M3FN": 9, "FLOAT8E8M0": 9, "INT4": 5, "FLOAT4E2M1": 5, "UINT2": 3}
    for name, size in sizes.items():
        model.graph.initializer.add(name=name, data_type=getattr(TensorProto, name), dims=[3, 3], raw_data=bytes(size))
    model.graph.initializer.add(name="empty", data_type=TensorProto.FLOAT, dims=[0, 4])
    model.graph.metadata_props.add(key="graph", value="kept")
    model.functions[0].overload = model.graph.node[1].overload = "second"
    model.functions[0].value_info.append(helper.make_tensor_value_info("y", 1, [64, 48]))
    model.configuration.add(name="two", num_devices=2)
    # Field 999 is in no version of the format.
    model.MergeFromString(b"\xba\x3e\x05later")
    _, output, report = exported(model, tmp_path, "--set", "w=q4")
    assert {name: tensor["bytes"] for name, tensor in by_id(report).items() if name in sizes} == sizes
    after = onnx.load(output)
    assert (after.ir_version, after.opset_import[0].version) == (13, 25)
    assert list(after.graph.initializer)[:6] == list(model.graph.initializer)[1:]
    for field in ("functions", "configuration"):
        assert getattr(after, field) == getattr(model, field)
    assert after.graph.metadata_props == model.graph.metadata_props
    assert output.read_bytes().count(b"\xba\x3e\x05later") == 1
    assert [need["version"] for need in report["runtime"]["needs"]] == ["1.26", "4.3"]


def test_sparse_initializers_are_listed_and_copied(tmp_path):
    model = parse("g (float[64,64] x) => (float[64,48] y) { h = MatMul(x, w)  y = Add(h, s) }", w=weights(64, 48))
    values, places = numpy_helper.from_array(weights(300), "s"), numpy_helper.from_array(np.arange(300) * 7)
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [64, 48]))
    source = saved(model, tmp_path / "in.onnx")
    report = export_as_previewed(source, tmp_path / "out.onnx", "--preset", "q4f16")
    assert (by_id(report)["s"]["tier"], by_id(report)["s"]["bytes"]) == ("sparse fp32", 300 * 12)
    assert onnx.load(tmp_path / "out.onnx").graph.sparse_initializer == model.graph.sparse_initializer
    assert relative_errors(source, tmp_path / "out.onnx", {"x": EYE})[0] < 0.11
    assert report["runtime"]["needs"][1] == {"client": "transformers.js", "version": None, "why": "sparse initializers"}


def test_external_data_under_any_name_and_at_any_offset(tmp_path):
    model = parse("g (float[64,64] x) => (float[64,32] z) { y = MatMul(x, a)  z = MatMul(y, b) }", a=weights(64, 48))
    model.graph.node.insert(0, constant("b", weights(48, 32)))
    (tmp_path / "sub folder").mkdir()
    places = {"sub folder/3f2a-9c.données": model.graph.initializer[0], "b": model.graph.node[0].attribute[0].t}
    inline = saved(model, tmp_path / "inline.onnx")
    for location, tensor in places.items():
        (tmp_path / location).write_bytes(b"..." + tensor.raw_data + b"more")
        tensor.ClearField("raw_data")
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {"location": location, "offset": "3", "checksum": "0" * 40}.items():
            tensor.external_data.add(key=key, value=value)
    (tmp_path / "in.onnx").write_bytes(model.SerializeToString())
    for source in (inline, tmp_path / "in.onnx"):
        export_as_previewed(source, tmp_path / f"{source.stem}-out.onnx", "--set", "a=q4")
    assert (tmp_path / "in-out.onnx").read_bytes() == (tmp_path / "inline-out.onnx").read_bytes()


def test_fp16_compute_leaves_operators_that_take_only_fp32(tmp_path):
    model = parse(
        """g (float[1,4,8,8] x) => (float[1,4,16,16] big, float[1,4,8,3] top, float[1,4,8,8] y, float[8] steps) {
            h = Conv(x, kernel)  big = Resize(h, , scales)  three = Constant<value = int64[1] {3}>()
            top, places = TopK(h, three)  bent = Celu(h)  shape = Shape(h)  zeros = ConstantOfShape(shape)
            sum = Add(bent, zeros)  wide = Cast<to = 1>(sum)  y, mean, spread = LayerNormalization(wide, gain)
            steps = Range(zero, eight, one) }""",
        kernel=weights(4, 4, 1, 1, deviation=1),
        scales=np.float32([1, 1, 2, 2]),
        gain=np.ones(8, np.float32),
        **{name: np.float32(value) for name, value in {"zero": 0, "eight": 8, "one": 1}.items()},
    )
    source, output, report = exported(onnx.shape_inference.infer_shapes(model), tmp_path, "--preset", "fp16")
    assert [tensor["id"] for tensor in report["tensors"] if tensor["tier"] == "fp16"] == ["kernel"]
    assert max(relative_errors(source, output, {"x": weights(1, 4, 8, 8, deviation=1)})) < 0.002


def tied(head, gemm=False):
    product = "Gemm<transB = 1>(x, head)" if gemm else "MatMul(x, head)"
    text = f"""g (int64[200] i, float[64,64] x) => (float[200,64] a, float[64,200] b) {{
        a = Gather(table, i)  b = {product} }}"""
    return parse(text, head=head, table=weights(200, 64))


@pytest.mark.parametrize("gemm", [False, True])
@pytest.mark.parametrize("tier", ["fp16", "q8", "q4", "ternary"])
def test_a_copy_of_the_embedding_is_stored_once(tmp_path, tier, gemm):
    table = weights(200, 64)
    source, output, report = exported(tied(table if gemm else table.T, gemm), tmp_path, "--set", f"table={tier}")
    ((name, tensor),) = by_id(report).items()
    assert name == "table"
    assert report["bytes"] < tensor["bytes"] + 7_000
    assert any("table is stored again as head" in note for note in report["notes"])
    looked_up, multiplied = session(output).run(None, {"i": np.arange(200), "x": EYE})
    for values in (looked_up, multiplied.T):
        check_figures(cells(source, tier)["table"], table, values, tier)


@pytest.mark.parametrize("place", [(0, 1), (37, 150), (63, 198)])
def test_matrices_that_differ_in_one_bit_stay_apart(tmp_path, place):
    head = weights(200, 64).T.copy()
    head.view(np.uint32)[place] ^= 1
    assert set(by_id(tierscope("plan", saved(tied(head), tmp_path / "in.onnx")))) == {"table", "head"}


def test_a_difference_in_a_late_tile_is_found(tmp_path):
    table = weights(40_000, 64)
    for differs, count in ((False, 1), (True, 2)):
        head = table.T.copy()
        head[5, 39_000] += differs
        model = tied(head)
        model.graph.initializer[1].CopyFrom(numpy_helper.from_array(table, "table"))
        assert len(tierscope("plan", saved(model, tmp_path / "in.onnx"))["tensors"]) == count


def test_copies_in_sibling_bodies_and_constant_nodes_are_stored_once(tmp_path):
    model = parse(
        """g (bool which, float[64,64] x) => (float[64,48] y) { y = If(which) <
            then_branch = first () => (float[64,48] a) { a = MatMul(x, w) },
            else_branch = second () => (float[64,48] b) { b = Gemm<transB = 1>(x, w) }> }"""
    )
    first, second = (attribute.g for attribute in model.graph.node[0].attribute)
    first.node.insert(0, constant("w", weights(64, 48)))
    second.initializer.append(numpy_helper.from_array(weights(64, 48).T, "w"))
    source, output, report = exported(model, tmp_path, "--preset", "q4", "--activations", "packed")
    assert list(by_id(report)) == ["w"]
    assert report["bytes"] < 64 * 48 * 4.5 / 8 + 1000
    for which in (True, False):
        (values,) = session(output).run(None, {"which": np.array(which), "x": EYE})
        check_figures(cells(source, "q4")["w"], weights(64, 48), values, which)


def test_smollm2_is_under_80_mb_at_q4_and_still_generates(real, tmp_path):
    folder = real / "smollm2-onnx"
    assert (folder / "onnx" / "model.onnx").stat().st_size > 650e6
    report = export_as_previewed(folder, tmp_path / "q4.onnx", "--preset", "q4f16", *settings({"*norm*": "fp32"}))
    assert report["bytes"] < 80e6
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    prompt = tokenizer.encode("The capital of France is").ids
    assert "Paris" in tokenizer.decode(generate(tmp_path / "q4.onnx", prompt, 4))
