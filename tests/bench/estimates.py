"""How far sampled figures are from exact ones, on real weights."""

from pathlib import Path

import numpy as np

from bench.harness import Context, print_table
from support.programs import tierscope

GRID_TIERS = "IQ3_S,IQ2_XS,IQ1_S"


def deviations(model: Path, *options: object) -> list[float]:
    """The relative deviation of each estimated MSE. Without --tiers, that leaves out the grid tiers."""
    sampled, exact = (tierscope("inspect", model, "--no-cache", *options, *more) for more in ([], ["--exact"]))
    return [
        abs(cell["mse"] / truth["tiers"][tier]["mse"] - 1)
        for tensor, truth in zip(sampled["tensors"], exact["tensors"], strict=True)
        for tier, cell in tensor["tiers"].items()
        if cell.get("exact") is False and tier in truth["tiers"] and truth["tiers"][tier]["mse"] > 0
    ]


def measure(context: Context) -> None:
    cases: dict[str, tuple[Path, list[object]]] = {"MiniLM": (context.fixtures / "minilm", [])}
    for title, name in (("GPT-2", "gpt2"), ("SmolLM2", "smollm2")):
        cases[title] = (context.gguf(name), [])
        cases[f"{title} + importance"] = (context.gguf(name), ["--imatrix", context.importance(name)])
    cases["GPT-2, grid tiers"] = (context.gguf("gpt2"), ["--tiers", GRID_TIERS])
    rows = []
    for title, (model, options) in cases.items():
        found = np.array(deviations(model, *options))
        close = float(np.mean(found <= 0.05))
        rows.append([title, len(found), f"{close:.1%}", f"{found.max():.1%}"])
    print_table("Estimates against exact MSE", ["Model", "Cells", "Within 5%", "Worst"], rows)
