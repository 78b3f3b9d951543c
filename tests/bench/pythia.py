"""EleutherAI/pythia-160m as a GGUF file: another architecture than the fixtures', with a head of its own."""

from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from support.fixtures import Checkpoint


class Pythia(Checkpoint):
    def read_json(self, name: str) -> Any:
        described = super().read_json(name)
        if name == "tokenizer.json":
            # Its embedding has more rows than its tokenizer has tokens.
            known = described["model"]["vocab"]
            known |= {token["content"]: token["id"] for token in described["added_tokens"]}
            known |= {f"[unused {number}]": number for number in range(len(known), self.config["vocab_size"])}
        return described


def make_pythia(output: Path) -> None:
    model = Pythia("EleutherAI/pythia-160m", gguf.MODEL_ARCH.GPTNEOX, output)
    config, heads = model.config, model.config["num_attention_heads"]
    for key, value in {
        "block_count": config["num_hidden_layers"],
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "feed_forward_length": config["intermediate_size"],
        "attention.head_count": heads,
        "rope.dimension_count": int(config["rotary_pct"] * config["hidden_size"] / heads),
    }.items():
        model.writer.add_uint32(f"gptneox.{key}", value)
    model.writer.add_parallel_residual(config["use_parallel_residual"])
    model.writer.add_layer_norm_eps(config["layer_norm_eps"])
    model.add_vocabulary("olmo")

    def group_by_projection(name: str, values: NDArray[Any]) -> NDArray[Any]:
        """PyTorch has each head's query, key and value together, and llama.cpp all the queries first."""
        if ".attn_qkv." not in name:
            return values
        return np.reshape(values.reshape(heads, 3, -1).swapaxes(0, 1), values.shape)

    buffers = (".attention.bias", ".masked_bias", ".inv_freq")
    model.write(config["num_hidden_layers"], group_by_projection, buffers)
