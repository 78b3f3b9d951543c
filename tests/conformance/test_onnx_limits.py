"""Files past the limits that docs/onnx.md states, and damaged ones, are refused quickly and in little memory."""

import resource

import numpy as np
import onnx
import pytest
from checks import refusal
from gguf_models import weights
from onnx import TensorProto, helper
from onnx_models import parse, saved, zoo

from support.programs import CLI, run, tierscope

HEADER = b"\x08\x08\x42\x02\x10\x11"


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def nested_graphs(depth):
    return field(1, field(5, field(6, nested_graphs(depth - 1)))) if depth > 1 else b""


def nested_types(depth):
    return field(4, field(1, nested_types(depth - 1))) if depth > 0 else b""


def tensor(**fields):
    return field(5, TensorProto(name="w", data_type=1, **fields).SerializeToString())


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))


def refusal_within_a_gigabyte(path):
    return refusal("inspect", path, preexec_fn=capped, timeout=60)


GRAPHS = {
    "more than 1 million nodes": lambda: field(1, b"") * 1_000_001,
    "more than 1 million tensors": lambda: field(5, b"") * 1_000_001,
    "more than 10 million fields": lambda: field(11, field(2, field(1, field(2, field(1, b"") * 20_000_000)))),
    "65536 bytes long, and the limit is 65535": lambda: field(1, field(2, b"n" * 65_536)),
    "tensor w has more than 32 dimensions": lambda: tensor(dims=[1] * 33),
    "tensor p has more than 32 dimensions": lambda: field(5, field(1, b"\x01" * 50_000_000) + field(8, b"p")),
    "graphs or types are nested more than 30 deep": lambda: nested_graphs(31),
    "nested more than 30 deep": lambda: field(11, field(2, nested_types(200))),
    "tensor w has the impossible shape [-1, 4]": lambda: tensor(dims=[-1, 4]),
    "tensor w has the impossible shape [1099511627776, 1099511627776]": lambda: tensor(dims=[2**40, 2**40]),
    "tensor w holds 0 bytes, and its shape": lambda: tensor(dims=[2**20, 2**20]),
    "truncated": lambda: b"\x2a" + varint(2**62),
}


@pytest.mark.parametrize("cause", GRAPHS)
def test_limits(tmp_path, cause):
    (path := tmp_path / "model.onnx").write_bytes(HEADER + field(7, GRAPHS[cause]()))
    assert (line := refusal_within_a_gigabyte(path)).startswith(f"{path}: ")
    assert cause in line


def test_files_at_the_limits_open(tmp_path):
    graph = nested_graphs(30) + tensor(dims=[1] * 32, raw_data=bytes(4)) + field(1, field(2, b"n" * 65_535))
    (tmp_path / "model.onnx").write_bytes(HEADER + field(7, graph))
    assert tierscope("inspect", tmp_path / "model.onnx")["tensors"][0]["shape"] == [1] * 32


def test_a_graph_past_2_gib_is_refused_unread(tmp_path):
    with (tmp_path / "model.onnx").open("wb") as file:
        file.write(HEADER + b"\x32" + varint(2**31))
        file.truncate(file.tell() + 2**31)
    assert "larger than the 2 GiB" in refusal_within_a_gigabyte(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "../outside"}, "not a file in the model's folder"),
        ({"location": "sub/../../outside"}, "not a file in the model's folder"),
        ({"location": "{tmp}/outside"}, "not a file in the model's folder"),
        ({"location": "link/outside"}, "not a file in the model's folder"),
        ({"location": "data\0/outside"}, "not a file in the model's folder"),
        ({}, "not a file in the model's folder"),
        ({"location": "absent.bin"}, "tensor w keeps its data in absent.bin, which is missing"),
        ({"location": "sub"}, "this is a folder"),
        ({"location": "pointer"}, "pointer: this is a Git LFS pointer"),
        ({"location": "data", "offset": "-1"}, 'tensor w has "-1" for the offset'),
        ({"location": "data", "length": "1e9"}, 'tensor w has "1e9" for the length'),
        ({"location": "data", "offset": str(2**64 - 1)}, "without all of tensor w"),
        ({"location": "data", "length": "8"}, "tensor w holds 8 bytes"),
    ],
)
def test_external_data_stays_in_the_folder(tmp_path, entries, cause):
    (folder := tmp_path / "model" / "sub").mkdir(parents=True)
    for path in (tmp_path / "outside", folder.with_name("data")):
        path.write_bytes(bytes(4096))
    folder.with_name("link").symlink_to(tmp_path)
    folder.with_name("pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    pairs = [{"key": key, "value": value.format(tmp=tmp_path)} for key, value in entries.items()]
    graph = tensor(dims=[32, 32], data_location=TensorProto.EXTERNAL, external_data=pairs)
    folder.with_name("model.onnx").write_bytes(HEADER + field(7, graph))
    assert cause in refusal_within_a_gigabyte(folder.with_name("model.onnx"))


def test_attributes_cannot_make_a_weight_larger_than_its_bytes(tmp_path):
    for attributes in (
        "K=1000000000, N=4, block_size=1000000000",
        "K=32, N=0, block_size=32",
        "K=32, N=4, block_size=0",
    ):
        text = f"g (float[1,32] x) => (float[1,4] y) {{ y = com.microsoft.MatMulNBits<{attributes}>(x, w, s) }}"
        model = parse(text, w=np.zeros((4, 1, 16), np.uint8), s=weights(4))
        tensors = tierscope("inspect", saved(model, tmp_path / "model.onnx"), timeout=30)["tensors"]
        assert [(each["type"], each["weights"]) for each in tensors] == [("uint8", 64), ("fp32", 4)]


def test_a_long_chain_of_constant_nodes_opens(tmp_path):
    model = parse("g () => (float[64] v20000) { v0 = Cast<to=1>(w) }", w=np.zeros(64, np.uint8), one=np.float32(1))
    model.graph.node.extend(helper.make_node("Sub", [f"v{at}", "one"], [f"v{at + 1}"]) for at in range(20_000))
    assert len(tierscope("inspect", saved(model, tmp_path / "model.onnx"), timeout=30)["tensors"]) == 2


def test_scrambled_quantised_graphs_never_crash(tmp_path):
    """Valid protobuf whose nodes, attributes and shapes make no sense reaches further than damaged bytes do."""
    random, source = np.random.default_rng(0), zoo().save(tmp_path / "zoo.onnx")
    for tier in ("q8", "q4z", "nvfp4", "ternary"):
        tierscope("export", source, "--set", f"*={tier}", "-o", tmp_path / f"{tier}.onnx")
        for _ in range(25):
            graph = (model := onnx.load(tmp_path / f"{tier}.onnx")).graph
            names = ["", *(each.name for each in graph.initializer), *(node.output[0] for node in graph.node)]
            for node in random.choice(graph.node, 8):
                node.input[random.integers(len(node.input))] = random.choice(names)
                for attribute in node.attribute:
                    attribute.i = random.choice([-1, 0, 1, 3, 2**40])
                if random.random() < 0.2:
                    del node.input[-1]
                    node.input.extend([] if node.input else [""])
            random.choice(graph.initializer).dims.reverse()
            path = saved(model, tmp_path / "scrambled.onnx")
            result = run(
                CLI, "export", path, "--set", "*=fp16", "-o", tmp_path / "out", "--force", check=False, timeout=30
            )
            assert result.returncode == 0 or (result.returncode == 1 and result.stderr.startswith(str(path))), (
                result.stderr
            )
