"""A publisher's ladder: its files, its scores against llama.cpp's, its README, and going on after a stop."""

import json
import os
import shutil
import signal
import subprocess
import time
from xml.etree import ElementTree

import pytest
from checks import refusal

from support.programs import CLI, ROOT, run, tierscope

SHORT = ["--tokens", 2048, "--threads", 1]
JOURNAL = ".tierscope-ladder.json"


@pytest.fixture
def model(real, tmp_path):
    tierscope("export", real / "small-llama", "--set", "*=F16", "-o", tmp_path / "small-F16.gguf")
    return tmp_path / "small-F16.gguf"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.gguf")}


def test_each_rung_is_the_best_mix_at_a_presets_size_and_loads_by_its_line(model, tmp_path):
    folder = tmp_path / "my ladder"
    rungs = tierscope("ladder", model, "--size", "q5_k_m", "--size", "Q2_K", "--size", "0,6 MB", *SHORT, "-o", folder)
    rungs = rungs["rungs"]
    assert [rung["name"] for rung in rungs] == ["Q2_K", "600.0kB", "Q5_K_M"]
    assert {"small-Q2_K.gguf", "small-Q5_K_M.gguf"} < set(contents(folder))
    preset = tierscope("plan", model, "--preset", "Q2_K", "--calibrate", *SHORT)["bytes"]
    assert 0.97 * preset < (folder / "small-Q2_K.gguf").stat().st_size <= preset
    tierscope("export", model, "--fit", "600kB", "--calibrate", *SHORT, "-o", tmp_path / "alone.gguf")
    assert (tmp_path / "alone.gguf").read_bytes() in contents(folder).values()

    divergences = [rung["scores"]["kl_divergence"] for rung in rungs]
    assert divergences == sorted(divergences, reverse=True)
    alone = tierscope("eval", model, folder / "small-Q2_K.gguf", "--chunks", 4, "--threads", 1)["results"][0]
    assert divergences[0] == pytest.approx(alone["kl_divergence"])

    readme = (folder / "README.md").read_text()
    assert str(tmp_path) not in readme + (folder / JOURNAL).read_text()
    assert "](ladder.svg)" in readme
    assert "](ladder-types.svg)" in readme
    types = [title.text for title in ElementTree.parse(folder / "ladder-types.svg").findall(".//{*}title")]
    assert len([each for each in types if each.startswith("blk.0.ffn_up.weight: ")]) == 3
    assert "error feedback" in readme
    assert len(ElementTree.parse(folder / "ladder.svg").findall(".//{*}circle")) == 3
    for rung in rungs:
        assert f"    {rung['load']}\n" in readme
        # llama-cli aborts on a random model's bytes.
        options = " -p Hello -n 2 -t 1 --single-turn --grammar 'root ::= [a-z]+'"
        run("sh", "-c", rung["load"] + options, cwd=folder, timeout=120)


def test_a_killed_ladder_goes_on_and_a_changed_request_does_not(model, tmp_path):
    sizes = ["--size", "Q2_K", "--size", "Q3_K_M", "--size", "Q4_K_M", *SHORT]
    folder = tmp_path / "stopped"
    with subprocess.Popen([str(word) for word in (CLI, "ladder", model, *sizes, "-o", folder)]) as process:
        while process.poll() is None and not (folder / "small-Q3_K_M.gguf").exists():
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    assert not (folder / "README.md").exists()
    first, _, last = tierscope("ladder", model, *sizes, "-o", folder)["rungs"]
    assert (first["kept"], last["kept"]) == (True, False)
    tierscope("ladder", model, *sizes, "-o", tmp_path / "whole")
    assert contents(folder) == contents(tmp_path / "whole")

    (folder / "small-Q2_K.gguf").write_bytes(b"mine")
    assert "has changed since the ladder wrote it" in refusal("ladder", model, *sizes, "-o", folder)
    rungs = tierscope("ladder", model, *sizes, "-o", folder, "--force")["rungs"]
    assert [rung["kept"] for rung in rungs] == [False, True, True]
    rungs = tierscope("ladder", model, *sizes, "--allow", "Q2_K,Q4_K", "-o", folder)["rungs"]
    assert not any(rung["kept"] for rung in rungs)


