import sys

import numpy as np
import onnx
import pytest
from checks import by_id, random_tiers, refusal
from gguf_models import decoded, stored, write_llama
from onnx import numpy_helper
from onnx_models import zoo

from bench.exports import PEER_SCRIPT, peer_squared_errors
from support.programs import run, settings, tierscope


def test_gguf_errors_are_the_real_ones_and_the_mix_can_be_adopted(tmp_path):
    source, other = write_llama(tmp_path / "in.gguf", experts=3), tmp_path / "other.gguf"
    tiers = {name: tier for name, tier in random_tiers(tierscope("inspect", source), 3).items() if tier != "ternary"}
    tierscope("export", source, *settings(tiers), "-o", other)
    for name, tensor in by_id(tierscope("compare", source, other, "-o", tmp_path / "plan.json")).items():
        assert tensor["type"] == stored(other)[name].tensor_type.name
        assert tensor["mse"] == pytest.approx(
            np.mean((decoded(stored(other), name) - decoded(stored(source), name)) ** 2), rel=1e-4
        )
    tierscope("export", source, "--plan", tmp_path / "plan.json", "-o", tmp_path / "again.gguf")
    assert (tmp_path / "again.gguf").read_bytes() == other.read_bytes()


@pytest.mark.parametrize("tier", ["fp16", "q8", "q4", "q4z", "nvfp4", "ternary"])
def test_our_onnx_exports_compare_as_onnx_runtime_decodes_them(tmp_path, tier):
    probes = zoo()
    source, other = probes.save(tmp_path / "zoo.onnx"), tmp_path / "other.onnx"
    tierscope("export", source, "--set", f"*={tier}", "--block-size", 64, "-o", other)
    compared = by_id(tierscope("compare", source, other, "-o", tmp_path / "plan.json"))
    for name, values in probes.decode(other):
        assert compared[name]["type"] == tier
        assert compared[name]["mse"] == pytest.approx(
            np.mean((values.ravel() - probes.values[name].ravel()) ** 2), rel=1e-4
        )
    assert tierscope("plan", source, "--plan", tmp_path / "plan.json")["bytes"] == other.stat().st_size


def test_onnx_runtimes_4_bit_export(minilm, tmp_path):
    run(sys.executable, PEER_SCRIPT, minilm, tmp_path / "theirs.onnx")
    compared = by_id(tierscope("compare", minilm, tmp_path / "theirs.onnx"))
    expected = peer_squared_errors(minilm, tmp_path / "theirs.onnx")
    assert len(expected) == 36
    for name, error in expected.items():
        assert (compared[name]["type"], compared[name]["bpw"]) == ("q4", 5)
        assert compared[name]["mse"] * compared[name]["bytes"] * 8 / 5 == pytest.approx(error, rel=1e-4)


def test_publishers_8_bit_export(minilm):
    theirs = minilm.with_name("model_quantized.onnx")
    before, after = (
        {t.name: numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer} for path in (minilm, theirs)
    )
    quantised = [
        tensor for tensor in tierscope("compare", minilm, theirs)["tensors"] if f"{tensor['name']}_quantized" in after
    ]
    assert len(quantised) == 39
    for tensor in quantised:
        codes, zero, scale = (
            after[f"{tensor['name']}_{part}"].astype(np.float64) for part in ("quantized", "zero_point", "scale")
        )
        assert tensor["mse"] == pytest.approx(np.mean(((codes - zero) * scale - before[tensor["name"]]) ** 2), rel=1e-4)


def test_other_models_are_refused_or_their_gaps_listed(minilm, tmp_path):
    deep, shallow = write_llama(tmp_path / "deep.gguf"), write_llama(tmp_path / "shallow.gguf", layers=1)
    assert "shares no tensor" in refusal("compare", deep, minilm)
    assert {name.split(".")[1] for name in tierscope("compare", deep, shallow)["missing"]} == {"1"}
