"""Sparse GGUF files with the tensors and keys of published models. Their weights are holes, and so all zero."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import numpy as np

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Design:
    architecture: str
    vocabulary: int
    width: int
    depth: int
    layer: Callable[[int], Shapes]
    keys: dict[str, Any] = field(default_factory=dict)
    is_tied: bool = False

    def shapes(self) -> Shapes:
        table = (self.vocabulary, self.width)
        shapes: Shapes = {"token_embd": table, "output_norm": (self.width,)}
        if not self.is_tied:
            shapes["output"] = table
        for number in range(self.depth):
            shapes |= {f"blk.{number}.{name}": shape for name, shape in self.layer(number).items()}
        return {
            name + ("" if name.endswith((".bias", "ssm_a", "ssm_d")) else ".weight"): s for name, s in shapes.items()
        }


def norms(size: int, *names: str) -> Shapes:
    return {f"{name}_norm": (size,) for name in names}


def attention(width: int, heads: int, key_heads: int, head: int) -> Shapes:
    keys = (key_heads * head, width)
    return {"attn_q": (heads * head, width), "attn_k": keys, "attn_v": keys, "attn_output": (width, heads * head)}


def head_keys(heads: int, key_heads: int | list[int], head: int) -> dict[str, Any]:
    values = {"head_count": heads, "head_count_kv": key_heads, "key_length": head, "value_length": head}
    return {f"attention.{key}": value for key, value in values.items()}


def mlp(width: int, inner: int, suffix: str = "", *experts: int) -> Shapes:
    up = (*experts, inner, width)
    return {f"ffn_gate{suffix}": up, f"ffn_up{suffix}": up, f"ffn_down{suffix}": (*experts, width, inner)}


def routed(width: int, inner: int, experts: int) -> Shapes:
    return mlp(width, inner, "_exps", experts) | {"ffn_gate_inp": (experts, width)}


def llama(vocabulary: int, width: int, depth: int, heads: int, inner: int, is_tied: bool = False) -> Design:
    layer = norms(width, "attn", "ffn") | attention(width, heads, 8, width // heads) | mlp(width, inner)
    keys = head_keys(heads, 8, width // heads) | {"feed_forward_length": inner}
    return Design("llama", vocabulary, width, depth, lambda _: layer, keys, is_tied)


def mixtral() -> Design:
    layer = norms(4096, "attn", "ffn") | attention(4096, 32, 8, 128) | routed(4096, 14336, 8)
    keys = head_keys(32, 8, 128) | {"feed_forward_length": 14336, "expert_count": 8, "expert_used_count": 2}
    return Design("llama", 32000, 4096, 32, lambda _: layer, keys)


def qwen3_30b() -> Design:
    layer = norms(2048, "attn", "ffn") | norms(128, "attn_q", "attn_k") | attention(2048, 32, 4, 128)
    keys = head_keys(32, 4, 128) | {"feed_forward_length": 6144, "expert_feed_forward_length": 768}
    keys |= {"expert_count": 128, "expert_used_count": 8}
    return Design("qwen3moe", 151936, 2048, 48, lambda _: layer | routed(2048, 768, 128), keys)


def gemma3_4b() -> Design:
    layer = norms(2560, "attn", "ffn", "post_attention", "post_ffw") | norms(256, "attn_q", "attn_k")
    layer |= attention(2560, 8, 4, 256) | mlp(2560, 10240)
    keys = head_keys(8, 4, 256) | {"feed_forward_length": 10240, "attention.sliding_window": 1024}
    return Design("gemma3", 262144, 2560, 34, lambda _: layer, keys, is_tied=True)


def qwen35_4b() -> Design:
    common = norms(2560, "attn", "post_attention") | mlp(2560, 9216)
    full = attention(2560, 16, 4, 256) | norms(256, "attn_q", "attn_k") | {"attn_q": (8192, 2560)}
    linear: Shapes = {"attn_qkv": (8192, 2560), "attn_gate": (4096, 2560), "ssm_conv1d": (8192, 4), "ssm_a": (32,)}
    linear |= {"ssm_dt.bias": (32,), "ssm_beta": (32, 2560), "ssm_alpha": (32, 2560), "ssm_norm": (128,)}
    linear |= {"ssm_out": (2560, 4096)}
    keys = head_keys(16, 4, 256) | {"feed_forward_length": 9216, "full_attention_interval": 4}
    keys |= {"ssm.conv_kernel": 4, "ssm.inner_size": 4096, "ssm.state_size": 128, "ssm.time_step_rank": 32}
    keys |= {"ssm.group_count": 16, "rope.dimension_sections": [11, 11, 10, 0], "rope.dimension_count": 64}
    return Design("qwen35", 248320, 2560, 32, lambda n: common | (full if n % 4 == 3 else linear), keys, is_tied=True)


def granite4_micro() -> Design:
    common = norms(2048, "attn", "ffn") | mlp(2048, 8192)
    mamba: Shapes = {"ssm_in": (8512, 2048), "ssm_conv1d": (4352, 4), "ssm_conv1d.bias": (4352,), "ssm_a": (64, 1)}
    mamba |= {"ssm_dt.bias": (64,), "ssm_d": (64, 1), "ssm_norm": (1, 4096), "ssm_out": (2048, 4096)}
    key_heads = [8 if number % 10 == 5 else 0 for number in range(40)]
    keys = head_keys(32, key_heads, 64) | {"feed_forward_length": 8192, "logit_scale": 8.0}
    keys |= {"ssm.conv_kernel": 4, "ssm.inner_size": 4096, "ssm.state_size": 128, "ssm.time_step_rank": 64}
    keys |= {"ssm.group_count": 1}
    full = attention(2048, 32, 8, 64)
    return Design("granitehybrid", 100352, 2048, 40, lambda n: common | (full if key_heads[n] else mamba), keys, True)


def deepseek_v3() -> Design:
    width = 7168
    common = norms(width, "attn", "ffn") | norms(1536, "attn_q_a") | norms(512, "attn_kv_a")
    common |= {"attn_q_a": (1536, width), "attn_q_b": (128 * 192, 1536), "attn_kv_a_mqa": (576, width)}
    common |= {"attn_k_b": (128, 512, 128), "attn_v_b": (128, 128, 512), "attn_output": (width, 128 * 128)}
    sparse = routed(width, 2048, 256) | mlp(width, 2048, "_shexp") | {"exp_probs_b.bias": (256,)}
    keys = head_keys(128, 1, 576) | {"attention.value_length": 512, "feed_forward_length": 18432}
    keys |= {"attention.key_length_mla": 192, "attention.value_length_mla": 128, "rope.dimension_count": 64}
    keys |= {"attention.q_lora_rank": 1536, "attention.kv_lora_rank": 512, "leading_dense_block_count": 3}
    keys |= {"expert_count": 256, "expert_used_count": 8, "expert_shared_count": 1, "expert_gating_func": 2}
    keys |= {"expert_feed_forward_length": 2048, "expert_weights_scale": 2.5, "expert_weights_norm": True}
    return Design("deepseek2", 129280, width, 61, lambda n: common | (mlp(width, 18432) if n < 3 else sparse), keys)


DESIGNS = {
    "Llama-3.2-1B": llama(128256, 2048, 16, 32, 8192, is_tied=True),
    "Mistral-7B": llama(32768, 4096, 32, 32, 14336),
    "Llama-3.3-70B": llama(128256, 8192, 80, 64, 28672),
    "Mixtral-8x7B": mixtral(),
    "Qwen3-30B-A3B": qwen3_30b(),
    "DeepSeek-V3": deepseek_v3(),
    "Gemma-3-4B": gemma3_4b(),
    "Qwen3.5-4B": qwen35_4b(),
    "Granite-4.0-H-Micro": granite4_micro(),
}


def add_keys(writer: gguf.GGUFWriter, keys: dict[str, Any]) -> None:
    for key, value in keys.items():
        kind = {bool: "bool", int: "uint32", float: "float32", str: "string", list: "array"}[type(value)]
        getattr(writer, f"add_{kind}")(key, value)


def write_sparse(path: Path, design: Design, shard_bytes: int = 0) -> Path:
    """In F16. Returns the file to load."""
    writer = gguf.GGUFWriter(path, design.architecture, split_max_size=shard_bytes)
    keys = {"block_count": design.depth, "embedding_length": design.width, "context_length": 131072}
    keys |= {"attention.layer_norm_rms_epsilon": 1e-5, **design.keys}  # type: ignore[dict-item]
    add_keys(writer, {f"{design.architecture}.{key}": value for key, value in keys.items()})
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens + [f"word{number}" for number in range(len(tokens), design.vocabulary)])
    writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * (design.vocabulary - len(tokens)))
    for name, shape in design.shapes().items():
        kind = np.dtype(np.float16 if len(shape) > 1 and min(shape) > 4 and "gate_inp" not in name else np.float32)
        writer.add_tensor_info(name, shape, kind, math.prod(shape) * kind.itemsize)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    files = writer.format_shard_names(path)
    for file, tensors in zip(files, writer.tensors, strict=True):
        sizes = [file.stat().st_size, *(tensor.nbytes for tensor in tensors.values())]
        os.truncate(file, sum(writer.ggml_pad(size, writer.data_alignment) for size in sizes))
    return Path(files[0])
