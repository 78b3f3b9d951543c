"""Models that are quantised already. ONNX Runtime decodes each, and Tierscope must find the same weights."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from checks import by_id, export_as_previewed
from gguf_models import weights
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_models import parse, saved, session, zoo
from onnxruntime import quantization
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

from support.programs import settings, tierscope

RANDOM = np.random.default_rng(0)
K, N = 70, 24
PRODUCT = f"g (float[{K},{K}] x) => (float[{K},{N}] y)"
EYE = {"x": np.eye(K, dtype=np.float32)}


def octets(*shape, dtype=np.uint8):
    return RANDOM.integers(0, 256, shape, np.uint8).view(dtype)


def scales(*shape):
    return RANDOM.uniform(0.001, 0.01, shape).astype(np.float32)


def check_logical(model, folder, feeds, kind, stored, runner=None):
    """The graph's output is its one weight. Stored as fp32, that must come out the same from plain nodes."""
    source = saved(model, folder / "in.onnx")
    (expected,) = (runner or session(source)).run(None, feeds)
    tensors = tierscope("inspect", source, "--exact")["tensors"]
    (tensor,) = [each for each in tensors if each["weights"] == expected.size]
    assert (tensor["name"], tensor["type"], tensor["bytes"]) == ("w", kind, stored)
    assert tensor["bpw"] == pytest.approx(8 * stored / expected.size)

    export_as_previewed(source, folder / "plain.onnx", "--set", "w=fp32")
    onnx.checker.check_model(folder / "plain.onnx", full_check=True)
    plain = onnx.load(folder / "plain.onnx").graph
    assert {node.op_type for node in plain.node} <= {"MatMul", "Gather", "Transpose", "Identity", "Add", "Conv"}
    assert len(plain.initializer) == len(tensors)
    (decoded,) = session(folder / "plain.onnx").run(None, feeds)
    np.testing.assert_allclose(decoded, expected, rtol=1e-5, atol=1e-6)

    export_as_previewed(source, folder / "nvfp4.onnx", "--set", "w=nvfp4")
    (again,) = session(folder / "nvfp4.onnx").run(None, feeds)
    assert np.mean((again - decoded) ** 2) == pytest.approx(tensor["tiers"]["nvfp4"]["mse"], rel=1e-3)
    return source


def size_of(arrays):
    return sum(len(numpy_helper.from_array(np.asarray(values)).raw_data) for values in arrays.values())


