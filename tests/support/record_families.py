"""Records what llama.cpp's converter and transformers make of each family. scripts/record-families runs it."""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import sentencepiece
import torch
import transformers
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from support import checkpoints
from support.checkpoints import AWKWARD, PROMPT, RECORD, SAMPLES
from support.programs import ROOT, run

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 2048,
}
GROUPED = SIZES | {"num_key_value_heads": 2}
EXPERTS = GROUPED | {"num_local_experts": 4, "num_experts_per_tok": 2}
QWEN_EXPERTS = GROUPED | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
GRANITE = {
    "attention_multiplier": 0.125,
    "embedding_multiplier": 3.0,
    "residual_multiplier": 0.5,
    "logits_scaling": 2.0,
}
GEMMA = GROUPED | {"head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 8}
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 256,
}
YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}
LONG = {
    "type": "longrope",
    "short_factor": [1 + at / 8 for at in range(8)],
    "long_factor": [2.0 + at for at in range(8)],
}

# The model type, its tokenizer, its weights' type and its settings.
RANDOM: dict[str, tuple[str, str, str, dict[str, Any]]] = {
    "llama": ("llama", "pieces", "f16", GROUPED | {"attention_bias": True}),
    "llama3": ("llama", "pieces", "bf16", GROUPED | {"head_dim": 64, "rope_theta": 5e5, "rope_scaling": LLAMA3}),
    "mistral": ("mistral", "pieces", "bf16", GROUPED | {"head_dim": 32}),
    "mixtral": ("mixtral", "pieces", "bf16", EXPERTS),
    "qwen2": ("qwen2", "smollm2", "bf16", GROUPED | {"rope_scaling": YARN, "tie_word_embeddings": True}),
    "qwen2-moe": ("qwen2_moe", "smollm2", "bf16", QWEN_EXPERTS | {"shared_expert_intermediate_size": 64}),
    "qwen3": ("qwen3", "pieces", "bf16", GROUPED | {"head_dim": 32}),
    "qwen3-moe": ("qwen3_moe", "smollm2", "bf16", QWEN_EXPERTS | {"norm_topk_prob": True}),
    "gemma2": ("gemma2", "pieces", "bf16", GEMMA),
    "gemma3": (
        "gemma3_text",
        "pieces",
        "bf16",
        GEMMA | {"num_hidden_layers": 6, "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
    ),
    "phi3": ("phi3", "pieces", "bf16", GROUPED | {"original_max_position_embeddings": 512, "rope_scaling": LONG}),
    "granite": ("granite", "pieces", "bf16", GROUPED | GRANITE),
    "granite-moe": ("granitemoe", "pieces", "bf16", EXPERTS | GRANITE),
    "gpt-neox": ("gpt_neox", "gpt2", "f16", SIZES),
    "bert": ("bert", "minilm", "f32", SIZES),
}
REAL = {
    "SmolLM2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "bf16"),
    "GPT-2": ("openai-community/gpt2", "f32"),
    "Pythia": ("EleutherAI/pythia-160m", "f16"),
    "MiniLM": ("sentence-transformers/all-MiniLM-L6-v2", "f32"),
}


def write_pieces(folder: Path) -> None:
    """A SentencePiece tokenizer of Llama's kind."""
    folder.mkdir()
    with (folder / "tokenizer.model").open("wb") as model:
        sentencepiece.SentencePieceTrainer.train(
            input=ROOT / "resources/eval/text.txt",
            model_writer=model,
            model_type="bpe",
            vocab_size=440,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            split_digits=True,
            minloglevel=2,
        )
    tokenizer = transformers.LlamaTokenizerFast(str(folder / "tokenizer.model"), legacy=True, from_slow=True)
    tokenizer.add_special_tokens({"additional_special_tokens": ["<|end|>"]})
    tokenizer.chat_template = "{% for each in messages %}{{ each.content }}<|end|>{% endfor %}"
    tokenizer.save_pretrained(folder, save_jinja_files=False)
    (folder / "tokenizer.json").write_text(json.dumps(json.loads((folder / "tokenizer.json").read_bytes())))


def model_class(model_type: str) -> Any:
    return transformers.AutoModel if model_type == "bert" else transformers.AutoModelForCausalLM


def describe_random(
    folder: Path, model_type: str, tokenizer: str, stored: str, settings: dict[str, Any]
) -> dict[str, Any]:
    words = {"pieces": 448, "smollm2": 49152, "gpt2": 50304, "minilm": 30522}[tokenizer]
    ends = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": None}
    config = transformers.AutoConfig.for_model(model_type, vocab_size=words, **ends, **settings)
    model_class(model_type).from_config(config).save_pretrained(folder)
    with safe_open(folder / "model.safetensors", "pt") as saved:
        shapes = {name: saved.get_slice(name).get_shape() for name in saved.keys()}  # noqa: SIM118
    (folder / "generation_config.json").unlink(missing_ok=True)
    return {
        "config": json.loads((folder / "config.json").read_bytes()),
        "shapes": shapes,
        "tokenizer": tokenizer,
        "type": stored,
    }


def without_masks(folder: Path, copy: Path) -> Path:
    """The converter refuses GPT-2 as it is published, with its attention masks."""
    shutil.copytree(folder, copy, dirs_exist_ok=True)
    tensors = load_file(folder / "model.safetensors")
    save_file(
        {name: each for name, each in tensors.items() if not name.endswith(".attn.bias")}, copy / "model.safetensors"
    )
    return copy


def oracles_for(folder: Path, stored: str, converter: Path, scratch: Path) -> dict[str, Any]:
    output = scratch / "converted.gguf"
    model_type = json.loads((folder / "config.json").read_bytes())["model_type"]
    source = without_masks(folder, scratch / "gpt2") if model_type == "gpt2" else folder
    run(sys.executable, converter, source, "--outtype", stored, "--outfile", output)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = model_class(model_type).from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    # Gemma's own tokenizer puts no space before a text.
    if model_type.startswith("gemma"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, add_prefix_space=False)
    with torch.no_grad():
        outputs = model(torch.tensor([tokenizer.encode(PROMPT)]))[0][0]
    values = checkpoints.some_of((outputs.mean(0) if model_type == "bert" else outputs[-1]).numpy())
    return checkpoints.summary_of(output) | {
        "ids": tokenizer.encode(AWKWARD),
        "outputs": [round(float(each), 4) for each in values],
    }


def main() -> None:
    converter = Path(sys.argv[1]) / "convert_hf_to_gguf.py"
    if not (SAMPLES / "pieces").exists():
        write_pieces(SAMPLES / "pieces")
    record = {}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for title, described in RANDOM.items():
            case = describe_random(scratch / title, *described)
            record[title] = case | oracles_for(
                checkpoints.write_checkpoint(scratch / title, case), case["type"], converter, scratch
            )
        for title, (repository, stored) in REAL.items():
            record[title] = {"repository": repository} | oracles_for(
                checkpoints.real_folder(repository), stored, converter, scratch
            )
    lines = [f"{json.dumps(title)}: {json.dumps(case, separators=(',', ':'))}" for title, case in record.items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
