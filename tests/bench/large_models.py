"""How soon a large model can be explored, and how cost grows with size."""

import json
import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.harness import Context, Cost, cost_of, print_table
from support.programs import BIN, CLI, run
from support.true_headers import DESIGNS, write_sparse


def explore(context: Context) -> None:
    model = context.generate("7B", layers=33, width=4096, mlp_width=11008, vocabulary=32000)
    cost = cost_of(BIN / "model_bench", "explore", model)
    size = model.stat().st_size
    model.unlink()
    times = cost.json()
    moments = {"list": "Tensor list", "screen": "First screen of estimates", "all": "Every cell"}
    rows = [[what, f"{times[key]:.3f} s"] for key, what in moments.items()]
    rows.append(["Peak memory", f"{cost.megabytes:.0f} MB"])
    print_table(f"A 7 B F16 model ({size / 1e9:.1f} GB, in the page cache), all cores", ["Until", "Measured"], rows)


def bytes_read() -> int:
    """By this process and by the children that it has waited for."""
    return int(Path("/proc/self/io").read_text(encoding="ascii").split()[1])


def fill_what_is_read(model: Path, trace: Path) -> None:
    """Holes read as zeros, which are quick to encode and never touch the disk. The same bands are drawn each time."""
    run(
        "strace",
        "-f",
        "-y",
        "-qq",
        "-s",
        0,
        "-e",
        "pread64",
        "-ff",
        "-o",
        trace,
        CLI,
        "inspect",
        model,
        "--tiers",
        "Q8_0",
        "--no-cache",
    )
    noise = memoryview(np.random.default_rng(0).normal(0, 0.02, 1 << 24).astype(np.float16).tobytes())
    lines = "".join(path.read_text(encoding="utf-8") for path in trace.parent.glob(trace.name + ".*"))
    for name, size, offset in re.findall(r"<(.+\.gguf)>, .*, (\d+), (\d+)\) =", lines):
        with open(name, "r+b", buffering=0) as file:
            if not any(os.pread(file.fileno(), int(size), int(offset))):
                os.pwrite(file.fileno(), noise[int(offset) % (1 << 23) :][: int(size)], int(offset))
    run("sync")
    for path in model.parent.glob("*.gguf"):
        with path.open("rb") as stored:
            os.posix_fadvise(stored.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def sample(context: Context) -> None:
    rows = []
    for name in ("Llama-3.3-70B", "DeepSeek-V3"):
        with TemporaryDirectory(dir=context.scratch) as folder:
            model = write_sparse(Path(folder) / "huge.gguf", DESIGNS[name], shard_bytes=50 * 10**9)
            size = sum(path.stat().st_size for path in Path(folder).iterdir())
            fill_what_is_read(model, Path(folder) / "trace")
            before = bytes_read()
            cost = cost_of(BIN / "model_bench", "explore", model, repeats=1)
            share = (bytes_read() - before) / size
        times = [f"{cost.json()[key]:.2f} s" for key in ("list", "screen", "all")]
        rows.append([name, f"{size / 1e9:.0f} GB", *times, f"{share:.2%}", f"{cost.megabytes:.0f} MB"])
    header = ["Headers of", "Size", "Tensor list", "First screen", "Every cell", "Read", "Peak memory"]
    print_table("Models larger than memory, from the disk", header, rows)


def costs_for(model: Path) -> dict[str, Cost]:
    output = model.with_name("output")
    costs = {
        "inspect": cost_of(CLI, "inspect", model, "--json", "--no-cache"),
        "export": cost_of(CLI, "export", model, "-o", output, writes=output),
    }
    model.unlink()
    return costs


def scale(context: Context) -> None:
    pairs = {
        "tensors (500 to 5,000)": ((55, 256, 768, 512), (555, 256, 768, 512)),
        "bytes (0.3 to 3 GB)": ((8, 1280, 3072, 3200), (8, 4096, 9472, 10240)),
    }
    rows = []
    for what, shapes in pairs.items():
        small, large = (costs_for(context.generate("scaled", *shape)) for shape in shapes)
        for command, before in small.items():
            after = large[command]
            growth = after.seconds / before.seconds
            times = f"{before.seconds:.2f} to {after.seconds:.2f} s"
            memory = f"{before.megabytes:.0f} to {after.megabytes:.0f} MB"
            rows.append([what, command, times, f"{growth:.1f}x", memory])
    print_table("Ten times the size", ["Ten times the", "Command", "Time", "Growth", "Memory"], rows)


def fit(context: Context) -> None:
    model = context.generate("many", layers=715, width=256, mlp_width=768, vocabulary=512)
    times = json.loads(run(BIN / "model_bench", "fit", model).stdout)
    model.unlink()
    row = [times["tensors"], f"{1000 * times['slowest']:.0f} ms"]
    print_table("A fit, given the figures", ["Tensors", "Slowest of six budgets"], [row])
