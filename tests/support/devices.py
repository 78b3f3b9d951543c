"""llama.cpp's RPC server as a GPU, and what the load log says is on it.

devices.py, as a module, writes tests/samples/load-logs.json. It needs llama.cpp with RPC on PATH.
"""

import json
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from support.programs import ROOT, run
from support.true_headers import DESIGNS, write_sparse

RECORD = ROOT / "tests" / "samples" / "load-logs.json"
MEBIBYTE = 2**20
# Our flags, and llama.cpp's for the same.
PLACEMENTS = {
    "--context 600 --kv-cache f16": "-ngl 999 -c 600 -fa on",
    "--context 32768 --kv-cache q8_0": "-ngl 999 -c 32768 -fa on -ctk q8_0 -ctv q8_0",
    "--context 131072 --kv-cache q4_0": "-ngl 999 -c 131072 -fa on -ctk q4_0 -ctv q4_0",
}
FOR_EXPERTS = {
    "--context 8192 --experts-on-cpu": "-ngl 999 -c 8192 -fa on --cpu-moe --no-op-offload",
    "--context 8192 --cpu-experts 4": "-ngl 999 -c 8192 -fa on --n-cpu-moe 4 --no-op-offload",
}


@dataclass(frozen=True)
class Server:
    address: str
    process: subprocess.Popen[bytes]


@contextmanager
def rpc_server() -> Iterator[Server]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    words = ["ggml-rpc-server", "-H", "127.0.0.1", "-p", str(port), "-t", "1"]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            yield Server(f"127.0.0.1:{port}", process)
        finally:
            process.kill()


def log_of(*words: object) -> str:
    """A quick run now and then loses the end of its log."""
    results = (run(*words, "-v") for _ in range(20))
    return next(each.stdout + each.stderr for each in results if "reserve took" in each.stderr)


def loaded(model: Path, flags: list[str], server: Server) -> dict[str, float]:
    """The device's weights, context and working buffers, in MiB."""
    words = ["-m", model, "--rpc", server.address, *flags, "-p", "a", "-n", 1, "-no-cnv", "-t", 1, "--fit", "off"]
    log = log_of("llama-completion", *words, "--no-warmup")
    names = {"weights": "model", "context": "(?:KV|RS|rotation)", "buffers": "compute"}
    return {
        part: sum(map(float, re.findall(rf"RPC0\S* +{name} buffer size = +([\d.]+)", log)))
        for part, name in names.items()
    }


def projected(model: Path, flags: list[str], server: Server) -> dict[str, float]:
    """The same from a load that allocates nothing, which rounds the first two down to whole MiB."""
    log = log_of("llama-fit-params", "-m", model, "--rpc", server.address, *flags, "--fit-print", "on")
    weights, context = re.findall(r"^RPC0 (\d+) (\d+)", log, re.MULTILINE)[0]
    buffers = re.findall(r"RPC0\S* compute buffer size = +([\d.]+)", log)[-1]
    return {"weights": int(weights), "context": int(context), "buffers": float(buffers)}


def write_case(folder: Path, case: str) -> Path:
    """With few layers and a small vocabulary, the working buffers are a large part, and are those of the layers."""
    name, _, cut = case.partition(", ")
    design = DESIGNS[name]
    if cut:
        depth = 6
        keys = {
            key: value[:depth] if key.endswith("head_count_kv") and isinstance(value, list) else value
            for key, value in design.keys.items()
        }
        design = replace(design, vocabulary=512, depth=depth, keys=keys)
    return write_sparse(folder / "model.gguf", design)


def record() -> None:
    logs: dict[str, dict[str, dict[str, float]]] = {}
    with rpc_server() as server, tempfile.TemporaryDirectory() as folder:
        for name, design in DESIGNS.items():
            placements = PLACEMENTS | (FOR_EXPERTS if "expert_count" in design.keys else {})
            for case in (name, f"{name}, cut down"):
                model = write_case(Path(folder), case)
                logs[case] = {ours: projected(model, theirs.split(), server) for ours, theirs in placements.items()}
    lines = (f"{json.dumps(case)}: {json.dumps(each)}" for case, each in logs.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    record()
