"""The families that Tierscope lacks, through the real converter that `setup --for converter` installs."""

import ast
import json
import shutil
from contextlib import closing
from pathlib import Path

import gguf
import pytest

from support import checkpoints
from support.hub_server import Hub
from support.programs import CLI, ROOT, run, tierscope

RECORD = json.loads(checkpoints.RECORD.read_bytes())


@pytest.fixture(scope="session", autouse=True)
def converter():
    return Path(tierscope("setup", "--for", "converter")["converter"])


@pytest.fixture
def olmo(tmp_path):
    """OLMo is a Llama whose norms have no weights."""
    case = RECORD["smollm3"]
    config = case["config"] | {"architectures": ["OlmoForCausalLM"], "model_type": "olmo"}
    shapes = {name: shape for name, shape in case["shapes"].items() if "norm" not in name}
    return checkpoints.write_checkpoint(tmp_path / "olmo", case | {"config": config, "shapes": shapes})


def test_the_list_of_classes_is_the_converters(converter):
    source = ast.parse((converter / "llama.cpp" / "conversion" / "__init__.py").read_bytes())
    tables = {each.target.id: each.value for each in source.body if isinstance(each, ast.AnnAssign)}
    texts, projectors = (ast.literal_eval(tables[name]) for name in ("TEXT_MODEL_MAP", "MMPROJ_MODEL_MAP"))
    listed = (ROOT / "resources" / "convert" / "upstream_classes.txt").read_text().split()
    assert listed == [name + "+" * (name in projectors) for name in sorted(texts)]


def test_a_model_is_converted_once_and_then_works_like_any_other(olmo, tmp_path):
    assert "with llama.cpp's converter" in run(CLI, "plan", olmo).stderr
    short = ["--context", 64, "--chunks", 2, "--tokens", 600]
    result = run(CLI, "export", olmo, "--fit", "5.5MB", "--calibrate", "--score", *short, "--json")
    assert "Converting" not in result.stderr
    report = json.loads(result.stdout)
    assert Path(report["files"][0]["path"]).parent == tmp_path
    assert gguf.GGUFReader(report["files"][0]["path"]).fields["general.architecture"].contents() == "olmo"
    assert 0 < report["scores"]["results"][0]["kl_divergence"] < 0.3
    assert "source file" in run(CLI, "export", olmo, "-o", olmo / "model.safetensors", "--force", check=False).stderr


def test_a_model_on_the_hub_is_downloaded_for_it(olmo, tmp_path, monkeypatch):
    with closing(Hub(tmp_path / "hub")) as hub:
        shutil.copytree(olmo, hub.folder / "me" / "olmo")
        monkeypatch.setenv("HF_ENDPOINT", hub.address)
        tierscope("export", "hf:me/olmo", "-o", tmp_path / "remote.gguf")
    tierscope("export", olmo, "-o", tmp_path / "local.gguf")
    assert checkpoints.summary_of(tmp_path / "remote.gguf") == checkpoints.summary_of(tmp_path / "local.gguf")


def test_a_model_that_sees_gets_the_converters_projector(tmp_path):
    case = RECORD["mistral3"]
    text = case["config"]["text_config"] | {"model_type": "mistral", "rope_parameters": None, "rope_theta": 1e6}
    config = case["config"] | {
        "architectures": ["LlavaForConditionalGeneration"],
        "model_type": "llava",
        "text_config": text,
    }
    folder = checkpoints.write_checkpoint(tmp_path / "llava", case | {"config": config})
    checkpoints.add_tokens(folder, {"[IMG_BREAK]": 441})
    assert tierscope("export", folder)["load"].endswith("mmproj-llava-BF16.gguf")
    assert checkpoints.summary_of(tmp_path / "mmproj-llava-BF16.gguf")["tensors"] == case["projector"]["tensors"]


def test_a_models_own_code_is_never_run(olmo, tmp_path):
    """For this family the converter asks transformers to trust it."""
    (olmo / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\nclass Own: pass\n")
    checkpoints.edit_json(olmo / "config.json", architectures=["DreamModel"], model_type="Dream")
    checkpoints.edit_json(olmo / "config.json", auto_map={"AutoConfig": "own.Own"})
    checkpoints.edit_json(
        olmo / "tokenizer_config.json", tokenizer_class="Own", auto_map={"AutoTokenizer": ["own.Own", None]}
    )
    result = run(CLI, "export", olmo, check=False)
    assert (result.returncode, (tmp_path / "ran").exists()) == (1, False)
    assert "own Python code, which is never run" in result.stderr
    assert "can be inspected" in tierscope("inspect", olmo)["notes"][-1]
