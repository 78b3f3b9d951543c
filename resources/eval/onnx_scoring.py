"""Writes a model's outputs in the form that suits its kind. core/runtimes/outputs.h describes the files."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from onnx_graphs import Model
from onnx_jobs import (
    NOTE,
    Array,
    Feeds,
    Job,
    Refusal,
    arrays_of,
    labels_of,
    path_of,
    tokenizer_of,
    write_array,
    write_text,
)
from onnx_kinds import UNSTATED_POOLING, detections, kind_of, pooled, spectrum
from onnx_samples import Sample, count_samples, samples_of
from onnx_writing import Writer, Written, label_frames, label_tokens, words_of

# How far below the top token's log-probability the stored range reaches.
LOG_RANGE = 32.0


def write_distribution(output: BinaryIO, logits: Array) -> None:
    with np.errstate(invalid="ignore"):
        below_top = logits - logits.max()
        floor = -LOG_RANGE - np.log(np.exp(below_top).sum(dtype=np.float64))
        codes = np.rint((below_top + LOG_RANGE).clip(0) * (65535 / LOG_RANGE)).astype("<u2")
    output.write(struct.pack("<ff", LOG_RANGE / 65535, floor) + codes.tobytes() + bytes(len(codes) % 2 * 2))


def predict_tokens(model: Model, job: Job, tokenizer: Any, output: BinaryIO) -> Iterator[float]:
    """Scores the second half of each chunk, as llama-perplexity does."""
    context = job["context"]
    tokens = tokenizer.encode(job["text"], add_special_tokens=False).ids
    start = tokenizer.encode("").ids[:1]
    firsts = range(0, len(tokens) - context + 1, context)[: job["chunks"]]
    chunks = [start + tokens[first + len(start) : first + context] for first in firsts]
    if not chunks:
        raise Refusal(f"the text has only {len(tokens)} tokens, and needs a chunk of {context}")
    for number, chunk in enumerate(chunks, 1):
        logits = model.read(chunk, "logits")
        if len(logits) != context:
            raise Refusal("it gives logits for the last position only", "questions")
        if chunk is chunks[0]:
            output.write(b"_logits_" + struct.pack("<III", context, logits.shape[1], len(chunks)))
            output.write(np.array(chunks, "<i4").tobytes())
        for row in logits[context // 2 : -1]:
            write_distribution(output, row)
        yield number / len(chunks)


def predicts_tokens(model: Model, job: Job) -> bool:
    if job["kind"] != "text" or model.encoder or model.is_reranker or "logits" not in model.main.outputs:
        return False
    shape = model.read([0, 0], "logits").shape
    model.reset_counts()
    if len(shape) == 2 and shape[1] >= tokenizer_of(job).get_vocab_size(with_added_tokens=False):
        return True
    if job["files"]["slot_map.json"] or model.main.has_cache:
        raise Refusal(f"its head is pruned to {shape[-1]} rows and cannot score text", "questions")
    return False


def classes_of_folders(job: Job, classes: int) -> dict[str, int]:
    """A subfolder is named as one of a class's names or as its number, or else there is one for each class."""

    def plain(name: str) -> str:
        return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())

    labels = labels_of(job)
    numbers = {str(number): number for number in range(classes)}
    numbers |= {plain(name): number for number, label in labels.items() for name in label.split(",")}
    numbers |= {plain(label): number for number, label in labels.items()}
    folders = sorted(each.name for each in path_of(job["folder"]).iterdir() if each.is_dir() and each.name[0] != ".")
    known = {name: numbers[plain(name)] for name in folders if plain(name) in numbers}
    return known if known or len(folders) != classes else {name: number for number, name in enumerate(folders)}


