"""Tiny models of many architectures, each with all that llama.cpp needs to run it."""

import numpy as np
from gguf_models import weights, write

from support.true_headers import add_keys

WIDTH, HEADS, HEAD, MLP = 64, 2, 32, 32
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
VECTOR = (WIDTH,)


def write_runnable(path, architecture, layers, keys=None, tensors=None):
    """A layer maps names to shapes, and so does `tensors`, where None drops a usual one and an array stays as it is."""
    keys = {
        "block_count": len(layers),
        "context_length": 32768,
        "embedding_length": WIDTH,
        "feed_forward_length": MLP,
        "attention.head_count": HEADS,
        "attention.head_count_kv": 1,
        "attention.layer_norm_rms_epsilon": 1e-5,
        "attention.layer_norm_epsilon": 1e-5,
    } | (keys or {})

    def describe(writer):
        add_keys(writer, {f"{architecture}.{key}": value for key, value in keys.items()})
        writer.add_tokenizer_model("llama")
        writer.add_token_list(TOKENS)
        writer.add_token_types([2, 3, 3] + [6] * 256)
        writer.add_token_type_count(2)

    shapes = {"token_embd": (len(TOKENS), WIDTH), "output_norm": VECTOR} | (tensors or {})
    shapes |= {f"blk.{number}.{name}": shape for number, layer in enumerate(layers) for name, shape in layer.items()}
    values = {}
    for seed, (name, shape) in enumerate(shapes.items()):
        name += "" if name.endswith((".bias", "scale", "ssm_a", "ssm_d")) else ".weight"
        if isinstance(shape, tuple) and isinstance(shape[0], int):
            values[name] = np.ones(shape, np.float32) if "norm" in name else weights(*shape, seed=seed, deviation=0.1)
        elif shape is not None:
            values[name] = shape
    return write(path, values, describe, architecture)


def attention(key_heads=1, head=HEAD):
    return {
        "attn_norm": VECTOR,
        "attn_q": (HEADS * head, WIDTH),
        "attn_k": (key_heads * head, WIDTH),
        "attn_v": (key_heads * head, WIDTH),
        "attn_output": (WIDTH, HEADS * head),
    }


def head_norms(head=HEAD):
    return {"attn_q_norm": (head,), "attn_k_norm": (head,)}


GATED = {"ffn_gate": (MLP, WIDTH), "ffn_up": (MLP, WIDTH), "ffn_down": (WIDTH, MLP)}
FEED = GATED | {"ffn_norm": VECTOR}
FUSED = {"ffn_norm": VECTOR, "ffn_up": (2 * MLP, WIDTH), "ffn_down": (WIDTH, MLP)}
POST_NORMS = {"post_attention_norm": VECTOR, "post_ffw_norm": VECTOR}
DRAFT = {"nextn.eh_proj": (WIDTH, 2 * WIDTH), "nextn.enorm": VECTOR, "nextn.hnorm": VECTOR}
PLAIN = attention() | FEED
GEMMA = PLAIN | POST_NORMS


def llama(path, keys=None, tensors=None):
    return write_runnable(path, "llama", [PLAIN] * 2, keys, tensors)


def window_that_is_ignored(path):
    layer = {"attn_norm": VECTOR, "attn_qkv": (4 * HEAD, WIDTH), "attn_output": (WIDTH, WIDTH)} | FUSED
    return write_runnable(path, "phi3", [layer] * 3, {"attention.sliding_window": 128})


def usual_window(path):
    return write_runnable(path, "gemma2", [GEMMA] * 5)


def named_window(path):
    return write_runnable(path, "gemma3", [GEMMA | head_norms()] * 7, {"attention.sliding_window": 300})


def named_period(path):
    keys = {"attention.sliding_window": 1024, "attention.sliding_window_pattern": 3, "logit_scale": 0.5}
    return write_runnable(path, "cohere2", [attention() | GATED] * 7, keys)


def shared_caches(path):
    windowed = [True, True, False, True, False, True, False]
    layers = [
        attention(head=head) | FEED | POST_NORMS | head_norms(head)
        for head in (HEAD if each else 2 * HEAD for each in windowed)
    ]
    keys = {"attention.sliding_window": 256, "attention.sliding_window_pattern": windowed}
    keys |= {"attention.shared_kv_layers": 2, "embedding_length_per_layer_input": 0}
    for kind in ("key", "value"):
        keys |= {f"attention.{kind}_length": 2 * HEAD, f"attention.{kind}_length_swa": HEAD}
    keys |= {"rope.dimension_count": 2 * HEAD, "rope.dimension_count_swa": HEAD}
    return write_runnable(path, "gemma4", layers, keys, {"rope_freqs": np.ones(HEAD, np.float32)})


def heads_by_layer(path):
    counts = [2, 1, 1, 2, 2]
    layers = [attention(count) | FEED for count in counts]
    return write_runnable(path, "deci", layers, {"attention.head_count_kv": counts})


