"""ONNX exports beside ONNX Runtime's quantisers, and beside the original. A run that was stopped goes on."""

import json
import logging
import os
import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import InferenceSession, quantization

from bench.harness import Context, print_table
from bench.onnx_feeds import feeds_of
from bench.onnx_subjects import Subject, subjects
from bench.scoring import digest_of
from support.browser import Page, open_page
from support.fixtures import ensure
from support.programs import tierscope

STATIC_INPUTS = 32
ROUNDS = 7
PRESETS = {"q4": ["q4"], "q8": ["q8"], "q8, for a CPU": ["q8", "--runs-on", "cpu"]}
Quantiser = Callable[[Path, Path], object]


class Reader:
    def __init__(self, feeds: list[dict[str, Any]]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> dict[str, Any] | None:
        return next(self.feeds, None)


def graphs_of(folder: Path) -> list[Path]:
    return [Path(file["path"]) for file in tierscope("plan", folder, "--preset", "fp32")["files"]]


def quantisers_for(subject: Subject) -> dict[str, Quantiser]:
    """But for the tuned one, they have their defaults and what they need in order to run at all."""

    def dynamic(source: Path, output: Path) -> None:
        quantization.quantize_dynamic(source, output, extra_options={"EnableSubgraph": True})

    def tuned(source: Path, output: Path) -> None:
        options = {"EnableSubgraph": True}
        quantization.quantize_dynamic(source, output, per_channel=True, reduce_range=True, extra_options=options)

    def static(source: Path, output: Path) -> None:
        [feeds] = feeds_of(subject, graphs_of(subject.folder), subject.calibration, STATIC_INPUTS)
        quantization.quantize_static(source, output, Reader(feeds))

    # ONNX Runtime advises the static one for a convolutional network, where the dynamic one is slower than floats.
    return {"Dynamic": dynamic, "Tuned": tuned} | ({"Static": static} if "ResNet" in subject.title else {})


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


def time_natively(subject: Subject, versions: list[Path]) -> float:
    """The second's latency over the first's. Each runs for a while at a time, since an idle session's threads spin."""
    feeds = [each[0] for each in feeds_of(subject, graphs_of(subject.folder), subject.held_out, 1)]
    sides = [[InferenceSession(graph) for graph in graphs_of(each)] for each in versions]

    def latency(sessions: list[InferenceSession]) -> float:
        marks = [time.perf_counter()]
        while len(marks) < 3 or marks[-1] - marks[0] < 0.15:
            for session, given in zip(sessions, feeds, strict=True):
                session.run(None, given)
            marks.append(time.perf_counter())
        return float(np.diff(marks).min())

    return float(np.median([latency(sides[1]) / latency(sides[0]) for _ in range(ROUNDS)]))


def times_of(subject: Subject, versions: list[Path]) -> str:
    """For one input and, after a comma, for each generated token."""
    times = f"{time_natively(subject, versions):.2f}"
    if subject.figure in ("kl_divergence", "word_error_rate"):
        race = tierscope("eval", *versions, subject.flag, subject.held_out, "--chunks", 1, "--no-cache")
        first, second = (each["generated_tokens_per_second"] for each in (race["baseline"], *race["results"]))
        times += f", {first / second:.2f}"
    return times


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
    native = times_of(subject, [peer, ours])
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


def against_original(context: Context, subject: Subject, calibration: Path) -> list[object]:
    row: list[object] = [subject.title]
    for words in PRESETS.values():
        shutil.rmtree(ours := context.scratch / "ours", ignore_errors=True)
        calibrated = ["--calibration", calibration] if "cpu" in words else []
        tierscope("export", subject.folder, "--preset", *words, *calibrated, "-o", ours)
        row.append(f"{time_natively(subject, [subject.folder, ours]):.2f}")
    return row


def measure(context: Context) -> None:
    os.environ.setdefault("TIERSCOPE_PYTHON", sys.executable)
    logging.disable(logging.WARNING)
    (context.fixtures / "scores").mkdir(exist_ok=True)
    rows, times = [], []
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
            times.append(against_original(context, subject, calibration))
            print(*times[-1], file=sys.stderr, flush=True)
    header = ["Model", "Peer", "Its size", "Size", "Native time", "Wasm time", "Its error", "Error", "Damage"]
    print_table("ONNX exports, as a share of each peer's", header, rows)
    print_table("The time for one input, as a share of the original's", ["Model", *PRESETS], times)
