"""ONNX exports at 4 bits with and without a calibration, and beside ONNX Runtime's own modes."""

import os
import sys
from pathlib import Path

from bench.exports import PEER_SCRIPT
from bench.harness import Context, print_table
from support.programs import run, settings, tierscope


def damage_of(context: Context, model: Path, other: Path) -> tuple[int, float]:
    [scores] = tierscope("eval", model, other, "--text", context.fixtures / "held-out.txt", "--chunks", 4)["results"]
    return scores["bytes"], 1 - scores["cosine"] if "cosine" in scores else scores["kl_divergence"]


def own_results(context: Context, model: Path, mix: list[str]) -> dict[str, tuple[int, float]]:
    ways: dict[str, list[object]] = {
        "Not calibrated": [],
        "Calibrated on the built-in text": ["--calibrate"],
        "Calibrated on prose like the test's": ["--calibrate", "--text", context.fixtures / "calibration.txt"],
    }
    results = {}
    for way, options in ways.items():
        tierscope("plan", model, *mix, *options, "-o", context.scratch / "plan.json")
        results[way] = damage_of(context, model, context.scratch / "plan.json")
    return results


def peer_results(context: Context, model: Path) -> dict[str, tuple[int, float]]:
    modes: dict[str, list[object]] = {
        "symmetric": [],
        "HQQ": ["hqq"],
        "GPTQ, on prose like the test's": ["gptq", context.fixtures / "calibration.txt"],
    }
    results = {}
    for mode, words in modes.items():
        output = context.scratch / "peer.onnx"
        if (made := run(sys.executable, PEER_SCRIPT, model, output, *words, check=False)).returncode == 0:
            results[f"ONNX Runtime's {mode}"] = damage_of(context, model, output)
        else:
            print(f"\nONNX Runtime's {mode} did not run: {made.stderr.splitlines()[-1]}")
    return results


def rows_of(title: str, results: dict[str, tuple[int, float]]) -> list[list[object]]:
    base = results["Not calibrated"][1]
    return [
        [title, way, f"{size / 1e6:.1f} MB", f"{damage:.4f}", f"{damage / base:.2f}"]
        for way, (size, damage) in results.items()
    ]


def measure(context: Context) -> None:
    os.environ.setdefault("TIERSCOPE_PYTHON", sys.executable)
    minilm, decoder = (context.fixtures / name / "onnx" / "model.onnx" for name in ("minilm", "smollm2-onnx"))
    rows = rows_of("MiniLM, `q4`", own_results(context, minilm, ["--preset", "q4"]))
    rows += rows_of("SmolLM2, `q4`", own_results(context, decoder, ["--preset", "q4"]))
    # ONNX Runtime's modes leave embeddings alone.
    products = settings({"onnx::MatMul_*": "q4"})
    rows += rows_of("MiniLM, MatMul only", own_results(context, minilm, products) | peer_results(context, minilm))
    print_table("ONNX at 4 bits: 1 - cosine, or KL divergence", ["Model", "Rounding", "Size", "Damage", "Share"], rows)
