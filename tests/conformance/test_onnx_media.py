"""Models that are run on pictures and sounds, and folders of several graphs that are run as one."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from calibration_files import mean_squares
from checks import refusal
from gguf_models import weights
from onnx_models import parse, saved, session, write_seq2seq
from PIL import Image
from tokenizers import Tokenizer

from support.fixtures import LIBRIVOX
from support.programs import CLI, run, tierscope

pytestmark = pytest.mark.usefixtures("this_python")

CONFIG = {"image_processor_type": "ViTImageProcessor", "size": 8}
PIXELS = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), np.uint8)
INPUTS = np.float32(PIXELS.transpose(0, 3, 1, 2) / 127.5 - 1)
FOLDERS = ("Tabby_Cat", "dog", "2")


@pytest.fixture
def pictures(tmp_path):
    for number, pixels in enumerate(PIXELS):
        (folder := tmp_path / "pictures" / FOLDERS[number % 3]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number:02}.PNG")
    return tmp_path / "pictures"


def write_vision(folder, output, width, config=CONFIG):
    text = f"g (float[N,3,8,8] pixel_values) => (float[N,{width}] {output})"
    text += f"{{ f = Flatten(pixel_values) {output} = MatMul(f, w) }}"
    labels = {"0": "tabby, tabby cat", "1": "dog", "2": "fox"}
    source = saved(parse(text, w=weights(192, width, deviation=0.1)), folder / "model" / "model.onnx")
    source.with_name("config.json").write_text(json.dumps({"id2label": labels}))
    if config:
        source.with_name("preprocessor_config.json").write_text(json.dumps(config))
    tierscope("export", source, "--set", "w=ternary", "-o", folder / "ternary.onnx")
    outputs = [session(path).run(None, {"pixel_values": INPUTS})[0] for path in (source, folder / "ternary.onnx")]
    return source, folder / "ternary.onnx", *outputs


def test_a_classifier_gets_agreement_and_accuracy_and_names_what_it_skips(tmp_path, pictures):
    source, other, before, after = write_vision(tmp_path, "logits", 3)
    (pictures / "dog" / "broken.jpg").write_bytes(b"no picture")
    (pictures / ".DS_Store").write_bytes(b"")
    for _ in ("made", "cached"):
        report = tierscope("eval", source, other, "--images", pictures)
        assert report["notes"] == ["Skipped what cannot be read as images: dog/broken.jpg."]
    [result], labels = report["results"], np.arange(40) % 3
    assert (report["kind"], report["baseline"]["cached"], result["labelled"]) == ("classes", True, 40)
    assert result["same_top"] == pytest.approx(np.mean(before.argmax(1) == after.argmax(1)))
    assert result["same_top"] < 1
    assert report["baseline"]["accuracy"] == pytest.approx(np.mean(before.argmax(1) == labels))
    assert result["accuracy"] == pytest.approx(np.mean(after.argmax(1) == labels))
    logs = [each - np.log(np.exp(each).sum(1, keepdims=True)) for each in (before, after)]
    divergences = (np.exp(logs[0]) * (logs[0] - logs[1])).sum(1)
    assert result["kl_divergence"] == pytest.approx(divergences.mean(), rel=1e-3)
    assert result["most_moved"][0]["input"].endswith(f"/{divergences.argmax():02}.PNG")
    assert min(result["latency_ms"], report["baseline"]["latency_ms"], result["time_ratio"]) > 0
    assert min(result["latency_spread_ms"], result["time_ratio_spread"]) >= 0


def test_embeddings_get_cosine_and_neighbours(tmp_path, pictures):
    source, other, *outputs = write_vision(tmp_path, "pooler_output", 32)
    before, after = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in outputs)
    [result] = tierscope("eval", source, other, "--images", pictures)["results"]
    assert result["cosine"] == pytest.approx((before * after).sum(1).mean(), rel=1e-5)
    nearest = [(each @ each.T - 2 * np.eye(40)).argmax(1) for each in (before, after)]
    assert result["same_neighbour"] == pytest.approx(np.mean(nearest[0] == nearest[1]))
    assert tierscope("eval", source, other, "--images", pictures, "--chunks", 7)["results"][0]["passages"] == 7


def test_without_a_config_the_user_gives_the_preparation(tmp_path, pictures):
    source, *_ = write_vision(tmp_path, "logits", 3, config=None)
    words = ["calibrate", source, "--images", pictures, "-o", tmp_path / "c"]
    assert "no preprocessor_config.json beside it to give the pictures' mean, deviation" in refusal(*words)
    assert 'not "127,127,127"' in refusal(*words, "--mean", "127,127,127", status=2)
    for size, half in {
        "8": "0.5",
        "8x8": "0.5, 0.5, 0.5",
        "8 \u00d7 8": "0,5",
        "8X8px": "0,5; 0,5; 0,5",
        "8,8": "[0.5,0.5,0.5]",
    }.items():
        tierscope(*words, "--image-size", size, "--mean", half, "--deviation", half)
        assert mean_squares(tmp_path / "c")["w"].ravel() == pytest.approx((INPUTS**2).mean(0).ravel(), rel=1e-4)


def test_the_wrong_kind_of_data_is_refused(tmp_path, pictures, real, minilm):
    source, other, *_ = write_vision(tmp_path, "logits", 3)
    assert "no file in" in refusal("eval", source, other, "--images", LIBRIVOX)
    assert "there is no such folder" in refusal("eval", source, other, "--images", tmp_path / "none")
    assert "it reads text, and has no input for images" in refusal("eval", minilm, minilm, "--images", pictures)
    assert "run it with --audio" in refusal("eval", real / "whisper", real / "whisper")


@pytest.mark.parametrize("is_merged", [False, True])
def test_both_of_clips_towers_are_calibrated_and_scored(tmp_path, pictures, real, is_merged):
    towers = {
        "text_model": (
            "int64[1,S] input_ids",
            "text_embeds",
            "e = Gather(table, input_ids) m = ReduceMean<axes=[1], keepdims=0>(e) text_embeds = MatMul(m, t)",
        ),
        "vision_model": (
            "float[1,3,8,8] pixel_values",
            "image_embeds",
            "f = Flatten(pixel_values) image_embeds = MatMul(f, v)",
        ),
    }
    arrays = {"table": weights(30522, 32), "t": weights(32, 32), "v": weights(192, 32)}
    for name, parts in ({"model": list(towers.values())} if is_merged else {k: [v] for k, v in towers.items()}).items():
        inputs, outputs, nodes = zip(*parts, strict=True)
        results = ", ".join(f"float[1,32] {each}" for each in outputs)
        text = f"g ({', '.join(inputs)}) => ({results}) {{ {' '.join(nodes)} }}"
        used = {key: values for key, values in arrays.items() if f"({key}," in text or f" {key})" in text}
        saved(parse(text, **used), tmp_path / "clip" / "onnx" / f"{name}.onnx")
    shutil.copy(real / "minilm" / "tokenizer.json", tmp_path / "clip")
    (tmp_path / "clip" / "config.json").write_text("{}")
    (tmp_path / "clip" / "preprocessor_config.json").write_text(json.dumps(CONFIG))
    tierscope("calibrate", tmp_path / "clip", "--images", pictures, "-o", tmp_path / "c")
    assert set(mean_squares(tmp_path / "c")) == {"t", "v"}
    for tower, is_picture in {"t": False, "v": True}.items():
        tierscope("plan", tmp_path / "clip", "--set", f"{tower}=q4", "-o", tmp_path / "plan.json")
        [result] = tierscope("eval", tmp_path / "clip", tmp_path / "plan.json", "--images", pictures)["results"]
        assert result["passages"] == 80
        assert {each["input"].endswith(".PNG") for each in result["most_moved"] if each["damage"] > 0} == {is_picture}


def test_an_encoder_and_a_decoder_are_scored_and_measured_on_text(tmp_path, real):
    source, passage = write_seq2seq(tmp_path / "t5", tokenizer=real / "minilm"), "The tea was cold, and nobody came."
    (tmp_path / "text.txt").write_text(passage)
    report = tierscope("export", source, "--set", "encoder.*=q4", "-o", tmp_path / "q4")
    [result] = tierscope("eval", source, tmp_path / "q4", "--text", tmp_path / "text.txt")["results"]
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    tokenizer.no_padding()
    encoders = source / "onnx" / "encoder_model.onnx", report["files"][1]["path"]
    states = [session(path).run(None, {"input_ids": [tokenizer.encode(passage).ids]})[0] for path in encoders]
    decoder, token, divergences = session(source / "onnx" / "decoder_model_merged.onnx"), 0, []
    for _ in range(result["tokens"]):
        feeds = {"input_ids": [[token]], "use_cache_branch": [False]}
        logits = [np.float64(decoder.run(None, feeds | {"encoder_hidden_states": each})[0][0, 0]) for each in states]
        before, after = (each - np.logaddexp.reduce(each) for each in logits)
        divergences.append(np.exp(before) @ (before - after))
        token = before.argmax()
    assert result["kl_divergence"] == pytest.approx(np.mean(divergences), rel=0.02)
    measured = tierscope("measure", source, "--text", tmp_path / "text.txt", "--thorough", "-o", tmp_path / "s.json")
    assert {"w", "w#2"} <= {name for name, entry in measured["tensors"].items() if entry["probes"]}


def test_whisper_is_scored_on_its_transcripts(tmp_path, real):
    for name in ("0880", "0930"):
        shutil.copy(next(LIBRIVOX.glob(f"*{name}.wav")), tmp_path / f"{name}.wav")
    (tmp_path / "notes.txt").write_text("No sound here.")
    published = real / "whisper" / "onnx" / "encoder_model_quantized.onnx"
    report = json.loads(run(CLI, "eval", real / "whisper", published, "--audio", tmp_path, "--json").stdout)
    [result] = report["results"]
    assert result["bytes"] == sum(path.stat().st_size for path in published.parent.glob("*_quantized.onnx"))
    assert "notes.txt" in report["notes"][0]
    heard = {each["input"]: each["before"].lower() for each in result["most_moved"]}
    assert heard["0880.wav"].startswith("he was not an ill")
    assert heard["0930.wav"].startswith("he might even have been made")
    assert 0 < result["word_error_rate"] < 0.5
    assert result["generated_tokens_per_second"] > 0


def test_word_errors_count_what_is_put_in_taken_out_and_replaced(tmp_path):
    """Each sample of the wave is a frame, and its level picks a letter."""

    def write_model(path, letters):
        text = "g (float[1,T] input_values) => (float[1,T,8] logits)"
        text += "{ m = Mul(input_values, ten) r = Round(m) i = Cast<to=7>(r) logits = Gather(table, i) }"
        return saved(parse(text, ten=np.float32(10), table=np.float32(9 * np.eye(8)[letters])), path)

    source = write_model(tmp_path / "ctc" / "model.onnx", range(8))
    source.with_name("vocab.json").write_text(json.dumps({token: number for number, token in enumerate("_|abcde!")}))
    (tmp_path / "sounds").mkdir()
    soundfile.write(tmp_path / "sounds" / "a.wav", np.repeat([2, 1, 3, 1, 4, 7, 1, 5, 0, 5, 1, 6], 100) / 10, 16000)
    other = write_model(tmp_path / "other.onnx", [1, 1, 2, 0, 4, 5, 2, 0])
    words = ["eval", source, other, "--audio", tmp_path / "sounds"]
    assert "Give --sample-rate" in refusal(*words)
    for rate in ("16000", "16 kHz", "16,000"):
        [result] = tierscope(*words, "--sample-rate", rate)["results"]
        assert (result["most_moved"][0]["before"], result["most_moved"][0]["after"]) == ("a b c! dd e", "a c d d a")
        assert result["word_error_rate"] == pytest.approx(4 / 5)
