"""Transforms the rows of a photograph, and compares the result with NumPy's."""

import numpy as np
from skimage import data

import cubutterfly

photograph = data.camera().astype(np.float32)
spectra = cubutterfly.fft(photograph)

expected = np.fft.fft(photograph.astype(np.float64))
error = np.linalg.norm(spectra - expected) / np.linalg.norm(expected)
print(f"{spectra.shape[0]} rows of {spectra.shape[1]} {spectra.dtype} bins")
print(f"relative error against NumPy in float64: {error:.1e}")
if not error < 1e-6:
    raise SystemExit("the results differ")
