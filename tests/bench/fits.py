"""Fitted mixes against llama-quantize's presets and against uniform ONNX tiers, and how long a fit takes."""

import json
import math
import os
import statistics
import sys
from pathlib import Path

from bench.harness import Context, print_table
from bench.quality import CHUNKS
from support.programs import BIN, divergence, run, tierscope, write_baseline

PRESETS = ("Q3_K_M", "IQ4_XS", "Q4_K_M", "Q5_K_M")
MODES = ("thorough", "quick", "priors")


def measured(context: Context, model: Path, mode: str, *options: object) -> tuple[list[object], int]:
    """The options that give --fit this mode's sensitivities, and the runs that they took."""
    if mode == "priors":
        return [], 0
    file = context.scratch / f"{model.stem}.{mode}.json"
    depth = ["--thorough"] if mode == "thorough" else []
    report = tierscope("measure", model, "--text", context.fixtures / "calibration.txt", *options, *depth, "-o", file)
    return ["--sensitivity", file], report["runs"]


def against_presets(context: Context) -> None:
    rows: list[list[object]] = []
    ratios: dict[str, list[float]] = {mode: [] for mode in MODES}
    baseline, output = context.scratch / "baseline.kld", context.scratch / "output.gguf"
    for name in ("gpt2", "smollm2"):
        model, steering = context.gguf(name), ["--imatrix", context.importance(name)]
        modes = {mode: measured(context, model, mode, *steering) for mode in MODES}
        write_baseline(model, context.fixtures / "held-out.txt", baseline, CHUNKS)
        for preset in PRESETS:
            run("llama-quantize", *steering, model, output, preset)
            size, theirs = output.stat().st_size, divergence(output, baseline).mean
            for mode, (options, _) in modes.items():
                tierscope("export", model, *steering, "--fit", size, *options, "-o", output, "--force")
                if output.stat().st_size > size:
                    raise RuntimeError(f"The {mode} fit is larger than {preset}.")
                ratios[mode].append(divergence(output, baseline).mean / theirs)
            rows.append(
                [
                    name,
                    preset,
                    f"{size / 1e6:.1f} MB",
                    f"{theirs:.4f}",
                    *(f"{each[-1]:.2f}" for each in ratios.values()),
                ]
            )
        rows.append([name, "runs to measure", "", "", *(runs for _, runs in modes.values())])
    means = {mode: statistics.geometric_mean(each) for mode, each in ratios.items()}
    rows.append(["both", "geometric mean", "", "", *(f"{mean:.2f}" for mean in means.values())])
    header = ["Model", "Preset", "Size", "Its KL divergence", *(mode.capitalize() for mode in MODES)]
    print_table("Fitted mixes: KL divergence as a share of the preset's, at its size", header, rows)


def against_uniform_tiers(context: Context) -> None:
    os.environ.setdefault("TIERSCOPE_PYTHON", sys.executable)
    model = context.fixtures / "minilm" / "onnx" / "model.onnx"

    def result(*mix: object) -> tuple[int, float]:
        plan = context.scratch / "plan.json"
        tierscope("plan", model, *mix, "-o", plan)
        [scores] = tierscope("eval", model, plan, "--text", context.fixtures / "held-out.txt", "--chunks", 4)["results"]
        return scores["bytes"], 1 - scores["cosine"]

    (small, coarse), (large, fine) = result("--preset", "q4"), result("--preset", "q8")
    modes = {mode: measured(context, model, mode)[0] for mode in MODES}
    rows = []
    for share in (0.25, 0.5, 0.75):
        size = round(small + share * (large - small))
        uniform = math.exp((1 - share) * math.log(coarse) + share * math.log(fine))
        errors = [result("--fit", size, *options)[1] for options in modes.values()]
        rows.append([f"{size / 1e6:.1f} MB", *(f"{error:.5f}" for error in (uniform, *errors))])
    header = ["Size", "q4 to q8, interpolated", *(mode.capitalize() for mode in MODES)]
    print_table("Fitted mixes of MiniLM: 1 - cosine", header, rows)


def speed(context: Context) -> None:
    model = context.generate("many", layers=715, width=256, mlp_width=768, vocabulary=512)
    times = json.loads(run(BIN / "model_bench", "fit", model).stdout)
    model.unlink()
    row = [times["tensors"], f"{1000 * times['slowest']:.0f} ms"]
    print_table("A fit, given the figures", ["Tensors", "Slowest of six budgets"], [row])
