"""Each kind of model gets the figure that its users care about: perfect for a copy, and bad for a ruined file."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from checks import refusal
from gguf_models import weights
from onnx_models import parse, saved, session, write_seq2seq
from PIL import Image
from tokenizers import Tokenizer

from support.programs import CLI, run, tierscope

pytestmark = pytest.mark.usefixtures("this_python")

LINES = [
    f"Line {n} tells of {word} and of all that came after it, on the way home" for n, word in enumerate("abcdefgh")
]


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(LINES))
    return "--text", tmp_path / "text.txt", "--context", 64


@pytest.fixture
def write(tmp_path, real):
    """A model, a copy, and one whose weights are others."""

    def write(graph, config, files=(), **shapes):
        paths = []
        for seed, name in ((0, "model"), (0, "copy"), (50, "ruined")):
            arrays = {
                key: weights(*shape, seed=seed + number, deviation=1) if isinstance(shape, tuple) else shape
                for number, (key, shape) in enumerate(shapes.items())
            }
            paths.append(saved(parse(graph, **arrays), tmp_path / name / "onnx" / "model.onnx"))
        shutil.copy(real / "minilm" / "tokenizer.json", tmp_path / "model")
        for name, content in {"config.json": config, **dict(files)}.items():
            (tmp_path / "model" / name).parent.mkdir(exist_ok=True)
            (tmp_path / "model" / name).write_text(json.dumps(content))
        return paths

    return write


@pytest.fixture
def tokenizer(real):
    tokenizer = Tokenizer.from_file(str(real / "minilm" / "tokenizer.json"))
    tokenizer.no_padding()
    return tokenizer


def scores(kind, *words):
    report = tierscope("eval", *words)
    assert report["kind"] == kind
    assert report["results"][0]["damage"] == 0
    return report["results"]


def outputs_on(path, tokenizer, texts):
    model, encoded = session(path), [tokenizer.encode(*each) for each in texts]
    names = [each.name for each in model.get_inputs()]
    feeds = ({"input_ids": [each.ids], "token_type_ids": [each.type_ids]} for each in encoded)
    return [model.run(None, {name: np.array(each[name]) for name in names})[0][0] for each in feeds]


def test_a_reranker_is_scored_by_rank_agreement_on_pairs(write, text, tokenizer):
    paths = write(
        """g (int64[1,T] input_ids, int64[1,T] token_type_ids) => (float[1,1] logits) {
            a = Gather(words, input_ids)  b = Gather(sides, token_type_ids)  c = Mul(a, b)
            m = ReduceMean<axes=[1], keepdims=0>(c)  logits = MatMul(m, w) }""",
        {},
        words=(30522, 8),
        sides=(2, 8),
        w=(8, 1),
    )
    copy, ruined = scores("rankings", *paths, *text, "--chunks", 2)
    assert (copy["rank_agreement"], copy["same_top"], copy["pairs"]) == (1, 1, 8)
    query = ruined["most_moved"][0]["input"]
    pairs = [(query, LINES[0][len(query) :].strip()), *((query, line) for line in LINES[1:])]
    before, after = (np.ravel(outputs_on(path, tokenizer, pairs)) for path in (paths[0], paths[2]))
    orders = [np.sign(np.subtract.outer(each, each)) for each in (before, after)]
    assert ruined["rank_agreement"] == pytest.approx(np.sum(orders[0] * orders[1]) / (8 * 7))
    assert ruined["damage"] == pytest.approx(1 - np.corrcoef(before, after)[0, 1], rel=1e-4)
    assert ruined["rank_agreement"] < 0.6


TAGGER = """g (int64[1,T] input_ids) => (float[1,T,3] logits) { a = Gather(words, input_ids)  logits = Add(a, bias) }"""
TAGS = {"id2label": {"0": "B-PER", "1": "O", "2": "B-LOC"}}


def test_a_token_classifier_is_scored_on_what_is_not_background(write, text, tokenizer):
    paths = write(TAGGER, TAGS, words=(30522, 3), bias=np.float32([0, 2, 0]))
    copy, ruined = scores("labels", *paths, *text)
    before, after = (
        np.concatenate(outputs_on(path, tokenizer, [[line] for line in LINES])).argmax(1)
        for path in (paths[0], paths[2])
    )
    marked = (before != 1) | (after != 1)
    assert ruined["same_top"] == pytest.approx(np.mean(before[marked] == after[marked]))
    assert (copy["same_top"], ruined["same_top"] < 0.2, np.mean(before == after) > 0.6) == (1, True, True)


@pytest.mark.parametrize(
    ("config", "bias", "cause"), [({}, 0, 'no config.json names them in "id2label"'), (TAGS, 99, "as background")]
)
def test_a_token_classifier_with_nothing_to_go_by_is_refused(write, text, config, bias, cause):
    paths = write(TAGGER, config, words=(30522, 3), bias=np.float32([0, bias, 0]))
    assert cause in refusal("eval", *paths[:2], *text)


ENCODER = (
    "g (int64[1,T] input_ids) => (float[1,T,16] last_hidden_state) { last_hidden_state = Gather(words, input_ids) }"
)


@pytest.mark.parametrize(
    ("stated", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode_mean_tokens": True}, lambda states: states.mean(0)),
        ({"pooling_mode_max_tokens": True}, lambda states: states.max(0)),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
    ],
)
def test_embeddings_are_pooled_as_the_folder_says(write, text, tokenizer, stated, pool):
    paths = write(ENCODER, {}, {"1_Pooling/config.json": stated}, words=(30522, 16))
    _, ruined = scores("embeddings", *paths, *text)
    before, after = (map(pool, outputs_on(path, tokenizer, [[line] for line in LINES])) for path in paths[::2])
    cosines = [a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in zip(before, after, strict=True)]
    assert ruined["cosine"] == pytest.approx(np.mean(cosines), abs=1e-5)
    assert "first_token_cosine" not in ruined


def test_onnx_runtime_is_run_without_its_telemetry(write, text, tmp_path, monkeypatch):
    """With telemetry on, it keeps a device's identifier and a queue of events in the cache folder."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    tierscope("eval", *write(ENCODER, {}, words=(30522, 16))[:2], *text)
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["tierscope"]


