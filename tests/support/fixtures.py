"""Real models for the tests and benchmarks, fetched and converted once: fixtures.py [FOLDER]

minilm/             Xenova/all-MiniLM-L6-v2 as a transformers.js folder
smollm2-onnx/       SmolLM2 as a transformers.js folder, with a KV cache and a transposed copy of its embedding
whisper/            Xenova/whisper-tiny, with its 8-bit set
small-llama/        a safetensors folder of two layers with random weights
gpt2-F16.gguf       openai-community/gpt2, whose rows suit every K-quant
smollm2-F16.gguf    HuggingFaceTB/SmolLM2-135M-Instruct, whose rows of 576 suit few
NAME.imatrix        llama-imatrix's output for each GGUF, where llama.cpp is installed
calibration.txt, held-out.txt   two halves of the prose in Python's language reference
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (lets NumPy read SmolLM2's bfloat16)
import numpy as np
import onnx
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

if __package__:
    from support.onnx_decoder import LlamaGraph
else:
    from onnx_decoder import LlamaGraph  # type: ignore[import-not-found, no-redef]

CHECKPOINT_FILES = ["*.json", "model.safetensors"]
# Five readings from LibriVox, in Debian's pocketsphinx-testdata
LIBRIVOX = Path("/usr/share/pocketsphinx/test/data/librivox")


def default_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("TIERSCOPE_FIXTURES") or cache / "tierscope-dev" / "fixtures")


class Checkpoint:
    """A Hugging Face language model on its way into a GGUF file."""

    def __init__(self, repository: str, architecture: gguf.MODEL_ARCH, output: Path) -> None:
        self.folder = Path(snapshot_download(repository, allow_patterns=CHECKPOINT_FILES))
        self.config = self.read_json("config.json")
        self.architecture = architecture
        self.writer = gguf.GGUFWriter(output, gguf.MODEL_ARCH_NAMES[architecture])
        self.writer.add_name(repository.rpartition("/")[2])
        self.writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)

    def read_json(self, name: str) -> Any:
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    def add_vocabulary(self, splitter: str) -> None:
        described = self.read_json("tokenizer.json")
        by_number = {number: token for token, number in described["model"]["vocab"].items()}
        controls = {token["id"] for token in described["added_tokens"]}
        kinds = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.NORMAL}
        pairs = described["model"]["merges"]
        self.writer.add_tokenizer_model("gpt2")
        self.writer.add_tokenizer_pre(splitter)
        self.writer.add_token_list([by_number[number] for number in range(len(by_number))])
        self.writer.add_token_types([kinds[number in controls] for number in range(len(by_number))])
        self.writer.add_token_merges(pairs if isinstance(pairs[0], str) else [" ".join(pair) for pair in pairs])
        self.writer.add_add_bos_token(False)
        for end in ("bos", "eos"):
            self.writer.add_uint32(f"tokenizer.ggml.{end}_token_id", self.config[f"{end}_token_id"])

    def write(
        self, layers: int, rearrange: Callable[[str, NDArray[Any]], NDArray[Any]], buffers: tuple[str, ...] = ()
    ) -> None:
        """`buffers` are the endings of the tensors that are not weights."""
        names = gguf.get_tensor_name_map(self.architecture, layers)
        for original, values in sorted(load_file(self.folder / "model.safetensors").items()):
            if original.endswith(buffers):
                continue
            name = names.get_name(original, try_suffixes=(".weight", ".bias"))
            if name is None:
                raise ValueError(f"llama.cpp has no name for {original}")
            is_matrix = values.ndim == 2 and name != "position_embd.weight"
            stored = rearrange(name, values.astype(np.float32)).astype(np.float16 if is_matrix else np.float32)
            self.writer.add_tensor(name, np.ascontiguousarray(stored))
        self.writer.write_header_to_file()
        self.writer.write_kv_data_to_file()
        self.writer.write_tensors_to_file()
        self.writer.close()


def make_gpt2(output: Path) -> None:
    model = Checkpoint("openai-community/gpt2", gguf.MODEL_ARCH.GPT2, output)
    config = model.config
    for key, value in {
        "block_count": config["n_layer"],
        "context_length": config["n_positions"],
        "embedding_length": config["n_embd"],
        "feed_forward_length": config["n_embd"] * 4,
        "attention.head_count": config["n_head"],
    }.items():
        model.writer.add_uint32(f"gpt2.{key}", value)
    model.writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    model.add_vocabulary("gpt-2")
    # Its layers are Conv1D modules, which hold a column per output.
    model.write(
        config["n_layer"], lambda name, values: values.T if name.startswith("blk.") else values, (".attn.bias",)
    )


def make_smollm2(output: Path) -> None:
    model = Checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct", gguf.MODEL_ARCH.LLAMA, output)
    config = model.config
    head = config["hidden_size"] // config["num_attention_heads"]
    for key, value in {
        "block_count": config["num_hidden_layers"],
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "feed_forward_length": config["intermediate_size"],
        "attention.head_count": config["num_attention_heads"],
        "attention.head_count_kv": config["num_key_value_heads"],
        "rope.dimension_count": head,
    }.items():
        model.writer.add_uint32(f"llama.{key}", value)
    model.writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    model.writer.add_rope_freq_base(config["rope_theta"])
    model.writer.add_chat_template(model.read_json("tokenizer_config.json")["chat_template"])
    model.add_vocabulary("smollm")

    def pair_rotary_rows(name: str, values: NDArray[Any]) -> NDArray[Any]:
        """llama.cpp rotates neighbouring rows of a head, where PyTorch rotates rows half a head apart."""
        if ".attn_q." not in name and ".attn_k." not in name:
            return values
        row = np.arange(len(values))
        return np.asarray(values[row - row % head + row % head // 2 + row % 2 * (head // 2)])

    model.write(config["num_hidden_layers"], pair_rotary_rows)


def make_minilm(output: Path) -> None:
    files = ["*.json", "onnx/model.onnx", "onnx/model_quantized.onnx"]
    shutil.copytree(snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=files), output, dirs_exist_ok=True)


def make_smollm2_onnx(output: Path) -> None:
    source = Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=CHECKPOINT_FILES))
    (output / "onnx").mkdir(parents=True, exist_ok=True)
    for name in ("config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(source / name, output / name)
    config = json.loads((source / "config.json").read_text(encoding="utf-8"))
    onnx.save(LlamaGraph(config, load_file(source / "model.safetensors")).build(), output / "onnx" / "model.onnx")


def make_small_llama(output: Path, experts: int = 0) -> None:
    width, vocabulary = 256, 448
    shutil.copytree(Path(__file__).parents[1] / "samples" / "pieces", output, dirs_exist_ok=True)
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_size": width,
        "intermediate_size": width,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-6,
        "vocab_size": vocabulary,
    }
    mlp: dict[str, tuple[int, ...]] = {f"mlp.{part}_proj": (width, width) for part in ("gate", "up", "down")}
    if experts:
        config |= {"architectures": ["MixtralForCausalLM"], "model_type": "mixtral"}
        config |= {"num_local_experts": experts, "num_experts_per_tok": 2}
        mlp = {f"block_sparse_moe.experts.{n}.w{part}": (width, width) for n in range(experts) for part in "123"}
        mlp["block_sparse_moe.gate"] = (experts, width)
    (output / "config.json").write_text(json.dumps(config))
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(("lm_head", "model.embed_tokens"), (vocabulary, width))
    shapes["model.norm"] = (width,)
    for layer in ("model.layers.0", "model.layers.1"):
        shapes |= {f"{layer}.{part}_layernorm": (width,) for part in ("input", "post_attention")}
        shapes |= {f"{layer}.self_attn.{part}_proj": (width, width) for part in "qkvo"}
        shapes |= {f"{layer}.{name}": shape for name, shape in mlp.items()}
    random = np.random.default_rng(0)
    tensors = {f"{name}.weight": random.normal(len(shape) == 1, 0.05, shape) for name, shape in shapes.items()}
    if experts:
        # One expert with an outlier column, for the tests to find.
        tensors["model.layers.1.block_sparse_moe.experts.5.w2.weight"][:, 7] *= 20
    save_file({name: values.astype(np.float16) for name, values in tensors.items()}, output / "model.safetensors")


def write_prose(output: Path, half: int) -> None:
    paragraphs = [part for name in sorted(topics) for part in topics[name].split("\n\n")]
    prose = list(dict.fromkeys(" ".join(part.split()) for part in paragraphs if part[:1].isalpha() and len(part) > 200))
    output.write_text("\n\n".join(prose[half::2]), encoding="utf-8")


def make_importance(output: Path, model: Path) -> None:
    text = model.with_name("calibration.txt")
    options = ["-c", "512", "--chunks", "6", "--no-ppl", "--output-format", "gguf"]
    subprocess.run(["llama-imatrix", "-m", model, "-f", text, "-o", output, *options], check=True, capture_output=True)


def ensure(path: Path, make: Callable[[Path], object], quiet: bool = False) -> None:
    if not path.exists():
        if not quiet:
            print(f"Making {path}", file=sys.stderr)
        partial = path.with_name(f"partial-{path.name}")
        make(partial)
        partial.rename(path)


def ensure_all(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    ensure(folder / "minilm", make_minilm)
    ensure(folder / "smollm2-onnx", make_smollm2_onnx)
    ensure(folder / "whisper", lambda path: shutil.copytree(snapshot_download("Xenova/whisper-tiny"), path))
    ensure(folder / "small-llama", make_small_llama)
    ensure(folder / "small-mixture", lambda path: make_small_llama(path, experts=8))
    ensure(folder / "gpt2-F16.gguf", make_gpt2)
    ensure(folder / "smollm2-F16.gguf", make_smollm2)
    ensure(folder / "calibration.txt", lambda path: write_prose(path, 0))
    ensure(folder / "held-out.txt", lambda path: write_prose(path, 1))
    if shutil.which("llama-imatrix"):
        ensure(folder / "gpt2.imatrix", lambda path: make_importance(path, folder / "gpt2-F16.gguf"))
        ensure(folder / "smollm2.imatrix", lambda path: make_importance(path, folder / "smollm2-F16.gguf"))


if __name__ == "__main__":
    ensure_all(Path(sys.argv[1]) if len(sys.argv) > 1 else default_folder())
