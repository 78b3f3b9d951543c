"""Records what transformers makes of other settings, PEFT of adapters, and bitsandbytes and MLX of a matrix."""

import json
import tempfile
from pathlib import Path
from typing import Any

import bitsandbytes
import mlx.core as mlx
import numpy as np
import peft
import torch
from safetensors.numpy import save_file

from support import checkpoints
from support.record_families import LONG, loaded, outputs_of, save_record, shapes_in

YARN = {"type": "yarn", "factor": 8.0, "original_max_position_embeddings": 16}
PLAIN = {"rope_theta": 1e4}
WINDOW, FULL = "sliding_attention", "full_attention"

SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "yarn added to saved parameters": ("qwen3", {"rope_scaling": YARN}),
    "yarn with an attention factor": ("qwen3", {"rope_parameters": PLAIN | YARN | {"attention_factor": 0.7}}),
    "yarn with slopes": ("mistral", {"rope_parameters": PLAIN | YARN | {"mscale": 0.5, "mscale_all_dim": 3.0}}),
    "rotary keys of transformers 4": (
        "llama",
        {"rope_parameters": None, "rope_theta": 500.0, "rope_scaling": {"type": "linear", "factor": 4.0}},
    ),
    "long factors with an attention factor": ("phi3", {"rope_parameters": PLAIN | LONG | {"attention_factor": 1.6}}),
    "gemma2 score scale": ("gemma2", {"query_pre_attn_scalar": 256}),
    "gemma3 score scale": ("gemma3", {"query_pre_attn_scalar": 64}),
    "gemma3 with layers cut out": ("gemma3", {"layer_types": [WINDOW] * 3 + [FULL] + [WINDOW] * 2}),
    "gemma2 without windows": ("gemma2", {"layer_types": [FULL] * 2}),
    "gemma3 without windows": ("gemma3", {"layer_types": [FULL] * 6}),
}

EVERY = {"target_modules": "all-linear"}
ADAPTERS: dict[str, tuple[str, dict[str, Any]]] = {
    "lora": ("llama", EVERY),
    "lora with ranks by layer": (
        "qwen3",
        EVERY | {"use_rslora": True, "rank_pattern": {"v_proj": 2}, "alpha_pattern": {r"layers\.1\.mlp\..*": 1}},
    ),
    "dora": ("mistral", EVERY | {"use_dora": True}),
    "lora on conv1d": ("gpt2", {"target_modules": ["c_attn", "c_proj"], "fan_in_fan_out": True}),
    "lora on a tied embedding": ("gemma3", {"target_modules": ["embed_tokens", "q_proj"]}),
    "lora on a tied head": ("gemma3", {"target_modules": ["lm_head"]}),
    "lora that keeps the tie": ("gemma3", {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
    "whole modules and biases": (
        "llama",
        {
            "target_modules": ["q_proj"],
            "modules_to_save": ["lm_head", "embed_tokens", "input_layernorm"],
            "bias": "all",
        },
    ),
    "lora on text and vision": ("gemma3-vision", EVERY),
    "lora on a delta net": ("qwen3.5", {"target_modules": ["in_proj_qkv", "in_proj_z", "in_proj_b", "out_proj"]}),
}


def record_adapter(scratch: Path, base: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    folder = checkpoints.write_checkpoint(scratch / "base", base)
    model = peft.get_peft_model(loaded(folder), peft.LoraConfig(r=4, lora_alpha=6, **options))
    model.save_pretrained(scratch / "saved", save_embedding_layers=False)
    settings = json.loads((scratch / "saved" / "adapter_config.json").read_bytes())
    settings |= {"base_model_name_or_path": None, "target_modules": sorted(settings["target_modules"])}
    case = {"adapter": settings, "shapes": shapes_in(scratch / "saved" / "adapter_model.safetensors")}
    tuned = peft.PeftModel.from_pretrained(loaded(folder), checkpoints.write_variation(scratch, base, case))
    return case | {"outputs": outputs_of(tuned, folder)}


def record_quantised() -> None:
    """Each kind's parts of a 96 x 64 weight, its config, and every 13th of its values."""
    weight = torch.from_numpy(checkpoints.random_weights("weight", [96, 64], "f32"))
    tensors: dict[str, Any] = {}
    configs: dict[str, str] = {}

    def keep(kind: str, parts: dict[str, Any], values: Any, config: dict[str, Any]) -> None:
        tensors.update({f"{kind}/{name}": np.array(part) for name, part in parts.items()})
        tensors[kind] = np.array(values, np.float32).ravel()[::13].copy()
        configs[kind] = json.dumps(config)

    own = {"quantization_config": {"quant_method": "bitsandbytes"}}
    for kind, nested in (("nf4", True), ("fp4", False)):
        layer = bitsandbytes.nn.Linear4bit(64, 96, bias=False, compress_statistics=nested, quant_type=kind)
        layer.load_state_dict({"weight": weight})
        layer.to("cpu")
        keep(
            kind,
            layer.state_dict(),
            bitsandbytes.functional.dequantize_4bit(layer.weight.data, layer.weight.quant_state),
            own,
        )
    layer = bitsandbytes.nn.Linear8bitLt(64, 96, bias=False, has_fp16_weights=False)
    layer.load_state_dict({"weight": weight})
    parts = layer.to("cpu").state_dict()
    keep("llm.int8", parts, bitsandbytes.functional.int8_vectorwise_dequant(parts["weight"], parts["SCB"]), own)
    for bits in (3, 4, 6, 8):
        packed = mlx.quantize(mlx.array(weight.numpy()), group_size=32, bits=bits)
        layout = {"group_size": 64, "bits": 2, "model.layers.0.mlp.up_proj": {"group_size": 32, "bits": bits}}
        config = {"quantization": layout if bits == 6 else {"group_size": 32, "bits": bits}}
        parts = dict(zip(("weight", "scales", "biases"), packed, strict=True))
        keep(f"mlx{bits}", parts, mlx.dequantize(*packed, group_size=32, bits=bits), config)
    save_file(tensors, checkpoints.QUANTISED, configs)


def main() -> None:
    families = json.loads(checkpoints.RECORD.read_bytes())
    record = {}
    for title, (family, options) in (SETTINGS | ADAPTERS).items():
        with tempfile.TemporaryDirectory() as name:
            if title in ADAPTERS:
                case = record_adapter(Path(name), families[family], options)
            else:
                folder = checkpoints.write_variation(Path(name), families[family], {"changes": options})
                case = {"changes": options, "outputs": outputs_of(loaded(folder), folder)}
        record[title] = {"family": family} | case
    save_record(checkpoints.VARIATIONS, record)
    record_quantised()


if __name__ == "__main__":
    main()