def test_an_unstated_pooling_counts_as_the_worse_of_two(write, text):
    report = tierscope("eval", *write(ENCODER, {}, words=(30522, 16))[::2], *text)
    [ruined] = report["results"]
    assert ruined["damage"] == pytest.approx(1 - min(ruined["cosine"], ruined["first_token_cosine"]))
    assert "1_Pooling/config.json" in report["notes"][0]


def test_a_detector_is_scored_by_its_boxes(write, tmp_path):
    (tmp_path / "pictures").mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (6, 8, 8, 3), np.uint8)):
        Image.fromarray(pixels).save(tmp_path / "pictures" / f"{number}.png")
    paths = write(
        """g (float[1,3,8,8] pixel_values) => (float[1,6,4] logits, float[1,6,4] pred_boxes) {
            q = Reshape(pixel_values, queries)  logits = MatMul(q, classes)
            b = MatMul(q, boxes)  pred_boxes = Sigmoid(b) }""",
        {"id2label": {"0": "cat", "1": "dog", "2": "fox"}},
        {"processor_config.json": {"image_processor": {"image_processor_type": "ViTImageProcessor", "size": 8}}},
        queries=np.int64([1, 6, 32]),
        classes=(32, 4),
        boxes=(32, 4),
    )
    copy, ruined = scores("boxes", *paths, "--images", tmp_path / "pictures")
    assert (copy["boxes_matched"], copy["boxes"] > 10, ruined["boxes_matched"] < 0.2) == (1, True, True)
    assert "cat" in ruined["most_moved"][0]["before"] or "dog" in ruined["most_moved"][0]["before"]
    (tmp_path / "model" / "processor_config.json").unlink()
    (tmp_path / "model" / "preprocessor_config.json").write_text('{"image_processor_type": "LevitImageProcessor"}')
    assert "the steps of LevitImageProcessor" in refusal("eval", *paths[:2], "--images", tmp_path / "pictures")


