"""Formulas that no built-in pipeline has, and that a quick form could take for another."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.linalg import hadamard

from cubutterfly._load_spec import function_of
from opwright.generator.pipelines import files

SPECS = Path(__file__).with_name("unusual_pipelines.toml")
OPS = {spec.name: function_of(spec, program.text) for spec, program in files.load(SPECS)}


def test_a_mean_can_be_used_in_a_loop_of_the_same_name(path, random):
    x, weights = random(16, 16, dtype=np.float64), random(16, dtype=np.float64)
    spectra = x @ hadamard(16)
    expected = (spectra - spectra.mean(axis=1, keepdims=True)) ** 2 @ weights
    np.testing.assert_allclose(OPS["spread"](x, weights, 1), expected, atol=1e-10)


def test_the_gradient_of_such_loops(path, device, random):
    x = torch.tensor(random(16, dtype=np.float64), device=device, requires_grad=True)
    weights = random(16, dtype=np.float64)
    OPS["spread"](x, torch.tensor(weights, device=device), 0).backward()
    np.testing.assert_allclose(x.grad.cpu(), hadamard(16) @ (weights - weights.mean()), atol=1e-12)


def test_between_sees_the_bins_at_a_prime_length(path, random, assert_close):
    x = random(2, 67)
    expected = np.fft.ifft(np.fft.fft(x.astype(complex)).conj() + 1)
    assert_close(OPS["reverse_and_lift"](x), expected)


def test_tested_subscripts_negative_divisors_and_a_negative_zero(path, random, assert_close):
    x, places = random(2, 9, dtype=np.float32), np.arange(64, dtype=np.int32) % 13 - 2
    chosen = np.where((places >= 0) & (places < 9), x[:, places % 9], 0)
    expected = (chosen + np.ceil(np.arange(64) / 4)) @ hadamard(64) - np.pi
    assert_close(OPS["look_up"](x, places), expected)


def test_the_gradient_of_an_input_that_is_read_under_a_test_of_the_result(path, device, random):
    x = random(3, 16, dtype=np.float64)
    slopes = torch.ones(16, dtype=torch.float64, device=device, requires_grad=True)
    OPS["leaky"](torch.tensor(x, device=device), slopes).sum().backward()
    expected = np.minimum(x @ hadamard(16), 0).sum(axis=0)
    np.testing.assert_allclose(slopes.grad.cpu(), expected, atol=1e-12)


def test_the_gradient_of_sums_of_neighbouring_bins(path, device, random):
    x = torch.zeros(16, dtype=torch.float64, device=device, requires_grad=True)
    given = random(16, dtype=np.float64)
    OPS["smoothed"](x).backward(torch.tensor(given, device=device))
    expected = hadamard(16) @ np.convolve(given, np.ones(17))[8:-8]
    np.testing.assert_allclose(x.grad.cpu(), expected, atol=1e-12)


def test_more_results_than_there_are_cannot_be_kept(path):
    with pytest.raises(ValueError, match=r"keeps 4 results of an axis that has 1|gives only 1"):
        OPS["leaky"](np.ones(1, np.float32), np.ones(4, np.float32))
