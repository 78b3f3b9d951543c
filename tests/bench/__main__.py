"""Measures Tierscope beside its peers, and prints Markdown tables."""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench import (
    billions,
    calibrated,
    calibrated_onnx,
    calibrated_speed,
    codec_speed,
    estimates,
    exports,
    large_models,
    onnx_peers,
    priors,
    runtime,
    sources,
    window,
)
from bench.harness import Context
from support import fixtures

SECTIONS: dict[str, Callable[[Context], None]] = {
    "billions": billions.measure,
    "calibrated": calibrated.measure,
    "calibrated-onnx": calibrated_onnx.measure,
    "calibrated-speed": calibrated_speed.measure,
    "codecs": codec_speed.measure,
    "priors": priors.measure,
    "onnx-peers": onnx_peers.measure,
    "fit-speed": large_models.fit,
    "exports": exports.measure,
    "folders": sources.against_converter,
    "hub": sources.from_the_hub,
    "large": large_models.explore,
    "huge": large_models.sample,
    "estimates": estimates.measure,
    "runtime": runtime.measure,
    "scaling": large_models.scale,
    "window": window.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)} (default: all)")
    chosen = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(chosen) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(sorted(unknown))}")
    folder = fixtures.default_folder()
    fixtures.ensure_all(folder)
    print(f"Cores: {len(os.sched_getaffinity(0))}")
    # Not in /tmp, which may be held in memory.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        for name in chosen:
            SECTIONS[name](Context(folder, Path(scratch)))


if __name__ == "__main__":
    main()
