"""Runs ONNX models for Tierscope, which does the scoring.

Each line of standard input is a job in JSON. It is answered by lines of {"progress": share}, and then by one with its
speed or its "error". core/runtimes/outputs.h describes the files that are written.
"""

import json
import os
import struct
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnxruntime
import tokenizers
from numpy.typing import NDArray

Array = NDArray[Any]
Job = dict[str, Any]

# How far below the top token's log-probability the stored range reaches.
LOG_RANGE = 32.0


class Refusal(Exception):
    """A cause that follows the model's name."""


def send(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def path_in(job: Job, key: str) -> Path:
    return Path(os.fsdecode(bytes(job[key])))


def watched(items: Sequence[Any]) -> Iterator[Any]:
    for number, item in enumerate(items):
        yield item
        send(progress=(number + 1) / len(items))


def write_array(output: BinaryIO, values: Array) -> None:
    output.write(struct.pack("<Q", values.size) + values.astype("<f4").tobytes())


def type_of(declared: Any) -> np.dtype[Any]:
    name = declared.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype(str({"float": "float32", "double": "float64"}.get(name, name)))


class Graph:
    def __init__(self, job: Job) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job["threads"]
        options.log_severity_level = 4
        # Between its runs a calibration needs the cores.
        options.add_session_config_entry("session.force_spinning_stop", str(int("taps" in job)))
        self.session = onnxruntime.InferenceSession(path_in(job, "model"), options, providers=["CPUExecutionProvider"])
        self.inputs = {declared.name: declared for declared in self.session.get_inputs()}
        self.outputs = [declared.name for declared in self.session.get_outputs()]
        self.tokens = 0
        self.seconds = 0.0

    def feed(self, name: str, tokens: Sequence[int], last_only: bool) -> Array:
        if name == "input_ids":
            return np.array([tokens])
        if name in ("attention_mask", "token_type_ids"):
            return np.full((1, len(tokens)), name == "attention_mask")
        if name == "position_ids":
            return np.arange(len(tokens))[None]
        if name == "use_cache_branch":
            return np.array([False])
        if name in ("num_logits_to_keep", "logits_to_keep"):
            return np.array(int(last_only))
        if name.startswith("past"):
            # A batch of one, with no tokens before it.
            shape = enumerate(self.inputs[name].shape)
            return np.zeros([size if isinstance(size, int) else int(axis == 0) for axis, size in shape])
        raise Refusal(f"it needs the input {name}, which text does not give, so run it with --inputs")

    def feeds(self, tokens: Sequence[int], last_only: bool = False) -> dict[str, Array]:
        return {name: self.feed(name, tokens, last_only).astype(type_of(each)) for name, each in self.inputs.items()}

    def read(self, tokens: Sequence[int], output: str, last_only: bool = False) -> Array:
        feeds = self.feeds(tokens, last_only)
        start = time.perf_counter()
        result = self.session.run([output], feeds)[0]
        self.seconds += time.perf_counter() - start
        self.tokens += len(tokens)
        return np.asarray(result[0], np.float32)


def tokenizer_of(job: Job) -> Any:
    path = path_in(job, "tokenizer")
    try:
        tokenizer = tokenizers.Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
    except Exception as error:
        raise Refusal(f"{path} is not a tokenizer that can be read ({error})") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def write_distribution(output: BinaryIO, logits: Array) -> None:
    with np.errstate(invalid="ignore"):
        below_top = logits - logits.max()
        floor = -LOG_RANGE - np.log(np.exp(below_top).sum(dtype=np.float64))
        codes = np.rint((below_top + LOG_RANGE).clip(0) * (65535 / LOG_RANGE)).astype("<u2")
    output.write(struct.pack("<ff", LOG_RANGE / 65535, floor) + codes.tobytes() + bytes(len(codes) % 2 * 2))


def predict_tokens(graph: Graph, job: Job, tokenizer: Any, output: BinaryIO) -> None:
    """Scores the second half of each chunk, as llama-perplexity does."""
    context = job["context"]
    tokens = tokenizer.encode(job["text"], add_special_tokens=False).ids
    start = tokenizer.encode("").ids[:1]
    firsts = range(0, len(tokens) - context + 1, context)[: job["chunks"]]
    chunks = [start + tokens[first + len(start) : first + context] for first in firsts]
    if not chunks:
        raise Refusal(f"the text has only {len(tokens)} tokens, and needs a chunk of {context}")
    for chunk in watched(chunks):
        logits = graph.read(chunk, "logits")
        if len(logits) != context:
            raise Refusal("it gives logits for the last position only, so run it with --questions")
        if chunk is chunks[0]:
            output.write(b"_logits_" + struct.pack("<III", context, logits.shape[1], len(chunks)))
            output.write(np.array(chunks, "<i4").tobytes())
        for row in logits[context // 2 : -1]:
            write_distribution(output, row)


def embed_passages(graph: Graph, job: Job, tokenizer: Any, output: BinaryIO) -> None:
    name = "sentence_embedding" if "sentence_embedding" in graph.outputs else graph.outputs[0]
    output.write(b"_embeds_")
    for passage in watched(job["passages"]):
        values = graph.read(tokenizer.encode(passage).ids, name)
        write_array(output, values.mean(axis=0) if values.ndim > 1 else values)


def run_text(graph: Graph, job: Job, output: BinaryIO) -> None:
    tokenizer = tokenizer_of(job)
    shape = graph.read([0, 0], "logits").shape if "logits" in graph.outputs else ()
    graph.tokens, graph.seconds = 0, 0.0
    if len(shape) == 2 and shape[1] >= tokenizer.get_vocab_size(with_added_tokens=False):
        predict_tokens(graph, job, tokenizer, output)
    elif shape and (job["slot_map"] or any(name.startswith("past") for name in graph.inputs)):
        raise Refusal(f"its head is pruned to {shape[-1]} rows and cannot score text, so run it with --questions")
    else:
        embed_passages(graph, job, tokenizer, output)


def letter_tokens(tokenizer: Any, prompt: str, count: int) -> list[int]:
    """After a space or else without one: whichever adds one token, another for each letter, and changes no other."""
    plain = tokenizer.encode(prompt, add_special_tokens=False).ids
    for separator in (" ", ""):
        texts = [prompt + separator + chr(ord("A") + number) for number in range(count)]
        longer = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
        letters = [tokens[-1] for tokens in longer if tokens[:-1] == plain]
        if len(set(letters)) == count:
            return letters
    raise Refusal("its tokenizer has no single token for each answer letter")


def pruned_columns(job: Job, letters: Sequence[int], width: int) -> list[int]:
    if not job["slot_map"]:
        raise Refusal(f"its head is pruned to {width} rows, and there is no slot_map.json beside it to say which")
    path = path_in(job, "slot_map")
    try:
        slots = json.loads(path.read_bytes())
        kept = slots.get("keep") or sorted(slots["token_to_row"], key=slots["token_to_row"].get)
        kept = [int(token) for token in kept]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Refusal(f'{path} does not list its rows\' token ids under "keep" ({error})') from error
    if len(kept) != width:
        raise Refusal(f"its head has {width} rows, and {path} lists {len(kept)}")
    if missing := [chr(ord("A") + number) for number, token in enumerate(letters) if token not in kept]:
        raise Refusal(f"the questions need the letter {missing[0]}, which {path} does not keep")
    return [kept.index(token) for token in letters]


def run_questions(graph: Graph, job: Job, output: BinaryIO) -> None:
    if "logits" not in graph.outputs:
        raise Refusal("it has no logits output, so it cannot answer questions")
    tokenizer = tokenizer_of(job)
    letters = letter_tokens(tokenizer, *max(job["prompts"], key=lambda prompt: prompt[1]))
    output.write(b"_letters")
    for text, count in watched(job["prompts"]):
        logits = graph.read(tokenizer.encode(text, add_special_tokens=False).ids, "logits", last_only=True)
        last = logits.reshape(-1, logits.shape[-1])[-1]
        is_whole = len(last) >= tokenizer.get_vocab_size(with_added_tokens=False)
        write_array(output, last[(letters if is_whole else pruned_columns(job, letters, len(last)))[:count]])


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


def run_inputs(graph: Graph, job: Job, output: BinaryIO) -> None:
    # A decoder's cache would outnumber the output that matters.
    wanted = [name for name in graph.outputs if not name.startswith("present")] or graph.outputs
    output.write(b"_tensors")
    for sample in watched(samples_in(path_in(job, "folder"), list(graph.inputs))):
        feeds = {name: load_input(path, graph.inputs[name]) for name, path in sample.items()}
        for values in graph.session.run(wanted, feeds):
            if isinstance(values, np.ndarray) and values.dtype.kind == "f":
                write_array(output, values)


def run(job: Job) -> dict[str, float]:
    # Models that draw noise must draw the same each time.
    onnxruntime.set_seed(0)
    graph = Graph(job)
    with path_in(job, "output").open("wb") as output:
        {"text": run_text, "questions": run_questions, "inputs": run_inputs}[job["kind"]](graph, job, output)
    return {"tokens_per_second": graph.tokens / graph.seconds} if graph.tokens else {}


def cause_of(error: Exception) -> str:
    cause = str(error) if isinstance(error, Refusal) else f"ONNX Runtime could not run it: {error}"
    return " ".join(cause.encode(errors="replace").decode().split())[:600].rstrip(".")


def main() -> None:
    send(onnxruntime=onnxruntime.__version__, tokenizers=tokenizers.__version__)
    for line in sys.stdin.buffer:
        try:
            send(**run(json.loads(line)))
        except Exception as error:
            send(error=cause_of(error))


if __name__ == "__main__":
    main()
