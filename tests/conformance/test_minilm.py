import numpy as np
import onnx
import pytest
from checks import by_id, check_figures, export_as_previewed, random_tiers
from onnx import helper, numpy_helper
from onnx_models import session
from tokenizers import Tokenizer

from support.programs import settings, tierscope


@pytest.fixture(scope="module")
def embed(real):
    tokenizer = Tokenizer.from_file(str(real / "minilm" / "tokenizer.json"))
    tokenizer.enable_padding()
    paragraphs = (real / "held-out.txt").read_text(encoding="utf-8").split("\n\n")
    batch = tokenizer.encode_batch([paragraph.split(". ")[0] for paragraph in paragraphs[::3]])
    ids, mask = (np.array([getattr(each, field) for each in batch], np.int64) for field in ("ids", "attention_mask"))

    def unit_embeddings(model):
        (states,) = session(model).run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
        pooled = (states * mask[..., None]).sum(1)
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)

    return unit_embeddings


@pytest.mark.parametrize(
    ("preset", "least_cosine", "most_bytes"),
    [("fp16", 0.9999, 45.4e6), ("q8", 0.998, 23.1e6), ("q4", 0.96, 14e6), ("q4f16", 0.96, 14e6)],
)
def test_presets_keep_the_embeddings(minilm, embed, tmp_path, preset, least_cosine, most_bytes):
    output = tmp_path / "out.onnx"
    assert export_as_previewed(minilm, output, "--preset", preset)["bytes"] < most_bytes
    onnx.checker.check_model(output, full_check=True)
    cosine = np.sum(embed(minilm) * embed(output), 1).mean()
    print(preset, cosine)
    assert cosine >= least_cosine


def test_random_plan_is_as_measured(minilm, embed, tmp_path):
    """Each weight is read back by feeding its own node an identity matrix, or every index."""
    inspected = tierscope("inspect", minilm, "--exact")
    tiers = random_tiers(inspected, 0)
    export_as_previewed(minilm, tmp_path / "out.onnx", *settings(tiers))
    assert np.isfinite(embed(tmp_path / "out.onnx")).all()
    source, exported = onnx.load(minilm), onnx.load(tmp_path / "out.onnx")
    originals = {tensor.name: numpy_helper.to_array(tensor) for tensor in source.graph.initializer}
    readers = [(name, node) for node in source.graph.node for name in node.input if name in tiers]
    assert len(readers) == len(tiers) > 30
    for name, reader in readers:
        rows = len(originals[name])
        probe = np.arange(rows) if reader.op_type == "Gather" else np.eye(rows, dtype=np.float32)
        (fed,) = set(reader.input) - {name}
        wanted, nodes = {reader.output[0]}, []
        for node in reversed(exported.graph.node):
            if wanted.intersection(node.output) - {fed}:
                wanted.update(node.input)
                nodes.insert(0, node)
        inputs = [helper.make_tensor_value_info(fed, helper.np_dtype_to_tensor_dtype(probe.dtype), probe.shape)]
        constants = [tensor for tensor in exported.graph.initializer if tensor.name in wanted]
        graph = helper.make_graph(
            nodes, "probe", inputs, [helper.make_tensor_value_info(reader.output[0], 1, None)], constants
        )
        onnx.save(helper.make_model(graph, ir_version=6, opset_imports=exported.opset_import), tmp_path / "probe.onnx")
        (values,) = session(tmp_path / "probe.onnx").run(None, {fed: probe})
        check_figures(by_id(inspected)[name]["tiers"][tiers[name]], originals[name], values, name)


def test_folder_opens_as_its_most_precise_model_with_companions(real, minilm):
    report = tierscope("plan", real / "minilm", "--preset", "q8")
    assert report["files"][0]["path"] == str(minilm.with_name("model_quantized.onnx"))
    companions = [real / "minilm" / name for name in ("config.json", "tokenizer.json", "tokenizer_config.json")]
    assert report["download"] == report["bytes"] + sum(path.stat().st_size for path in companions)
    assert report["load"] == f'await AutoModel.from_pretrained("{real / "minilm"}", {{ dtype: "q8" }})'
    assert len(report["tensors"]) == 102


def test_anonymous_weights_are_labelled_and_set_by_label(minilm):
    query = by_id(tierscope("inspect", minilm, "--tiers", "q4"))["onnx::MatMul_787"]
    assert (query["label"], query["role"], query["layer"]) == (
        "encoder.layer.0.attention.self.query.weight",
        "attention query",
        0,
    )
    tiers = [tensor["tier"] for tensor in tierscope("plan", minilm, "--set", "encoder.layer.0.*=q8")["tensors"]]
    assert tiers.count("q8") == 6


def test_publishers_quantised_model_shows_its_weights_and_can_be_replanned(minilm, embed, tmp_path):
    theirs = minilm.with_name("model_quantized.onnx")
    tensors = tierscope("inspect", theirs, "--tiers", "q4")["tensors"]
    quantised = [tensor for tensor in tensors if "int8" in tensor["type"]]
    assert (len(tensors), len(quantised)) == (102, 39)
    assert all(8 < tensor["bpw"] < 8.2 for tensor in quantised)
    assert tierscope("plan", theirs, "--preset", "q8")["bytes"] == theirs.stat().st_size
    assert export_as_previewed(theirs, tmp_path / "out.onnx", "--preset", "q4f16")["bytes"] < 13.1e6
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    assert not {"MatMulInteger", "DynamicQuantizeLinear"} & {
        n.op_type for n in onnx.load(tmp_path / "out.onnx").graph.node
    }
    assert np.sum(embed(minilm) * embed(tmp_path / "out.onnx"), 1).mean() > 0.96
