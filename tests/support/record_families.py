"""Records what llama.cpp's converter and transformers make of each family. scripts/record-families runs it."""

import copy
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
from tokenizers import Tokenizer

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
SMOL = GROUPED | {"num_hidden_layers": 4}
MINISTRAL_YARN = {
    "rope_type": "yarn",
    "rope_theta": 1e6,
    "factor": 16.0,
    "original_max_position_embeddings": 16,
    "mscale": 1.0,
    "mscale_all_dim": 1.0,
    "llama_4_scaling_beta": 0.5,
}
GPT_OSS = EXPERTS | {"head_dim": 64, "sliding_window": 8, "max_position_embeddings": 131072}
SECTIONS = {"rope_type": "default", "rope_theta": 5e6, "mrope_interleaved": True}
QWEN_VL = {"head_dim": 32, "rope_parameters": SECTIONS | {"mrope_section": [6, 5, 5]}}
QWEN35 = {
    "num_hidden_layers": 4,
    "head_dim": 64,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "rope_parameters": SECTIONS | {"mrope_section": [3, 3, 2], "partial_rotary_factor": 0.25},
}
GEMMA4 = GROUPED | {
    "vocab_size": 441,
    "num_hidden_layers": 4,
    "head_dim": 32,
    "global_head_dim": 64,
    "sliding_window": 8,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "final_logit_softcapping": 30.0,
    "hidden_size_per_layer_input": 0,
}
GEMMA4_SMALL = {
    "hidden_size_per_layer_input": 32,
    "vocab_size_per_layer_input": 441,
    "num_kv_shared_layers": 2,
    "use_double_wide_mlp": True,
}
GEMMA4_EXPERTS = {
    "attention_k_eq_v": True,
    "num_global_key_value_heads": 1,
    "enable_moe_block": True,
    "num_experts": 4,
    "top_k_experts": 2,
    "moe_intermediate_size": 32,
}
TOWER = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}
SIGLIP = TOWER | {"image_size": 56, "patch_size": 14}
QWEN_TOWER = {"hidden_size": 64, "intermediate_size": 96, "depth": 2, "num_heads": 2, "out_hidden_size": 64}
GEMMA4_TOWER = TOWER | {"num_key_value_heads": 2, "head_dim": 32, "position_embedding_size": 96}
CONFORMER = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "output_proj_dims": 96}


