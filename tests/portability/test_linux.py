"""Each way to get Tierscope on Linux, from the last commit and in a system that has nothing else."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from bare_system import BareSystem

from support.programs import run

ONE_ACTION = "export hf:HuggingFaceTB/SmolLM2-135M-Instruct --fit 100MB --calibrate --tokens 1024 -o small.gguf"
# What every desktop has
DESKTOP = ("fontconfig-config", "fonts-dejavu-core", "xkb-data", "libx11-data")


@pytest.fixture(scope="module")
def display():
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-screen", "0", "1366x768x24"], stdout=subprocess.PIPE) as server:
        yield f":{int(server.stdout.readline())}"
        server.terminate()


def check_one_action(system, program):
    system.run(f"{program} setup --for gguf")
    report = json.loads(system.run(f"{program} {ONE_ACTION} --json"))
    model = system.home / "small.gguf"
    assert 99e6 < model.stat().st_size == report["bytes"] <= 100e6
    said = run("llama-completion", "-m", model, "-p", "The capital of France is", "-n", 8, "--temp", 0, "-no-cnv")
    assert "Paris" in said.stdout


def check_window(system, program, display):
    """It has a model's name in its title only once it has opened that."""
    with system.start(f"DISPLAY={display} {program}") as window:
        try:
            search = ["xdotool", "search", "--sync", "--onlyvisible", "--name", "sample.*Tierscope"]
            assert run(*search, env=os.environ | {"DISPLAY": display}, timeout=60).stdout
            assert window.poll() is None
        finally:
            window.kill()


@pytest.fixture(scope="module")
def without_apt(tmp_path_factory):
    system = BareSystem("bullseye", tmp_path_factory.mktemp("without-apt"))
    for pattern in ("apt*", "dpkg*"):
        for program in system.folder.glob(f"usr/bin/{pattern}"):
            program.unlink()
    system.clone()
    assert "Q4_K" in system.run("tierscope/scripts/run")
    return system


def test_conda_forge_gives_the_whole_program_without_root(without_apt, display):
    check_window(without_apt, "tierscope/scripts/run", display)
    environment = "micromamba run --prefix ~/.cache/tierscope-dev/conda"
    check_one_action(without_apt, f"{environment} tierscope/build/conda/bin/tierscope-cli")


@pytest.fixture(scope="module")
def archive(without_apt):
    return without_apt.folder / without_apt.run("tierscope/scripts/archive").strip()[1:]


def test_the_archive_runs_from_any_folder_of_another_system(archive, display, tmp_path):
    system = BareSystem("trixie", tmp_path)
    system.install(*DESKTOP, "g++")
    shutil.copy(archive, system.home / "archive.tar.gz")
    system.run("mkdir 'мои программы' && tar -xf archive.tar.gz -C мои* && ln -s мои*/*/bin/* .")
    check_window(system, "./tierscope --sample", display)
    check_one_action(system, "./tierscope-cli")


def test_the_archive_needs_only_an_old_c_library_and_gives_the_same_bytes(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    [folder] = tmp_path.iterdir()
    files = [*folder.glob("libexec/tierscope*"), *folder.rglob("*.so*")]
    headers = run("objdump", "-p", *files).stdout
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 28
    lacking = set(re.findall(r"NEEDED\s+(\S+)", headers)) - {file.name for file in files}
    assert all(re.match(r"ld-|lib(c|m|dl|rt|pthread|resolv|util)\.so", name) for name in lacking), lacking
    variables = os.environ | {"TIERSCOPE_OTHER": str(folder / "bin" / "tierscope-cli")}
    run(sys.executable, "-m", "pytest", Path(__file__).with_name("test_same_bytes.py"), env=variables)


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    system = BareSystem("bookworm", tmp_path_factory.mktemp("debian"), user=0)
    system.clone()
    assert "Q4_K" in system.run("tierscope/scripts/run")
    system.take_settings()
    return system


def test_a_clone_builds_on_a_new_debian_12(debian, display):
    check_window(debian, "tierscope/scripts/run", display)
    check_one_action(debian, "tierscope/build/bin/tierscope-cli")


def test_the_debian_package_works_where_nothing_was_built(debian, display, tmp_path):
    debian.install("dpkg-dev", "file")
    debian.run("cd tierscope && cpack --config build/CPackConfig.cmake -B build")
    system = BareSystem("bookworm", tmp_path)
    [package] = debian.home.glob("tierscope/build/*.deb")
    shutil.copy(package, system.home)
    system.install(f"./{package.name}", "g++")
    check_window(system, "tierscope --sample", display)
    check_one_action(system, "tierscope-cli")
