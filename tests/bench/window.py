"""How promptly the window answers while the analysis runs."""

import os
import re
from pathlib import Path

import gguf
import numpy as np

from bench.harness import Context, print_table
from support.programs import BIN, run


def write_experts(path: Path) -> Path:
    """As many layers and experts as DeepSeek-V3, with small matrices."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(61)
    random = np.random.default_rng(0)
    for layer in range(61):
        for part in ("gate", "up", "down"):
            values = random.standard_normal((256, 16, 256), dtype=np.float32).astype(np.float16)
            writer.add_tensor(f"blk.{layer}.ffn_{part}_exps.weight", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def measure(context: Context) -> None:
    models = {
        "TIERSCOPE_MANY": context.generate("many", layers=555, width=256, mlp_width=768, vocabulary=512),
        "TIERSCOPE_EXPERTS": write_experts(context.scratch / "experts.gguf"),
        "TIERSCOPE_HUGE": context.generate("huge", layers=1, width=4096, mlp_width=4096, vocabulary=150_000),
    }
    run("sync")
    output = run(
        BIN / "ui_tests", "responsiveness", env=os.environ | {key: str(path) for key, path in models.items()}
    ).stdout
    for path in models.values():
        path.unlink()
    times = {name: float(value) for name, value in re.findall(r"figure (\w+) (\S+)", output)}
    waits = {
        "overviewMapRedraw": "Redrawing the overview of 5,000 tensors",
        "overviewMapStall": "Longest stall while dragging over it and changing its tier",
        "expertErrorsRedraw": "Redrawing 61 layers of 256 experts",
        "expertErrorsStall": "Longest stall while dragging over them and changing their tier",
        "stall": "Longest stall while paging through 5,000 tensors",
        "assign": "From assigning a tier to all of them until the download bar changes",
        "goal": f"Longest stall while dragging the goal over them, with {times['refits']:.0f} refits",
        "plots": "From selecting a 150,000 x 4,096 tensor until its histogram and map show",
    }
    rows = [[what, f"{times[key]:.0f} ms"] for key, what in waits.items()]
    print_table("The window, while the analysis runs", ["What", "Measured"], rows)
