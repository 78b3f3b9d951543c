"""Whatever happens between runs, a run gives what a fresh one would, and changes no file that it did not write."""

import json
import os
import random
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
import runnable_models as models
from checks import refusal
from gguf_models import weights

from support.hub_server import Hub
from support.programs import CLI, run, tierscope

WORDS = ["tide", "boat", "gull", "mud", "rope", "harbour", "lamp", "net", "salt", "stone", "wind", "keel"]
# TIERSCOPE_HISTORIES=100 tries more.
SEEDS = range(int(os.environ.get("TIERSCOPE_HISTORIES", "3")))


def store():
    return Path(os.environ["XDG_CACHE_HOME"]) / "tierscope"


def files_under(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


class World:
    """A model, a text, some options and a folder of outputs, which a user and a bad disk keep changing."""

    def __init__(self, folder, seed):
        self.random, self.folder, self.out = random.Random(seed), folder, folder / "out"
        self.model, self.text = folder / "tiny.gguf", folder / "text.txt"
        self.options, self.users_files, self.fresh, self.log = {}, {}, {}, []
        self.out.mkdir()
        self.edit_model()
        self.edit_text()

    def edit_model(self):
        layer = models.PLAIN | {"attn_q": weights(models.WIDTH, models.WIDTH, seed=self.random.randrange(2))}
        models.write_runnable(self.model, "llama", [layer] * 2)

    def edit_text(self):
        self.text.write_text(" ".join(random.Random(self.random.randrange(2)).choices(WORDS, k=4000)))

    def change_an_option(self):
        flag, value = self.random.choice(
            [("--allow", "Q4_0,Q5_0,Q8_0"), ("--tokens", "256"), ("--baseline", "q8"), ("--llama-args", "-ctk f32")]
        )
        if not self.options.pop(flag, None):
            self.options[flag] = value

    def damage_an_entry(self):
        for entry in self.random.sample(entries := files_under(store()), k=(len(entries) + 1) // 2):
            whole = entry.read_bytes()
            at = self.random.randrange(len(whole) + 1)
            entry.write_bytes(
                self.random.choice([whole[:at], whole[:at] + bytes(len(whole[at:][:512])) + whole[at + 512 :]])
            )

    def shrink_the_store(self):
        tierscope("cache", "--limit", self.random.choice(["1kB", "300kB", "10GB"]))

    def edit_an_output(self):
        if outputs := [file for file in files_under(self.out) if not file.name.startswith(".")]:
            file = self.random.choice(outputs)
            with file.open("r+b") as opened:
                opened.write(b"Mine")
            self.users_files[file] = file.read_bytes()

    def words(self, command, folder):
        words = [
            CLI,
            command,
            self.model,
            "--text",
            self.text,
            "--context",
            64,
            "--chunks",
            8,
            "--threads",
            1,
            "--json",
        ]
        words += [f"{flag}={value}" for flag, value in self.options.items()]
        if command == "ladder":
            return [*words, "--size", "Q4_0", "--size", "Q8_0", "-o", folder / "ladder"]
        return [*words, "--calibrate", "--score", "--fit", "9bpw", "--split", "40kB", "-o", folder / "a" / ""]

    def start(self, command):
        """An export replaces its own files only with --force, so those are cleared away for it."""
        (self.out / "a").mkdir(exist_ok=True)
        for file in (self.out / "a").glob("*.gguf") if command == "export" else []:
            if file not in self.users_files:
                file.unlink()
        words = [str(word) for word in self.words(command, self.out)]
        return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def kill_a_run(self):
        with self.start(self.random.choice(["ladder", "export"])) as process:
            time.sleep(self.random.uniform(0, 1.5))
            process.kill()

    @staticmethod
    def outcome(report):
        parts = report.get("rungs") or [report | {"scores": report["scores"]["results"][0]}]
        return [
            ([Path(file["path"]).read_bytes() for file in part["files"]], part["scores"]["kl_divergence"])
            for part in parts
        ]

    def check_a_run(self):
        command = self.random.choice(["ladder", "export"])
        with self.start(command) as process:
            printed, said = process.communicate()
        self.check_users_files()
        if process.returncode != 0:
            assert "--force replaces it" in said, self.log
            if command == "export" or "other weights" not in said:
                assert any(file.name in said for file in self.users_files), (said, self.log)
            forced = self.out / ("ladder" if command == "ladder" else "a")
            self.users_files = {file: kept for file, kept in self.users_files.items() if file.parent != forced}
            printed = run(*self.words(command, self.out), "--force").stdout
        state = (command, self.model.read_bytes(), self.text.read_bytes(), str(sorted(self.options.items())))
        if state not in self.fresh:
            (clean := self.folder / f"fresh{len(self.fresh)}" / "a").mkdir(parents=True)
            self.fresh[state] = self.outcome(json.loads(run(*self.words(command, clean.parent), "--no-cache").stdout))
        assert self.outcome(json.loads(printed)) == self.fresh[state], self.log

    def check_users_files(self):
        assert {file: file.read_bytes() for file in self.users_files} == self.users_files, self.log


@pytest.mark.parametrize("seed", SEEDS)
def test_any_history_gives_a_fresh_runs_result(tmp_path, seed):
    world = World(tmp_path, seed)
    events = [world.edit_model, world.edit_text, world.change_an_option, world.damage_an_entry]
    events += [world.shrink_the_store, world.edit_an_output, world.kill_a_run]
    world.check_a_run()
    for event in world.random.sample(events, k=len(events)):
        for step in (event, world.random.choice(events)):
            world.log.append(step.__name__)
            step()
            world.check_users_files()
        world.check_a_run()
    assert tierscope("cache", "--clear")["bytes"] == 0
    assert files_under(store()) == list(world.out.rglob("*.finished")) == []


@pytest.fixture
def tiny(tmp_path):
    return models.llama(tmp_path / "tiny.gguf")


def test_the_cache_is_listed_limited_and_cleared(tiny, tmp_path):
    tierscope("export", tiny, "--fit", "9bpw", "--calibrate", "--tokens", 256, "--score", "--chunks", 2)
    usage = tierscope("cache")
    kinds = {row["kind"]: row["bytes"] for row in usage["kinds"] if row["entries"]}
    assert set(kinds) == {"measurements", "calibrations", "baselines"}
    assert usage["bytes"] == sum(kinds.values()) == sum(file.stat().st_size for file in files_under(store()))
    assert 0 < tierscope("cache", "--limit", usage["bytes"] - 1)["bytes"] < usage["bytes"]
    assert tierscope("cache")["limit"] == usage["bytes"] - 1
    assert "takes a size" in refusal("cache", "--limit", "50%", status=2)
    shutil.rmtree(store())
    tierscope(
        "export", tiny, "--fit", "9bpw", "--calibrate", "--score", "--chunks", 2, "--no-cache", "-o", tmp_path / "b"
    )
    assert files_under(store()) == []


def test_a_calibration_outlasts_a_cache_that_cannot_be_written(tiny, tmp_path, monkeypatch):
    tierscope("calibrate", tiny, "--tokens", 256, "-o", tmp_path / "usual")
    monkeypatch.setenv("TIERSCOPE_SCRATCH", str(tmp_path / "scratch"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tiny))
    tierscope("calibrate", tiny, "--tokens", 256, "-o", tmp_path / "homeless")
    assert (tmp_path / "homeless").read_bytes() == (tmp_path / "usual").read_bytes()


def test_saving_a_model_card_does_not_lose_a_calibration(real, tmp_path):
    folder = Path(shutil.copytree(real / "small-llama", tmp_path / "model"))
    words = [str(word) for word in (CLI, "calibrate", folder, "--tokens", 4096, "-o", tmp_path / "c")]
    (folder / "README.md").write_text("# Mine\n")
    with subprocess.Popen(words) as process:
        while process.poll() is None:
            with (folder / "README.md").open("a") as card:
                card.write("More.\n")
            time.sleep(0.02)
    assert process.returncode == 0
    assert tierscope(*words[1:])["cached"]


def test_a_stopped_server_leaves_nothing_in_shared_memory(tiny, tmp_path):
    tierscope("export", tiny, "--preset", "Q8_0", "-o", tmp_path / "q.gguf")
    before = set(Path("/dev/shm").glob("__KMP_*"))
    tierscope("eval", tiny, tmp_path / "q.gguf", "--chunks", 2, "--context", 64)
    left = set(Path("/dev/shm").glob("__KMP_*")) - before
    # Other tests' programs may be running, or have been killed a moment ago.
    assert len([file for file in left if not Path("/proc", file.name.split("_")[-2]).exists()]) < 2


@pytest.mark.parametrize("is_converted", [True, False])
def test_a_hub_model_that_is_run_is_downloaded_once(real, tmp_path, monkeypatch, is_converted):
    repository = Path(shutil.copytree(real / "small-llama", tmp_path / "hub" / "me" / "tiny"))
    if not is_converted:
        tierscope("export", repository, "--set", "*=F16", "-o", repository / "tiny.gguf")
        (repository / "model.safetensors").unlink()
    size = sum(file.stat().st_size for file in repository.iterdir())
    mix = ["--fit", "600kB", "--calibrate", "--tokens", 512, "--score", "--chunks", 2, "--threads", 1]
    with closing(Hub(tmp_path / "hub")) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.address)
        tierscope("export", "hf:me/tiny", *mix, "-o", tmp_path / "first.gguf")
        assert 0 < hub.sent() < 1.2 * size
        tierscope("export", "hf:me/tiny", "--preset", "Q8_0", "-o", tmp_path / "second.gguf")
        assert hub.sent() == 0
    tierscope("export", repository, "--preset", "Q8_0", "-o", tmp_path / "local.gguf")
    assert (tmp_path / "second.gguf").read_bytes() == (tmp_path / "local.gguf").read_bytes()
