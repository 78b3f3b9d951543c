"""eval, imatrix and measure on GGUF models, against llama.cpp's own figures and against mock programs."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import gguf
import numpy as np
import pytest
from checks import by_id, refusal
from gguf_models import stored, write
from letter_scores import QUESTIONS, check_answer_scores, prompts_of

from support.programs import CLI, divergence, run, tierscope, write_baseline

SHORT = ["--context", 64, "--chunks", 2, "--threads", 1]


@pytest.fixture
def sample():
    return Path(tierscope("sample")["path"])


def scratch_folders():
    return list((Path(os.environ["XDG_CACHE_HOME"]) / "tierscope").glob("*scratch*"))


def test_text_scores_are_llama_perplexitys(real, tmp_path):
    source, output, text = real / "gpt2-F16.gguf", tmp_path / "q.gguf", real / "held-out.txt"
    tierscope("export", source, "-o", output)
    tierscope("plan", source, "-o", tmp_path / "plan.json")
    first = tierscope("eval", source, output, tmp_path / "plan.json", "--text", text, "--context", 208, "--chunks", 1)
    exported, planned = first["results"]

    write_baseline(source, text, tmp_path / "base", chunks=1, context=208)
    theirs = divergence(output, tmp_path / "base", context=208)
    assert exported["tokens"] == 103
    assert exported["kl_divergence"] == pytest.approx(theirs.mean, rel=0.01)
    assert exported["kl_error"] == pytest.approx(theirs.error, rel=0.02)
    for key, label, scale in [
        ("kl_p99", r"99.0%\s+KLD", 1),
        ("perplexity", r"Mean PPL\(Q\)", 1),
        ("same_top", "Same top p", 100),
    ]:
        assert exported[key] * scale == pytest.approx(
            float(re.search(label + r"\s*:\s*(\S+)", theirs.log)[1]), rel=0.01
        )
    assert exported["tokens_per_second"] > 0
    assert (planned["kl_divergence"], planned["bytes"]) == (exported["kl_divergence"], output.stat().st_size)
    assert not first["baseline"]["cached"]
    assert scratch_folders() == []


def test_cached_baseline_is_used_until_it_is_stale_or_damaged(sample, tmp_path):
    output = tmp_path / "q.gguf"
    tierscope("export", sample, "-o", output)

    def evaluate(*options):
        report = tierscope("eval", sample, output, *SHORT, *options)
        return report["baseline"]["cached"], report["results"][0]["kl_divergence"]

    _, figure = evaluate()
    assert evaluate() == (True, figure)
    assert evaluate("--no-cache") == (False, figure)
    [kept] = (Path(os.environ["XDG_CACHE_HOME"]) / "tierscope" / "baselines").glob("*/outputs")
    kept.write_bytes(kept.read_bytes()[:-100] + bytes(100))
    assert evaluate() == (False, figure)
    sample.touch()
    assert evaluate() == (False, figure)
    is_cached, against_eight_bits = evaluate("--baseline", "q8")
    assert not is_cached
    assert against_eight_bits != figure
    assert against_eight_bits == pytest.approx(figure, rel=0.2)


def test_a_model_matches_itself_and_a_speed_budget_warns(sample):
    def result(budget):
        return tierscope(
            "eval", sample, sample, "--threads", 1, "--chunks", 2, "--context", 128, "--min-speed", budget
        )["results"][0]

    assert {"meets_speed_budget": True, "warnings": [], "kl_divergence": 0, "same_top": 1}.items() <= result(1).items()
    assert "the budget asks for 1e+09" in result(1e9)["warnings"][0]
    writing = result("generate=1e9")
    assert writing["generated_tokens_per_second"] > 0
    assert not writing["meets_speed_budget"]
    assert "generates" in writing["warnings"][0]


def test_answers_are_those_of_llama_debugs_logits(real, tmp_path):
    source, questions = real / "smollm2-F16.gguf", tmp_path / "questions.jsonl"
    questions.write_text("".join(json.dumps(row) + "\n" for row in QUESTIONS[:1]))
    tierscope("plan", source, "--preset", "Q4_0", "-o", tmp_path / "plan.json")
    report = tierscope(
        "eval", source, tmp_path / "plan.json", "--questions", questions, "--instruction", "Pick one.", "--threads", 1
    )

    tokens = gguf.GGUFReader(source).fields["tokenizer.ggml.tokens"].contents()
    letters = [tokens.index("Ġ" + letter) for letter in "ABC"]
    logits = []
    for prompt in prompts_of(QUESTIONS[:1], "Pick one."):
        run("llama-debug", "-m", source, "-t", 1, "-p", prompt, "--save-logits", "--logits-output-dir", tmp_path)
        logits.append(np.fromfile(tmp_path / "llamacpp-smollm2-F16.bin", np.float32)[letters])
    check_answer_scores(report["baseline"], QUESTIONS[:1], logits, tolerance=0.01)
    assert 0 < report["results"][0]["kl_divergence"] < 1
    assert len(report["results"][0]["leads"]) == len(logits)


def test_an_encoder_is_scored_by_cosine(sample, tmp_path, monkeypatch):
    monkeypatch.setenv("LLAMA_API_KEY", "meant for another server")
    monkeypatch.setenv("LLAMA_ARG_API_PREFIX", "/elsewhere")
    reader = gguf.GGUFReader(sample)

    def describe(writer):
        for key, field in reader.fields.items():
            if not key.startswith(("GGUF.", "general.architecture")):
                writer.add_key_value(key, field.contents(), field.types[0], field.types[-1])
        writer.add_pooling_type(gguf.PoolingType.MEAN)

    source = write(tmp_path / "encoder.gguf", {tensor.name: tensor.data for tensor in reader.tensors}, describe)
    plans = [tmp_path / f"{preset}.json" for preset in ("Q8_0", "Q2_K")]
    for plan in plans:
        tierscope("plan", source, "--preset", plan.stem, "-o", plan)
    fine, coarse = tierscope("eval", source, *plans, "--context", 16, "--chunks", 2, "--threads", 1)["results"]
    assert 1 > fine["cosine"] > 0.999 > coarse["cosine"] >= coarse["least_cosine"]


def test_imatrix_is_llama_imatrixs(sample, real, tmp_path):
    text, ours, theirs = real / "calibration.txt", tmp_path / "ours", tmp_path / "theirs.gguf"
    assert tierscope("imatrix", sample, "--text", text, *SHORT, "-o", ours)["chunks"] == 2
    run("llama-imatrix", "-m", sample, "-f", text, "-c", 64, "--chunks", 2, "-t", 1, "--process-output", "-o", theirs)
    assert stored(ours).keys() == stored(theirs).keys()
    for name, tensor in stored(theirs).items():
        np.testing.assert_allclose(stored(ours)[name].data, tensor.data, rtol=1e-5)
    assert b"scratch" not in ours.read_bytes()
    assert "is not an importance matrix, so it is not replaced" in refusal("imatrix", sample, "-o", text)
    assert "never written to" in refusal("imatrix", sample, "-o", sample)


def test_a_sensitivity_is_the_divergence_of_that_tensor_alone(sample, tmp_path):
    """And an interrupted measurement goes on where it stopped, to the same result."""
    text, output = tmp_path / "text.txt", tmp_path / "measured.json"
    text.write_text("Once upon a time there was a w1 and a w2. " * 8)
    options = ["--text", text, "--context", 32, "--chunks", 1, "--threads", 1]
    command = [str(word) for word in (CLI, "measure", sample, *options, "--thorough", "-o", output)]
    before, cache = sample.read_bytes(), Path(os.environ["XDG_CACHE_HOME"])
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while sum(file.read_bytes().count(b'":') for file in cache.glob("tierscope/scores/*")) < 25:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        process.kill()
        assert re.search(r"\d+ runs will take about \d+ \w+, with [\d.]+ MB of disk", process.stderr.read())
    assert not output.exists()
    assert re.search(r"Resuming after 2\d runs", run(*command).stderr)
    assert scratch_folders() == []
    assert sample.read_bytes() == before

    thorough = json.loads(output.read_text())
    assert {entry["together"] for entry in thorough["tensors"].values()} == {1}
    assert len(thorough["tensors"]["output.weight"]["probes"]) > 3
    emphases = []
    for name in ("blk.0.attn_v.weight", "blk.5.ffn_down.weight"):
        probe, coarse = thorough["tensors"][name]["probes"]
        assert (probe["tier"], coarse["tier"]) == ("Q4_K", "Q2_K")
        tierscope("export", sample, "--set", f"{name}={probe['tier']}", "-o", tmp_path / "one.gguf", "--force")
        tierscope("export", tmp_path / "one.gguf", "--set", f"{name}=F16", "-o", tmp_path / "wide.gguf", "--force")
        alone = tierscope("eval", sample, tmp_path / "wide.gguf", *options)["results"][0]
        assert probe["damage"] == pytest.approx(alone["kl_divergence"], rel=1e-3)
        cells = by_id(tierscope("inspect", sample, "--exact", "--tiers", probe["tier"], "--sensitivity", output))
        emphases.append(cells[name]["tiers"][probe["tier"]]["predicted_damage"] / probe["damage"])
    assert emphases[1] < 1 < emphases[0] == pytest.approx(1.5 * emphases[1])

    quick = tierscope("measure", sample, *options, "-o", tmp_path / "quick.json")
    assert 3 * (quick["runs"] + 1) <= thorough["runs"] + 1
    assert quick["tensors"].keys() == thorough["tensors"].keys()
    totals = [
        sum(entry["probes"][0]["damage"] for name, entry in each["tensors"].items() if name.startswith("blk"))
        for each in (quick, thorough)
    ]
    assert totals[0] == pytest.approx(totals[1], rel=0.35)


def test_a_quantised_source_and_an_8_bit_copy_measure_much_as_the_original_does(sample, tmp_path):
    def total(model, *options):
        measured = tierscope(
            "measure", model, "--context", 32, "--chunks", 1, "--threads", 1, *options, "-o", tmp_path / "s.json"
        )
        return sum(entry["probes"][-1]["damage"] for entry in measured["tensors"].values())

    tierscope("export", sample, "--preset", "Q8_0", "-o", tmp_path / "q8.gguf")
    floats, eight_bits = total(sample), total(sample, "--baseline", "q8")
    assert total(tmp_path / "q8.gguf") == pytest.approx(floats, rel=0.3)
    assert floats != eight_bits == pytest.approx(floats, rel=0.5)


@pytest.mark.parametrize("baseline", ["auto", "q8"])
@pytest.mark.llama_on_path
def test_a_model_that_stays_loaded_measures_as_llama_perplexity_does(sample, tmp_path, monkeypatch, baseline):
    """With an argument that only llama.cpp's own programs take, each run is theirs."""
    starts = tmp_path / "starts"
    spy = tmp_path / "bin" / "llama-perplexity"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho >>"{starts}"\nexec "{shutil.which("llama-perplexity")}" "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{spy.parent}:{os.environ['PATH']}")
    words = ["measure", sample, "--context", 32, "--chunks", 1, "--threads", 1, "--baseline", baseline]
    loaded = tierscope(*words, "-o", tmp_path / "loaded.json")
    assert not starts.exists()
    anew = tierscope(*words, "--llama-args=--no-warmup", "-o", tmp_path / "anew.json")
    assert len(starts.read_text()) == anew["runs"] + 1
    for name, entry in anew["tensors"].items():
        damage = entry["probes"][0]["damage"]
        assert loaded["tensors"][name]["probes"][0]["damage"] == pytest.approx(damage, rel=0.02), name


