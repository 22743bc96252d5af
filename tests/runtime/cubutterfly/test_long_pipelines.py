"""Arrays too long to simulate, so these read the CUDA that the library writes for them."""

import re

import pytest

from opwright.generated.python.cubutterfly_abi import DataType, ffi
from opwright.generator.pipelines import files

SPEC = """
version = 1
[op.in_a_row]
family = "pipeline"
summary = "All the frames' spectra in one row."
inputs = { x = "real[frames, n]" }
derived = { length = "frames * n" }
rows = { t = "frames" }
transform = "fwht"
load = "x[t, j]"
temporaries = { v = "real[..., frames, n]" }
store = "v[t, k] = y"
outputs = { out = "real[..., length]" }
reduce = "out[i] = v[i % frames, i // frames]"
reference = "np.ravel(x)"
cases = [{ frames = 2, n = 1 }]
"""


@pytest.mark.parametrize(("frames", "is_wide"), [(2**21 - 1, False), (2**22, True)])
def test_an_index_of_reduce_past_32_bits_does_not_overflow(api, tmp_path, frames, is_wide):
    (file := tmp_path / "in_a_row.toml").write_text(SPEC)
    ((_, program),) = files.load(file)
    descriptor = api.describe()
    api.call("LoadPipeline", descriptor, program.text.encode())
    api.call("SetPipelineArray", descriptor, b"x", DataType.FP32, 2, (frames, 1024), ffi.NULL)
    source = api.plan_of(descriptor).kernel_sources()[-1]
    # A thread takes four neighbours, so this product is the index of its first.
    casts = set(re.findall(r"\((i64)?\(?i\d+_\)? \* 4\)", source))
    assert casts == {"i64" if is_wide else ""}
