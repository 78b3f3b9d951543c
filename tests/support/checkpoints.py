"""Small Hugging Face folders with random weights, made again from what record_families.py recorded of them."""

import hashlib
import json
import shutil
import zlib
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors.numpy import save_file

from support.programs import ROOT

SAMPLES = ROOT / "tests" / "samples"
RECORD = SAMPLES / "families.json"
TOKENIZERS = {
    "gpt2": "openai-community/gpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "minilm": "Xenova/all-MiniLM-L6-v2",
}
TYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
PROMPT = "The quick brown fox jumps over the lazy dog, and then it sleeps until the evening comes."
AWKWARD = "Hello  world,   it's 1234567 o'clock!\n\n\tnaïve Привет 你好世界 مرحبا 🦙👩‍👩‍👧 3.14e-10 ...   end"


def real_folder(repository: str, patterns: tuple[str, ...] = ("*.json", "model.safetensors", "README.md")) -> Path:
    return Path(snapshot_download(repository, allow_patterns=list(patterns)))


def copy_tokenizer(kind: str, folder: Path) -> None:
    source = real_folder(TOKENIZERS[kind], ("*.json",)) if kind in TOKENIZERS else SAMPLES / "pieces"
    for file in source.glob("*token*"):
        shutil.copyfile(file, folder / file.name)


def random_weights(name: str, shape: list[int]) -> NDArray[Any]:
    values = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape, np.float32) * np.float32(0.15)
    return np.asarray(values + (len(shape) == 1 and name.endswith(".weight")))


def write_checkpoint(folder: Path, case: dict[str, Any]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(case["config"]))
    copy_tokenizer(case["tokenizer"], folder)
    tensors = {name: random_weights(name, shape).astype(TYPES[case["type"]]) for name, shape in case["shapes"].items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


def short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def summary_of(path: Path) -> dict[str, Any]:
    """A GGUF file's keys, with long values hashed, and a hash of its tensors of each kind."""
    reader = gguf.GGUFReader(path)
    keys = {}
    for key, field in reader.fields.items():
        if not key.startswith(("GGUF.", "general.")) or key.startswith(
            ("general.sampling.", "general.arch", "general.license")
        ):
            text = json.dumps(field.contents())
            keys[key] = f"{field.types[-1].name} {text if len(text) < 40 else short_hash(text.encode())}"
    kinds: dict[str, bytes] = {}
    for tensor in sorted(reader.tensors, key=lambda each: each.name):
        kind = tensor.name.split(".", 2)[-1] if tensor.name.startswith("blk.") else tensor.name
        described = (
            f"{tensor.name} {tensor.tensor_type.name} {tensor.shape.tolist()} {short_hash(tensor.data.tobytes())}"
        )
        kinds[kind] = kinds.get(kind, b"") + described.encode()
    return {"keys": keys, "tensors": {kind: short_hash(described) for kind, described in kinds.items()}}


def some_of(values: NDArray[Any]) -> NDArray[Any]:
    return values[:: len(values) // 24][:24]
