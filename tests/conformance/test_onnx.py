import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from checks import by_id, check_figures, export_as_previewed, random_tiers, refusal
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_models import Probes, branches, session, zoo

from support.programs import CLI, run, settings, tierscope

TIERS = ["fp16", "q8", "q4", "q4z", "nvfp4", "ternary"]


def check_export(probes, source, output, tiers, *encoding):
    cells = by_id(tierscope("inspect", source, "--exact", *encoding))
    report = by_id(export_as_previewed(source, output, *settings(tiers), *encoding))
    onnx.checker.check_model(output, full_check=True)
    for name, values in probes.decode(output):
        assert report[name]["tier"] == tiers.get(name, report[name]["tier"])
        cell = cells[name]["tiers"][report[name]["tier"]]
        assert report[name]["bytes"] == cell["bytes"]
        check_figures(cell, probes.values[name].astype(np.float64), values, name)
    payloads = sum(tensor["bytes"] for tensor in report.values())
    assert payloads < output.stat().st_size < payloads + 22_000


@pytest.mark.parametrize("opset", [9, 11, 13, 21])
@pytest.mark.parametrize(("tier", "device"), [*((tier, "any") for tier in TIERS), ("q4", "gpu"), ("q4z", "gpu")])
def test_every_tier_runs_in_every_position(tmp_path, tier, device, opset):
    probes = zoo()
    source = probes.save(tmp_path / "zoo.onnx", opset, {9: 3, 21: 10}.get(opset, 7))
    check_export(probes, source, tmp_path / "out.onnx", dict.fromkeys(probes.values, tier), "--runs-on", device)
    assert onnx.load(tmp_path / "out.onnx").opset_import[0].version == opset


@pytest.mark.parametrize("seed", range(20))
def test_random_plans_are_as_previewed_and_as_measured(tmp_path, seed):
    probes = zoo(np.float16 if seed % 4 == 3 else np.float32)
    external = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0} if seed % 3 == 0 else {}
    source = probes.save(tmp_path / "zoo.onnx", 11 if seed % 7 < 3 else 17, **external)
    encoding = ["--block-size", 16 << seed % 5, "--compute", "fp16" if seed % 4 == 1 else "fp32"]
    tiers = random_tiers(tierscope("inspect", source), seed)
    check_export(probes, source, tmp_path / "out.onnx", tiers, *encoding)


@pytest.mark.parametrize("tier", ["fp16", "q8", "q4"])
def test_transposed_weights_larger_than_a_tile(tmp_path, tier):
    probes = Probes()
    probes.product("wide", 1030, 2501)
    check_export(probes, probes.save(tmp_path / "wide.onnx"), tmp_path / "out.onnx", {"wide": tier})


def test_encodings_are_the_documented_ones(tmp_path):
    def operators(opset, tier, *options):
        probes = Probes()
        probes.product("w", 64, 64)
        source = probes.save(tmp_path / "in.onnx", opset)
        tierscope("export", source, "--set", f"w={tier}", *options, "-o", tmp_path / "out.onnx", "--force")
        cell = tierscope("inspect", source, *options)["tensors"][0]["tiers"][tier]
        return (
            [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node],
            cell["bpw"],
            cell["expands_at_load"],
        )

    packed = "--activations", "packed"
    assert operators(11, "q8", *packed) == operators(13, "q8") == (["Cast", "Mul", "MatMul"], 8.5, True)
    for device in ("any", "cpu"):
        expanded, _, expands = operators(13, "q4", "--runs-on", device)
        assert (expanded[-1], expands) == ("MatMul", True)
    assert operators(13, "q8", *packed) == (["DequantizeLinear", "MatMul"], 8.625, False)
    assert operators(11, "q4", *packed) == (["Cast", "MatMulNBits"], 4.5, False)
    assert operators(11, "q4z", "--runs-on", "webgpu") == (["Cast", "MatMulNBits"], 4.625, False)


def test_a_tied_q8_head_has_what_older_runtimes_need(tmp_path):
    tierscope(
        "export",
        zoo().save(tmp_path / "zoo.onnx"),
        "--set",
        "tied=q8",
        "--activations",
        "packed",
        "-o",
        tmp_path / "out.onnx",
    )
    nodes = {node.op_type: node for node in onnx.load(tmp_path / "out.onnx").graph.node}
    assert len(nodes["DequantizeLinear"].input) == 3
    assert nodes["Transpose"].attribute[0].ints == [1, 0]


