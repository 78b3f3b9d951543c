"""What depends on a GGUF file's architecture or its use, against llama.cpp on tiny generated models."""

import json
import re
import shlex
import socket
import subprocess
import time
import urllib.request

import numpy as np
import pytest
import runnable_models as models
from checks import export_as_previewed, tiers_of
from gguf import GGMLQuantizationType as Type
from gguf import quantize
from gguf_models import stored, weights, write
from runnable_models import WIDTH, add_keys, write_runnable
from test_llama_recipes import dry_run_types

from support.programs import run, tierscope


def memory_in_log(model, context):
    words = ["-m", model, "-p", "a", "-n", 1, "-no-cnv", "-c", context, "-t", 1, "--fit", "off", "--no-warmup", "-v"]
    # A quick run now and then loses the end of its log.
    logs = (run("llama-completion", *words).stderr for _ in range(20))
    log = next(each for each in logs if "graph_reserve" in each)
    return {
        part: sum(map(float, re.findall(rf"{owner}: size =\s*([\d.]+) MiB", log)))
        for part, owner in (("KV cache", "llama_kv_cache"), ("recurrent state", "llama_memory_recurrent"))
    }


@pytest.mark.parametrize("kind", models.CACHE_KINDS, ids=lambda kind: kind.__name__)
def test_context_memory_is_that_of_the_load_log(tmp_path, kind):
    source = kind(tmp_path / "model.gguf")
    for context in (600, 9000):
        parts = {part["part"]: part["bytes"] for part in tierscope("plan", source, "--context", context)["memory"]}
        parts = {part: size for part, size in parts.items() if part in ("KV cache", "recurrent state")}
        logged = {part: size for part, size in memory_in_log(source, context).items() if size > 0}
        assert {part: size / 2**20 for part, size in parts.items()} == pytest.approx(logged, abs=0.011)


@pytest.mark.parametrize(("architecture", "depth"), [("deci", 80), ("olmo", 80), ("jais2", 68), ("olmo2", 80)])
def test_the_70b_rule_covers_what_llama_quantizes_does(tmp_path, architecture, depth):
    source = write_runnable(tmp_path / "deep.gguf", architecture, [{"attn_v": (2, 256)}] * depth)
    assert tiers_of(tierscope("plan", source, "--preset", "Q4_K_S")) == dry_run_types(source, "Q4_K_S")


def logits(model, *options):
    folder = model.parent / "logits"
    run("llama-debug", "-m", model, "-t", 1, "-p", "abc", "--save-logits", "--logits-output-dir", folder, *options)
    return np.fromfile(folder / f"llamacpp-{model.stem}.bin", np.float32)


def load_line(report, model=None):
    return [str(model) if word == "MODEL.gguf" else word for word in shlex.split(report["load"])]


def test_an_adapter_gets_smaller_and_acts_as_it_did(tmp_path):
    base = models.llama(tmp_path / "base.gguf")
    tensors = {}
    for name, rank in (("blk.0.attn_q.weight", 32), ("blk.1.attn_output.weight", 8)):
        tensors[f"{name}.lora_a"] = weights(rank, WIDTH, deviation=0.2)
        tensors[f"{name}.lora_b"] = weights(WIDTH, rank, deviation=0.2)
    keys = {"general.type": "adapter", "adapter.type": "lora", "adapter.lora.alpha": 8.0}
    source = write(tmp_path / "adapter.gguf", tensors, lambda writer: add_keys(writer, keys))
    report = export_as_previewed(source, tmp_path / 'a "small", one.gguf')
    assert list(tiers_of(report).values()) == ["Q8_0", "Q8_0", "Q8_0", "F16"]
    assert {skip["id"] for skip in report["skipped"]} == tensors.keys()
    assert report["bytes"] < source.stat().st_size / 3
    program, *words = load_line(report, base)
    assert (program, words[:3]) == ("llama-cli", ["-m", str(base), "--lora"])
    before, after = logits(base, "--lora", source), logits(base, *words[2:])
    assert np.linalg.norm(after - before) < 0.05 * np.linalg.norm(before - logits(base))


def test_a_control_vector_and_an_importance_matrix_load_with_their_lines(tmp_path):
    base = models.llama(tmp_path / "base.gguf")
    vector = write(tmp_path / "a,b.gguf", {"direction.1": weights(WIDTH, deviation=1)}, architecture="controlvector")
    report = tierscope("export", vector)
    assert "gets no smaller" in report["notes"][0]
    assert not np.allclose(logits(base, *load_line(report)[3:]), logits(base))

    (tmp_path / "text").write_text("Some text. " * 30)
    matrix = tmp_path / "matrix.gguf"
    run("llama-imatrix", "-m", base, "-f", tmp_path / "text", "-c", 32, "--chunks", 1, "-t", 1, "-o", matrix)
    report = tierscope("export", matrix)
    assert "gets no smaller" in report["notes"][0]
    result = run(*load_line(report, base))
    assert "loaded 14 importance matrix entries" in result.stdout + result.stderr


