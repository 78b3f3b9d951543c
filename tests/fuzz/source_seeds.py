"""Seeds for Hugging Face folders, Ollama's manifests and the Hub's answers."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from support import checkpoints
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


def write_folders(folders: Path, plain: Path) -> dict[str, bytes]:
    """Each seed is the name of a file in these, and its bytes."""
    record = json.loads(checkpoints.RECORD.read_bytes())
    names = []
    for title in ("gemma4", "gemma4-moe", "gpt-oss-mxfp4", "mistral3", "phi3", "qwen3-vl", "qwen3.5", "smolvlm"):
        case = record[title] | {"tokenizer": "pieces"}
        small = json.loads(json.dumps(case).replace("49152", str(WORDS)))
        checkpoints.write_checkpoint(folders / title, small)
        names.append(f"{title}/config.json")
    for kind in ("adapter", "streams", "lists"):
        shutil.copytree(plain, folders / kind, dirs_exist_ok=True)

    settings = {"peft_type": "LORA", "lora_alpha": 4, "use_dora": True, "alpha_pattern": {"q_.*": 2}}
    checkpoints.edit_json(folders / "adapter/adapter_config.json", **settings)
    shapes = {"lora_A.weight": [2, WIDTH], "lora_B.weight": [WIDTH, 2], "lora_magnitude_vector": [WIDTH]}
    shapes = {f"base_model.model.model.layers.0.self_attn.q_proj.{name}": shape for name, shape in shapes.items()}
    checkpoints.write_weights(folders / "adapter/adapter_model.safetensors", shapes, "f32")

    state = {"blocksize": 8, "shape": [WIDTH, WIDTH], "nested_blocksize": 2, "nested_offset": 0.5}
    parts: dict[str, Any] = {
        "up_proj.weight": np.ones((8, 1), np.uint8),
        "up_proj.weight.absmax": np.ones(2, np.uint8),
        "up_proj.weight.quant_map": np.ones(16, np.float16),
        "up_proj.weight.nested_absmax": np.ones(1, np.float16),
        "up_proj.weight.nested_quant_map": np.ones(256, np.float16),
        "up_proj.weight.quant_state.bitsandbytes__nf4": np.frombuffer(json.dumps(state).encode(), np.uint8),
        "gate_proj.weight": np.ones((WIDTH, 1), np.uint32),
        "gate_proj.scales": np.ones((WIDTH, 1), np.float16),
        "gate_proj.biases": np.ones((WIDTH, 1), np.float16),
        "experts_blocks": np.ones((1, 2, 1, 16), np.uint8),
        "experts_scales": np.ones((1, 2, 1), np.uint8),
    }
    (folders / "streams/model.safetensors").write_bytes(save(parts))
    checkpoints.edit_json(folders / "streams/config.json", quantization={"bits": 8, "group_size": WIDTH})

    lists = folders / "lists"
    for name in ("tokenizer.json", "tokenizer.model"):
        (lists / name).unlink()
    (lists / "merges.txt").write_text("#version: 0.2\na b\n")
    checkpoints.edit_json(lists / "vocab.json", a=0, b=1, ab=2)
    checkpoints.edit_json(lists / "tokenizer_config.json", tokenizer_class="Qwen2Tokenizer")
    checkpoints.edit_json(lists / "generation_config.json", eos_token_id=[0, 1, 2])
    names += ["adapter/adapter_config.json", "adapter/adapter_model.safetensors", "streams/model.safetensors"]
    names += ["streams/config.json", "smolvlm/preprocessor_config.json"]
    names += [
        f"lists/{name}" for name in ("merges.txt", "vocab.json", "tokenizer_config.json", "generation_config.json")
    ]
    return {f"folder/{name.replace('/', '-')}": f"{name}\n".encode() + (folders / name).read_bytes() for name in names}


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
    seeds |= write_folders(folder / "folders", folder / "checkpoint")
    for name, seed in seeds.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(seed)
