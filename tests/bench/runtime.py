"""The packages' llama.cpp beside one that was built for this CPU. `scripts/package` must have been run."""

import re
import shutil
from pathlib import Path

import numpy as np

from bench.harness import Context, print_table
from support.programs import ROOT, run, tierscope

PACKAGED = ROOT / "build" / "runtime-linux" / "whole"
ROUNDS = 5


def speeds_of(program: Path, model: Path, prompt: str) -> list[float]:
    """Tokens a second, reading and then generating."""
    log = run(program, "-m", model, "-p", prompt, "-n", 32, "--ignore-eos", "-no-cnv", "-c", 1024).stderr
    return [float(speed) for speed in re.findall(r"eval time.* ([\d.]+) tokens per second", log)]


def measure(context: Context) -> None:
    programs = [PACKAGED / "llama-completion", Path(shutil.which("llama-completion") or "")]
    prompt = (context.fixtures / "held-out.txt").read_text(encoding="utf-8")[:1500]
    model, rows = context.scratch / "model.gguf", []
    for preset in ("F16", "Q4_K_M"):
        tierscope("export", context.gguf("gpt2"), "--preset", preset, "-o", model, "--force")
        ours, native = np.max([[speeds_of(each, model, prompt) for each in programs] for _ in range(ROUNDS)], axis=0)
        rows.append([f"GPT-2, {preset}", *(f"{share:.2f}" for share in ours / native)])
    print_table("The packages' speed, as a share of a native build's", ["Model", "Reading", "Generating"], rows)
