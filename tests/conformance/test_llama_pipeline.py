"""export --score, the division of the data between calibrating and scoring, and calibration data as people have it."""

import gzip
import json
import os
import random
from pathlib import Path

import pytest
import runnable_models as models
from checks import refusal
from gguf_models import payloads

from support.programs import CLI, run, tierscope

SHORT = ["--context", 64, "--threads", 1]


@pytest.fixture
def tiny(tmp_path):
    return models.llama(tmp_path / "tiny.gguf")


def prose(seed, size):
    return "".join(random.Random(seed).choices("etaoin shrdlu ", k=size))


def calibrated(model, text, *options):
    tierscope("calibrate", model, "--text", text, *options, "-o", model.with_name("c"))
    return payloads(model.with_name("c"))


def test_the_verdict_is_on_the_exported_file_and_names_a_winner_only_if_there_is_one(real, tmp_path):
    source, output = real / "gpt2-F16.gguf", tmp_path / "mix.gguf"
    size = tierscope("plan", source, "--preset", "Q3_K_M")["bytes"]
    options = ["--context", 128, "--chunks", 8]
    report = tierscope("export", source, "--fit", size, "--calibrate", "--score", *options, "-o", output)
    ours, preset = report["scores"]["results"]
    assert (ours["path"], ours["tokens"], preset["name"]) == (str(output), 8 * 63, "Q3_K_M")
    assert ours["kl_divergence"] == tierscope("eval", source, output, *options)["results"][0]["kl_divergence"]
    gain = round(100 * (1 - ours["kl_divergence"] / preset["kl_divergence"]))
    assert f"{gain}% lower than Q3_K_M at this size" in report["verdict"]


def test_two_files_that_differ_by_chance_get_more_text_and_no_winner(tiny):
    report = tierscope("export", tiny, "--preset", "Q8_0", "--set", "blk.1.attn_k.weight=F16", "--score", *SHORT)
    assert "no measurable difference from Q8_0" in report["verdict"]
    assert report["scores"]["results"][0]["tokens"] == 16 * 31
    assert "requires --calibrate or --score" in refusal("export", tiny, "--chunks", 2, status=2)


@pytest.mark.parametrize("length", [["--tokens", 512], ["--chunks", 16], ["--chunks", 100]])
def test_no_byte_of_a_text_serves_both_the_calibration_and_the_score(tiny, tmp_path, length):
    def outcome(text):
        (tmp_path / "big.txt").write_text(text)
        mix = ["--set", "*=Q4_0", "--text", tmp_path / "big.txt", *length, *SHORT, "-o", tmp_path / "q.gguf", "--force"]
        scores = tierscope("export", tiny, *mix, "--calibrate", "--score")["scores"]
        assert scores["workload"] == "big.txt"
        # llama-perplexity now and then loses its last line, and the figure is then worked out from its outputs.
        return payloads(tmp_path / "q.gguf"), pytest.approx(scores["baseline"]["perplexity"], rel=1e-5)

    # The byte tokenizer reads a token for each letter, and the calibration's part ends within the first half.
    read = length[1] * (64 if length[0] == "--chunks" else 1)
    text = prose(0, 400_000)
    weights, perplexity = outcome(text)
    other_weights, same_perplexity = outcome(prose(1, 6 * read) + text[6 * read :])
    assert (other_weights != weights, same_perplexity.expected) == (True, perplexity)
    same_weights, other_perplexity = outcome(text[: 6 * read] + prose(2, len(text) - 6 * read))
    assert (same_weights, other_perplexity.expected != perplexity) == (weights, True)


