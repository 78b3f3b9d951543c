"""The small inputs that a release's command lines run on. Its record depends on them, so they must not change."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import onnx
import tokenizers
from numpy.typing import NDArray

LETTERS = ["A", "B", "C"]
WORDS = ["the", "cat", "dog", "sat", "ran", "on", "a", "mat"]

# Stands in for Python, its venv module and pip, so that setup downloads nothing.
OFFLINE_PYTHON = """#!/bin/sh
[ "$2" = venv ] || exit 0
for folder; do :; done
/bin/mkdir -p "$folder/bin" && /bin/cp "$0" "$folder/bin/python"
"""


def normal(seed: int, *shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(seed).normal(0, 0.05, shape).astype(np.float32)


def write_llama(path: Path, layers: int) -> None:
    """A model that llama.cpp runs, in which every matrix fits every block."""
    pieces = [f"▁{letter}" for letter in LETTERS]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *pieces]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(512)
    writer.add_embedding_length(256)
    writer.add_feed_forward_length(256)
    writer.add_head_count(4)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * len(pieces))
    rows = {"token_embd": len(tokens), "output": len(tokens)}
    norms = ["output_norm"]
    for layer in range(layers):
        roles = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
        rows |= {f"blk.{layer}.{role}": 256 for role in roles}
        norms += [f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm"]
    for seed, (name, count) in enumerate(rows.items()):
        writer.add_tensor(f"{name}.weight", normal(seed, count, 256).astype(np.float16))
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(256, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_graph(path: Path, text: str, **arrays: NDArray[Any]) -> None:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(values, name) for name, values in arrays.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)


def write_web_folder(folder: Path, output: str) -> None:
    """A transformers.js folder. It is a decoder if its output is called logits, and otherwise an encoder."""
    write_graph(
        folder / "onnx" / "model.onnx",
        f"""graph (int64[1,T] input_ids) => (float[1,T,64] {output}) {{
            rows = Gather(table, input_ids)  mixed = MatMul(rows, up)  {output} = MatMul(mixed, head) }}""",
        table=normal(1, 64, 64) * 20,
        up=normal(2, 64, 64) * 4,
        head=normal(3, 64, 64) * 4,
    )
    vocabulary = {word: number for number, word in enumerate(["?", *LETTERS, *WORDS])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text('{"model_type": "bert"}')


def write_inputs(folder: Path) -> None:
    write_llama(folder / "tiny-F16.gguf", layers=1)
    write_llama(folder / "deep-F16.gguf", layers=8)
    write_web_folder(folder / "decoder", "logits")
    write_web_folder(folder / "encoder", "last_hidden_state")
    write_graph(
        folder / "net" / "model.onnx",
        "graph (float[N,64] x) => (float[N,64] y) { hidden = MatMul(x, up)  y = MatMul(hidden, down) }",
        up=normal(4, 64, 256),
        down=normal(5, 256, 64),
    )
    (folder / "inputs").mkdir()
    np.save(folder / "inputs" / "x.npy", normal(6, 8, 64))
    (folder / "text.txt").write_text("the cat sat on a mat\n\nthe dog ran on the mat\n\n" * 20)
    options = [{"id": word, "description": word} for word in ("cat", "dog")]
    questions = [{"state": word, "question": "Who?", "options": options, "answer_id": word} for word in ("cat", "dog")]
    (folder / "questions.json").write_text(json.dumps(questions))
    (folder / "recipe.txt").write_text("ffn_down=q8_0\n")

    # llama-imatrix's older format: each entry has a name, its number of calls, and its values.
    matrices = [each for each in gguf.GGUFReader(folder / "tiny-F16.gguf").tensors if len(each.shape) == 2]
    with (folder / "old.imatrix").open("wb") as file:
        file.write(np.int32(len(matrices)).tobytes())
        for seed, matrix in enumerate(matrices):
            file.write(np.int32(len(matrix.name)).tobytes() + matrix.name.encode())
            file.write(np.array([1, 256], np.int32).tobytes() + (1 + normal(seed, 256)).tobytes())
    probes = {"probes": [{"tier": "Q4_K", "error": 0.005, "damage": 0.001}], "together": 1}
    sensitivities = {
        "format": "tierscope-sensitivity",
        "version": 1,
        "model": {"name": "tiny-F16.gguf", "format": "gguf"},
        "metric": "KL divergence",
        "tensors": {matrix.name: probes for matrix in matrices},
    }
    (folder / "tiny.sensitivity.json").write_text(json.dumps(sensitivities))

    (folder / "bin").mkdir()
    (folder / "bin" / "python3").write_text(OFFLINE_PYTHON)
    (folder / "bin" / "python3").chmod(0o755)
