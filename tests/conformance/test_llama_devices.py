"""What a GGUF model runs on, and what that does to a fit."""

import json
import os
import shutil

import gguf
import numpy as np
import pytest
import runnable_models as models
from checks import by_id, refusal, tiers_of
from device_memory import on_side
from gguf_models import weights, write_llama

from support.programs import CLI, ROOT, run, tierscope

WIDTH, QUERY = 256, "blk.0.attn_q.weight"
GAINS = np.where(np.arange(WIDTH) == 7, 60, 1).astype(np.float32)


def write_wide(path, gains=GAINS):
    """By default one channel of its first layer's input dwarfs the rest."""
    square = (WIDTH, WIDTH)
    names = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    layer = {name: weights(*square, seed=n, deviation=0.03) for n, name in enumerate(names)}
    layer |= {"attn_norm": (WIDTH,), "ffn_norm": (WIDTH,)}
    quiet = {name: weights(*square, seed=9 + n, deviation=0.05) / gains for n, name in enumerate(list(layer)[:3])}
    keys = {"embedding_length": WIDTH, "feed_forward_length": WIDTH, "attention.head_count_kv": models.HEADS}
    table = (len(models.TOKENS), WIDTH)
    own = {"token_embd": weights(*table, seed=20, deviation=0.3), "output": table, "output_norm": (WIDTH,)}
    return models.write_runnable(path, "llama", [layer | quiet | {"attn_norm": gains}, *[layer] * 3], keys, own)


@pytest.fixture
def wide(tmp_path):
    return write_wide(tmp_path / "wide.gguf")


@pytest.fixture
def plain(tmp_path):
    return write_wide(tmp_path / "plain.gguf", gains=np.ones(WIDTH, np.float32))


