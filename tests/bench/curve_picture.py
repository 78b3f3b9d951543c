"""The README's picture of divergence against size."""

from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

from bench.scoring import Point

MAKERS = {"llama-quantize with an importance matrix": "#8a93a3", "Tierscope: --fit --calibrate": "#2563eb"}


# Of the labels that would run into each other, in points
OFFSETS = {"IQ2_M": (-18, 7), "IQ3_XXS": (7, -5), "Q4_K_M": (-10, 7)}


def draw_curves(curves: dict[str, dict[str, tuple[Point, Point]]], output: Path) -> None:
    """For each model and preset, the peer's point and ours."""
    rcParams.update({"font.size": 10, "svg.hashsalt": "", "axes.spines.top": False, "axes.spines.right": False})
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    plots = figure.subplots(1, len(curves), squeeze=False, sharey=True)[0]
    for plot, (model, pairs) in zip(plots, curves.items(), strict=True):
        for side, (maker, colour) in enumerate(MAKERS.items()):
            points = sorted((pair[side] for pair in pairs.values()), key=lambda point: point.size)
            sizes, means = [point.size / 1e6 for point in points], [point.score.mean for point in points]
            errors = [point.score.error for point in points]
            plot.errorbar(sizes, means, errors, color=colour, marker="o", markersize=4, label=maker)
        for preset, (theirs, _) in pairs.items():
            place = theirs.size / 1e6, theirs.score.mean
            plot.annotate(
                preset,
                place,
                xytext=OFFSETS.get(preset, (5, 4)),
                textcoords="offset points",
                fontsize=8,
                color="#555c68",
            )
        plot.set(title=model, xlabel="File size, MB", yscale="log")
        plot.margins(x=0.13, y=0.1)
        plot.set_yticks(ticks := (0.02, 0.05, 0.1, 0.2, 0.5), map(str, ticks))
        plot.minorticks_off()
        plot.grid(alpha=0.25, axis="y")
    plots[0].set_ylabel("KL divergence (lower is better)")
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(output, metadata={"Date": None, "Creator": None})