@pytest.mark.parametrize(
    ("bits", "block", "zeros", "kind"),
    [
        (4, 32, None, "q4"),
        (4, 16, "packed", "q4z"),
        (4, 32, "float", "q4z"),
        (4, 32, "groups", "uint4 in blocks"),
        (8, 64, "packed", "uint8 in blocks"),
        (2, 16, "packed", "uint2 in blocks"),
        (2, 128, None, "uint2 in blocks"),
    ],
)
def test_matmul_nbits(tmp_path, bits, block, zeros, kind):
    blocks = -(-K // block)
    arrays = {
        "w": octets(N, blocks, block * bits // 8),
        "s": scales(N * blocks) * RANDOM.choice(np.float32([-1, 1]), N * blocks),
    }
    if zeros in ("packed", "float"):
        arrays["z"] = scales(N, blocks) * 1000 if zeros == "float" else octets(N, -(-blocks * bits // 8))
    if zeros == "groups":
        arrays["g"] = np.int32(RANDOM.permutation(K) // block)
    inputs = ", ".join(arrays).replace(", g", ", , g")
    node = f"y = com.microsoft.MatMulNBits<K={K}, N={N}, bits={bits}, block_size={block}>(x, {inputs})"
    source = check_logical(parse(f"{PRODUCT} {{ {node} }}", **arrays), tmp_path, EYE, kind, size_of(arrays))
    assert tierscope("plan", source, "--preset", "fp32")["runtime"]["needs"][0]["version"] == (
        "1.21" if bits == 4 else "1.24"
    )


def test_matmul_nbits_with_a_bias_and_scales_from_one_number(tmp_path):
    arrays = {"w": octets(N, 3, 16), "s": scales()}
    nodes = f"""shape = Constant<value = int64[2] {{{N}, 3}}>()  all = Expand(s, shape)
        y = com.microsoft.MatMulNBits<K={K}, N={N}, bits=4, block_size=32>(x, w, all, , , bias)"""
    check_logical(parse(f"{PRODUCT} {{ {nodes} }}", **arrays, bias=weights(N)), tmp_path, EYE, "q4", size_of(arrays))


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize(("dtype", "bits"), [(ml_dtypes.int4, 4), (ml_dtypes.uint4, 4), (np.uint8, 4), (np.uint8, 8)])
def test_gather_block_quantized(tmp_path, dtype, bits, zeros):
    def codes(columns):
        packed = dtype is np.uint8
        return octets(N, -(-columns * bits // 8)) if packed else RANDOM.integers(0, 16, (N, columns)).astype(dtype)

    arrays = {"w": codes(96), "s": scales(N, 3)} | ({"z": codes(3)} if zeros else {})
    text = f"""g (int64[{N}] i) => (float[{N},96] y) {{
        y = com.microsoft.GatherBlockQuantized<block_size=32, bits={bits}>(w, i, {", ".join(list(arrays)[1:])}) }}"""
    kind = "int4" if dtype is ml_dtypes.int4 else f"uint{bits}"
    source = check_logical(
        parse(text, 21, 10, **arrays), tmp_path, {"i": np.arange(N)}, f"{kind} in blocks", size_of(arrays)
    )
    page_needs = [
        tierscope("plan", source, *mix)["runtime"]["needs"][1] for mix in (["--preset", "fp32"], ["--set", "w=q4"])
    ]
    assert [(need["version"], need["why"]) for need in page_needs] == [(None, "GatherBlockQuantized"), ("3.8", None)]


@pytest.mark.parametrize(
    ("dtype", "attributes", "shape", "zeros", "kind"),
    [
        (np.uint8, "", (), True, "uint8 per tensor"),
        (np.int8, "<axis=1>", (N,), False, "q8"),
        (np.int8, "<axis=-1>", (N,), True, "int8 per channel"),
        (np.uint8, "<axis=0>", (K,), True, "uint8 per channel"),
        (np.int16, "", (), True, "int16 per tensor"),
        (ml_dtypes.int4, "<axis=0, block_size=32>", (3, N), True, "int4 in blocks"),
        (ml_dtypes.uint4, "<axis=1, block_size=16>", (K, 2), False, "uint4 in blocks"),
        (ml_dtypes.int2, "<axis=1>", (N,), False, "int2 per channel"),
        (ml_dtypes.float8_e4m3fn, "", (), False, "fp8e4m3fn per tensor"),
        (ml_dtypes.float8_e4m3fnuz, "", (), False, "fp8e4m3fnuz per tensor"),
        (ml_dtypes.float8_e5m2, "", (), False, "fp8e5m2 per tensor"),
        (ml_dtypes.float8_e5m2fnuz, "", (), False, "fp8e5m2fnuz per tensor"),
        (ml_dtypes.float4_e2m1fn, "<axis=0, block_size=16>", (5, N), False, "fp4e2m1 in blocks"),
    ],
)
@pytest.mark.parametrize("typed", [False, True])
def test_dequantize_linear(tmp_path, dtype, attributes, shape, zeros, kind, typed):
    def codes(*size):
        floats = RANDOM.normal(size=size) * 2.0 ** RANDOM.integers(-10, 2, size)
        return np.asarray(floats if kind.startswith("fp") else RANDOM.integers(-300, 300, size)).astype(dtype)

    arrays = {"w": codes(K, N), "s": scales(*shape)} | ({"z": codes(*shape)} if zeros else {})
    model = parse(
        f"{PRODUCT} {{ d = DequantizeLinear{attributes}({', '.join(arrays)})  y = MatMul(x, d) }}", 25, 13, **arrays
    )
    if typed:
        model.graph.initializer[0].CopyFrom(
            helper.make_tensor("w", model.graph.initializer[0].data_type, [K, N], arrays["w"])
        )
    # No CPU kernel reads FP4.
    check_logical(model, tmp_path, EYE, kind, size_of(arrays), ReferenceEvaluator(model) if "fp4" in kind else None)


@pytest.mark.parametrize(("code_book", "kind"), [(0, "bnb fp4 in blocks"), (1, "nf4 in blocks")])
def test_bnb4(tmp_path, code_book, kind):
    original = saved(parse(f"{PRODUCT} {{ y = MatMul(x, w) }}", w=weights(K, N)), tmp_path / "float.onnx")
    quantiser = MatMulBnb4Quantizer(onnx.load(original), code_book, 64)
    quantiser.process()
    model = quantiser.model.model
    theirs = saved(model, tmp_path / "theirs.onnx")
    ((name, compared),) = by_id(tierscope("compare", original, theirs)).items()
    assert (name, compared["type"]) == ("w", kind)
    assert compared["mse"] == pytest.approx(np.mean((session(theirs).run(None, EYE)[0] - weights(K, N)) ** 2), rel=1e-4)
    model.graph.initializer[0].name = model.graph.node[0].input[1] = "w"
    check_logical(model, tmp_path, EYE, kind, K * N // 2 + 4 * -(-K * N // 64))


INTEGER_PRODUCT = """xq, xs, xz = DynamicQuantizeLinear(x)  sums = MatMulInteger(xq, w, xz, z)
    wide = Cast<to=1>(sums)  both = Mul(xs, s)  y = Mul(wide, both)"""


@pytest.mark.parametrize(
    ("nodes", "shape"),
    [(INTEGER_PRODUCT, ()), (INTEGER_PRODUCT, (N,)), ("y = com.microsoft.DynamicQuantizeMatMul(x, w, s, z)", (N,))],
)
def test_integer_products_whose_names_tell_nothing(tmp_path, nodes, shape):
    arrays = {"w": octets(K, N), "s": scales(*shape), "z": octets(*shape)}
    kind = "uint8 per channel" if shape else "uint8 per tensor"
    check_logical(parse(f"{PRODUCT} {{ {nodes} }}", **arrays), tmp_path, EYE, kind, size_of(arrays))


def test_integer_convolution_with_a_rounded_bias(tmp_path):
    arrays = {"w": octets(N, 8, 3), "s": scales(), "z": octets()}
    text = f"""g (float[24,8,3] x) => (float[24,{N},1] y) {{
        xq, xs, xz = DynamicQuantizeLinear(x)  both = Mul(xs, s)  sums = ConvInteger<kernel_shape=[3]>(xq, w, xz, z)
        ratio = Div(bias, both)  whole = Floor(ratio)  integer = Cast<to=6>(whole)  column = Reshape(integer, shape)
        biased = Add(sums, column)  wide = Cast<to=1>(biased)  y = Mul(wide, both) }}"""
    source = saved(parse(text, **arrays, bias=weights(N, deviation=1), shape=[1, -1, 1]), tmp_path / "in.onnx")
    report = export_as_previewed(source, tmp_path / "out.onnx", "--set", "w=fp32")
    assert set(by_id(report)) == {"w", "bias"}
    feeds = {"x": np.eye(24, dtype=np.float32).reshape(24, 8, 3)}
    np.testing.assert_allclose(
        *(session(path).run(None, feeds)[0] for path in (source, tmp_path / "out.onnx")), atol=1e-4
    )


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.left = [feeds]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize("method", ["dynamic", "QDQ", "QOperator"])
def test_what_onnx_runtimes_quantisers_write(tmp_path, method):
    values = {"table": weights(100, 64), "w": weights(64, 48), "dense": weights(32, 48), "kernel": weights(16, 8, 3, 3)}
    text = """g (int64[9] i, float[2,8,6,6] image) => (float[9,32] y, float[9,100] logits, float[2,16,4,4] z) {
        row = Gather(table, i)  picked = Tanh(row)  h = MatMul(picked, w)  y = Gemm<transB=1>(h, dense, bias)
        head = Transpose(table)  logits = MatMul(picked, head)  z = Conv(image, kernel, shift) }"""
    source = saved(parse(text, **values, bias=weights(32) / 50, shift=weights(16)), tmp_path / "float.onnx")
    feeds, theirs = {"i": np.arange(9), "image": weights(2, 8, 6, 6, deviation=1)}, tmp_path / "theirs.onnx"
    if method == "dynamic":
        quantization.quantize_dynamic(source, theirs, weight_type=quantization.QuantType.QUInt8)
    else:
        unsigned = {"activation_type": quantization.QuantType.QUInt8, "weight_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(source, theirs, Samples(feeds), quantization.QuantFormat[method], **unsigned)
    compared = by_id(tierscope("compare", source, theirs))
    found = [name for name in values if "int8" in compared[name]["type"]]
    assert found == list(values)
    assert all(0.005 < compared[name]["relative_error"] < 0.03 and compared[name]["bpw"] < 8.1 for name in found)

    expected = session(theirs).run(None, feeds)
    for tier in ("q8", "q4z"):
        mix = settings({f"{name}*": tier for name in found})
        tierscope("export", theirs, *mix, "-o", tmp_path / f"{tier}.onnx")
        onnx.checker.check_model(tmp_path / f"{tier}.onnx", full_check=True)
        for before, after in zip(expected, session(tmp_path / f"{tier}.onnx").run(None, feeds), strict=True):
            assert np.linalg.norm(after - before) / np.linalg.norm(before) < (0.04 if tier == "q8" else 0.2)


@pytest.mark.parametrize(("opset", "compute"), [(9, "fp32"), (17, "fp32"), (17, "fp16")])
@pytest.mark.parametrize("tier", ["fp16", "q8", "q4", "q4z", "nvfp4", "ternary"])
def test_our_exports_show_their_weights_and_can_be_planned_again(tmp_path, tier, opset, compute):
    probes = zoo()
    source, first, second = probes.save(tmp_path / "zoo.onnx", opset), tmp_path / "1.onnx", tmp_path / "2.onnx"
    planned = by_id(tierscope("export", source, "--set", f"*={tier}", "--compute", compute, "-o", first))
    tensors = {tensor["label"]: tensor for tensor in tierscope("inspect", first, "--exact")["tensors"]}
    assert {name: (tensors[name]["type"], tensors[name]["weights"], tensors[name]["bytes"]) for name in planned} == {
        name: (tier, probes.values[name].size, tensor["bytes"]) for name, tensor in planned.items()
    }
    others = [tensor for name, tensor in tensors.items() if name not in planned]
    assert all(tensor["weights"] == 1 or tensor["type"] == "int64" for tensor in others)

    export_as_previewed(first, tmp_path / "copy.onnx", "--set", f"*={tier}")
    assert (tmp_path / "copy.onnx").read_bytes() == first.read_bytes()

    # Some change, and the rest stay as they are beside them.
    tiers = dict(zip(list(planned)[opset % 2 :: 2], ["q4z", "nvfp4", "ternary"] * 3, strict=False))
    report = export_as_previewed(first, second, *settings({tensors[name]["id"]: new for name, new in tiers.items()}))
    onnx.checker.check_model(second, full_check=True)
    assert report["bytes"] < sum(tensor["bytes"] for tensor in report["tensors"]) + 27_000
    for (name, before), (_, after) in zip(probes.decode(first), probes.decode(second), strict=True):
        expected = tensors[name]["tiers"][tiers.get(name, tier)]["mse"]
        assert np.mean((after - before) ** 2) == pytest.approx(
            expected, rel=0.01, abs=1e-9 if compute == "fp16" else 1e-10
        ), name


def test_a_q4_export_takes_fp16_compute_without_being_quantised_again(tmp_path):
    source = saved(
        parse(f"{PRODUCT} {{ h = MatMul(x, w)  y = Add(h, b) }}", w=weights(K, N), b=weights(N)),
        tmp_path / "model.onnx",
    )
    tierscope("export", source, "--preset", "q4", "--activations", "packed")
    for start in (source, tmp_path / "model_q4.onnx"):
        tierscope("export", start, "--preset", "q4f16", "-o", tmp_path / f"from_{start.name}")
    direct, later = (onnx.load(tmp_path / f"from_{name}.onnx").graph for name in ("model", "model_q4"))
    assert [node.op_type for node in later.node] == [node.op_type for node in direct.node]
    assert list(later.initializer) == list(direct.initializer)


@pytest.mark.parametrize(
    "nodes",
    [
        "a = DequantizeLinear(w, s)  b = DequantizeLinear(w, other)  d = Add(a, b)",
        "a = DequantizeLinear(w, s)  top = ReduceMax(w)  b = Cast<to=1>(top)  d = Add(a, b)",
        "a = Cast<to=1>(w)  d = Mul(a, floats)",
    ],
    ids=["two scales", "codes read as they are", "a mask"],
)
def test_codes_that_are_no_single_weight_stay_as_they_are(tmp_path, nodes):
    arrays = {"w": octets(K, N), "s": scales(), "other": scales(), "floats": weights(K, N)}
    source = saved(parse(f"{PRODUCT} {{ {nodes}  y = MatMul(x, d) }}", **arrays), tmp_path / "in.onnx")
    assert by_id(export_as_previewed(source, tmp_path / "out.onnx", "--preset", "q4f16"))["w"]["tier"] == "uint8"
    assert onnx.load(tmp_path / "out.onnx").graph.initializer[0] == onnx.load(source).graph.initializer[0]


def test_a_float_weight_before_quantize_linear_is_still_32_bits(tmp_path):
    nodes = "q = QuantizeLinear(w, s, z)  d = DequantizeLinear(q, s, z)  y = MatMul(x, d)"
    model = parse(f"{PRODUCT} {{ {nodes} }}", w=weights(K, N), s=np.float32(0.001), z=np.int8(0))
    source = saved(model, tmp_path / "in.onnx")
    assert by_id(tierscope("inspect", source))["w"]["bpw"] == 32
    report = export_as_previewed(source, tmp_path / "out.onnx", "--preset", "q8", "--compute", "fp16")
    assert [tensor["tier"] for tensor in report["tensors"]] == ["q8", "fp32", "int8"]
    np.testing.assert_allclose(
        *(session(tmp_path / name).run(None, EYE)[0] for name in ("in.onnx", "out.onnx")), atol=0.0021
    )


def test_the_models_own_scaling_is_no_part_of_the_weight(tmp_path):
    text = "g (int64[50] i) => (float[50,64] y) { picked = Gather(w, i)  y = Mul(picked, factor) }"
    source = saved(parse(text, w=weights(50, 64), factor=np.float32(8)), tmp_path / "in.onnx")
    tierscope("export", source, "--preset", "q8", "-o", tmp_path / "out.onnx")
    compared = by_id(tierscope("compare", source, tmp_path / "out.onnx"))
    assert compared["w"]["relative_error"] < 0.01
    assert compared["factor"]["mse"] == 0
