"""A whole ONNX export beside ONNX Runtime's quantiser."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench.harness import Context, Cost, cost_of, print_table
from support.programs import CLI, run, tierscope

PEER_SCRIPT = Path(__file__).with_name("ort_quantise.py")


def write_chain(path: Path, width: int, depth: int) -> None:
    random = np.random.default_rng(0)
    weights = [
        numpy_helper.from_array(random.standard_normal((width, width), np.float32) * np.float32(0.02), f"w{layer}")
        for layer in range(depth)
    ]
    nodes = [helper.make_node("MatMul", [f"x{at}", f"w{at}"], [f"x{at + 1}"], f"layer{at}") for at in range(depth)]
    first, last = (helper.make_tensor_value_info(f"x{at}", TensorProto.FLOAT, [1, width]) for at in (0, depth))
    graph = helper.make_graph(nodes, "chain", [first], [last], weights)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)


def peer_squared_errors(source: Path, quantised: Path) -> dict[str, float]:
    originals = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(source).graph.initializer}
    graph = onnx.load(quantised).graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    errors = {}
    for node in graph.node:
        if node.op_type == "MatMulNBits":
            packed, scales = stored[node.input[1]], stored[node.input[2]]
            codes = np.stack([packed & 15, packed >> 4], -1).reshape(*packed.shape[:2], -1)
            decoded = ((codes - 8.0) * scales.reshape(*packed.shape[:2], 1)).reshape(len(packed), -1)
            name = node.input[1].removesuffix("_Q4")
            errors[name] = float(np.sum((decoded.T - originals[name]) ** 2))
    return errors


def row_for(title: str, ours: Cost, peer: Cost) -> list[object]:
    costs = [f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB" for cost in (ours, peer)]
    return [title, *costs, f"{peer.seconds / ours.seconds:.1f}x"]


def measure(context: Context) -> None:
    output = context.scratch / "output"
    source = context.scratch / "chain.onnx"
    write_chain(source, width=4096, depth=15)
    ours = cost_of(CLI, "export", source, "--preset", "q4", "--activations", "packed", "-o", output, writes=output)
    peer = cost_of(sys.executable, PEER_SCRIPT, source, output, writes=output)
    rows = [row_for("1.0 GB ONNX to q4; ONNX Runtime", ours, peer)]
    source.unlink()
    print_table("Whole exports, all cores", ["Export; peer", "Tierscope", "Peer", "Speed"], rows)

    minilm = context.fixtures / "minilm" / "onnx" / "model.onnx"
    run(sys.executable, PEER_SCRIPT, minilm, context.scratch / "minilm.onnx")
    theirs = peer_squared_errors(minilm, context.scratch / "minilm.onnx")
    tensors = tierscope("inspect", minilm, "--tiers", "q4", "--exact", "--no-cache")["tensors"]
    own = sum(tensor["tiers"]["q4"]["mse"] * tensor["weights"] for tensor in tensors if tensor["name"] in theirs)
    ratio = own / sum(theirs.values())
    header = ["Matrices", "MSE against ONNX Runtime's symmetric mode"]
    print_table("ONNX q4 on MiniLM", header, [[len(theirs), f"{ratio:.3f}"]])
