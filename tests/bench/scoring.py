"""Scores GGUF files on several kinds of text. Results are kept by content, so a run that was stopped goes on."""

import argparse
import gzip
import hashlib
import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from bench.harness import Context
from support.fixtures import ensure
from support.programs import divergence, write_baseline

CHUNKS = 3
ITALIAN = Path("/usr/share/debian-reference/debian-reference.it.txt.gz")


@dataclass(frozen=True)
class Score:
    mean: float
    error: float
    p99: float
    same_top: float


@dataclass(frozen=True)
class Point:
    size: int
    score: Score


def write_italian(output: Path) -> None:
    paragraphs = [" ".join(part.split()) for part in gzip.decompress(ITALIAN.read_bytes()).decode().split("\n\n")]
    is_prose = re.compile(r"[\w ,.'\u2019()]{250,}").fullmatch
    output.write_text("\n\n".join(part for part in paragraphs if is_prose(part) and " the " not in part), "utf-8")


def test_texts(context: Context) -> dict[str, Path]:
    ensure(context.fixtures / "italian.txt", write_italian)
    ensure(context.fixtures / "code.txt", lambda path: path.write_bytes(Path(argparse.__file__).read_bytes()[30000:]))
    names = {"prose": "held-out.txt", "code": "code.txt", "Italian": "italian.txt"}
    return {kind: context.fixtures / name for kind, name in names.items()}


def digest_of(*paths: Path) -> str:
    digest = hashlib.sha1(usedforsecurity=False)
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 24):
                digest.update(block)
    return digest.hexdigest()


class Scorer:
    """Against one original."""

    def __init__(self, context: Context, original: Path) -> None:
        self.original, self.texts, self.scratch = original, test_texts(context), context.scratch
        self.kept = context.fixtures / "scores"
        self.kept.mkdir(exist_ok=True)
        self.runtime = Path(shutil.which("llama-perplexity") or "llama-perplexity")

    def score(self, model: Path, kind: str) -> Score:
        kept = self.kept / f"{digest_of(model, self.texts[kind], self.runtime)}-{CHUNKS}.json"
        ensure(kept, lambda path: path.write_text(json.dumps(self.measure(model, kind))), quiet=True)
        return Score(*json.loads(kept.read_bytes()))

    def measure(self, model: Path, kind: str) -> list[float]:
        baseline = self.scratch / f"{self.original.stem}-{kind}.kld"
        ensure(baseline, lambda path: write_baseline(self.original, self.texts[kind], path, CHUNKS), quiet=True)
        found = divergence(model, baseline)
        figures = [re.findall(label + r"\s*:\s*(\S+)", found.log)[-1] for label in (r"99.0%\s+KLD", "Same top p")]
        return [found.mean, found.error, *map(float, figures)]
