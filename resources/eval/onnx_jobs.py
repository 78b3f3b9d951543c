"""What the ONNX scripts share: the job that Tierscope sends, and the files that go back to it."""

import json
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tokenizers
from numpy.typing import NDArray

Array = NDArray[Any]
Feeds = dict[str, Array]
Job = dict[str, Any]

# core/runtimes/outputs.h describes the records that these mark.
TEXT, NOTE = 1 << 62, 1 << 63


class Refusal(Exception):
    """A cause that follows the model's name, and the name of a remedy that core/runtimes/capture.cpp knows."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause)
        self.remedy = remedy


def path_of(spelt: list[int]) -> Path:
    return Path(os.fsdecode(bytes(spelt)))


def settings_of(job: Job, name: str) -> dict[str, Any]:
    """One of the JSON files around the model. Empty if there is none."""
    if not job["files"].get(name):
        return {}
    path = path_of(job["files"][name])
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise Refusal(f"{path} is not a JSON object ({error})") from error


def preparation_of(job: Job, part: str) -> dict[str, Any]:
    """transformers 5 saves a processor's parts within its own file."""
    settings = settings_of(job, "processor_config.json").get(part) or settings_of(job, "preprocessor_config.json")
    return {key: value for key, value in settings.items() if value is not None}


def labels_of(job: Job) -> dict[int, str]:
    return {int(number): str(label) for number, label in settings_of(job, "config.json").get("id2label", {}).items()}


def tokenizer_of(job: Job) -> Any:
    if not job["files"].get("tokenizer.json"):
        raise Refusal("there is no tokenizer.json beside it", "tokenizer")
    path = path_of(job["files"]["tokenizer.json"])
    try:
        tokenizer = tokenizers.Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
    except Exception as error:
        raise Refusal(f"{path} is not a tokenizer that can be read ({error})") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def write_array(output: BinaryIO, values: Array) -> None:
    output.write(struct.pack("<Q", values.size) + values.astype("<f4").tobytes())


def write_text(output: BinaryIO, text: str, mark: int = TEXT) -> None:
    encoded = text.encode(errors="replace")
    output.write(struct.pack("<Q", mark | len(encoded)) + encoded)


def arrays_of(path: Path) -> Iterator[Array]:
    with path.open("rb") as file:
        file.seek(8)
        while header := file.read(8):
            (count,) = struct.unpack("<Q", header)
            if count >= TEXT:
                file.seek(count % TEXT, os.SEEK_CUR)
            else:
                yield np.frombuffer(file.read(4 * count), "<f4")


def log_softmax(logits: Array) -> Array:
    with np.errstate(invalid="ignore"):
        below_top = logits - logits.max(axis=-1, keepdims=True)
        return np.asarray(below_top - np.log(np.exp(below_top).sum(axis=-1, keepdims=True)))


def cause_of(error: Exception) -> str:
    cause = str(error) if isinstance(error, Refusal) else f"ONNX Runtime could not run it: {error}"
    remedy = f"\0{error.remedy}" if isinstance(error, Refusal) else ""
    return " ".join(cause.encode(errors="replace").decode().split())[:600].rstrip(".") + remedy
