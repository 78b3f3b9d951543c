"""eval and measure on ONNX models, against figures worked out here with ONNX Runtime."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from checks import refusal
from letter_scores import QUESTIONS, check_answer_scores, prompts_of
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer

from support.programs import CLI, run, tierscope

pytestmark = pytest.mark.usefixtures("this_python")


def write_graph(path, nodes, inputs, outputs, weights):
    initializers = [numpy_helper.from_array(values, name) for name, values in weights.items()]
    graph = helper.make_graph(nodes, "graph", inputs, outputs, initializers)
    path.parent.mkdir(exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def floats(name, *shape):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


@pytest.fixture
def network(tmp_path):
    """The output is 100 times as sensitive to `loud` as to `quiet`, and does not depend on `idle`."""
    random = np.random.default_rng(1)
    weights = {name: random.normal(size=(64, 96)).astype(np.float32) for name in ("loud", "quiet", "idle")}
    nodes = [helper.make_node("MatMul", ["x", name], [f"{name}_out"]) for name in weights]
    nodes += [
        helper.make_node("Mul", ["quiet_out", "gain"], ["scaled"]),
        helper.make_node("Add", ["loud_out", "scaled"], ["y"]),
    ]
    (tmp_path / "inputs").mkdir()
    for number in range(3):
        np.save(tmp_path / "inputs" / f"{number}.npy", random.normal(size=(20, 64)))
    weights["gain"] = np.array(0.1, np.float32)
    return write_graph(tmp_path / "net" / "model.onnx", nodes, [floats("x", "n", 64)], [floats("y", "n", 96)], weights)


def noise_of(source, other, folder):
    sessions = [onnxruntime.InferenceSession(path) for path in (source, other)]
    ratios = []
    for path in sorted(folder.glob("*.npy")):
        theirs, ours = (
            each.run(None, {"x": np.load(path).astype(np.float32)})[0].astype(np.float64) for each in sessions
        )
        ratios.append(np.sum((ours - theirs) ** 2) / np.sum(theirs**2))
    return np.array(ratios)


def test_snr_on_npy_inputs(network, tmp_path):
    tierscope("export", network, "--preset", "q4", "-o", tmp_path / "q4.onnx")
    [result] = tierscope("eval", network, tmp_path / "q4.onnx", "--inputs", tmp_path / "inputs")["results"]
    ratios = noise_of(network, tmp_path / "q4.onnx", tmp_path / "inputs")
    assert result["snr_db"] == pytest.approx(-10 * np.log10(ratios.mean()), abs=1e-3)
    assert result["worst_snr_db"] == pytest.approx(-10 * np.log10(ratios.max()), abs=1e-3)


def test_sensitivities_find_the_tensor_that_matters(network, tmp_path):
    output = tmp_path / "measured.json"
    measured = tierscope("measure", network, "--inputs", tmp_path / "inputs", "--thorough", "-o", output)["tensors"]
    assert measured.keys() == {"loud", "quiet"}
    assert measured["loud"]["probes"][0]["damage"] / measured["quiet"]["probes"][0]["damage"] == pytest.approx(
        100, rel=0.2
    )
    tierscope("export", network, "--set", "loud=q4", "-o", tmp_path / "one.onnx")
    alone = noise_of(network, tmp_path / "one.onnx", tmp_path / "inputs").mean()
    assert measured["loud"]["probes"][0]["damage"] == pytest.approx(alone, rel=1e-3)
    budget = tierscope("plan", network, "--preset", "q4", "--set", "quiet=q8")["bytes"] + 300
    fitted = tierscope(
        "plan", network, "--set", "idle=q4", "--fit", budget, "--allow", "q4,q8", "--sensitivity", output
    )
    assert [tensor["tier"] for tensor in fitted["tensors"] if tensor["id"] in measured] == ["q8", "q4"]


def test_a_tied_weight_is_patched_wherever_it_is_used(tmp_path):
    table = np.random.default_rng(2).normal(size=(200, 64)).astype(np.float32)
    nodes = [
        helper.make_node("Gather", ["table", "ids"], ["rows"]),
        helper.make_node("MatMul", ["rows", "head"], ["y"]),
    ]
    ids = helper.make_tensor_value_info("ids", TensorProto.INT64, ["n"])
    source = write_graph(
        tmp_path / "tied" / "model.onnx", nodes, [ids], [floats("y", "n", 200)], {"table": table, "head": table.T}
    )
    np.save(source.parent / "ids.npy", np.arange(50))
    [entry] = tierscope("measure", source, "--inputs", source.parent, "--thorough", "-o", tmp_path / "s.json")[
        "tensors"
    ].values()
    assert len(entry["probes"]) == 3
    for probe in entry["probes"]:
        tierscope("plan", source, "--set", f"table={probe['tier']}", "-o", tmp_path / "plan.json")
        [result] = tierscope("eval", source, tmp_path / "plan.json", "--inputs", source.parent)["results"]
        # ONNX Runtime may also round the activations of an 8-bit product.
        assert probe["damage"] == pytest.approx(
            10 ** (-result["snr_db"] / 10), rel=0.5 if probe["tier"] == "q8" else 0.01
        )


def test_bad_inputs_name_the_file_and_the_cause(network, tmp_path):
    def message():
        return refusal("eval", network, network, "--inputs", tmp_path / "inputs")

    assert "no tokenizer.json" in refusal("eval", network, network)
    assert "holds no .npy files" in refusal("eval", network, network, "--inputs", network.parent)
    np.save(tmp_path / "inputs" / "0.npy", np.zeros((2, 3)))
    assert "0.npy has [2, 3]" in message()
    np.save(tmp_path / "inputs" / "0.npy", np.array([{}], object))
    assert "cannot be read from" in message()
    np.save(tmp_path / "inputs" / "0.npy", np.full((2, 64), np.nan))
    assert "NaN or infinity" in message()


def test_one_failing_plan_is_named_and_the_others_are_still_scored(network, tmp_path):
    np.save(tmp_path / "inputs" / "0.npy", np.full((2, 64), 1e30))
    plans = [tmp_path / f"{preset}.json" for preset in ("q4f16", "q8")]
    for plan in plans:
        tierscope("plan", network, "--preset", plan.stem, "-o", plan)
    result = run(CLI, "eval", network, *plans, "--inputs", tmp_path / "inputs", "--json", check=False)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{plans[0]}: its outputs hold NaN or infinity")
    assert [each["name"] for each in json.loads(result.stdout)["results"]] == [str(plans[1])]


def test_setup_makes_the_environment_that_was_missing(network, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "python3").symlink_to(Path(sys.executable).resolve())
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:/usr/bin:/bin")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("TIERSCOPE_PYTHON")
    command = ["eval", network, network, "--inputs", tmp_path / "inputs"]
    assert "tierscope-cli setup" in refusal(*command)
    both = run(CLI, "setup", check=False, env=os.environ | {"PATH": str(tmp_path / "bin")})
    assert (both.returncode, "Building llama.cpp needs" in both.stderr) == (1, True)
    assert Path(tierscope("setup", "--for", "onnx")["path"]).is_relative_to(tmp_path / "data")
    assert tierscope(*command)["results"][0]["outputs"] == 3


def test_a_python_that_crashes_is_a_message(network, tmp_path, monkeypatch):
    (tmp_path / "python").write_text("#!/bin/sh\necho '{}'\nread -r job\nkill -ABRT $$\n")
    (tmp_path / "python").chmod(0o755)
    monkeypatch.setenv("TIERSCOPE_PYTHON", str(tmp_path / "python"))
    assert "python crashed (aborted)" in refusal("eval", network, network, "--inputs", tmp_path / "inputs")


def test_fitted_minilm_beats_uniform_tiers_of_its_size(minilm, real, tmp_path):
    measured, plans = tmp_path / "measured.json", [tmp_path / f"{name}.json" for name in ("q4", "q8", "fitted")]
    tierscope("measure", minilm, "--text", real / "calibration.txt", "--context", 128, "--threads", 1, "-o", measured)
    small, large = (tierscope("plan", minilm, "--preset", plan.stem, "-o", plan)["bytes"] for plan in plans[:2])
    tierscope("plan", minilm, "--fit", (small + large) // 2, "--sensitivity", measured, "-o", plans[2])
    results = tierscope("eval", minilm, *plans, "--text", real / "held-out.txt", "--chunks", 1, "--threads", 1)[
        "results"
    ]
    sizes, errors = [each["bytes"] for each in results], [1 - each["cosine"] for each in results]
    assert 0.95 < results[0]["cosine"] < 0.99
    # Error falls exponentially with bits, so the fair line is the logarithm's, which is the lower one.
    assert errors[2] < np.exp(np.interp(sizes[2], sizes[:2], np.log(errors[:2])))


class Decoder:
    def __init__(self, folder):
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

    def tokens(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    @staticmethod
    def logits(path, sequences):
        session, results = onnxruntime.InferenceSession(path), []
        for tokens in sequences:
            given = {"input_ids": [tokens], "attention_mask": [[1] * len(tokens)], "position_ids": [range(len(tokens))]}
            feeds = {
                each.name: np.array(given[each.name]) if each.name in given else np.zeros((1, 3, 0, 64), np.float32)
                for each in session.get_inputs()
            }
            results.append(session.run(["logits"], feeds)[0][0].astype(np.float64))
        return results


@pytest.fixture(scope="module")
def smollm2(real, tmp_path_factory):
    source, output = real / "smollm2-onnx" / "onnx" / "model.onnx", tmp_path_factory.mktemp("q4") / "q4.onnx"
    tierscope("export", source, "--preset", "q4", "-o", output, "--no-cache")
    yield source, output, Decoder(real / "smollm2-onnx")
    output.unlink()


def test_text_scores_of_a_decoder(smollm2, real):
    source, output, decoder = smollm2
    text = real / "held-out.txt"
    [result] = tierscope("eval", source, output, "--text", text, "--context", 48, "--chunks", 1)["results"]
    tokens = decoder.tokens(text.read_text(encoding="utf-8"))[:48]
    theirs, ours = (decoder.logits(path, [tokens])[0][24:-1] for path in (source, output))
    theirs, ours = (each - np.log(np.exp(each).sum(axis=1, keepdims=True)) for each in (theirs, ours))
    each_token = (np.exp(theirs) * (theirs - ours)).sum(axis=1)
    assert result["kl_divergence"] == pytest.approx(each_token.mean(), rel=1e-3)
    assert result["kl_error"] == pytest.approx(each_token.std(ddof=1) / np.sqrt(23), rel=1e-3)
    assert result["kl_p99"] == pytest.approx(np.percentile(each_token, 99), rel=1e-3)
    assert result["same_top"] == pytest.approx(np.mean(theirs.argmax(axis=1) == ours.argmax(axis=1)))
    assert result["perplexity"] == pytest.approx(np.exp(-ours[range(23), tokens[25:]].mean()), rel=1e-3)


def test_answers_of_a_decoder_and_of_its_pruned_head(smollm2, tmp_path):
    source, output, decoder = smollm2
    questions, folder = tmp_path / "questions.json", tmp_path / "pruned"
    questions.write_text(json.dumps([*QUESTIONS, QUESTIONS[0] | {"answer_id": None}]))
    letters = [decoder.tokens(" " + letter)[0] for letter in "ABC"]
    kept = [letters[2], letters[0], letters[1]]
    model = onnx.load(source)
    head = next(node for node in model.graph.node if "logits" in node.output).input[1]
    weight = next(each for each in model.graph.initializer if each.name == head)
    weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight)[:, kept], head))
    next(each for each in model.graph.output if each.name == "logits").type.tensor_type.shape.dim[2].dim_value = 3
    folder.mkdir()
    onnx.save(model, folder / "model.onnx")
    del model
    shutil.copy(source.parents[1] / "tokenizer.json", folder)
    (folder / "slot_map.json").write_text(json.dumps({"version": 1, "rows": 3, "keep": kept}))

    options = ["--questions", questions, "--instruction", "Pick one."]
    report = tierscope("eval", source, output, folder / "model.onnx", *options)
    prompts = [decoder.tokens(prompt) for prompt in prompts_of(QUESTIONS, "Pick one.")]
    before, after = ([each[-1, letters] for each in decoder.logits(path, prompts)] for path in (source, output))
    quantised, pruned = report["results"]
    assert (report["questions"], report["unlabelled"]) == (4, 1)
    check_answer_scores(report["baseline"], QUESTIONS, before, tolerance=1e-3)
    check_answer_scores(quantised, QUESTIONS, after, tolerance=1e-3)
    check_answer_scores(pruned, QUESTIONS, before, tolerance=1e-3)
    changed = [ours != theirs for ours, theirs in zip(quantised["predictions"], pruned["predictions"], strict=True)]
    assert (quantised["flipped"], pruned["flipped"]) == (sum(changed), 0)

    tierscope("export", folder / "model.onnx", "--preset", "q4", "-o", folder / "q4.onnx")
    os.remove(folder / "model.onnx")
    assert "head is pruned to 3 rows" in refusal("eval", folder / "q4.onnx", folder / "q4.onnx")
    (folder / "slot_map.json").unlink()
    assert "no slot_map.json" in refusal("eval", folder / "q4.onnx", folder / "q4.onnx", *options)
