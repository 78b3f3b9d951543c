"""Folders as trainers and merging tools leave them, and adapters."""

import json
import re
import shutil

import numpy as np
import pytest
from checks import refusal
from converting import RECORD, converted, edit_weights, exported, outputs_of, token_ids
from gguf_models import decoded, metadata, payloads, stored
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, processors
from transformers import AutoTokenizer

from support import checkpoints
from support.checkpoints import AWKWARD, PROMPT, add_tokens, edit_json, write_checkpoint
from support.programs import run, tierscope

VARIATIONS = json.loads(checkpoints.VARIATIONS.read_bytes())
EMBEDDING = "model.embed_tokens.weight"


@pytest.fixture
def folder(tmp_path):
    return write_checkpoint(tmp_path / "tiny", RECORD["mistral"])


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.gguf"


def notes_on(folder):
    return " ".join(tierscope("plan", folder)["notes"])


def keys_of(file):
    return {key: value for key, (_, value) in metadata(file).items()}


def endings_in_llama(model):
    log = run("llama-tokenize", "-m", model, "-p", "a").stderr
    return {int(number) for number in re.findall(r"EOG token += (\d+)", log)}


def with_template(folder, single):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.post_processor = processors.TemplateProcessing(single, special_tokens=[("<s>", 1), ("</s>", 2)])
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


def test_no_first_token_is_added_where_the_template_has_none(folder, output):
    tokenizer = with_template(folder, "$A")
    assert AutoTokenizer.from_pretrained(folder).encode("the")[0] != 1
    assert token_ids(converted(folder, output), PROMPT) == tokenizer.encode(PROMPT).ids


def test_an_end_token_that_was_added_for_training_is_not_added_to_prompts(folder, output):
    tokenizer = with_template(folder, "<s> $A </s>")
    assert "add_eos_token" in notes_on(folder)
    assert token_ids(converted(folder, output), PROMPT) == tokenizer.encode(PROMPT).ids[:-1]
    run("llama-completion", "-m", output, "-p", "the", "-n", 2, "-no-cnv", "-c", 64)
    edit_json(folder / "embedding_config.json", pooling="last_token")
    assert keys_of(exported(folder, output))["llama.pooling_type"] == 3
    assert token_ids(output, PROMPT) == tokenizer.encode(PROMPT).ids


@pytest.mark.parametrize("ids", [["2"], 2.0])
def test_an_end_token_that_is_no_whole_number_is_refused(folder, ids):
    edit_json(folder / "generation_config.json", eos_token_id=ids)
    assert 'generation_config.json: "eos_token_id" is ' in refusal("export", folder)


def test_generation_stops_where_it_does_in_transformers(folder, output):
    add_tokens(folder, {"<halt>": 441, "<stop>": 442, "<over>": 443, "<out>": 444})
    (folder / "tokenizer.json").unlink()
    edit_json(folder / "tokenizer_config.json", eos_token="<halt>")
    edit_json(folder / "generation_config.json", eos_token_id=[440, 441, 442, 443])
    assert keys_of(converted(folder, output))["tokenizer.ggml.eos_token_id"] == 441
    assert endings_in_llama(output) >= {440, 441, 442, 443}
    assert "will not stop" not in notes_on(folder)
    edit_json(folder / "generation_config.json", eos_token_id=[441, 442, 443, 444])
    assert "will not stop at <out>" in notes_on(folder)


def test_tokens_past_the_embedding_are_refused_if_they_are_needed(folder):
    add_tokens(folder, {"<pad>": 448, "<image>": 449})
    edit_json(folder / "tokenizer_config.json", pad_token="<pad>")
    assert "no rows" not in notes_on(folder)
    add_tokens(folder, {"<|im_start|>": 450})
    assert "no rows for the added tokens <|im_start|>" in notes_on(folder)
    (folder / "chat_template.jinja").write_text("<|im_start|>")
    assert "no rows for <|im_start|>" in refusal("export", folder)


def test_a_stale_sentencepiece_file_is_passed_over(folder, output):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokenizer["model"]["vocab"] |= {"<|end|>": 440, "qq": 441}
    tokenizer["model"]["merges"].append(["q", "q"])
    edit_json(folder / "tokenizer.json", **tokenizer)
    text = PROMPT + " aqqa"
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    assert 441 in ids
    assert token_ids(converted(folder, output), text) == ids
    assert "tokenizer.model has other pieces" in notes_on(folder)


