"""Models that are larger than memory, and split exports that are cut short."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest
from checks import refusal
from gguf_models import weights, write

from support.programs import CLI, run, tierscope
from support.true_headers import DESIGNS, write_sparse


def bytes_read():
    """By this process and by the children that it has waited for."""
    with open("/proc/self/io", encoding="ascii") as counts:
        return int(counts.readline().split()[1])


def test_a_671b_mixture_is_fitted_from_a_sample_in_little_memory(tmp_path):
    model = write_sparse(tmp_path / "huge.gguf", DESIGNS["DeepSeek-V3"], shard_bytes=50 * 10**9)
    size, before = sum(path.stat().st_size for path in tmp_path.iterdir()), bytes_read()
    result = run("/usr/bin/time", "-f", "\n%M", CLI, "plan", model, "--fit", "400GB", "--allow", "Q4_K,Q8_0")
    assert size > 1.3e12
    assert bytes_read() - before < 0.005 * size
    assert int(result.stderr.split()[-1]) < 200_000
    cell = tierscope("inspect", model, "--tiers", "Q4_K")["tensors"][0]["tiers"]["Q4_K"]
    assert (cell["rough"], cell["exact"]) == (True, False)


MIX = ["--set", "*=IQ2_XS", "--split", "400KB", "--threads", 1]
SHARDS = 12


@pytest.fixture
def source(tmp_path):
    tensors = {f"blk.{layer}.ffn_up.weight": weights(1024, 1024, seed=layer) for layer in range(SHARDS)}
    (tmp_path / "out").mkdir()
    return write(tmp_path / "source.gguf", tensors)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def cut_short(source, stop=signal.SIGKILL):
    """Returns the finished shards, and what the export said."""
    folder = source.with_name("out")
    words = [CLI, "export", source, *map(str, MIX), "-o", folder / "q.gguf"]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        while sum(name.endswith(".finished") for name in os.listdir(folder)) < 3:
            assert process.poll() is None
            time.sleep(0.001)
        process.send_signal(stop)
        said = process.stderr.read()
    assert not list(folder.glob("*.gguf"))
    return sorted(folder.glob(".*.finished")), said


def finish(source, *more):
    """Returns the notes, once the files have been found to be those of an export in one go."""
    notes = tierscope("export", source, *MIX, *more, "-o", source.with_name("out") / "q.gguf")["notes"]
    source.with_name("whole").mkdir()
    tierscope("export", source, *MIX, *more, "-o", source.with_name("whole") / "q.gguf")
    assert contents(source.with_name("out")) == contents(source.with_name("whole"))
    return " ".join(notes)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_an_export_goes_on_from_its_finished_shards(source, stop):
    finished, said = cut_short(source, stop)
    assert (f"will go on from the {len(finished)} of {SHARDS} files" in said) == (stop == signal.SIGINT)
    stamps = {(path.stat().st_ino, path.stat().st_mtime_ns) for path in finished}
    assert f"had finished {len(finished)} of its {SHARDS} files" in finish(source)
    assert stamps < {(path.stat().st_ino, path.stat().st_mtime_ns) for path in source.with_name("out").iterdir()}


def test_a_full_disk_loses_no_finished_shard(source):
    finished, _ = cut_short(source)
    result = run(
        "prlimit", "--fsize=1000", CLI, "export", source, *MIX, "-o", source.with_name("out") / "q.gguf", check=False
    )
    assert "the file cannot be written" in result.stderr
    assert f"will go on from the {len(finished)} of {SHARDS} files" in result.stderr
    assert f"had finished {len(finished)} of" in finish(source)


def test_a_shard_that_is_damaged_or_has_another_tier_is_made_again(source):
    finished, _ = cut_short(source)
    [victim] = [path for path in finished if b"blk.1." in path.read_bytes()]
    victim.write_bytes(victim.read_bytes()[:-100] + bytes(100))
    assert f"had finished {len(finished) - 2} of" in finish(source, "--set", "blk.2.*=IQ2_XXS")


def test_nothing_is_taken_from_another_state_of_the_source(source):
    cut_short(source)
    with source.open("r+b") as file:
        file.seek(4096)
        file.write(bytes(4096))
    notes = finish(source)
    assert "went on" not in notes
    assert "since it differs from this one" in notes


def test_another_exports_shards_are_named_and_kept(source):
    finished, _ = cut_short(source)
    report = tierscope("export", source, "--set", "*=Q8_0", "--split", "3MB", "-o", source.with_name("out") / "b.gguf")
    assert "Another split export has" in " ".join(report["notes"])
    assert all(path.exists() for path in finished)


def test_weights_that_cannot_be_stored_leave_nothing(tmp_path):
    tensors = {"a.weight": weights(64, 256), "b.weight": np.full((64, 256), np.nan, np.float32)}
    source = write(tmp_path / "in.gguf", tensors)
    assert "tensor b.weight" in refusal(
        "export", source, "--set", "*=Q8_0", "--split", "20KB", "-o", tmp_path / "q.gguf"
    )
    assert os.listdir(tmp_path) == ["in.gguf"]
