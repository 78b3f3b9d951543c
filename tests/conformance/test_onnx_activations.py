"""What --activations makes ONNX Runtime do with its default options, and what a calibration keeps out of fp16."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from checks import by_id, check_figures, export_as_previewed, refusal
from gguf_models import weights
from onnx.reference import ReferenceEvaluator
from onnx_models import parse, relative_errors, saved, session, zoo

from support.programs import tierscope

pytestmark = pytest.mark.usefixtures("this_python")


def kernels_of(path):
    """The operators that are left once the runtime has fused what it can."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path.with_name("fused.onnx"))
    onnxruntime.InferenceSession(path, options)
    return Counter(node.op_type for node in onnx.load(path.with_name("fused.onnx")).graph.node)


def codes_of(path):
    arrays = (onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer)
    return [values.astype(int) for values in arrays if values.dtype == np.int8 and values.ndim > 1]


def calibrated(source, samples):
    (folder := source.with_name("samples")).mkdir()
    for number, sample in enumerate(samples):
        np.save(folder / f"{number}.npy", sample)
    tierscope("calibrate", source, "--inputs", folder, "-o", source.with_name("calibration"))
    return "--calibration", source.with_name("calibration")


def write_mlp(folder, opset=17, gain=1, outliers=1):
    """`gain` makes some of the second layer's inputs dwarf the rest."""
    first, second = weights(64, 128, deviation=0.1), weights(128, 32, seed=1, deviation=0.1)
    first[:, 5 : 5 + outliers] *= gain
    second[5 : 5 + outliers] /= gain
    text = "g (float[N,64] x) => (float[N,32] y) { h = Gemm(x, first, b)  r = Relu(h)  y = MatMul(r, second) }"
    return saved(parse(text, opset, first=first, second=second, b=weights(128)), folder / "model.onnx")


ROWS = [weights(200, 64, seed=seed, deviation=1) for seed in range(4)]


@pytest.mark.parametrize("opset", [9, 11, 17])
@pytest.mark.parametrize("activations", ["float", "int8"])
def test_every_use_of_a_weight_has_the_error_that_was_shown(tmp_path, activations, opset):
    probes = zoo()
    source, choice = probes.save(tmp_path / "zoo.onnx", opset), ["--activations", activations]
    cells = by_id(tierscope("inspect", source, "--exact", *choice))
    export_as_previewed(source, tmp_path / "q8.onnx", "--set", "*=q8", *choice)
    onnx.checker.check_model(tmp_path / "q8.onnx", full_check=True)
    for name, decoded in probes.decode(tmp_path / "q8.onnx"):
        check_figures(cells[name]["tiers"]["q8"], probes.values[name], decoded, name)
    for tensor in tierscope("compare", source, tmp_path / "q8.onnx")["tensors"]:
        assert tensor["mse"] == pytest.approx(cells[tensor["id"]]["tiers"]["q8"]["mse"], rel=1e-3), tensor["id"]
    is_integer = activations == "int8" and opset >= 11
    assert cells["matmul"]["tiers"]["q8"]["expands_at_load"] != is_integer


@pytest.mark.parametrize("preset", ["q8", "q4"])
def test_float_is_float_under_the_runtimes_defaults(tmp_path, preset):
    source = write_mlp(tmp_path, gain=300)
    outputs = {}
    for choice in ("float", "int8"):
        tierscope("export", source, "--preset", preset, "--activations", choice, "-o", tmp_path / f"{choice}.onnx")
        outputs[choice] = session(tmp_path / f"{choice}.onnx").run(None, {"x": ROWS[0]})[0]
    tierscope("export", tmp_path / "float.onnx", "--set", "*=fp32", "-o", tmp_path / "decoded.onnx")
    [exact] = ReferenceEvaluator(str(tmp_path / "decoded.onnx")).run(None, {"x": ROWS[0]})
    assert outputs["float"] == pytest.approx(exact, abs=1e-4)
    assert np.abs(outputs["int8"] - exact).max() > 0.05


