"""Fitting a GPU. The load logs are llama.cpp 1.0.0's, with an RPC server as the device."""

import json
import shutil

import pytest
import runnable_models as models
from checks import refusal, tiers_of
from device_memory import check_against_log, on_side
from gguf_models import write_llama

from support.devices import FOR_EXPERTS, PLACEMENTS, RECORD, write_case
from support.programs import CLI, ROOT, run, tierscope

LOGS = json.loads(RECORD.read_bytes())


@pytest.mark.parametrize("case", LOGS)
def test_the_device_holds_what_the_load_log_says(tmp_path, case):
    model = write_case(tmp_path, case)
    for flags, logged in LOGS[case].items():
        report = tierscope("plan", model, "--set", "token_embd.weight=F16", *flags.split())
        assert report["load"].endswith(" " + (PLACEMENTS | FOR_EXPERTS)[flags])
        check_against_log(report, logged, rounding=1)


@pytest.fixture
def mixture(tmp_path):
    return write_llama(tmp_path / "mixture.gguf", experts=4)


def bytes_of_experts(report):
    return sum(tensor["bytes"] for tensor in report["tensors"] if "_exps" in tensor["id"])


def test_a_budget_is_filled_and_what_the_cache_gives_up_goes_to_the_weights(mixture):
    placements = (["--context", 2048], ["--context", 2048, "--kv-cache", "Q8_0"], ["--context", 256])
    budget = on_side(tierscope("plan", mixture, "--preset", "Q3_K_S", *placements[0]), "device")
    reports = [tierscope("plan", mixture, "--fit-memory", budget, "--cpu-experts", 0, *each) for each in placements]
    for report in reports[:2]:
        assert 0.998 * budget < on_side(report, "device") <= budget
        assert tiers_of(report)["token_embd.weight"] == "Q8_0"
    assert reports[0]["bpw"] + 2 < reports[1]["bpw"] < reports[2]["bpw"]
    assert reports[1]["load"].endswith(" -ngl 999 -c 2048 -fa on -ctk q8_0 -ctv q8_0")


def test_experts_on_the_cpu_cost_the_card_nothing_and_a_download_bounds_them(mixture):
    placement = ["--context", 256, "--experts-on-cpu"]
    budget = on_side(tierscope("plan", mixture, "--preset", "Q5_K_S", *placement), "device")
    alone = tierscope("plan", mixture, "--fit-memory", budget, *placement)
    assert {"part": "routed experts", "bytes": bytes_of_experts(alone), "where": "host"} in alone["memory"]
    assert bytes_of_experts(alone) == 2 * 2 * 4 * 512 * 256 * 4.5 / 8
    for share in (0.6, 0.9, 1.5):
        download = round(share * alone["download"])
        both = tierscope("plan", mixture, "--fit-memory", budget, "--fit", download, *placement)
        assert on_side(both, "device") <= budget
        assert 0.95 * download < both["download"] <= download
        assert (both["predicted_damage"] < alone["predicted_damage"]) == (share > 1)
        assert both["load"].endswith("--cpu-moe --no-op-offload")


def test_a_plan_keeps_its_placement(mixture, tmp_path):
    made = tierscope("plan", mixture, "--fit-memory", "20", "MB", "--kv-cache", "q4_0", "-o", tmp_path / "plan.json")
    assert json.loads((tmp_path / "plan.json").read_bytes())["placement"]
    again = tierscope("plan", mixture, "--plan", tmp_path / "plan.json")
    assert (again["memory"], again["load"], again["tensors"]) == (made["memory"], made["load"], made["tensors"])
    assert (
        "-c 512 -fa on -ctk q4_0"
        in tierscope("plan", mixture, "--plan", tmp_path / "plan.json", "--context", 512)["load"]
    )


def test_the_stored_sample_opens_whole(mixture, tmp_path):
    sample = shutil.copy(ROOT / "tests" / "samples" / "plan-v3.json", tmp_path)
    report = tierscope("plan", mixture, "--plan", sample, "-o", tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text())["goal"] == {"kind": "memory", "bytes": 8_000_000_000}
    assert report["load"].endswith(" -ngl 999 -c 8192 -fa on -ctk q8_0 -ctv q8_0 --cpu-moe --no-op-offload")
    assert (report["preset"], report["notes"]) == ("Q5_K_M", [])


def test_what_cannot_be_placed_is_refused_with_the_way_out(mixture, tmp_path):
    message = refusal("plan", mixture, "--fit-memory", "1MB", "--cpu-experts", 0)
    assert "at 4096 tokens, so try a shorter context or a smaller KV cache type, or the experts on the CPU" in message
    latent = models.latent_attention(tmp_path / "latent.gguf")
    assert "heads of 112 do not divide into the blocks of 32" in refusal("plan", latent, "--kv-cache", "q8_0")
    assert "no experts" in tierscope("plan", latent, "--experts-on-cpu")["notes"][0]
    assert "--allow requires" in refusal("plan", mixture, "--allow", "Q4_K", status=2)
    assert "Memory on the GPU, at 4096 tokens: " in run(CLI, "plan", mixture).stdout


def test_a_fit_moves_as_few_experts_to_the_host_as_keep_the_usual_quality(mixture, tmp_path):
    usual = [tierscope("plan", mixture, "--context", 256, "--cpu-experts", layers) for layers in (0, 1, 2)]
    assert [on_side(each, "device") for each in usual] == sorted({on_side(each, "device") for each in usual})[::-1]
    first = sum(
        each["bytes"] for each in usual[1]["tensors"] if each["id"].startswith("blk.0.") and "_exps" in each["id"]
    )
    assert {"part": "routed experts", "bytes": first, "where": "host"} in usual[1]["memory"]
    for each, flags in zip(usual, ("on", "--n-cpu-moe 1 --no-op-offload", "--cpu-moe --no-op-offload"), strict=True):
        budget = ["--fit-memory", on_side(each, "device"), "--context", 256]
        # Each fit starts from the one before, and still chooses anew.
        earlier = ["--plan", tmp_path / "plan"] * (tmp_path / "plan").exists()
        report = tierscope("plan", mixture, *earlier, *budget, "-o", tmp_path / "plan")
        assert (report["load"].endswith(flags), on_side(report, "device") <= budget[1]) == (True, True)
        assert tierscope("plan", mixture, "--plan", tmp_path / "plan")["load"] == report["load"]
    budget = ["--fit-memory", round(0.9 * on_side(usual[0], "device")), "--context", 256]
    assert tierscope("plan", mixture, *budget, "--cpu-experts", 0)["load"].endswith("-fa on")
