"""Runs an ONNX model that has taps, and writes what its layers read to standard output: onnx_capture.py JOB.json

core/model/taps.h describes the taps, and core/runtimes/capture.h the records.
"""

import json
import math
import struct
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx_chats import chat_template_of
from onnx_graphs import Graph, Model
from onnx_jobs import Array, Feeds, Job, Refusal, cause_of, tokenizer_of
from onnx_samples import Sample, count_samples, samples_of
from onnx_writing import Writer

# Its count of tokens, and what runs it.
Chunk = tuple[int, Callable[[], object]]

# Of one convolution in one run. Neighbouring patches say much the same.
MOST_PATCHES = 2048
NAMES_TO_A_RECORD = 256


def send(kind: str, text: str = "", rows: int = 0, values: Array | None = None) -> None:
    words = text.encode()
    shape = (rows, 0) if values is None else values.shape
    sys.stdout.buffer.write(struct.pack("<5I", ord(kind), len(words), *shape, 0) + words)
    if values is not None:
        sys.stdout.buffer.write(np.ascontiguousarray(values, "<f4").data)


def arrays_in(tapped: Array) -> Iterator[Array]:
    while tapped.size:
        start = 1 + int(tapped[0])
        shape = [int(size) for size in tapped[1:start]]
        yield tapped[start : start + math.prod(shape)].reshape(shape)
        tapped = tapped[start + math.prod(shape) :]


