"""The Windows command line under Wine, as its users would run it."""

import os
import pty
import re
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import gguf
import numpy as np
import pytest
from comparing import digests
from gguf_models import payloads, stored, weights, write_llama

from support.hub_server import Hub
from support.programs import BIN, run, tierscope

ODD = "мои модели 模型 é"
ACTOR = BIN.parent / "windows" / "bin" / "actor.exe"


def windows_path(path):
    return run("winepath", "--windows", path).stdout.strip()


def test_a_real_model_is_exported_and_replaced_in_a_folder_of_any_letters(other, real, tmp_path):
    folder = tmp_path / ODD
    folder.mkdir()
    source, output = shutil.copy(real / "smollm2-F16.gguf", folder / "исходная.gguf"), folder / "小 さい.gguf"
    output.write_text("earlier")
    report = other("export", windows_path(source), "-o", windows_path(output), "--force")
    assert report["files"][0]["path"] == windows_path(output)
    assert len(os.listdir(folder)) == 2
    tierscope("export", source, "-o", "here.gguf")
    assert output.read_bytes() == Path("here.gguf").read_bytes()
    said = run("llama-completion", "-m", output, "-p", "The capital of France is", "-n", 8, "--temp", 0, "-no-cnv")
    assert "Paris" in said.stdout


def test_files_over_4_gb_are_read_and_written(other, tmp_path):
    last = weights(256, 1024)
    writer = gguf.GGUFWriter("large.gguf", "llama")
    writer.add_tensor_info("token_embd.weight", (1 << 20, 1100), np.dtype(np.float32), 4400 << 20)
    for name in ("blk.0.ffn_up.weight", "blk.0.ffn_down.weight"):
        writer.add_tensor_info(name, last.shape, last.dtype, last.nbytes)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    with open("large.gguf", "r+b") as file:
        file.seek(writer.ggml_pad(file.seek(0, os.SEEK_END), 32) + (4400 << 20))
        file.write(last.tobytes() * 2)
    found = []
    for export in (other, tierscope):
        (tmp_path / "out").mkdir()
        export("export", "large.gguf", "--set", "*ffn_up*=Q4_K", "-o", "out/large.gguf")
        kept = stored("out/large.gguf")["blk.0.ffn_down.weight"]
        assert kept.data_offset > 1 << 32
        assert np.array_equal(kept.data, last)
        found.append(digests(tmp_path / "out"))
        shutil.rmtree(tmp_path / "out")
    assert found[0] == found[1]


def test_the_source_is_refused_as_output_in_another_letter_case(other_words):
    before = write_llama(Path("Model.gguf")).read_bytes()
    result = run(*other_words, "export", "Model.gguf", "-o", r".\MODEL.GGUF", "--force", check=False)
    assert (result.returncode, Path("Model.gguf").read_bytes()) == (1, before)
    assert "MODEL.GGUF" in result.stderr


class Console:
    """Wine draws a console on a terminal, from what the program writes in the console's encoding."""

    def __init__(self, *words):
        self.terminal, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = subprocess.Popen(["setsid", "--ctty", "--wait", *map(str, words)], **streams)
        os.close(theirs)
        self.drawn = b""

    def shown(self):
        return re.sub(r"\x1b\[[?\d;]*\w", "", self.drawn.decode(errors="replace"))

    def read_until(self, text):
        with suppress(OSError):
            while text not in self.shown():
                self.drawn += os.read(self.terminal, 4096)
        assert text in self.shown()


def test_the_console_shows_any_letters(other_words):
    console = Console(*other_words, "inspect", "модель-é.gguf")
    console.read_until("модель-é.gguf:")
    assert console.process.wait() == 1


def test_ctrl_c_cancels_and_leaves_the_earlier_file(other_words, real, tmp_path):
    Path("out.gguf").write_text("earlier")
    mix = ["--set", "*=IQ2_XS", "--threads", 1]
    console = Console(*other_words, "export", real / "gpt2-F16.gguf", *mix, "-o", "out.gguf", "--force")
    console.read_until("%")
    os.write(console.terminal, b"\x03")
    console.read_until("Cancelled.")
    assert console.process.wait() == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.gguf": "earlier"}


def test_what_a_killed_export_leaves_is_swept(other, other_words, real, tmp_path):
    words = [*other_words, "export", real / "gpt2-F16.gguf", "--set", "*=IQ2_XS", "-o", "out.gguf"]
    with subprocess.Popen(words) as process:
        while not any(path.stat().st_size for path in tmp_path.glob(".*.partial")):
            assert process.poll() is None
            time.sleep(0.1)
        process.kill()
    notes = other("export", real / "small-llama", "-o", "small.gguf")["notes"]
    assert "Removed 1 .partial file" in " ".join(notes)
    assert os.listdir(tmp_path) == ["small.gguf"]


def load_line_words(other, name):
    """What follows the program's name in the load line."""
    return other("export", write_llama(Path("model.gguf")), "-o", name)["load"].partition(" ")[2]


@pytest.mark.parametrize("name", [f"{ODD}.gguf", "it's (a&b) ^c; d,e!.gguf"])
def test_cmd_reads_the_load_line(other, name):
    Path("load.bat").write_text(f"@{windows_path(ACTOR)} words %LINE%\n")
    said = run("wine", "cmd", "/c", "load.bat", env=os.environ | {"LINE": load_line_words(other, name)}).stdout
    assert said == f"[-m][{name}][-p][Once upon a time][-n][64]"


@pytest.mark.parametrize("name", [f"{ODD}.gguf", "it's (a&b) ^c; d,e!.gguf", "$HOME `n “q” @{x}.gguf"])
def test_powershell_reads_the_load_line(other, name):
    Path("load.ps1").write_text(f"/usr/bin/printf '[%s]' {load_line_words(other, name)}\n", encoding="utf-8")
    assert run("pwsh", "-NoProfile", "-File", "load.ps1").stdout == f"[-m][{name}][-p][Once upon a time][-n][64]"


def test_a_model_on_the_hub_is_exported(other, tmp_path, monkeypatch):
    (tmp_path / "hub/me/tiny/sub").mkdir(parents=True)
    source, hub = write_llama(tmp_path / "hub/me/tiny/sub/tiny-F16.gguf"), Hub(tmp_path / "hub")
    monkeypatch.setenv("HF_ENDPOINT", hub.address)
    try:
        assert other("export", "hf:me/tiny/sub/tiny-F16.gguf", "-o", "there.gguf")["fetched_bytes"] > 0
    finally:
        hub.close()
    tierscope("export", source, "-o", "here.gguf")
    assert payloads("there.gguf") == payloads("here.gguf")


def test_the_cache_is_in_the_local_application_data(other):
    usual = run("wine", "cmd", "/c", "echo %LOCALAPPDATA%").stdout.strip()
    assert other("sample")["path"].startswith(usual + "\\tierscope\\cache\\")
