"""Safetensors files and folders: shards, quantised layouts, model cards and faults, against the safetensors package."""

import json
import struct

import ml_dtypes
import numpy as np
import pytest
from checks import by_id, export_as_previewed, refusal
from converting import RECORD, edit_weights, exported
from gguf_models import decoded, metadata, payloads, stored, weights
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from test_typed import within

from support import checkpoints
from support.checkpoints import edit_json
from support.programs import tierscope

UP = "model.layers.0.mlp.up_proj."


@pytest.fixture
def folder(tmp_path):
    return checkpoints.write_checkpoint(tmp_path / "tiny", RECORD["mistral"])


def split(folder):
    tensors = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    places = {name: f"model-0000{number % 3 + 1}-of-00003.safetensors" for number, name in enumerate(tensors)}
    for shard in set(places.values()):
        save_file({name: tensors[name] for name in tensors if places[name] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))


def test_any_file_opens_for_inspection(tmp_path):
    values = weights(8, 256)
    kinds = {
        "a": np.float32,
        "b": np.float16,
        "c": ml_dtypes.bfloat16,
        "d": ml_dtypes.float8_e4m3fn,
        "e": ml_dtypes.float8_e5m2,
    }
    tensors = {f"{name}.weight": values.astype(kind) for name, kind in kinds.items()}
    others = {
        "steps": np.arange(6).reshape(2, 3),
        "alpha": np.array(2, np.float32),
        "none": np.zeros((0, 4), np.float16),
    }
    save_file(tensors | others, tmp_path / "lone.safetensors")
    report = tierscope("inspect", tmp_path, "--tiers", "BF16,Q4_K", "--exact")
    found = by_id(report)
    for name, each in tensors.items():
        error = np.float64(each.astype(np.float32).astype(ml_dtypes.bfloat16)) - np.float64(each)
        assert found[name]["tiers"]["BF16"]["mse"] == pytest.approx(np.mean(error**2), rel=1e-5)
        assert 0.002 < found[name]["tiers"]["Q4_K"]["mse"] / np.mean(values**2) < 0.02
    assert (found["steps"]["type"], found["steps"]["shape"]) == ("I64", [2, 3])
    assert "inspected, and not exported" in report["notes"][-1]
    assert "config.json: this file is missing" in refusal("export", tmp_path)


def test_shards_open_from_the_folder_any_shard_or_the_json(folder, tmp_path):
    whole = exported(folder, tmp_path / "whole.gguf").read_bytes()
    split(folder)
    for name in ("", "model-00002-of-00003.safetensors", "model.safetensors.index.json", "config.json"):
        assert exported(folder / name, tmp_path / "again.gguf").read_bytes() == whole
    assert "source file" in refusal("export", folder, "-o", folder / "tokenizer.model", "--force")
    edit_json(folder / "model.safetensors.index.json", weight_map={"x": "../whole.gguf"})
    assert "outside its folder" in refusal("inspect", folder)
    edit_json(folder / "model.safetensors.index.json", weight_map={"x": "gone.safetensors"})
    assert exported(folder, tmp_path / "again.gguf").read_bytes() == whole
    (folder / "model-00003-of-00003.safetensors").rename(tmp_path / "aside")
    assert "the shard gone.safetensors is missing" in refusal("inspect", folder)
    (folder / "model.safetensors.index.json").unlink()
    assert "they lack" in refusal("export", folder / "model-00001-of-00003.safetensors")
    (tmp_path / "aside").rename(folder / "model-00003-of-00003.safetensors")
    for name in ("", "model-00002-of-00003.safetensors"):
        assert exported(folder / name, tmp_path / "again.gguf").read_bytes() == whole


def test_the_export_goes_beside_the_folder_and_a_plan_finds_it_again(folder, tmp_path):
    assert tierscope("export", folder)["files"][0]["path"] == str(tmp_path / "tiny-Q4_K_M.gguf")
    tierscope("plan", folder, "-o", tmp_path / "plan.json")
    export_as_previewed(folder, tmp_path / "again.gguf", "--plan", tmp_path / "plan.json")
    assert payloads(tmp_path / "again.gguf") == payloads(tmp_path / "tiny-Q4_K_M.gguf")
    assert tierscope("compare", folder, tmp_path / "again.gguf")["missing"] == []