@pytest.mark.parametrize("with_feedback", [False, True])
def test_int8_reaches_the_integer_kernel_and_cannot_saturate(tmp_path, with_feedback):
    source = write_mlp(tmp_path)
    more = calibrated(source, [rows.cumsum(axis=1) / 6 for rows in ROWS]) if with_feedback else ()
    tierscope("export", source, "--preset", "q8", "--activations", "int8", *more, "-o", tmp_path / "q8.onnx")
    assert kernels_of(tmp_path / "q8.onnx") == {"DynamicQuantizeMatMul": 2, "Relu": 1}
    assert relative_errors(source, tmp_path / "q8.onnx", {"x": ROWS[0]})[0] < 0.03
    # AVX2 adds the products of two neighbouring inputs in 16 bits.
    for codes in codes_of(tmp_path / "q8.onnx"):
        assert 120 < np.abs(codes[::2] + codes[1::2]).max() <= 128
        assert np.abs(codes).max() > 100


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("activations", ["int8", "static"])
def test_a_layer_that_would_suffer_is_spared_and_named(tmp_path, activations, opset):
    source = write_mlp(tmp_path, opset, gain=300, outliers=30)
    mix = ["--preset", "q8", "--activations", activations, *calibrated(source, ROWS[:3])]
    report = export_as_previewed(source, tmp_path / "q8.onnx", *mix)
    assert "A few inputs dwarf the rest in second" in " ".join(report["notes"])
    kernels = kernels_of(tmp_path / "q8.onnx")
    assert kernels["QuantizeLinear" if activations == "static" else "DynamicQuantizeMatMul"] == 1
    assert kernels["MatMul" if activations == "static" or opset < 13 else "MatMulNBits"] == 1


@pytest.mark.parametrize("activations", ["int8", "static"])
def test_a_convolutional_network_runs_on_integers_from_end_to_end(tmp_path, activations):
    text = """g (float[1,8,12,12] x) => (float[1,16,1,1] y) {
        a = Conv<pads=[1,1,1,1]>(x, first, b)  m = MaxPool<kernel_shape=[2,2]>(a)  p = Relu(m)
        c = Conv<pads=[1,1,1,1]>(p, second, b)  s = Add(c, p)  t = Relu(s)  y = GlobalAveragePool(t) }"""
    arrays = {"first": weights(16, 8, 3, 3, deviation=0.1), "second": weights(16, 16, 3, 3, seed=1, deviation=0.1)}
    source = saved(parse(text, b=weights(16, deviation=0.3), **arrays), tmp_path / "model.onnx")
    pictures = np.random.default_rng(0).uniform(-1, 1, (9, 1, 8, 12, 12)).astype(np.float32)
    mix = ["--set", "first=q8", "--set", "second=q8", "--activations", activations, *calibrated(source, pictures[1:])]
    export_as_previewed(source, tmp_path / "q8.onnx", *mix)
    onnx.checker.check_model(tmp_path / "q8.onnx", full_check=True)
    kernels = kernels_of(tmp_path / "q8.onnx")
    assert (kernels["QLinearConv"], kernels["QLinearAdd"], kernels["Conv"]) == (2, 1, 0)
    assert relative_errors(source, tmp_path / "q8.onnx", {"x": pictures[0]})[0] < 0.02
    assert max(np.abs(codes).max() for codes in codes_of(tmp_path / "q8.onnx")) == 64
    if activations == "static":
        graph = onnx.load(tmp_path / "q8.onnx").graph
        zeros = {node.input[2] for node in graph.node if node.op_type.endswith("uantizeLinear")}
        stored = [onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer if tensor.name in zeros]
        assert all(values.dtype == np.int8 and not values.any() for values in stored)
        assert {node.domain for node in graph.node} == {""}


def test_static_scales_need_a_calibration(tmp_path):
    assert "Add --calibrate" in refusal("plan", write_mlp(tmp_path), "--preset", "q8", "--activations", "static")


