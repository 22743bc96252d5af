"""Designs that only some workloads get: each is chosen where it should be, and is right."""

import numpy as np
import pytest

INVERSE = {"Direction": (1, 1)}


def signals(shape):
    return np.random.default_rng(0).standard_normal((3, *shape), np.float32)


def real_plan(api, shape, variant, mark, **settings):
    plan = api.plan("RFFT", "COMPLEX_FP32", shape, 3, algorithm=variant, **settings)
    assert mark in "".join(plan.kernel_sources())
    return plan


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=0, atol=2e-6 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("length", "variant"),
    [
        (10206, "cluster-32k-r64"),  # an odd count of pairs
        (32768, "trail-32k-r64"),
        (20000, "passes-16k-r80"),
        (131072, "relay-32k-r64"),
    ],
)
def test_a_long_real_transform_folds_its_last_pass(simulate, length, variant):
    x = signals((length,))
    plan = real_plan(simulate(), (length,), variant, ".folded = true")
    expected = np.fft.rfft(x.astype(float))
    assert_close(plan(x, np.zeros(expected.shape, np.complex64)), expected)


@pytest.mark.parametrize(
    ("shape", "variant", "mark"),
    [
        ((12, 20), "tile-32k-r64", "Format::kMirrored"),
        ((12, 15), "tile-32k-r64", "Format::kHermitian"),
        ((96, 128), "cluster-16k-r64", "Format::kMirrored"),
        ((107,), "bluestein-tile-4k-r80", "Format::kOneSided"),
    ],
)
def test_an_inverse_real_transform_rebuilds_its_bins_in_one_kernel(simulate, shape, variant, mark):
    x = signals(shape)
    plan = real_plan(simulate(), shape, variant, mark, **INVERSE)
    spectra = np.fft.rfftn(x, axes=range(1, x.ndim)).astype(np.complex64, order="C")
    assert_close(plan(spectra, np.zeros_like(x)), x)
    assert len(plan.kernel_sources()) == 1


def run_on_workspace(plan, source, target, offset):
    """Returns the workspace, in which the simulator has set each discarded line to all ones."""
    memory = np.zeros(plan.workspace_bytes + 256, np.uint8)
    start = -memory.ctypes.data % 128 + offset
    plan.bind(memory.ctypes.data + start)
    plan.execute(source.ctypes.data, target.ctypes.data)
    return memory[start : start + plan.workspace_bytes].view(np.int32)


@pytest.mark.parametrize("offset", [0, 16])
def test_a_slot_of_columns_is_discarded_if_it_starts_on_a_line(simulate, offset):
    plan = simulate().plan(shape=(2**18,), batch=3, algorithm="trail-64k-r128-run128", Placement=1)
    assert ".discarded_lines" in plan.kernel_sources()[0]
    x = signals((2**19,)).view(np.complex64)
    expected = np.fft.fft(x.astype(complex))
    workspace = run_on_workspace(plan, x, x, offset)
    assert_close(x, expected)
    assert np.count_nonzero(workspace == -1) == (0 if offset else 2 * x.size)


def test_a_slot_of_rows_is_discarded(simulate):
    x = signals((128, 256))
    plan = real_plan(simulate("small"), (128, 256), "trail-32k-r64", ".discarded_lines", **INVERSE)
    result = np.zeros_like(x)
    workspace = run_on_workspace(plan, np.fft.rfft2(x).astype(np.complex64, order="C"), result, 0)
    assert_close(result, x)
    assert np.count_nonzero(workspace == -1) == 3 * 128 * 144 * 2  # 129 bins fill nine lines


def test_a_slot_of_short_rows_is_left_to_l2(api):
    def discards(length):
        plan = api.plan(shape=(length,), batch=64, algorithm="trail-32k-r64", Placement=1)
        return ".discarded_lines" in plan.kernel_sources()[0]

    assert (discards(2**17), discards(2**19)) == (False, True)


def test_a_lone_row_that_fits_a_cluster_takes_one_launch(api):
    """Two would be quicker on the GPU, but the host could not keep up with them."""
    assert len(api.plan(shape=(2**16,)).kernel_sources()) == 1
