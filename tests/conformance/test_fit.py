"""--fit, sensitivity files, and plans that move between models."""

import itertools
import json
import re

import numpy as np
import pytest
from checks import by_id, export_as_previewed, refusal, tiers_of
from gguf_models import weights, write, write_llama
from test_importance import importance, write_legacy

from support.programs import ROOT, tierscope


def smallest(model, *options):
    return int(re.search(r"takes (\d+) bytes", refusal("plan", model, "--fit", 1, *options))[1])


@pytest.fixture(params=["gguf", "aligned", "onnx folder"])
def model(request, tmp_path, real):
    if request.param == "onnx folder":
        return real / "minilm"
    if request.param == "gguf":
        return write_llama(tmp_path / "model.gguf", layers=3)
    tensors = {f"t{number}.weight": weights(10 + 7 * number, 256) for number in range(12)}
    return write(tmp_path / "model.gguf", tensors, lambda writer: writer.add_custom_alignment(4096))


def test_a_fit_is_never_a_byte_over_and_more_room_never_hurts(model):
    least, most = smallest(model), tierscope("plan", model, "--fit", "9bpw")["download"]
    assert str(least) in refusal("plan", model, "--fit", least - 1)
    damages = []
    for budget in [least, *sorted(np.random.default_rng(0).integers(least, most, 10).tolist())]:
        report = tierscope("plan", model, "--fit", budget)
        # Sizes come in steps of the alignment.
        assert min(0.95 * budget, budget - 4096) < report["download"] <= budget
        assert not re.search("ternary|TQ|Q1_0|fp4", " ".join(tiers_of(report).values()), re.IGNORECASE)
        damages.append(report["predicted_damage"])
    assert damages[-1] < damages[0] / 10
    assert all(later <= earlier * 1.01 for earlier, later in itertools.pairwise(damages))
    assert any("priors" in note for note in report["notes"])


def test_a_tied_weight_is_fitted_as_one(real):
    """Its transposed copy is no tensor of its own, so the two cannot part, and the head's role protects it."""
    report = tierscope("plan", real / "smollm2-onnx", "--fit", "110MB")
    large = [tensor for tensor in report["tensors"] if tensor["bytes"] > 5e6]
    assert [tensor["tier"] for tensor in large] == ["q8"]
    assert 109e6 < report["download"] <= 110e6


def write_sensitivities(path, sensitivities):
    probes = {name: {"probes": [{"tier": "Q4_K", "error": 1, "damage": each}]} for name, each in sensitivities.items()}
    path.write_text(json.dumps({"format": "tierscope-sensitivity", "version": 1, "tensors": probes}))
    return path


def test_a_fit_is_the_best_of_every_mix(tmp_path):
    random, tiers = np.random.default_rng(3), ["Q8_0", "Q6_K", "Q4_K", "Q3_K", "Q2_K"]
    tensors = {f"t{number}.weight": weights(rows, 256) for number, rows in enumerate([400, 16, 32, 48, 64, 80])}
    sensitivities = {name: float(random.lognormal(0, 2)) for name in tensors}
    source, file = write(tmp_path / "model.gguf", tensors), write_sensitivities(tmp_path / "s.json", sensitivities)
    cells = by_id(tierscope("inspect", source, "--exact", "--tiers", ",".join(tiers)))
    options = [
        [(cell["bytes"], sensitivities[name] * cell["relative_error"] ** 2) for cell in cells[name]["tiers"].values()]
        for name in tensors
    ]
    totals = np.array(list(itertools.product(*options))).sum(axis=1)
    allowed = ["--allow", ",".join(tiers), "--sensitivity", file]
    overhead = smallest(source, *allowed) - totals[:, 0].min()
    for room in np.linspace(totals[:, 0].min(), totals[:, 0].max(), 12):
        report = tierscope("plan", source, "--fit", int(room + overhead), *allowed)
        assert report["predicted_damage"] == pytest.approx(totals[totals[:, 0] <= room, 1].min(), rel=0.01)


def test_pins_and_allowed_tiers_are_honoured(tmp_path):
    source = write_llama(tmp_path / "model.gguf", width=288)
    mix = ["--preset", "Q8_0", "--set", "blk.0.attn_q*=F16", "--set", "blk.1.ffn_down*=ternary"]
    report = export_as_previewed(source, tmp_path / "out.gguf", *mix, "--fit", "6bpw", "--allow", "q4_0,Q8_0")
    tiers = tiers_of(report)
    assert (tiers.pop("blk.0.attn_q.weight"), tiers.pop("blk.1.ffn_down.weight")) == ("F16", "ternary")
    assert set(tiers.values()) == {"Q4_0", "Q8_0", "F32"}
    assert report["bytes"] <= sum(tensor["weights"] for tensor in tierscope("inspect", source)["tensors"]) * 6 / 8
    skipped = tierscope("plan", source, "--fit", "1GB", "--allow", "Q4_K")["skipped"]
    assert "none of the allowed tiers" in by_id({"tensors": skipped})["blk.0.attn_q.weight"]["why"]
    assert not tierscope("export", source, "--fit", "1GB")["written"]