def test_a_model_in_the_hugging_face_cache_is_exported_to_the_working_folder(tmp_path):
    cached = checkpoints.write_checkpoint(tmp_path / "models--me--My-1.5B" / "snapshots" / "abc", RECORD["mistral"])
    (cached.parents[1] / "blobs").mkdir()
    (here := tmp_path / "here").mkdir()
    assert tierscope("export", cached, cwd=here)["files"][0]["path"] == str(here / "My-1.5B-Q4_K_M.gguf")
    assert "is in the Hugging Face cache" in refusal("export", cached, "-o", cached / "x.gguf")


def test_an_onnx_folder_in_the_cache_is_made_anew_in_the_working_folder(tmp_path):
    cached = checkpoints.real_folder("Xenova/all-MiniLM-L6-v2", ("*.json", "onnx/model.onnx"))
    tierscope("export", cached, "--preset", "q8", cwd=tmp_path)
    assert (tmp_path / "all-MiniLM-L6-v2-q8" / "onnx" / "model_quantized.onnx").exists()
    assert (tmp_path / "all-MiniLM-L6-v2-q8" / "tokenizer.json").exists()


def pack(codes, bits, axis, order=None):
    moved = np.moveaxis(codes.astype(np.uint32), axis, -1)
    fields = moved.reshape(*moved.shape[:-1], -1, 32 // bits)[..., order or slice(None)]
    return np.moveaxis((fields << np.arange(0, 32, bits, np.uint32)).sum(-1, np.uint32), -1, axis).view(np.int32)


def quantised_parts(kind):
    """The parts of a 96 x 64 weight, its config, and its values."""
    random, bits = np.random.default_rng(0), 8 if kind.endswith("8") else 4
    codes, zeros = random.integers(0, 2**bits, (96, 64)), random.integers(0, 2**bits, (96, 2))
    scales, groups = np.float16(random.uniform(0.01, 0.02, (96, 2))), np.arange(64, dtype=np.int32) // 32
    if kind.endswith("fp8"):
        small, blocks = (
            weights(96, 64, deviation=30).astype(ml_dtypes.float8_e4m3fn),
            np.float32([[1, 2], [3, 4]]) / 100,
        )
        values = np.float32(small) * blocks.repeat(64, 0).repeat(32, 1)[:96]
        if kind == "ragged-fp8":
            groups = {"group_0": {"weights": {"type": "float", "block_structure": [64, 32]}}}
            return (
                {"weight": small, "weight_scale": blocks},
                {"quant_method": "compressed-tensors", "config_groups": groups},
                values,
            )
        return (
            {"weight": small, "weight_scale_inv": blocks},
            {"quant_method": "fp8", "weight_block_size": [64, 32]},
            values,
        )
    if kind == "ordered-int8":
        groups = random.permutation(groups)
        parts = {"weight": np.int8(codes - 128), "weight_scale": scales, "weight_g_idx": groups}
        return parts, {"quant_method": "compressed-tensors"}, np.float32(codes - 128) * scales[:, groups]
    if kind == "int8":
        parts = {"weight": np.int8(codes - 128), "weight_scale": scales[:, :1], "input_scale": np.float32([1])}
        return parts, {"quant_method": "compressed-tensors"}, np.float32(codes - 128) * scales[:, :1]
    config = {"quant_method": kind.rstrip("48"), "bits": bits, "group_size": 32}
    if kind.startswith("gptq"):
        groups = random.permutation(groups)
        parts = {
            "qweight": pack(codes.T, bits, 0),
            "qzeros": pack((zeros.T - 1) % 2**bits, bits, 1),
            "scales": scales.T,
            "g_idx": groups,
        }
    elif kind == "awq":
        order = [0, 2, 4, 6, 1, 3, 5, 7]
        parts = {"qweight": pack(codes.T, 4, 1, order), "qzeros": pack(zeros.T, 4, 1, order), "scales": scales.T}
    else:
        parts = {"weight_packed": pack(codes, 4, 1), "weight_scale": scales, "weight_shape": np.array([96, 64])}
        zeros = zeros if kind == "asymmetric" else 0 * zeros + 8
        parts |= {"weight_zero_point": pack(zeros, 4, 0)} if kind == "asymmetric" else {}
        scheme = {"weights": {"type": "int", "num_bits": 4, "group_size": 32}}
        config = {"quant_method": "compressed-tensors", "config_groups": {"group_0": scheme}}
    return parts, config, np.float32(codes - zeros[:, groups]) * scales[:, groups]


@pytest.mark.parametrize(
    "kind", ["fp8", "ragged-fp8", "int8", "ordered-int8", "gptq4", "gptq8", "awq", "symmetric", "asymmetric"]
)
def test_quantised_weights_are_decoded(folder, tmp_path, kind):
    parts, config, values = quantised_parts(kind)
    edit_weights(folder, {UP + "weight": None} | {UP + name: part for name, part in parts.items()})
    edit_json(folder / "config.json", quantization_config=config)
    report = export_as_previewed(folder, tmp_path / "out.gguf", "--set", "*attn_q*=Q8_0")
    assert "1 tensor already quantised" in report["notes"][0]
    assert np.array_equal(decoded(stored(tmp_path / "out.gguf"), "blk.0.ffn_up.weight"), values)


@pytest.mark.parametrize("kind", ["nf4", "fp4", "llm.int8", "mlx3", "mlx4", "mlx6", "mlx8"])
def test_weights_are_decoded_as_bitsandbytes_and_mlx_decode_them(folder, tmp_path, kind):
    recorded = load_file(checkpoints.QUANTISED)
    parts = {UP + name.partition("/")[2]: part for name, part in recorded.items() if name.startswith(kind + "/")}
    edit_weights(folder, parts)
    with safe_open(checkpoints.QUANTISED, "np") as file:
        edit_json(folder / "config.json", **json.loads(file.metadata()[kind]))
    output = exported(folder, tmp_path / "out.gguf", "--set", "*attn_q*=Q8_0")
    assert decoded(stored(output), "blk.0.ffn_up.weight").ravel()[::13] == pytest.approx(recorded[kind], abs=1e-6)


def test_an_unknown_layout_is_listed_with_the_reason(folder):
    edit_weights(folder, {UP + "weight": np.zeros((3072, 1), np.uint8), UP + "weight.absmax": np.ones(96, np.float32)})
    edit_json(folder / "config.json", quantization_config={"quant_method": "bitsandbytes"})
    report = tierscope("inspect", folder)
    assert "layout (bitsandbytes) of model.layers.0.mlp.up_proj" in report["notes"][0]
    assert "stored as U8" in by_id(report)[UP + "weight"]["tiers"]["Q8_0"]["unavailable"]


@pytest.mark.parametrize(
    ("file", "changes", "cause", "converter_may_help"),
    [
        ("config.json", {"architectures": ["NewForCausalLM"]}, "nor llama.cpp 1.0.0 knows the family of NewFor", False),
        ("config.json", {"architectures": ["OlmoForCausalLM"]}, "convert the family of OlmoForCausalLM", True),
        ("hadamard_packing.json", {}, "the weights are rotated", True),
        ("config.json", {"rope_scaling": {"type": "spiral"}}, 'rotary scaling "spiral"', False),
        ("config.json", {"rope_scaling": {"type": "yarn", "factor": 2, "beta_fast": 8}}, '"beta_fast" is 8', False),
        ("config.json", {"hidden_size": "64"}, '"hidden_size" must be a whole number', False),
        (
            "config.json",
            {"num_key_value_heads": 4},
            'and by "head_dim" and "num_key_value_heads" it should be 128',
            False,
        ),
        ("config.json", {"intermediate_size": 128}, 'by "intermediate_size" it should be 128 \u00d7 64 (5 more', False),
        ("config.json", {"num_hidden_layers": 1}, "no place for model.layers.1.", False),
        ("config.json", {"vocab_size": 500}, 'is 448 \u00d7 64, and by "vocab_size" it should be 500', False),
        ("config.json", {"quantization_config": {"quant_method": "bitnet"}}, '"quant_method" bitnet', False),
        ("config.json", {"quantization_config": {"transform_config": [{"location": "input"}]}}, "rotates", False),
        (
            "tokenizer.json",
            {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True}, "model": {"vocab": {}}},
            "name for its pre-tokeniser",
            True,
        ),
        ("added_tokens.json", {"<x>": "12"}, 'token <x> has the id "12"', False),
        ("tokenizer_config.json", {"added_tokens_decoder": {"1x": {"content": "<x>"}}}, '<x> has the id "1x"', False),
        ("embedding_config.json", {"pooling": "max"}, "no such pooling", False),
    ],
)
def test_what_is_not_known_is_inspected_and_never_guessed(folder, file, changes, cause, converter_may_help):
    edit_json(folder / file, **changes)
    assert UP + "weight" in by_id(tierscope("inspect", folder))
    message = refusal("export", folder)
    assert cause in message
    assert ("setup --for converter" in message) == converter_may_help
    assert refusal("export", folder, "--calibrate") == message
    assert not list(folder.parent.glob("*.gguf"))


