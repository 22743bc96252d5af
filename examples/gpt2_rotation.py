"""Rotates a GPT-2 weight matrix by a Hadamard transform, which cuts its 4-bit rounding error.

A few large weights set each row's scale and waste its 16 levels. An orthogonal rotation spreads
them over the row. This needs `pip install huggingface_hub safetensors`, and downloads 550 MB once.
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from scipy.linalg import hadamard

import cubutterfly
from opwright.generator.butterfly.paley import paley_matrix


def round_to_4_bits(rows):
    step = np.abs(rows).max(axis=1, keepdims=True) / 7
    return np.round(rows / step) * step


def error(approximation, exact):
    return np.linalg.norm(approximation - exact) / np.linalg.norm(exact)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--tensor", default="h.2.mlp.c_proj.weight")
parser.add_argument("--weights", help="a safetensors file; by default GPT-2's, from the hub")
options = parser.parse_args()

path = options.weights or hf_hub_download("openai-community/gpt2", "model.safetensors")
with safe_open(path, framework="numpy") as tensors:
    weights = tensors.get_tensor(options.tensor).T  # a row for each output
width = weights.shape[1]  # 768 or 3072, which is 12 times a power of two

rotated = cubutterfly.hadamard(weights, norm="ortho")
restored = cubutterfly.ihadamard(round_to_4_bits(rotated), norm="ortho")
print(f"{options.tensor}: {weights.shape[0]} rows of {width}")
print(f"4-bit error as it is:  {error(round_to_4_bits(weights), weights):.1%}")
print(f"4-bit error, rotated:  {error(restored, weights):.1%}")

dense = np.kron(paley_matrix(12), hadamard(width // 12)) / np.sqrt(width)
difference = error(rotated, weights @ dense.T)
print(f"the rotation differs from a dense float64 product by {difference:.1e}")
if not difference < 1e-6:
    raise SystemExit("the results differ")
