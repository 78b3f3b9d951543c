"""Seeds for Hugging Face folders, Ollama's manifests and the Hub's answers."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from support.programs import ROOT

WIDTH, WORDS = 4, 448


def write_checkpoint(folder: Path) -> dict[str, bytes]:
    shapes: dict[str, tuple[int, ...]] = {"embed_tokens": (WORDS, WIDTH), "norm": (WIDTH,)}
    shapes |= {f"layers.0.{name}_layernorm": (WIDTH,) for name in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qkvo"}
    shapes |= {f"layers.0.mlp.{name}_proj": (WIDTH, WIDTH) for name in ("gate", "up")}
    tensors: dict[str, Any] = {f"model.{name}.weight": np.ones(shape, np.float16) for name, shape in shapes.items()}
    packed = {"weight_packed": np.ones((WIDTH, 1), np.int32), "weight_scale": np.ones((WIDTH, 1), np.float16)}
    packed["weight_shape"] = np.array([WIDTH, WIDTH])
    tensors |= {f"model.layers.0.mlp.down_proj.{name}": part for name, part in packed.items()}
    scheme = {"weights": {"type": "int", "num_bits": 8, "group_size": WIDTH}}
    config = {
        "architectures": ["LlamaForCausalLM"],
        "vocab_size": WORDS,
        "rms_norm_eps": 1e-5,
        "tie_word_embeddings": True,
        "max_position_embeddings": 64,
        "rope_scaling": {"rope_type": "yarn", "factor": 8.0},
        "quantization_config": {"quant_method": "compressed-tensors", "config_groups": {"group_0": scheme}},
        **dict.fromkeys(("hidden_size", "intermediate_size"), WIDTH),
        **dict.fromkeys(("num_hidden_layers", "num_attention_heads", "eos_token_id"), 1),
    }
    tokenizer = {
        "added_tokens": [{"id": 3, "content": "<|end|>", "special": True}],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True},
        "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
    }
    shutil.copytree(ROOT / "tests" / "samples" / "pieces", folder, dirs_exist_ok=True)
    (folder / "model.safetensors").write_bytes(save(tensors))
    (folder / "config.json").write_text(json.dumps(config))
    names = {"safetensors": "model.safetensors", "config": "config.json", "pieces": "tokenizer.model"}
    seeds = {f"{target}/folder": (folder / name).read_bytes() for target, name in names.items()}
    return seeds | {"tokenizer/bytes": json.dumps(tokenizer).encode()}


def write_blobs(folder: Path) -> bytes:
    blobs = {
        "model": (folder / "model.gguf").read_bytes(),
        "config": b"{}",
        "template": b"{{ .Prompt }}",
        "params": b'{"stop": ["a b"], "top_k": 4}',
        "messages": b'[{"role": "user", "content": "Hi"}]',
    }
    (folder / "blobs").mkdir(exist_ok=True)
    layers = []
    for number, (kind, blob) in enumerate(blobs.items()):
        (folder / "blobs" / f"sha256-{number:064}").write_bytes(blob)
        layers.append({"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{number:064}"})
    media = "application/vnd.docker.distribution.manifest.v2+json"
    return json.dumps({"schemaVersion": 2, "mediaType": media, "config": layers.pop(1), "layers": layers}).encode()


def write_all(folder: Path) -> None:
    page = [{"type": "file", "path": "a/b.gguf", "size": 9, "oid": "1" * 40, "lfs": {"oid": "2" * 64}}]
    seeds = write_checkpoint(folder / "checkpoint") | {
        "manifest/chat": write_blobs(folder),
        "hub/page": json.dumps(page).encode(),
        "hub/name": b"hf:me/model@refs/pr/1/a/b.gguf",
        "hub/address": b"https://huggingface.co/me/model/blob/v%2F1/a%20b/c.gguf?download=true",
    }
    for name, seed in seeds.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(seed)