def mock_llama(folder, script):
    """Programs that record their arguments and process id, and then run the script."""
    folder.mkdir()
    for name in ("llama-perplexity", "llama-server"):
        (folder / name).write_text(
            f'#!/bin/sh\nprintf "%s\\n" "$@" >"{folder}/words"\necho $$ >"{folder}/id"\n{script}\n'
        )
        (folder / name).chmod(0o755)
    settings = Path(os.environ["XDG_CONFIG_HOME"]) / "tierscope" / "settings.json"
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(json.dumps({"llama_cpp": str(folder), "llama_args": "-ngl 7 --port 1"}))
    return folder


@pytest.mark.parametrize("workload", [[], ["--questions", "built-in"]])
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo 'GGML_ASSERT(x) failed' >&2; kill -SEGV $$", "crashed (segmentation fault): GGML_ASSERT(x) failed"),
        ("echo 'error: no such architecture' >&2; echo bye >&2; exit 3", "exit code 3: error: no such architecture"),
        ("exit 0", "gave no result"),
    ],
)
def test_a_runners_failure_is_one_sentence(sample, tmp_path, workload, script, cause):
    mock = mock_llama(tmp_path / "my llama", script)
    message = refusal("eval", sample, sample, *workload)
    assert message.startswith(str(sample))
    assert cause in message
    words = (mock / "words").read_text().splitlines()
    assert words[words.index("-ngl") + 1] == "7"
    if workload:
        assert words[words.index("--host") + 1] == "127.0.0.1"
        assert words.index("--host") > words.index("-ngl")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("workload", [[], ["--questions", "built-in"]])
