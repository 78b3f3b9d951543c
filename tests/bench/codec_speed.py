"""Each GGUF codec beside libggml, on one core."""

import json
from typing import Any

from bench.harness import Context, print_table, verdict
from support.programs import BIN, run

# One piece in this many is used: ggml takes minutes over a whole model.
SHARE = 13
TENFOLD = {"Q2_K", "Q4_K", "Q5_K", "IQ4_NL", "IQ4_XS"}
SIXFOLD_WITH_IMPORTANCE = {"Q3_K", "Q4_0", "Q4_1", "Q5_0", "Q5_1"}
NO_SEARCH = {"F16", "BF16", "Q8_0"}


def speed_target(tier: str, importance: bool) -> int:
    if tier in TENFOLD:
        return 10
    return 6 if tier == "Q6_K" or (importance and tier in SIXFOLD_WITH_IMPORTANCE) else 1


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
        target = speed_target(tier, importance)
        rows.append(
            [
                tier + (" + importance" if importance else ""),
                f"{ours['encode'] / 1e6:.0f}",
                f"{ggml['encode'] / 1e6:.1f}",
                f"{encode:.1f}x",
                f"{decode:.1f}x",
                *(f"{error:.3f}" for error in errors),
                f"{target}x {verdict(encode >= target and decode >= 1 and max(errors) <= 1 + 1e-6)}",
            ]
        )
    header = ["Codec", "M weights/s", "ggml", "Encode", "Decode", "Error, GPT-2", "Error, SmolLM2", "Target"]
    print_table(f"Codecs against libggml, one core, {gpt2['target']}", header, rows)
