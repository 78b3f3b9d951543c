"""Presets, recipes and split sets against llama-quantize and llama.cpp's loader."""

import re
import shlex

import numpy as np
import pytest
from checks import random_tiers, refusal, tiers_of
from gguf_models import metadata, payloads, stored, weights, write, write_llama
from test_importance import importance, write_legacy

from support.programs import CLI, run, settings, tierscope

PRESETS = "Q8_0 Q6_K Q5_K_M Q5_K_S Q4_K_M Q4_K_S IQ4_NL Q4_0 IQ4_XS Q3_K_L Q3_K_M IQ3_M Q3_K_S IQ3_XXS Q2_K IQ2_M"


def dry_run_types(model, preset, *options):
    log = run("llama-quantize", "--dry-run", *options, model, preset).stderr
    # A fallback's warning breaks its tensor's line in two.
    entries = re.split(r"\[\s*\d+/\s*\d+\] ", log)[1:]
    found = (re.match(r"(\S+)\s.*?type =\s*(\w+)(?:.*?MiB \((\w+)\))?", entry, re.DOTALL) for entry in entries)
    return {match[1]: (match[3] or match[2]).upper() for match in found}


def planned(model, *mix):
    return tiers_of(tierscope("plan", model, *mix))


def written_types(path):
    return {name: tensor.tensor_type.name for name, tensor in stored(path).items()}


@pytest.mark.parametrize(
    "model",
    [
        "gpt2",
        "smollm2",
        {"layers": 17, "key_heads": 1},
        {"experts": 8, "layers": 9},
        {"experts": 4, "layers": 8, "tied": True},
        {"layers": 80},
        {"layers": 16, "architecture": "falcon"},
    ],
    ids=str,
)
def test_presets_choose_as_llama_quantize_does(real, tmp_path, model):
    if isinstance(model, str):
        source, matrix = real / f"{model}-F16.gguf", real / f"{model}.imatrix"
    else:
        source = write_llama(tmp_path / "model.gguf", **model)
        matrix = write_legacy(tmp_path / "matrix", {"blk.0.attn_q.weight": importance(256)})
    for preset in PRESETS.split():
        for options in ([], ["--imatrix", matrix]) if "IQ" in preset or preset == "Q4_0" else ([],):
            assert planned(source, "--preset", preset, *options) == dry_run_types(source, preset, *options), preset


def test_presets_are_named_in_the_file_as_llama_quantize_names_them(tmp_path):
    source = write_llama(tmp_path / "model.gguf", layers=1)
    for preset in ("Q5_K_S", "Q4_K_S", "Q3_K_L", "Q3_K_S", "Q2_K", "IQ4_XS"):
        run("llama-quantize", source, tmp_path / "theirs.gguf", preset)
        ours = tierscope("export", source, "--preset", preset)["files"][0]["path"]
        assert ours.endswith(f"model-{preset}.gguf")
        assert metadata(ours)["general.file_type"] == metadata(tmp_path / "theirs.gguf")["general.file_type"]


def test_a_recipe_makes_llama_quantize_give_the_same_types_and_comes_back_the_same(tmp_path):
    source, recipe = write_llama(tmp_path / "it's a model.gguf", layers=11), tmp_path / "my recipe.txt"
    tiers = random_tiers(tierscope("inspect", source), seed=5)
    inexpressible = ("ternary", "nvfp4", "IQ3_XXS", "IQ2", "IQ1")
    mix = settings({name: tier for name, tier in tiers.items() if not tier.startswith(inexpressible)})
    command = shlex.split(run(CLI, "recipe", source, *mix, "-o", recipe).stdout)
    run(*command)
    assert written_types(command[-2]) == planned(source, *mix)
    assert planned(source, "--recipe", recipe) == planned(source, *mix)
    assert run(CLI, "recipe", source, *mix).stdout == recipe.read_text()


def test_names_with_capitals_and_punctuation_are_spelt_out(tmp_path):
    names = ["A.weight", "a.weight", "a b=c(#*.weight", "é.weight", "axweight"]
    tensors = {name: weights(4, 256) for name in names}

    def describe(writer):
        for key in ("block_count", "context_length", "embedding_length", "attention.head_count"):
            writer.add_uint32(f"gpt2.{key}", 1)
        writer.add_layer_norm_eps(1e-5)

    source = write(tmp_path / "model.gguf", tensors, describe, "gpt2")
    tiers = dict(zip(names, ["Q4_0", "Q5_0", "Q6_K", "Q4_K", "Q3_K"], strict=True))
    command = shlex.split(tierscope("recipe", source, *settings(tiers), "-o", tmp_path / "recipe")["command"])
    run(*command)
    assert written_types(command[-2]) == planned(source, "--recipe", tmp_path / "recipe") == tiers


def test_what_a_recipe_cannot_express_is_named(tmp_path, minilm):
    source = write_llama(tmp_path / "model.gguf")
    tiers = {"blk.0.attn_q.weight": "ternary", "blk.0.attn_k.weight": "nvfp4", "blk.0.attn_v.weight": "IQ3_XXS"}
    assert {skip["id"] for skip in tierscope("recipe", source, *settings(tiers))["skipped"]} == tiers.keys()
    assert "is for GGUF models" in refusal("recipe", minilm)
    assert "never written to" in refusal("recipe", source, "-o", source)
    (tmp_path / "notes.txt").write_text("QUANT=q4_K was the best")
    assert "is not a recipe" in refusal("recipe", source, "-o", tmp_path / "notes.txt")


