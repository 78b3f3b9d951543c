"""What the tests of safetensors folders share."""

import json

import numpy as np
from checks import export_as_previewed
from safetensors.numpy import load_file, save_file

from support import checkpoints
from support.checkpoints import PROMPT
from support.programs import run, tierscope

RECORD = json.loads(checkpoints.RECORD.read_bytes())


def edit_weights(folder, changes, file="model.safetensors"):
    tensors = load_file(folder / file) | changes
    save_file({name: np.array(each, order="C") for name, each in tensors.items() if each is not None}, folder / file)


def exported(source, output, *mix):
    tierscope("export", source, *mix, "-o", output, "--force")
    return output


def converted(folder, output):
    """With every tensor left alone."""
    export_as_previewed(folder, output, "--set", "*norm.weight=F32")
    return output


def token_ids(model, text):
    model.with_suffix(".txt").write_text(text, encoding="utf-8")
    return json.loads(
        run("llama-tokenize", "-m", model, "-f", model.with_suffix(".txt"), "--ids", "--no-escape").stdout
    )


def outputs_of(model, is_encoder=False):
    words = ["-m", model, "-t", 1, "-p", PROMPT, "-c", 256]
    if is_encoder:
        words += ["--pooling", "mean", "--embd-normalize", -1, "--embd-output-format", "array"]
        # It now and then loses the end of its output.
        printed = (run("llama-embedding", *words).stdout for _ in range(10))
        return np.array(json.loads(next(text for text in printed if "]]" in text))[0])
    run("llama-debug", *words, "--save-logits", "--logits-output-dir", model.parent, "--tensor-filter", "none")
    return np.fromfile(model.with_name(f"llamacpp-{model.stem}.bin"), np.float32)


def distance(model, recorded, is_encoder=False):
    """Of llama.cpp's outputs from transformers', as a share of their spread."""
    return np.std(checkpoints.some_of(outputs_of(model, is_encoder)) - recorded) / np.std(recorded)
