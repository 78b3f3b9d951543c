"""Small valid files for the fuzzer and the mutation tests to start from: python -m fuzz.seeds FOLDER"""

import json
import struct
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from fuzz import source_seeds
from support.programs import ROOT

NAMES = ["token_embd.weight", "blk.0.attn_v.weight", "blk.0.ffn_down_exps.weight"]


def floats(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(shape).normal(0, 0.05, shape).astype(np.float32)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_ggufs(folder: Path) -> None:
    model = gguf.GGUFWriter(folder / "model.gguf", "llama")
    for name, shape in zip(NAMES, [(4, 256), (2, 256), (2, 2, 256)], strict=True):
        model.add_tensor(name, floats(*shape).astype(np.float16))
    finish(model)

    varied = gguf.GGUFWriter(folder / "gguf" / "varied", "llama")
    varied.add_block_count(2)
    varied.add_head_count(4)
    varied.add_head_count_kv([2, 1])
    varied.add_expert_count(8)
    varied.add_custom_alignment(8)
    varied.add_array("nested", [["a", "b"], ["c"]])
    varied.add_tensor("blk.0.attn_norm.weight", floats(8))
    varied.add_tensor("blk.0.attn_q.weight", floats(2, 32).astype(np.float16))
    varied.add_tensor("blk.1.ffn_down.weight", np.zeros((2, 2, 34), np.uint8), raw_dtype=gguf.GGMLQuantizationType.Q8_0)
    varied.add_tensor("blk.1.ffn_up.weight", np.ones((2, 36), np.uint8), raw_dtype=gguf.GGMLQuantizationType.NVFP4)
    varied.add_tensor("blk.1.ffn_up.scale", floats(1))
    finish(varied)

    matrix = gguf.GGUFWriter(folder / "importance" / "new", "")
    matrix.add_array("imatrix.datasets", ["text"])
    matrix.add_tensor(NAMES[2] + ".in_sum2", floats(2, 256) ** 2)
    matrix.add_tensor(NAMES[2] + ".counts", np.array([[3], [0]], np.float32))
    finish(matrix)
    entry = struct.pack("<i", len(NAMES[1])) + NAMES[1].encode() + struct.pack("<ii", 2, 256)
    legacy = struct.pack("<i", 1) + entry + (floats(256) ** 2).tobytes() + struct.pack("<ii", 2, 4) + b"text"
    (folder / "importance" / "old").write_bytes(legacy)


def write_calibration(folder: Path) -> None:
    calibration, kind = gguf.GGUFWriter(folder / "calibration" / "experts", ""), gguf.GGMLQuantizationType.Q8_0
    calibration.add_uint32("tierscope.calibration.version", 1)
    calibration.add_tensor(NAMES[2] + ".factors", gguf.quantize(floats(256, 32), kind), raw_dtype=kind)
    calibration.add_tensor(NAMES[2] + ".in_sum2", floats(2, 256) ** 2)
    calibration.add_tensor(NAMES[2] + ".counts", np.array([[3000], [0]], np.float32))
    calibration.add_tensor(NAMES[2] + ".input", np.zeros(1, np.float32))
    calibration.add_tensor(NAMES[2] + ".sample", floats(2, 2, 256)[0, 0])
    finish(calibration)


def write_graphs(folder: Path) -> None:
    def value(name: str) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 32])

    def save(name: str, nodes: list[Any], constants: dict[str, NDArray[Any]]) -> None:
        tensors = [numpy_helper.from_array(values, key) for key, values in constants.items()]
        graph = helper.make_graph(nodes, "g", [value("x")], [value("y")], tensors)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        (folder / "onnx" / name).write_bytes(model.SerializeToString())

    node = helper.make_node
    table, codes = floats(16, 32), np.arange(512).astype(np.uint8)
    body = helper.make_graph([node("Gemm", ["x", "w"], ["z"], transB=1)], "b", [], [value("z")])
    tied = [node("Gather", ["w", "i"], ["g"]), node("Transpose", ["w"], ["t"]), node("MatMul", ["g", "t"], ["h"])]
    save(
        "tied", [*tied, node("If", ["h"], ["y"], then_branch=body, else_branch=body)], {"w": table, "i": np.array([1])}
    )
    save("twins", [tied[0], node("MatMul", ["g", "t"], ["y"])], {"w": table, "t": table.T, "i": np.array([1])})
    typed = helper.make_tensor("k", TensorProto.FLOAT16, [4, 8, 4, 4], table.flatten())
    save("constant", [node("Constant", [], ["k"], value=typed), node("Conv", ["x", "k"], ["y"])], {})
    blocks = node("MatMulNBits", ["x", "b", "s"], ["y"], domain="com.microsoft", K=32, N=32, bits=4, block_size=32)
    save("nbits", [blocks], {"b": codes.reshape(32, 1, 16), "s": floats(32)})
    dequantised = [node("DequantizeLinear", ["b", "s", "z"], ["w"], axis=1), node("MatMul", ["x", "w"], ["y"])]
    save("qdq", dequantised, {"b": codes.reshape(32, 16), "s": floats(16), "z": codes[:16]})
    bnb = node("MatMulBnb4", ["x", "b", "s"], ["y"], domain="com.microsoft", K=32, N=32, quant_type=1, block_size=64)
    save("bnb", [bnb], {"b": codes, "s": floats(16)})
    masked = [node("Div", ["m", "e"], ["y"]), node("Gather", ["mask", "i"], ["r"]), node("Add", ["h", "r"], ["m"])]
    constants = {"mask": np.triu(np.full((16, 32), -np.inf, np.float32), 1), "e": np.full(32, 1e-8, np.float32)}
    save(
        "unsorted", [*masked, node("MatMul", ["x", "w"], ["h"])], {"w": floats(32, 32), "i": np.array([1]), **constants}
    )
    layers = [
        node("ConvTranspose", ["x", "k"], ["c"], group=2),
        node("Transpose", ["t"], ["turned"], perm=[1, 2, 0]),
        node("Einsum", ["c", "turned"], ["y"], equation="...hd,hnd->...n"),
    ]
    save("channels", layers, {"k": floats(32, 6, 4), "t": floats(16, 4, 12)})


