"""Exports in llama.cpp itself."""

import re
import shlex

import numpy as np
import pytest
from checks import export_as_previewed

from support.programs import divergence, run, tierscope, write_baseline

GREEDY = ["--temp", 0, "--no-display-prompt", "-no-cnv", "-c", 256]


def mix(*items):
    return [word for item in items for word in ("--set", item)]


def check_sensible(source, output, real, scratch, most_divergence):
    prompt = "Monday, Tuesday, Wednesday, Thursday,"
    assert run("llama-completion", "-m", output, "-p", prompt, "-n", 6, *GREEDY).stdout.strip().startswith("Friday")
    write_baseline(source, real / "held-out.txt", scratch / "baseline", chunks=2, context=128)
    assert 0 < divergence(output, scratch / "baseline", context=128).mean < most_divergence


def test_mixed_gpt2_generates_sensible_text(real, tmp_path):
    source, output = real / "gpt2-F16.gguf", tmp_path / "mixed.gguf"
    tiers = ["Q8_0", "Q6_K", "Q5_K", "Q5_1", "Q5_0", "Q4_K", "Q4_1", "Q4_0", "IQ4_NL", "IQ4_XS", "MXFP4", "Q3_K"]
    layers = [f"blk.{layer}.*={tier}" for layer, tier in enumerate(tiers)]
    export_as_previewed(
        source, output, *mix(*layers, "token_embd*=Q8_0", "blk.1.ffn_up*=BF16", "blk.9.attn_output*=Q2_K")
    )
    check_sensible(source, output, real, tmp_path, 0.2)


def test_mixed_smollm2_generates_sensible_text(real, tmp_path):
    source, output = real / "smollm2-F16.gguf", tmp_path / "mixed.gguf"
    tiers = mix("blk.1?.ffn_down*=Q5_K", "blk.2?.attn*=IQ4_NL", "blk.[3-6].*=nvfp4")
    export_as_previewed(source, output, "--preset", "Q4_K_M", *tiers, "--imatrix", real / "smollm2.imatrix")
    check_sensible(source, output, real, tmp_path, 0.15)


def logits(model, folder):
    run("llama-debug", "-m", model, "-p", "The capital of France is", "--save-logits", "--logits-output-dir", folder)
    return np.fromfile(folder / f"llamacpp-{model.stem}.bin", np.float32)


def test_second_scale_is_applied_wherever_nvfp4_is_offered(real, tmp_path):
    """Each role as NVFP4 with its scale must act as the same values do in F32. Without the scale they are 1,000x."""
    source = real / "smollm2-F16.gguf"
    report = tierscope("export", source, *mix("token_embd*=Q8_0", "blk.5.*=nvfp4"), "-o", tmp_path / "packed.gguf")
    roles = {tensor["id"].split(".")[2] for tensor in report["tensors"] if tensor["tier"] == "nvfp4"}
    offered = [t for t in tierscope("inspect", source, "--tiers", "nvfp4")["tensors"] if "bytes" in t["tiers"]["nvfp4"]]
    assert roles == {tensor["id"].split(".")[2] for tensor in offered}
    assert len(roles) == 7
    tierscope("export", tmp_path / "packed.gguf", *mix("blk.5.*=F32"), "-o", tmp_path / "unpacked.gguf")
    packed, unpacked = (logits(tmp_path / f"{name}.gguf", tmp_path) for name in ("packed", "unpacked"))
    assert np.linalg.norm(packed - unpacked) / np.linalg.norm(unpacked) < 0.03


def test_sample_runs_with_the_line_that_export_shows(tmp_path):
    tiers = mix("blk.0.*=ternary", "blk.1.*=TQ2_0", "blk.2.*=TQ1_0", "blk.3.*=Q1_0", "blk.4.attn_q*=IQ3_S")
    report = tierscope("export", tierscope("sample")["path"], *tiers, "-o", tmp_path / "it's a $model.gguf")
    assert re.search(r"time.* w\d+", run(*shlex.split(report["load"]), "--seed", 1).stdout, re.DOTALL)


def test_both_forms_of_a_real_importance_matrix_agree(real, tmp_path):
    source, matrix = real / "gpt2-F16.gguf", real / "gpt2.imatrix"
    run("llama-imatrix", "-m", source, "--in-file", matrix, "--output-format", "dat", "-o", tmp_path / "old.dat")
    new, old = (
        [
            t["tiers"]["Q8_0"].get("weighted_error")
            for t in tierscope("inspect", source, "--tiers", "Q8_0", "--imatrix", path)["tensors"]
        ]
        for path in (matrix, tmp_path / "old.dat")
    )
    assert sum(figure is not None for figure in new) == 48
    assert [figure or 0 for figure in old] == pytest.approx([figure or 0 for figure in new], rel=1e-4)


@pytest.mark.parametrize("model", ["gpt2", "smollm2"])
def test_kv_cache_is_the_one_in_llama_cpps_log(real, model):
    source = real / f"{model}-F16.gguf"
    log = run("llama-completion", "-m", source, "-p", "Hi", "-n", 1, "-no-cnv", "-c", 700, "--verbose").stderr
    mebibytes = float(re.findall(r"llama_kv_cache: size =\s*([\d.]+) MiB", log)[-1])
    parts = {part["part"]: part["bytes"] for part in tierscope("plan", source, "--context", 700)["memory"]}
    assert parts["KV cache"] / 2**20 == pytest.approx(mebibytes, abs=0.006)