def ask_server(words, route, body):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    request = urllib.request.Request(f"http://127.0.0.1:{port}{route}", json.dumps(body).encode())
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    command = [*words, "--host", "127.0.0.1", "--port", str(port), "-t", "1", "--offline"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                try:
                    return json.load(opener.open(request))
                except OSError as error:
                    # Refused, or 503, while the model loads.
                    if getattr(error, "code", 503) != 503:
                        raise
                    time.sleep(0.05)
        finally:
            server.kill()
    pytest.fail("The server ended.")


def test_an_embedding_model_and_a_reranker_are_served_by_their_lines(tmp_path):
    report = tierscope("export", models.encoder(tmp_path / "embedder.gguf", {"pooling_type": 1}))
    reply = ask_server(load_line(report), "/v1/embeddings", {"input": "a"})
    assert len(reply["data"][0]["embedding"]) == WIDTH

    head = {"cls": (WIDTH, WIDTH), "cls.bias": (WIDTH,), "cls.output": (1, WIDTH), "cls.output.bias": (1,)}
    report = tierscope("export", models.encoder(tmp_path / "reranker.gguf", tensors=head))
    reply = ask_server(load_line(report), "/rerank", {"query": "a", "documents": ["b", "c"]})
    assert len(reply["results"]) == 2


def test_a_head_that_is_encoded_again_leaves_no_scale_behind(tmp_path):
    head = np.random.default_rng(0).integers(0, 64, (len(models.TOKENS), 36), np.uint8)
    scales = {f"output.{name}": np.float32([0.25]) for name in ("scale", "input_scale")}
    source = models.llama(tmp_path / "fp4.gguf", tensors={"output": (head, Type.NVFP4)} | scales)
    export_as_previewed(source, tmp_path / "kept.gguf", "--set", "blk.0.ffn_up*=F16")
    assert stored(tmp_path / "kept.gguf").keys() == stored(source).keys()
    export_as_previewed(source, tmp_path / "wide.gguf", "--set", "output.weight=F32")
    assert stored(tmp_path / "wide.gguf").keys() == stored(source).keys() - scales.keys()
    before, after = logits(source), logits(tmp_path / "wide.gguf")
    assert np.linalg.norm(after - before) < 0.03 * np.linalg.norm(before)


@pytest.mark.parametrize(("architecture", "scale"), [("command-r", 1 / 16), ("granite", 16.0)])
def test_a_model_stored_with_a_logit_scale_has_the_damage_that_it_had(tmp_path, architecture, scale):
    layer = models.PLAIN if architecture == "granite" else models.attention() | models.GATED
    results = []
    for gain, keys in ((1, {"logit_scale": 1.0}), (16, {"logit_scale": scale})):
        norm = {"output_norm": np.full(WIDTH, 8 * gain, np.float32)}
        source = write_runnable(tmp_path / f"{gain}.gguf", architecture, [layer] * 2, keys, norm)
        results.append((logits(source), tierscope("plan", source, "--fit", "6bpw")))
    (plain_logits, plain), (scaled_logits, scaled) = results
    np.testing.assert_allclose(scaled_logits, plain_logits, rtol=1e-4, atol=1e-4)
    assert scaled["predicted_damage"] == pytest.approx(plain["predicted_damage"])
    assert tiers_of(scaled) == tiers_of(plain)


def test_a_model_whose_experts_keep_their_bytes_runs(tmp_path):
    experts = {
        f"{name}_exps": (quantize(weights(4, *shape), Type.MXFP4), Type.MXFP4) for name, shape in models.GATED.items()
    }
    layer = models.attention() | experts | {"ffn_norm": (WIDTH,), "ffn_gate_inp": (4, WIDTH)}
    source = write_runnable(tmp_path / "in.gguf", "llama", [layer], {"expert_count": 4, "expert_used_count": 2})
    tierscope("export", source, "--preset", "Q8_0", "-o", tmp_path / "out.gguf")
    assert stored(tmp_path / "out.gguf")["blk.0.ffn_up_exps.weight"].tensor_type == Type.MXFP4
    assert np.linalg.norm(logits(tmp_path / "out.gguf") - logits(source)) < 0.05 * np.linalg.norm(logits(source))