@pytest.mark.parametrize("compute", ["fp32", "fp16"])
def test_weights_in_bodies(tmp_path, compute):
    probes = branches()
    source = probes.save(tmp_path / "if.onnx")
    tiers = {"w": "q4", "w#2": "ternary", "outer": "q8"}
    cells = by_id(tierscope("inspect", source, "--compute", compute))
    export_as_previewed(source, tmp_path / "out.onnx", *settings(tiers), "--compute", compute)
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    for condition, own in ((False, "w"), (True, "w#2")):
        probes.feeds["input1"] = np.array(condition)
        ((_, both),) = probes.decode(tmp_path / "out.onnx")
        for name, values in ((own, both[:, :32]), ("outer", both[:, 32:])):
            check_figures(cells[name]["tiers"][tiers[name]], probes.values[name], values, name)


@pytest.mark.parametrize("compute", ["fp32", "fp16"])
def test_nvfp4_keeps_small_weights_as_well_as_large_ones(tmp_path, compute):
    def errors(deviation):
        probes = Probes(deviation=deviation)
        probes.product("product", 256, 64)
        probes.lookup(probes.weight("table", 64, 256), 64)
        output = tmp_path / f"{deviation}.onnx"
        tierscope("export", probes.save(tmp_path / "in.onnx"), "--set", "*=nvfp4", "--compute", compute, "-o", output)
        return [
            np.linalg.norm(values.reshape(probes.values[name].shape) - probes.values[name])
            / np.linalg.norm(probes.values[name])
            for name, values in probes.decode(output)
        ]

    assert max(large := errors(1.0)) < 0.09
    assert errors(1e-4) == pytest.approx(large, rel=0.002)


def test_tensors_left_alone_are_copied_byte_for_byte(tmp_path):
    source = zoo().save(tmp_path / "zoo.onnx")
    model = onnx.load(source)
    # Fields newer than the protobuf classes that Tierscope is built with.
    model.graph.node[1].metadata_props.add(key="kept", value="yes")
    model.graph.initializer[1].metadata_props.add(key="kept", value="too")
    onnx.save(model, source)
    tierscope("export", source, "--set", "matmul=q4", "--activations", "packed", "-o", tmp_path / "out.onnx")
    after = onnx.load(tmp_path / "out.onnx").graph
    assert list(after.initializer)[:-2] == list(model.graph.initializer)[1:]
    assert list(after.node)[2:] == list(model.graph.node)[1:]


def test_fp16_compute_keeps_angles_masks_and_norms_in_fp32(tmp_path):
    script = """<ir_version: 8, opset_import: ["" : 17]> g (float[4,64] x, float[4,1] position) => (float[4,64] y) {
        h = MatMul(x, w)  angle = Mul(position, frequency)  cosine = Cos(angle)  turned = Mul(h, cosine)
        square = Mul(h, h)  mean = ReduceMean<axes=[-1]>(square)
        tiny = Constant<value = float {1e-12}>()  padded = Add(mean, tiny)  rms = Sqrt(padded)
        normed = Div(turned, rms)  masked = Add(normed, mask)  y = Softmax(masked) }"""
    model = onnx.parser.parse_model(script)
    random = np.random.default_rng(0)
    arrays = {
        "w": random.normal(0, 50, (64, 64)),
        "frequency": random.random(64),
        "mask": np.where(np.arange(64) < 9, -np.inf, 0),
    }
    model.graph.initializer.extend(
        numpy_helper.from_array(values.astype(np.float32), name) for name, values in arrays.items()
    )
    onnx.save(model, tmp_path / "in.onnx")
    report = export_as_previewed(tmp_path / "in.onnx", tmp_path / "out.onnx", "--preset", "fp16")
    assert {tensor["id"]: tensor["tier"] for tensor in report["tensors"]} == {
        "w": "fp16",
        "frequency": "fp32",
        "mask": "fp16",
    }
    assert any("WebGPU" in note for note in report["notes"])

    # The reference evaluator really computes in fp16, where ONNX Runtime's CPU kernels widen and hide overflow.
    feeds = {"x": random.normal(size=(4, 64)).astype(np.float32), "position": np.float32([[0], [10], [3000], [30000]])}
    expected, found = (ReferenceEvaluator(str(tmp_path / name)).run(None, feeds)[0] for name in ("in.onnx", "out.onnx"))
    np.testing.assert_allclose(found, expected, rtol=0.01)
    graph = onnx.shape_inference.infer_shapes(onnx.load(tmp_path / "out.onnx")).graph
    half = {info.name for info in graph.value_info if info.type.tensor_type.elem_type == TensorProto.FLOAT16}
    assert [node.op_type for node in graph.node if node.output[0] in half] == ["Cast", "MatMul"]


def write_sparse_chain(folder, layers, width):
    """A large model whose weights are a hole in a file."""
    size = width * width * 4
    with (folder / "data").open("wb") as file:
        file.truncate(layers * size)
    tensors = []
    for layer in range(layers):
        tensors.append(
            TensorProto(name=f"w{layer}", data_type=1, dims=[width, width], data_location=TensorProto.EXTERNAL)
        )
        for key, value in {"location": "data", "offset": layer * size, "length": size}.items():
            tensors[-1].external_data.add(key=key, value=str(value))
    nodes = [helper.make_node("MatMul", [f"x{at}", f"w{at}"], [f"x{at + 1}"]) for at in range(layers)]
    first, last = (helper.make_tensor_value_info(f"x{at}", 1, [1, width]) for at in (0, layers))
    graph = helper.make_graph(nodes, "chain", [first], [last], tensors)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), folder / "chain.onnx"
    )
    return folder / "chain.onnx"


