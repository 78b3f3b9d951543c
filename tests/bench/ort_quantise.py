"""ONNX Runtime's symmetric 4-bit quantiser in blocks of 32, as a process to measure: ort_quantise.py IN OUT"""

import sys

from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

if __name__ == "__main__":
    quantiser = MatMulNBitsQuantizer(sys.argv[1], block_size=32, is_symmetric=True)
    quantiser.process()
    quantiser.model.save_model_to_file(sys.argv[2])