def test_a_recipes_command_spares_existing_files_and_fallbacks_are_listed(tmp_path):
    source = write_llama(tmp_path / "model-F16.gguf", width=288)
    exported = tierscope("export", source)
    report = tierscope("recipe", source)
    assert shlex.split(report["command"])[-2] == str(tmp_path / "model-Q4_K_M-2.gguf")
    assert report["skipped"] == exported["skipped"] != []


def test_a_pasted_command_may_set_only_the_embedding_and_the_output(tmp_path):
    source, options = write_llama(tmp_path / "model.gguf"), "--token-embedding-type q4_0 --output-tensor-type q5_k"
    (tmp_path / "recipe").write_text(f"./llama-quantize {options} in.gguf out.gguf Q8_0")
    assert planned(source, "--preset", "Q8_0", "--recipe", tmp_path / "recipe") == dry_run_types(
        source, "Q8_0", *options.split()
    )


@pytest.mark.parametrize("shape", [{"layers": 9}, {"layers": 9, "tied": True}, {"layers": 8, "experts": 4}], ids=str)
def test_a_pasted_command_gives_the_types_that_running_it_does(tmp_path, shape):
    source, recipe = write_llama(tmp_path / "model.gguf", **shape), tmp_path / "recipe"
    (tmp_path / "types").write_text("blk.1.attn_v=q8_0 blk.[02].ffn_down=q5_0")
    for options, preset in [
        (["--tensor-type-file", tmp_path / "types"], "Q4_K_M"),
        (["--tensor-type", "blk.0.=q6_k", "--leave-output-tensor"], "Q3_K_M"),
        (["--output-tensor-type", "q5_k", "--tensor-type", "output=q4_0"], "Q4_K"),
        (["--pure", "--token-embedding-type", "q8_0"], "Q5_K_M"),
        (["--tensor-type", "attn_q=q4_0"], "BF16"),
        ([], "Q5_1"),
        ([], "MXFP4_MOE"),
        ([], "14"),
    ]:
        recipe.write_text(shlex.join(["llama-quantize", *map(str, options), "in.gguf", "out.gguf", preset, "4"]))
        assert planned(source, "--recipe", recipe) == dry_run_types(source, preset, *options), recipe.read_text()


ITEMS = [r"blk\.[01]\.ffn_.*=q3_K", "output.weight=Q5_K", "ATTN_V=iq4_xs", "ffn_down=q6_k"]


@pytest.mark.parametrize(
    "text",
    [
        " ".join(ITEMS),
        "\ufeff# Mine\r\n\r\n" + "  # why\r\n".join(ITEMS),
        "./llama-quantize \\\n"
        + "".join(f'  --tensor-type "{item}" \\\n' for item in ITEMS)
        + "  in.gguf out.gguf Q8_0",
    ],
)
@pytest.mark.parametrize("width", [256, 288])
def test_a_regex_recipe_is_read_as_llama_quantize_reads_it(tmp_path, text, width):
    source, recipe = write_llama(tmp_path / "model.gguf", layers=3, width=width), tmp_path / "recipe.txt"
    recipe.write_text(text, encoding="utf-8", newline="")
    options = [word for item in ITEMS for word in ("--tensor-type", item)]
    assert planned(source, "--preset", "Q8_0", "--recipe", recipe) == dry_run_types(source, "Q8_0", *options)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("attn_q=q4_K\nffn(=q4_K", 'line 2 has "ffn(", which is not a valid regular expression'),
        ("\n\nattn_q=Q4_K_M", 'line 3 names "Q4_K_M", which is not a tensor type'),
        ("attn_q q4_K", 'line 1 has "attn_q", which is not of the form'),
        ("nothing=q4_K", "none of its patterns matches"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_line(tmp_path, text, cause):
    (tmp_path / "recipe.txt").write_text(text)
    assert cause in refusal("plan", write_llama(tmp_path / "model.gguf"), "--recipe", tmp_path / "recipe.txt")


def test_a_split_export_loads_in_llama_cpp_and_merges_to_the_same_tensors(tmp_path):
    def logits(model):
        run("llama-debug", "-m", model, "-p", "w1 w2", "--save-logits", "--logits-output-dir", tmp_path / "logits")
        return np.fromfile(tmp_path / "logits" / f"llamacpp-{model.stem}.bin", np.float32)

    sample, whole = tierscope("sample")["path"], tmp_path / "whole.gguf"
    tierscope("export", sample, "-o", whole)
    report = tierscope("export", sample, "--split", "1MB", "-o", tmp_path / "set.gguf")
    first = tmp_path / f"set-00001-of-{len(report['files']):05}.gguf"
    assert str(first) in report["load"]
    np.testing.assert_array_equal(logits(first), logits(whole))
    run("llama-gguf-split", "--merge", first, tmp_path / "merged.gguf")
    assert payloads(tmp_path / "merged.gguf") == payloads(whole)
    run("llama-gguf-split", "--split-max-tensors", 9, "--no-tensor-first-split", whole, tmp_path / "theirs")
    tierscope("export", sorted(tmp_path.glob("theirs-*"))[3], "--preset", "Q4_K_M", "-o", tmp_path / "back.gguf")
    assert (tmp_path / "back.gguf").read_bytes() == whole.read_bytes()