def test_stopping_tierscope_stops_the_runner(sample, tmp_path, workload, stop):
    mock = mock_llama(tmp_path / "llama", "exec sleep 600")
    with subprocess.Popen([CLI, "eval", sample, sample, *workload], stderr=subprocess.DEVNULL) as process:
        while not (mock / "id").exists() or not (mock / "id").read_text():
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(stop)
        assert process.wait(20) == (1 if stop == signal.SIGINT else -stop)
    state = Path("/proc") / (mock / "id").read_text().strip() / "cmdline"
    for _ in range(500):
        if not state.exists() or not state.read_bytes():
            return
        time.sleep(0.02)
    pytest.fail("The runner is still running.")


@pytest.mark.llama_on_path
def test_what_cannot_be_run_is_refused_with_the_cause(sample, minilm, tmp_path, monkeypatch):
    (tmp_path / "short.txt").write_text("Hi.")
    (tmp_path / "latin.txt").write_bytes(b"one\r\ntwo\r\ncaf\xe9")
    assert re.search(
        r"short.txt: the text has only \d+ tokens", refusal("eval", sample, sample, "--text", tmp_path / "short.txt")
    )
    assert "line 3 is not UTF-8" in refusal("eval", sample, sample, "--text", tmp_path / "latin.txt")
    assert "cannot be run side by side" in refusal("eval", sample, minilm)
    assert "only ever bound to 127.0.0.1" in refusal("eval", sample, sample, "--llama-args=--host localhost", status=2)
    assert "is not a sensitivity file" in refusal("measure", sample, "-o", tmp_path / "short.txt")
    assert "not a regular file" in refusal("measure", sample, "-o", tmp_path)
    monkeypatch.setenv("PATH", "")
    assert "tierscope-cli setup builds it" in refusal("eval", sample, sample)
    (mock_llama(tmp_path / "llama", "") / "llama-perplexity").unlink()
    assert "it holds no llama-perplexity" in refusal("eval", sample, sample)
