"""GGUF files made and read without Tierscope."""

import struct

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type


def weights(*shape, seed=0, deviation=0.02):
    return (np.random.default_rng([seed, *shape]).standard_t(5, shape) * deviation).astype(np.float32)


def write(path, tensors, describe=lambda writer: None, architecture="llama", **options):
    """A tensor is an array, or a pair of bytes and their type."""
    writer = gguf.GGUFWriter(path, architecture, **options)
    describe(writer)
    for name, tensor in tensors.items():
        values, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, values, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def write_llama(path, layers=2, experts=0, tied=False, width=256, architecture="llama", key_heads=2, **options):
    def describe(writer):
        writer.add_block_count(layers)
        writer.add_context_length(128)
        writer.add_embedding_length(width)
        writer.add_feed_forward_length(512)
        writer.add_head_count(4)
        writer.add_head_count_kv(key_heads)
        writer.add_layer_norm_rms_eps(1e-5)
        writer.add_layer_norm_eps(1e-5)
        if experts:
            writer.add_expert_count(experts)
            writer.add_expert_used_count(2)

    shapes = {"token_embd": (70, width), "output_norm": (width,)} | ({} if tied else {"output": (70, width)})
    for layer in range(layers):
        stack, suffix = ((experts,), "_exps") if experts else ((), "")
        roles = {"attn_norm": (width,), "attn_q": (width, width), "attn_k": (width // 2, width)}
        roles |= {"attn_v": (width // 2, width), "attn_output": (width, width)}
        roles |= {f"ffn_up{suffix}": (*stack, 512, width), f"ffn_down{suffix}": (*stack, width, 512)}
        roles |= {"ffn_gate_inp": (experts, width)} if experts else {}
        shapes |= {f"blk.{layer}.{role}": shape for role, shape in roles.items()}
    tensors = {
        f"{name}.weight": weights(*shape, seed=seed).astype(np.float16 if len(shape) > 1 else np.float32)
        for seed, (name, shape) in enumerate(shapes.items())
    }
    return write(path, tensors, describe, architecture, **options)


def text(value):
    value = value.encode() if isinstance(value, str) else value
    return struct.pack("<Q", len(value)) + value


def write_raw(path, tensors, entries=(), version=3):
    """For what the gguf package will not write. A tensor is (name, dimensions, type, bytes)."""
    header = b"GGUF" + struct.pack("<IQQ", version, len(tensors), len(entries)) + b"".join(entries)
    data = b""
    for name, dimensions, kind, payload in tensors:
        header += text(name) + struct.pack(f"<I{len(dimensions)}QIQ", len(dimensions), *dimensions, kind, len(data))
        data += payload + bytes(-len(payload) % 32)
    path.write_bytes(header + bytes(-len(header) % 32) + data)
    return path


def stored(path):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def payloads(*paths):
    return {name: bytes(tensor.data) for path in paths for name, tensor in stored(path).items()}


def metadata(path):
    fields = gguf.GGUFReader(path).fields
    return {key: (field.types, field.contents()) for key, field in fields.items() if not key.startswith("GGUF.")}


def decoded(tensors, name):
    """By the gguf package, which lacks only Q1_0."""
    tensor = tensors[name]
    if tensor.tensor_type == Type.Q1_0:
        blocks = np.array(tensor.data).reshape(-1, 18)
        signs = np.unpackbits(blocks[:, 2:], axis=1, bitorder="little") * 2.0 - 1
        values = signs * blocks[:, :2].copy().view(np.float16)
    else:
        values = gguf.quants.dequantize(np.array(tensor.data), tensor.tensor_type)
    scale = tensors.get(name.removesuffix(".weight") + ".scale")
    return (values * (scale.data[0] if scale else 1)).reshape(tuple(reversed(tensor.shape.tolist()))).astype(np.float64)
