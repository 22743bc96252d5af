import re

import pytest
from ptx import ptx_of

from opwright.harness.butterfly.conformance import kernel_folders
from opwright.harness.butterfly.nvidia import _compile, is_installed, spilt_bytes

pytestmark = pytest.mark.skipif(not is_installed("nvrtc"), reason="NVRTC is not installed")


# The first spills if it holds an address for each step; the second even if only for a period's.
@pytest.mark.parametrize(
    ("storage", "length", "variant"),
    [("COMPLEX_FP32", 24, "tile-16k-r80-run128"), ("COMPLEX_FP64", 22, "tile-32k-r128")],
)
def test_short_padded_rows_do_not_spill(api, dry, storage, length, variant):
    dry.major, dry.multiprocessors = 9, 132
    (source,) = api.plan("FFT", storage, (length,), 10**6, algorithm=variant).kernel_sources()
    assert spilt_bytes(source, kernel_folders(), "sm_90") == 0


# Some threads sit out a step of this plan. Left undefined there, their values spill 600 bytes.
def test_a_block_that_its_butterflies_do_not_fill_hardly_spills(api, dry):
    dry.major, dry.multiprocessors = 9, 132
    plan = api.plan("FFT", "COMPLEX_FP64", (285317,), 100, algorithm="bluestein-trail-32k-r128")
    (source,) = plan.kernel_sources()
    assert spilt_bytes(source, kernel_folders(), "sm_90") <= 64


# If its loops are not unrolled, the column lies in local memory and takes 20 times as long.
def test_a_large_hadamard_matrix_is_unrolled(api, dry):
    dry.major, dry.multiprocessors = 9, 132
    (source,) = api.plan("HADAMARD", "FP32", (132,), 10**5).kernel_sources()
    _, log = _compile(source, kernel_folders(), ["-arch=sm_90", "--ptxas-options=-v"])
    frame, spilt = map(int, re.search(r"(\d+) bytes stack frame, (\d+) bytes spill", log).groups())
    assert frame <= spilt + 8


# NVRTC leaves a range loop over these plans' values rolled, and then keeps them in local memory.
@pytest.mark.parametrize(
    ("storage", "shape", "variant"),
    [("COMPLEX_FP16", (8, 256), "tile-8k-r40"), ("COMPLEX_FP32", (11, 36), "tile-32k-r80")],
)
def test_values_stay_in_registers(api, dry, storage, shape, variant):
    dry.major, dry.multiprocessors = 9, 132
    (source,) = api.plan("RFFT", storage, shape, 10**4, algorithm=variant).kernel_sources()
    assert "__local_depot" not in ptx_of(source)
