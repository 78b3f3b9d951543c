"""Sizes, pasted commands, and plans and sensitivity files, as people type them."""

import json
import resource

import pytest
from checks import refusal, tiers_of
from gguf_models import weights, write_llama, write_raw
from test_importance import importance, write_legacy

from support.programs import CLI, ROOT, run, tierscope

PLAN = {"format": "tierscope-plan", "version": 1}
SENSITIVITY = {"format": "tierscope-sensitivity", "version": 1}
PROBED = {"together": 1, "probes": [{"tier": "Q4_K", "error": 0.005, "damage": 0.001}]}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_llama(tmp_path_factory.mktemp("typed") / "model.gguf")


@pytest.fixture
def saved(tmp_path):
    def save(contents, name="typed"):
        (tmp_path / name).write_text(contents if isinstance(contents, str) else json.dumps(contents), encoding="utf-8")
        return tmp_path / name

    return save


def within(megabytes):
    """Options that cap a run's memory and its time on the processor, which a busy machine does not stretch."""

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    return {"preexec_fn": limit}


def many_tensors(path, count):
    names, row = [f"blk.{layer}.ffn_up.weight" for layer in range(count)], weights(32).astype("<f2").tobytes() * 2
    return write_raw(path, [(name, [32, 2], 1, row) for name in names]), names


def test_sizes_are_read_as_people_write_them(model):
    tensors = tierscope("inspect", model, "--tiers", "F16")["tensors"]
    at_bits = int(sum(tensor["weights"] for tensor in tensors) * 4.5 / 8)
    sizes = {
        650_000: ["0,65 MB", "0.65\u00a0MB", "650\u202fkb", "650,000", "6.5e5", "0.65M", "650 kilobytes"],
        at_bits: ["4,5bpw", "4.5 bits", "4.5 BPW"],
        model.stat().st_size // 2: ["50%", "50 %"],
        600 * 1024: ["600KiB"],
    }
    for size, spellings in sizes.items():
        expected = tierscope("plan", model, "--fit", size)
        assert 0.95 * size < expected["download"] <= size
        for spelling in spellings:
            assert tierscope("plan", model, "--fit", spelling) == expected, spelling
    assert tierscope("plan", model, "--fit", "0,65", "MB") == tierscope("plan", model, "--fit", 650_000)


@pytest.mark.parametrize(
    ("size", "cause"),
    [
        ("4.5", "needs a unit: write 4.5GB, 4.5MB or 4.5bpw"),
        ("4,5", "needs a unit"),
        ("1,500MB", "ambiguous: write 1.5 or 1500"),
        *((size, "takes a size such as") for size in ("small", "0MB", "1.2.3GB", "4 parsecs", "1e30", "nan", "~1GB")),
    ],
)
def test_sizes_that_are_unclear_are_refused(model, size, cause):
    assert cause in refusal("plan", model, "--fit", size, status=2)


@pytest.mark.parametrize(
    "command",
    [
        "llama-quantize --tensor-type=attn_q=q8_0 --leave-output-tensor in.gguf out.gguf Q4_K_S",
        "$ ./llama-quantize \u2013tensor-type \u201cattn_q=q8_0\u201d \u2014leave-output-tensor a.gguf b.gguf q4_k_s 8",
        "C:\\llama> llama-quantize.exe ^\r\n --tensor-type attn_q=q8_0 ^\r\n --leave-output-tensor ^\r\n a b Q4_K_S",
        "& .\\llama-quantize.exe `\n --tensor-type \u2018attn_q=q8_0\u2019 `\n --leave-output-tensor a.gguf Q4_K_S",
        "```sh\nllama quantize --tensor-type-file /far/types.txt \\\n --leave-output-tensor a.gguf b.gguf 14\n```",
        "cd models && llama-quantize\u00a0--tensor-type attn_q=q8_0 --leave-output-tensor 'a b.gguf' Q4_K_S | tee log",
    ],
)
def test_a_pasted_command_is_honoured_however_it_was_copied(model, saved, command):
    saved("attn_q=q8_0", "types.txt")
    expected = tierscope("plan", model, "--preset", "Q4_K_S", "--set", "*attn_q*=Q8_0", "--set", "output.weight=F16")
    assert tiers_of(tierscope("plan", model, "--recipe", saved(command))) == tiers_of(expected)


@pytest.mark.parametrize(
    "words",
    [
        "--prune-layers 0,1",
        "--override-kv general.name=str:mine",
        "--keep-split",
        "--frobnicate",
        "\u2013frobnicate",
        "--tensor-type-file gone.txt",
        "--imatrix gone.dat",
    ],
)
def test_words_that_are_not_honoured_are_named(model, saved, words):
    report = tierscope("plan", model, "--recipe", saved(f"llama-quantize \\\n {words} in.gguf out.gguf Q6_K"))
    assert report["preset"] == "Q6_K"
    assert any(f'"{words}" on line 2 is passed over' in note for note in report["notes"])


def test_a_commands_type_and_matrix_give_way_to_those_that_are_asked_for(model, saved, tmp_path):
    for name in ("its.dat", "mine.dat"):
        write_legacy(tmp_path / name, {"blk.0.attn_q.weight": importance(256)})
    recipe = saved("llama-quantize --imatrix its.dat --tensor-type attn_q=q4_0 in.gguf Q6_K")
    tierscope("plan", model, "--recipe", recipe, "-o", tmp_path / "plan.json")
    assert json.loads((tmp_path / "plan.json").read_text())["options"]["imatrix"] == "its.dat"
    report = tierscope("plan", model, "--recipe", recipe, "--preset", "Q8_0", "--imatrix", tmp_path / "mine.dat")
    assert set(tiers_of(report).values()) == {"Q8_0", "Q4_0", "F32"}
    assert "its type Q6_K is passed over" in str(report["notes"])
    assert "its.dat is passed over, since mine.dat is in use" in str(report["notes"])