def test_pickles_are_never_loaded(tmp_path):
    (tmp_path / "pytorch_model.bin").write_bytes(b"PK\x03\x04")
    assert "pickle files are never loaded" in refusal("inspect", tmp_path)


def test_the_card_gives_the_licence_and_the_base_model(folder, tmp_path):
    card = "---\nlicense: other\nlicense_name: 'mine: v2'\nbase_model:\n- me/base-1B\nlanguage: [en, de]\n---\n# Hi\n"
    (folder / "README.md").write_text(card.replace("\n", "\r\n"), encoding="utf-8-sig")
    found = {key: value for key, (_, value) in metadata(exported(folder, tmp_path / "out.gguf")).items()}
    assert (found["general.license"], found["general.license.name"]) == ("other", "mine: v2")
    assert found["general.base_model.0.repo_url"] == "https://huggingface.co/me/base-1B"
    assert found["general.languages"] == ["en", "de"]
    (folder / "README.md").write_text("---\nlicense: [\n---\n")
    assert "no licence or base model" in tierscope("plan", folder)["notes"][0]
    (folder / "README.md").write_text(f"---\nlong: &a {'x' * 300_000}\ntags: [{'*a, ' * 100_000}]\n---\n")
    assert "larger than the limit" in tierscope("plan", folder, **within(500))["notes"][0]


