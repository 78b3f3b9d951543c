"""A workload's files and passages, as a graph's inputs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from onnx_graphs import PIXELS, Graph, Model, type_of
from onnx_images import Pictures
from onnx_jobs import Array, Feeds, Job, Refusal, path_of, settings_of, tokenizer_of
from onnx_sounds import MOST_SECONDS, Sounds

MEDIA_INPUTS = {"images": (PIXELS,), "audio": ("input_features", "input_values")}
MOST_NAMED = 20


@dataclass(frozen=True)
class Sample:
    name: str
    graph: Graph
    feeds: Feeds
    is_text: bool = False


def samples_in(folder: Path, names: Sequence[str]) -> list[dict[str, Path]]:
    """With one input, each file is a sample. With more, each folder is one, with a file named after each input."""
    files = sorted(folder.rglob("*.npy"))
    if len(names) == 1:
        return [{names[0]: file} for file in files]
    folders = sorted({file.parent for file in files})
    return [{name: each / f"{name.replace('/', '_')}.npy" for name in names} for each in folders]


def load_input(path: Path, declared: Any) -> Array:
    try:
        values: Array = np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise Refusal(f"its input {declared.name} cannot be read from {path} ({error})") from error
    if values.ndim == len(declared.shape) - 1:
        values = values[None]
    if not np.can_cast(values.dtype, type_of(declared), "same_kind"):
        raise Refusal(f"its input {declared.name} is {type_of(declared)}, and {path} holds {values.dtype}")
    fixed = [
        (size, wanted) for size, wanted in zip(values.shape, declared.shape, strict=False) if isinstance(wanted, int)
    ]
    if declared.shape and (values.ndim != len(declared.shape) or any(size != wanted for size, wanted in fixed)):
        raise Refusal(f"its input {declared.name} has the shape {declared.shape}, and {path} has {list(values.shape)}")
    return values.astype(type_of(declared))


def arrays(model: Model, job: Job) -> Iterator[Sample]:
    folder, graph = path_of(job["folder"]), model.main
    for files in samples_in(folder, list(graph.inputs)):
        first = next(iter(files.values())).relative_to(folder)
        feeds = {name: load_input(path, graph.inputs[name]) for name, path in files.items()}
        # Piper's first and last scales are of noise, which a rewritten graph would draw otherwise.
        if set(feeds) >= {"input", "input_lengths", "scales"} and job["action"] == "score":
            feeds["scales"] = feeds["scales"] * [0, 1, 0]
        yield Sample(str(first.parent if len(files) > 1 else first), graph, feeds)


def passages(model: Model, job: Job) -> Iterator[Sample]:
    tokenizer, graph = tokenizer_of(job), model.reader_of("input_ids", "inputs_embeds")
    config = settings_of(job, "config.json")
    longest = config.get("text_config", config).get("max_position_embeddings") or job["context"] or 512
    # Both of CLIP's towers may be in one graph.
    has_both = PIXELS in graph.inputs and "input_ids" in graph.inputs
    others = {PIXELS: Pictures(job, graph.inputs[PIXELS]).blank()} if has_both else {}
    for texts in texts_of(model, job):
        encoded = tokenizer.encode(*texts)
        tokens, types = (
            each[: longest - 1] + each[-1:] if len(each) > longest else each for each in (encoded.ids, encoded.type_ids)
        )
        sides = {"token_type_ids": np.array([types])} if len(texts) > 1 else {}
        yield Sample(texts[-1], graph, model.text_feeds(graph, tokens) | sides | others, is_text=True)


def texts_of(model: Model, job: Job) -> list[list[str]]:
    return list(job["pairs"]) if model.is_reranker else [[passage] for passage in job["passages"]]


def media(model: Model, job: Job, note: Callable[[str], None]) -> Iterator[Sample]:
    """The first of the files that can be read."""
    kind, folder = job["kind"], path_of(job["folder"])
    graph = model.reader_of(*MEDIA_INPUTS[kind])
    name = next((each for each in MEDIA_INPUTS[kind] if each in graph.inputs), next(iter(graph.inputs)))
    if name == "input_ids":
        raise Refusal(f"it reads text, and has no input for {kind}")
    reader = Pictures(job, graph.inputs[name]) if kind == "images" else Sounds(job, graph.inputs[name])
    others = {"input_ids": np.array([tokenizer_of(job).encode("a").ids])} if "input_ids" in graph.inputs else {}
    skipped: list[str] = []
    count = 0
    for path in map(path_of, job["samples"]):
        try:
            values = reader.load(folder / path)
        except ImportError as error:
            raise Refusal(f"reading {kind} needs the package {error.name}", "setup") from error
        except Exception as error:
            # Libraries repeat the path, or the address of a stream.
            is_plain = str(folder) not in str(error)
            skipped.append(f"{path} ({error})" if is_plain else str(path))
            continue
        yield Sample(str(path), graph, others | {name: values})
        if (count := count + 1) == job["most_samples"]:
            break
    listed = ", ".join(skipped[:MOST_NAMED]) + (
        f" and {len(skipped) - MOST_NAMED} more" if skipped[MOST_NAMED:] else ""
    )
    if count == 0:
        raise Refusal(f"no file in {folder} can be read as {kind}: {listed}")
    if skipped:
        note(f"Skipped what cannot be read as {kind}: {listed}.")
    if isinstance(reader, Sounds) and reader.was_cut:
        note(f"Only the first {MOST_SECONDS} seconds of each recording were run.")


def has_text_tower(model: Model, job: Job) -> bool:
    return job["kind"] == "images" and any("text_embeds" in graph.outputs for graph in model.graphs)


def samples_of(model: Model, job: Job, note: Callable[[str], None] = lambda _: None) -> Iterator[Sample]:
    if job["kind"] == "inputs":
        yield from arrays(model, job)
    if job["kind"] in MEDIA_INPUTS:
        yield from media(model, job, note)
    if job["kind"] == "text" or has_text_tower(model, job):
        yield from passages(model, job)


def count_samples(model: Model, job: Job) -> int:
    """At most."""
    if job["kind"] == "inputs":
        return len(samples_in(path_of(job["folder"]), list(model.main.inputs)))
    has_text = job["kind"] == "text" or has_text_tower(model, job)
    return int(min(len(job["samples"]), job["most_samples"]) + has_text * len(texts_of(model, job)))
