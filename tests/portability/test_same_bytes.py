"""Another system's command line writes the files that this one's does."""

import json
import os
import sys
from itertools import cycle

import pytest
from comparing import digests

from support.programs import settings, tierscope


@pytest.fixture(scope="module")
def calibrations(real, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrations")
    variables = os.environ | {"TIERSCOPE_PYTHON": sys.executable, "XDG_CACHE_HOME": str(folder)}
    for name in ("small-llama", "smollm2-F16.gguf", "minilm"):
        assert tierscope("calibrate", real / name, "--tokens", 1024, "-o", folder / name, env=variables)["feedback"]
    return folder


@pytest.fixture
def exports_alike(other, tmp_path):
    def check(model, name, *mix):
        reports = []
        for folder, export in (("here", tierscope), ("there", other)):
            (tmp_path / folder).mkdir()
            reports.append(export("export", model, *mix, "--no-cache", "-o", name, cwd=tmp_path / folder))
        assert reports[1]["tensors"] == reports[0]["tensors"]
        assert digests(tmp_path / "there") == digests(tmp_path / "here")
        return {tensor["tier"] for tensor in reports[0]["tensors"]}

    return check


def usable_tiers(tensor):
    return [name for name, cell in tensor["tiers"].items() if "unavailable" not in cell]


@pytest.mark.parametrize("feedback", [False, True])
@pytest.mark.parametrize("part", range(3))
def test_every_gguf_tier_from_safetensors(exports_alike, real, calibrations, part, feedback):
    model, encoding = real / "small-llama", ["--calibration", calibrations / "small-llama"] * feedback
    layers = [each for each in tierscope("inspect", model, *encoding)["tensors"] if each["weights"] == 256 * 256]
    tiers = usable_tiers(layers[0])[part::3]
    mix = settings({layer["id"]: tier for layer, tier in zip(layers, cycle(tiers))})
    assert len(tiers) > 5
    assert exports_alike(model, "out.gguf", *mix, *encoding) >= set(tiers)


@pytest.mark.parametrize("feedback", [False, True])
def test_a_layer_of_real_gguf_weights_in_shards(exports_alike, real, calibrations, feedback):
    mix = {"blk.7.attn_*.weight": "IQ4_NL", "blk.7.ffn_up.weight": "Q5_1", "blk.7.ffn_down.weight": "Q3_K"}
    mix |= {"blk.8.ffn_down.weight": "IQ2_S"}
    encoding = ["--calibration", calibrations / "smollm2-F16.gguf"] * feedback
    tiers = exports_alike(real / "smollm2-F16.gguf", "out.gguf", *settings(mix), *encoding, "--split", "100MB")
    assert tiers >= set(mix.values())


@pytest.mark.parametrize("feedback", [False, True])
def test_every_onnx_tier_on_real_weights(exports_alike, real, calibrations, feedback):
    model, encoding = real / "minilm", ["--calibration", calibrations / "minilm"] * feedback
    layers = [each for each in tierscope("inspect", model)["tensors"] if each["weights"] == 384 * 384]
    tiers = usable_tiers(layers[0])
    mix = settings({layer["id"]: tier for layer, tier in zip(layers, tiers, strict=False)})
    assert exports_alike(model, "out", *mix, *encoding) >= set(tiers)


def test_a_fit_picks_the_same_tiers(exports_alike, real, calibrations):
    encoding = ["--calibration", calibrations / "small-llama"]
    assert len(exports_alike(real / "small-llama", "out.gguf", "--fit", "3.7bpw", *encoding)) > 2


def test_a_plan_from_there_opens_here(other, real, tmp_path):
    (tmp_path / "plans").mkdir()
    (tmp_path / "models").mkdir()
    os.link(real / "smollm2-F16.gguf", tmp_path / "models" / "a.gguf")
    there = other("plan", "models/a.gguf", "--preset", "Q5_K_S", "-o", "plans/a.json")
    assert "\\" not in json.dumps(json.loads((tmp_path / "plans" / "a.json").read_bytes()))
    assert tierscope("plan", "models/a.gguf", "--plan", "plans/a.json")["tensors"] == there["tensors"]