@pytest.mark.parametrize("pattern", ["(.*)*exps", "(.*.*)*(.*)*exps", "(\\w|.|[a-z.])+(\\w|.)+exps", "((.+)+)+\\1exps"])
def test_a_pattern_that_backtracks_ends_with_an_answer_or_its_line(tmp_path, saved, pattern):
    source = write_llama(tmp_path / "experts.gguf", layers=1, experts=2)
    result = run(CLI, "plan", source, "--recipe", saved(f"{pattern}=q4_0"), "--json", check=False, **within(500))
    if result.returncode == 0:
        changed = {name for name, tier in tiers_of(json.loads(result.stdout)).items() if tier == "Q4_0"}
        assert changed == {"blk.0.ffn_up_exps.weight", "blk.0.ffn_down_exps.weight"}
    else:
        assert result.returncode == 1
        assert f'line 1 has "{pattern}", which takes too many steps' in result.stderr


def test_a_plan_without_tensors_follows_its_preset_and_rules(model, saved):
    rules = [{"glob": "blk.0.*", "tier": "q8_0"}, {"glob": "nothing", "tier": "Q4_0"}]
    for plan, mix in [
        ({"preset": "q3_k_m"}, ["--preset", "Q3_K_M"]),
        ({"rules": rules}, ["--set", "blk.0.*=Q8_0"]),
        ({"preset": "Q3_K_M", "rules": rules, "tensors": {}}, ["--preset", "Q3_K_M", "--set", "blk.0.*=Q8_0"]),
    ]:
        report = tierscope("plan", model, "--plan", saved(PLAN | plan))
        assert tiers_of(report) == tiers_of(tierscope("plan", model, *mix))
        assert ("rule 2" in [skip["id"] for skip in report["skipped"]]) == ("rules" in plan)


@pytest.mark.parametrize(
    ("plan", "remark"),
    [
        ({"preset": "Q6_K", "rule": []}, 'unknown key "rule" is passed over'),
        ({"preset": "Q6_K", "options": {"blocksize": 64}}, 'unknown key "blocksize"'),
        ({"rules": [{"glob": "*", "layer": 0, "tier": "Q6_K"}]}, 'unknown key "layer"'),
        ({"preset": "Q6_K", "sensitivity": "gone.json"}, "gone.json is missing"),
        ({"preset": "Q6_K", "pinned": ["blk.9.ffn_up.weight"]}, "no tier to pin for blk.9.ffn_up.weight"),
        ({"preset": "Q6_K", "tensors": {"output.weight": "Q8_0"}}, "its preset and rules are not applied"),
        ({"tensors": {}}, "gives no tensor a tier"),
    ],
)
def test_what_a_plan_says_in_vain_is_named(model, saved, plan, remark):
    assert any(remark in note for note in tierscope("plan", model, "--plan", saved(PLAN | plan))["notes"])


def test_a_plan_that_cannot_be_followed_is_refused(model, saved):
    assert 'unknown key "presets"' in refusal("plan", model, "--plan", saved(PLAN | {"presets": "Q6_K"}))
    assert "Q4_K_M" in refusal("plan", model, "--plan", saved(PLAN | {"preset": "Q9"}))
    plan = saved(PLAN | {"preset": "Q6_K", "sensitivity": "gone.json"})
    assert "gone.json" in refusal("plan", model, "--plan", plan, "--fit", "5bpw")


def test_an_unknown_key_of_a_sensitivity_file_is_named(model, saved):
    file = saved(SENSITIVITY | {"tensors": {"output.weight": PROBED | {"weight": 2}}})
    assert 'unknown key "weight"' in str(tierscope("plan", model, "--sensitivity", file)["notes"])


def test_a_long_sensitivity_file_is_read_in_linear_time(model, saved):
    """In quadratic time, this would take minutes."""
    strangers = {f"blk.{layer}.other.weight": PROBED for layer in range(100_000)}
    file = saved(SENSITIVITY | {"tensors": strangers | {"output.weight": PROBED}})
    report = tierscope("plan", model, "--sensitivity", file, "--threads", 1, **within(500))
    assert "measured on another model" in str(report["notes"])


def test_a_huge_json_array_is_refused_in_little_memory(model, saved):
    file = saved("[" + "0," * 30_000_000 + "0]")
    assert "more than 4000000 values" in refusal("plan", model, "--plan", file, "--threads", 1, **within(500))


def test_many_tensors_are_inspected_in_little_memory(tmp_path):
    source, names = many_tensors(tmp_path / "many.gguf", 5_000)
    assert [tensor["id"] for tensor in tierscope("inspect", source, "--threads", 1, **within(60))["tensors"]] == names


def test_a_row_too_long_to_hold_is_named(tmp_path):
    source = write_raw(tmp_path / "wide.gguf", [("wide.weight", [1 << 29, 2], 1, b"")])
    with source.open("r+b") as file:
        file.truncate(source.stat().st_size + (1 << 31))
    for command in ("inspect", "export"):
        line = refusal(command, source, "--threads", 1, **within(500))
        assert line.startswith(f"{source}: tensor wide.weight has rows of 536870912 weights")


def test_a_plan_remembers_its_split(model, tmp_path):
    report = tierscope("plan", model, "--split", "200kB", "-o", tmp_path / "plan.json")
    assert len(report["files"]) > 1
    assert tierscope("plan", model, "--plan", tmp_path / "plan.json")["files"] == report["files"]
    assert len(tierscope("plan", model, "--plan", ROOT / "tests" / "samples" / "plan-v4.json")["files"]) > 1
