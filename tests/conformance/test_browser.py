"""Exports in their real client: transformers.js in Chromium, on the wasm back end."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from gguf_models import weights
from onnx_models import generate, parse, saved, session, write_seq2seq
from tokenizers import Tokenizer

from support.browser import open_page
from support.fixtures import LIBRIVOX
from support.programs import settings, tierscope

TEXTS = ["A small model loads quickly.", "Which layers can be squeezed, and how hard?", "Où est la bibliothèque ?"]
MIX = {"*.1.attention.self.query.weight": "ternary", "*word_embeddings*": "nvfp4", "*.2.*dense.weight": "nvfp4"}


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with open_page(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def run_as_reported(page, folder, report, **job):
    """Loads by the line that Tierscope printed. The page must fetch the previewed files, and no others."""
    result, served = page.run(folder, line=report["load"], **job)
    assert "error" not in result, result["error"]
    assert set(result["devices"]) == {"wasm"}
    assert served == {Path(file["path"]): file["bytes"] for file in report["files"] + report["companions"]}
    assert sum(served.values()) == report["download"]
    assert [size for path, size in page.served.items() if path.suffix == ".wasm"] == [report["runtime"]["bytes"]]
    return result


def cosines(result, model):
    """Between each token's state in the browser and in native ONNX Runtime."""
    feeds = {name: np.array(result[name]) for name in ("input_ids", "attention_mask", "token_type_ids")}
    ours, (theirs,) = np.array(result["states"]), session(model).run(None, feeds)
    return np.sum(ours * theirs, 2) / np.linalg.norm(ours, axis=2) / np.linalg.norm(theirs, axis=2)


@pytest.mark.parametrize(
    ("mix", "like_source"),
    [
        (["--preset", "fp16"], 0.9999),
        (["--preset", "q8", "--split", "12MB"], 0.998),
        (["--preset", "q8", "--activations", "int8"], 0.95),
        (["--preset", "q4"], 0.93),
        (["--preset", "q4f16"], 0.93),
        (["--preset", "q4", *settings({**MIX, "*.3.*dense.weight": "q4z"})], 0.85),
    ],
    ids=["fp16", "q8 split", "q8 int8", "q4", "q4f16", "mix"],
)
def test_minilm_gives_what_the_native_runtime_gives(page, real, minilm, tmp_path, mix, like_source):
    preview = tierscope("plan", real / "minilm", *mix, "--output-name", tmp_path / "site")
    report = tierscope("export", real / "minilm", *mix, "-o", tmp_path / "site")
    assert (preview["files"], preview["companions"]) == (report["files"], report["companions"])
    result = run_as_reported(page, tmp_path / "site", report, texts=TEXTS)
    native, source = cosines(result, report["files"][0]["path"]), cosines(result, minilm)
    print(f"least cosine to native {native.min():.7f}, mean to the source {source.mean():.5f}")
    # The two round their activations at slightly different values.
    assert native.min() > (0.99 if "int8" in mix else 0.9999)
    assert source.mean() > like_source


def test_lines_for_files_in_the_source_folder(page, real, tmp_path):
    """A mix under its own name, and a source whose data is in a file that no convention names."""
    folder = shutil.copytree(real / "minilm", tmp_path / "site", ignore=shutil.ignore_patterns("*.onnx"))
    small = tierscope("export", real / "minilm", "--preset", "q4", "-o", tmp_path / "q4.onnx")["files"][0]["path"]
    onnx.save(onnx.load(small), folder / "onnx" / "model.onnx", save_as_external_data=True, location="weights.bin")
    for mix, name in ((["--preset", "fp32"], "model.onnx"), (settings(MIX), "model_mixed.onnx")):
        report = tierscope("export", folder, *mix)
        assert report["files"][0]["path"] == str(folder / "onnx" / name)
        assert cosines(run_as_reported(page, folder, report, texts=TEXTS), folder / "onnx" / name).min() > 0.9999


def test_smollm2_at_q4_generates_as_it_does_natively(page, real, tmp_path):
    report = tierscope("export", real / "smollm2-onnx", "--preset", "q4", "-o", tmp_path / "site")
    assert report["bytes"] < 80e6
    result = run_as_reported(page, tmp_path / "site", report, texts=["The capital of France is"], newTokens=4)
    assert result["tokens"] == generate(report["files"][0]["path"], result["input_ids"][0], 4)
    assert "Paris" in Tokenizer.from_file(str(tmp_path / "site" / "tokenizer.json")).decode(result["tokens"])


@pytest.mark.usefixtures("this_python")
def test_whispers_fit_at_the_size_of_the_publishers_set_transcribes(page, real, tmp_path):
    *heard, unheard = sorted(LIBRIVOX.glob("*.wav"))
    (tmp_path / "sounds").mkdir()
    for path in heard[:2]:
        shutil.copy(path, tmp_path / "sounds")
    size = sum(path.stat().st_size for path in (real / "whisper" / "onnx").glob("*_quantized.onnx"))
    mix = ["--fit", size, "--activations", "int8", "--calibrate", "--audio", tmp_path / "sounds"]
    report = tierscope("export", real / "whisper", *mix, "-o", tmp_path / "site")
    assert 0.97 * size < report["download"] <= size
    result, _ = page.run(tmp_path / "site", sound=soundfile.read(unheard)[0].tolist())
    assert result.get("text", result).strip().lower().startswith("he might even have been made")


@pytest.mark.parametrize("place", ["beside", "new", "unchanged"])
def test_encoder_and_decoder_load_together(page, real, tmp_path, place):
    source = write_seq2seq(tmp_path / "source", tokenizer=real / "minilm")
    # The graphs differ in dtype and in having a data file, so a line that loads the source must name each.
    plain = source / "onnx" / "encoder_model.onnx"
    external = {"save_as_external_data": True, "location": "encoder_model_fp16.onnx_data"}
    onnx.save(onnx.load(plain), plain.with_name("encoder_model_fp16.onnx"), **external)
    plain.unlink()
    folder = tmp_path / "site" if place == "new" else source
    mix = ["--preset", "fp32"] if place == "unchanged" else ["--preset", "q8", "--set", "encoder.*=q4"]
    report = tierscope("export", source, *mix, "-o", folder)
    result = run_as_reported(page, folder, report, texts=TEXTS[:1], newTokens=1)
    decoder, encoder = (session(file["path"]) for file in report["files"][:2])
    (states,) = encoder.run(None, {"input_ids": np.array(result["input_ids"])})
    feeds = {"input_ids": np.array([[0]]), "encoder_hidden_states": states, "use_cache_branch": np.array([False])}
    assert result["tokens"] == [0, decoder.run(None, feeds)[0].argmax()]


@pytest.mark.parametrize("split", [[], ["--split", "3kB"]])
def test_a_lone_file_loads_by_its_line(page, tmp_path, split):
    text = "g (float[1,64] x) => (float[1,64] y) { h = MatMul(x, a)  y = MatMul(h, b) }"
    source = saved(parse(text, a=weights(64, 64), b=weights(64, 64, seed=1)), tmp_path / "model.onnx")
    report, row = tierscope("export", source, "--preset", "q4", *split), weights(1, 64, deviation=1)
    result, served = page.run(tmp_path, line=report["load"], row=row[0].tolist())
    assert "error" not in result, result["error"]
    assert served == {Path(file["path"]): file["bytes"] for file in report["files"]}
    assert (len(served) > 1) == bool(split)
    np.testing.assert_allclose([result["row"]], session(report["files"][0]["path"]).run(None, {"x": row})[0], atol=1e-5)
