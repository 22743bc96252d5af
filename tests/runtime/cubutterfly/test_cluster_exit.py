"""A block may exit once its peers have arrived, so they must have their values from it by then.

The simulator's loads take no time, so this reads the compiler's output instead.
"""

import re

import pytest
from ptx import ptx_of

from opwright.harness.butterfly.nvidia import is_installed

pytestmark = pytest.mark.skipif(not is_installed("nvrtc"), reason="NVRTC is not installed")


def loads_from_peers(source):
    """For each, whether the arrival waits for it."""
    reading, witness = re.search(
        r"barrier\.cluster\.wait;(.*?)setp\.eq\.u32 p, (%\w+), 0x9e3779b9", ptx_of(source), re.S
    ).groups()
    needed, awaited = {witness}, []
    for name, results, operands in re.findall(
        r"^\s*([\w.:]+)\s+(\{.*?\}|%\w+), (.*);", reading, re.M
    )[::-1]:
        is_needed = not needed.isdisjoint(re.findall(r"%\w+", results))
        if is_needed:
            needed.update(re.findall(r"%\w+", operands))
        if re.match(r"ld\.(?!global|param|const)", name):
            awaited.append(is_needed)
    return awaited


def test_the_arrival_waits_for_bins_that_are_read_twice(api, dry):
    dry.major, dry.multiprocessors = 9, 132
    plan = api.plan(
        "RFFT", "COMPLEX_FP32", (512, 13), 1000, Direction=(1, 1), algorithm="cluster-16k-r64"
    )
    (source,) = plan.kernel_sources()
    awaited = loads_from_peers(source)
    assert len(awaited) >= 7
    assert all(awaited)


def test_the_arrival_waits_for_each_of_an_odd_count_of_limbs(api, dry):
    """They are loaded one by one. No built-in field has such a count, so this narrows one."""
    dry.major, dry.multiprocessors = 9, 132
    plan = api.plan("NTT", "UINT256", (16,), Field=b"bn254", algorithm="cluster-16k-r64")
    (source,) = plan.kernel_sources()
    field = """#include "wide_residues.cuh"
    struct field_bn254 {
      using Number = Halves<6>;
      static constexpr u32 kInverse = 1;
      static DEVICE constexpr Number prime() { return {{~0u, ~0u, ~1u, ~0u, ~0u, ~0u}}; }
      static DEVICE constexpr Number one() { return {{1, 0, 1}}; }
    };"""
    awaited = loads_from_peers(source.replace('#include "field_bn254.cuh"', field))
    assert len(awaited) >= 3 * 2
    assert all(awaited)