def test_a_plan_keeps_its_activations(tmp_path):
    source, plan = write_mlp(tmp_path), tmp_path / "plan.json"
    usual = tierscope("plan", source, "--preset", "q8", "-o", plan)
    made = tierscope("plan", source, "--preset", "q8", "--activations", "INT8", "-o", plan)
    assert tierscope("plan", source, "--plan", plan)["bytes"] == made["bytes"] != usual["bytes"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("preset", ["fp16", "q4f16"])
def test_what_would_overflow_fp16_stays_in_fp32(tmp_path, preset):
    text = """g (float[N,64] x) => (float[N,64] y) {
        calm = MatMul(x, a)  huge = Gemm(calm, b, c)  r = Relu(huge)  back = MatMul(r, d)  y = MatMul(back, e) }"""
    sizes = {"a": 10, "b": 300, "d": 1e-4, "e": 0.1}
    arrays = {name: weights(64, 64, seed=ord(name), deviation=size) for name, size in sizes.items()}
    source = saved(parse(text, c=weights(64), **arrays), tmp_path / "model.onnx")
    report = tierscope("export", source, "--preset", preset, *calibrated(source, ROWS), "-o", tmp_path / "safe.onnx")
    assert "In the calibration huge and r came near to overflowing" in " ".join(report["notes"])
    inferred = onnx.shape_inference.infer_shapes(onnx.load(tmp_path / "safe.onnx")).graph
    layers = [node for node in inferred.node if node.op_type in ("MatMul", "Gemm", "MatMulNBits")]
    assert [node.output[0].endswith("_fp16") for node in layers] == [True, False, False, True]
    if preset == "fp16":
        # ONNX's own evaluator computes in fp16, as a GPU does.
        tierscope("export", source, "--preset", preset, "-o", tmp_path / "plain.onnx")
        errors = [
            relative_errors(source, tmp_path / name, {"x": ROWS[0]}, ReferenceEvaluator)[0]
            for name in ("safe.onnx", "plain.onnx")
        ]
        assert errors[0] < 0.01
        assert not np.isfinite(errors[1])


@pytest.mark.parametrize(
    ("device", "calibrates", "is_integer"),
    [("any", False, False), ("any", True, False), ("cpu", False, True), ("wasm", True, True), ("webgpu", True, False)],
)
def test_the_device_chooses_the_kernels_and_none_is_the_slow_fused_one(tmp_path, device, calibrates, is_integer):
    source = write_mlp(tmp_path, opset=18)
    calibration = calibrated(source, ROWS) if calibrates else []
    tierscope("export", source, "--preset", "q8", "--runs-on", device, *calibration, "-o", tmp_path / "q.onnx")
    kernels = kernels_of(tmp_path / "q.onnx")
    assert (kernels["MatMulNBits"], kernels["DynamicQuantizeMatMul"]) == (0, 2 * is_integer)


def test_a_fit_for_integer_kernels_counts_their_rounding_and_spends_nothing_on_floats(tmp_path):
    source = write_mlp(tmp_path)
    calibration = (*calibrated(source, ROWS), "--runs-on", "cpu")
    report = tierscope("export", source, "--fit", "100%", *calibration, "-o", tmp_path / "q.onnx")
    assert {by_id(report)[name]["tier"] for name in ("first", "second")} == {"q8"}
    cells = [by_id(tierscope("inspect", source, *calibration))[name]["tiers"]["q8"] for name in ("first", "second")]
    expected = np.sqrt(sum(cell["output_error"] ** 2 + cell["input_rounding_error"] ** 2 for cell in cells))
    assert relative_errors(source, tmp_path / "q.onnx", {"x": ROWS[0]})[0] == pytest.approx(expected, rel=0.25)


def test_fp16_arithmetic_is_a_default_only_for_a_gpu_and_with_a_calibration(tmp_path):
    source = write_mlp(tmp_path)
    calibration, gpu = calibrated(source, ROWS), ("--runs-on", "webgpu")
    presets = [tierscope("plan", source, *words)["preset"] for words in ((), gpu, calibration, gpu + calibration)]
    assert presets == ["q4", "q4", "q4", "q4f16"]


@pytest.mark.parametrize("activations", ["int8", "static"])
def test_a_faint_channel_keeps_its_bias(tmp_path, activations):
    kernel, bias = weights(32, 16, 3, 3, deviation=0.1), weights(32, deviation=0.1)
    kernel[3] *= 1e-6
    bias[3] = 2.5
    text = """g (float[1,3,16,16] x) => (float[1,32,12,12] y) {
        a = Conv(x, first)  b = Relu(a)  c = Conv(b, kernel, bias)  d = Relu(c)  y = Conv(d, last) }"""
    others = {"first": weights(16, 3, 3, 3, deviation=0.3), "last": weights(32, 32, 1, 1, deviation=0.2)}
    source = saved(parse(text, kernel=kernel, bias=bias, **others), tmp_path / "model.onnx")
    samples = np.random.default_rng(0).random((8, 1, 3, 16, 16), np.float32)
    mix = ["--preset", "q8", "--activations", activations, *calibrated(source, samples)]
    export_as_previewed(source, tmp_path / "q.onnx", *mix)
    assert kernels_of(tmp_path / "q.onnx")["QLinearConv"] >= 1
    assert relative_errors(source, tmp_path / "q.onnx", {"x": samples[0]})[0] < 0.03


@pytest.mark.parametrize("operator", ["Conv", "MatMul"])
@pytest.mark.parametrize("mix", [("--preset", "q8"), ("--preset", "q4f16"), ("--fit", "95%")])
def test_a_spectrogram_in_the_graph_stays_in_floats(tmp_path, operator, mix):
    angles = np.outer(np.arange(129), np.arange(256)) * 2 * np.pi / 256
    basis = np.float32(np.concatenate([np.cos(angles), -np.sin(angles)]) * np.hamming(256))
    filters = np.float32(np.maximum(0, 1 - abs(np.arange(258)[:, None] - np.linspace(3, 254, 40)) / 7))
    first = "p = MatMul(x, basis)" if operator == "MatMul" else "c = Conv(x, basis)  p = Transpose<perm=[0,2,1]>(c)"
    text = f"""g (float[1,1,256] x) => (float[1,1,512] y) {{ {first}
        s = Mul(p, p)  bands = MatMul(s, filters)  features = Log(bands)  y = MatMul(features, learnt) }}"""
    basis = basis.T if operator == "MatMul" else basis[:, None]
    source = saved(parse(text, basis=basis, filters=filters, learnt=weights(40, 512)), tmp_path / "model.onnx")
    tiers = by_id(tierscope("export", source, *mix, "-o", tmp_path / "q.onnx"))
    assert [tiers[name]["tier"] == "fp32" for name in ("basis", "filters", "learnt")] == [True, True, False]
    tone = np.float32(np.sin(0.3 * np.arange(256)))[None, None]
    assert relative_errors(source, tmp_path / "q.onnx", {"x": tone})[0] < 0.15


@pytest.mark.parametrize("opset", [11, 18])
def test_a_few_outlying_inputs_are_multiplied_apart_and_the_file_opens_again(tmp_path, opset):
    source, output, feeds = write_mlp(tmp_path, opset, gain=100, outliers=3), tmp_path / "q8.onnx", {"x": ROWS[3]}
    export_as_previewed(source, output, "--preset", "q8", "--runs-on", "cpu", *calibrated(source, ROWS[:3]))
    onnx.checker.check_model(output, full_check=True)
    assert (kernels_of(output)["DynamicQuantizeMatMul"], kernels_of(output)["Gather"]) == (2, 1)
    tierscope("export", source, "--preset", "q8", "--runs-on", "cpu", "-o", tmp_path / "blind.onnx")
    assert relative_errors(source, output, feeds)[0] < 0.5 * relative_errors(source, tmp_path / "blind.onnx", feeds)[0]
    tierscope("export", output, "--set", "*=fp32", "-o", tmp_path / "again.onnx")
    assert relative_errors(output, tmp_path / "again.onnx", feeds)[0] < 0.02
    assert tierscope("compare", source, output)["missing"] == []
