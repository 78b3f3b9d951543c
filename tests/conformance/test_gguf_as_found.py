"""GGUF files as they turn up, and faults around them."""

import os
import resource
import struct
import subprocess
import time

import gguf
import numpy as np
import pytest
from checks import by_id, check_figures, export_as_previewed, refusal
from gguf_models import decoded, metadata, payloads, stored, text, weights, write, write_llama, write_raw

from support.programs import CLI, run, tierscope


@pytest.mark.parametrize("alignment", [32, 4096])
def test_a_split_export_keeps_to_its_size_and_opens_from_any_shard(tmp_path, alignment):
    tensors = {f"t{number}.weight": weights(40 + 9 * number, 256) for number in range(9)}
    source, whole = (
        write(tmp_path / "in.gguf", tensors, lambda writer: writer.add_custom_alignment(alignment)),
        tmp_path / "whole.gguf",
    )
    tierscope("export", source, "-o", whole)
    report = export_as_previewed(source, tmp_path / "set.gguf", "--split", "40kB")
    shards = sorted(tmp_path.glob("set-*-of-*.gguf"))
    assert [str(path) for path in shards] == [file["path"] for file in report["files"]]
    assert 30_000 < max(path.stat().st_size for path in shards) <= 40_000
    assert payloads(*shards) == payloads(whole)
    for shard in shards:
        tierscope("export", shard, "--preset", "Q4_K_M", "-o", tmp_path / "merged.gguf", "--force")
        assert (tmp_path / "merged.gguf").read_bytes() == whole.read_bytes()
    assert len(tierscope("plan", shards[1], "--split", "1GB")["files"]) == 1
    assert "t8.weight cannot be cut" in tierscope("plan", source, "--split", 15_000 + alignment)["notes"][-1]
    assert tierscope("plan", source, "--split", "40kB", "--fit", report["bytes"])["bytes"] <= report["bytes"]


def test_a_first_shard_may_hold_no_tensors_and_a_broken_set_is_named(tmp_path):
    write_llama(tmp_path / "set.gguf", split_max_tensors=6, small_first_shard=True)
    shards = sorted(tmp_path.glob("set-*"))
    assert stored(shards[0]) == {}
    assert by_id(tierscope("plan", shards[0])).keys() == payloads(*shards).keys()
    assert "never written to" in refusal("export", shards[0], "-o", shards[2], "--force")
    shards[2].write_bytes(shards[1].read_bytes())
    assert "number does not match its name" in refusal("plan", shards[0])
    shards[2].unlink()
    assert f"the shard {shards[2]} is missing" in refusal("plan", shards[1])


def test_long_names_high_ranks_and_image_models(tmp_path):
    long_name = "model.diffusion_model." + "transformer_blocks." * 12 + "weight"
    tensors = {long_name: weights(8, 256), "conv.weight": weights(4, 3, 3, 32), "video.weight": weights(2, 2, 3, 2, 64)}
    tensors |= {
        "v.patch_embd.weight": weights(8, 3, 14, 14),
        "mm.0.weight": weights(6, 96),
        "experts.weight": weights(3, 4, 64),
    }
    source = write(
        tmp_path / "in.gguf",
        tensors,
        lambda writer: writer.add_array("comfy.gguf.orig_shape.conv.weight", [4, 9, 32]),
        "flux",
    )
    cells = by_id(tierscope("inspect", source, "--exact", "--tiers", "Q4_0"))
    report = export_as_previewed(source, tmp_path / "out.gguf", "--set", "*=Q4_0")
    assert [skip["id"] for skip in report["skipped"]] == ["v.patch_embd.weight"]
    assert metadata(source).items() <= metadata(tmp_path / "out.gguf").items()
    for name, values in tensors.items():
        assert cells[name]["shape"] == list(values.shape)
        if name != "v.patch_embd.weight":
            check_figures(cells[name]["tiers"]["Q4_0"], values, decoded(stored(tmp_path / "out.gguf"), name), name)


def test_a_file_of_only_metadata_opens_and_is_copied(tmp_path):
    source = write(tmp_path / "vocabulary.gguf", {}, lambda writer: writer.add_token_list(["a", "b"]))
    assert tierscope("inspect", source)["tensors"] == []
    assert not tierscope("export", source, "--fit", "1MB")["written"]
    export_as_previewed(source, tmp_path / "out.gguf")
    assert metadata(tmp_path / "out.gguf") == metadata(source)


