"""GGUF sources that are not plain float language models."""

import os
import shlex

import ml_dtypes
import numpy as np
import pytest
from checks import by_id, check_figures, export_as_previewed, refusal, tiers_of
from gguf import GGMLQuantizationType as Type
from gguf import quantize
from gguf_models import decoded, payloads, stored, weights, write, write_llama, write_raw
from runnable_models import DRAFT, PLAIN, add_keys, write_runnable

from support.programs import tierscope

FP8 = 43


def reasons(report):
    return {skip["id"]: skip["why"] for skip in report["skipped"]}


@pytest.mark.parametrize("preset", ["Q8_0", "Q5_K_M", "Q4_K_M", "Q4_0", "Q2_K"])
def test_a_preset_changes_a_tensor_only_to_save_bytes(tmp_path, preset):
    kinds = [Type.BF16, Type.Q8_0, Type.Q5_0, Type.Q4_0, Type.MXFP4]
    shapes = [(kind, columns) for kind in kinds for columns in (96, 256)] + [(Type.TQ2_0, 256), (Type.BF16, 72)]
    tensors = {
        f"blk.{layer}.ffn_up.weight": (quantize(weights(8, columns), kind), kind)
        for layer, (kind, columns) in enumerate(shapes)
    }
    source, output = write(tmp_path / "in.gguf", tensors), tmp_path / "out.gguf"
    report = export_as_previewed(source, output, "--preset", preset)
    floats = write(tmp_path / "f16.gguf", {name: decoded(stored(source), name).astype("f2") for name in tensors})
    usual = by_id(tierscope("plan", floats, "--preset", preset))
    before, after = payloads(source), payloads(output)
    for name, (_, kind) in tensors.items():
        if usual[name]["bytes"] < len(before[name]):
            assert len(after[name]) == usual[name]["bytes"]
        else:
            assert after[name] == before[name]
            if usual[name]["tier"] != kind.name:
                assert f"{usual[name]['tier']} would add error and save no bytes" in reasons(report)[name]


def test_a_second_scale_is_no_reason_to_round_again(tmp_path):
    source = write(tmp_path / "in.gguf", {"blk.0.ffn_up.weight": weights(8, 256)})
    tierscope("export", source, "--set", "*=nvfp4", "-o", tmp_path / "fp4.gguf")
    assert not tierscope("export", tmp_path / "fp4.gguf", "--preset", "Q4_K_M")["written"]


