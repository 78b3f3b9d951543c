"""The packages for Linux, in systems with no compiler, conda, Python or network."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from bare_system import BareSystem, check_main_job, check_window
from calibration_files import mean_squares

from support.programs import ROOT, run

PACKAGES = ROOT / "dist"
# What every desktop has
DESKTOP = ("fontconfig-config", "fonts-dejavu-core", "xkb-data", "libx11-data")


def newest(pattern):
    return max(PACKAGES.glob(pattern), key=os.path.getmtime)


def check_whole(system, program, real):
    assert not system.run("type -P cc c++ cmake micromamba python3 llama-perplexity || true")
    system.is_offline = True
    check_main_job(system, program, real)


def test_the_debian_package(real, display, tmp_path):
    system = BareSystem("bookworm", tmp_path)
    shutil.copy(newest("*.deb"), system.home / "package.deb")
    system.install("./package.deb")
    check_window(system, "tierscope --sample", display)
    check_whole(system, "tierscope-cli", real)
    assert "The ggml authors" in system.run("cat /usr/lib/tierscope/llama.cpp/licences/LICENSE")


@pytest.mark.parametrize("release", ["bullseye", "trixie"])
def test_the_archive_runs_from_any_folder(real, display, tmp_path, release):
    system = BareSystem(release, tmp_path)
    system.install(*DESKTOP)
    shutil.copy(newest("*.tar.gz"), system.home / "archive.tar.gz")
    system.run("mkdir 'мои программы' && tar -xf archive.tar.gz -C мои* && ln -s мои*/*/bin/* .")
    check_window(system, "./tierscope --sample", display)
    check_whole(system, "./tierscope-cli", real)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    shutil.unpack_archive(newest("*.tar.gz"), folder := tmp_path_factory.mktemp("archive"))
    return next(folder.iterdir())


def test_the_archive_needs_only_an_old_c_library_and_gives_the_same_bytes(unpacked):
    files = [*unpacked.glob("libexec/tierscope*"), *unpacked.rglob("*.so*"), *unpacked.glob("lib/*/*/llama-*")]
    headers = run("objdump", "-p", *files).stdout
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 28
    assert not re.search(r"R(UN)?PATH.*[ :]/", headers)
    lacking = set(re.findall(r"NEEDED\s+(\S+)", headers)) - {file.name for file in files}
    assert all(re.match(r"ld-|lib(c|m|dl|rt|pthread|resolv|util|vulkan)\.so", name) for name in lacking), lacking
    variables = os.environ | {"TIERSCOPE_OTHER": str(unpacked / "bin" / "tierscope-cli")}
    run(sys.executable, "-m", "pytest", Path(__file__).with_name("test_same_bytes.py"), env=variables)


def test_a_software_gpu_is_taken_only_when_named_and_calibrates_as_the_cpu_does(real, monkeypatch):
    run("dpkg-deb", "--extract", newest("*.deb"), ".")

    def tierscope(*words):
        return json.loads(run("usr/bin/tierscope-cli", *words, "--json").stdout)

    def calibrate(name):
        words = ["--chunks", 1, "--context", 32, "--no-cache", "-o", name]
        assert tierscope("calibrate", real / "smollm2-F16.gguf", *words)["feedback"]
        return mean_squares(name)

    monkeypatch.setenv("VK_ICD_FILENAMES", "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json")
    assert tierscope("devices")["devices"] == []
    on_cpu = calibrate("cpu.calibration")
    monkeypatch.setenv("GGML_VK_VISIBLE_DEVICES", "0")
    assert ["llvmpipe" in device["description"] for device in tierscope("devices")["devices"]] == [True]
    on_gpu = calibrate("gpu.calibration")
    assert on_gpu.keys() == on_cpu.keys()
    errors = [np.linalg.norm(on_gpu[name] - on_cpu[name]) / np.linalg.norm(on_cpu[name]) for name in on_cpu]
    # None at all would mean that the CPU had done both.
    assert 0 < np.median(errors) < 0.02
    assert max(errors) < 0.1
