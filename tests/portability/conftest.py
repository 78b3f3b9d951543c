import json
import os
import shlex
import subprocess

import pytest

from support import fixtures
from support.programs import run


@pytest.fixture(scope="session")
def real():
    return fixtures.default_folder()


@pytest.fixture(scope="session")
def other_words():
    """What starts the command line of the other system."""
    return shlex.split(os.environ["TIERSCOPE_OTHER"])


@pytest.fixture
def other(other_words):
    return lambda *words, **options: json.loads(run(*other_words, *words, "--json", **options).stdout)


@pytest.fixture(autouse=True)
def private_folders(real, tmp_path, tmp_path_factory, monkeypatch):
    for variable in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(variable, str(tmp_path_factory.mktemp("home")))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def display():
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-screen", "0", "1366x768x24"], stdout=subprocess.PIPE) as server:
        yield f":{int(server.stdout.readline())}"
        server.terminate()
