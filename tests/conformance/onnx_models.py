"""ONNX graphs whose outputs are their weights, so that ONNX Runtime is the decoder."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
from gguf_models import weights
from onnx import TensorProto, helper, numpy_helper

onnxruntime.set_default_logger_severity(3)


def session(path):
    """With the runtime's default options, as users have them."""
    return onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])


def relative_errors(source, output, feeds, runner=session):
    pairs = zip(*(runner(str(path)).run(None, feeds) for path in (source, output)), strict=True)
    return [np.linalg.norm(np.float64(after) - before) / np.linalg.norm(np.float64(before)) for before, after in pairs]


def constant(name, values):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(values))


def generate(path, tokens, count):
    """Greedy decoding through the KV cache."""
    decoder, tokens = session(path), list(tokens)
    inputs = [each for each in decoder.get_inputs() if each.name.startswith("past_key_values")]
    past = [np.zeros((1, each.shape[1], 0, each.shape[3]), np.float32) for each in inputs]
    for _ in range(count):
        positions = np.arange(past[0].shape[2], len(tokens))[None]
        feeds = {"input_ids": np.array(tokens)[positions], "attention_mask": np.ones((1, len(tokens)), np.int64)}
        feeds |= {"position_ids": positions} | {each.name: values for each, values in zip(inputs, past, strict=True)}
        logits, *past = decoder.run(None, feeds)
        tokens.append(int(logits[0, -1].argmax()))
    return tokens


def parse(text, opset=17, ir_version=8, **arrays):
    """A graph in ONNX's text form, with these initializers."""
    imports = f'["" : {opset}, "com.microsoft" : 1, "local" : 1]'
    model = onnx.parser.parse_model(f"<ir_version: {ir_version}, opset_import: {imports}> {text}")
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(values), name) for name, values in arrays.items())
    return model


def saved(model, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, **options)
    return path


def write_seq2seq(folder, tokenizer=None, **page_config):
    """A transformers.js folder with an encoder and a merged decoder, whose head is a copy of its table."""
    words = 30522 if tokenizer else 200
    table = weights(words, 32, deviation=1)
    encoder = parse(
        """encoder (int64[1,S] input_ids) => (float[1,S,32] last_hidden_state) {
            picked = Gather(shared, input_ids)  last_hidden_state = MatMul(picked, w) }""",
        shared=table,
        w=weights(32, 32, seed=1, deviation=1),
    )
    decoder = parse(
        f"""decoder (int64[1,T] input_ids, float[1,S,32] encoder_hidden_states, bool[1] use_cache_branch)
            => (float[1,T,{words}] logits) {{
            picked = Gather(shared, input_ids)  context = ReduceMean<axes=[1]>(encoder_hidden_states)
            both = Add(picked, context)  state = MatMul(both, w)
            logits = If(use_cache_branch) <
                then_branch = cached () => (float[1,T,{words}] a) {{ a = MatMul(state, head) }},
                else_branch = fresh () => (float[1,T,{words}] b) {{ b = MatMul(state, head) }}> }}""",
        shared=table,
        w=weights(32, 32, seed=2, deviation=1),
        head=table.T,
    )
    saved(encoder, folder / "onnx" / "encoder_model.onnx")
    saved(decoder, folder / "onnx" / "decoder_model_merged.onnx")
    config = {"model_type": "t5", "architectures": ["T5ForConditionalGeneration"], "is_encoder_decoder": True}
    config |= {"num_decoder_layers": 0, "num_layers": 0, "num_heads": 1, "d_kv": 32}
    (folder / "config.json").write_text(json.dumps(config | {"transformers.js_config": page_config}))
    (folder / "generation_config.json").write_text('{"decoder_start_token_id": 0}')
    for name in ("tokenizer.json", "tokenizer_config.json"):
        if tokenizer:
            shutil.copyfile(tokenizer / name, folder / name)
        else:
            (folder / name).write_text("{}")
    return folder


