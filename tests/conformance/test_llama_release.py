"""The part of a release's command line that needs llama.cpp."""

from test_release import RELEASE

from support.programs import CLI
from support.release import Bench, replay


def test_every_command_line_and_preset_does_what_it_did(tmp_path):
    assert replay(Bench(CLI, tmp_path, has_llama=True), RELEASE["with llama.cpp"]) == []
