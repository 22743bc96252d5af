import pytest

from opwright.harness.butterfly.conformance import kernel_folders
from opwright.harness.butterfly.nvidia import is_installed, spilt_bytes


# Some threads sit out a step of this plan. Left undefined there, their values spill 600 bytes.
@pytest.mark.skipif(not is_installed("nvrtc"), reason="NVRTC is not installed")
def test_a_block_that_its_butterflies_do_not_fill_hardly_spills(api, dry):
    dry.major, dry.multiprocessors = 9, 132
    plan = api.plan("FFT", "COMPLEX_FP64", (285317,), 100, algorithm="bluestein-trail-32k-r128")
    (source,) = plan.kernel_sources()
    assert spilt_bytes(source, kernel_folders(), "sm_90") <= 64
