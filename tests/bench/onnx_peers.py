"""ONNX exports beside ONNX Runtime's quantisers and the publisher's files. A run that was stopped goes on."""

import json
import logging
import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from bench.harness import Context, print_table
from bench.onnx_feeds import feeds_of
from bench.onnx_subjects import Subject, subjects
from bench.scoring import digest_of
from support.browser import Page, open_page
from support.fixtures import ensure
from support.programs import tierscope

STATIC_INPUTS = 32
Quantiser = Callable[[Path, Path], object]


class Reader:
    def __init__(self, feeds: list[dict[str, Any]]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> dict[str, Any] | None:
        return next(self.feeds, None)


def graphs_of(folder: Path) -> list[Path]:
    return [Path(file["path"]) for file in tierscope("plan", folder, "--preset", "fp32")["files"]]


def four_bits(source: Path, output: Path) -> None:
    quantiser = MatMulNBitsQuantizer(str(source))
    quantiser.process()
    quantiser.model.save_model_to_file(str(output))


def quantisers_for(subject: Subject) -> dict[str, Quantiser]:
    """But for the tuned one, they have their defaults and what they need in order to run at all."""
    graphs = graphs_of(subject.folder)

    def dynamic(source: Path, output: Path) -> None:
        quantization.quantize_dynamic(source, output, extra_options={"EnableSubgraph": True})

    def tuned(source: Path, output: Path) -> None:
        options = {"EnableSubgraph": True}
        quantization.quantize_dynamic(source, output, per_channel=True, reduce_range=True, extra_options=options)

    def static(source: Path, output: Path) -> None:
        # Its calibration cannot see into a merged decoder's branches.
        if "merged" in source.name:
            return dynamic(source, output)
        feeds = feeds_of(subject, graphs, subject.calibration, STATIC_INPUTS)[graphs.index(source)]
        quantization.quantize_static(source, output, Reader(feeds))

    def published(source: Path, output: Path) -> None:
        shutil.copy(source.with_stem(source.stem + "_quantized"), output)

    quantisers: dict[str, Quantiser] = {"Dynamic": dynamic, "Tuned": tuned, "Static": static}
    if graphs[0].with_stem(graphs[0].stem + "_quantized").exists():
        quantisers["Publisher's"] = published
    # It leaves convolutions as they are.
    return quantisers if "ResNet" in subject.title else quantisers | {"4-bit": four_bits}


def make_peer(subject: Subject, quantise: Quantiser, output: Path) -> None:
    shutil.copytree(subject.folder, output, ignore=shutil.ignore_patterns("*.onnx"), dirs_exist_ok=True)
    for graph in graphs_of(subject.folder):
        quantise(graph, output / "onnx" / graph.name)


def make_ours(subject: Subject, calibration: Path, peer: Path, output: Path) -> None:
    """One recipe for all: a fit to the peer's size, with integer kernels."""
    previews = [tierscope("plan", folder, "--preset", "fp32") for folder in (subject.folder, peer)]
    budget = previews[0]["download"] - previews[0]["bytes"] + int(1.009 * previews[1]["bytes"])
    mix = ["--fit", budget, "--block-size", 128, "--runs-on", "cpu"]
    shutil.rmtree(output, ignore_errors=True)
    tierscope("export", subject.folder, "--calibration", calibration, *mix, "-o", output)


def score(subject: Subject, folder: Path, kept: Path) -> Any:
    kept /= f"{digest_of(*graphs_of(folder))}-{subject.chunks}.json"
    words = ["eval", subject.folder, folder, subject.flag, subject.held_out, "--chunks", subject.chunks]
    ensure(kept, lambda path: path.write_text(json.dumps(tierscope(*words)["results"][0])), quiet=True)
    return json.loads(kept.read_bytes())


def time_in_browser(page: Page, subject: Subject, versions: list[Path], scratch: Path) -> float:
    """The second's latency over the first's, or NaN if one does not load."""
    folder = scratch / "page"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    inputs: list[list[Any]] = []
    for number, (feeds, *_) in enumerate(feeds_of(subject, graphs_of(subject.folder), subject.held_out, 1)):
        inputs.append([])
        for name, values in feeds.items():
            np.ascontiguousarray(values).tofile(file := folder / f"{number}-{len(inputs[-1])}")
            inputs[-1].append({"name": name, "url": str(file), "type": str(values.dtype), "shape": values.shape})
    sides = [
        [str(shutil.copy(graph, folder / f"{side}-{graph.name}")) for graph in graphs_of(each)]
        for side, each in enumerate(versions)
    ]
    result, _ = page.run(folder, race=sides, inputs=inputs)
    return float(result.get("ratio", "nan"))


def compare(page: Page, context: Context, subject: Subject, calibration: Path, peer: Path) -> list[object]:
    ours = context.scratch / "ours"
    make_ours(subject, calibration, peer, ours)
    scores = [score(subject, folder, context.fixtures / "scores") for folder in (peer, ours)]
    theirs, own = (abs(subject.is_agreement - each[subject.figure]) for each in scores)
    race = tierscope("eval", peer, ours, subject.flag, subject.held_out, "--chunks", 1, "--no-cache")
    native = f"{race['results'][0]['time_ratio']:.2f}"
    if generated := race["results"][0]["generated_tokens_per_second"]:
        native += f", {race['baseline']['generated_tokens_per_second'] / generated:.2f}"
    wasm = time_in_browser(page, subject, [peer, ours], context.scratch)
    damages = [each["damage"] for each in scores]
    return [
        f"{scores[0]['bytes'] / 1e6:.1f} MB",
        f"{scores[1]['bytes'] / scores[0]['bytes']:.3f}",
        native,
        f"{wasm:.2f}",
        f"{theirs:.4f}",
        f"{own / theirs:.2f}" if theirs else f"{own:.4f} against 0",
        f"{damages[1] / damages[0]:.2f}",
    ]


def measure(context: Context) -> None:
    os.environ.setdefault("TIERSCOPE_PYTHON", sys.executable)
    logging.disable(logging.WARNING)
    (context.fixtures / "scores").mkdir(exist_ok=True)
    rows = []
    with open_page(context.scratch) as page:
        for subject in subjects(context.fixtures):
            calibration = context.scratch / "onnx.calibration"
            tierscope(
                "calibrate", subject.folder, subject.flag, subject.calibration, "--tokens", 8192, "-o", calibration
            )
            for title, quantise in quantisers_for(subject).items():
                peer = context.fixtures / f"{subject.folder.name}-{title[:3].lower()}"
                ensure(peer, partial(make_peer, subject, quantise))
                rows.append([subject.title, title, *compare(page, context, subject, calibration, peer)])
                print(*rows[-1], file=sys.stderr, flush=True)
    header = ["Model", "Peer", "Its size", "Size", "Native time", "Wasm time", "Its error", "Error", "Damage"]
    print_table("ONNX exports, as a share of each peer's", header, rows)
