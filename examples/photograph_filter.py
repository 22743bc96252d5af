"""Blurs a colour photograph with a two-dimensional real FFT, and checks it against SciPy."""

import argparse

import numpy as np
from scipy import ndimage
from skimage import data, io

import cubutterfly

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sigma", type=float, default=4.0, help="the Gaussian's width in pixels")
parser.add_argument("--output", help="an image file for the result")
options = parser.parse_args()

photograph = data.chelsea().astype(np.float32)  # 300 x 451 x 3: neither side is a power of two
size = photograph.shape[:2]

# A Gaussian centred on the first pixel, wrapping round the edges as the transform does.
rows, columns = (np.exp(-0.5 * (np.fft.fftfreq(n, 1 / n) / options.sigma) ** 2) for n in size)
kernel = np.outer(rows / rows.sum(), columns / columns.sum()).astype(np.float32)

spectrum = cubutterfly.rfft2(photograph, axes=(0, 1)) * cubutterfly.rfft2(kernel)[..., None]
blurred = cubutterfly.irfft2(spectrum, s=size, axes=(0, 1))

expected = ndimage.gaussian_filter(photograph, options.sigma, mode="wrap", truncate=8, axes=(0, 1))
error = np.abs(blurred - expected).max()
print(f"largest difference from SciPy's direct filter: {error:.1e} of 255 levels")
if options.output:
    io.imsave(options.output, blurred.round().clip(0, 255).astype(np.uint8))
if not error < 0.01:
    raise SystemExit("the results differ")