class Recorder:
    """The first sample's outputs decide the kind of file."""

    def __init__(self, model: Model, job: Job, output: BinaryIO) -> None:
        self.model, self.job, self.output = model, job, output
        self.reference = arrays_of(path_of(job["reference"])) if job["reference"] else None
        self.writer = Writer(model, job) if model.encoder and job["kind"] != "inputs" else None
        self.classes: dict[str, int] | None = None
        self.notes: list[str] = []

    def put(self, kind: bytes, texts: list[str], arrays: list[Array]) -> None:
        self.output.write(b"" if self.output.tell() else kind)
        for text in texts:
            write_text(self.output, text)
        for values in arrays:
            write_array(self.output, values)

    def put_written(self, sample: Sample, written: Written, kind: bytes = b"_written") -> None:
        texts = [sample.name, written.text, words_of(written.text)]
        self.put(kind, texts, [written.tokens, written.compared, written.log_chances])

    def originals(self) -> list[Array] | None:
        arrays = [values for _, values in zip(range(3), self.reference or (), strict=False)]
        if self.reference and len(arrays) < 3:
            raise Refusal("its outputs differ in shape from the original's, so it is not a version of it")
        return arrays or None

    def put_classes(self, sample: Sample, scores: Array) -> None:
        if self.classes is None:
            self.classes = classes_of_folders(self.job, scores.size)
        are_chances = scores.min() >= 0 and abs(scores.sum() - 1) < 1e-2
        label = self.classes.get(Path(sample.name).parts[0], -1)
        texts = [sample.name, labels_of(self.job).get(int(scores.argmax()), f"class {scores.argmax()}")]
        self.put(b"_classes", texts, [np.log(scores.clip(1e-30)) if are_chances else scores, np.array([label])])

    def put_labels(self, sample: Sample, logits: Array) -> None:
        theirs, label = self.originals(), label_tokens if sample.is_text else label_frames
        self.put_written(sample, label(logits, self.job, theirs[1] if theirs else None), b"_labels_")

    def put_embedding(self, sample: Sample, values: Array) -> None:
        if values.ndim != 2 or not sample.is_text:
            # Tokens come before the features, and a picture's rows and columns after them.
            axes = {3: (1, 2), 2: (0,)}.get(values.ndim, ())
            return self.put(b"_embeds_", [sample.name], [values.mean(axis=axes)])
        if (embedding := pooled(values, self.job)) is not None:
            return self.put(b"_embeds_", [sample.name], [embedding])
        if not self.output.tell():
            self.notes.append(UNSTATED_POOLING)
        return self.put(b"_pooled2", [sample.name], [values.mean(axis=0), values[0]])

    @staticmethod
    def rerun(sample: Sample, outputs: Feeds) -> Array:
        name = next(iter(outputs))
        return sample.graph.run(sample.feeds, [name])[name]

    def record(self, sample: Sample) -> None:
        if self.writer:
            if not (theirs := self.originals()):
                return self.put_written(sample, self.writer.lead(sample))
            steps = theirs[2].size - theirs[1].size
            return self.put_written(sample, self.writer.follow(sample, theirs[0], theirs[1], steps))
        # A decoder's cache would outnumber the output that matters.
        wanted = [name for name in sample.graph.outputs if not name.startswith("present")] or sample.graph.outputs
        outputs = {
            name: values
            for name, values in sample.graph.run(sample.feeds, wanted).items()
            if isinstance(values, np.ndarray) and values.dtype.kind == "f"
        }
        kind, values = kind_of(self.model, self.job, sample, outputs)
        match kind:
            case "ranking":
                self.put(b"_ranking", [], [values.ravel()])
            case "choices":
                self.put(b"_choices", [sample.name], [values[0]])
            case "classes":
                self.put_classes(sample, values.ravel())
            case "labels":
                self.put_labels(sample, values[0].astype(np.float32))
            case "embedding":
                self.put_embedding(sample, values[0].astype(np.float32))
            case "boxes":
                boxes, found = detections(outputs, self.job)
                self.put(b"_boxes__", [sample.name, found], [boxes])
            case "speech":
                if not self.output.tell() and not np.array_equal(values, self.rerun(sample, outputs)):
                    self.notes.append("It draws noise, so even a faithful export is some way from the original.")
                self.put(b"_spectra", [sample.name], [spectrum(values.ravel(), self.job)])
            case _:
                self.put(b"_tensors", [sample.name] * len(outputs), list(outputs.values()))
        return None


def run_samples(model: Model, job: Job, output: BinaryIO) -> Iterator[float]:
    if predicts_tokens(model, job):
        yield from predict_tokens(model, job, tokenizer_of(job), output)
        return
    recorder, count = Recorder(model, job, output), count_samples(model, job)
    notes = recorder.notes
    for number, sample in enumerate(samples_of(model, job, notes.append), 1):
        recorder.record(sample)
        yield number / count
    if recorder.classes is not None:
        folders = {path.parts[0] for path in map(path_of, job["samples"]) if len(path.parts) > 1}
        if unknown := sorted(folders - set(recorder.classes)):
            notes.append(
                f"These folders name none of the model's classes, so have no accuracy: {', '.join(unknown[:8])}."
            )
    for note in notes:
        write_text(output, note, NOTE)
