"""What the benchmark sections share."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.programs import BIN, run


@dataclass(frozen=True)
class Context:
    fixtures: Path
    scratch: Path

    def gguf(self, name: str) -> Path:
        return self.fixtures / f"{name}-F16.gguf"

    def importance(self, name: str) -> Path:
        return self.fixtures / f"{name}.imatrix"

    def generate(self, name: str, layers: int, width: int, mlp_width: int, vocabulary: int) -> Path:
        path = self.scratch / f"{name}-F16.gguf"
        run(BIN / "model_bench", "generate", path, layers, width, mlp_width, vocabulary)
        return path


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    output: str

    def json(self) -> Any:
        return json.loads(self.output)


def cost_of(*words: object, repeats: int = 3, writes: Path | None = None) -> Cost:
    """The fastest of some runs, with its peak resident memory. `writes` is deleted before each."""
    costs = []
    for _ in range(repeats):
        if writes:
            writes.unlink(missing_ok=True)
        # One run's unwritten pages must not slow the next.
        run("sync")
        start = time.perf_counter()
        result = run("/usr/bin/time", "-f", "\n%M", *words)
        costs.append(Cost(time.perf_counter() - start, int(result.stderr.split()[-1]) * 1024 / 1e6, result.stdout))
    return min(costs, key=lambda cost: cost.seconds)


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(str(cell) for cell in row) + " |", flush=True)
