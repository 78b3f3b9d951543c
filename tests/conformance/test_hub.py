"""Models on the Hugging Face Hub: against a server of our own, the Hub's own client, and the real thing."""

import json
import os
import shutil
import signal
import ssl
import subprocess
import time
from contextlib import closing
from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest
from checks import by_id, export_as_previewed, refusal, tiers_of
from gguf_models import payloads, weights, write, write_llama
from huggingface_hub import snapshot_download
from onnx_models import saved, zoo

from support import checkpoints
from support.hub_server import Hub, Reply, hash_of
from support.programs import CLI, run, tierscope

RECORD = json.loads(checkpoints.RECORD.read_bytes())
NAME, TOKEN = "hf:me/tiny", "hf_secret123"


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path):
    for name in ("HF_HOME", "HF_HUB_CACHE", "HF_TOKEN", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = Hub(tmp_path / "hub")
    monkeypatch.setenv("HF_ENDPOINT", server.address)
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
    (server.folder / "me" / "tiny").mkdir(parents=True)
    yield server
    server.close()


@pytest.fixture
def repository(hub):
    return hub.folder / "me" / "tiny"


@pytest.fixture
def model(repository):
    return write_llama(repository / "tiny-F16.gguf")


def exported(source, *mix):
    [file] = tierscope("export", source, *mix, "-o", "out.gguf", "--force")["files"]
    return payloads(file["path"])


def on_store(change, first=3, times=1):
    """A fault for some of the requests for weights."""
    numbers = count()
    return lambda visit, reply: change(reply) if visit.is_to_store and 0 <= next(numbers) - first < times else None


def test_a_mirror_is_trusted_once_its_certificate_is_named(hub, model, monkeypatch):
    subject = ["-subj", "/CN=mirror", "-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", *subject, "-keyout", "key.pem", "-out", "own.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("own.pem", "key.pem")
    with closing(Hub(hub.folder, tls)) as mirror:
        monkeypatch.setenv("HF_ENDPOINT", mirror.address)
        assert "certificate" in refusal("inspect", NAME)
        assert not mirror.visits
        monkeypatch.setenv("SSL_CERT_FILE", "own.pem")
        assert exported(NAME) == exported(model)


def test_an_adapter_here_or_on_the_hub_is_merged_into_a_base_on_the_hub(hub, repository, tmp_path):
    case = json.loads(checkpoints.VARIATIONS.read_bytes())["lora"]
    adapter = checkpoints.write_variation(tmp_path, RECORD["llama"], case)
    merged = exported(adapter)
    assert not hub.visits
    shutil.copytree(tmp_path / "base", repository, dirs_exist_ok=True)
    checkpoints.edit_json(adapter / "adapter_config.json", base_model_name_or_path="me/tiny")
    shutil.copytree(adapter, hub.folder / "me" / "tuned")
    assert exported(adapter) == exported("hf:me/tuned") == merged
    for name, cause in (("me/gone", "base model cannot be opened"), (str(tmp_path / "base"), "is not to be found")):
        checkpoints.edit_json(hub.folder / "me" / "tuned" / "adapter_config.json", base_model_name_or_path=name)
        assert cause in refusal("export", "hf:me/tuned", "--no-cache")


def test_a_projector_is_streamed_with_its_model(hub, repository, tmp_path):
    checkpoints.write_checkpoint(repository, RECORD["gemma4"])
    tierscope("export", repository, "-o", tmp_path / "tiny-Q4_K_M.gguf")
    tierscope("export", NAME)
    assert hub.sent() < 1.5 * sum(file.stat().st_size for file in repository.iterdir())
    for name in ("tiny-Q4_K_M.gguf", "mmproj-tiny-BF16.gguf"):
        assert Path(name).read_bytes() == (tmp_path / name).read_bytes()


def test_a_folder_is_streamed_once_to_the_file_that_a_local_copy_gives(hub, repository, tmp_path):
    checkpoints.write_checkpoint(repository, RECORD["qwen2"])
    zoo().save(repository / "model.onnx", 17)
    local = tierscope("export", repository / "config.json", "--preset", "Q8_0", "-o", tmp_path / "local.gguf")
    preview = tierscope("plan", NAME, "--preset", "Q8_0")
    assert preview["bytes"] == local["bytes"]
    assert hub.sent() < (repository / "tokenizer.json").stat().st_size + 100_000
    report = tierscope("export", NAME, "--preset", "Q8_0")
    assert (tmp_path / "here" / "tiny-Q8_0.gguf").read_bytes() == (tmp_path / "local.gguf").read_bytes()
    assert report["fetched_bytes"] == hub.sent() <= (repository / "model.safetensors").stat().st_size
    kept = sum(file.stat().st_size for file in Path(os.environ["XDG_CACHE_HOME"]).glob("tierscope/hub/*"))
    assert 0 < kept < 3_000_000
    assert "Hub repository, which is never written to" in refusal("export", NAME, "-o", "hf:me/tiny/x.gguf")


def test_names_and_addresses_as_people_paste_them(hub, repository):
    (repository / "Q8 big").mkdir()
    write_llama(repository / "Q8 big" / "a+b-Q8_0.gguf")
    for name in (
        " HF:me/tiny/ ",
        "hf://me/tiny@main/Q8 big",
        "hf:me/tiny@refs/pr/1/Q8 big/a+b-Q8_0.gguf",
        "hf://models/me/tiny",
        "hf.co/me/tiny:q8_0",
        "https://huggingface.co/me/tiny?library=gguf#use",
        "https://huggingface.co/me/tiny/tree/refs%2Fpr%2F1/Q8%20big",
        "www.huggingface.co/me/tiny/blob/main/Q8%20big/a%2Bb-Q8_0.gguf",
        f"{hub.address}/me/tiny/resolve/{hub.commits[0]}/Q8%20big/a+b-Q8_0.gguf?download=true",
    ):
        assert len(tierscope("plan", name)["tensors"]) > 10
    hub.sent()
    for name, cause in {
        "hf:": "neither hf:OWNER/REPO",
        "hf:me/tiny/../other/x.gguf": 'cannot hold ".."',
        "hf:../tiny": "neither hf:OWNER/REPO",
        "https://huggingface.co/me/tiny/blob/main/%2E%2E/x": 'cannot hold ".."',
        "https://huggingface.co/datasets/me/tiny": "data set",
        f"{hub.store}/me/tiny": "only the Hugging Face Hub's addresses",
    }.items():
        assert cause in refusal("plan", name)
    tierscope("plan", repository / "Q8 big")
    assert hub.visits == []


def test_several_files_are_offered_with_their_sizes_and_shards_are_one(repository, model):
    tierscope("export", model, "--preset", "Q8_0", "--split", "600kB", "-o", repository / "tiny-Q8_0.gguf")
    size = sum(file.stat().st_size for file in repository.glob("tiny-Q8_0-*"))
    result = run(CLI, "inspect", NAME, check=False)
    assert result.returncode == 1
    lines = [line.split() for line in result.stderr.splitlines()[1:]]
    assert [line[2].rpartition("-00001")[0] or line[2] for line in lines] == ["tiny-F16.gguf", "tiny-Q8_0"]
    assert float(lines[-1][0]) == pytest.approx(size / 1e6, rel=0.05)
    assert exported(f"{NAME}/{lines[-1][2]}") == exported(repository / lines[-1][2])


def test_an_onnx_folder_with_external_data_is_made_ready_for_a_page(repository, tmp_path, real):
    shutil.copytree(real / "minilm", repository, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.onnx", ".*"))
    zoo().save(tmp_path / "zoo.onnx", 17)
    saved(onnx.load(tmp_path / "zoo.onnx"), repository / "onnx" / "model.onnx", save_as_external_data=True)
    tierscope("export", repository, "--preset", "q4", "-o", tmp_path / "local")
    report = tierscope("export", NAME, "--preset", "q4")
    assert str(tmp_path / "here" / "tiny-q4") in report["load"]
    for file in (tmp_path / "local").rglob("*.*"):
        assert (tmp_path / "here" / "tiny-q4" / file.relative_to(tmp_path / "local")).read_bytes() == file.read_bytes()


def test_an_onnx_file_opens_from_its_graph_and_a_few_values(hub, repository, minilm):
    (repository / "model.onnx").symlink_to(minilm)
    size = minilm.stat().st_size
    assert tierscope("plan", NAME, "--preset", "q4")["bytes"] == tierscope("plan", minilm, "--preset", "q4")["bytes"]
    assert hub.sent() < 0.15 * size
    tierscope("export", NAME, "--preset", "q4")
    assert hub.sent() <= size


def test_estimates_fetch_a_sample_and_are_marked_rough(hub, repository, real):
    (repository / "model.gguf").symlink_to(real / "smollm2-F16.gguf")
    tiers = ["--tiers", "Q8_0,Q4_0,IQ4_NL"]
    exact = by_id(tierscope("inspect", repository, *tiers, "--exact"))
    report = tierscope("inspect", NAME, *tiers)
    assert report["fetched_bytes"] == hub.sent() < 0.25 * report["bytes"]
    pairs = [
        (cell, exact[tensor["id"]]["tiers"][tier])
        for tensor in report["tensors"]
        for tier, cell in tensor["tiers"].items()
        if tensor["weights"] > 200_000
    ]
    assert all(cell["rough"] and not cell["exact"] and cell["bytes"] == true["bytes"] for cell, true in pairs)
    assert np.median([abs(cell["mse"] / true["mse"] - 1) for cell, true in pairs]) < 0.1
    assert "≈" in run(CLI, "inspect", NAME, *tiers).stdout
    assert hub.sent() < 0.01 * report["bytes"]
    assert by_id(tierscope("inspect", NAME, *tiers, "--exact")) == exact


def test_a_billion_weights_are_estimated_from_a_twentieth(hub, repository):
    """The file is sparse."""
    shapes = {f"model.layers.{number}.mlp.weight": [2048 << number % 3, 2048] for number in range(105)}
    ends = np.cumsum([2 * rows * columns for rows, columns in shapes.values()]).tolist()
    header = {
        name: {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
        for (name, shape), start, end in zip(shapes.items(), [0, *ends], ends, strict=False)
    }
    with (repository / "model.safetensors").open("wb") as file:
        file.write(len(text := json.dumps(header).encode()).to_bytes(8, "little") + text)
        file.truncate(file.tell() + ends[-1])
    hash_of(repository / "model.safetensors")
    report = tierscope("inspect", NAME, "--tiers", "Q4_0")
    assert sum(tensor["weights"] for tensor in report["tensors"]) > 1e9
    assert all("mse" in tensor["tiers"]["Q4_0"] for tensor in report["tensors"])
    assert hub.sent() < 0.05 * report["bytes"]


def test_like_takes_a_published_mix_from_its_header(hub, repository, tmp_path):
    local = write_llama(tmp_path / "mine.gguf")
    theirs = tierscope("export", local, "--preset", "Q3_K_M", "--set", "*attn_q*=IQ4_XS", "-o", repository / "q.gguf")
    assert tiers_of(export_as_previewed(local, tmp_path / "like.gguf", "--like", NAME)) == tiers_of(theirs)
    assert hub.sent() < 50_000
    write(other := tmp_path / "other.gguf", {"x.weight": weights(4, 32)})
    assert "shares no tensor" in refusal("plan", local, "--like", other)


def test_a_plan_remembers_the_revision(hub, model, tmp_path):
    tierscope("plan", NAME, "-o", tmp_path / "plan.json")
    plan = json.loads((tmp_path / "plan.json").read_bytes())
    assert plan["model"]["path"] == f"{NAME}@{hub.commits[0]}"
    hub.commits.append("b" * 40)
    hub.sent()
    assert exported(NAME, "--plan", tmp_path / "plan.json") == exported(model)
    assert all(hub.commits[0] in visit.path for visit in hub.visits)


def test_what_the_hubs_client_downloaded_is_used_online_and_off(hub, model, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(cache := tmp_path / "cache"))
    snapshot_download("me/tiny", endpoint=hub.address, cache_dir=cache)
    before, wanted = sorted(cache.rglob("*")), exported(model)
    hub.sent()
    assert exported(NAME) == wanted
    assert hub.sent() == 0
    assert "fetched_bytes" not in tierscope("export", NAME)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    hub.sent()
    assert exported(NAME) == wanted
    assert "HF_HUB_OFFLINE is set" in refusal("plan", "hf:me/other")
    assert hub.visits == []
    assert sorted(cache.rglob("*")) == before


def test_a_cached_copy_stands_in_only_if_it_is_whole_and_says_so(hub, repository, tmp_path, monkeypatch):
    checkpoints.write_checkpoint(repository, RECORD["qwen2"])
    monkeypatch.setenv("HF_HUB_CACHE", str(cache := tmp_path / "cache"))
    snapshot = Path(snapshot_download("me/tiny", endpoint=hub.address, cache_dir=cache))
    hub.fault = always(Reply(401))
    assert "the Hugging Face cache's copy of commit aaaaaaa stands in" in str(tierscope("plan", NAME)["notes"])
    (snapshot / "tokenizer_config.json").resolve().unlink()
    for _ in ("with the list of files", "without it"):
        message = refusal("export", NAME)
        assert ("lacks tokenizer_config.json" in message, "convert_hf_to_gguf" in message) == (True, False)
        shutil.rmtree(snapshot.parents[1] / "trees", ignore_errors=True)


@pytest.mark.parametrize(
    "reply", [Reply(429, headers={"Retry-After": "999"}), Reply(403, b"", {"X-Error-Code": "GatedRepo"})]
)
@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "generation_config.json"])
def test_a_refused_side_file_is_no_fault_of_the_models(hub, repository, reply, name):
    checkpoints.write_checkpoint(repository, RECORD["qwen2"])
    (repository / "generation_config.json").write_text("{}")
    hub.fault = always(reply, f"/{name}")
    message = refusal("export", NAME)
    assert (name in message, "convert_hf_to_gguf" in message) == (True, False)


def flipping(file, place):
    """One bit of one reply is wrong."""
    left = [1]

    def fault(visit, reply):
        if reply.status == 206 and file.name in visit.path:
            at = place - int(visit.range.removeprefix("bytes=").partition("-")[0])
            if 0 <= at < len(reply.body) and left and left.pop():
                return replace(reply, body=reply.body[:at] + bytes([reply.body[at] ^ 1]) + reply.body[at + 1 :])
        return None

    return fault


@pytest.mark.parametrize(
    ("name", "share"), [("model.safetensors", 0.5), ("model.safetensors", 0.9999), ("config.json", 0.5)]
)
def test_one_bad_reply_is_caught_and_not_kept(hub, repository, name, share):
    checkpoints.write_checkpoint(repository, RECORD["qwen2"])
    hub.fault = flipping(repository / name, int((repository / name).stat().st_size * share))
    assert f"{name}: the download differs from the hash that the Hub lists" in refusal("export", NAME)
    assert not any(Path().iterdir())
    assert exported(NAME) == exported(repository)


def test_a_large_file_is_hashed_as_it_comes_and_fetched_once(hub, repository, real):
    (file := repository / "model.gguf").symlink_to(real / "smollm2-F16.gguf")
    # The first is in a token's text, which an export copies last.
    for place in (file.read_bytes().index(b"harbour"), 200_000_000):
        hub.fault = flipping(file, place)
        assert "differs from the hash" in refusal("export", NAME, "--preset", "Q8_0")
    hub.sent()
    assert tierscope("export", NAME, "--preset", "Q8_0")["fetched_bytes"] < 1.01 * file.stat().st_size
    assert tierscope("cache")["bytes"] < 0.1 * file.stat().st_size


def test_the_caches_shared_blobs_are_read_and_never_written(tmp_path):
    """The layout is that of huggingface_hub 2.8, where a repository's blob is a link into a store for them all."""
    zoo().save(tmp_path / "zoo.onnx", 17)
    (loose := tmp_path / "loose").mkdir()
    saved(onnx.load(tmp_path / "zoo.onnx"), loose / "model.onnx", save_as_external_data=True)
    own = tmp_path / "cache" / "models--me--tiny"
    for digit, file in zip("ab", sorted(loose.iterdir()), strict=True):
        hops = [
            tmp_path / "cache/blobs" / (digit * 2) / (digit * 64),
            own / "blobs" / digit,
            own / "snapshots/c" / file.name,
        ]
        for hop in hops:
            hop.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, hops[0])
        for target, link in pairwise(hops):
            link.symlink_to(target)
    assert (
        tierscope("plan", own / "snapshots/c/model.onnx")["bytes"] == tierscope("plan", loose / "model.onnx")["bytes"]
    )
    Path("mine.onnx").symlink_to(own / "snapshots/c/model.onnx")
    assert "leads into the Hugging Face cache" in refusal("export", tmp_path / "zoo.onnx", "-o", "mine.onnx", "--force")


@pytest.mark.usefixtures("model")
def test_the_token_goes_to_the_hub_alone(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    (tmp_path / "token").write_text(TOKEN + "\r\n")
    said = run(CLI, "plan", NAME, "-o", "plan.json").stdout + run(CLI, "export", NAME).stdout
    assert {(visit.is_to_store, visit.token) for visit in hub.visits} == {(False, f"Bearer {TOKEN}"), (True, None)}
    hub.fault = lambda _visit, _reply: Reply(401, TOKEN.encode(), {"X-Error-Message": TOKEN})
    said += refusal("plan", NAME)
    monkeypatch.setenv("HF_TOKEN", TOKEN + "\nX: y")
    said += refusal("plan", NAME)
    assert TOKEN not in said
    assert not any(TOKEN.encode() in file.read_bytes() for file in (tmp_path / "here").iterdir())


@pytest.mark.parametrize(
    "change",
    [
        lambda _reply: Reply(429, headers={"Retry-After": "1"}),
        lambda _reply: Reply(503),
        lambda _reply: Reply(403),
        lambda reply: replace(reply, breaks_at=100),
        lambda reply: replace(reply, breaks_at=0, stalls=True),
    ],
    ids=["429", "503", "expired link", "dropped", "stalled"],
)
def test_a_passing_fault_is_tried_again(hub, model, change):
    hub.fault = on_store(change)
    assert exported(NAME) == exported(model)


def test_retry_after_is_obeyed(hub, model):
    times = []
    hub.fault = lambda *_: times.append(time.monotonic()) or (len(times) == 1 and Reply(429, b"", {"Retry-After": "2"}))
    tierscope("plan", f"{NAME}/{model.name}")
    assert times[1] - times[0] >= 2


def test_a_server_that_ignores_ranges_serves_small_files_only(hub, model):
    hub.fault = lambda visit, _reply: hub.reply_to(replace(visit, range=None))
    assert exported(NAME) == exported(model)
    write(model, {"a.weight": np.zeros((17000, 1024), np.float16), "b.weight": weights(4, 256)})
    assert "ignores requests for part of a file" in refusal("inspect", NAME)


def listing(path):
    page = json.dumps([{"type": "file", "path": path, "size": 9}]).encode()
    return lambda visit, _reply: Reply(200, page) if "/tree/" in visit.path else None


def always(reply, part=""):
    return lambda visit, _reply: reply if part in visit.path else None


def changed(**headers):
    return on_store(lambda reply: replace(reply, headers=reply.headers | headers), times=1000)


@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        ("hf:me/none", None, "hf:me/none: there is no such repository, or it is private and needs HF_TOKEN"),
        (NAME + "@v2", None, "no such revision"),
        (NAME + "/x.gguf", None, "hf:me/tiny/x.gguf: the repository has no such file"),
        (NAME + ":Q2_K", None, "no GGUF file for Q2_K"),
        (NAME, always(Reply(403, headers={"X-Error-Code": "GatedRepo"}), "/resolve/"), "accept its terms"),
        (NAME, always(Reply(404)), "nothing of this name"),
        (NAME, always(Reply(429, headers={"RateLimit": '"api";r=0;t=240'})), "try again in 4 minutes"),
        (NAME, always(Reply(500)), "the error 500"),
        (NAME, always(Reply(200, b"{}", breaks_at=1)), "the connection was dropped"),
        (NAME, always(Reply(200, b"<html>")), "not the Hub's"),
        (NAME, always(Reply(302, headers={"Location": "/me/tiny"})), "in a circle"),
        (NAME, listing("../x.gguf"), "outside the repository"),
        (NAME, listing("/x.gguf"), "outside the repository"),
        (NAME, changed(ETag='"new"'), "tiny-F16.gguf: the file changed on the server"),
        (NAME, changed(**{"Content-Range": "bytes 0-1/2"}), "the file changed on the server"),
    ],
)
@pytest.mark.usefixtures("model")
def test_a_lasting_fault_is_named_and_nothing_is_written(hub, name, fault, cause):
    hub.fault = fault or hub.fault
    assert cause in refusal("export", name)
    assert not any(Path().iterdir())


@pytest.mark.parametrize("reply", [Reply(206, b"xx", breaks_at=1, stalls=True), Reply(429, b"", {"Retry-After": "99"})])
@pytest.mark.usefixtures("model")
def test_cancelling_does_not_wait_for_the_server(hub, reply, monkeypatch):
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "600")
    hub.fault = on_store(lambda _reply: reply, times=1000)
    with subprocess.Popen([CLI, "export", NAME], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and sum(visit.is_to_store for visit in hub.visits) < 4:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == "Cancelled.\n"
    assert not any(Path().iterdir())


def test_the_real_hub_gives_what_its_client_downloads(tmp_path):
    repository = "HuggingFaceTB/SmolLM2-135M-Instruct"
    [file] = tierscope("export", f"hf:{repository}", "--fit", "100MB")["files"]
    assert 99e6 < file["bytes"] <= 100e6
    assert exported(checkpoints.real_folder(repository), "--like", file["path"]) == payloads(file["path"])
    assert len(list((tmp_path / "here").glob("SmolLM2-135M-Instruct-*.gguf"))) == 1
