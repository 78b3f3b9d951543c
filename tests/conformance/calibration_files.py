"""Calibration files read and damaged with the gguf package."""

import numpy as np
from gguf import GGUFReader
from gguf_models import decoded, stored, write


def mean_squares(path):
    """For each weight, a row for each expert."""
    tensors = stored(path)
    names = [name.removesuffix(".in_sum2") for name in tensors if name.endswith(".in_sum2")]
    counts = {name: tensors[f"{name}.counts"].data.reshape(-1, 1) for name in names}
    return {
        name: tensors[f"{name}.in_sum2"].data.reshape(len(each), -1) / np.maximum(each, 1)
        for name, each in counts.items()
    }


def correlations(path, name):
    """What the file keeps of how the inputs of this weight, the first to read them, move together."""
    factors = decoded(stored(path), f"{name}.factors")
    factors = factors.reshape(factors.shape[-2:])
    return factors @ factors.T


def rewritten(path, output, change=lambda tensors: None, version=1):
    """`change` edits a map from names to pairs of values and their type."""
    tensors = {tensor.name: (np.array(tensor.data), tensor.tensor_type) for tensor in GGUFReader(path).tensors}
    change(tensors)
    return write(output, tensors, lambda writer: writer.add_uint32("tierscope.calibration.version", version))
