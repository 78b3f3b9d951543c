import struct

import gguf
import numpy as np
import pytest
from checks import by_id, check_figures, export_as_previewed, random_tiers, refusal
from gguf_models import decoded, metadata, stored, text, weights, write, write_llama, write_raw

from support.programs import settings, tierscope


def check_random_plan(source, output, seed):
    inspected = tierscope("inspect", source, "--exact")
    tiers = random_tiers(inspected, seed)
    report = by_id(export_as_previewed(source, output, *settings(tiers)))
    before, after = stored(source), stored(output)
    for name, tensor in by_id(inspected).items():
        scale = after.get(name.removesuffix(".weight") + ".scale")
        assert report[name]["bytes"] == after[name].n_bytes + (scale.n_bytes if scale else 0)
        if name in tiers:
            assert report[name]["tier"] == tiers[name]
            assert after[name].tensor_type.name == {"ternary": "TQ1_0"}.get(tiers[name], tiers[name].upper())
            check_figures(tensor["tiers"][tiers[name]], decoded(before, name), decoded(after, name), name)
        else:
            assert after[name].data.tobytes() == before[name].data.tobytes()
    return set(tiers.values())


def test_random_plans_are_as_previewed_and_as_measured(tmp_path):
    used = set()
    for seed, shape in enumerate([{}, {"experts": 3}, {"width": 288}, {"tied": True, "layers": 5}, {"layers": 9}]):
        used |= check_random_plan(write_llama(tmp_path / f"{seed}.gguf", **shape), tmp_path / f"out{seed}.gguf", seed)
    assert len(used) == 21


def test_random_plan_on_real_weights(real, tmp_path):
    assert len(check_random_plan(real / "smollm2-F16.gguf", tmp_path / "out.gguf", 0)) > 12


def test_quantised_source_is_measured_against_its_decoded_values(tmp_path):
    source = write_llama(tmp_path / "source.gguf", layers=6)
    check_random_plan(source, tmp_path / "once.gguf", 11)
    check_random_plan(tmp_path / "once.gguf", tmp_path / "twice.gguf", 12)
    assert "already quantised" in tierscope("inspect", tmp_path / "once.gguf")["notes"][0]


def test_second_scale_is_part_of_its_tensor(tmp_path):
    name = "blk.0.ffn_up.weight"
    source = write(tmp_path / "small.gguf", {name: weights(64, 256, deviation=1e-4), "output.weight": weights(8, 256)})
    tierscope("export", source, "--set", "blk*=nvfp4", "-o", tmp_path / "fp4.gguf")
    values = decoded(stored(tmp_path / "fp4.gguf"), name)
    assert np.linalg.norm(values - weights(64, 256, deviation=1e-4)) / np.linalg.norm(values) < 0.09
    assert by_id(tierscope("inspect", tmp_path / "fp4.gguf"))[name]["bytes"] == 64 * 4 * 36 + 4
    tierscope("export", tmp_path / "fp4.gguf", "--set", "output*=F16", "-o", tmp_path / "kept.gguf")
    assert np.array_equal(decoded(stored(tmp_path / "kept.gguf"), name), values)
    tierscope("export", tmp_path / "fp4.gguf", "--set", "blk*=F32", "-o", tmp_path / "wide.gguf")
    assert list(stored(tmp_path / "wide.gguf")) == [name, "output.weight"]
    np.testing.assert_allclose(decoded(stored(tmp_path / "wide.gguf"), name), values, rtol=1e-6)


def test_cells_that_cannot_be_stored_say_why_and_some_are_still_measured(tmp_path):
    values = weights(40, 100)
    source = write(tmp_path / "odd.gguf", {"blk.0.ffn_up.weight": values}, architecture="gpt2")
    cells = tierscope("inspect", source)["tensors"][0]["tiers"]
    assert cells["Q4_K"] == {"unavailable": "its rows of 100 do not divide into blocks of 256"}
    scale = np.abs(values).mean(dtype=np.float64)
    assert "unavailable" in cells["ternary"]
    check_figures(cells["ternary"], values, np.clip(np.round(values / scale), -1, 1) * scale, "ternary")
    assert "unavailable" in cells["nvfp4"]
    assert 0.07 < cells["nvfp4"]["relative_error"] < 0.1
    plan = tierscope("plan", source, "--preset", "q4_k_m")
    assert plan["tensors"][0]["tier"] == "F32"
    assert plan["skipped"][0]["why"].startswith("F32 in place of Q4_K: its rows of 100")