def peak_megabytes(*words):
    return int(run("/usr/bin/time", "-f", "%M", CLI, *words).stderr.split()[-1]) / 1000


@pytest.mark.parametrize(("layers", "expands"), [(14, True), (15, False)])
def test_q4_stays_packed_where_floats_would_pass_a_gigabyte(tmp_path, layers, expands):
    report = tierscope("plan", write_sparse_chain(tmp_path, layers, 4096), "--preset", "q4")
    assert [part["bytes"] for part in report["memory"]] == [layers * 4096**2 * (4 if expands else 4.5 / 8)]
    assert any("4-bit weights expand at load" in note for note in report["notes"]) == expands


def test_large_single_file_is_never_loaded_whole(tmp_path):
    tierscope("export", write_sparse_chain(tmp_path, 23, 4096), "--set", "w0=q4", "-o", tmp_path / "single.onnx")
    assert (tmp_path / "single.onnx").stat().st_size > 1.48e9
    assert peak_megabytes("plan", tmp_path / "single.onnx") < 40
    assert peak_megabytes("export", tmp_path / "single.onnx", "--preset", "q8", "--threads", 2) < 100


def test_output_over_2_gib_goes_into_data_files(tmp_path):
    source, site = write_sparse_chain(tmp_path, 34, 4096), tmp_path / "site"
    (tmp_path / "config.json").write_text("{}")
    assert "use_external_data_format: 2" in tierscope("plan", source, "--set", "w0=q4")["load"]
    report = export_as_previewed(tmp_path, site, "--set", "w0=q4")
    name = "chain_quantized.onnx"
    assert [Path(file["path"]).name for file in report["files"]] == [name, f"{name}_data", f"{name}_data_1"]
    assert max(file["bytes"] for file in report["files"]) <= 0x7FE00000
    assert json.loads((site / "config.json").read_text()) == {
        "transformers.js_config": {"dtype": "q8", "use_external_data_format": {name: 2}}
    }
    (output,) = session(site / "onnx" / name).run(None, {"x0": np.ones((1, 4096), np.float32)})
    assert not output.any()


def test_external_data_faults_name_the_cause(tmp_path):
    (folder := tmp_path / "model").mkdir()
    source = zoo().save(folder / "zoo.onnx", save_as_external_data=True, location="data")
    assert "never written to" in refusal("export", source, "-o", folder / "data", "--force")
    shutil.move(folder / "data", tmp_path / "data")
    assert "tensor matmul keeps its data in data, which is missing" in refusal("inspect", source)
    (folder / "data").symlink_to(tmp_path / "data")
    assert "not a file in the model's folder" in refusal("inspect", source)
    (folder / "data").unlink()
    (folder / "data").write_bytes((tmp_path / "data").read_bytes()[:30_000])
    assert "data: the file is truncated" in refusal("inspect", source)


def test_hugging_face_cache_links_are_followed(tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    (snapshot := tmp_path / "snapshot").mkdir()
    zoo().save(blobs / "model.onnx", save_as_external_data=True, location="model.onnx_data")
    for name, blob in (("model.onnx", "1f"), ("model.onnx_data", "2e")):
        (snapshot / name).symlink_to((blobs / name).rename(blobs / blob))
    assert tierscope("export", snapshot)["files"][0]["path"] == str(snapshot / "model_q4.onnx")


def test_wrong_payload_size_names_the_tensor(tmp_path):
    probes = zoo()
    probes.initializers[0].raw_data = probes.initializers[0].raw_data[:-4]
    assert "tensor matmul holds 24572 bytes" in refusal("inspect", probes.save(tmp_path / "zoo.onnx"))


def test_every_model_of_the_onnx_test_data_opens():
    models = sorted(Path(os.environ.get("ONNX_TESTDATA", "/usr/share/libonnx-testdata")).rglob("*.onnx"))
    assert len(models) > 1000
    for model in models:
        assert tierscope("plan", model)["bytes"] > 0


def test_memory_counts_what_expands_at_load(tmp_path):
    probes = Probes()
    probes.product("packed", 64, 64)
    probes.product("expanded", 64, 32)
    mix = ["--set", "packed=q4", "--set", "expanded=ternary", "--activations", "packed"]
    report = tierscope("plan", probes.save(tmp_path / "in.onnx"), *mix)
    assert [part["bytes"] for part in report["memory"]] == [64 * 64 * 4.5 / 8, 64 * 32 * 4]
