"""ONNX Runtime's 4-bit quantisers in blocks of 32, as a process to measure: ort_quantise.py IN OUT [hqq | gptq TEXT]"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime.quantization import matmul_nbits_quantizer as nbits


def passages_of(text: Path, model: Path) -> list[dict[str, Any]]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(model.parents[1] / "tokenizer.json"))
    tokenizer.no_padding()
    lines = [line for line in text.read_text(encoding="utf-8").splitlines() if line]
    rows = [np.array([tokenizer.encode(line).ids]) for line in lines]
    return [{"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids} for ids in rows]


def configuration_for(model: Path, mode: str = "", text: str = "") -> Any:
    if mode == "gptq":
        return nbits.GPTQWeightOnlyQuantConfig(passages_of(Path(text), model), block_size=32)
    return nbits.HQQWeightOnlyQuantConfig(block_size=32) if mode == "hqq" else None


if __name__ == "__main__":
    source, output, *mode = sys.argv[1:]
    quantiser = nbits.MatMulNBitsQuantizer(
        source, block_size=32, is_symmetric=True, algo_config=configuration_for(Path(source), *mode)
    )
    quantiser.process()
    quantiser.model.save_model_to_file(output)