@pytest.mark.parametrize("alignment", [32, 64, 4096])
def test_metadata_survives(tmp_path, alignment):
    def describe(writer):
        writer.add_custom_alignment(alignment)
        writer.add_file_type(0)
        for kind in ("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64"):
            getattr(writer, f"add_{kind}")(kind, 7)
        writer.add_bool("bool", True)
        writer.add_string("long", "é\n" * 5000)
        writer.add_array("words", [f"word {number}" for number in range(5000)])
        writer.add_array("nested", [[1, 2], [3]])

    source = write(tmp_path / "in.gguf", {"a.weight": weights(3, 256), "b.weight": weights(5, 32)}, describe)
    export_as_previewed(source, tmp_path / "out.gguf", "--preset", "Q8_0")
    changed = {"general.file_type": 7, "general.quantization_version": 2}
    expected = metadata(source) | {key: ([gguf.GGUFValueType.UINT32], value) for key, value in changed.items()}
    assert metadata(tmp_path / "out.gguf") == expected
    assert np.abs(decoded(stored(tmp_path / "out.gguf"), "b.weight") - weights(5, 32)).max() < 1e-3
    shown = {entry["key"]: entry["value"] for entry in tierscope("inspect", source)["metadata"]}
    assert (shown["nested"], shown["int8"], shown["bool"]) == ("[[1, 2], [3]]", "7", "true")


@pytest.mark.parametrize("version", [2, 3])
def test_types_that_cannot_be_decoded_are_listed_and_copied(tmp_path, version):
    payloads = [bytes([number]) * size for number, size in ((1, 608), (2, 64), (3, 544), (4, 96))]
    opaque = [("fork.weight", [256, 8], 137, payloads[0]), ("ids", [16], 26, payloads[1])]
    # A fork's layout under an id that means MXFP4 upstream, and a removed id.
    opaque += [("reused.weight", [256, 8], 39, payloads[2]), ("old.weight", [32, 4], 4, payloads[3])]
    source = write_raw(
        tmp_path / "in.gguf",
        [*opaque[:3], ("w.weight", [32, 4], 0, weights(4, 32).tobytes()), opaque[3]],
        version=version,
    )
    listed = tierscope("inspect", source)["tensors"]
    assert [tensor["type"] for tensor in listed] == ["type 137", "I32", "type 39", "F32", "type 4"]
    assert all("unavailable" in cell and "mse" not in cell for cell in listed[0]["tiers"].values())
    report = export_as_previewed(source, tmp_path / "out.gguf", "--set", "*=Q4_0")
    assert [skip["id"] for skip in report["skipped"]] == [name for name, *_ in opaque]
    assert all(payload in (tmp_path / "out.gguf").read_bytes() for payload in payloads)


