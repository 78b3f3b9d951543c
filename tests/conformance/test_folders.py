"""A transformers.js folder as one model. test_browser.py loads such exports in a page."""

import json
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest
from checks import by_id, refusal
from gguf_models import weights
from onnx_models import parse, saved, session, write_seq2seq

from support.programs import CLI, run, tierscope

COMPANIONS = ["config.json", "tokenizer.json", "tokenizer_config.json", "generation_config.json"]


@pytest.fixture
def source(tmp_path):
    return write_seq2seq(tmp_path / "source")


def names(files, folder):
    return [str(Path(file["path"]).relative_to(folder)) for file in files]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def page_config(folder):
    return json.loads((folder / "config.json").read_text())["transformers.js_config"]


def layer(past=""):
    return parse(f"g (float[1,64] x{past}) => (float[1,64] logits) {{ logits = MatMul(x, w) }}", w=weights(64, 64))


@pytest.mark.parametrize(
    ("present", "loaded"),
    [
        ("model_q4 model_fp16 model_quantized", "model_fp16"),
        ("model text_model vision_model", "model"),
        ("text_model_q4 vision_model_q4", "text_model_q4 vision_model_q4"),
        ("model decoder_model decoder_model_merged decoder_with_past_model", "model"),
        ("decoder_model decoder_model_merged decoder_with_past_model", "decoder_model_merged"),
        (
            "encoder_model_int8 encoder_model decoder_model decoder_with_past_model decoder_model_merged_q4f16 "
            "decoder_model_merged_fp16",
            "decoder_model_merged_fp16 encoder_model",
        ),
        ("embed_tokens vision_encoder decoder_model_merged", "decoder_model_merged embed_tokens vision_encoder"),
        ("a_encoder b_decoder", "b_decoder a_encoder"),
    ],
)
def test_the_most_precise_variant_of_each_graph_that_a_page_loads(tmp_path, present, loaded):
    for name in present.split():
        saved(layer(), tmp_path / "onnx" / f"{name}.onnx")
    (tmp_path / "onnx" / "._model.onnx").write_bytes(b"\0\5\x16\7")
    (tmp_path / "config.json").write_text("{}")
    for folder in (tmp_path, tmp_path / "onnx"):
        report = tierscope("plan", folder, "--preset", "fp32")
        assert [Path(file["path"]).stem for file in report["files"]] == loaded.split()
        assert report["download"] == report["bytes"] + 2


def test_graphs_are_planned_together(source):
    report = tierscope("plan", source, "--preset", "q4", "--set", "encoder.w=q8")
    assert {name: tensor["tier"] for name, tensor in by_id(report).items()} == {
        "shared": "q4",
        "w": "q4",
        "shared#2": "q4",
        "w#2": "q8",
    }
    assert names(report["companions"], source) == COMPANIONS
    assert report["download"] == report["bytes"] + sum((source / name).stat().st_size for name in COMPANIONS)
    text = run(CLI, "plan", source).stdout
    assert "Runtime, fetched apart: 26.9 MB" in text
    assert "Runs on ONNX Runtime 1.21 or later, and on transformers.js 3.8 or later." in text