def test_byte_level_merges_stay_so_with_byte_fallback(tmp_path, output):
    folder = write_checkpoint(tmp_path / "tiny", RECORD["smollm3"])
    edit_json(
        folder / "tokenizer.json",
        model=json.loads((folder / "tokenizer.json").read_bytes())["model"] | {"byte_fallback": True},
    )
    assert token_ids(converted(folder, output), AWKWARD) == RECORD["smollm3"]["ids"]


@pytest.mark.parametrize(
    ("title", "kind"), [("gpt2", "GPT2Tokenizer"), ("qwen2", "Qwen2Tokenizer"), ("bert", "BertTokenizer")]
)
def test_a_tokenizer_that_was_saved_as_lists_splits_as_in_transformers(title, kind, tmp_path, output):
    folder = write_checkpoint(tmp_path / "tiny", RECORD[title])
    Tokenizer.from_file(str(folder / "tokenizer.json")).model.save(str(folder))
    (folder / "tokenizer.json").unlink()
    edit_json(folder / "tokenizer_config.json", tokenizer_class=kind)
    text = AWKWARD + "<|endoftext|>"
    assert token_ids(converted(folder, output), text) == AutoTokenizer.from_pretrained(folder).encode(text)


def test_further_chat_templates_are_kept(folder, output):
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates" / "tool_use.jinja").write_text("{{ tools }}")
    keys = keys_of(exported(folder, output))
    assert (keys["tokenizer.chat_template.tool_use"], keys["tokenizer.chat_templates"]) == ("{{ tools }}", ["tool_use"])
    assert "<|end|>" in keys["tokenizer.chat_template"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("^", "_orig_mod."),
        ("^", "base_model.model."),
        ("^", "module."),
        (r"(layers\.\d\.)", r"\1_checkpoint_wrapped_module."),
    ],
)
def test_wrappers_in_names_change_nothing(folder, output, old, new):
    plain = exported(folder, output).read_bytes()
    tensors = load_file(folder / "model.safetensors")
    save_file({re.sub(old, new, name): each for name, each in tensors.items()}, folder / "model.safetensors")
    assert exported(folder, output).read_bytes() == plain


def test_a_tied_model_may_be_saved_under_either_name_or_both(tmp_path, output):
    folder = write_checkpoint(tmp_path / "tiny", RECORD["gemma2"])
    plain, table = exported(folder, output).read_bytes(), load_file(folder / "model.safetensors")[EMBEDDING]
    for changes in ({"lm_head.weight": table}, {EMBEDDING: None}):
        edit_weights(folder, changes)
        assert exported(folder, output).read_bytes() == plain
    edit_weights(folder, {EMBEDDING: np.concatenate([table[:-1], table[:1]])})
    assert "lm_head.weight differs from the embedding" in refusal("export", folder)


def test_all_that_is_wrong_with_the_weights_is_told_at_once(tmp_path):
    folder = write_checkpoint(tmp_path / "tiny", RECORD["qwen3"])
    wrong = {"lm_head.weight": np.ones((440, 64), np.float32), "v_head.weight": np.ones(3, np.float32)}
    edit_weights(folder, wrong | {"model.layers.1.self_attn.k_norm.weight": None})
    message = refusal("export", folder)
    for part in ("lm_head.weight is 440", "lack layers.1.self_attn.k_norm.weight", "no place for v_head.weight"):
        assert part in message
    edit_weights(folder, {EMBEDDING: np.ones(0, np.float32)})
    assert "is empty, as DeepSpeed's ZeRO-3" in refusal("export", folder)


def test_windows_that_llama_cpp_lacks_or_cannot_guess_are_noted(folder, tmp_path, output):
    edit_json(folder / "config.json", sliding_window=16)
    assert "a window of 16 tokens" in notes_on(folder)
    gemma = write_checkpoint(tmp_path / "gemma", RECORD["gemma3"])
    edit_json(gemma / "config.json", layer_types=["full_attention"] + ["sliding_attention"] * 5)
    assert "follow no period" in notes_on(gemma)
    assert keys_of(exported(gemma, output))["gemma3.attention.sliding_window_pattern"] == [False] + [True] * 5


