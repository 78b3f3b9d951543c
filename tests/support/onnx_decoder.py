"""Builds a Llama decoder as optimum exports one, without PyTorch: a KV cache, anonymous MatMul weights under named
nodes, and a head that is a transposed copy of the embedding."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper


class LlamaGraph:
    def __init__(self, config: dict[str, Any], weights: dict[str, NDArray[Any]]) -> None:
        self.config, self.weights = config, weights
        self.heads, self.kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
        self.head = config["hidden_size"] // self.heads
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []

    def op(self, kind: str, *inputs: str, output: str = "", name: str = "", **attributes: Any) -> str:
        name = name or f"/{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output or f"{name}_output_0"], name, **attributes))
        return str(self.nodes[-1].output[0])

    def constant(self, values: Any, dtype: type = np.int64) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.array(values, dtype)))

    def stored(self, name: str, values: NDArray[Any]) -> str:
        self.initializers.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def linear(self, module: str, value: str, weight: str = "", output: str = "") -> str:
        matrix = self.stored(f"onnx::MatMul_{len(self.nodes)}", self.weights[weight or f"{module}.weight"].T)
        path = module.replace(".", "/").replace("layers/", "layers.")
        return self.op("MatMul", value, matrix, name=f"/{path}/MatMul", output=output)

    def norm(self, module: str, value: str) -> str:
        mean = self.op("ReduceMean", self.op("Pow", value, self.constant(2, np.float32)), self.constant([-1]))
        size = self.op("Sqrt", self.op("Add", mean, self.constant(self.config["rms_norm_eps"], np.float32)))
        gain = self.stored(f"{module}.weight", self.weights[f"{module}.weight"])
        return self.op("Mul", gain, self.op("Div", value, size))

    def angles(self) -> str:
        frequencies = self.config["rope_theta"] ** (-np.arange(0, self.head, 2) / self.head)
        positions = self.op("Cast", self.op("Unsqueeze", "position_ids", self.constant([1, 3])), to=TensorProto.FLOAT)
        return self.op("Mul", positions, self.constant(np.tile(frequencies, 2), np.float32))

    def mask(self) -> str:
        total, fed = (
            self.op("Gather", self.op("Shape", name), self.constant(1)) for name in ("attention_mask", "input_ids")
        )
        keys = self.op("Range", self.constant(0), total, self.constant(1))
        queries = self.op("Range", self.op("Sub", total, fed), total, self.constant(1))
        earlier = self.op("LessOrEqual", keys, self.op("Unsqueeze", queries, self.constant([1])))
        given = self.op("Cast", self.op("Unsqueeze", "attention_mask", self.constant([1, 2])), to=TensorProto.BOOL)
        lowest = self.constant(np.finfo(np.float32).min, np.float32)
        return self.op("Where", self.op("And", earlier, given), self.constant(0, np.float32), lowest)

    def attention(self, layer: int, value: str, cosine: str, sine: str, mask: str) -> str:
        module = f"model.layers.{layer}.self_attn"

        def by_head(name: str) -> str:
            split = self.op("Reshape", self.linear(f"{module}.{name}", value), self.constant([0, 0, -1, self.head]))
            return self.op("Transpose", split, perm=[0, 2, 1, 3])

        def rotated(heads: str) -> str:
            first, second = (
                self.op("Slice", heads, *(self.constant([bound]) for bound in (start, start + self.head // 2, 3)))
                for start in (0, self.head // 2)
            )
            turned = self.op("Concat", self.op("Neg", second), first, axis=3)
            return self.op("Add", self.op("Mul", heads, cosine), self.op("Mul", turned, sine))

        def cached(kind: str, heads: str) -> str:
            whole = self.op(
                "Concat", f"past_key_values.{layer}.{kind}", heads, axis=2, output=f"present.{layer}.{kind}"
            )
            return self.op("Gather", whole, self.constant(np.arange(self.heads) * self.kv_heads // self.heads), axis=1)

        queries, keys = rotated(by_head("q_proj")), cached("key", rotated(by_head("k_proj")))
        scores = self.op("MatMul", queries, self.op("Transpose", keys, perm=[0, 1, 3, 2]))
        scaled = self.op("Mul", scores, self.constant(self.head**-0.5, np.float32))
        mixed = self.op("MatMul", self.op("Softmax", self.op("Add", scaled, mask)), cached("value", by_head("v_proj")))
        joined = self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), self.constant([0, 0, -1]))
        return self.linear(f"{module}.o_proj", joined)

    def mlp(self, module: str, value: str) -> str:
        gate = self.linear(f"{module}.gate_proj", value)
        opened = self.op("Mul", gate, self.op("Sigmoid", gate))
        return self.linear(f"{module}.down_proj", self.op("Mul", opened, self.linear(f"{module}.up_proj", value)))

    def caches(self, prefix: str, length: str) -> list[onnx.ValueInfoProto]:
        shape = ["batch_size", self.kv_heads, length, self.head]
        return [
            helper.make_tensor_value_info(f"{prefix}.{layer}.{kind}", TensorProto.FLOAT, shape)
            for layer in range(self.config["num_hidden_layers"])
            for kind in ("key", "value")
        ]

    def build(self) -> onnx.ModelProto:
        table = "model.embed_tokens.weight"
        state = self.op("Gather", self.stored(table, self.weights[table]), "input_ids")
        angles = self.angles()
        context = self.op("Cos", angles), self.op("Sin", angles), self.mask()
        for layer in range(self.config["num_hidden_layers"]):
            module = f"model.layers.{layer}"
            state = self.op(
                "Add", state, self.attention(layer, self.norm(f"{module}.input_layernorm", state), *context)
            )
            normed = self.norm(f"{module}.post_attention_layernorm", state)
            state = self.op("Add", state, self.mlp(f"{module}.mlp", normed))
        self.linear("lm_head", self.norm("model.norm", state), table, "logits")

        lengths = {"input_ids": "sequence_length", "attention_mask": "total_length", "position_ids": "sequence_length"}
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["batch_size", length])
            for name, length in lengths.items()
        ]
        logits = helper.make_tensor_value_info(
            "logits", TensorProto.FLOAT, ["batch_size", "sequence_length", len(self.weights[table])]
        )
        graph = helper.make_graph(
            self.nodes,
            "main_graph",
            inputs + self.caches("past_key_values", "past_sequence_length"),
            [logits, *self.caches("present", "total_length")],
            self.initializers,
        )
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])