@pytest.mark.parametrize("output", ["site", "site/", "site/onnx/", "deep/er/site/onnx/decoder_model_merged_q4.onnx"])
def test_export_writes_a_ready_folder(source, tmp_path, output):
    before = contents(source)
    preview = tierscope("plan", source, "--preset", "q4", "--output-name", output, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == [source]
    report = tierscope("export", source, "--preset", "q4", "-o", output, cwd=tmp_path)
    assert report == preview | {"written": True, "scored": False}
    site = Path(output.partition("site")[0]) / "site"
    assert names(report["files"], site) == ["onnx/decoder_model_merged_q4.onnx", "onnx/encoder_model_q4.onnx"]
    assert {str(site / name): len(data) for name, data in contents(tmp_path / site).items()} == {
        file["path"]: file["bytes"] for file in report["files"] + report["companions"]
    }
    assert report["load"] == f'await AutoModelForSeq2SeqLM.from_pretrained("{tmp_path / site}", {{ dtype: "q4" }})'
    assert contents(source) == before
    compared = tierscope("compare", source, tmp_path / site)["tensors"]
    assert [(tensor["type"], 0.07 < tensor["relative_error"] < 0.11) for tensor in compared] == [("q4", True)] * 4
    feeds = {"input_ids": np.array([[3, 5, 8]])}
    encoders = (source / "onnx" / "encoder_model.onnx", tmp_path / report["files"][1]["path"])
    original, exported = (session(path).run(None, feeds)[0] for path in encoders)
    assert np.linalg.norm(exported - original) / np.linalg.norm(original) < 0.2


def test_inherited_keys_are_rewritten_or_overridden(tmp_path):
    inherited = {"use_external_data_format": True, "kv_cache_dtype": {"q4f16": "float16"}, "dtype": "fp16"}
    kept = {"free_dimension_overrides": {"batch_size": 1}}
    source = write_seq2seq(tmp_path / "source", **inherited, **kept, device_config={"webgpu": inherited | kept})
    tierscope("export", source, "-o", tmp_path / "site")
    assert page_config(tmp_path / "site") == {"dtype": "q4", **kept, "device_config": {"webgpu": kept}}
    assert tierscope("plan", source)["load"].endswith('{ dtype: "q4", use_external_data_format: false })')


def test_the_kv_cache_type_follows_the_graph(tmp_path):
    (tmp_path / "config.json").write_text('{"architectures": ["GPT2LMHeadModel"]}')
    model = layer(", float16[1,2] past")
    model.graph.input[1].name = "past_key_values.0.key"
    saved(model, tmp_path / "onnx" / "model.onnx")
    assert any("kv_cache_dtype" in note for note in tierscope("plan", tmp_path)["notes"])
    report = tierscope("export", tmp_path, "--preset", "q4f16", "-o", tmp_path / "site")
    assert page_config(tmp_path / "site") == {"dtype": "q4f16", "kv_cache_dtype": {"q4f16": "float16"}}
    assert report["load"].startswith("await AutoModelForCausalLM.")


def test_a_folder_gathers_variants_and_keeps_what_is_there(source, tmp_path):
    for preset in ("q8", "q4"):
        tierscope("export", source, "--preset", preset, "-o", tmp_path / "site")
    assert len(list((tmp_path / "site" / "onnx").iterdir())) == 4
    assert page_config(tmp_path / "site") == {"dtype": "q8"}
    (tmp_path / "site" / "tokenizer.json").write_text("[]")
    before = contents(tmp_path / "site")
    assert "tokenizer.json: this file exists already" in refusal(
        "export", source, "--preset", "fp16", "-o", tmp_path / "site"
    )
    assert contents(tmp_path / "site") == before


def test_a_failed_export_leaves_no_folder(source, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert ".onnx: " in refusal("export", source, "-o", tmp_path / "new" / "site", preexec_fn=limit_file_size)
    assert list(tmp_path.iterdir()) == [source]


def test_several_graphs_need_a_folder_and_all_must_be_sound(source, tmp_path):
    assert "has 2 graphs, so name a folder" in refusal("export", source, "-o", tmp_path / "out.onnx")
    (source / "onnx" / "encoder_model.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "encoder_model.onnx: this is a Git LFS pointer" in refusal("inspect", source)


@pytest.mark.parametrize("text", ["", "{", "[1]"])
def test_a_broken_config_is_named_and_only_stops_a_ready_folder(source, tmp_path, text):
    (source / "config.json").write_text(text)
    assert any(note.startswith(f"{source / 'config.json'}: ") for note in tierscope("export", source)["notes"])
    assert refusal("export", source, "-o", tmp_path / "site").startswith(f"{source / 'config.json'}: ")


def test_a_hugging_face_snapshot_is_exported_as_real_files(source, tmp_path):
    graph = source / "onnx" / "encoder_model.onnx"
    onnx.save(onnx.load(graph), graph, save_as_external_data=True, location="encoder_model.onnx_data")
    snapshot = shutil.copytree(source, tmp_path / "snapshots" / "main")
    (tmp_path / "blobs").mkdir()
    for number, name in enumerate(contents(snapshot)):
        (snapshot / name).symlink_to((snapshot / name).rename(tmp_path / "blobs" / f"{number:02x}"))
    line = tierscope("plan", snapshot, "--preset", "fp32")["load"]
    assert 'use_external_data_format: { "decoder_model_merged": false, "encoder_model": 1 }' in line
    for folder, site in ((source, "plain"), (snapshot, "linked")):
        tierscope("export", folder, "-o", tmp_path / site)
    assert contents(tmp_path / "linked") == contents(tmp_path / "plain")
    assert not any(path.is_symlink() for path in (tmp_path / "linked").rglob("*"))