def test_the_rounding_of_inputs_is_recorded_and_priced_for_the_device(wide, tmp_path):
    text = "".join(np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxy"), 4000))
    (tmp_path / "text.txt").write_text(text)
    calibration = ["--calibration", tmp_path / "c"]
    tierscope("calibrate", wide, "--text", tmp_path / "text.txt", "--tokens", 2048, "-o", tmp_path / "c")

    def rounding(*device):
        cells = by_id(tierscope("inspect", wide, *calibration, "--tiers", "F16,Q8_0,Q4_K", *device))[QUERY]["tiers"]
        return [cells[tier]["input_rounding_error"] for tier in ("F16", "Q8_0", "Q4_K")]

    # The first layer's inputs are the normalised embeddings, and gguf's Q8_0 is how llama.cpp rounds them.
    tensors = {tensor.name: tensor.data for tensor in gguf.GGUFReader(wide).tensors}
    rows = np.float32(tensors["token_embd.weight"][[3 + ord(letter) for letter in text[:2048]]])
    rows *= GAINS / np.sqrt(np.mean(rows**2, axis=1, keepdims=True))
    narrow = gguf.dequantize(gguf.quantize(rows, gguf.GGMLQuantizationType.Q8_0), gguf.GGMLQuantizationType.Q8_0)
    steps = np.abs(rows).max(axis=1, keepdims=True) / 127
    expected = [
        np.linalg.norm((rounded - rows) @ tensors[QUERY].T) / np.linalg.norm(rows @ tensors[QUERY].T)
        for rounded in (rows, narrow, np.round(rows / steps) * steps)
    ]
    assert rounding() == rounding("--runs-on", "cpu") == pytest.approx(expected, rel=0.15)
    assert rounding("--runs-on", "GPU")[2] == pytest.approx(expected[1], rel=0.15)

    fit = ["plan", wide, *calibration, "--fit", "4.7bpw", "--allow", "Q4_K,Q4_0,Q5_K,Q5_0"]
    on_cpu, on_gpu = (tierscope(*fit, "--runs-on", device, "-o", tmp_path / "plan") for device in ("cpu", "gpu"))
    assert [tiers_of(each)["blk.0.attn_v.weight"][-1] for each in (on_cpu, on_gpu)] == ["0", "K"]
    assert json.loads((tmp_path / "plan").read_bytes())["options"]["runs_on"] == "gpu"


@pytest.mark.parametrize(("version", "is_priced"), [(1, False), (2, True)])
def test_stored_calibrations_open(tmp_path, version, is_priced):
    words = [models.llama(tmp_path / "tiny.gguf"), "--calibration", ROOT / f"tests/samples/calibration-v{version}.gguf"]
    cell = by_id(tierscope("inspect", *words))[QUERY]["tiers"]["Q4_0"]
    assert (cell["output_error"] > 0, cell["input_rounding_error"] > 0) == (True, is_priced)
    assert ("not priced" in " ".join(tierscope("plan", *words, "--fit", "90%")["notes"])) != is_priced


def test_a_calibration_stops_once_more_would_not_help_unless_it_is_given_a_length(tmp_path):
    model = models.llama(tmp_path / "tiny.gguf")
    assert tierscope("calibrate", model, "-o", tmp_path / "c")["tokens"] == 10240
    assert tierscope("calibrate", model, "--tokens", 12000, "-o", tmp_path / "c")["tokens"] == 12000


@pytest.mark.parametrize(
    ("tokens", "flags", "basis"),
    [(5120, [], "a quick measurement"), (5120, ["--no-measure"], "priors"), (2048, [], "priors")],
)
def test_a_calibrated_fit_measures_if_that_is_no_more_work_than_calibrating(wide, tokens, flags, basis):
    report = tierscope("plan", wide, "--fit", "5bpw", "--allow", "Q4_0,Q8_0", "--calibrate", "--tokens", tokens, *flags)
    assert [note for note in report["notes"] if note.startswith("Damage is predicted") and basis in note]


def test_a_loss_as_the_goal_gives_a_small_file_that_a_score_finds_within_it(plain, tmp_path):
    short, sizes = ["--context", 64, "--chunks", 4], []
    for loss in (0.01, 0.1):
        output = tmp_path / f"{loss}.gguf"
        report = tierscope("export", plain, "--max-loss", loss, *short, "-o", output)
        [scored] = tierscope("eval", plain, output, *short, "--max-loss", loss)["results"]
        assert loss / 4 < scored["kl_divergence"] == report["scores"]["results"][0]["kl_divergence"] <= loss
        sizes.append(report["bytes"])
    assert sizes[1] < sizes[0] < plain.stat().st_size
    assert "came within a loss of 1e-06" in refusal("plan", plain, "--max-loss", 1e-6, "--allow", "Q4_0", *short)


def test_a_verdict_names_the_size_for_a_small_loss_and_an_export_without_one_says_so(plain, tmp_path):
    short = ["--context", 64, "--chunks", 4]
    verdict = tierscope("export", plain, "--preset", "Q2_K", "--score", *short)["verdict"]
    size = verdict.partition("a fit to about ")[2].partition(" would give a small one")[0]
    # A ruined file's score is too low to scale by, so the advice is taken twice.
    verdict = tierscope("export", plain, "--fit", size, "--score", *short)["verdict"]
    size = verdict.partition("a fit to about ")[2].partition(" would give a small one")[0] or size
    report = tierscope("export", plain, "--fit", size, "--score", *short, "--force")
    assert 0.02 < report["scores"]["results"][0]["damage"] < 0.075
    assert "Its quality is unchecked" in run(CLI, "export", plain, "-o", tmp_path / "unscored.gguf").stdout


def test_a_reranker_is_scored_by_its_ranking(tmp_path):
    def write(name, seed):
        head = {"cls": (64, 64), "cls.bias": (64,), "cls.output": weights(1, 64, seed=seed, deviation=1)}
        return models.encoder(tmp_path / name, {"pooling_type": 4}, head | {"cls.output.bias": (1,)})

    report = tierscope("eval", write("a.gguf", 1), write("b.gguf", 1), write("c.gguf", 2), "--chunks", 2)
    copy, ruined = report["results"]
    assert (report["kind"], copy["rank_agreement"], copy["damage"]) == ("rankings", 1, 0)
    assert (ruined["rank_agreement"] < 0.5, ruined["damage"] > 0.3) == (True, True)


def test_a_chat_model_is_scored_on_its_own_replies_too(real, tmp_path):
    source = real / "smollm2-F16.gguf"
    tierscope(
        "export",
        source,
        "--set",
        "blk.2?.ffn_down*=Q2_K",
        "--set",
        "blk.1?.ffn_down*=TQ2_0",
        "-o",
        tmp_path / "ruined.gguf",
    )
    copy, ruined = tierscope("eval", source, source, tmp_path / "ruined.gguf", "--context", 64, "--chunks", 2)[
        "results"
    ]
    assert (copy["reply_tokens"], copy["reply_kl_divergence"], copy["reply_same_top"]) == (12, 0, 1)
    assert ruined["reply_kl_divergence"] > 0.1


LISTED = """Available devices:
  BLAS: OpenBLAS (0 MiB, 0 MiB free)
  CUDA0: NVIDIA RTX (Laptop) (8192 MiB, 2100 MiB free)
  Vulkan0: Radeon (4096 MiB, 3000 MiB free)
"""


def mock(folder, monkeypatch, name, printed):
    (folder := folder / "bin").mkdir()
    (folder / name).write_text(f"#!/bin/sh\ncat <<'END'\n{printed}\nEND\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


@pytest.mark.llama_on_path
def test_gpus_are_listed_and_can_be_filled_by_name_with_headroom(tmp_path, monkeypatch):
    assert shutil.which("llama-perplexity")
    assert all(each["bytes"] > 0 for each in tierscope("devices")["devices"])
    mock(tmp_path, monkeypatch, "llama-perplexity", LISTED)
    assert tierscope("devices")["devices"][0] == {
        "name": "CUDA0",
        "description": "NVIDIA RTX (Laptop)",
        "bytes": 8192 << 20,
        "free_bytes": 2100 << 20,
    }
    model = write_llama(tmp_path / "model.gguf")
    report = tierscope("plan", model, "--fit-memory", "cuda0")
    assert {"part": "headroom", "bytes": 512 << 20, "where": "device"} in report["memory"]
    assert (
        on_side(report, "device") - on_side(tierscope("plan", model, "--fit-memory", "free", "--headroom", 0), "device")
        == 512 << 20
    )
    assert f"no mix fits {3000 << 20} bytes" in refusal("plan", model, "--fit-memory", "free", "--headroom", "3GiB")
    assert "no GPU called CUDA1, only CUDA0" in refusal("plan", model, "--fit-memory", "CUDA1")


@pytest.mark.llama_on_path
def test_the_helper_is_placed_as_llama_cpps_programs_would_be(tmp_path, monkeypatch):
    words = ["calibrate", models.llama(tmp_path / "tiny.gguf"), "--tokens", 64, "-o", tmp_path / "c"]
    mock(tmp_path, monkeypatch, "llama-fit-params", '-c 512 -ngl 1 -ot "blk\\.1\\.ffn=Fitted0"')
    assert "no buffer type Fitted0" in refusal(*words)
    monkeypatch.setenv("LLAMA_ARG_DEVICE", "Named0")
    assert "no device Named0" in refusal(*words)
