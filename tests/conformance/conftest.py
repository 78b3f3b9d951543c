import sys
from pathlib import Path

import pytest

from support import fixtures


@pytest.fixture(scope="session")
def real():
    """The folder of real models, found before the cache is redirected."""
    return fixtures.default_folder()


@pytest.fixture(autouse=True)
def private_folders(real, tmp_path_factory, monkeypatch):
    for variable in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(variable, str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def this_python(monkeypatch):
    monkeypatch.setenv("TIERSCOPE_PYTHON", sys.executable)


@pytest.fixture
def minilm(real) -> Path:
    return real / "minilm" / "onnx" / "model.onnx"
