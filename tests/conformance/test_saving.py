"""What happens to links, modes and leftovers when a file is saved, and what an export says of copied floats."""

import fcntl
import os
import resource
import struct
import sys

import gguf
import numpy as np
import onnx
import pytest
from checks import refusal
from gguf_models import payloads, weights, write, write_llama
from onnx import TensorProto, helper
from onnx_models import parse, saved, session

from support.programs import CLI, run, tierscope

# Root then meets modes and owners as any other user does.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


@pytest.fixture
def source(tmp_path):
    return write_llama(tmp_path / "source.gguf", layers=1)


def write_network(path, count=2):
    """A chain of products, with an input for it in the same folder."""
    steps = " ".join(f"x{number + 1} = MatMul(x{number}, w{number})" for number in range(count))
    arrays = {f"w{number}": np.eye(32, dtype=np.float32) + weights(32, 32, seed=number) / 20 for number in range(count)}
    saved(parse(f"g (float[1,32] x0) => (float[1,32] x{count}) {{ {steps} }}", **arrays), path)
    np.save(path.parent / "x.npy", np.ones((1, 32), np.float32))
    return path


@pytest.fixture(params=["export", "plan", "recipe", "compare", "measure"])
def save(request, source, tmp_path, monkeypatch):
    """The words of a command that writes one file, up to the file's name."""
    if request.param == "measure":
        monkeypatch.setenv("TIERSCOPE_PYTHON", sys.executable)
        return ["measure", write_network(tmp_path / "net" / "model.onnx"), "--inputs", tmp_path / "net", "-o"]
    return [request.param, source, *{"export": ["--force"], "compare": [source]}.get(request.param, []), "-o"]


def mode_of(path):
    return path.stat().st_mode & 0o777


def test_a_link_is_written_through_and_the_mode_is_kept(save, tmp_path):
    (tmp_path / "deep" / "links").mkdir(parents=True)
    (tmp_path / "shortcut").symlink_to("deep/links")
    first, second, real = tmp_path / "first", tmp_path / "shortcut" / "second", tmp_path / "deep" / "real"
    first.symlink_to("shortcut/second")
    second.symlink_to("../real")
    run(CLI, *save, first, umask=0o027)
    assert mode_of(real) == 0o640
    written = real.read_bytes()
    real.write_bytes(b"")
    real.chmod(0o604)
    run(CLI, *save, first, umask=0o027)
    assert (os.readlink(first), os.readlink(second)) == ("shortcut/second", "../real")
    assert (real.read_bytes(), mode_of(real)) == (written, 0o604)
    assert list(tmp_path.rglob("*.partial")) == []


def test_links_that_lead_nowhere_useful_are_refused(source, tmp_path):
    for target, cause in [
        ("link", "symbolic links"),
        ("no/file", "whose folder does not exist"),
        (".", "regular file"),
    ]:
        (link := tmp_path / "link").symlink_to(target)
        assert cause in refusal("plan", source, "-o", link)
        assert os.readlink(link) == target
        link.unlink()
    for number in (1, 2):
        (tmp_path / f"set-0000{number}-of-00002.gguf").symlink_to("one")
    words = ["export", source, "--preset", "Q8_0", "--split", "400KB", "-o", tmp_path / "set.gguf"]
    assert "--force" in refusal(*words)
    assert "lead to one file" in refusal(*words, "--force")
    assert not (tmp_path / "one").exists()


def test_a_shared_blob_is_never_written_through_its_link(source, tmp_path):
    (blob := tmp_path / "blobs" / ("ab" * 32)).parent.mkdir()
    blob.write_text("shared")
    links = [tmp_path / "snapshots" / revision / "model.gguf" for revision in ("old", "new")]
    for link in links:
        link.parent.mkdir(parents=True)
        link.symlink_to(f"../../blobs/{blob.name}")
    (tmp_path / "mine.gguf").symlink_to(links[1])
    assert "leads into the Hugging Face cache" in refusal("export", source, "-o", tmp_path / "mine.gguf", "--force")
    assert "is in the Hugging Face cache" in refusal("plan", source, "-o", links[0].with_name("plan.json"))
    assert blob.read_text() == links[0].read_text() == links[1].read_text() == "shared"


