"""calibrate and error feedback on ONNX models, against ONNX Runtime and NumPy."""

import json

import numpy as np
import pytest
from calibration_files import correlations, mean_squares
from checks import by_id, export_as_previewed, refusal
from gguf_models import weights
from onnx_models import parse, relative_errors, saved, session

from support.programs import tierscope

MIXING = np.random.default_rng(0).standard_normal((8, 64))


pytestmark = pytest.mark.usefixtures("this_python")


def related(rows, seed=1):
    """Inputs that mostly move together, as a real layer's do."""
    random = np.random.default_rng(seed)
    return np.float32(random.standard_normal((rows, 8)) @ MIXING + 0.7 * random.standard_normal((rows, 64)))


def calibrated(model, samples):
    for number, sample in enumerate(samples):
        (folder := model.parent / "inputs" / str(number)).mkdir(parents=True)
        for name, values in sample.items():
            np.save(folder / f"{name}.npy", values)
    tierscope("calibrate", model, "--inputs", model.parent / "inputs", "-o", model.parent / "c")
    return model.parent / "c"


@pytest.fixture
def product(tmp_path):
    graph = parse("g (float[N,64] x) => (float[N,96] y) { y = MatMul(x, w) }", w=weights(64, 96))
    return saved(graph, tmp_path / "model.onnx")


def test_the_file_keeps_how_inputs_move_together(product):
    inputs = related(2000)
    calibration = calibrated(product, [{"x": part} for part in np.split(inputs, 4)])
    products = inputs.T @ inputs / len(inputs)
    sizes = np.sqrt(np.diag(products))
    assert mean_squares(calibration)["w"][0] == pytest.approx(sizes**2, rel=1e-4)
    assert correlations(calibration, "w") == pytest.approx(products / np.outer(sizes, sizes), abs=0.02)


def test_every_tier_gains_on_fresh_inputs_and_the_output_error_says_how_much(product, tmp_path):
    calibration = calibrated(product, [{"x": related(4000)}])
    cells = by_id(tierscope("inspect", product, "--calibration", calibration, "--exact"))["w"]["tiers"]
    tiers = [tier for tier, cell in cells.items() if cell.get("bpw", 16) < 12]
    assert len(tiers) > 4
    for tier in tiers:
        errors = []
        for flag in ("--imatrix", "--calibration"):
            output = tmp_path / f"{tier}{flag}.onnx"
            export_as_previewed(product, output, "--set", f"w={tier}", flag, calibration)
            errors += relative_errors(product, output, {"x": related(1000, seed=2)})
        assert errors[1] < 0.75 * errors[0], tier
        assert 0.75 * errors[1] < cells[tier]["output_error"] < 2 * errors[1], tier


def test_inputs_are_found_in_every_kind_of_subgraph(tmp_path):
    graph = parse(
        """g (float[N,64] x, bool flag) => (float[N,64] a, float[N,64] b, float[N,64] c, float[N,64] d) {
            a = If(flag) <then_branch = yes () => (float[N,64] p) { p = MatMul(x, taken) },
                          else_branch = no () => (float[N,64] q) { twice = Add(x, x)  q = MatMul(twice, other) }>
            b = Loop(rounds, , x) <body = again (int64 i, bool go, float[N,64] s) => (bool more, float[N,64] t) {
                more = Identity(go)  t = MatMul(s, looped) }>
            c = Scan(x) <num_scan_inputs = 1, body = each (float[64] row) => (float[64] r) { r = MatMul(row, scanned) }>
            d = Gemm<transB = 1>(x, turned) }""",
        rounds=np.int64(2),
        **{
            name: weights(64, 64, seed=seed)
            for seed, name in enumerate(["taken", "other", "looped", "scanned", "turned"])
        },
    )
    first, second = related(50), related(70, seed=2)
    both = np.concatenate([first, second])
    samples = [{"x": first, "flag": np.array(True)}, {"x": second, "flag": np.array(False)}]
    found = mean_squares(calibrated(saved(graph, tmp_path / "model.onnx"), samples))
    looped = np.concatenate([both, both @ weights(64, 64, seed=2)])
    for name, rows in {"taken": first, "other": 2 * second, "looped": looped, "scanned": both, "turned": both}.items():
        assert found[name][0] == pytest.approx(np.mean(rows**2, 0), rel=1e-4), name


