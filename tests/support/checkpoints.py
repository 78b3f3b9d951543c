"""Small Hugging Face folders with random weights, made again from what record_families.py recorded of them."""

import hashlib
import json
import re
import shutil
import zlib
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from support.programs import ROOT

SAMPLES = ROOT / "tests" / "samples"
RECORD = SAMPLES / "families.json"
VARIATIONS = SAMPLES / "variations.json"
QUANTISED = SAMPLES / "quantised.safetensors"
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


def random_weights(name: str, shape: list[int], stored: str) -> NDArray[Any]:
    random = np.random.default_rng(zlib.crc32(name.encode()))
    if name.endswith(("_blocks", "_scales")):
        return random.integers(*((0, 256) if name.endswith("_blocks") else (121, 124)), shape, np.uint8)
    values = random.standard_normal(shape, np.float32) * np.float32(0.15)
    is_gain = len(shape) == 1 and name.endswith((".weight", "scale", "scalar", "magnitude_vector"))
    return np.asarray(values + (is_gain + 9 * name.endswith("_max") - 9 * name.endswith("_min"))).astype(TYPES[stored])


def write_weights(file: Path, shapes: dict[str, list[int]], stored: str) -> None:
    save_file({name: random_weights(name, shape, stored) for name, shape in shapes.items()}, file, {"format": "pt"})


def edit_json(path: Path, **changes: Any) -> None:
    path.write_text(json.dumps((json.loads(path.read_bytes()) if path.exists() else {}) | changes))


def add_tokens(folder: Path, tokens: dict[str, int]) -> None:
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    added = json.loads((folder / "tokenizer.json").read_bytes())["added_tokens"]
    added += [{"id": number, "content": text} | flags for text, number in tokens.items()]
    edit_json(folder / "tokenizer.json", added_tokens=added)
    by_id = {each["id"]: {key: value for key, value in each.items() if key != "id"} for each in added}
    edit_json(folder / "tokenizer_config.json", added_tokens_decoder=by_id)


def write_checkpoint(folder: Path, case: dict[str, Any]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(case["config"]))
    copy_tokenizer(case["tokenizer"], folder)
    if "vision_config" in case["config"]:
        pixels = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.3, 0.4], "size": {"longest_edge": 112}}
        edit_json(folder / "preprocessor_config.json", **pixels, image_seq_length=4)
    if case["config"]["model_type"] == "mistral3":
        add_tokens(folder, {"[IMG_BREAK]": 441})
    write_weights(folder / "model.safetensors", case["shapes"], case["type"])
    return folder


def write_variation(folder: Path, base: dict[str, Any], case: dict[str, Any]) -> Path:
    """A family's model with other settings, or an adapter beside it."""
    if "changes" in case:
        return write_checkpoint(folder / "model", base | {"config": base["config"] | case["changes"]})
    write_checkpoint(folder / "base", base)
    (adapter := folder / "tuned").mkdir()
    edit_json(adapter / "adapter_config.json", **case["adapter"] | {"base_model_name_or_path": "/elsewhere/base"})
    write_weights(adapter / "adapter_model.safetensors", case["shapes"], "f32")
    if case["adapter"]["ensure_weight_tying"]:
        parts = load_file(adapter / "adapter_model.safetensors")
        for own, shared in ("AB", "BA"):
            turned = parts[f"base_model.model.model.embed_tokens.lora_embedding_{shared}"].T.copy()
            parts[f"base_model.model.lm_head.lora_{own}.weight"] = turned
        save_file(parts, adapter / "adapter_model.safetensors")
    return adapter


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
    tensors = {each.name: (each.tensor_type.name, each.data) for each in reader.tensors}
    # The converter joins these, which only the newest llama.cpp loads.
    for name in [name for name in tensors if name.endswith((".attn_qkv_gate.weight", ".ssm_beta_alpha.weight"))]:
        (stored, rows), layer = tensors.pop(name), name.rsplit(".", 2)[0]
        first, second = ("attn_qkv", "attn_gate") if "qkv" in name else ("ssm_beta", "ssm_alpha")
        cut = len(tensors[f"{layer}.ssm_conv1d.weight"][1]) if "qkv" in name else len(rows) // 2
        tensors |= {f"{layer}.{first}.weight": (stored, rows[:cut]), f"{layer}.{second}.weight": (stored, rows[cut:])}
    kinds: dict[str, bytes] = {}
    for name, (stored, data) in sorted(tensors.items()):
        kind = re.sub(r"blk\.\d+\.", "", name)
        # An exponential's last bit depends on the library.
        exact = data.astype(np.float16) if kind in ("ssm_a", "a.per_dim_scale.weight") else data
        kinds[kind] = kinds.get(kind, b"") + f"{name} {stored} {data.shape} {short_hash(exact.tobytes())}".encode()
    return {"keys": keys, "tensors": {kind: short_hash(described) for kind, described in kinds.items()}}


def some_of(values: NDArray[Any]) -> NDArray[Any]:
    return values[:: len(values) // 24][:24]