def test_owner_and_group_are_kept_where_that_is_allowed(source, tmp_path):
    (output := tmp_path / "plan.json").touch()
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), max(os.getegid(), *os.getgroups(), 0))
    os.chown(output, *owner)
    output.chmod(0o664)
    run(CLI, "plan", source, "-o", output)
    assert (output.stat().st_uid, output.stat().st_gid, mode_of(output)) == (*owner, 0o664)
    # A group that takes another's place gets no more than strangers had.
    run(*UNPRIVILEGED, CLI, "plan", source, "-o", output)
    assert mode_of(output) == (0o644 if UNPRIVILEGED else 0o664)


def test_on_linux_an_access_list_is_kept_and_none_is_gained(source, tmp_path):
    # Linux's form: a version, then a tag, permissions and an id for the owner, user 1234, group, mask and others.
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    listed, plain = tmp_path / "listed.json", tmp_path / "plain.json"
    listed.touch()
    plain.touch(0o640)
    os.setxattr(listed, "system.posix_acl_access", access)
    run(CLI, "plan", source, "-o", listed)
    assert os.getxattr(listed, "system.posix_acl_access") == access
    os.setxattr(tmp_path, "system.posix_acl_default", access)
    run(CLI, "plan", source, "-o", plain)
    assert "system.posix_acl_access" not in os.listxattr(plain)


def few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))


def test_a_split_into_thousands_of_shards_is_written_and_read_back_with_few_descriptors(tmp_path):
    tensors = {f"blk.{number}.ffn_up.weight": weights(4, 32, seed=number) for number in range(2000)}
    source = write(tmp_path / "source.gguf", tensors)
    words = ["export", source, "--preset", "Q8_0", "-o"]
    tierscope(*words, tmp_path / "whole.gguf")
    shards = [
        each["path"]
        for each in tierscope(*words, tmp_path / "s.gguf", "--split", "200B", preexec_fn=few_files)["files"]
    ]
    assert len(shards) >= 2000
    whole = payloads(tmp_path / "whole.gguf")
    assert payloads(*shards[::100]).items() <= whole.items()
    tierscope("export", shards[7], "--preset", "Q8_0", "-o", tmp_path / "merged.gguf", preexec_fn=few_files)
    assert payloads(tmp_path / "merged.gguf") == whole


def test_a_graph_with_hundreds_of_data_files_is_written_and_read_back_with_few_descriptors(tmp_path):
    source = write_network(tmp_path / "model.onnx", count=200)
    words = ["--preset", "fp16", "--compute", "fp32", "-o"]
    files = tierscope("export", source, *words, tmp_path / "split.onnx", "--split", "2100B", preexec_fn=few_files)[
        "files"
    ]
    assert len(files) > 200
    tierscope("export", source, *words, tmp_path / "whole.onnx")
    feeds = {"x0": np.load(tmp_path / "x.npy")}
    split, whole = (session(tmp_path / name).run(None, feeds) for name in ("split.onnx", "whole.onnx"))
    np.testing.assert_array_equal(split, whole)
    compared = tierscope("compare", source, tmp_path / "split.onnx", preexec_fn=few_files)
    assert compared == tierscope("compare", source, tmp_path / "whole.onnx")


def test_a_set_of_read_only_files_is_replaced_and_stays_read_only(source, tmp_path):
    words = ["export", source, "--split", "1KB", "-o", tmp_path / "set.gguf", "--force"]
    run(CLI, *words)
    shards = sorted(tmp_path.glob("set-*"))
    assert len(shards) > 8
    written = payloads(*shards)
    for shard in shards:
        shard.write_text("earlier")
        shard.chmod(0o400)
    run(*UNPRIVILEGED, CLI, *words)
    assert payloads(*shards) == written
    assert {mode_of(shard) for shard in shards} == {0o400}


def test_a_read_only_folder_is_called_that(save, tmp_path):
    (folder := tmp_path / "locked").mkdir(0o555)
    for output in (folder / "file", folder / "new" / "file"):
        result = run(*UNPRIVILEGED, CLI, *save, output, check=False)
        assert result.returncode == 1
        assert "the folder is read-only" in result.stderr


