"""resources/convert/model_types.json, against the config classes of transformers."""

import copy
import dataclasses
import hashlib
import json

import pytest
from checks import refusal
from converting import RECORD
from transformers import CONFIG_MAPPING

from support.checkpoints import write_checkpoint
from support.programs import CLI, ROOT, run

TABLE = json.loads((ROOT / "resources" / "convert" / "model_types.json").read_bytes())
TYPES = TABLE["types"]


def defaults_of(kind):
    return {
        field.name: field.default_factory() if field.default is dataclasses.MISSING else field.default
        for field in dataclasses.fields(CONFIG_MAPPING[kind])
    }


@pytest.mark.parametrize("kind", TYPES)
def test_every_setting_is_converted_fixed_or_inert_and_has_the_default_of_transformers(kind):
    rules, defaults = TYPES[kind], json.loads(json.dumps(defaults_of(kind)))
    known = [
        *TABLE["inert"],
        *TABLE["tokens"],
        *(key for part in ("converted", "fixed", "inert", "parts") for key in rules.get(part, [])),
    ]
    assert set(defaults) <= set(known)
    for key, value in defaults.items():
        if key in rules["converted"] and key != "rope_parameters":
            assert rules["converted"][key] == value, key
        elif key in rules.get("fixed", {}):
            assert value is None or value in rules["fixed"][key], key
    rotary = getattr(CONFIG_MAPPING[kind](), "rope_parameters", None) or {}
    if "rope_theta" in rules["converted"]:
        assert rules["converted"]["rope_theta"] == rotary.get("full_attention", rotary)["rope_theta"]


def sections_of(config):
    return [config] + [config[key] for key in ("text_config", "vision_config", "audio_config") if config.get(key)]


def another(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, dict):
        return {
            key: another(each) if key == "rope_theta" or isinstance(each, dict) else each for key, each in value.items()
        }
    return value[:-1] if isinstance(value, list) else value + "x" if isinstance(value, str) else 2 * value + 3


# These decide nothing while another setting is as the samples have it, or they only cause a note.
IDLE = {"use_sliding_window", "max_window_layers", "no_rope_layer_interval", "tie_word_embeddings"}
IDLE_IN = {
    "mistral": {"sliding_window"},
    "qwen2": {"layer_types"},
    "qwen2_moe": {"layer_types", "sliding_window"},
    "qwen3": {"layer_types"},
    "smollm3": {"layer_types"},
    "gemma4_text": {"vocab_size_per_layer_input", "use_double_wide_mlp"},
}
RANDOM = [title for title, case in RECORD.items() if "config" in case and title not in ("llama3", "gpt-oss-mxfp4")]


@pytest.mark.parametrize("title", RANDOM)
def test_a_setting_that_is_not_inert_changes_the_export_or_stops_it(title, tmp_path):
    folder = write_checkpoint(tmp_path / "model", RECORD[title])
    (output := tmp_path / "out").mkdir()

    def outcome(config):
        (folder / "config.json").write_text(json.dumps(config))
        for file in output.iterdir():
            file.unlink()
        status = run(CLI, "export", folder, "--set", "*norm.weight=F32", "-o", output, check=False).returncode
        assert status in (0, 1)
        return [hashlib.md5(file.read_bytes()).digest() for file in sorted(output.iterdir())]

    usual, ignored = outcome(RECORD[title]["config"]), set()
    assert usual
    for number, section in enumerate(sections_of(RECORD[title]["config"])):
        kind = section["model_type"]
        keys = {*TYPES[kind]["converted"], *TYPES[kind].get("fixed", [])} - IDLE - IDLE_IN.get(kind, set())
        for key in keys & {key for key, value in section.items() if value is not None}:
            config = copy.deepcopy(RECORD[title]["config"])
            sections_of(config)[number][key] = another(section[key]) if section[key] != [] else [0]
            ignored |= {(kind, key)} if outcome(config) == usual else set()
    assert ignored == set()


def test_a_fixed_setting_is_refused_by_name_even_where_the_file_is_silent(tmp_path):
    config = {key: value for key, value in RECORD["qwen3-moe"]["config"].items() if key != "norm_topk_prob"}
    folder = write_checkpoint(tmp_path / "model", RECORD["qwen3-moe"] | {"config": config})
    assert '"norm_topk_prob" is false, and for this family llama.cpp has only true' in refusal("export", folder)
