import csv
import json
import resource
import signal
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from checks import by_id, refusal
from gguf_models import weights, write_llama, write_raw
from onnx_models import zoo

from support.programs import BIN, CLI, run, tierscope


@pytest.fixture
def gguf(tmp_path):
    return write_llama(tmp_path / "tiny-F16.gguf")


@pytest.fixture
def onnx(tmp_path):
    return zoo().save(tmp_path / "model.onnx")


def test_tiers_gives_bits_and_sizes():
    tiers = {(tier["format"], tier["name"]): tier for tier in tierscope("tiers", "--parameters", "8M")["tiers"]}
    expected = {("gguf", "Q6_K"): 6.5625, ("gguf", "ternary"): 1.6875, ("onnx", "ternary"): 1.6, ("onnx", "q4"): 4.5}
    assert {key: (tiers[key]["bpw"], tiers[key]["bytes"]) for key in expected} == {
        key: (bits, round(bits * 1e6)) for key, bits in expected.items()
    }
    assert "count such as" in refusal("tiers", "--parameters", "many", status=2)


def test_default_names(gguf, onnx, tmp_path):
    def name(*words):
        path = Path(tierscope("plan", *words)["files"][0]["path"])
        assert path.parent == tmp_path
        return path.name

    assert name(gguf) == "tiny-Q4_K_M.gguf"
    assert name(gguf, "--preset", "q8_0") == "tiny-Q8_0.gguf"
    assert name(gguf, "--set", "*=Q5_K") == "tiny-5.5bpw.gguf"
    assert name(gguf.rename(tmp_path / "Llama-3.2-1B.BF16.gguf")) == "Llama-3.2-1B-Q4_K_M.gguf"
    assert name(onnx) == "model_q4.onnx"
    assert name(onnx, "--preset", "Q8") == "model_quantized.onnx"
    assert name(onnx, "--preset", "q4", "--compute", "fp16") == "model_q4f16.onnx"
    assert name(onnx, "--preset", "q4", "--set", "table=q8") == "model_mixed.onnx"


def test_fp32_preset_writes_nothing_and_names_the_input(onnx, tmp_path):
    for output in ([], ["-o", tmp_path / "copy.onnx"]):
        report = tierscope("export", onnx, "--preset", "fp32", *output)
        assert report["written"] is False
        assert report["files"] == [{"path": str(onnx), "bytes": onnx.stat().st_size}]
    assert list(tmp_path.iterdir()) == [onnx]