def test_speech_may_have_another_length(write, text, tmp_path):
    graph = """g (int64[1,T] input_ids) => (float[1,N] waveform) {
        p = Gather(pitches, input_ids)  a = Mul(p, steps)  s = Sin(a)  waveform = Reshape(s, row) }"""
    sounds = {"steps": np.arange(2048, dtype=np.float32) / 3, "row": np.int64([1, -1])}
    paths = write(graph, {"sampling_rate": 16000}, pitches=(30522, 1), **sounds)
    sounds["steps"] = np.arange(2304, dtype=np.float32) / 3
    slower = saved(parse(graph, pitches=weights(30522, 1, deviation=1), **sounds), tmp_path / "slower.onnx")
    _, ruined, slow = scores("speech", *paths, slower, *text)
    assert slow["length_change"] == pytest.approx(0.125, abs=0.01)
    assert 0 < slow["spectral_distance"] < ruined["spectral_distance"] / 4


def test_ctc_is_scored_on_its_words_and_keeps_its_vocabulary(write, tmp_path):
    (tmp_path / "sounds").mkdir()
    soundfile.write(tmp_path / "sounds" / "a.wav", np.random.default_rng(0).normal(0, 0.1, 3200), 16000)
    vocabulary = {"<pad>": 0, "|": 1, "A": 2, "B": 3}
    paths = write(
        "g (float[1,N] input_values) => (float[1,T,4] logits) { f = Reshape(input_values, s) logits = MatMul(f, w) }",
        {"pad_token_id": 0},
        {"vocab.json": vocabulary, "preprocessor_config.json": {"sampling_rate": 16000}},
        s=np.int64([1, -1, 32]),
        w=(32, 4),
    )
    (tmp_path / "model" / "tokenizer.json").unlink()
    copy, ruined = scores("written", *paths, "--audio", tmp_path / "sounds")
    assert (copy["word_error_rate"], copy["same_top"]) == (0, 1)
    assert (ruined["word_error_rate"] > 0.5, ruined["same_top"] < 0.4) == (True, True)
    assert set(ruined["most_moved"][0]["before"]) == set("AB ")
    tierscope("export", tmp_path / "model", "--preset", "q8", "-o", tmp_path / "out")
    assert json.loads((tmp_path / "out" / "vocab.json").read_bytes()) == vocabulary


def test_a_translation_is_compared_whole(real, text, tmp_path):
    folder = write_seq2seq(tmp_path / "t5", real / "minilm")
    tierscope("export", folder, "--set", "*=ternary", "-o", tmp_path / "ruined")
    copy, ruined = scores("written", folder, folder, tmp_path / "ruined", *text)
    assert (copy["samples"], copy["same_output"], copy["word_error_rate"]) == (len(LINES), 1, 0)
    assert copy["tokens"] > 40 * len(LINES)
    assert (ruined["same_output"] < 0.3, ruined["word_error_rate"] > 0.5) == (True, True)


def test_a_tokenizer_in_a_parent_folder_is_not_taken_for_the_models(write, text, tmp_path):
    source = write(ENCODER, {}, words=(30522, 16))[0]
    source.parent.rename(tmp_path / "model" / "other")
    moved = tmp_path / "model" / "other" / "model.onnx"
    assert "no tokenizer.json beside it" in refusal("eval", moved, moved, *text)


def test_a_loss_is_a_gate(write, text):
    paths = write(ENCODER, {}, words=(30522, 16))
    assert tierscope("eval", *paths[:2], *text, "--max-loss", "0,01")["results"][0]["meets_max_loss"]
    gated = run(CLI, "eval", *paths, *text, "--max-loss", 0.01, "--json", check=False)
    assert (gated.returncode, [each["meets_max_loss"] for each in json.loads(gated.stdout)["results"]]) == (3, [1, 0])
    assert f"Beyond --max-loss: {paths[2]}." in gated.stderr
    assert "a number above 0" in refusal("eval", *paths, "--max-loss", "5%", status=2)
