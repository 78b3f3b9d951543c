"""Models in Ollama's store, which Ollama itself makes, and the Modelfiles that it then reads."""

import json
import os
import shlex
import socket
import subprocess
import time
from pathlib import Path

import pytest
import runnable_models as models
from checks import export_as_previewed, refusal

from support.programs import run, tierscope

MODELFILE = '''FROM ./source.gguf
TEMPLATE """<u>{{ .Prompt }}</u>
"quoted" {{ .Response }}"""
SYSTEM Be brief.
PARAMETER stop "<u>"
PARAMETER stop "two words"
PARAMETER temperature 0.25
PARAMETER num_ctx 1000000
MESSAGE user Hello
LICENSE Mine
'''


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The environment of a server of our own, whose store holds tiny:latest and me/tiny:1b."""
    home = tmp_path_factory.mktemp("ollama")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    own = {"HOME": str(home), "OLLAMA_HOST": address, "OLLAMA_MODELS": str(home / "store"), "OLLAMA_NO_CLOUD": "1"}
    environment = os.environ | own
    process = subprocess.Popen(
        ["ollama", "serve"], env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        while process.poll() is None and run("ollama", "list", env=environment, check=False).returncode != 0:
            time.sleep(0.1)
        models.llama(home / "source.gguf")
        (home / "Modelfile").write_text(MODELFILE)
        for name in ("tiny", "me/tiny:1b"):
            run("ollama", "create", name, "-f", home / "Modelfile", env=environment)
        yield environment
    finally:
        process.terminate()
        process.wait()


@pytest.fixture
def store(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", server["OLLAMA_MODELS"])
    return Path(server["OLLAMA_MODELS"])


def layers_of(store, name):
    manifest = json.loads((store / "manifests/registry.ollama.ai/library" / name / "latest").read_bytes())
    blobs = {
        layer["mediaType"].rpartition(".")[2]: store / "blobs" / layer["digest"].replace(":", "-")
        for layer in manifest["layers"]
    }
    return {
        kind: json.loads(blob.read_bytes()) if kind in ("params", "messages") else blob.read_bytes()
        for kind, blob in blobs.items()
    }


def test_an_export_goes_back_into_ollama_with_its_template_and_parameters(server, store, tmp_path):
    before = sorted(store.rglob("*"))
    (here := tmp_path / "my models").mkdir()
    report = tierscope("export", "ollama:tiny", "--preset", "Q8_0", cwd=here)
    assert sorted(store.rglob("*")) == before
    assert report["download"] == sum(file.stat().st_size for file in here.iterdir())
    [line] = [note.partition(": ")[2] for note in report["notes"] if "ollama create" in note]
    run(*shlex.split(line), env=server)
    ours, theirs = layers_of(store, "tiny-q8_0"), layers_of(store, "tiny")
    assert len(ours.pop("model")) < len(theirs.pop("model")) / 2
    assert ours == theirs
    assert set(ours) == {"template", "system", "params", "messages", "license"}


def test_names_and_manifests_open_and_a_plan_finds_them_again(store, tmp_path):
    manifest = store / "manifests/registry.ollama.ai/me/tiny/1b"
    for name in ("ollama:TINY:latest", "ollama:registry.ollama.ai/library/tiny", "Ollama:me/tiny:1B", manifest):
        assert len(tierscope("plan", name, "-o", tmp_path / "plan.json")["tensors"]) == 20
    assert (tmp_path / json.loads((tmp_path / "plan.json").read_bytes())["model"]["path"]).resolve() == manifest
    export_as_previewed("ollama:me/tiny:1b", tmp_path / "out.gguf")
    assert "Ollama has no such model; it has me/tiny:1b, " in refusal("plan", "ollama:me/tiny")
    assert "is in Ollama's store" in refusal("export", "ollama:tiny", "-o", store / "blobs" / "x.gguf")
    blob = max((store / "blobs").iterdir(), key=lambda file: file.stat().st_size)
    assert Path(tierscope("plan", blob, cwd=tmp_path)["files"][0]["path"]).parent == tmp_path


def test_a_faulty_manifest_names_the_cause(store):
    good = json.loads((store / "manifests/registry.ollama.ai/library/tiny/latest").read_bytes())
    (bad := store / "manifests/registry.ollama.ai/library/wrong/latest").parent.mkdir()

    def refused(layers):
        bad.write_text(json.dumps(good | {"layers": layers}))
        return refusal("plan", "ollama:wrong")

    assert "no GGUF weights" in refused(good["layers"][1:])
    assert "is not a SHA-256 digest" in refused([good["layers"][0] | {"digest": "sha256:../../source.gguf"}])
    assert "pull the model again" in refused([good["layers"][0] | {"digest": "sha256:" + "0" * 64}])


def test_a_projector_is_copied_and_the_store_is_not_named(store, tmp_path):
    good = json.loads((store / "manifests/registry.ollama.ai/library/tiny/latest").read_bytes())
    (manifest := store / "manifests/registry.ollama.ai/library/seeing/latest").parent.mkdir()
    more = [
        good["layers"][0] | {"mediaType": f"application/vnd.ollama.image.{kind}"} for kind in ("projector", "draft")
    ]
    manifest.write_text(json.dumps(good | {"layers": good["layers"] + more}))
    report = tierscope("export", "ollama:seeing", "--preset", "Q8_0", cwd=tmp_path)
    assert "lack this model's draft layer" in str(report["notes"])
    [projector], [modelfile] = tmp_path.glob("projector-*.gguf"), tmp_path.glob("*.Modelfile")
    assert projector.read_bytes() == layers_of(store, "tiny")["model"]
    assert (f'FROM """./{projector.name}"""' in modelfile.read_text(), str(store) in modelfile.read_text()) == (
        True,
        False,
    )


def test_the_desktop_apps_folder_is_found_by_its_log(store, tmp_path, monkeypatch):
    monkeypatch.delenv("OLLAMA_MODELS")
    monkeypatch.setenv("HOME", str(tmp_path))
    (log := tmp_path / ".ollama" / "logs" / "server.log").parent.mkdir(parents=True)
    log.write_text(f'msg="server config" env="map[OLLAMA_MAX_QUEUE:512 OLLAMA_MODELS:{store} OLLAMA_NOHISTORY:false]"')
    assert len(tierscope("plan", "ollama:tiny")["tensors"]) == 20