def test_mix_applies_in_order(gguf, tmp_path):
    mix = ["--set", "blk.0.*=q6_k", "--set", "*.attn_?.weight=Q8_0", "--preset", "Q4_0"]
    report = tierscope("plan", gguf, *mix, "-o", tmp_path / "plan.json")
    tiers = {name: tensor["tier"] for name, tensor in by_id(report).items()}
    assert [tiers[f"blk.{name}.weight"] for name in ("0.ffn_up", "0.attn_q", "1.ffn_up")] == ["Q6_K", "Q8_0", "Q4_0"]
    assert [skip["id"] for skip in report["skipped"]] == ["blk.0.attn_norm.weight"]
    assert tierscope("plan", gguf, "--plan", tmp_path / "plan.json")["tensors"] == report["tensors"]
    alone = by_id(tierscope("plan", gguf, "--set", "output.weight=Q4_K"))
    assert (alone["output.weight"]["tier"], alone["blk.0.attn_output.weight"]["tier"]) == ("Q4_K", "F16")


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["--set", "OUTPUT.weight=Q4_K"], 1, "no tensor matches"),
        (["--set", "*norm*=Q4_K"], 1, "can take that tier"),
        (["--set", "*=Q9"], 2, "Q6_K, Q5_1"),
        (["--set", "Q4_K"], 2, "GLOB=TIER"),
        (["--preset", "q4f16"], 2, "Q4_K_M"),
        (["-o", "no/such/folder/x.gguf"], 1, "folder does not exist"),
        (["-o", "/dev/null", "--force"], 1, "not a regular file"),
    ],
)
def test_impossible_requests(gguf, words, status, cause):
    assert cause in refusal("export", gguf, *words, status=status)


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["frobnicate"],
        ["inspect"],
        ["plan", "m", "--block-size", "48"],
        ["plan", "m", "--threads", "0"],
        ["export", "m", "-o", ""],
    ],
)
def test_bad_usage_exits_with_2(words):
    result = run(CLI, *words, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr


def test_help_and_version_need_no_display(monkeypatch):
    for variable in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(variable, raising=False)
    for command in ([CLI], [CLI, "export"], [BIN / "tierscope"]):
        assert "0.2.0" in run(*command, "--version").stdout
        assert "--help" in run(*command, "--help").stdout


def test_source_is_never_written(gguf, tmp_path):
    before = gguf.read_bytes()
    (tmp_path / "soft").symlink_to(gguf)
    (tmp_path / "hard").hardlink_to(gguf)
    (tmp_path / "folder").symlink_to(tmp_path)
    for target in (gguf, tmp_path / "soft", tmp_path / "hard", tmp_path / "folder" / gguf.name):
        assert "never written to" in refusal("export", gguf, "-o", target, "--force")
        assert "never written to" in refusal("plan", gguf, "-o", target)
    assert gguf.read_bytes() == before


def test_existing_file_needs_force(gguf, tmp_path):
    (output := tmp_path / "tiny-Q4_K_M.gguf").write_text("earlier")
    assert "--force" in refusal("export", gguf)
    assert "is not a plan" in refusal("plan", gguf, "-o", output)
    assert output.read_text() == "earlier"
    assert run(CLI, "export", gguf, "--force").stdout.splitlines()[-1].startswith(f"llama-completion -m {output}")
    assert output.read_bytes().startswith(b"GGUF")


def test_failed_or_interrupted_export_leaves_nothing(real, gguf, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "cannot be written" in refusal("export", gguf, preexec_fn=limit_file_size)
    with subprocess.Popen([CLI, "export", real / "gpt2-F16.gguf", "-o", tmp_path, "--threads", "1"]) as process:
        while not list(tmp_path.glob("*.partial")) and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 1
    assert list(tmp_path.iterdir()) == [gguf]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "no such file"),
        (b"", "is empty"),
        (b"Dear reader,", "neither a GGUF nor an ONNX"),
        (b"\x89PNG\r\n\x1a\n" + bytes(50), "neither a GGUF nor an ONNX"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"PK\x03\x04" + bytes(20), "zip"),
        (struct.pack("<Q", 20) + b"{}", "ends inside its header"),
        (b"\x80\x02}q", "a pickle, which is never loaded"),
        (bytes(1000), "unfinished download"),
        (b"GGUF" + struct.pack("<I", 1) + bytes(16), "version 1"),
        (b"GGUF" + struct.pack(">I", 3) + bytes(16), "big-endian"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2**62, 0), "claims"),
    ],
)
def test_foreign_files_give_one_sentence(tmp_path, contents, cause):
    path = tmp_path / "modèle x.onnx"
    if contents is not None:
        path.write_bytes(contents)
    for command in ("inspect", "plan", "export"):
        assert (line := refusal(command, path)).startswith(f"{path}: ")
        assert cause in line


