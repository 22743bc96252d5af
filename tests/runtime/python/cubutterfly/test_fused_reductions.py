"""The forms in which `reduce` runs inside a transform's kernel, on a user's own specs."""

from pathlib import Path

import numpy as np
import pytest
import torch

import cubutterfly

SPECS = Path(__file__).with_name("reducing_pipelines.toml")


@pytest.fixture
def ops(path):
    """Loading checks each spec against its reference."""
    return cubutterfly.load_spec(SPECS)


def test_shared_divisors_give_the_ordinary_quotients(ops, random):
    # Whole numbers and powers of two make the transform exact.
    x = np.rint(random(9, 1024, dtype=np.float32) * 1000)
    x[:4] *= np.float32([2.0**-149, 2.0**-90, 2.0**90, 0])[:, None]
    weights = random(1024, dtype=np.float32)
    with np.errstate(all="ignore"):
        total, shares = ops.over_weighted_sum(x, weights / 100)
        assert np.array_equal(shares, cubutterfly.fwht(x) / total[:, None], equal_nan=True)


def test_lines_that_mix_rows_may_group_their_elements_differently(ops, random):
    x = random(5, 32, dtype=np.float32)
    spectra = cubutterfly.fwht(x)
    bins, peaks = ops.envelopes(x)
    np.testing.assert_allclose(bins, spectra.ravel(), atol=1e-5)
    np.testing.assert_allclose(peaks, spectra.max(axis=1).repeat(32), atol=1e-5)


def test_each_band_reaches_from_its_first_weight_to_its_last(path, device):
    filters = torch.zeros(40, 4, device=device)
    filters[[3, 17], 0], filters[39, 1], filters[0, 3] = -1, torch.nan, 1e-30
    first, end = cubutterfly.pipelines.band_limits(filters)
    assert (first.tolist(), end.tolist()) == ([3, 39, 40, 0], [18, 40, 0, 1])
