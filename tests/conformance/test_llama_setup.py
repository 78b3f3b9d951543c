"""Which llama.cpp runs models. tests/portability builds the real runtime, and installs the packages."""

import json
import os
import shutil
from pathlib import Path

import pytest
from gguf_models import write_llama

from support.programs import BIN, CLI, LLAMA, run, tierscope

IS_SLOW = "AVX2 = 1" not in run("llama-perplexity", "-m", "none", "-v", check=False).stderr


def stand_in(folder, name, script):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return folder


def listing(folder, device):
    return stand_in(folder, "llama-perplexity", f"echo '  {device}: A GPU (100 MiB, 50 MiB free)'")


def test_the_settings_come_first_then_the_package_then_what_setup_built_then_the_path(tmp_path, monkeypatch):
    (tmp_path / "package/bin").mkdir(parents=True)
    packaged = shutil.copy(CLI, tmp_path / "package/bin")

    def found():
        return json.loads(run(packaged, "devices", "--json").stdout)["devices"][0]["name"]

    monkeypatch.setenv("PATH", str(listing(tmp_path / "path", "Path0")))
    assert found() == "Path0"
    listing(Path(os.environ["XDG_DATA_HOME"], "tierscope/llama.cpp-1.0.0"), "Built0")
    assert found() == "Built0"
    runtime = listing(tmp_path / "package/lib/tierscope/llama.cpp", "Packaged0")
    stand_in(runtime, "tierscope-capture", "exit $#")
    assert found() == "Packaged0"
    report = json.loads(run(packaged, "setup", "--llama-cpp", listing(tmp_path / "own", "Own0"), "--json").stdout)
    assert found() == "Own0"
    # It has no headers.
    assert Path(report["capture"]).parent == runtime
    assert "Tierscope's own llama.cpp calibrates" in report["notes"][0]
    run(packaged, "setup", "--llama-cpp", "built-in")
    assert found() == "Packaged0"


def test_without_the_tools_to_build_it_they_are_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = run(CLI, "setup", "--for", "gguf", check=False)
    assert result.returncode == 1
    assert "CMake, make or Ninja and a C++ compiler" in result.stderr


def test_a_folder_without_llama_cpp_is_refused_and_not_kept(tmp_path):
    result = run(CLI, "setup", "--llama-cpp", tmp_path, check=False)
    assert (result.returncode, "holds no llama-perplexity" in result.stderr) == (1, True)
    assert not list(Path(os.environ["XDG_CONFIG_HOME"]).rglob("settings.json"))


def test_a_build_without_vector_instructions_is_replaced_or_else_named(tmp_path, monkeypatch):
    assert (run(BIN / "tierscope-capture", "--is-slow", check=False).returncode == 0) == IS_SLOW
    calibrating = run(
        CLI, "calibrate", write_llama(tmp_path / "m.gguf"), "--tokens", 64, "-o", tmp_path / "c", check=False
    )
    assert ("vector instructions" in calibrating.stderr) == IS_SLOW
    tools = stand_in(tmp_path / "tools", "cmake", "echo 'CMake Error: no network' >&2; exit 1")
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    assert ("no network" in run(CLI, "setup", "--for", "gguf", check=False).stderr) == IS_SLOW
    assert ["vector instructions" in note for note in tierscope("setup", "--llama-cpp", LLAMA)["notes"]] == [
        True
    ] * IS_SLOW


@pytest.mark.parametrize(
    ("folder", "given", "passed"),
    [
        ("work", "-ngl 99 -dev none", "-ngl 99 -dev none"),
        ("work", "--lora-scaled /a.gguf:2,b.gguf:0.5", "--lora-scaled /a.gguf:2,../work/b.gguf:0.5"),
        ("a,b", "--lora c.gguf", '--lora "../a,b/c.gguf"'),
        ("a,b", "--log-file new.log --prompt-cache new", "--log-file ../a,b/new.log --prompt-cache ../a,b/new"),
        ("work", "--newer-option there.txt", "--newer-option ../work/there.txt"),
    ],
)
def test_llama_cpp_runs_in_its_own_folder_since_it_loads_libraries_from_the_working_one(
    tmp_path, monkeypatch, folder, given, passed
):
    programs = stand_in(tmp_path / "bin", "llama-perplexity", 'echo "  GPU0: $(pwd) $* (100 MiB, 50 MiB free)"')
    monkeypatch.setenv("PATH", str(programs))
    (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / folder)
    for name in ("there.txt", "99", "none"):
        Path(name).touch()
    [device] = tierscope("devices", f"--llama-args={given}")["devices"]
    assert device["description"].startswith(f"{programs} ")
    assert f" {passed} " in device["description"]


def test_the_load_line_runs_where_llama_cpp_is_not_on_the_path(tmp_path, monkeypatch):
    model = write_llama(tmp_path / "m.gguf")
    stand_in(Path(os.environ["XDG_DATA_HOME"], "tierscope/llama.cpp-1.0.0"), "llama-completion", 'echo "ran $2"')
    assert tierscope("plan", model, "--preset", "Q8_0")["load"].startswith("llama-completion ")
    monkeypatch.setenv("PATH", "")
    line = tierscope("export", model, "--preset", "Q8_0", "-o", tmp_path / "out.gguf")["load"]
    assert run("/bin/sh", "-c", line).stdout == f"ran {tmp_path / 'out.gguf'}\n"
    run(CLI, "ladder", model, "--size", "Q4_K_M", "-o", tmp_path / "ladder")
    assert "    llama-completion " in (tmp_path / "ladder/README.md").read_text()