def test_a_calibration_of_other_data_is_not_said_to_have_read_this(tiny, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(prose(name, 3000))
    calibrated(tiny, tmp_path / "a.txt")

    def scored_on(name):
        options = ["--calibration", tmp_path / "c", "--text", tmp_path / name, *SHORT, "--force"]
        return tierscope("export", tiny, "--set", "*=Q4_0", "--score", *options)["scores"]["workload"]

    assert (scored_on("a.txt"), scored_on("b.txt")) == ("the built-in text", "b.txt")


def test_plan_and_export_calibrate_alike(tiny, tmp_path):
    mix = ["--set", "*=Q4_0", "--calibrate", "--tokens", 256, *SHORT]
    tierscope("plan", tiny, *mix, "-o", tmp_path / "plan.json")
    tierscope("export", tiny, "--plan", tmp_path / "plan.json", "-o", tmp_path / "planned.gguf")
    tierscope("export", tiny, *mix, "-o", tmp_path / "direct.gguf")
    assert (tmp_path / "planned.gguf").read_bytes() == (tmp_path / "direct.gguf").read_bytes()


def test_what_cannot_succeed_is_refused_before_the_model_is_run(tiny, tmp_path):
    (taken := tmp_path / "taken.gguf").write_text("mine")
    for words, cause in [
        (["export", tiny, "--fit", "9bpw", "-o", taken], "exists already. --force replaces it"),
        (["export", tiny, "--fit", "9bpw", "-o", tmp_path / "no" / "x.gguf"], "its folder does not exist"),
        (["export", tiny, "--fit", "1kB"], "no mix fits"),
        (["export", tiny, "--fit-memory", "1kB"], "no mix fits"),
        (["export", tiny, "--score", "--text", tmp_path / "none.txt"], "no such file"),
        (["plan", tiny, "-o", taken], "is not a plan"),
        (["ladder", tiny, "--size", "1kB", "-o", tmp_path / "ladder"], "no mix fits"),
    ]:
        assert cause in refusal(*words, "--calibrate")
    assert not (Path(os.environ["XDG_CACHE_HOME"]) / "tierscope" / "calibrations").exists()


def test_a_large_folder_is_drawn_from_end_to_end_and_through_links(tiny, tmp_path):
    folder, linked = tmp_path / "texts", tmp_path / "elsewhere"
    for place in (folder, linked):
        place.mkdir()
    (folder / "z").symlink_to(linked)
    (linked / "loop").symlink_to(folder)
    files = [(folder if number < 900 else linked) / f"{number:04}.txt" for number in range(1000)]
    for file in files:
        file.write_text(prose(file.name, 600))
    before = calibrated(tiny, folder, "--tokens", 16384)
    for tenth in range(10):
        for file in files[100 * tenth :][:100]:
            file.write_text(file.read_text().upper())
        before, earlier = calibrated(tiny, folder, "--tokens", 16384), before
        assert before != earlier, tenth


def test_rows_give_the_same_in_every_wrapping(tiny, tmp_path):
    pairs = [(f"add {number} to NaN", "the sum") for number in range(20)]
    chats = [{"messages": [{"role": "user", "content": a}, {"role": "assistant", "content": b}]} for a, b in pairs]
    alpaca = [{"instruction": a, "input": "", "output": b, "score": float("nan")} for a, b in pairs]
    forms = {
        "chats.jsonl": "\n".join(map(json.dumps, chats)),
        "alpaca.jsonl": "\n".join(map(json.dumps, alpaca)),
        "lines.json": "\n".join(map(json.dumps, alpaca)),
        "alpaca.json": json.dumps(alpaca, indent=2),
        "wrapped.json": json.dumps({"version": 1, "data": chats}),
    }
    for name, text in forms.items():
        (tmp_path / name).write_text(text)
    first, *others = (calibrated(tiny, tmp_path / name) for name in forms)
    assert others == [first] * len(others)
    for name, contents, cause in [
        ("cut.json", forms["alpaca.json"][:-40].encode(), "not valid JSON at line"),
        ("odd.json", b'{"data": [{"body": "x"}]}', "item 1 has neither"),
        ("rows.parquet", b"PAR1\x15\x04\x15\x00", "a Parquet file"),
        ("rows.jsonl.gz", gzip.compress(b"{}"), "compressed with gzip"),
    ]:
        (tmp_path / name).write_bytes(contents)
        assert cause in refusal("calibrate", tiny, "--text", tmp_path / name, "-o", tmp_path / "c")


def test_special_tokens_in_a_text_are_one_token_each(real, tmp_path):
    model, text = real / "smollm2-F16.gguf", "<|im_start|>user\nHello there<|im_end|>"
    (tmp_path / "rows.jsonl").write_text(json.dumps({"text": text}))
    ids = json.loads(run("llama-tokenize", "-m", model, "-p", text + "\n\n", "--ids").stdout)
    assert tierscope("calibrate", model, "--text", tmp_path / "rows.jsonl", "-o", tmp_path / "c")["tokens"] == len(ids)


def test_an_importance_matrix_gives_away_no_folder_and_is_no_calibration(tiny, tmp_path):
    (text := tmp_path / "secret place" / "words.txt").parent.mkdir()
    text.write_text(prose(0, 2000))
    run("llama-imatrix", "-m", tiny, "-f", text, "-c", 64, "--no-ppl", "-o", tmp_path / "matrix.gguf")
    for flag in ("--imatrix", "--calibration"):
        folder = tmp_path / flag.strip("-")
        run(CLI, "ladder", tiny, flag, tmp_path / "matrix.gguf", "--size", "Q4_0", *SHORT, "-o", folder)
        published = b"".join(file.read_bytes() for file in folder.iterdir())
        assert (b"words.txt" in published, b"secret place" in published) == (True, False)
        assert "rounded by an importance matrix" in (folder / "README.md").read_text()