@pytest.mark.parametrize(("kind", "block", "block_bytes"), [(39, 128, 28), (40, 32, 6), (41, 128, 20), (42, 128, 34)])
def test_a_type_id_that_a_fork_reuses_is_never_decoded(tmp_path, kind, block, block_bytes):
    """Not even in a tensor so small that padding hides the difference, nor in the last, which would look cut short."""
    rows = {"small.weight": 1, "large.weight": 64, "last.weight": 64}
    tensors = [
        (name, [128, count], kind, os.urandom(128 * count // block * block_bytes)) for name, count in rows.items()
    ]
    source = write_raw(tmp_path / "fork.gguf", tensors)
    for tensor in tierscope("inspect", source)["tensors"]:
        assert tensor["type"] == f"type {kind}"
        assert all(cell.keys() == {"unavailable"} for cell in tensor["tiers"].values())
    tierscope("export", source, "-o", tmp_path / "out.gguf")
    assert (tmp_path / "out.gguf").read_bytes() == source.read_bytes()


def header(tensors=0, entries=0):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, entries)


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (header(tensors=200_001), "the limit is 200000"),
        (header(entries=2**40), "the limit is 200000"),
        (header(entries=1) + struct.pack("<Q", 2**31), "the limit is 65535"),
        (header(entries=1) + text("k") + struct.pack("<IIQ", 9, 8, 2**28), "the limit of 10000000"),
        (header(entries=1) + text("k") + struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 50, "more than 8 deep"),
        (header(tensors=1) + text("t") + struct.pack("<I", 2**30), "the limit is 16"),
        (header(tensors=1) + text("t") + struct.pack("<I2QIQ", 2, 2**40, 2**40, 0, 0), "impossible shape"),
        (header(tensors=1) + text("t") + struct.pack("<IQIQ", 1, 8, 0, 16), "not a multiple of the file's alignment"),
        (b"GGUF" + struct.pack("<III", 1, 0, 0), "GGUF version 1"),
        (b"GGUF" + struct.pack(">IQQ", 3, 0, 0), "big-endian"),
    ],
    ids=range(10),
)
def test_past_a_limit_a_huge_file_is_refused_at_once_in_little_memory(tmp_path, start, cause):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (1, 1))

    path = tmp_path / "huge.gguf"
    path.write_bytes(start)
    os.truncate(path, 4 * 10**9)
    assert cause in refusal("inspect", path, preexec_fn=cap)
    path.unlink()


def test_a_kill_leaves_the_earlier_file(real, tmp_path):
    output = tmp_path / "out.gguf"
    output.write_text("earlier")
    with subprocess.Popen(
        [CLI, "export", real / "gpt2-F16.gguf", "--threads", "1", "-o", output, "--force"]
    ) as process:
        while len(os.listdir(tmp_path)) == 1:
            assert process.poll() is None
            time.sleep(0.001)
        process.kill()
    assert output.read_text() == "earlier"
    assert [path.suffix for path in tmp_path.iterdir() if path != output] == [".partial"]


def test_accents_spaces_and_a_decimal_comma_change_nothing(tmp_path):
    run("localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8")
    german = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE.UTF-8"}
    assert run("/usr/bin/printf", "%.1f", "1", env=german).stdout == "1,0"
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    source = write_llama(folder / "größe 1.gguf")
    for words in (["inspect", source, "--csv"], ["plan", source, "--fit", "4.5bpw", "-o", folder / "plän.json"]):
        assert run(CLI, *words, env=german).stdout == run(CLI, *words).stdout
    [file] = tierscope("export", source, "--plan", folder / "plän.json", env=german)["files"]
    assert file["path"].startswith(str(folder / "größe 1-4."))
    assert np.all([tensor.n_bytes > 0 for tensor in gguf.GGUFReader(file["path"]).tensors])


def test_more_shards_than_the_soft_limit_on_open_files(tmp_path):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (16, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    write_llama(tmp_path / "set.gguf", layers=4, split_max_tensors=1)
    assert len(tierscope("plan", next(tmp_path.iterdir()), preexec_fn=few_files)["tensors"]) == 31
