"""Scores GGUF files on several kinds of text. Results are kept by content, so a run that was stopped goes on."""

import argparse
import gzip
import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from numpy.typing import NDArray

from bench.harness import Context
from support.fixtures import ensure
from support.programs import write_baseline

CHUNKS = 3
# Neighbouring tokens err together, so errors come from the spread between runs of this many.
RUN = 15
ITALIAN = Path("/usr/share/debian-reference/debian-reference.it.txt.gz")


@dataclass(frozen=True)
class Score:
    """The KL divergence at each token."""

    tokens: list[float]

    @property
    def mean(self) -> float:
        return float(np.mean(self.tokens))

    @property
    def relative_runs(self) -> NDArray[np.float64]:
        return np.asarray(np.reshape(self.tokens, (-1, RUN)).mean(axis=1) / self.mean)

    @property
    def error(self) -> float:
        return self.mean * standard_error(self.relative_runs)


def standard_error(values: NDArray[np.float64]) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))


def paired_share(pairs: Sequence[tuple[Score, Score]]) -> str:
    """The geometric mean of the first over the second. Hard tokens are hard for both, which cancels in the error."""
    share = geometric_mean(ours.mean / theirs.mean for ours, theirs in pairs)
    gaps = np.mean([ours.relative_runs - theirs.relative_runs for ours, theirs in pairs], axis=0)
    return f"{share:.2f} ± {share * standard_error(gaps):.2f}"


def log_probabilities(path: Path) -> Iterator[NDArray[np.float64]]:
    """For each token that llama-perplexity saved. core/runtimes/outputs.h has the layout."""
    context, vocabulary, chunks = map(int, np.fromfile(path, "<u4", 3, offset=8))
    layout = np.dtype([("step", "<f4"), ("floor", "<f4"), ("codes", "<u2", vocabulary + vocabulary % 2)])
    for row in np.memmap(path, layout, "r", offset=20 + 4 * context * chunks):
        yield row["floor"] + row["step"] * row["codes"][:vocabulary].astype(np.float64)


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
        kept = self.kept / f"{digest_of(model, self.texts[kind], self.runtime)}-{CHUNKS}.tokens"
        ensure(kept, lambda path: path.write_text(json.dumps(self.measure(model, kind))), quiet=True)
        return Score(json.loads(kept.read_bytes()))

    def measure(self, model: Path, kind: str) -> list[float]:
        baseline = self.kept / f"{self.original.stem}-{digest_of(self.texts[kind], self.runtime)}-{CHUNKS}.kld"
        ensure(baseline, lambda path: write_baseline(self.original, self.texts[kind], path, CHUNKS), quiet=True)
        write_baseline(model, self.texts[kind], own := self.scratch / "own.kld", CHUNKS)
        pairs = zip(log_probabilities(baseline), log_probabilities(own), strict=True)
        # As llama-perplexity sums it.
        return [float((np.exp(first) * (first - second))[first > -16].sum()) for first, second in pairs]
