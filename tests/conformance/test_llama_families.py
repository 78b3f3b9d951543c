"""Hugging Face folders as GGUF, run in llama.cpp, against what its converter and transformers made of them."""

import json

import numpy as np
import pytest
from checks import by_id, export_as_previewed
from converting import RECORD, converted, distance, exported, token_ids
from gguf_models import metadata, payloads
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

from support import checkpoints
from support.checkpoints import AWKWARD, PROMPT, write_checkpoint
from support.programs import CLI, run, tierscope

VARIATIONS = json.loads(checkpoints.VARIATIONS.read_bytes())


def check_summary(file, case, unused=()):
    found = checkpoints.summary_of(file)
    keys = {key: value for key, value in case["keys"].items() if key not in unused}
    # The converter passes over the embedding that this comes from.
    found["tensors"].pop("v.token_embd.img_break", None)
    assert found["tensors"] == case["tensors"]
    assert {key: found["keys"].get(key) for key in keys} == keys


@pytest.mark.parametrize("title", RECORD)
def test_a_family_converts_as_upstream_does_and_runs_as_transformers_does(title, tmp_path):
    case = RECORD[title]
    folder = (
        checkpoints.real_folder(case["repository"])
        if "repository" in case
        else write_checkpoint(tmp_path / "model", case)
    )
    model = converted(folder, tmp_path / "out.gguf")
    is_encoder = "bert.block_count" in case["keys"]
    # llama.cpp has no use for a WordPiece tokenizer's pre-tokeniser, or for scores beside merges.
    check_summary(model, case, ["tokenizer.ggml.pre"] * is_encoder + ["tokenizer.ggml.scores"] * ("gemma4" in title))
    projectors = list(tmp_path.glob("mmproj-*"))
    assert len(projectors) == ("projector" in case)
    for projector in projectors:
        check_summary(projector, case["projector"])
    assert token_ids(model, AWKWARD) == case["ids"]
    assert distance(model, case["outputs"], is_encoder) < 0.05


@pytest.mark.parametrize("title", VARIATIONS)
def test_other_settings_run_as_in_transformers_and_adapters_as_in_peft(title, tmp_path):
    case = VARIATIONS[title]
    base = RECORD[case["family"]]
    assert np.std(np.subtract(case["outputs"], base["outputs"])) > 0.04 * np.std(base["outputs"])
    folder = checkpoints.write_variation(tmp_path, base, case)
    assert distance(exported(folder, tmp_path / "out.gguf", "--set", "*=F32"), case["outputs"]) < 0.01


@pytest.mark.parametrize("title", ["qwen3.5", "qwen3.5-moe", "gemma4", "gemma4-moe", "gpt-oss-mxfp4", "smollm3"])
def test_a_new_family_has_true_roles_and_is_calibrated_fitted_and_scored(title, tmp_path):
    folder = write_checkpoint(tmp_path / "model", RECORD[title])
    short = ["--context", 64, "--chunks", 2, "--tokens", 600]
    report = tierscope(
        "export", folder, "--fit", "10bpw", "--calibrate", "--score", *short, "-o", tmp_path / "out.gguf"
    )
    # Random weights make a delta net chaotic.
    assert 0 < report["scores"]["results"][0]["kl_divergence"] < (1.5 if "qwen" in title else 0.3)
    assert not [note for note in report["notes"] if "v.blk" in note]
    tensors = by_id(tierscope("inspect", folder, "--tiers", "Q8_0"))
    roles = {name: each["role"] for name, each in tensors.items() if "unavailable" not in each["tiers"]["Q8_0"]}
    assert not [name for name, role in roles.items() if role in ("other", "attention, other")]
    written = {
        name: each["type"]
        for name, each in by_id(tierscope("inspect", tmp_path / "out.gguf", "--tiers", "F32")).items()
    }
    if title.startswith("qwen3.5"):
        assert roles["blk.0.attn_qkv.weight"] == roles["blk.0.attn_gate.weight"] == "state-space in"
        assert written["blk.0.ssm_alpha.weight"] == written["blk.0.ssm_beta.weight"] == "BF16"
    if "mxfp4" in title:
        assert {kind for name, kind in written.items() if name.endswith("_exps.weight")} == {"MXFP4"}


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
        ("qwen35", WORDS.replace(r"\p{L}+", r"[\p{L}\p{M}]+").replace(r"\s\p{L}", r"\s\p{L}\p{M}"), ""),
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
    if name.startswith("qwen"):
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
