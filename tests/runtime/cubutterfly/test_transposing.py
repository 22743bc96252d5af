"""Long rows that come out as columns."""

import re

import c_views as views
import numpy as np
import pytest
from c_views import COMPLEX32, assert_close, noise, run, values_of

PRIME = 998244353
INVERSE = {"Direction": (1, 1)}


def transpose(api, op, storage, source, target, variant, lengths=None, **settings):
    """The source has a row for each transform, and the target a column."""
    plan = run(api, op, storage, source.T, target, [0], lengths, algorithm=variant, **settings)
    last_input = re.findall(r"\.input = .*", plan.kernel_sources()[-1])[-1]
    assert ".step" not in last_input, "the last pass should read rows"
    return plan


@pytest.mark.parametrize(
    ("length", "variant"),
    [(4096, "trail-32k-r64"), (3000, "passes-16k-r80"), (2**17, "passes-16k-r80")],
)
def test_the_last_pass_of_an_fft_transposes(simulate, length, variant):
    source = noise(np.random.default_rng(0), (19, length - 5), "c8")
    target = np.empty((length - 1, 19), "c8")
    transpose(simulate(), "FFT", "COMPLEX_FP32", source, target, variant, [length])
    assert_close(target, np.fft.fft(values_of(source), length).T[:-1], "f4")


@pytest.mark.parametrize(
    ("length", "variant"),
    [(8192, "trail-32k-r64"), (10206, "trail-32k-r64"), (2**18, "passes-16k-r80")],
)
def test_a_folded_pass_transposes(simulate, length, variant):
    source = noise(np.random.default_rng(0), (19, length), "f4")
    target = np.empty((length // 2 + 1, 19), "c8")
    plan = transpose(simulate(), "RFFT", "COMPLEX_FP32", source, target, variant)
    assert ".folded = true" in plan.kernel_sources()[-1]
    assert_close(target, np.fft.rfft(values_of(source)).T, "f4")


def test_an_inverse_real_fft_in_16_bits_transposes(simulate):
    source, target = (
        noise(np.random.default_rng(0), (70, 2049), COMPLEX32),
        np.empty((4096, 70), "f2"),
    )
    transpose(
        simulate(), "RFFT", "COMPLEX_FP16", source, target, "trail-32k-r64", [4096], **INVERSE
    )
    assert_close(target, np.fft.irfft(values_of(source)).T, "f2")


def test_an_ntt_transposes(simulate):
    source, target = noise(np.random.default_rng(0), (33, 2048), "u4"), np.empty((2048, 33), "u4")
    transpose(simulate(), "NTT", "UINT32", source, target, "trail-32k-r64", Modulus=(PRIME, 32))
    assert np.array_equal(target, views.ntt(values_of(source), [1], PRIME).T)


def test_groups_of_rows_take_the_slots_in_turn(simulate):
    source = noise(np.random.default_rng(0), (1201, 1024), "c8")
    target = np.empty((1024, 1201), "c8")
    plan = transpose(simulate("small"), "FFT", "COMPLEX_FP32", source, target, "trail-32k-r64")
    assert_close(target, np.fft.fft(values_of(source)).T, "f4")
    assert plan.workspace_bytes < source.nbytes / 2