def latent_attention(path):
    rank, rope = 96, 16
    layer = FEED | {"attn_norm": VECTOR, "attn_q": (HEADS * (HEAD + rope), WIDTH), "attn_kv_a_norm": (rank,)}
    layer |= {"attn_kv_a_mqa": (rank + rope, WIDTH), "attn_k_b": (HEADS, rank, HEAD), "attn_v_b": (HEADS, HEAD, rank)}
    layer |= {"attn_output": (WIDTH, HEADS * HEAD)}
    keys = {"attention.key_length": rank + rope, "attention.value_length": rank, "attention.kv_lora_rank": rank}
    keys |= {"attention.key_length_mla": HEAD + rope, "attention.value_length_mla": HEAD, "attention.q_lora_rank": 0}
    keys |= {"rope.dimension_count": rope, "leading_dense_block_count": 3}
    keys |= {"expert_feed_forward_length": MLP, "expert_shared_count": 0}
    return write_runnable(path, "deepseek2", [layer] * 3, keys)


def draft_layers(path):
    layer = attention() | FUSED | POST_NORMS
    return write_runnable(path, "glm4", [layer] * 3 + [layer | DRAFT], {"nextn_predict_layers": 1})


def state_only(path):
    inner, state = 2 * WIDTH, 256
    layer = {"attn_norm": VECTOR, "ssm_in": (2 * inner, WIDTH), "ssm_conv1d": (inner, 4), "ssm_conv1d.bias": (inner,)}
    layer |= {"ssm_x": (4 + 2 * state, inner), "ssm_dt": (inner, 4), "ssm_dt.bias": (inner,)}
    # A state decays only where this is below zero.
    layer["ssm_a"] = -np.ones((inner, state), np.float32)
    layer |= {"ssm_d": (inner,), "ssm_out": (WIDTH, inner)}
    keys = {"ssm.conv_kernel": 4, "ssm.inner_size": inner, "ssm.state_size": state, "ssm.time_step_rank": 4}
    return write_runnable(path, "mamba", [layer] * 4, keys | {"attention.head_count": 0, "attention.head_count_kv": 0})


def hybrid_by_interval(path):
    state, inner, mixed = 128, 256, 512
    common = GATED | {"attn_norm": VECTOR, "post_attention_norm": VECTOR}
    full = common | attention() | head_norms() | {"attn_q": (2 * HEADS * HEAD, WIDTH)}
    linear = common | {"attn_qkv": (mixed, WIDTH), "attn_gate": (inner, WIDTH), "ssm_conv1d": (mixed, 4)}
    linear |= {"ssm_dt.bias": (2,), "ssm_a": (2,), "ssm_beta": (2, WIDTH), "ssm_alpha": (2, WIDTH)}
    linear |= {"ssm_norm": (state,), "ssm_out": (WIDTH, inner)}
    keys = {"ssm.conv_kernel": 4, "ssm.inner_size": inner, "ssm.state_size": state, "ssm.time_step_rank": 2}
    keys |= {"ssm.group_count": 1, "full_attention_interval": 3, "rope.dimension_sections": [6, 5, 5, 0]}
    return write_runnable(path, "qwen35", [linear, linear, full] * 2 + [linear], keys)


def hybrid_by_heads(path):
    counts, kernel = [0, 1, 0, 0, 1], 65
    convolution = {"attn_norm": VECTOR, "shortconv.conv": (WIDTH, kernel)}
    convolution |= {"shortconv.in_proj": (3 * WIDTH, WIDTH), "shortconv.out_proj": (WIDTH, WIDTH)}
    layers = [FEED | (attention() | head_norms() if count else convolution) for count in counts]
    keys = {"attention.head_count_kv": counts, "shortconv.l_cache": kernel, "attention.sliding_window": 512}
    return write_runnable(path, "lfm2", layers, keys, {"output_norm": None, "token_embd_norm": VECTOR})


def encoder(path, keys=None, tensors=None):
    layer = attention(HEADS) | {"ffn_up": (MLP, WIDTH), "ffn_down": (WIDTH, MLP)}
    del layer["attn_norm"]
    for norm in ("attn_output_norm", "layer_output_norm"):
        layer |= {norm: VECTOR, f"{norm}.bias": VECTOR}
    own = {"output_norm": None, "token_embd_norm": VECTOR, "token_embd_norm.bias": VECTOR}
    own |= {"token_types": (2, WIDTH), "position_embd": (512, WIDTH)}
    usual = {"attention.head_count_kv": HEADS, "context_length": 512}
    return write_runnable(path, "bert", [layer] * 2, usual | (keys or {}), own | (tensors or {}))


def decoder_that_is_not_causal(path):
    return llama(path, {"attention.causal": False, "pooling_type": 1})


CACHE_KINDS = [
    llama,
    window_that_is_ignored,
    usual_window,
    named_window,
    named_period,
    shared_caches,
    heads_by_layer,
    latent_attention,
    draft_layers,
    state_only,
    hybrid_by_interval,
    hybrid_by_heads,
    encoder,
    decoder_that_is_not_causal,
]