def test_a_qwen_fine_tune_needs_neither_its_draft_layer_nor_its_vision_tower(tmp_path, output):
    folder = write_checkpoint(tmp_path / "tiny", RECORD["qwen3.5"])
    whole = outputs_of(converted(folder, tmp_path / "whole.gguf"))
    edit_weights(folder, {name: None for name in RECORD["qwen3.5"]["shapes"] if re.match(r"mtp|model\.visual", name)})
    assert np.array_equal(outputs_of(converted(folder, output)), whole)
    assert "without its vision tower" in notes_on(folder)


def test_a_reranker_gets_the_rows_of_yes_and_no_as_its_head(tmp_path, output):
    folder = write_checkpoint(tmp_path / "tiny", RECORD["qwen3"])
    add_tokens(folder, {"yes": 441, "no": 442})
    (folder / "README.md").write_text("---\nbase_model:\n- Qwen/Qwen3-Reranker-0.6B\n---\n")
    assert "--reranking" in tierscope("plan", folder)["load"]
    head = np.float32(load_file(folder / "model.safetensors")["lm_head.weight"])
    assert np.array_equal(decoded(stored(converted(folder, output)), "cls.output.weight"), head[441:443])
    words = ["-m", output, "-p", "a cat\tthe dog", "--embd-normalize", -1, "-c", 1024]
    # On a busy machine it can exit before its logging thread has printed.
    assert any("[yes]" in run("llama-embedding", *words).stdout for _ in range(5))


@pytest.fixture
def adapter(tmp_path):
    return checkpoints.write_variation(tmp_path, RECORD["llama"], VARIATIONS["lora"])


def test_an_adapter_is_named_after_its_folder_and_a_plan_finds_it_again(adapter, tmp_path, output):
    report = tierscope("export", adapter)
    assert report["files"][0]["path"] == str(tmp_path / "tuned-Q4_K_M.gguf")
    assert "LoRA adapter, merged into" in report["notes"][0]
    tierscope("plan", adapter / "adapter_config.json", "-o", tmp_path / "plan.json")
    assert payloads(exported(adapter, output, "--plan", tmp_path / "plan.json")) == payloads(report["files"][0]["path"])
    assert "source file" in refusal("export", adapter, "-o", tmp_path / "base" / "model.safetensors", "--force")


def test_an_adapter_beside_whole_weights_is_merged_only_on_request(adapter, tmp_path, output):
    merged, plain = payloads(exported(adapter, output)), payloads(exported(tmp_path / "base", output))
    shutil.copytree(tmp_path / "base", adapter, dirs_exist_ok=True)
    assert "adapter in this folder is not applied" in notes_on(adapter)
    assert payloads(exported(adapter, output)) == plain != merged
    assert payloads(exported(adapter / "adapter_config.json", output)) == merged


def test_an_adapter_brings_its_own_tokens_and_a_larger_embedding(adapter, output):
    checkpoints.copy_tokenizer("pieces", adapter)
    add_tokens(adapter, {"<new>": 448})
    table = checkpoints.random_weights("table", [449, 64], "f32")
    whole = {f"base_model.model.{name}": table for name in (EMBEDDING, "lm_head.weight")}
    edit_weights(adapter, whole, "adapter_model.safetensors")
    assert token_ids(converted(adapter, output), "<new>") == [1, 448]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"peft_type": "IA3"}, '"peft_type" is IA3'),
        ({"init_lora_weights": "pissa"}, 'with this "init_lora_weights"'),
        ({"target_parameters": ["mlp.experts.down_proj"]}, 'with this "target_parameters"'),
        ({"a_later_kind": {"rank": 2}}, 'with this "a_later_kind"'),
        ({"use_dora": True}, "is of a DoRA"),
        ({"alpha_pattern": {"(": 1}}, "not a pattern"),
        ({"base_model_name_or_path": "/nowhere"}, 'base model "/nowhere" is not to be found'),
    ],
)
def test_an_adapter_that_cannot_be_merged_is_only_inspected(adapter, changes, cause):
    edit_json(adapter / "adapter_config.json", **changes)
    assert "lora_A" in tierscope("inspect", adapter)["tensors"][0]["id"]
    assert cause in refusal("export", adapter)


def test_an_adapter_for_another_model_is_refused(adapter, tmp_path):
    write_checkpoint(tmp_path / "base", RECORD["mistral"])
    assert "and the base model's is" in refusal("export", adapter)
    write_checkpoint(tmp_path / "base", RECORD["phi3"])
    assert "no place for the adapter's" in refusal("export", adapter)
