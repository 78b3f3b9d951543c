import numpy as np
import pytest

from bench.estimates import deviations
from support.programs import tierscope


@pytest.mark.parametrize("model", ["minilm", "gpt2-F16.gguf", "smollm2-F16.gguf"])
def test_estimates_are_close_on_real_weights(real, model):
    found = np.array(deviations(real / model))
    assert len(found) > 200
    assert np.mean(found <= 0.05) >= 0.98
    assert found.max() <= 0.2


def test_cached_figures_are_used_only_for_the_same_options(minilm):
    def embedding(*options):
        return tierscope("inspect", minilm, "--tiers", "q4", *options)["tensors"][1]["tiers"]["q4"]

    assert not embedding()["exact"]
    exact = embedding("--exact")
    assert exact["exact"]
    assert embedding() == exact
    for options in (["--no-cache"], ["--block-size", 64], ["--compute", "fp16"]):
        assert not embedding(*options)["exact"]
