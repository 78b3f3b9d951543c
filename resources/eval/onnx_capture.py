"""Runs an ONNX model that has taps, and writes what its layers read to standard output: onnx_capture.py JOB.json

core/model/taps.h describes the taps, and core/runtimes/capture.h the records.
"""

import datetime
import json
import math
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx_runner import Array, Graph, Job, Refusal, cause_of, load_input, path_in, samples_in, tokenizer_of

Messages = list[dict[str, str]]
# Its count of tokens, and what makes its feeds.
Chunk = tuple[int, Callable[[], dict[str, Array]]]

# Of one convolution in one run. Neighbouring patches say much the same.
MOST_PATCHES = 2048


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


def chat_template_of(job: Job) -> Callable[[Messages], str] | None:
    folder = path_in(job, "tokenizer").parent
    settings, own = folder / "tokenizer_config.json", folder / "chat_template.jinja"
    config = json.loads(settings.read_bytes()) if settings.exists() else {}
    source = own.read_text(encoding="utf-8") if own.exists() else config.get("chat_template")
    if isinstance(source, list):
        source = next(each["template"] for each in source if each["name"] == "default")
    if not source:
        return None
    import jinja2.sandbox  # An environment from an older setup lacks it.

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    names = {
        key: value["content"] if isinstance(value, dict) else value
        for key, value in config.items()
        if key.endswith("_token")
    }
    # A fixed day, so that a calibration does not depend on when it was made.
    template = environment.from_string(source, {**names, "strftime_now": datetime.date(2025, 1, 1).strftime})
    return lambda messages: template.render(messages=messages, add_generation_prompt=False)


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


def token_runs(graph: Graph, job: Job) -> list[list[int]]:
    tokenizer = tokenizer_of(job)
    if job["kind"] == "questions":
        return [tokenizer.encode(text).ids for text, _ in job["prompts"]]
    has_cache = any(name.startswith("past") for name in graph.inputs)
    if not has_cache and ("logits" not in graph.outputs or len(tokenizer.encode("").ids) > 1):
        return [tokenizer.encode(passage).ids for passage in job["passages"]]
    start = tokenizer.encode("").ids[:1]
    tokens = [token for text in running_text(job) for token in tokenizer.encode(text, add_special_tokens=False).ids]
    step = job["context"] - len(start)
    return [start + tokens[first : first + step] for first in range(0, len(tokens), step)]


def chunks_of(graph: Graph, job: Job) -> list[Chunk]:
    def load(sample: dict[str, Path]) -> dict[str, Array]:
        return {name: load_input(path, graph.inputs[name]) for name, path in sample.items()}

    if job["kind"] == "inputs":
        samples = samples_in(path_in(job, "folder"), list(graph.inputs))
        return [(1, partial(load, sample)) for sample in samples[: job["tokens"]]]
    chunks: list[Chunk] = []
    left = job["tokens"]
    for run in token_runs(graph, job):
        if tokens := run[: min(left, job["context"])]:
            chunks.append((len(tokens), partial(graph.feeds, tokens)))
            left -= len(tokens)
    if not chunks:
        raise Refusal("its tokenizer found no token in the text")
    return chunks


def capture(job: Job) -> None:
    onnxruntime.set_seed(0)
    graph = Graph(job)
    chunks = chunks_of(graph, job)
    send("P", rows=len(chunks))
    for number, (tokens, feeds) in list(enumerate(chunks))[job["first"] :]:
        random = np.random.default_rng(number)
        for tap, tapped in zip(
            job["taps"], graph.session.run([tap["output"] for tap in job["taps"]], feeds()), strict=True
        ):
            window, columns, (first, *others) = tap["window"], tap["columns"], tap["tensors"]
            parts = [
                patches_of(values, window, columns, random) if window else values.reshape(-1, columns)
                for values in arrays_in(tapped)
                if values.size
            ]
            if parts:
                send("X", first, values=parts[0] if len(parts) == 1 else np.concatenate(parts))
                for other in others:
                    send("S", f"{other}\0{first}")
        send("C", rows=tokens)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        capture(json.loads(Path(sys.argv[1]).read_bytes()))
    except Exception as error:
        send("F", cause_of(error))
        sys.exit(1)