def test_json_as_editors_save_it_gives_the_same_export(folder, tmp_path):
    clean = exported(folder, tmp_path / "out.gguf").read_bytes()
    for file, encoding in zip(sorted(folder.glob("*.json")), ["utf-16", "utf-8-sig"] * 3, strict=False):
        text = json.dumps(json.loads(file.read_bytes()), indent=2, ensure_ascii=False)
        file.write_text("\n" + text + "\n\n", encoding=encoding, newline="\r\n")
    assert exported(folder, tmp_path / "out.gguf").read_bytes() == clean


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"shape": [4, 8], "data_offsets": [0, 128]}, "truncated: it ends before tensor w does"),
        ({"shape": [4, 8], "data_offsets": [0, 64]}, "tensor w has 64 bytes, and 4 \u00d7 8 of F32 takes 128"),
        ({"shape": [2**40, 2**40], "data_offsets": [0, 0]}, "tensor w has the impossible shape"),
        ({"shape": [-1], "data_offsets": [8, 0]}, "tensor w lacks"),
    ],
)
def test_a_faulty_header_names_the_file_and_the_tensor(tmp_path, entry, cause):
    header = json.dumps({"w": {"dtype": "F32"} | entry}).encode()
    (tmp_path / "bad.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + bytes(64))
    message = refusal("inspect", tmp_path / "bad.safetensors")
    assert "bad.safetensors: " in message
    assert cause in message