class Probes:
    def __init__(self, dtype=np.float32, deviation=0.05):
        self.dtype, self.deviation = dtype, deviation
        self.kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.nodes, self.initializers, self.feeds, self.values = [], [], {}, {}
        # For each output: the weight that it shows, and how to turn it into that weight.
        self.readers = {}

    def weight(self, name, *shape):
        self.values[name] = weights(*shape, seed=len(self.values), deviation=self.deviation).astype(self.dtype)
        self.initializers.append(numpy_helper.from_array(self.values[name], name))
        return name

    def feed(self, values):
        self.feeds[name := f"input{len(self.feeds)}"] = (
            values if values.dtype.kind in "ib" else values.astype(self.dtype)
        )
        return name

    def show(self, weight, op, inputs, read=lambda output: output, **attributes):
        self.readers[output := f"output{len(self.readers)}"] = (weight, read)
        self.nodes.append(helper.make_node(op, inputs, [output], f"node{len(self.readers)}", **attributes))

    def product(self, name, rows, columns):
        self.show(name, "MatMul", [self.feed(np.eye(rows)), self.weight(name, rows, columns)])

    def lookup(self, name, rows):
        self.show(name, "Gather", [name, self.feed(np.arange(-rows, 0).reshape(2, -1))])

    def save(self, path, opset=17, ir_version=8, **options):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), values.shape)
            for name, values in self.feeds.items()
        ]
        if ir_version < 4:
            inputs += [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in self.initializers]
        outputs = [helper.make_tensor_value_info(name, self.kind, None) for name in self.readers]
        graph = helper.make_graph(self.nodes, "probes", inputs, outputs, self.initializers)
        model = helper.make_model(graph, ir_version=ir_version, opset_imports=[helper.make_opsetid("", opset)])
        onnx.save(onnx.shape_inference.infer_shapes(model), path, **options)
        return path

    def decode(self, path):
        """Each weight as each of its uses sees it."""
        outputs = session(path).run(list(self.readers), self.feeds)
        return [(name, read(output)) for (name, read), output in zip(self.readers.values(), outputs, strict=True)]


def zoo(dtype=np.float32):
    """Every way that a weight is held and used."""
    probes = Probes(dtype)
    probes.product("matmul", 128, 48)
    probes.product("ragged", 70, 33)
    zeros = probes.feed(np.zeros(40))
    probes.show(
        "gemm",
        "Gemm",
        [probes.feed(np.eye(96)), probes.weight("gemm", 96, 40), zeros],
        lambda y: y / 2,
        alpha=2.0,
        beta=3.0,
    )
    probes.show(
        "gemm_t", "Gemm", [probes.feed(np.eye(72)), probes.weight("gemm_t", 40, 72), zeros], np.transpose, transB=1
    )
    probes.show("left", "MatMul", [probes.weight("left", 24, 64), probes.feed(np.eye(64))])
    probes.show("batched", "MatMul", [probes.feed(np.eye(40)), probes.weight("batched", 3, 40, 20)])
    probes.lookup(probes.weight("table", 50, 75), 50)
    pixels = probes.feed(np.eye(54).reshape(54, 6, 3, 3))
    probes.show("conv", "Conv", [pixels, probes.weight("conv", 20, 6, 3, 3)], lambda y: y.reshape(54, 20).T)
    pixels = probes.feed(np.eye(12).reshape(12, 12, 1, 1))
    probes.show("deconv", "ConvTranspose", [pixels, probes.weight("deconv", 12, 5, 3, 3)])
    probes.show("added", "Add", [probes.feed(np.zeros((1, 30, 64))), probes.weight("added", 1, 30, 64)])

    probes.lookup(probes.weight("tied", 60, 64), 60)
    probes.nodes.append(helper.make_node("Transpose", ["tied"], ["head"]))
    probes.show("tied", "MatMul", [probes.feed(np.eye(64)), "head"], np.transpose)
    probes.product("shared", 64, 64)
    probes.nodes.append(helper.make_node("Identity", ["shared"], ["alias"]))
    probes.show("shared", "MatMul", [probes.feed(np.eye(64)), "alias"])
    probes.show(
        "shared", "Gemm", [probes.feed(np.eye(64)), "shared", probes.feed(np.zeros(64))], np.transpose, transB=1
    )

    probes.weight("constant", 64, 24)
    probes.nodes.append(helper.make_node("Constant", [], ["constant"], value=probes.initializers.pop()))
    probes.show("constant", "MatMul", [probes.feed(np.eye(64)), "constant"])
    probes.product("typed", 64, 20)
    probes.initializers[-1] = helper.make_tensor("typed", probes.kind, [64, 20], probes.values["typed"])
    return probes


def branches():
    """Two sibling bodies that each own a weight called w, and share one from outside."""
    probes = Probes()
    eye = probes.feed(np.eye(64))
    probes.weight("outer", 64, 16)

    def body(weight_id):
        probes.weight(weight_id, 64, 32)
        probes.initializers.pop()
        nodes = [helper.make_node("MatMul", [eye, name], [f"{name}_seen"]) for name in ("w", "outer")]
        nodes.append(helper.make_node("Concat", ["w_seen", "outer_seen"], ["both"], axis=1))
        output = helper.make_tensor_value_info("both", TensorProto.FLOAT, [64, 48])
        return helper.make_graph(
            nodes, weight_id, [], [output], [numpy_helper.from_array(probes.values[weight_id], "w")]
        )

    probes.show("either", "If", [probes.feed(np.array(True))], else_branch=body("w"), then_branch=body("w#2"))
    return probes