def test_truncation_anywhere_is_named(gguf, onnx, tmp_path):
    for whole in (gguf.read_bytes(), onnx.read_bytes()):
        for length in (3, 10, 30, 200, 700, 1500, len(whole) // 2, len(whole) - 40, len(whole) - 1):
            (tmp_path / "cut").write_bytes(whole[:length])
            assert "truncated" in refusal("inspect", tmp_path / "cut")


def test_damaged_headers_never_crash(gguf, onnx, tmp_path):
    random = np.random.default_rng(0)
    for whole in (gguf.read_bytes(), onnx.read_bytes()):
        for _ in range(120):
            damaged = bytearray(whole)
            for at in random.integers(0, 1400, 3):
                damaged[at] = random.choice([0, 1, 127, 255, random.integers(256)])
            (tmp_path / "damaged").write_bytes(damaged)
            result = run(CLI, "export", tmp_path / "damaged", "-o", tmp_path / "out", "--json", check=False, timeout=20)
            assert result.returncode == 0 or (result.returncode == 1 and result.stderr.startswith(str(tmp_path))), (
                result.stderr
            )
            (tmp_path / "out").unlink(missing_ok=True)


def test_folders_without_exactly_one_model(onnx, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "holds no" in refusal("inspect", tmp_path / "empty")
    zoo().save(tmp_path / "decoder.onnx")
    assert "decoder.onnx and model.onnx" in refusal("inspect", tmp_path)


def test_hostile_names_stay_plain_text(tmp_path):
    names = [b'=cmd|"x",[a].weight', b"\x1b[2J\xff\n.weight"]
    source = write_raw(tmp_path / "in.gguf", [(name, [32, 2], 0, weights(2, 32).tobytes()) for name in names])
    shown = ['=cmd|"x",[a].weight', r"\x1B[2J\xFF\x0A.weight"]
    assert list(by_id(tierscope("inspect", source))) == shown
    assert "\x1b" not in run(CLI, "inspect", source).stdout
    rows = list(csv.DictReader(run(CLI, "inspect", source, "--csv", "--tiers", "Q4_0").stdout.splitlines()))
    assert [(row["name"], row["tier"], row["bpw"]) for row in rows] == [
        ("'" + shown[0], "Q4_0", "4.5"),
        (shown[1], "Q4_0", "4.5"),
    ]
    tierscope("plan", source, "--set", f"{shown[0]}=Q4_0", "--set", f"{shown[1]}=Q8_0", "-o", tmp_path / "plan.json")
    report = tierscope("export", source, "--plan", tmp_path / "plan.json", "-o", tmp_path / "out.gguf")
    assert [tensor["tier"] for tensor in report["tensors"]] == ["Q4_0", "Q8_0"]
    assert all(name in (tmp_path / "out.gguf").read_bytes() for name in names)


def test_plans_open_as_editors_save_them(gguf, tmp_path):
    plan = tmp_path / "plan.json"
    expected = tierscope("plan", gguf, "--preset", "Q6_K", "-o", plan)
    text = "// My mix\r\n" + plan.read_text().replace("\n", "\r\n").replace("Q6_K", "q6_k")
    for encoding in ("utf-8-sig", "utf-16"):
        plan.write_bytes(text.encode(encoding))
        assert tierscope("plan", gguf, "--plan", plan) == expected


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 99}, "format version 99"),
        ({"format": "other"}, "not a Tierscope plan"),
        ({"model": {"format": "onnx"}}, "for the format onnx"),
        ({"tensors": {"output.weight": "Q9"}}, 'tensor output.weight: There is no GGUF tier "Q9"'),
        ({"tensors": {"other": "Q4_K"}}, "none of this plan's tensors"),
        ({"tensors": []}, '"tensors" must be'),
        ({"options": {"block_size": 48}}, "block size is 48"),
    ],
)
def test_faulty_plans_name_the_cause(gguf, tmp_path, change, cause):
    plan = tmp_path / "plan.json"
    tierscope("plan", gguf, "-o", plan)
    text = plan.read_text()
    plan.write_text(json.dumps(json.loads(text) | change))
    assert cause in refusal("plan", gguf, "--plan", plan)
    plan.write_text(text.replace('"version": 4,', '"version": 4'))
    assert "not valid JSON at line 4" in refusal("plan", gguf, "--plan", plan)
