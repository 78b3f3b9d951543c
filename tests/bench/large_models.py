"""How soon a large model can be explored, and how cost grows with size."""

from pathlib import Path

from bench.harness import Context, Cost, cost_of, print_table
from support.programs import BIN, CLI


def explore(context: Context) -> None:
    model = context.generate("7B", layers=33, width=4096, mlp_width=11008, vocabulary=32000)
    cost = cost_of(BIN / "model_bench", "explore", model)
    size = model.stat().st_size
    model.unlink()
    times = cost.json()
    moments = {"list": "Tensor list", "screen": "First screen of estimates", "all": "Every own-codec cell"}
    rows = [[what, f"{times[key]:.3f} s"] for key, what in moments.items()]
    rows.append(["Peak memory", f"{cost.megabytes:.0f} MB"])
    print_table(f"A 7 B F16 model ({size / 1e9:.1f} GB, in the page cache), all cores", ["Until", "Measured"], rows)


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
