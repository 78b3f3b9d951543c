"""`--fit --calibrate` against llama-quantize on models of over a billion weights. A run that was stopped goes on."""

import json
from dataclasses import astuple
from pathlib import Path
from statistics import geometric_mean

from bench.curve_picture import draw_curves
from bench.harness import Context, print_table
from bench.scoring import Point, Score, Scorer, digest_of
from support.checkpoints import real_folder
from support.fixtures import ensure
from support.programs import ROOT, run, tierscope

MODELS = {
    "SmolLM2-1.7B": ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "model.safetensors"),
    "Granite-1B-A400M": ("ibm-granite/granite-3.1-1b-a400m-instruct", "*.safetensors"),
}
PRESETS = ("IQ2_M", "Q2_K", "IQ3_XXS", "Q3_K_M", "IQ4_XS", "Q4_K_M")


def prepare(context: Context, name: str) -> tuple[Path, Path]:
    """The model in F16, and its calibration on the built-in text."""
    repository, weights = MODELS[name]
    model, calibration = context.gguf(name), context.fixtures / f"{name}.calibration"
    ensure(
        model,
        lambda path: tierscope("export", real_folder(repository, ("*.json", weights)), "--set", "*=F16", "-o", path),
    )
    ensure(calibration, lambda path: tierscope("calibrate", model, "-o", path))
    return model, calibration


def peer(context: Context, scorer: Scorer, calibration: Path, preset: str) -> Point:
    """llama-quantize reads the calibration as an importance matrix, so both sides have seen the very same tokens."""
    output = context.scratch / "peer.gguf"

    def measure(kept: Path) -> None:
        run("llama-quantize", "--imatrix", calibration, scorer.original, output, preset)
        kept.write_text(json.dumps([output.stat().st_size, *astuple(scorer.score(output, "prose"))]))

    kept = scorer.kept / f"{digest_of(calibration, scorer.runtime)}-{preset}.json"
    ensure(kept, measure, quiet=True)
    size, *figures = json.loads(kept.read_bytes())
    return Point(size, Score(*figures))


def fitted(context: Context, scorer: Scorer, size: int) -> tuple[Point, float]:
    """With the damage that was predicted for it. The calibration and the measurement come from the cache."""
    output = context.scratch / "fitted.gguf"
    report = tierscope("export", scorer.original, "--calibrate", "--fit", size, "-o", output, "--force")
    return Point(output.stat().st_size, scorer.score(output, "prose")), report["predicted_damage"]


def measure(context: Context) -> None:
    rows, shares, variances = [], [], []
    curves: dict[str, dict[str, tuple[Point, Point]]] = {}
    for name in MODELS:
        model, calibration = prepare(context, name)
        scorer = Scorer(context, model)
        for preset in PRESETS:
            theirs = peer(context, scorer, calibration, preset)
            ours, predicted = fitted(context, scorer, theirs.size)
            curves.setdefault(name, {})[preset] = theirs, ours
            scores = theirs.score, ours.score
            shares.append(ours.score.mean / theirs.score.mean)
            variances.append(sum((score.error / score.mean) ** 2 for score in scores))
            figures = [f"{score.mean:.4f} ± {score.error:.4f}" for score in scores]
            share = f"{shares[-1]:.2f} ± {shares[-1] * variances[-1] ** 0.5:.2f}"
            rows.append([name, preset, f"{theirs.size / 1e6:.0f} MB", *figures, share, f"{predicted:.4f}"])
    mean = geometric_mean(shares)
    rows.append(
        ["Both", "Geometric mean", "", "", "", f"{mean:.2f} ± {mean * sum(variances) ** 0.5 / len(shares):.2f}", ""]
    )
    header = ["Model", "Size of", "Bytes", "llama-quantize", "Tierscope", "Share", "Predicted"]
    print_table("KL divergence at the sizes of llama.cpp's presets", header, rows)
    draw_curves(curves, ROOT / "docs" / "pictures" / "divergence.svg")