def test_grid_tiers_are_measured_as_exported_with_no_llama_cpp(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    tiers = ["IQ3_S", "IQ3_XXS", "IQ2_S", "IQ2_XS", "IQ2_XXS", "IQ1_M", "IQ1_S"]
    source = write(tmp_path / "in.gguf", {f"{tier}.weight": weights(100, 256) for tier in tiers})
    estimates = tierscope("inspect", source)["tensors"][0]["tiers"]
    cells = by_id(tierscope("inspect", source, "--exact", "--tiers", ",".join(tiers)))
    export_as_previewed(source, tmp_path / "out.gguf", *settings({f"{tier}.weight": tier for tier in tiers}))
    tierscope("export", tmp_path / "out.gguf", "--set", "*=F32", "-o", tmp_path / "back.gguf")
    for tier in tiers:
        name = f"{tier}.weight"
        values = decoded(stored(tmp_path / "out.gguf"), name)
        check_figures(cells[name]["tiers"][tier], decoded(stored(source), name), values, name)
        assert not estimates[tier]["exact"]
        assert estimates[tier]["mse"] == pytest.approx(cells[name]["tiers"][tier]["mse"], rel=0.05)
        np.testing.assert_array_equal(decoded(stored(tmp_path / "back.gguf"), name), values)


def test_split_set_opens_from_any_shard_and_exports_merged(tmp_path):
    whole = write_llama(tmp_path / "whole.gguf")
    write_llama(tmp_path / "set.gguf", split_max_tensors=7, small_first_shard=True)
    shards = sorted(tmp_path.glob("set-*"))
    assert len(shards) == 4
    tierscope("export", whole)
    assert tierscope("export", shards[2])["files"][0]["path"] == str(tmp_path / "set-Q4_K_M.gguf")
    assert (tmp_path / "set-Q4_K_M.gguf").read_bytes() == (tmp_path / "whole-Q4_K_M.gguf").read_bytes()
    shards[3].unlink()
    assert f"{shards[3].name} is missing" in refusal("inspect", shards[0])


def test_bytes_do_not_depend_on_the_thread_count(tmp_path):
    source = write(
        tmp_path / "in.gguf", {f"blk.0.{role}.weight": weights(5000, 256) for role in ("attn_q", "attn_k", "attn_v")}
    )
    mix = ["--set", "*=Q4_K", "--set", "*_q*=ternary", "--set", "*_k*=nvfp4"]
    for threads in (1, 2, 5):
        tierscope("export", source, *mix, "--threads", threads, "-o", tmp_path / f"out{threads}")
    assert len({path.read_bytes() for path in tmp_path.glob("out*")}) == 1


@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_non_finite_weights_are_flagged_and_never_silently_encoded(tmp_path, poison):
    values = weights(600, 256)
    values[599, 255] = poison
    source = write(tmp_path / "in.gguf", {"bad.weight": values, "good.weight": weights(4, 256)})
    bad, good = tierscope("inspect", source)["tensors"]
    assert (bad["non_finite"], good["non_finite"]) == (1, 0)
    assert bad["tiers"]["Q4_K"]["mse"] is None
    assert "1 NaN or infinite weight" in bad["tiers"]["Q4_K"]["unavailable"]
    for tier in ("Q4_K", "ternary"):
        assert "in.gguf: tensor bad.weight holds NaN" in refusal("export", source, "--set", f"*={tier}")
    assert list(tmp_path.iterdir()) == [source]
    assert "bad.weight" in tierscope("export", source, "--set", "*=F16", "-o", tmp_path / "half.gguf")["notes"][0]
    np.testing.assert_equal(stored(tmp_path / "half.gguf")["bad.weight"].data, values.astype(np.float16))


def test_weights_beyond_fp16_are_reported(tmp_path):
    source = write(tmp_path / "in.gguf", {"big.weight": weights(4, 256, deviation=1e6)})
    assert (
        "clipped in big.weight"
        in tierscope("export", source, "--set", "*=F16", "-o", tmp_path / "out.gguf")["notes"][0]
    )
    assert np.abs(stored(tmp_path / "out.gguf")["big.weight"].data).max() == 65504


@pytest.mark.parametrize(
    ("tensors", "entries", "cause"),
    [
        ([("w", [2**40, 2**40], 0, b"1234")], [], "tensor w has the impossible shape"),
        ([("w", [100, 2], 12, bytes(288))], [], "tensor w has rows of 100"),
        ([("w", [64], 0, bytes(32)), ("v", [64], 0, bytes(256))], [], "tensor w needs 256 bytes"),
        ([("w", [1], 0, bytes(4))] * 2, [], '"w" appears twice'),
        ([], [text("k") + struct.pack("<I", 99)], "key k has the unknown value type 99"),
        ([], [text("k") + struct.pack("<IIQ", 9, 8, 2**60)], "truncated or damaged"),
        ([], [text("k") + struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 50], "nests arrays"),
        ([], [text("general.alignment") + struct.pack("<II", 4, 0)], "general.alignment is 0"),
    ],
)
def test_damaged_headers_name_the_cause(tmp_path, tensors, entries, cause):
    assert cause in refusal("inspect", write_raw(tmp_path / "bad.gguf", tensors, entries))


def test_memory_counts_routed_experts_apart(tmp_path):
    report = tierscope("plan", write_llama(tmp_path / "in.gguf", experts=4), "--context", 256)
    experts = sum(tensor["bytes"] for tensor in report["tensors"] if "_exps" in tensor["id"])
    others = sum(tensor["bytes"] for tensor in report["tensors"]) - experts
    table = by_id(report)["token_embd.weight"]["bytes"]
    expected = {"weights": others - table, "routed experts": experts, "KV cache": 2 * 128 * 2 * 2 * 256}
    parts = {part["part"]: part["bytes"] for part in report["memory"] if "buffers" not in part["part"]}
    assert parts == expected | {"embedding weights": table}
