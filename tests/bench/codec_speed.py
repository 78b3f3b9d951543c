"""Each GGUF codec beside libggml, on one core."""

import json
from typing import Any

from bench.harness import Context, print_table
from support.programs import BIN, run

# One piece in this many is used: ggml takes minutes over a whole model.
SHARE = 13
NO_SEARCH = {"F16", "BF16", "Q8_0"}


def error_ratio(result: dict[str, Any]) -> float:
    ours, theirs = result["ours"]["error"], result["ggml"]["error"]
    return 1.0 if ours == theirs else float(ours / theirs)


def measure(context: Context) -> None:
    gpt2, smollm2 = (
        json.loads(run(BIN / "codec_bench", context.gguf(name), context.importance(name), SHARE).stdout)
        for name in ("gpt2", "smollm2")
    )
    rows = []
    for result, other in zip(gpt2["results"], smollm2["results"], strict=True):
        tier, importance, ours, ggml = (result[key] for key in ("tier", "importance", "ours", "ggml"))
        if importance and tier in NO_SEARCH:
            continue
        encode, decode = ours["encode"] / ggml["encode"], ours["decode"] / ggml["decode"]
        errors = [error_ratio(result), error_ratio(other)]
        rows.append(
            [
                tier + (" + importance" if importance else ""),
                f"{ours['encode'] / 1e6:.0f}",
                f"{ggml['encode'] / 1e6:.1f}",
                f"{encode:.1f}x",
                f"{decode:.1f}x",
                *(f"{error:.3f}" for error in errors),
            ]
        )
    header = ["Codec", "M weights/s", "ggml", "Encode", "Decode", "Error, GPT-2", "Error, SmolLM2"]
    print_table(f"Codecs against libggml, one core, {gpt2['target']}", header, rows)
