"""The README's picture of divergence against size."""

from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

from bench.scoring import Point

MAKERS = {"llama-quantize with an importance matrix": "#8a93a3", "Tierscope: --fit --calibrate": "#2563eb"}


def draw_curves(curves: dict[str, dict[str, tuple[Point, Point]]], output: Path) -> None:
    """For each model and preset, the peer's point and ours."""
    rcParams.update({"font.size": 10, "svg.hashsalt": "", "axes.spines.top": False, "axes.spines.right": False})
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    plots = figure.subplots(1, len(curves), squeeze=False)[0]
    for plot, (model, pairs) in zip(plots, curves.items(), strict=True):
        for side, (maker, colour) in enumerate(MAKERS.items()):
            points = sorted((pair[side] for pair in pairs.values()), key=lambda point: point.size)
            sizes, means = [point.size / 1e6 for point in points], [point.score.mean for point in points]
            errors = [point.score.error for point in points]
            plot.errorbar(sizes, means, errors, color=colour, marker="o", markersize=4, label=maker)
        for preset, (theirs, _) in pairs.items():
            place = theirs.size / 1e6, theirs.score.mean
            plot.annotate(preset, place, xytext=(5, 4), textcoords="offset points", fontsize=8, color="#555c68")
        plot.set(title=model, xlabel="File size, MB", yscale="log")
        plot.margins(x=0.13, y=0.1)
        plot.yaxis.set_major_formatter("{x:g}")
        plot.grid(alpha=0.25, which="both", axis="y")
    plots[0].set_ylabel("KL divergence (lower is better)")
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(output, metadata={"Date": None, "Creator": None})