@pytest.mark.parametrize(
    "attributes", ["pads=[1,0,2,1], strides=[2,1]", 'auto_pad="SAME_LOWER", strides=[2,2]', "dilations=[2,1]"]
)
def test_a_convolution_reads_the_patches_that_the_runtime_does(attributes, tmp_path):
    def convolution(name, kernels):
        text = f"g (float[1,8,20,20] x) => (float[1,M,H,W] y) {{ y = Conv<{attributes}>(x, w) }}"
        return saved(parse(text, w=kernels), tmp_path / name)

    def picture(seed):
        return {"x": np.float32(np.random.default_rng(seed).standard_normal((1, 8, 20, 20)).cumsum(2).cumsum(3))}

    model = convolution("model.onnx", weights(48, 8, 3, 3))
    showing = session(convolution("patches.onnx", np.eye(72, dtype=np.float32).reshape(72, 8, 3, 3)))
    patches = np.concatenate([showing.run(None, picture(seed))[0].reshape(72, -1) for seed in range(12)], 1)
    calibration = calibrated(model, map(picture, range(12)))
    assert mean_squares(calibration)["w"][0] == pytest.approx(np.mean(patches**2, 1), rel=1e-4)
    for flag in ("--imatrix", "--calibration"):
        tierscope("export", model, "--set", "w=q8", flag, calibration, "-o", tmp_path / f"{flag}.onnx")
    plain, fed_back = (
        relative_errors(model, tmp_path / f"{flag}.onnx", picture(99)) for flag in ("--imatrix", "--calibration")
    )
    assert fed_back[0] < 0.75 * plain[0]


@pytest.mark.parametrize(
    ("inputs", "note"),
    [
        (np.ones((500, 64), np.float32), "hardly varied"),
        (related(3), "too few tokens"),
        (np.zeros((500, 64), np.float32), "only zeros"),
        (np.where(np.arange(500)[:, None] == 7, np.float32("nan"), related(500)), "NaN or huge values as inputs to w"),
    ],
)
def test_weak_inputs_give_a_sound_export_with_a_note(product, tmp_path, inputs, note):
    (tmp_path / "inputs").mkdir()
    np.save(tmp_path / "inputs" / "x.npy", inputs)
    report = tierscope(
        "export", product, "--set", "w=q4", "--calibrate", "--inputs", tmp_path / "inputs", "-o", tmp_path / "q.onnx"
    )
    assert note in " ".join(report["notes"])
    assert relative_errors(product, tmp_path / "q.onnx", {"x": np.eye(64, dtype=np.float32)})[0] < 0.13


def test_a_model_that_takes_no_text_says_what_it_needs(product, tmp_path):
    assert "--inputs" in refusal("calibrate", product, "-o", tmp_path / "c")


def test_minilm_keeps_its_embeddings_better(real, minilm, tmp_path):
    for name, options in {"plain": [], "calibrated": ["--calibrate", "--tokens", 6000]}.items():
        tierscope("plan", minilm, "--preset", "q4", *options, "-o", tmp_path / f"{name}.json")
    plans = [tmp_path / "plain.json", tmp_path / "calibrated.json"]
    plain, fed_back = tierscope("eval", minilm, *plans, "--text", real / "held-out.txt", "--chunks", 2)["results"]
    assert 1 - fed_back["cosine"] < 0.8 * (1 - plain["cosine"])


def test_a_decoder_takes_its_chat_template_and_calibrates_its_head(real, tmp_path):
    rows = tmp_path / "chat.jsonl"
    rows.write_text(json.dumps({"messages": [{"role": "system", "content": "Hello there"}]}))
    report = tierscope("calibrate", real / "smollm2-onnx", "--text", rows, "-o", tmp_path / "c")
    # <|im_start|>, system, a line break, two words, <|im_end|> and a line break.
    assert report["tokens"] == 7
    assert report["entries"] == 30 * 7 + 1
