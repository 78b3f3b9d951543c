import struct

import numpy as np
import pytest
from checks import by_id, check_figures, export_as_previewed, refusal
from gguf_models import decoded, metadata, stored, weights, write

from support.programs import tierscope

DENSE, EXPERTS = "blk.0.attn_q.weight", "blk.0.ffn_up_exps.weight"


def importance(*shape):
    return np.exp(np.random.default_rng(shape).normal(0, 2, shape)).astype(np.float32)


def write_matrix(path, entries, counts=None):
    tensors = {}
    for name, values in entries.items():
        rows = np.atleast_2d(values)
        seen = np.array((counts or {}).get(name, [4] * len(rows)), np.float32).reshape(-1, 1)
        tensors |= {f"{name}.in_sum2": rows * seen, f"{name}.counts": seen}
    return write(path, tensors, lambda writer: writer.add_type("imatrix"))


def write_legacy(path, entries):
    data = struct.pack("<i", len(entries))
    for name, values in entries.items():
        data += (
            struct.pack("<i", len(name)) + name.encode() + struct.pack("<ii", 8, values.size) + (values * 8).tobytes()
        )
    path.write_bytes(data + struct.pack("<ii", 8, 4) + b"text")
    return path


@pytest.fixture
def model(tmp_path):
    return write(tmp_path / "model.gguf", {DENSE: weights(64, 512), EXPERTS: weights(3, 40, 256)})


@pytest.mark.parametrize("writer", [write_matrix, write_legacy])
def test_each_expert_is_steered_and_measured_by_its_own_row(model, tmp_path, writer):
    entries = {DENSE: importance(512), EXPERTS: importance(3, 256)}
    steering = ["--imatrix", writer(tmp_path / "any-name", entries)]
    plain = by_id(tierscope("inspect", model, "--exact"))
    cells = by_id(tierscope("inspect", model, "--exact", *steering))
    export_as_previewed(model, tmp_path / "steered.gguf", "--set", "*=Q4_K", *steering)
    export_as_previewed(model, tmp_path / "plain.gguf", "--set", "*=Q4_K")
    assert metadata(tmp_path / "steered.gguf")["quantize.imatrix.file"][1] == "any-name"
    for name, values in entries.items():
        original, steered, unsteered = (
            decoded(stored(tmp_path / f"{file}.gguf"), name) for file in ("model", "steered", "plain")
        )
        weight = values[..., None, :]
        errors = [np.sum(weight * (each - original) ** 2, (-2, -1)) for each in (steered, unsteered)]
        assert np.all(errors[0] < 0.7 * errors[1])
        cell = cells[name]["tiers"]["Q4_K"]
        check_figures(cell, original, steered, name)
        assert cell["weighted_error"] == pytest.approx(
            np.sqrt(errors[0].sum() / np.sum(weight * original**2)), rel=1e-5
        )
        assert "weighted_error" not in plain[name]["tiers"]["Q4_K"]


@pytest.mark.parametrize(
    ("entry", "note", "is_used"),
    [
        (None, "no entry", False),
        (importance(100), "the wrong width", False),
        (importance(2, 256), "the wrong width", False),
        (np.zeros(512, np.float32), "only zeros", False),
        (np.full(512, np.nan, np.float32), "NaN", False),
        (-importance(512), "negative", False),
        (importance(512) * (np.arange(512) > 300), "some zeros", True),
    ],
)
def test_faulty_entries_are_reported_and_give_no_nan(model, tmp_path, entry, note, is_used):
    entries = {EXPERTS: importance(3, 256)} | ({} if entry is None else {DENSE: entry})
    steering = ["--imatrix", write_matrix(tmp_path / "faulty", entries, {EXPERTS: [4, 0, 4]})]
    report = tierscope("inspect", model, *steering)
    assert any(note in line and DENSE in line for line in report["notes"])
    assert any("experts with no data" in line and EXPERTS in line for line in report["notes"])
    assert ("weighted_error" in by_id(report)[DENSE]["tiers"]["Q4_K"]) == is_used
    for tensor in report["tensors"]:
        for cell in tensor["tiers"].values():
            assert "mse" in cell or "unavailable" in cell
            assert None not in (cell.get("mse", 0), cell.get("weighted_error", 0))
        assert tensor["tiers"]["Q4_K"]["relative_error"] < 0.2


@pytest.mark.parametrize("row", [3, 100, 200, 400])
def test_a_grid_tiers_estimate_sees_the_one_weight_that_a_massive_input_meets(tmp_path, row):
    values = np.random.default_rng(0).normal(size=(512, 2048)).astype(np.float32)
    values[:, 300] *= 0.01
    values[row, 300] = 20
    model = write(tmp_path / "model.gguf", {DENSE: values})
    matrix = write_matrix(tmp_path / "massive", {DENSE: np.where(np.arange(2048) == 300, 1e6, 1).astype(np.float32)})
    estimate, exact = (
        by_id(tierscope("inspect", model, "--imatrix", matrix, "--tiers", "IQ3_S", *how))[DENSE]["tiers"]["IQ3_S"]
        for how in ([], ["--exact"])
    )
    assert not estimate["exact"]
    assert estimate["weighted_error"] == pytest.approx(exact["weighted_error"], rel=0.3)


def test_files_that_are_no_importance_matrix_are_refused(model, tmp_path):
    whole = write_legacy(tmp_path / "whole", {DENSE: importance(512)}).read_bytes()
    (tmp_path / "cut").write_bytes(whole[:500])
    (tmp_path / "prose").write_text("Call me Ishmael.")
    write_matrix(tmp_path / "other", {"v.weight": importance(8)})
    causes = {"cut": "truncated", "prose": "not an importance matrix", "model.gguf": "not an importance matrix"}
    for name, cause in (causes | {"other": "fits no tensor", "absent": "no such file"}).items():
        assert f"{name}: " in (line := refusal("inspect", model, "--imatrix", tmp_path / name))
        assert cause in line


def test_plan_keeps_its_importance_matrix(model, tmp_path):
    steering = ["--imatrix", write_matrix(tmp_path / "matrix", {DENSE: importance(512)})]
    tierscope("plan", model, *steering, "-o", tmp_path / "plan.json")
    tierscope("export", model, *steering, "-o", tmp_path / "direct")
    tierscope("export", model, "--plan", tmp_path / "plan.json", "-o", tmp_path / "planned")
    assert (tmp_path / "direct").read_bytes() == (tmp_path / "planned").read_bytes()
    assert "never written to" in refusal("export", model, *steering, "-o", tmp_path / "matrix", "--force")