def seeing(text: dict[str, Any], vision: dict[str, Any], **others: Any) -> dict[str, Any]:
    return {"text_config": text, "vision_config": vision} | others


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
    "gpt2": ("gpt2", "gpt2", "f32", {"n_embd": 64, "n_layer": 2, "n_head": 4, "n_ctx": 1024}),
    "smollm3": ("smollm3", "smollm2", "bf16", SMOL),
    "gpt-oss": ("gpt_oss", "smollm2", "bf16", GPT_OSS),
    "gpt-oss-mxfp4": ("gpt_oss", "smollm2", "bf16", GPT_OSS | {"quantization_config": {"quant_method": "mxfp4"}}),
    "qwen3.5-moe": (
        "qwen3_5_moe_text",
        "smollm2",
        "bf16",
        QWEN_EXPERTS | QWEN35 | {"shared_expert_intermediate_size": 64},
    ),
    "qwen3.5": ("qwen3_5", "smollm2", "bf16", seeing(GROUPED | QWEN35, QWEN_TOWER)),
    "qwen3-vl": (
        "qwen3_vl",
        "pieces",
        "bf16",
        seeing(GROUPED | QWEN_VL, QWEN_TOWER | {"deepstack_visual_indexes": [1]}),
    ),
    "qwen3-vl-moe": (
        "qwen3_vl_moe",
        "smollm2",
        "bf16",
        seeing(QWEN_EXPERTS | QWEN_VL | {"moe_intermediate_size": 96}, QWEN_TOWER | {"deepstack_visual_indexes": [0]}),
    ),
    "gemma3-vision": (
        "gemma3",
        "pieces",
        "bf16",
        seeing(GEMMA | {"num_hidden_layers": 6}, SIGLIP | {"vision_use_head": False}, mm_tokens_per_image=4),
    ),
    "gemma4": (
        "gemma4",
        "pieces",
        "bf16",
        seeing(GEMMA4 | GEMMA4_SMALL, GEMMA4_TOWER | {"use_clipped_linears": True}, audio_config=CONFORMER),
    ),
    "gemma4-moe": ("gemma4", "pieces", "bf16", seeing(GEMMA4 | GEMMA4_EXPERTS, GEMMA4_TOWER | {"standardize": True})),
    "smolvlm": (
        "smolvlm",
        "smollm2",
        "bf16",
        seeing(GROUPED | {"model_type": "llama", "architectures": ["VLlama3ForCausalLM"]}, SIGLIP, pad_token_id=0),
    ),
    "mistral3": (
        "mistral3",
        "pieces",
        "bf16",
        seeing(
            GROUPED | {"model_type": "ministral3", "head_dim": 32, "rope_parameters": MINISTRAL_YARN},
            SIGLIP | {"model_type": "pixtral", "num_hidden_layers": 3, "head_dim": 32, "hidden_act": "silu"},
        ),
    ),
}
REAL = {
    "SmolLM2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "bf16"),
    "GPT-2": ("openai-community/gpt2", "f32"),
    "Pythia": ("EleutherAI/pythia-160m", "f16"),
    "MiniLM": ("sentence-transformers/all-MiniLM-L6-v2", "f32"),
    "SmolVLM": ("HuggingFaceTB/SmolVLM-256M-Instruct", "bf16"),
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


def model_class(config: dict[str, Any]) -> Any:
    if "vision_config" in config:
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModel if config["model_type"] == "bert" else transformers.AutoModelForCausalLM


def shapes_in(file: Path) -> dict[str, list[int]]:
    with safe_open(file, "pt") as saved:
        return {name: saved.get_slice(name).get_shape() for name in saved.keys()}  # noqa: SIM118


def as_published(shapes: dict[str, list[int]], config: dict[str, Any]) -> dict[str, list[int]]:
    """Makers publish what transformers does not save: draft layers, MXFP4 blocks, and other layouts and names."""
    kind = config["model_type"]
    for name, shape in list(shapes.items()):
        is_experts = name.endswith(("experts.gate_up_proj", "experts.down_proj"))
        if kind == "qwen3_5" and ".language_model.layers.3." in name:
            shapes["mtp.layers.0." + name.partition(".layers.3.")[2]] = shape
        elif kind == "qwen3_vl_moe" and is_experts:
            shapes[name] = [shape[0], shape[2], shape[1]]
        elif "quantization_config" in config and is_experts:
            groups = [shape[0], shape[2], shapes.pop(name)[1] // 32]
            shapes |= {name + "_blocks": [*groups, 16], name + "_scales": groups}
        elif kind == "gemma3" and name.startswith("vision_tower."):
            shapes[name.replace(".", ".vision_model.", 1)] = shapes.pop(name)
    if kind == "qwen3_5":
        shapes |= {f"mtp.{norm}.weight": [64] for norm in ("norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden")}
        shapes["mtp.fc.weight"] = [64, 128]
    return shapes


def describe_random(
    folder: Path, model_type: str, tokenizer: str, stored: str, settings: dict[str, Any]
) -> dict[str, Any]:
    words = {"pieces": 448, "smollm2": 49152, "gpt2": 50304, "minilm": 30522}[tokenizer]
    tokens = {"vocab_size": words, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": None}
    if "text_config" in settings:
        padding = {"pad_token_id": 0} if model_type == "gemma4" else {}
        settings = settings | {"text_config": tokens | padding | settings["text_config"]}
    else:
        settings = tokens | settings
    config = transformers.AutoConfig.for_model(model_type, **copy.deepcopy(settings))
    model_class(config.to_dict()).from_config(config).save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)
    saved = json.loads((folder / "config.json").read_bytes())
    shapes = as_published(shapes_in(folder / "model.safetensors"), saved)
    return {"config": saved, "shapes": shapes, "tokenizer": tokenizer, "type": stored}


def without_masks(folder: Path, place: Path) -> Path:
    """The converter refuses GPT-2 as it is published, with its attention masks."""
    shutil.copytree(folder, place, dirs_exist_ok=True)
    tensors = load_file(folder / "model.safetensors")
    save_file(
        {name: each for name, each in tensors.items() if not name.endswith(".attn.bias")}, place / "model.safetensors"
    )
    return place


def loaded(folder: Path) -> Any:
    config = json.loads((folder / "config.json").read_bytes())
    decoding = (
        {"quantization_config": transformers.Mxfp4Config(dequantize=True)} if "quantization_config" in config else {}
    )
    model, report = model_class(config).from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True, **decoding
    )
    assert not [name for name in report["missing_keys"] if "pooler" not in name], report
    return model.float()


def ids_of(folder: Path, text: str) -> list[int]:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    return list(tokenizer.encode(text).ids)


def outputs_of(model: Any, folder: Path) -> list[float]:
    with torch.no_grad():
        outputs = model(input_ids=torch.tensor([ids_of(folder, PROMPT)]))[0][0]
    values = checkpoints.some_of((outputs.mean(0) if model.config.model_type == "bert" else outputs[-1]).numpy())
    return [round(float(each), 4) for each in values]


def oracles_for(folder: Path, stored: str, tools: Path, scratch: Path) -> dict[str, Any]:
    config = json.loads((folder / "config.json").read_bytes())
    source = without_masks(folder, scratch / "unmasked") if config["model_type"] == "gpt2" else folder

    def converted(*options: str) -> dict[str, Any]:
        script, output = tools / "llama.cpp" / "convert_hf_to_gguf.py", scratch / "converted.gguf"
        run(tools / "env" / "bin" / "python", script, source, "--outtype", stored, "--outfile", output, *options)
        return checkpoints.summary_of(output)

    record = converted(*["--no-mtp"] * (config["model_type"] == "qwen3_5_moe_text"))
    record |= {"projector": converted("--mmproj")} if "vision_config" in config else {}
    return record | {"ids": ids_of(folder, AWKWARD), "outputs": outputs_of(loaded(folder), folder)}


def save_record(file: Path, record: dict[str, Any]) -> None:
    lines = [f"{json.dumps(title)}: {json.dumps(case, separators=(',', ':'))}" for title, case in record.items()]
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main() -> None:
    """Takes the converter's folder, and then the titles to record again if not all."""
    tools, titles = Path(sys.argv[1]), sys.argv[2:] or [*RANDOM, *REAL]
    if not (SAMPLES / "pieces").exists():
        write_pieces(SAMPLES / "pieces")
    record = json.loads(RECORD.read_bytes())
    for title in titles:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            if title in REAL:
                case, stored = {"repository": REAL[title][0]}, REAL[title][1]
                folder = checkpoints.real_folder(REAL[title][0])
            else:
                case, stored = describe_random(scratch / "model", *RANDOM[title]), RANDOM[title][2]
                folder = checkpoints.write_checkpoint(scratch / "model", case)
            record[title] = case | oracles_for(folder, stored, tools, scratch)
        save_record(RECORD, {title: record[title] for title in [*RANDOM, *REAL] if title in record})


if __name__ == "__main__":
    main()
