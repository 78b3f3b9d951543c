import pytest

from support import fixtures
from support.devices import rpc_server


@pytest.fixture(scope="session")
def real():
    return fixtures.default_folder()


@pytest.fixture(autouse=True)
def private_cache(real, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def server():
    with rpc_server() as started:
        yield started