@pytest.mark.parametrize(("size", "count"), [("4.35kB", 4350), ("2 KiB", 2048), ("0.001MB", 1000), ("77", 77)])
def test_sizes_are_read_exactly(tmp_path, size, count):
    assert f"no mix fits {count} bytes" in refusal("plan", write_llama(tmp_path / "model.gguf"), "--fit", size)


@pytest.mark.parametrize("size", ["0", "nan", "inf", "MB", "3 parsecs", "1e30"])
def test_a_size_that_is_none_is_bad_usage(tmp_path, size):
    assert "takes a size such as" in refusal("plan", write_llama(tmp_path / "model.gguf"), "--fit", size, status=2)


def test_the_first_sensitivity_format_still_opens(real):
    sample = ROOT / "tests" / "samples" / "sensitivity-v1.json"
    report = tierscope("inspect", real / "gpt2-F16.gguf", "--tiers", "Q8_0,Q6_K,Q5_K,Q4_K", "--sensitivity", sample)

    def sensitivity(name, tier):
        cell = by_id(report)[name]["tiers"][tier]
        return cell["predicted_damage"] / cell["relative_error"] ** 2

    assert sensitivity("blk.0.ffn_up.weight", "Q8_0") == pytest.approx(0.5)
    assert [sensitivity("token_embd.weight", tier) for tier in ("Q8_0", "Q6_K", "Q4_K")] == pytest.approx(
        [100, 100, 200]
    )
    assert 130 < sensitivity("token_embd.weight", "Q5_K") < 155
    assert sensitivity("blk.3.ffn_up.weight", "Q4_K") > 0
    assert any("gpt2.imatrix" in note for note in report["notes"])


def test_a_wrong_sensitivity_file_is_refused_with_the_cause(tmp_path, minilm):
    source, file = write_llama(tmp_path / "model.gguf"), tmp_path / "s.json"

    def message(model=source):
        return refusal("plan", model, "--fit", "1GB", "--sensitivity", file)

    write_sensitivities(file, {"other.weight": 1})
    assert "none of this file's tensors" in message()
    write_sensitivities(file, {"output.weight": -1})
    assert 'tensor output.weight needs an "error" and a "damage" above zero' in message()
    file.write_text(file.read_text().replace('"version": 1', '"version": 99'))
    assert "format version 99" in message()
    file.write_bytes((ROOT / "tests" / "samples" / "sensitivity-v1.json").read_bytes())
    assert "for the format gguf" in message(minilm)


def test_a_plan_remembers_its_sensitivities(tmp_path):
    source, plan = write_llama(tmp_path / "model.gguf"), tmp_path / "plan.json"
    file = write_sensitivities(tmp_path / "s.json", {"blk.0.attn_k.weight": 1e6, "blk.1.attn_k.weight": 1e-6})
    first = tierscope("plan", source, "--fit", "5bpw", "--sensitivity", file, "-o", plan)
    assert (tiers_of(first)["blk.0.attn_k.weight"], tiers_of(first)["blk.1.attn_k.weight"]) == ("F16", "IQ1_M")
    assert tierscope("plan", source, "--plan", plan, "--fit", "5bpw")["tensors"] == first["tensors"]


def test_a_plan_moves_to_a_model_of_another_depth_and_says_what_did_not_match(tmp_path):
    shallow, deep = write_llama(tmp_path / "shallow.gguf", layers=1), write_llama(tmp_path / "deep.gguf", tied=True)
    tierscope("plan", shallow, "--preset", "Q6_K", "--set", "*attn_q*=Q3_K", "-o", tmp_path / "plan.json")
    report = tierscope("plan", deep, "--plan", tmp_path / "plan.json")
    why = {skip["id"]: skip["why"] for skip in report["skipped"]}
    assert why.pop("output.weight") == "is in the plan but not in the model"
    assert len(why) == 6
    assert all(name.startswith("blk.1.") and "not in the plan" in reason for name, reason in why.items())
    assert [tiers_of(report)[f"blk.{layer}.attn_q.weight"] for layer in (0, 1)] == ["Q3_K", "Q6_K"]


def test_a_plans_importance_matrix_follows_it_only_where_it_fits(tmp_path):
    own, twin = (write_llama(tmp_path / f"{name}.gguf") for name in ("own", "twin"))
    matrix, plan = write_legacy(tmp_path / "matrix", {"blk.0.attn_q.weight": importance(256)}), tmp_path / "plan.json"
    tierscope("plan", own, "--imatrix", matrix, "-o", plan)
    assert "made for own.gguf" in tierscope("plan", twin, "--plan", plan)["notes"][0]
    wider = write_llama(tmp_path / "wider.gguf", width=512)
    assert "importance matrix is not in use" in tierscope("plan", wider, "--plan", plan)["notes"][0]