def test_a_source_that_presets_leave_alone_can_still_be_fitted_smaller(tmp_path):
    small = tierscope("export", write_llama(tmp_path / "in.gguf"), "--set", "*=MXFP4", "-o", tmp_path / "fp4.gguf")
    assert not tierscope("export", tmp_path / "fp4.gguf")["written"]
    assert tierscope("plan", tmp_path / "fp4.gguf", "--fit", small["bytes"] * 3 // 4)["bpw"] < 3.2


def test_f32_rows_that_fit_no_block_stay_f32(tmp_path):
    tensors = {"a.blk.0.conv_dw.weight": weights(64, 32), "a.blk.0.filter.weight": weights(64, 31)}
    tensors |= {"a.blk.0.ffn_down.weight": weights(64, 100), "a.blk.0.attn_q.weight": weights(8, 256)}
    source = write(tmp_path / "in.gguf", tensors, architecture="clip")
    report = tierscope("plan", source)
    assert list(tiers_of(report).values()) == ["F32", "F32", "F32", "Q4_K"]
    assert all("take only F32" in reasons(report)[name] for name in list(tensors)[1:3])
    fitted = tierscope("plan", source, "--fit", report["bytes"] - 10_000)
    assert list(tiers_of(fitted).values())[:3] == ["F32", "F32", "F16"]


@pytest.mark.parametrize(
    ("architecture", "tiers"),
    [
        ("llama", {"a.conv1d.0": "F16", "blk.0.a.conv1d.0": "Q4_K", "blk.0.hc_up": "Q4_K", "blk.0.attn_q_a": "Q4_K"}),
        ("clip", {"a.rvq.codebook": "F16", "mm.a.code_embd": "F16", "v.conv2d_spatial": "F16"}),
        ("glm5-next", {"blk.0.hc_up": "F16", "blk.0.attn_q_a": "Q8_0", "blk.0.indexer.attn_q_b": "F16"}),
        ("muse-spark", {"blk.0.attn_gate": "Q8_0", "blk.0.ffn_latent_up": "Q8_0", "blk.0.ffn_gate": "Q4_K"}),
        ("limite", {"blk.0.attn_gate": "F16", "blk.0.engram_gate": "F16", "blk.0.indexer.k_proj": "F16"}),
        ("qwen35", {"blk.0.attn_qkv_gate": "Q6_K", "blk.0.attn_gate": "Q4_K"}),
    ],
)
def test_tensors_that_llama_quantize_1_0_lists(tmp_path, architecture, tiers):
    tensors = {f"{name}.weight": weights(4, 256).astype(np.float16) for name in tiers}
    source = write(tmp_path / "in.gguf", tensors, architecture=architecture)
    assert list(tiers_of(tierscope("plan", source)).values()) == list(tiers.values())


def test_fp8_is_decoded_with_its_scale(tmp_path):
    codes = np.uint8([code for code in range(256) if code & 0x7F != 0x7F] + [0, 0]).reshape(1, 256).repeat(6, axis=0)
    values = codes.view(ml_dtypes.float8_e4m3fn).astype(np.float32)
    scales = np.float32([0.5, 0.125, 0.25])
    tensors = [("plain.weight", [256, 6], FP8, codes.tobytes()), ("exps.weight", [256, 2, 3], FP8, codes.tobytes())]
    tensors += [(f"exps.{name}", [3], 0, scales.tobytes()) for name in ("scale", "input_scale")]
    source = write_raw(tmp_path / "in.gguf", tensors)
    expected = {"plain.weight": values, "exps.weight": values.reshape(3, 2, 256) * scales[:, None, None]}
    export_as_previewed(source, tmp_path / "wide.gguf", "--set", "*=F32")
    assert payloads(tmp_path / "wide.gguf") == {name: each.tobytes() for name, each in expected.items()}

    inspected = tierscope("inspect", source, "--exact", "--tiers", "Q4_K")
    assert "already quantised" in inspected["notes"][0]
    export_as_previewed(source, tmp_path / "small.gguf")
    for name, tensor in by_id(inspected).items():
        assert tensor["type"] == "F8_E4M3"
        check_figures(tensor["tiers"]["Q4_K"], expected[name], decoded(stored(tmp_path / "small.gguf"), name), name)
    report = export_as_previewed(source, tmp_path / "same.gguf", "--preset", "Q8_0")
    assert reasons(report).keys() == expected.keys()
    assert (tmp_path / "same.gguf").read_bytes() == source.read_bytes()
    bad = write_raw(tmp_path / "nan.gguf", [("bad.weight", [256, 2], FP8, bytes(511) + b"\xff")])
    assert "tensor bad.weight holds NaN" in refusal("export", bad)


@pytest.mark.parametrize("row_bytes", [66, 136, 272])
@pytest.mark.parametrize("count", [1, 2])
def test_a_forks_type_43_is_copied_and_every_plan_says_so(tmp_path, row_bytes, count):
    forks = [(f"fork{number}.weight", [256, 8], FP8, os.urandom(8 * row_bytes)) for number in range(count)]
    source = write_raw(tmp_path / "in.gguf", [("w.weight", [256, 8], 0, weights(8, 256).tobytes()), *forks])
    for number, mix in enumerate([[], ["--fit", "1MB"], ["--set", "w*=Q8_0"]]):
        note = export_as_previewed(source, tmp_path / f"{number}.gguf", *mix)["notes"][0]
        assert "type 43" in note
        for name, *_, payload in forks:
            assert name in note
            assert payload in (tmp_path / f"{number}.gguf").read_bytes()


@pytest.mark.parametrize(("count", "lost"), [(1, 100), (2, 1024)])
def test_an_fp8_file_that_was_cut_short_is_not_taken_for_a_forks(tmp_path, count, lost):
    tensors = [(f"w{number}.weight", [256, 8], FP8, bytes(2048)) for number in range(count)]
    source = write_raw(tmp_path / "in.gguf", tensors)
    os.truncate(source, source.stat().st_size - lost)
    assert "truncated" in refusal("inspect", source)


def test_an_error_names_the_shard_that_holds_the_tensor(tmp_path):
    tensors = {f"blk.{layer}.ffn_up.weight": weights(8, 256) for layer in range(3)}
    tensors["blk.1.ffn_up.weight"][0, 0] = np.nan
    write(tmp_path / "set.gguf", tensors, split_max_tensors=1)
    first, second, third = sorted(tmp_path.iterdir())
    for shard in (first, third):
        assert refusal("export", shard).startswith(f"{second}: tensor blk.1.ffn_up.weight")


@pytest.mark.parametrize(
    ("architecture", "keys", "line"),
    [
        ("clip", {}, "llama-server -m MODEL.gguf --mmproj FILE"),
        ("other", {"general.type": "mmproj"}, "llama-server -m MODEL.gguf --mmproj FILE"),
        ("qwen3", {"qwen3.pooling_type": 3, "tokenizer.chat_template": "x"}, "llama-server -m FILE --embeddings"),
        ("qwen3", {"qwen3.pooling_type": 4, "tokenizer.chat_template": "x"}, "llama-server -m FILE --reranking"),
        ("qwen3", {"qwen3.pooling_type": 0, "tokenizer.chat_template": "x"}, "llama-cli -m FILE"),
        ("t5encoder", {}, "llama-server -m FILE --embeddings"),
        ("eagle3", {}, "llama-server -m MODEL.gguf --model-draft FILE --spec-type draft-eagle3"),
        ("qwen35", {"qwen35.nextn_predict_layers": 1}, "llama-server -m MODEL.gguf --model-draft FILE"),
        ("dream", {}, "llama-diffusion-cli -m FILE"),
        ("flux", {}, "# llama.cpp loads no image"),
    ],
)
def test_each_use_has_its_load_line(tmp_path, architecture, keys, line):
    tensors = {"blk.4.ffn_up.weight": weights(8, 256)}
    source = write(tmp_path / "in.gguf", tensors, lambda writer: add_keys(writer, keys), architecture)
    output = tmp_path / "out put.gguf"
    assert tierscope("export", source, "-o", output)["load"].startswith(line.replace("FILE", shlex.quote(str(output))))
    unchanged = tierscope("plan", source, "--set", "*=F32")
    assert unchanged["load"].startswith(line.replace("FILE", str(source)))
    assert any("MODEL.gguf stands for" in note for note in unchanged["notes"]) == ("MODEL.gguf" in line)


def test_a_draft_layer_changes_no_other_layers_damage(tmp_path):
    plain = write_runnable(tmp_path / "plain.gguf", "glm4", [PLAIN] * 4)
    drafted = write_runnable(
        tmp_path / "drafted.gguf", "glm4", [PLAIN] * 4 + [PLAIN | DRAFT], {"nextn_predict_layers": 1}
    )

    def damage(source, layer):
        return tierscope("plan", source, "--set", f"blk.{layer}.ffn_down*=Q4_0", "--fit", "1GB")["predicted_damage"]

    assert damage(drafted, 1) == damage(plain, 1)
    assert damage(drafted, 3) == damage(plain, 3) > 1.5 * damage(drafted, 4)


def test_the_cache_of_an_unknown_architecture_goes_by_its_keys(tmp_path):
    def parts(keys):
        source = write_runnable(tmp_path / "in.gguf", "tomorrow", [{}] * 4, {"attention.sliding_window": 512} | keys)
        return {part["part"]: part["bytes"] for part in tierscope("plan", source, "--context", 4096)["memory"][1:2]}

    assert parts({}) == {"KV cache, at most": 4 * 4096 * 128}
    assert parts({"attention.sliding_window_pattern": [True, True, True, False]}) == {"KV cache": (3072 + 4096) * 128}
