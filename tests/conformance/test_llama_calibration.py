"""calibrate and error feedback on GGUF models, against llama.cpp."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import runnable_models as models
from calibration_files import mean_squares, rewritten
from checks import by_id, export_as_previewed, refusal, tiers_of
from gguf_models import decoded, payloads, stored, weights
from runnable_models import MLP, WIDTH, write_runnable

from support.programs import CLI, LLAMA, ROOT, divergence, run, tierscope, write_baseline

PROSE = "The tide went out, and left the boats leaning on the mud. Nobody hurried: 42 gulls kept watch.\n" * 12
QUERY = "blk.0.attn_q.weight"


def experts(path, router=None):
    layer = models.attention() | {"ffn_norm": (WIDTH,), "ffn_gate_inp": (4, WIDTH) if router is None else router}
    layer |= {"ffn_gate_exps": (4, MLP, WIDTH), "ffn_up_exps": (4, MLP, WIDTH), "ffn_down_exps": (4, WIDTH, MLP)}
    return write_runnable(path, "llama", [layer] * 2, {"expert_count": 4, "expert_used_count": 2})


@pytest.fixture
def tiny(tmp_path):
    return models.llama(tmp_path / "tiny.gguf")


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text(PROSE)
    return tmp_path / "text.txt"


@pytest.fixture
def calibration(tiny, text):
    return calibrated(tiny, "--text", text)


def calibrated(model, *options, name="c"):
    output = model.with_name(f"{name}.calibration")
    tierscope("calibrate", model, *options, "-o", output)
    return output


def exported(model, *options):
    output = model.with_name("out.gguf")
    report = tierscope("export", model, "--set", "*=Q4_0", *options, "-o", output, "--force")
    return payloads(output), " ".join(report["notes"])


def test_feedback_beats_llama_quantize_on_text_that_it_never_saw(real, tmp_path):
    source, ours, theirs = real / "gpt2-F16.gguf", tmp_path / "ours.gguf", tmp_path / "theirs.gguf"
    tierscope("calibrate", source, "--tokens", 3072, "-o", tmp_path / "c")
    run("llama-quantize", "--imatrix", tmp_path / "c", source, theirs, "Q3_K_M")
    export_as_previewed(source, ours, "--preset", "Q3_K_M", "--calibration", tmp_path / "c")
    write_baseline(source, real / "held-out.txt", tmp_path / "base", chunks=3, context=256)

    def damage(model):
        # Without BLAS, llama.cpp rounds a K-quant's inputs, which harms GPT-2 far more than its weights' error does.
        run("llama-quantize", "--allow-requantize", model, tmp_path / "decoded.gguf", "F16")
        return divergence(tmp_path / "decoded.gguf", tmp_path / "base", 256).mean

    assert damage(ours) < 0.85 * damage(theirs)


@pytest.mark.parametrize("kind", [models.llama, experts, models.latent_attention])
def test_the_diagonal_is_llama_imatrixs(kind, text, tmp_path):
    model, matrix = kind(tmp_path / "model.gguf"), tmp_path / "matrix.gguf"
    run("llama-imatrix", "-m", model, "-f", text, "-c", 256, "--chunks", 1, "--no-ppl", "-o", matrix)
    ours, theirs = (
        mean_squares(calibrated(model, "--text", text, "--context", 256, "--chunks", 1)),
        mean_squares(matrix),
    )
    adjustable = {
        name for name, tier in tiers_of(tierscope("plan", model, "--preset", "Q8_0")).items() if tier == "Q8_0"
    }
    assert set(ours) >= set(theirs) & adjustable | {"token_embd.weight"}
    for name in set(ours) & set(theirs):
        assert ours[name].ravel() == pytest.approx(theirs[name].ravel(), rel=0.02, abs=1e-6), name


@pytest.mark.parametrize("kind", [*models.CACHE_KINDS, experts], ids=lambda kind: kind.__name__)
def test_every_kind_of_model_is_calibrated_in_one_action(kind, text, tmp_path):
    model = kind(tmp_path / "model.gguf")
    mix = ["--set", "*=Q4_0", "--calibrate", "--text", text, "--tokens", 300]
    export_as_previewed(model, tmp_path / "q.gguf", *mix)
    plain, _ = exported(model)
    tensors, originals = stored(tmp_path / "q.gguf"), stored(model)
    assert plain != payloads(tmp_path / "q.gguf")
    for name in tensors:
        original = decoded(originals, name)
        assert np.linalg.norm(decoded(tensors, name) - original) < 0.5 * np.linalg.norm(original), name


def test_bytes_do_not_depend_on_threads(tiny, text):
    one, three = (calibrated(tiny, "--text", text, "--threads", count, "--no-cache", name=count) for count in (1, 3))
    assert one.read_bytes() == three.read_bytes()
    assert exported(tiny, "--calibration", one, "--threads", 1) == exported(tiny, "--calibration", one, "--threads", 3)


def test_as_an_importance_matrix_it_gives_no_feedback(tiny, calibration):
    def mse(flag):
        return by_id(tierscope("inspect", tiny, flag, calibration, "--tiers", "Q4_0", "--exact"))[QUERY]["tiers"][
            "Q4_0"
        ]

    plain, fed_back = mse("--imatrix"), mse("--calibration")
    assert "output_error" not in plain
    assert plain["mse"] < fed_back["mse"]
    assert 0 < fed_back["output_error"] < plain["weighted_error"]
    assert "MSE rises" in run(CLI, "inspect", tiny, "--calibration", calibration).stdout


def test_estimates_of_the_output_error_are_near_the_exact_ones(tmp_path):
    model = Path(shutil.copy(tierscope("sample")["path"], tmp_path))
    words = ["inspect", model, "--calibrate", "--tokens", 1024, "--tiers", "Q4_K,Q3_K,ternary"]
    estimated, exact = by_id(tierscope(*words)), by_id(tierscope(*words, "--exact"))
    ratios = [
        cell["output_error"] / exact[name]["tiers"][tier]["output_error"]
        for name, tensor in estimated.items()
        for tier, cell in tensor["tiers"].items()
        if cell.get("output_error") and not cell["exact"]
    ]
    assert len(ratios) > 20
    assert np.median(np.abs(np.log(ratios))) < 0.05


def test_a_second_run_comes_from_the_cache_until_the_text_changes(tiny, text, tmp_path):
    def was_cached():
        return tierscope("calibrate", tiny, "--text", text, "-o", tmp_path / "c")["cached"]

    assert [was_cached(), was_cached()] == [False, True]
    text.write_text(PROSE.upper())
    assert not was_cached()
    for kept in Path(os.environ["XDG_CACHE_HOME"]).glob("tierscope/calibrations/*/*.calibration"):
        kept.write_bytes(kept.read_bytes()[:-500] + bytes(500))
    assert not was_cached()


def test_a_cancelled_run_resumes_and_ends_the_same(tmp_path):
    model = Path(shutil.copy(tierscope("sample")["path"], tmp_path))
    words = [str(word) for word in (CLI, "calibrate", model, "--tokens", 8192, "--threads", 1, "-o", tmp_path / "c")]
    start = time.monotonic()
    whole = calibrated(model, "--tokens", 8192, "--threads", 1, "--no-cache", name="whole")
    pause = (time.monotonic() - start) / 2
    folder = Path(os.environ["XDG_CACHE_HOME"]) / "tierscope" / "calibrations"
    while not list(folder.glob("*/checkpoint")):
        shutil.rmtree(folder, ignore_errors=True)
        (tmp_path / "c").unlink(missing_ok=True)
        process = subprocess.Popen(words, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        time.sleep(pause)
        process.send_signal(signal.SIGINT)
        pause *= 0.6 if process.wait() == 0 else 1.3
    assert not (tmp_path / "c").exists()
    assert "went on from where it was stopped" in run(*words).stderr
    assert (tmp_path / "c").read_bytes() == whole.read_bytes()
    assert not list(folder.glob("*/checkpoint"))


def test_a_plan_keeps_its_calibration_when_the_cache_is_gone(tiny, text, tmp_path):
    plan = tmp_path / "plans" / "plan.json"
    plan.parent.mkdir()
    tierscope("plan", tiny, "--set", "*=Q4_0", "--calibrate", "--text", text, "-o", plan)
    direct, _ = exported(tiny, "--calibrate", "--text", text)
    shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"]) / "tierscope")
    assert exported(tiny, "--plan", plan)[0] == direct


def test_measure_and_fit_use_the_calibration(tiny, text, calibration, tmp_path):
    options = ["--calibration", calibration]
    tierscope("measure", tiny, *options, "--text", text, "--context", 64, "--chunks", 2, "-o", tmp_path / "s.json")
    mix = ["--fit", "6.5bpw", "--sensitivity", tmp_path / "s.json"]
    assert "fit best with it" not in " ".join(tierscope("plan", tiny, *mix, *options)["notes"])
    assert "measured with the calibration c.calibration" in " ".join(tierscope("plan", tiny, *mix)["notes"])
    damages = [
        tierscope("plan", tiny, "--fit", "6.5bpw", flag, calibration)["predicted_damage"]
        for flag in ("--calibration", "--imatrix")
    ]
    assert damages[0] < damages[1]


def test_the_stored_samples_open_whole(tiny, tmp_path):
    for name in ("plan-v2.json", "sensitivity-v2.json", "calibration-v1.gguf"):
        shutil.copy(ROOT / "tests" / "samples" / name, tmp_path)
    plan = tmp_path / "plan-v2.json"
    report = tierscope(
        "export", tiny, "--plan", plan, "--sensitivity", tmp_path / "sensitivity-v2.json", "-o", tmp_path / "q.gguf"
    )
    assert tiers_of(report)[QUERY] == "Q4_0"
    assert [note for note in report["notes"] if "calibration" in note and "not priced" not in note] == []
    assert (
        payloads(tmp_path / "q.gguf")[QUERY]
        == exported(tiny, "--calibration", tmp_path / "calibration-v1.gguf")[0][QUERY]
    )
    assert (
        payloads(tmp_path / "q.gguf")[QUERY] != exported(tiny, "--imatrix", tmp_path / "calibration-v1.gguf")[0][QUERY]
    )


def test_another_models_calibration_names_the_tensor(calibration, tmp_path):
    layer = models.PLAIN | {"attn_q": weights(WIDTH, WIDTH, seed=99)}
    other = write_runnable(tmp_path / "other.gguf", "llama", [layer] * 2)
    assert f"another model's: tensor {QUERY} had other weights" in refusal("plan", other, "--calibration", calibration)
    message = refusal("plan", tierscope("sample")["path"], "--calibration", calibration)
    assert "c.calibration: this calibration is another model's: tensor token_embd.weight has" in message


def test_a_damaged_calibration_names_the_tensor(tiny, calibration, tmp_path):
    def refused(change=lambda tensors: None, **options):
        return refusal("plan", tiny, "--calibration", rewritten(calibration, tmp_path / "bad", change, **options))

    assert f"{QUERY} holds negative, NaN" in refused(lambda tensors: tensors[f"{QUERY}.in_sum2"][0].put(3, np.nan))
    assert f"{QUERY} hold NaN" in refused(lambda tensors: tensors[f"{QUERY}.factors"][0].put([0, 1], 255))
    assert f"{QUERY} names directions" in refused(lambda tensors: tensors[f"{QUERY}.input"][0].fill(99))
    assert f"{QUERY} holds negative, NaN" in refused(lambda tensors: tensors[f"{QUERY}.round"][0].fill(-1))
    assert "format version 3" in refused(version=3)
    (tmp_path / "short").write_bytes(calibration.read_bytes()[:-3000])
    message = refusal("plan", tiny, "--calibration", tmp_path / "short")
    assert "truncated" in message
    assert ".weight" in message


def test_tensors_that_a_calibration_lacks_are_rounded_plainly_and_listed(tiny, calibration, tmp_path):
    name = "blk.1.attn_v.weight"

    def drop(tensors):
        for key in [key for key in tensors if key.startswith(name)]:
            del tensors[key]

    tensors, notes = exported(tiny, "--calibration", rewritten(calibration, tmp_path / "part", drop))
    assert f"no entry for {name}; those tensors are rounded plainly" in notes
    assert tensors == exported(tiny, "--calibration", calibration)[0] | {name: exported(tiny)[0][name]}


def check_sound(model, note, *options):
    _, notes = exported(model, "--calibrate", *options)
    assert note in notes
    tensors, originals = stored(model.with_name("out.gguf")), stored(model)
    for name in tensors:
        original = decoded(originals, name)
        assert np.linalg.norm(decoded(tensors, name) - original) <= 0.2 * np.linalg.norm(original), name


def test_weak_data_gives_a_sound_export_with_a_note(tiny, text, tmp_path):
    check_sound(tiny, "too few tokens", "--tokens", 2)
    text.write_text("a" * 3000)
    check_sound(tiny, "hardly varied", "--text", text)
    dead = np.float32(np.arange(WIDTH) % 2)
    check_sound(
        write_runnable(tmp_path / "dead.gguf", "llama", [models.PLAIN | {"attn_norm": dead}]),
        "inputs were dead",
        "--tokens",
        600,
    )
    silent = write_runnable(tmp_path / "silent.gguf", "llama", [models.PLAIN | {"attn_norm": 0 * dead}])
    check_sound(silent, "only zeros", "--tokens", 600)
    check_sound(
        experts(tmp_path / "experts.gguf", np.zeros((4, WIDTH), np.float32)), "experts with no data", "--tokens", 600
    )


def test_rows_and_folders_give_what_the_plain_text_gives(tiny, tmp_path):
    lines = ["Pack my box with five dozen jugs.", "Zwölf Boxkämpfer, ok?"]
    (tmp_path / "plain.txt").write_text(lines[0])
    (tmp_path / "folder" / "deep").mkdir(parents=True)
    for name, line in zip(("a.md", "deep/b.txt"), lines, strict=True):
        (tmp_path / "folder" / name).write_text(line)
    (tmp_path / "folder" / "picture.png").write_bytes(b"\x89PNG\0\xff")
    rows = [json.dumps({"text": line}) for line in lines]
    (tmp_path / "rows.jsonl").write_text("\n".join(rows))
    (tmp_path / "saved.txt").write_text("\r\n\r\n".join(rows).replace("text", "Text") + "\r\n", encoding="utf-16")
    (tmp_path / "list.json").write_text(f"[{','.join(rows)}]")
    found = {
        name: payloads(calibrated(tiny, "--text", tmp_path / name))
        for name in ("plain.txt", "folder", "rows.jsonl", "saved.txt", "list.json")
    }
    assert found["plain.txt"] != found["folder"] == found["rows.jsonl"] == found["saved.txt"] == found["list.json"]
    assert (
        "leaves out picture.png"
        in run(CLI, "calibrate", tiny, "--text", tmp_path / "folder", "-o", tmp_path / "c").stderr
    )
    (tmp_path / "rows.jsonl").write_text(rows[0] + '\n{"body": "x"}')
    assert "rows.jsonl: line 2 has neither" in refusal(
        "calibrate", tiny, "--text", tmp_path / "rows.jsonl", "-o", tmp_path / "c"
    )


def test_a_conversation_takes_the_models_own_template(real, tmp_path):
    model, rows = real / "smollm2-F16.gguf", tmp_path / "chat.jsonl"
    rows.write_text(json.dumps({"messages": [{"role": "user", "content": "Hello there"}]}))
    ids = run("llama-tokenize", "-m", model, "-p", "<|im_start|>user\nHello there<|im_end|>\n", "--ids").stdout
    assert tierscope("calibrate", model, "--text", rows, "-o", tmp_path / "c")["tokens"] == len(json.loads(ids))


def test_llama_arguments_are_taken_or_named(tiny, text, tmp_path):
    words = ["calibrate", tiny, "--text", text, "-o", tmp_path / "c"]
    assert tierscope(*words, "--llama-args=-ngl 99 -fa off")["notes"] == []
    assert "passed over these arguments for llama.cpp: --mlock" in tierscope(*words, "--llama-args=--mlock")["notes"][0]
    assert "-ngl has a wrong value" in refusal(*words, "--llama-args=-ngl many")


def test_a_mistake_is_found_before_the_model_is_run_and_no_file_is_lost(tiny, text):
    assert "Q9" in refusal("export", tiny, "--calibrate", "--set", "*=Q9", status=2)
    assert not (Path(os.environ["XDG_CACHE_HOME"]) / "tierscope" / "calibrations").exists()
    before = tiny.read_bytes()
    for output in (tiny, text):
        refusal("calibrate", tiny, "--text", text, "-o", output)
    assert (tiny.read_bytes(), text.read_text()) == (before, PROSE)


def test_without_the_helper_it_falls_back_until_setup_builds_one(tiny, text, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    alone = shutil.copy(CLI, tmp_path)

    def calibrate():
        return json.loads(run(alone, "calibrate", tiny, "--text", text, "--json", "-o", tmp_path / "c").stdout)

    report = calibrate()
    assert not report["feedback"]
    assert "llama-imatrix was run in its place. tierscope-cli setup builds the helper" in report["notes"][0]
    assert Path(json.loads(run(alone, "setup", "--llama-cpp", LLAMA, "--json").stdout)["capture"]).is_relative_to(
        tmp_path / "data"
    )
    assert calibrate()["feedback"]
    assert payloads(tmp_path / "c") == payloads(calibrated(tiny, "--text", text))
