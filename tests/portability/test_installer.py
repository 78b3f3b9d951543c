"""The packages for Windows, under Wine."""

import json
import os
import shutil
import time
from pathlib import Path

from test_packages import newest
from test_windows import ODD, windows_path

from support.programs import run

ENTRY = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Uninstall\Tierscope"


def registry(key):
    return run("wine", "reg", "query", key, "/s", check=False).stdout


def shortcuts():
    return list(Path(os.environ["WINEPREFIX"]).glob("drive_c/users/*/AppData/Roaming/**/Tierscope.lnk"))


def check_main_job(program, real, folder):
    folder.mkdir()
    source, output = shutil.copy(real / "smollm2-F16.gguf", folder / "исходная.gguf"), folder / "小 さい.gguf"
    words = [
        "--fit",
        "100MB",
        "--calibrate",
        "--tokens",
        1024,
        "--score",
        "--json",
        "--no-cache",
        "-o",
        windows_path(output),
    ]
    report = json.loads(run("wine", program, "export", windows_path(source), *words).stdout)
    assert not [note for note in report["notes"] if "helper" in note]
    assert 0 < report["scores"]["results"][0]["damage"] < 0.06
    assert report["scores"]["results"][0]["generated_tokens_per_second"] > 0
    assert f'& "{windows_path(program.parents[1])}\\lib\\tierscope\\llama.cpp\\llama-' in report["load"]
    loader = program.parents[1] / "lib/tierscope/llama.cpp/llama-completion.exe"
    said = run(
        "wine", loader, "-m", windows_path(output), "-p", "The capital of France is", "-n", 8, "--temp", 0, "-no-cnv"
    )
    assert "Paris" in said.stdout


def test_it_installs_for_the_user_works_and_leaves_only_the_users_files(real, tmp_path):
    installer, home = newest("*.exe"), tmp_path / "программы"
    assert b'level="asInvoker"' in installer.read_bytes()
    run("wine", installer, "/S", "/D=" + windows_path(home))
    assert len(shortcuts()) == 1
    assert "uninstall.exe" in registry(ENTRY)
    for extension in ("gguf", "onnx"):
        assert f"Tierscope.{extension}" in registry(rf"HKCU\Software\Classes\.{extension}\OpenWithProgids")
        assert 'tierscope.exe" "%1"' in registry(rf"HKCU\Software\Classes\Tierscope.{extension}")
    assert "(Windows GUI)" in run("x86_64-w64-mingw32-objdump", "-p", home / "bin/tierscope.exe").stdout
    check_main_job(home / "bin/tierscope-cli.exe", real, home / ODD)

    # It goes on in a copy of itself.
    run("wine", home / "uninstall.exe", "/S")
    deadline = time.monotonic() + 60
    while "Tierscope" in registry(ENTRY):
        assert time.monotonic() < deadline
    assert (os.listdir(home), shortcuts()) == ([ODD], [])
    assert "Tierscope" not in registry(r"HKCU\Software\Classes")


def test_the_zip_runs_from_any_folder(real, tmp_path):
    shutil.unpack_archive(newest("*.zip"), tmp_path / ODD)
    check_main_job(next(tmp_path.glob("*/*/bin/tierscope-cli.exe")), real, tmp_path / "models")
