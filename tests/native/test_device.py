"""Real loads onto an RPC server, and the types that only llama.cpp 1.0.0 has."""

import shlex

import pytest
import runnable_models as models
from device_memory import check_against_log, on_side

from support.devices import MEBIBYTE, loaded
from support.programs import divergence, tierscope, write_baseline


def flags_of(report):
    words = shlex.split(report["load"])
    return words[words.index("-ngl") :]


@pytest.mark.parametrize("kind", set(models.CACHE_KINDS) - {models.encoder}, ids=lambda kind: kind.__name__)
def test_every_kind_of_cache_is_counted(kind, server, tmp_path):
    model = kind(tmp_path / "model.gguf")
    cache = "f16" if kind is models.latent_attention else "q8_0"
    report = tierscope("export", model, "--preset", "Q8_0", "--context", 16000, "--kv-cache", cache)
    logged = loaded(report["files"][0]["path"], flags_of(report), server)
    # Two have no cache that grows, and so a total of a few MiB.
    slack = 1 if kind in (models.state_only, models.hybrid_by_heads) else 0
    assert sum(logged.values()) <= on_side(report, "device") / MEBIBYTE <= 1.1 * sum(logged.values()) + slack


@pytest.mark.parametrize(("name", "budget", "context"), [("smollm2", 300e6, 8192), ("gpt2", 220e6, 1024)])
def test_a_fit_loads_within_its_budget(real, server, tmp_path, name, budget, context):
    mix = ["--fit-memory", round(budget), "--context", context, "--kv-cache", "q8_0"]
    report = tierscope("export", real / f"{name}-F16.gguf", *mix, "-o", tmp_path / "fit.gguf")
    logged = loaded(tmp_path / "fit.gguf", flags_of(report), server)
    check_against_log(report, logged, rounding=0.02)
    assert 0.95 * budget < sum(logged.values()) * MEBIBYTE <= budget


@pytest.mark.parametrize(("tier", "pattern", "most"), [("F8_E4M3", "blk.*", 0.03), ("Q2_0", "blk.9.ffn_*", 0.1)])
def test_the_newest_types_run(real, tmp_path, tier, pattern, most):
    source = real / "smollm2-F16.gguf"
    report = tierscope("export", source, "--set", f"{pattern}={tier}", "-o", tmp_path / "new.gguf")
    assert f"{tier} is a new type" in " ".join(report["notes"])
    write_baseline(source, real / "held-out.txt", tmp_path / "base", chunks=2, context=128)
    assert 0 < divergence(tmp_path / "new.gguf", tmp_path / "base", 128).mean < most


def test_a_device_is_listed_and_the_helper_fits_into_its_free_memory(real, server, tmp_path):
    rpc = f"--llama-args=--rpc {server.address}"
    [device] = tierscope("devices", rpc)["devices"]
    assert (device["name"], 0 < device["free_bytes"] <= device["bytes"]) == ("RPC0", True)
    # All but 150 MiB is to be left free, which is too little for every layer.
    margin = f" --fit-target {(device['free_bytes'] >> 20) - 150}"
    report = tierscope("calibrate", real / "smollm2-F16.gguf", "--tokens", 512, rpc + margin, "-o", tmp_path / "c")
    assert (report["tokens"], [note for note in report["notes"] if "passed over" in note]) == (512, [])