def test_a_read_only_disk_is_called_that_and_a_full_one_full(source, tmp_path):
    if run("unshare", "--map-root-user", "--mount", "true", check=False).returncode != 0:
        pytest.skip("This system lets no process mount a disk of its own.")
    (disk := tmp_path / "disk").mkdir()

    def on_full_disk(option, *words):
        script = (
            'mount -t tmpfs -o size=4k none "$0" && echo >"$0/filler" && mount -o "remount,$1" "$0" && shift && "$@"'
        )
        environment = os.environ | {"XDG_DATA_HOME": str(disk), "XDG_CACHE_HOME": str(disk)}
        result = run("unshare", "-rm", "sh", "-c", script, disk, option, CLI, *words, check=False, env=environment)
        assert result.returncode == 1
        return result.stderr

    assert "the disk has 0 B free" in on_full_disk("rw", "export", source, "-o", disk)
    for words in (["export", source, "-o", disk], ["plan", source, "-o", disk / "plan.json"], ["setup"], ["sample"]):
        assert on_full_disk("ro", *words).endswith("the disk is read-only.\n")
    assert on_full_disk("ro", "export", source, "-o", f"{disk}/new/").endswith("the disk is read-only.\n")


def test_leftovers_are_removed_or_named_and_nothing_else_is_touched(source, tmp_path):
    names = ("0000000a", "0000000a-1", "0000000b-7", "0000000c", "0000000d", "notes")
    *left, busy, unreadable, other = (tmp_path / f".tierscope-{name}.partial" for name in names)
    for path in (*left, busy, unreadable, other):
        path.write_bytes(bytes(1000))
    unreadable.chmod(0)
    # The model itself may be a leftover that the user is trying to rescue.
    model = source.rename(tmp_path / ".tierscope-0000000e.partial")
    with busy.open("ab") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        report = run(*UNPRIVILEGED, CLI, "export", model, "-o", tmp_path / "out.gguf").stdout
    assert "Removed 3 .partial files" in report
    assert unreadable.name in report
    assert busy.name not in report
    assert set(tmp_path.glob("*.partial")) == {busy, unreadable, other, model}
    run(CLI, "plan", model, "-o", tmp_path / "plan.json")
    assert not busy.exists()


def non_finite_note(*words):
    [note] = [note for note in tierscope("export", *words)["notes"] if "NaN" in note]
    return note


def spoilt(count, value, dtype):
    """The largest finite values, which are one bit from infinity, and then `value`."""
    values = np.full(count, np.finfo(dtype).max, dtype)
    values[::2] *= -1
    values[-1] = value
    return values


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
def test_copied_gguf_floats_that_are_not_finite_are_named(tmp_path, value):
    def bf16(last):
        return (spoilt(33, last, np.float32).view(np.uint32) >> 16).astype(np.uint16).view(np.uint8)

    tensors = {"blk.0.ffn_up.weight": weights(8, 256)}
    for name, last in (("bad", value), ("good", 1)):
        tensors[f"{name}_f32_norm.weight"] = spoilt(600_000, last, np.float32)
        tensors[f"{name}_f16_norm.weight"] = spoilt(255, last, np.float16)
        tensors[f"{name}_bf16_norm.weight"] = (bf16(last), gguf.GGMLQuantizationType.BF16)
    tensors["integers"] = np.full(8, -1, np.int32)
    source = write(tmp_path / "in.gguf", tensors)
    note = non_finite_note(source, "-o", tmp_path / "out.gguf")
    assert note.endswith(" in bad_f32_norm.weight, bad_f16_norm.weight and bad_bf16_norm.weight.")
    before, after = payloads(source), payloads(tmp_path / "out.gguf")
    assert [name for name in before if before[name] != after[name]] == ["blk.0.ffn_up.weight"]


@pytest.mark.parametrize("form", ["raw", "small", "typed", "constant", "external", "double"])
def test_copied_onnx_floats_that_are_not_finite_are_named(tmp_path, form):
    count, dtype = 3 if form == "small" else 1024, np.float64 if form == "double" else np.float32
    model = parse(
        """g (float[1,32] x) => (float[1,32] y, float[N] z) {
            y = MatMul(x, w)  sum = Add(good, bad)  z = Cast<to=1>(sum) }""",
        w=weights(32, 32),
        good=spoilt(count, 1, dtype),
        bad=spoilt(count, np.nan, dtype),
    )
    if form == "typed":
        model.graph.initializer[2].CopyFrom(
            helper.make_tensor("bad", TensorProto.FLOAT, [count], spoilt(count, np.nan, dtype))
        )
    if form == "constant":
        model.graph.node.insert(0, helper.make_node("Constant", [], ["bad"], value=model.graph.initializer.pop()))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=form == "external")
    assert non_finite_note(tmp_path / "model.onnx", "--set", "w=q4").endswith(" in bad.")
