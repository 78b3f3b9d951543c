"""What scripts written for a release rely on. test_llama_release.py has the part that needs llama.cpp."""

import copy
import json

import pytest

from support.programs import CLI, ROOT
from support.release import Bench, keys_of, losses, replay, unexercised

RELEASE = json.loads((ROOT / "tests/samples/release-b47345c.json").read_text(encoding="utf-8"))


@pytest.fixture
def bench(tmp_path):
    return Bench(CLI, tmp_path, has_llama=False)


def test_every_command_line_and_preset_does_what_it_did(bench):
    assert replay(bench, RELEASE["alone"]) == []


def test_every_command_flag_and_tier_is_still_listed(bench):
    assert set(RELEASE["flags"]) <= {"", *bench.commands()}
    for command, flags in RELEASE["flags"].items():
        assert set(flags.split()) <= set(bench.flags(command)), command
    assert RELEASE["tiers"].items() <= bench.tiers().items()


def test_the_record_exercises_every_command_and_flag():
    assert unexercised(RELEASE) == []
    thinner = copy.deepcopy(RELEASE)
    del thinner["alone"]["lines"]["export tiny-F16.gguf --force"]
    assert unexercised(thinner) == ["export --force"]


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ('{"files": [{"bytes": 2, "hash": ""}], "notes": [], "more": 1}', []),
        ('{"files": [{"size": 2}], "notes": [""]}', ["files[].bytes is gone"]),
        ('{"files": [{"bytes": 2.0}], "notes": [""]}', ["files[].bytes was integer, and is number"]),
        ('{"files": [{"bytes": 2}], "notes": [{}]}', ["notes[] was string, and is object"]),
        ('{"files": [{"bytes": 2}]}', ["notes is gone"]),
    ],
)
def test_a_key_may_be_added_but_not_lost_or_retyped(printed, expected):
    recorded = {"exit": 0, "keys": keys_of('{"files": [{"bytes": 1}], "notes": [""]}')}
    assert list(losses(recorded, {"exit": 0, "keys": keys_of(printed)})) == expected
