"""Hugging Face folders beside llama.cpp's converter, and estimates from the Hub against exact figures."""

import os
import time
from pathlib import Path

import numpy as np

from bench.exports import row_for
from bench.harness import Context, Cost, cost_of, print_table
from support.checkpoints import real_folder
from support.programs import CLI, tierscope

LARGE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
REMOTE = {
    "SmolLM2-1.7B": (LARGE, "model.safetensors", "Q8_0,Q6_K,Q4_K,Q3_K"),
    "Granite 1B, with experts": ("ibm-granite/granite-3.1-1b-a400m-instruct", "*.safetensors", "Q8_0,Q6_K,Q4_K,Q3_K"),
    "SmolLM2-135M": ("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors", "Q8_0,Q5_0,Q4_0,IQ4_NL"),
    "GPT-2, stored by columns": ("openai-community/gpt2", "model.safetensors", "Q8_0,Q6_K,Q4_K,Q3_K"),
}


def against_converter(context: Context) -> None:
    folder, converter = real_folder(LARGE), Path(os.environ["TIERSCOPE_CONVERTER"])
    whole, output = context.scratch / "whole.gguf", context.scratch / "output.gguf"
    ours = cost_of(CLI, "export", folder, "--preset", "Q4_K_M", "-o", output, writes=output)
    script = converter / "llama.cpp" / "convert_hf_to_gguf.py"
    steps = [
        cost_of(converter / "env" / "bin" / "python", script, folder, "--outfile", whole, repeats=1, writes=whole),
        cost_of("llama-quantize", whole, output, "Q4_K_M", repeats=1, writes=output),
    ]
    whole.unlink()
    peer = Cost(sum(step.seconds for step in steps), max(step.megabytes for step in steps), "")
    rows = [row_for("SmolLM2-1.7B to Q4_K_M; the converter, then llama-quantize", ours, peer)]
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