def padding_of(
    window: Job, sizes: Sequence[int], spans: Sequence[int], strides: Sequence[int]
) -> list[tuple[int, int]]:
    if not window["auto_pad"].startswith("SAME"):
        pads = window["pads"] or [0] * 2 * len(sizes)
        return list(zip(pads[: len(sizes)], pads[len(sizes) :], strict=True))
    totals = [
        max((size - 1) // step * step + span - size, 0) for size, span, step in zip(sizes, spans, strides, strict=True)
    ]
    befores = [(total + (window["auto_pad"] == "SAME_LOWER")) // 2 for total in totals]
    return [(before, total - before) for before, total in zip(befores, totals, strict=True)]


def patches_of(images: Array, window: Job, columns: int, random: np.random.Generator) -> Array:
    """The rows that a convolution's kernels are multiplied with. Its groups share them."""
    kernel = window["kernel"]
    strides, dilations = (window[key] or [1] * len(kernel) for key in ("strides", "dilations"))
    spans = [(size - 1) * gap + 1 for size, gap in zip(kernel, dilations, strict=True)]
    grouped = images.reshape(-1, columns // math.prod(kernel), *images.shape[2:])
    padded = np.pad(grouped, [(0, 0), (0, 0), *padding_of(window, images.shape[2:], spans, strides)])
    views = np.lib.stride_tricks.sliding_window_view(padded, spans, tuple(range(2, padded.ndim)))  # type: ignore[call-overload, unused-ignore]
    steps: tuple[Any, ...] = (..., *(slice(None, None, step) for step in strides + dilations))
    views = np.moveaxis(views[steps], 1, len(kernel) + 1)
    places = views.shape[: len(kernel) + 1]
    chosen = np.sort(random.choice(math.prod(places), min(math.prod(places), MOST_PATCHES), replace=False))
    return np.asarray(views[np.unravel_index(chosen, places)]).reshape(-1, columns)


def running_text(job: Job) -> Iterator[str]:
    failure = None
    try:
        template = chat_template_of(job) if any(piece[0]["role"] for piece in job["pieces"]) else None
    except Exception as error:
        template, failure = None, error
    for piece in job["pieces"]:
        text = "".join(f"{each['role']}{': ' * bool(each['role'])}{each['content']}\n\n" for each in piece)
        try:
            text = template(piece) if template and piece[0]["role"] else text
        except Exception as error:
            failure = error
        yield text
    if failure:
        send("N", f"Some conversations were run as plain text, since the chat template failed: {failure}.")


def token_runs(model: Model, job: Job) -> list[list[int]] | None:
    """Nothing for a model that reads each sample alone."""
    if job["kind"] not in ("text", "questions") or (model.encoder and job["kind"] == "text"):
        return None
    tokenizer, main = tokenizer_of(job), model.main
    if job["kind"] == "questions":
        return [tokenizer.encode(text).ids for text, _ in job["prompts"]]
    if not main.has_cache and ("logits" not in main.outputs or len(tokenizer.encode("").ids) > 1):
        return None
    start = tokenizer.encode("").ids[:1]
    tokens = [token for text in running_text(job) for token in tokenizer.encode(text, add_special_tokens=False).ids]
    step = job["context"] - len(start)
    return [start + tokens[first : first + step] for first in range(0, len(tokens), step)]


def chunks_of(model: Model, job: Job) -> tuple[int, Iterator[Chunk]]:
    """With a count that may be too high, since files may be unreadable."""
    if (runs := token_runs(model, job)) is not None:
        chunks: list[Chunk] = []
        left = job["tokens"]
        for run in runs:
            if tokens := run[: min(left, job["context"])]:
                chunks.append((len(tokens), partial(model.read, tokens, model.main.outputs[0], last_only=False)))
                left -= len(tokens)
        return len(chunks), iter(chunks)
    writer = Writer(model, job) if model.encoder and job["kind"] != "inputs" else None

    def run_sample(sample: Sample) -> object:
        return writer.lead(sample) if writer else sample.graph.run(sample.feeds, [])

    def samples() -> Iterator[Chunk]:
        left = job["tokens"]
        for sample in samples_of(model, job, partial(send, "N")):
            count = sample.feeds["input_ids"].size if job["kind"] == "text" else 1
            if (left := left - count) < 0 and left + count < job["tokens"]:
                return
            yield count, partial(run_sample, sample)

    return min(count_samples(model, job), job["tokens"]), samples()


class Gatherer:
    """Holds what one graph's taps show during a chunk, which may take many runs."""

    def __init__(self, graph: Graph, taps: list[Job], gauges: list[Job]) -> None:
        self.taps, self.gauges = taps, gauges
        self.held: dict[str, list[Array]] = defaultdict(list)
        graph.watcher = self.hold

    def hold(self, tapped: Feeds) -> None:
        for name, values in tapped.items():
            if values.size:
                self.held[name].append(values)

    def send_inputs(self, tap: Job, random: np.random.Generator) -> None:
        window, columns, (first, *others) = tap["window"], tap["columns"], tap["tensors"]
        parts = [
            patches_of(values, window, columns, random) if window else values.reshape(-1, columns)
            for tapped in self.held.pop(tap["output"], [])
            for values in arrays_in(tapped)
            if values.size
        ]
        if parts:
            send("X", first, values=parts[0] if len(parts) == 1 else np.concatenate(parts))
            for other in others:
                send("S", f"{other}\0{first}")

    def send_ranges(self, gauge: Job) -> None:
        names = gauge["values"]
        if readings := self.held.pop(gauge["output"], []):
            pairs = np.concatenate(readings).reshape(-1, len(names), 2)
            ranges = np.stack([pairs[..., 0].min(axis=0), pairs[..., 1].max(axis=0)], axis=1)
            for first in range(0, len(names), NAMES_TO_A_RECORD):
                part = slice(first, first + NAMES_TO_A_RECORD)
                send("R", "\0".join(names[part]), values=ranges[part])

    def flush(self, random: np.random.Generator) -> None:
        for tap in self.taps:
            self.send_inputs(tap, random)
        for gauge in self.gauges:
            self.send_ranges(gauge)


def capture(job: Job) -> None:
    onnxruntime.set_seed(0)
    model = Model(job)
    gatherers = [Gatherer(*each) for each in zip(model.graphs, job["taps"], job["gauges"], strict=True)]
    count, chunks = chunks_of(model, job)
    # One more, so that the notes which follow the last chunk are waited for.
    send("P", rows=count + 1)
    done = job["first"]
    for tokens, run in islice(chunks, done, None):
        run()
        random = np.random.default_rng(done)
        for gatherer in gatherers:
            gatherer.flush(random)
        send("C", rows=tokens)
        sys.stdout.buffer.flush()
        done += 1
    if not done:
        raise Refusal("its tokenizer found no token in the text")
    send("P", rows=done)


if __name__ == "__main__":
    try:
        capture(json.loads(Path(sys.argv[1]).read_bytes()))
    except Exception as error:
        send("F", cause_of(error))
        sys.exit(1)
