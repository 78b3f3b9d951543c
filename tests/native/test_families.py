"""Exports of each family in llama.cpp 1.0.0, which has no program here that saves logits."""

import json
import math
import re

import pytest

from support import checkpoints
from support.programs import ROOT, run, tierscope

RECORD = json.loads(checkpoints.RECORD.read_bytes())


def perplexity_of(folder):
    model, text = folder.with_suffix(".gguf"), ROOT / "resources" / "eval" / "text.txt"
    tierscope("export", folder, "--preset", "F16", "-o", model, "--force")
    result = run("llama-perplexity", "-m", model, "-f", text, "-c", 64, "--chunks", 1)
    return float(re.search(r"\[1\]([\d.]+)", result.stdout)[1])


@pytest.mark.parametrize("title", [title for title, case in RECORD.items() if "config" in case and title != "bert"])
def test_a_family_loads_and_predicts(title, tmp_path):
    assert 1 < perplexity_of(checkpoints.write_checkpoint(tmp_path / "model", RECORD[title])) < math.inf


def test_a_list_of_windowed_layers_is_heeded(tmp_path):
    folder = checkpoints.write_checkpoint(tmp_path / "model", RECORD["gemma3"])
    usual = perplexity_of(folder)
    checkpoints.edit_json(folder / "config.json", layer_types=["full_attention"] + ["sliding_attention"] * 5)
    assert perplexity_of(folder) != pytest.approx(usual, rel=0.01)
