import pytest

from opwright.harness.butterfly.conformance import kernel_folders
from opwright.harness.butterfly.nvidia import is_installed, spilt_bytes


# Some threads sit out a step of these plans. Left undefined there, their values spill by hundreds.
@pytest.mark.skipif(not is_installed("nvrtc"), reason="NVRTC is not installed")
@pytest.mark.parametrize(
    ("storage", "length", "variant"),
    [
        ("COMPLEX_FP32", 655360, "trail-64k-r128-run128"),
        ("COMPLEX_FP64", 285317, "bluestein-trail-32k-r128"),
    ],
)
def test_a_block_that_its_butterflies_do_not_fill_hardly_spills(api, dry, storage, length, variant):
    dry.major, dry.multiprocessors = 9, 132
    (source,) = api.plan("FFT", storage, (length,), 100, algorithm=variant).kernel_sources()
    assert spilt_bytes(source, kernel_folders(), "sm_90") <= 64
