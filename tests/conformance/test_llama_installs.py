"""The ways in which llama.cpp is installed and configured. The programs are mocks, which record how they were run."""

import os
from pathlib import Path

import pytest
from checks import refusal
from runnable_models import llama

from support.programs import CLI, run, tierscope

QUESTIONS = ["--questions", "built-in"]


@pytest.fixture
def model(tmp_path):
    return llama(tmp_path / "model.gguf")


def install(folder, monkeypatch, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        script = f'#!/bin/sh\necho "{name} $*" >"{folder}/words"\nexport -p >"{folder}/variables"\nexit 3\n'
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return folder


def test_one_program_with_subcommands(model, tmp_path, monkeypatch):
    folder = install(tmp_path / "bin", monkeypatch, "llama")
    for workload, start in (([], "llama perplexity -t "), (QUESTIONS, "llama serve -t ")):
        assert "exit code 3" in refusal("eval", model, model, *workload)
        assert (folder / "words").read_text().startswith(start)
    assert "llama-imatrix, which is no part of the one llama program" in refusal("imatrix", model, "-o", tmp_path / "m")
    assert tierscope("plan", model)["load"].startswith("llama completion -m ")
    install(folder, monkeypatch, "llama-perplexity", "llama-completion")
    refusal("eval", model, model)
    assert (folder / "words").read_text().startswith("llama-perplexity -t ")
    assert tierscope("plan", model)["load"].startswith("llama-completion -m ")


@pytest.mark.parametrize("workload", [[], QUESTIONS])
def test_only_variables_that_place_the_work_reach_a_run(model, tmp_path, monkeypatch, workload):
    folder = install(tmp_path / "bin", monkeypatch, "llama-perplexity", "llama-server")
    kept = ["LLAMA_ARG_N_GPU_LAYERS", "LLAMA_ARG_NO_HOST", "LLAMA_ARG_FIT_TARGET", "CUDA_VISIBLE_DEVICES"]
    withheld = ["LLAMA_ARG_CONNECT", "LLAMA_ARG_HF_REPO", "LLAMA_ARG_RPC", "LLAMA_ARG_CACHE_TYPE_K", "LLAMA_ARG_HOST"]
    withheld += ["LLAMA_ARG_N", "LLAMA_API_KEY", "LLAMA_MOE_RANDOM_ROUTING", "AIP_MODE"]
    for name in kept + withheld:
        monkeypatch.setenv(name, "1")
    assert "Not passing AIP_MODE, " in run(CLI, "measure", model, *workload, "-o", tmp_path / "s", check=False).stderr
    run(CLI, "eval", model, model, *workload, check=False)
    variables = (folder / "variables").read_text()
    assert [name for name in kept + withheld if f" {name}=" in variables] == kept
    assert "may not include --connect" in refusal("eval", model, model, "--llama-args=--connect", status=2)


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("; mine\r\nngl = 99\r\ntemp = 0.7\r\nport = 1\r\n[mine]\r\nconnect = 1\r\n", "", "exit code 3"),
        ("[*]\nngl = 99\nconnect = 0\n", "", 'config.ini: line 3 sets "connect"'),
        ("[mine]\nc = 1\n[default]\nLLAMA_ARG_HF_REPO=a/b\n", "", 'config.ini: line 4 sets "LLAMA_ARG_HF_REPO"'),
        ("cache-type-k = q4_0", "", 'config.ini: line 1 sets "cache-type-k"'),
        ("cache-type-k = q4_0", "--cache-type-k q4_0", "exit code 3"),
    ],
)
def test_a_config_file_that_would_change_a_run_stops_it(model, tmp_path, monkeypatch, text, arguments, cause):
    folder = install(tmp_path / "bin", monkeypatch, "llama-perplexity")
    config = Path(os.environ["XDG_CONFIG_HOME"]) / "llama.cpp" / "config.ini"
    config.parent.mkdir()
    config.write_text(text, newline="")
    assert cause in refusal("eval", model, model, *(["--llama-args=" + arguments] if arguments else []))
    assert (folder / "words").exists() == (cause == "exit code 3")
