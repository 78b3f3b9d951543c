"""Hugging Face folders beside llama.cpp's converter, and estimates from the Hub against exact figures."""

import os
import time
from pathlib import Path

import numpy as np
from safetensors import safe_open

from bench.exports import row_for
from bench.harness import Context, Cost, cost_of, print_table
from support.checkpoints import edit_json, real_folder, write_weights
from support.programs import CLI, tierscope

LARGE = "HuggingFaceTB/SmolLM3-3B"
REMOTE = {
    "SmolLM2-1.7B": ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "model.safetensors", "Q8_0,Q6_K,Q4_K,Q3_K"),
    "Granite 1B, with experts": ("ibm-granite/granite-3.1-1b-a400m-instruct", "*.safetensors", "Q8_0,Q6_K,Q4_K,Q3_K"),
    "SmolLM2-135M": ("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors", "Q8_0,Q5_0,Q4_0,IQ4_NL"),
    "GPT-2, stored by columns": ("openai-community/gpt2", "model.safetensors", "Q8_0,Q6_K,Q4_K,Q3_K"),
}


def write_adapter(folder: Path, base: Path, rank: int) -> Path:
    """A LoRA with random weights on each of the layers' matrices."""
    shapes: dict[str, list[int]] = {}
    for file in base.glob("*.safetensors"):
        with safe_open(file, "np") as saved:
            for name in [name for name in saved.keys() if name.endswith("_proj.weight")]:  # noqa: SIM118
                (rows, columns), stem = saved.get_slice(name).get_shape(), f"base_model.model.{name[:-6]}"
                shapes |= {stem + "lora_A.weight": [rank, columns], stem + "lora_B.weight": [rows, rank]}
    folder.mkdir(exist_ok=True)
    write_weights(folder / "adapter_model.safetensors", shapes, "f32")
    edit_json(folder / "adapter_config.json", peft_type="LORA", lora_alpha=0.1, base_model_name_or_path=str(base))
    return folder


def against_converter(context: Context) -> None:
    converter, rows = Path(os.environ["TIERSCOPE_CONVERTER"]), []
    script = converter / "llama.cpp" / "convert_hf_to_gguf.py"
    whole, output = context.scratch / "whole.gguf", context.scratch / "output.gguf"
    folder = real_folder(LARGE, ("*.json", "*.jinja", "*.safetensors"))
    steps = [
        cost_of(converter / "env" / "bin" / "python", script, folder, "--outfile", whole, repeats=1, writes=whole),
        cost_of("llama-quantize", whole, output, "Q4_K_M", repeats=1, writes=output),
    ]
    whole.unlink()
    peer = Cost(sum(step.seconds for step in steps), max(step.megabytes for step in steps), "")
    for title, source in {
        "SmolLM3-3B to Q4_K_M; the converter, then llama-quantize": folder,
        "The same with a LoRA of rank 64 merged; the peer merges nothing": write_adapter(
            context.scratch / "tuned", folder, 64
        ),
    }.items():
        rows.append(
            row_for(title, cost_of(CLI, "export", source, "--preset", "Q4_K_M", "-o", output, writes=output), peer)
        )
    print_table("From a folder of safetensors, all cores", ["Export; peer", "Tierscope", "Peer", "Speed"], rows)


def from_the_hub(context: Context) -> None:
    rows = []
    for title, (repository, weights, tiers) in REMOTE.items():
        empty = dict.fromkeys(("HF_HUB_CACHE", "XDG_CACHE_HOME"), str(context.scratch / repository))
        start = time.perf_counter()
        rough = tierscope("inspect", f"hf:{repository}", "--tiers", tiers, env=os.environ | empty)
        seconds = time.perf_counter() - start
        exact = tierscope("inspect", real_folder(repository, ("*.json", weights)), "--tiers", tiers, "--exact")
        found = np.array(
            [
                abs(cell["mse"] / truth["tiers"][tier]["mse"] - 1)
                for tensor, truth in zip(rough["tensors"], exact["tensors"], strict=True)
                for tier, cell in tensor["tiers"].items()
                if cell.get("rough") and truth["tiers"][tier]["mse"] > 0
            ]
        )
        shares = [rough["fetched_bytes"] / rough["bytes"], np.mean(found <= 0.05), np.mean(found <= 0.2), found.max()]
        rows.append([title, f"{seconds:.1f} s", len(found), *(f"{share:.1%}" for share in shares)])
    header = ["Model", "Time", "Rough cells", "Fetched", "Within 5%", "Within 20%", "Worst"]
    print_table("Estimates from the Hub against exact MSE", header, rows)
