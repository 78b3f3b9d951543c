"""Weights of operators that take integers on both sides get other tiers."""

import numpy as np
import onnx
import pytest
from calibration_files import mean_squares
from checks import by_id, export_as_previewed
from gguf_models import weights
from onnx_models import parse, relative_errors, saved

from support.programs import tierscope

pytestmark = pytest.mark.usefixtures("this_python")

RANDOM = np.random.default_rng(0)
ROUNDED = "q = QuantizeLinear(x, xs, xz)"
BACK = "y = DequantizeLinear(r, ys, yz)"
# The nodes, and the shapes of the input, the weight and the output
CASES = {
    "QLinearMatMul": (
        f"{ROUNDED} r = QLinearMatMul(q, xs, xz, w, ws, wz, ys, yz) {BACK}",
        (1, 6, 64),
        (64, 96),
        "1,6,96",
    ),
    "QLinearConv": (
        f"{ROUNDED} r = QLinearConv<pads=[1,1,1,1]>(q, xs, xz, w, ws, wz, ys, yz, b) {BACK}",
        (1, 8, 5, 5),
        (96, 8, 3, 3),
        "1,96,5,5",
    ),
    "QGemm": (
        f"{ROUNDED} r = com.microsoft.QGemm<transB=1, alpha=0.5>(q, xs, xz, w, ws, wz, b, ys, yz) {BACK}",
        (6, 64),
        (96, 64),
        "6,96",
    ),
    "QGemm to floats": (f"{ROUNDED} y = com.microsoft.QGemm(q, xs, xz, w, ws, wz, b)", (6, 64), (64, 96), "6,96"),
    "MatMulIntegerToFloat": (
        f"{ROUNDED} y = com.microsoft.MatMulIntegerToFloat(q, w, xs, ws, xz, wz, f)",
        (6, 64),
        (64, 96),
        "6,96",
    ),
    "QAttention": (
        "q, s, z = DynamicQuantizeLinear(x)  y = com.microsoft.QAttention<num_heads=2>(q, w, f, s, ws, mask, z, wz)",
        (1, 6, 32),
        (32, 96),
        "1,6,32",
    ),
}


def write_case(folder, name, other_nodes=None):
    nodes, given, shape, result = CASES[name]
    nodes = other_nodes or nodes
    arrays = {"w": RANDOM.integers(-60, 60, shape, np.int8), "ws": np.float32(RANDOM.uniform(1e-3, 4e-3, 96))}
    arrays |= {"wz": np.zeros(96, np.int8), "xs": np.float32(0.03), "xz": np.uint8(120), "ys": np.float32(0.03)}
    arrays |= {"yz": np.uint8(130), "b": RANDOM.integers(-9000, 9000, 96, np.int32), "f": weights(96, deviation=0.5)}
    arrays |= {"mask": np.array([4], np.int32)}
    used = {
        key: values for key, values in arrays.items() if f" {key}," in nodes.replace("(", " ") or f" {key})" in nodes
    }
    model = parse(f"g (float{list(given)} x) => (float[{result}] y) {{ {nodes} }}", **used)
    return saved(model, folder / "model.onnx"), {"x": weights(*given, deviation=1).clip(-3, 3)}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("tier", "most"), [("fp32", 0.025), ("q8", 0.03), ("q4z", 0.2)])
def test_the_layer_gives_what_it_gave(tmp_path, name, tier, most):
    source, feeds = write_case(tmp_path, name)
    assert by_id(tierscope("inspect", source))["w"]["type"] == "int8 per channel"
    export_as_previewed(source, tmp_path / "new.onnx", "--set", f"w={tier}")
    onnx.checker.check_model(tmp_path / "new.onnx")
    assert name.split()[0] not in {node.op_type for node in onnx.load(tmp_path / "new.onnx").graph.node}
    assert relative_errors(source, tmp_path / "new.onnx", feeds)[0] < most


@pytest.mark.parametrize("name", ["QLinearConv", "QGemm"])
@pytest.mark.parametrize("is_in_pairs", [False, True])
def test_the_runtime_does_not_round_a_float_layer_again(tmp_path, name, is_in_pairs):
    """It would use all 8 bits, whose products saturate on AVX2 without VNNI."""
    source, feeds = write_case(tmp_path, name)
    if is_in_pairs:
        layer = "Conv<pads=[1,1,1,1]>" if name == "QLinearConv" else "Gemm<transB=1>"
        nodes = (
            f"{ROUNDED} d = DequantizeLinear(q, xs, xz) v = DequantizeLinear<axis=0>(w, ws, wz) c = {layer}(d, v, f)"
        )
        source, feeds = write_case(tmp_path, name, f"{nodes} r = QuantizeLinear(c, ys, yz) {BACK}")
    tierscope("export", source, "--set", "*w=fp32", "-o", tmp_path / "new.onnx")
    assert relative_errors(source, tmp_path / "new.onnx", feeds)[0] < 0.003


def test_a_calibration_sees_values_and_not_their_codes(tmp_path):
    source, feeds = write_case(tmp_path, "QLinearMatMul")
    np.save(tmp_path / "x.npy", feeds["x"])
    tierscope("calibrate", source, "--inputs", tmp_path, "-o", tmp_path / "c")
    [squares] = mean_squares(tmp_path / "c").values()
    assert squares.ravel() == pytest.approx((feeds["x"][0] ** 2).mean(axis=0), rel=0.1)
