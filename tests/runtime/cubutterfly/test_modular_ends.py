"""Modular pipelines through the C API, on a driver that computes nothing."""

import re

import modular_jobs
import pytest

from opwright.generated.python.cubutterfly_abi import DataType, ffi
from opwright.harness.butterfly.conformance import kernel_folders
from opwright.harness.butterfly.nvidia import compile_with_nvrtc, is_installed


def coset(api, shift=7, field=b"babybear", dtype=DataType.UINT32, n=4096, edit=("", "")):
    descriptor, text = api.describe(), modular_jobs.functions()["coset"].text
    api.call("LoadPipeline", descriptor, text.replace(*edit).encode())
    api.call("SetField", descriptor, field)
    api.call("SetPipelineArray", descriptor, b"x", dtype, 2, (1000, n), ffi.NULL)
    if shift is not None:
        api.call("SetPipelineResidue", descriptor, b"s", [shift], 1)
    return descriptor


def test_a_users_shift_is_in_the_twiddles_and_not_in_the_kernel(api):
    (source,), (other,) = (api.plan_of(coset(api, shift)).kernel_sources() for shift in (7, 31))
    assert source == other and ".cosets = 1" in source
    assert not re.search(r"raised|of_limbs|const Number \w+ = \(?v\w+ \* ", source)


@pytest.mark.skipif(not is_installed("nvrtc"), reason="NVRTC is not installed")
@pytest.mark.parametrize(
    ("field", "dtype"), [(b"goldilocks", DataType.INT64), (b"bn254", DataType.UINT256)]
)
def test_nvrtc_takes_the_ends(api, field, dtype):
    (source,) = api.plan_of(coset(api, field=field, dtype=dtype, n=2)).kernel_sources()
    assert not compile_with_nvrtc(source, kernel_folders(), "sm_90", True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shift": None}, "no value for its scalar s yet; call cubutterflySetPipelineResidue"),
        ({"dtype": DataType.FP32}, "cannot keep x in fp32, since it is of residues modulo 2013"),
        ({"field": b"bn254"}, "cannot keep x in uint32"),
        ({"edit": ("f mul", "f div")}, "damaged: the step is unknown"),
        ({"edit": ("transform ntt", "transform fft")}, "damaged: the step is unknown"),
        ({"edit": ("output residue", "output int32")}, "damaged: the array's role or type"),
        ({"edit": ("twists ", "twists 1 ")}, "damaged: the twists do not fit"),
    ],
)
def test_a_refusal_names_its_cause(api, changes, message):
    with pytest.raises(api.Refusal, match=f"INVALID_VALUE.*{message}"):
        api.plan_of(coset(api, **changes))


def test_an_output_must_hold_every_residue(api):
    descriptor = coset(api, field=b"goldilocks")
    api.call("SetPipelineArray", descriptor, b"result", DataType.UINT32, 2, (1000, 4096), ffi.NULL)
    with pytest.raises(api.Refusal, match="cannot keep result in uint32"):
        api.call("CheckPipeline", descriptor)