def test_other_peoples_files_are_not_replaced_unasked(model, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert "may be the source's model card" in refusal("ladder", model, "-o", tmp_path, "--force")
    assert "A ladder's size" in refusal("ladder", model, "--size", "Q4_KM", "-o", tmp_path / "new", status=2)
    words = ["ladder", model, "--size", "Q4_K_M", *SHORT, "-o", folder := tmp_path / "ladder"]
    tierscope(*words)
    with (folder / "README.md").open("a") as readme:
        readme.write("My own words.")
    assert "README.md: this file has changed" in refusal(*words)
    (folder / JOURNAL).write_text((folder / JOURNAL).read_text()[:100])
    assert "journal cannot be read" in refusal(*words)
    assert (folder / "README.md").read_text().endswith("My own words.")
    tierscope(*words, "--force")
    assert tierscope(*words)["rungs"][0]["kept"]
    assert (tmp_path / "README.md").read_text() == "mine"


def test_earlier_rungs_stay_in_the_readme_and_every_score_is_current(model, tmp_path):
    def ladder(*options):
        return tierscope("ladder", model, *options, *SHORT, "-o", tmp_path / "ladder")["rungs"]

    def listed():
        return json.loads((tmp_path / "ladder" / JOURNAL).read_text())["rungs"]

    [first] = ladder("--size", "Q2_K")
    [second] = ladder("--size", "Q4_K_M", "--baseline", "q8")
    assert (second["name"], list(listed())) == ("Q4_K_M", ["Q2_K", "Q4_K_M"])
    assert first["load"] in (tmp_path / "ladder" / "README.md").read_text()
    assert listed()["Q2_K"]["damage"] != first["scores"]["kl_divergence"]
    [again] = ladder("--size", "Q2_K")
    assert (again["kept"], again["scores"]) == (True, first["scores"])
    (tmp_path / "ladder" / "small-Q4_K_M.gguf").unlink()
    ladder("--size", "Q2_K")
    assert {file.name for file in (tmp_path / "ladder").iterdir()} == {
        JOURNAL,
        "README.md",
        "ladder-types.svg",
        "small-Q2_K.gguf",
    }


def lose_the_runtime(monkeypatch, folder):
    """The helper is linked to llama.cpp, and is found beside the program."""
    alone = shutil.copy(CLI, folder)
    for module in ("checks", "support.programs"):
        monkeypatch.setattr(f"{module}.CLI", alone)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("XDG_DATA_HOME", str(folder))


def test_without_a_runtime_it_is_written_unscored_but_not_over_better_files(model, tmp_path, monkeypatch):
    words = ["ladder", model, "--size", "Q4_K_M", *SHORT, "-o", folder := tmp_path / "ladder"]
    tierscope(*words)
    before = contents(folder)
    lose_the_runtime(monkeypatch, tmp_path)
    assert "is calibrated, and would be replaced by a worse one" in refusal(*words)
    assert contents(folder) == before
    report = tierscope(*words, "--force")
    assert report["rungs"][0]["scores"] is None
    assert "the files have no scores" in report["notes"][-1]
    assert "The files were not scored." in (folder / "README.md").read_text()


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_journal_keeps_its_rung_and_its_scores(model, tmp_path, monkeypatch, version):
    (folder := tmp_path / "ladder").mkdir()
    (folder / "README.md").write_text("An earlier ladder's")
    (rung := folder / "small-Q2_K.gguf").write_bytes(bytes(489600))
    # Version 1 knows a file by its size and time, which libstdc++ counts from the year 2174.
    os.utime(rung, ns=(6437664000 * 10**9 - 4639150847805888723,) * 2)
    shutil.copy(ROOT / "tests" / "samples" / f"ladder-v{version}.json", folder / JOURNAL)
    lose_the_runtime(monkeypatch, tmp_path)
    tierscope("ladder", model, "--size", "Q4_K_M", "-o", folder)
    assert "0.0582" in (readme := (folder / "README.md").read_text())
    assert "not scored" not in readme
    assert set(json.loads((folder / JOURNAL).read_text())["rungs"]) == {"Q2_K", "Q4_K_M"}


@pytest.mark.usefixtures("this_python")
def test_an_onnx_ladder_is_one_ready_folder(real, tmp_path):
    rungs = tierscope("ladder", real / "minilm", "--size", "q4", "--size", "q8", *SHORT, "-o", tmp_path)["rungs"]
    assert {path.name for path in (tmp_path / "onnx").iterdir()} == {"model_q4.onnx", "model_quantized.onnx"}
    assert (tmp_path / "tokenizer.json").exists()
    assert 0.95 < rungs[0]["scores"]["cosine"] < rungs[1]["scores"]["cosine"]
