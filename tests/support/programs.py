"""Runs Tierscope's programs and llama.cpp's, for the conformance tests and the benchmarks."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("TIERSCOPE_BIN") or ROOT / "build" / "bin")
CLI = BIN / "tierscope-cli"
LLAMA = Path(shutil.which("llama-perplexity") or "").parent


def run(*words: object, check: bool = True, **options: Any) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in words]
    result = subprocess.run(
        command,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        stdin=subprocess.DEVNULL,
        check=False,
        **options,
    )
    if check and result.returncode != 0:
        raise RuntimeError(f"{' '.join(command)[:500]} exited with {result.returncode}:\n{result.stderr[-3000:]}")
    return result


def tierscope(*words: object, **options: Any) -> Any:
    """The JSON that a command prints."""
    return json.loads(run(CLI, *words, "--json", **options).stdout)


def settings(tiers: dict[str, str]) -> list[str]:
    return [word for name, tier in tiers.items() for word in ("--set", f"{name}={tier}")]


@dataclass(frozen=True)
class Divergence:
    mean: float
    error: float
    log: str


def write_baseline(model: Path, text: Path, output: Path, chunks: int, context: int = 512) -> None:
    run("llama-perplexity", "-m", model, "-f", text, "-c", context, "--chunks", chunks, "--kl-divergence-base", output)


def divergence(model: Path, baseline: Path, context: int = 512) -> Divergence:
    """The KL divergence from the baseline. llama-perplexity now and then loses the end of its output."""
    for _ in range(5):
        result = run(
            "llama-perplexity", "-m", model, "-c", context, "--kl-divergence-base", baseline, "--kl-divergence"
        )
        if found := re.search(r"Mean\s+KLD:\s+(\S+)\s+±\s+(\S+).*Same top p: .*%", result.stdout, re.DOTALL):
            return Divergence(float(found[1]), float(found[2]), result.stdout)
    raise RuntimeError(f"llama-perplexity gave no divergence for {model}:\n{result.stderr[-2000:]}")
