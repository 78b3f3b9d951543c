"""Tierscope's memory figure beside llama.cpp's."""

import pytest

from support.devices import MEBIBYTE

KINDS = {
    "weights": "weights",
    "routed experts": "weights",
}
KINDS |= dict.fromkeys(("KV cache", "cache rotations", "recurrent state"), "context")


def on_side(report, side):
    return sum(part["bytes"] for part in report["memory"] if part["where"] == side)


def check_against_log(report, logged, rounding):
    """`rounding` is what the log's figures may be short by, in MiB."""
    ours = dict.fromkeys(logged, 0)
    for part in report["memory"]:
        if part["where"] == "device":
            ours[KINDS.get(part["part"], "buffers")] += part["bytes"] / MEBIBYTE
    for kind in ("weights", "context"):
        assert ours[kind] == pytest.approx(logged[kind], rel=0.002, abs=rounding), kind
    assert ours["buffers"] >= logged["buffers"]
    assert sum(logged.values()) <= sum(ours.values()) <= 1.1 * sum(logged.values())
