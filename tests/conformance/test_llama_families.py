"""Hugging Face folders as GGUF, run in llama.cpp, against what its converter and transformers made of them."""

import json

import numpy as np
import pytest
from checks import export_as_previewed
from gguf_models import metadata, payloads
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

from support import checkpoints
from support.checkpoints import AWKWARD, PROMPT, write_checkpoint
from support.programs import CLI, run, tierscope

RECORD = json.loads(checkpoints.RECORD.read_bytes())


def converted(folder, output):
    export_as_previewed(
        folder,
        output,
        "--set",
        "token_embd.weight=" + tierscope("inspect", folder, "--tiers", "F32")["tensors"][0]["type"],
    )
    return output


def token_ids(model, text):
    model.with_suffix(".txt").write_text(text, encoding="utf-8")
    return json.loads(
        run("llama-tokenize", "-m", model, "-f", model.with_suffix(".txt"), "--ids", "--no-escape").stdout
    )


def outputs_of(model, is_encoder):
    words = ["-m", model, "-t", 1, "-p", PROMPT, "-c", 256]
    if is_encoder:
        words += ["--pooling", "mean", "--embd-normalize", -1, "--embd-output-format", "array"]
        # It now and then loses the end of its output.
        printed = (run("llama-embedding", *words).stdout for _ in range(10))
        return np.array(json.loads(next(text for text in printed if "]]" in text))[0])
    run("llama-debug", *words, "--save-logits", "--logits-output-dir", model.parent, "--tensor-filter", "none")
    return np.fromfile(model.with_name(f"llamacpp-{model.stem}.bin"), np.float32)


@pytest.mark.parametrize("title", RECORD)
def test_a_family_converts_as_upstream_does_and_runs_as_transformers_does(title, tmp_path):
    case = RECORD[title]
    folder = (
        checkpoints.real_folder(case["repository"])
        if "repository" in case
        else write_checkpoint(tmp_path / "model", case)
    )
    model = converted(folder, tmp_path / "out.gguf")
    found = checkpoints.summary_of(model)
    is_encoder = "bert.block_count" in case["keys"]
    # llama.cpp has no use for a WordPiece tokenizer's pre-tokeniser.
    keys = {key: value for key, value in case["keys"].items() if not (is_encoder and key == "tokenizer.ggml.pre")}
    assert found["tensors"] == case["tensors"]
    assert {key: found["keys"].get(key) for key in keys} == keys
    assert token_ids(model, AWKWARD) == case["ids"]
    error = checkpoints.some_of(outputs_of(model, is_encoder)) - case["outputs"]
    assert np.std(error) < 0.05 * np.std(case["outputs"])


@pytest.mark.parametrize("prepends", [False, True])
def test_a_tokenizer_without_its_sentencepiece_file_still_gives_the_same_ids(prepends, tmp_path):
    folder = write_checkpoint(tmp_path / "model", RECORD["mistral"])
    (folder / "tokenizer.model").unlink()
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁")] * prepends + [normalizers.Replace(" ", "▁")])
    tokenizer.save(str(folder / "tokenizer.json"))
    text = AWKWARD + PROMPT + "<|end|>"
    assert token_ids(converted(folder, tmp_path / "out.gguf"), text) == tokenizer.encode(text).ids


WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
UPPER, LOWER, LEAD = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]", r"[^\r\n\p{L}\p{N}]?"
CASED = rf"{LEAD}{UPPER}*{LOWER}+END|{LEAD}{UPPER}+{LOWER}*END|DIGITS|"
CASED += r" ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"


@pytest.mark.parametrize(
    ("name", "pattern", "digits"),
    [
        ("qwen2", WORDS, ""),
        ("llama-bpe", WORDS, "{1,3}"),
        ("dbrx", WORDS, "{1,3}"),
        ("tekken", CASED.replace("END", ""), ""),
        ("gpt-4o", CASED.replace("END", "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"), "{1,3}"),
    ],
    ids=lambda value: value[:9],
)
def test_a_pre_tokeniser_gets_the_name_that_splits_as_it_does(name, pattern, digits, tmp_path):
    folder = write_checkpoint(tmp_path / "model", RECORD["gpt-neox"])
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    split = pre_tokenizers.Split(Regex(pattern.replace("DIGITS", r"\p{N}" + digits)), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
    tokenizer.model.ignore_merges = name in ("llama-bpe", "tekken")
    if name == "qwen2":
        tokenizer.normalizer = normalizers.NFC()
    tokenizer.save(str(folder / "tokenizer.json"))
    export_as_previewed(folder, model := tmp_path / "out.gguf")
    assert f'"{name}"' in json.dumps(tierscope("inspect", model, "--tiers", "F32")["metadata"])
    text = AWKWARD + " camelCaseWORDS I'LL a/b\n"
    assert token_ids(model, text) == tokenizer.encode(text).ids


def test_a_folder_is_calibrated_fitted_and_scored_as_its_gguf_file_is(tmp_path):
    folder = write_checkpoint(tmp_path / "tiny-1.5", RECORD["mixtral"])
    whole, short = converted(folder, tmp_path / "whole.gguf"), ["--context", 64, "--chunks", 2]
    results = []
    for source in (folder, whole):
        tierscope("measure", source, *short, "-o", tmp_path / "s.json")
        mix = ["--fit", "7bpw", "--sensitivity", tmp_path / "s.json", "--calibrate", "--tokens", 600]
        output = tierscope("export", source, *mix)["files"][0]["path"]
        results.append((payloads(output), tierscope("eval", source, output, *short)["results"][0]["kl_divergence"]))
    assert results[0] == results[1]
    [made] = tmp_path.glob("tiny-1.5-*bpw.gguf")
    assert metadata(made)["general.name"][1] == "tiny-1.5"
    assert tierscope("imatrix", folder, *short, "-o", tmp_path / "m")["entries"] > 10
    assert "of disk" in run(CLI, "calibrate", folder, "--tokens", 100, "--no-cache", "-o", tmp_path / "c").stderr
