"""Results on the simulator: the API's known answers, and the work around cuFFT."""

import numpy as np
import pytest

from opwright.harness.simulators import gpu

P30 = {"Modulus": (998244353, 64)}
INVERSE, EMBEDDED = {"Direction": (1, 1)}, {"LengthMode": 1}
DTYPES = {
    "UINT64": np.uint64,
    "UINT32": np.uint32,
    "FP32": np.float32,
    "COMPLEX_FP32": np.complex64,
}

# fmt: off
KNOWN_ANSWERS = [
    ("NTT", "UINT64", 8, P30,
     [36, 894301004, 346334868, 201631260, 998244349, 796613085, 651909477, 103943341]),
    ("NTT", "UINT64", 8, {},
     [36, 906217041647868147, 2258409801973371, 901700222043921397, 1152921504606584829,
      251221282562663428, 1150663094804611454, 246704462958716678]),
    ("NTT", "UINT64", 3, {}, [6, 777142441225856521, 375779063380728309]),
    ("NTT", "UINT64", 7, P30,
     [28, 953011388, 797244896, 730507686, 267736660, 200999450, 45232958]),
    ("STRUCTURED_2X2", "FP32", 4, {"StageMatrices": (0, [(1, 2, 3, 4), (0, 1, -1, 2)], 2)},
     [11, 25, 17, 39]),
    ("SUBSET_ZETA", "UINT32", 4, {}, [1, 3, 4, 10]),
    ("SUPERSET_ZETA", "UINT32", 4, {}, [10, 6, 7, 4]),
    ("SUPERSET_ZETA", "UINT32", 4, INVERSE, [0, 4294967294, 4294967295, 4]),
    ("FWHT", "FP32", 3, EMBEDDED, [6, 2, 0, -4]),
    ("FFT", "COMPLEX_FP32", 3, EMBEDDED, [6, -2 - 2j, 2, -2 + 2j]),
    ("FWHT", "FP32", 3, EMBEDDED | INVERSE, [2.5, -0.5, -1]),
]
# fmt: on


@pytest.mark.parametrize(("op", "storage", "length", "settings", "expected"), KNOWN_ANSWERS)
def test_known_answer(simulate, op, storage, length, settings, expected):
    plan = simulate().plan(op, storage, (length,), **settings)
    dtype = np.dtype(DTYPES[storage])
    counting = np.arange(1, plan.input_bytes // dtype.itemsize + 1).astype(dtype)
    assert plan(counting).tolist() == expected


@pytest.mark.parametrize("profile", gpu.profiles())
def test_every_card_gets_a_plan_that_it_can_launch(simulate, profile):
    """A row of 256 KiB outgrows one block on every card."""
    api = simulate(profile)
    plan = api.plan("SUBSET_ZETA", "UINT32", (2**16,))
    subsets = 2 ** np.bitwise_count(np.arange(2**16)).astype(np.uint32)
    np.testing.assert_array_equal(plan(np.ones(2**16, np.uint32)), subsets)
    api.destroy_plans()
    assert (api.simulator.live_allocations(), api.simulator.live_modules()) == (0, 0)


def test_no_gpu_names_the_cause(simulate):
    api = simulate(gpu.NO_DEVICE)
    with pytest.raises(api.Refusal, match=r"BACKEND_ERROR.*no usable GPU.*nvidia-smi"):
        api.plan()


def random_complex(shape, dtype):
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape))
    return (real + 1j * imaginary).astype(dtype)


def test_cufft_normalises_an_inverse_in_place(simulate):
    plan = simulate().plan(
        "FFT", "COMPLEX_FP64", (6,), 3, algorithm="cufft", Placement=1, **INVERSE
    )
    x = random_complex((3, 6), np.complex128)
    expected = np.fft.ifft(x)
    np.testing.assert_allclose(plan(x, x), expected, atol=1e-14)
    assert plan.name == "cufft-direct"


def test_cufft_pads_a_strided_plane(simulate):
    strides = ([1, 3], 15, [8, 1], 32)
    plan = simulate().plan(shape=(3, 5), batch=2, algorithm="cufft", Strides=strides, **EMBEDDED)
    columns = random_complex((2, 5, 3), np.complex64)
    expected = np.fft.fft2(columns.swapaxes(1, 2), (4, 8))
    np.testing.assert_allclose(plan(columns).reshape(2, 4, 8), expected, atol=1e-5)
    assert plan.name == "zero-extended[rank2[cufft]]+direct-output"


def test_cufft_crops_and_never_writes_to_gaps(simulate):
    settings = {"Strides": ([1], 0, [2], 10)} | EMBEDDED | INVERSE
    plan = simulate().plan(shape=(5,), batch=2, algorithm="cufft", **settings)
    x, target = random_complex((2, 8), np.complex64), np.full((2, 5, 2), 7, np.complex64)
    plan(x, target)
    np.testing.assert_allclose(target[..., 0], np.fft.ifft(x)[:, :5], atol=1e-6)
    assert (target[..., 1] == 7).all()
