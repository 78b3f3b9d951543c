"""Assertions and small helpers that several modules share."""

import re
from pathlib import Path

import numpy as np
import pytest

from support.programs import CLI, run, tierscope


def by_id(report):
    return {tensor["id"]: tensor for tensor in report["tensors"]}


def tiers_of(report):
    return {tensor["id"]: tensor["tier"] for tensor in report["tensors"]}


def refusal(*words, status=1, **options):
    """The one line that a refused command prints."""
    result = run(CLI, *words, check=False, **options)
    assert result.returncode == status, result.stderr
    assert result.stdout == ""
    # A slow llama.cpp, such as conda-forge's, is named before the work starts.
    result.stderr = re.sub(r".*vector instructions.*\n", "", result.stderr)
    assert result.stderr.count("\n") == 1
    assert result.stderr.endswith(".\n")
    return result.stderr


def export_as_previewed(model, output, *mix):
    preview = tierscope("plan", model, *mix, "--output-name", output)
    assert not output.exists()
    report = tierscope("export", model, *mix, "-o", output)
    assert report["written"]
    assert preview["files"] == report["files"]
    assert preview["tensors"] == report["tensors"]
    assert [file["bytes"] for file in preview["files"]] == [
        Path(file["path"]).stat().st_size for file in preview["files"]
    ]
    assert preview["bytes"] == sum(file["bytes"] for file in preview["files"])
    return report


def random_tiers(inspected, seed):
    """For most tensors, a tier that the tensor can take. The gguf package lacks two, which tests/native runs."""
    random = np.random.default_rng(seed)
    offers = {
        tensor["id"]: [
            name
            for name, cell in tensor["tiers"].items()
            if "unavailable" not in cell and name not in ("Q2_0", "F8_E4M3")
        ]
        for tensor in inspected["tensors"]
    }
    return {
        name: str(random.choice(tiers)) for name, tiers in offers.items() if len(tiers) > 2 and random.random() < 0.9
    }


def check_figures(cell, original, decoded, name):
    error = decoded.astype(np.float64).reshape(original.shape) - original
    assert cell["exact"], name
    assert cell["mse"] == pytest.approx(np.mean(error**2), rel=1e-4, abs=0), name
    assert cell["max_error"] == pytest.approx(np.abs(error).max(), rel=1e-2, abs=0), name
    # ONNX Runtime's fused 8-bit kernel leaves rounding noise in place of zeros.
    noise = 1e-5 * np.abs(decoded).max() if 8 <= cell.get("bpw", 0) < 16 else 0
    assert cell["sparsity"] == pytest.approx(np.mean(np.abs(decoded) <= noise), abs=1e-9), name
