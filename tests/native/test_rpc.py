"""Calibrating and scoring a model that is spread over two RPC servers."""

import subprocess
import time
from pathlib import Path

import pytest
from calibration_files import mean_squares

from support.devices import rpc_server
from support.programs import CLI, tierscope

LENGTH = ["--context", 64, "--chunks", 6, "--threads", 1]


def over(*servers):
    return f"--llama-args=--rpc {','.join(server.address for server in servers)} -ngl 99"


def cpu_ticks(server):
    return int(Path(f"/proc/{server.process.pid}/stat").read_text().split()[13])


def killed_midway(words, server, ticks):
    """What the command says once the second of its two servers has worked for a while, and is gone."""
    with rpc_server() as doomed:
        command = [str(word) for word in (CLI, *words, over(server, doomed))]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            while cpu_ticks(doomed) < ticks:
                assert process.poll() is None
                time.sleep(0.01)
            doomed.process.kill()
            _, said = process.communicate(timeout=120)
    assert process.returncode == 1
    return said.splitlines()[-1]


def test_a_calibration_outlasts_a_server(real, server, tmp_path):
    words = ["calibrate", real / "smollm2-F16.gguf", "--context", 64, "--chunks", 30, "--threads", 1, "-o"]
    said = killed_midway([*words, tmp_path / "spread"], server, ticks=40)
    assert "RPC server" in said
    assert not (tmp_path / "spread").exists()
    with rpc_server() as another:
        report = tierscope(*words, tmp_path / "spread", over(server, another))
    assert "went on from where it was stopped" in " ".join(report["notes"])
    assert tierscope(*words, tmp_path / "local")["tokens"] == report["tokens"]
    spread, local = mean_squares(tmp_path / "spread"), mean_squares(tmp_path / "local")
    assert spread.keys() == local.keys()
    for name, squares in local.items():
        assert spread[name] == pytest.approx(squares, rel=0.03, abs=1e-6), name


def test_scores_are_those_of_one_machine_and_a_lost_server_is_named(real, server, tmp_path):
    source = real / "smollm2-F16.gguf"
    tierscope("export", source, "--preset", "Q4_0", "-o", tmp_path / "q.gguf")
    words = ["eval", source, tmp_path / "q.gguf", *LENGTH]
    assert "RPC server" in killed_midway(words, server, ticks=30)
    with rpc_server() as another:
        [spread] = tierscope(*words, over(server, another))["results"]
    [local] = tierscope(*words)["results"]
    assert spread["kl_divergence"] == pytest.approx(local["kl_divergence"], rel=0.1)


@pytest.mark.parametrize("command", ["calibrate", "eval"])
def test_a_server_that_is_not_there_is_named(real, tmp_path, command):
    with rpc_server() as gone:
        pass
    source = real / "smollm2-F16.gguf"
    words = [command, source, *(["-o", tmp_path / "c"] if command == "calibrate" else [source]), over(gone)]
    result = subprocess.run([CLI, *words], capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert gone.address in result.stderr


@pytest.mark.parametrize("layers", [12, 99])
def test_a_model_that_stays_on_a_device_is_patched_there(real, server, tmp_path, layers):
    """The host's weights are a mapping of the file, and the device's must be sent again."""
    words = ["measure", real / "smollm2-F16.gguf", "--context", 16, "--chunks", 1, "--threads", 1, "-o"]
    here = tierscope(*words, tmp_path / "here.json")
    there = tierscope(*words, tmp_path / "there.json", f"--llama-args=--rpc {server.address} -ngl {layers}")
    for name, entry in here["tensors"].items():
        damages = [[probe["damage"] for probe in each["probes"]] for each in (entry, there["tensors"][name])]
        assert damages[1] == pytest.approx(damages[0], rel=0.05), name
