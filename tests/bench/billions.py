"""`--fit --calibrate` against llama-quantize on models of over a billion weights. A run that was stopped goes on."""

import json
import sys
from pathlib import Path

from bench.curve_picture import draw_curves
from bench.harness import Context, print_table
from bench.scoring import Point, Score, Scorer, digest_of, paired_share
from support.checkpoints import real_folder
from support.fixtures import ensure
from support.programs import CLI, ROOT, run, tierscope

TUNED_ON = {
    "SmolLM2-1.7B": ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "model.safetensors"),
    "Granite-1B-A400M": ("ibm-granite/granite-3.1-1b-a400m-instruct", "*.safetensors"),
}
# No constant may be tuned on this one.
MODELS = {"SmolLM3-3B": ("HuggingFaceTB/SmolLM3-3B", "*.safetensors")} | TUNED_ON
PRESETS = ("IQ2_M", "Q2_K", "IQ3_XXS", "Q3_K_M", "IQ4_XS", "Q4_K_M")
FEWER_PRESETS = {"SmolLM3-3B": ("Q3_K_M", "Q4_K_M")}


def prepare(context: Context, name: str) -> tuple[Path, Path]:
    """The model in F16, and its calibration on the built-in text."""
    repository, weights = MODELS[name]
    model, calibration = context.gguf(name), context.fixtures / f"{name}.calibration"
    ensure(
        model,
        lambda path: tierscope(
            "export", real_folder(repository, ("*.json", "*.jinja", weights)), "--set", "*=F16", "-o", path
        ),
    )
    ensure(calibration, lambda path: tierscope("calibrate", model, "-o", path))
    return model, calibration


def peer(context: Context, scorer: Scorer, calibration: Path, preset: str) -> Point:
    """llama-quantize reads the calibration as an importance matrix, so both sides have seen the very same tokens."""
    output = context.scratch / "peer.gguf"

    def measure(kept: Path) -> None:
        run("llama-quantize", "--imatrix", calibration, scorer.original, output, preset)
        kept.write_text(json.dumps([output.stat().st_size, scorer.score(output, "prose").tokens]))

    kept = scorer.kept / f"{digest_of(calibration, scorer.runtime)}-{preset}.tokens"
    ensure(kept, measure, quiet=True)
    size, tokens = json.loads(kept.read_bytes())
    return Point(size, Score(tokens))


def fitted(context: Context, scorer: Scorer, size: int) -> tuple[Point, float]:
    """With the damage that was predicted for it. The calibration and the measurement come from the cache."""
    output = context.scratch / "fitted.gguf"

    def measure(kept: Path) -> None:
        report = tierscope("export", scorer.original, "--calibrate", "--fit", size, "-o", output, "--force")
        tokens = scorer.score(output, "prose").tokens
        kept.write_text(json.dumps([output.stat().st_size, tokens, report["predicted_damage"]]))

    kept = scorer.kept / f"{digest_of(CLI, scorer.runtime)}-{scorer.original.stem}-{size}.tokens"
    ensure(kept, measure, quiet=True)
    written, tokens, predicted = json.loads(kept.read_bytes())
    return Point(written, Score(tokens)), predicted


def measure(context: Context) -> None:
    rows = []
    curves: dict[str, dict[str, tuple[Point, Point]]] = {}
    for name in MODELS:
        model, calibration = prepare(context, name)
        scorer = Scorer(context, model)
        pairs = []
        for preset in FEWER_PRESETS.get(name, PRESETS):
            theirs = peer(context, scorer, calibration, preset)
            ours, predicted = fitted(context, scorer, theirs.size)
            curves.setdefault(name, {})[preset] = theirs, ours
            pairs.append((ours.score, theirs.score))
            figures = [f"{point.score.mean:.4f}" for point in (theirs, ours)]
            size, foreseen = f"{theirs.size / 1e6:.0f} MB", f"{predicted / ours.score.mean:.2f}"
            rows.append([name, preset, size, *figures, paired_share(pairs[-1:]), foreseen])
            print(*rows[-1], file=sys.stderr, flush=True)
        rows.append([name, "Geometric mean", "", "", "", paired_share(pairs), ""])
    header = ["Model", "Size of", "Bytes", "llama-quantize", "Tierscope", "Share", "Predicted over measured"]
    print_table("KL divergence at the sizes of llama.cpp's presets", header, rows)
    draw_curves(curves, ROOT / "docs" / "pictures" / "divergence.svg")