def write_texts(folder: Path) -> None:
    tiers = dict(zip(NAMES, ["Q8_0", None, "ternary"], strict=True))
    mix = {"preset": "Q4_K_M", "options": {"block_size": 32, "compute": "fp32"}, "tensors": tiers, "pinned": NAMES[:1]}
    rules = [{"glob": "blk.[0-3].*", "tier": "Q6_K"}, {"role": "MLP down", "layers": [0, 2], "tier": "Q4_0"}]
    model = {"path": "m", "format": "gguf", "tensors": 4}
    plan = {"format": "tierscope-plan", "version": 1, "model": model, "rules": rules, "snapshots": [mix], **mix}
    texts = {
        "plan/plan": json.dumps(plan),
        "sensitivity/sample": (ROOT / "tests" / "samples" / "sensitivity-v1.json").read_text(encoding="utf-8"),
        "recipe/items": "# Mine\n^token_embd\\.weight$=q8_0 blk\\.(0|1)\\.attn_[kv]=q6_K\n",
        "recipe/command": "llama-quantize --output-tensor-type q6_k --tensor-type 'exps=q2_K' a b Q8_0",
        "texts/rows": '{"text": "One."}\n{"messages": [{"role": "user", "content": [{"text": "Two?"}]}]}',
        "questions/lines": "\n".join((ROOT / "resources/eval/questions.jsonl").read_text().splitlines()[7:9]),
        "questions/table": 'state,question,options,option_ids,answer_id\r\n"a, ""b""",q,Yes|No,y|n,y\r\n',
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")


def main() -> None:
    folder = Path(sys.argv[1])
    for target in ("gguf", "onnx", "importance", "calibration", "texts", "plan", "sensitivity", "recipe", "questions"):
        (folder / target).mkdir(parents=True, exist_ok=True)
    write_ggufs(folder)
    write_calibration(folder)
    write_graphs(folder)
    write_texts(folder)
    source_seeds.write_all(folder)


if __name__ == "__main__":
    main()
