"""Tables that the GPU fills as a plan is made."""

import re

import numpy as np
import pytest
from sympy import primitive_root

from opwright import paths
from opwright.harness.butterfly.nvidia import compile_with_nvrtc, is_installed

RADER = "rader-tile-32k-r128"
# By word size: a prime that leaves two bits spare, then one that does not.
PRIMES = {32: (469762049, 4293918721), 64: (576460756061519873, 2**64 - 2**32 + 1)}
ONE_OF_EACH_FIELD = [
    (("FFT", "COMPLEX_FP32", (10007,)), {}),
    (("FFT", "COMPLEX_FP64", (10007,)), {}),
    *((("NTT", f"UINT{bits}", (2**17,)), {"Modulus": (p[0], bits)}) for bits, p in PRIMES.items()),
]


@pytest.mark.parametrize(
    ("storage", "dtype", "length", "algorithm"),
    [
        ("COMPLEX_FP32", np.complex64, 10007, None),
        ("COMPLEX_FP64", np.complex128, 10007, None),
        ("COMPLEX_FP64", np.complex128, 2 * 3 * 5 * 7 * 11 + 1, RADER),
    ],
)
def test_complex_tables_keep_a_transform_within_four_roundings(
    simulate, storage, dtype, length, algorithm
):
    api = simulate()
    plan = api.plan("FFT", storage, (length,), algorithm=algorithm)
    assert api.simulator.launches() > 0
    real, imaginary = np.random.default_rng(0).normal(size=(2, length))
    x = (real + 1j * imaginary).astype(dtype)
    exact = np.fft.fft(x.astype(np.clongdouble))
    assert np.linalg.norm(plan(x) - exact) < 4 * np.finfo(dtype).eps * np.linalg.norm(exact)


@pytest.mark.parametrize(
    ("op", "bits", "length", "primes"),
    [
        ("NTT", 32, 2**17, PRIMES[32][:1]),
        ("NTT", 64, 2**17, PRIMES[64][1:]),
        ("NEGACYCLIC_NTT", 64, 2**14, (PRIMES[64][0], 998244353, PRIMES[32][0])),
        ("NTT", 32, 7 * 2**9, (4293918721, 998244353)),
    ],
    ids=["lazy", "full word", "three lazy primes", "Bluestein with two primes"],
)
def test_residue_tables_are_exact(simulate, op, bits, length, primes):
    order = length if op == "NTT" else 2 * length
    roots = [pow(primitive_root(p), (p - 1) // order, p) for p in primes]
    settings = {"Moduli": (primes, len(primes), bits), "Roots": (0, roots, len(primes))}
    api = simulate()
    plan = api.plan(op, f"UINT{bits}", (length,), len(primes), **settings)
    assert api.simulator.launches() > 0

    # The transform of r^j is a geometric series, and it involves every entry of every table.
    def powers(first, ratio, p):
        for _ in range(length):
            yield first
            first = first * ratio % p

    ratio = 123456789
    rows = plan(np.array([list(powers(1, ratio, p)) for p in primes], f"uint{bits}"))
    for row, p, root in zip(rows.reshape(-1, length).tolist(), primes, roots, strict=True):
        first, step = (ratio, root) if op == "NTT" else (ratio * root % p, root**2)
        products = {y * (z - 1) % p for y, z in zip(row, powers(first, step, p), strict=True)}
        assert products == {(pow(first, length, p) - 1) % p}
        assert max(row) < p


def test_small_tables_need_no_kernel(api, dry):
    plans = [api.plan(shape=(length,)) for length in (4096, 1019)]
    assert (dry.launches, dry.compilations) == (0, sum(len(p.kernel_sources()) for p in plans))


def test_a_plan_waits_once_and_keeps_no_scratch(api, dry):
    plan = api.plan(shape=(1000003,))
    assert 0 < dry.launches < 16
    assert (dry.waits, dry.allocations, dry.live_allocations) == (1, 2, 1)
    assert dry.compilations == len(plan.kernel_sources()) + 1


def test_more_primes_take_no_more_launches(api, dry):
    api.plan("NTT", "UINT64", (2**20,), 4, Moduli=([*PRIMES[32], *PRIMES[64]], 4, 64))
    assert (dry.launches, dry.allocations) == (1, 1)


def test_no_room_for_scratch_is_a_status_and_holds_nothing(simulate):
    api = simulate()
    api.simulator.fail_allocation(after=1)
    with pytest.raises(api.Refusal, match=r"BACKEND_ERROR.*no room .* scratch"):
        api.plan(shape=(10007,))
    assert (api.simulator.live_allocations(), api.simulator.live_modules()) == (0, 0)


@pytest.mark.skipif(not is_installed("nvrtc"), reason="NVRTC is not installed")
@pytest.mark.parametrize(("workload", "settings"), ONE_OF_EACH_FIELD)
def test_nvrtc_compiles_the_kernel_of_each_field(api, workload, settings, monkeypatch, tmp_path):
    monkeypatch.setenv("CUBUTTERFLY_KERNEL_CACHE", str(tmp_path / "kernels"))
    api.plan(*workload, **settings)
    # The cache holds each kernel's source, which the API gives only for those of an execution.
    entries = b"".join(path.read_bytes() for path in (tmp_path / "kernels").iterdir())
    (source,) = re.findall(rb'#include "primitives.cuh"\n#include "table_.*?\n}\n', entries, re.S)
    folders = [paths.SOURCE / "runtime" / "cubutterfly" / name for name in ("kernels", "planner")]
    assert compile_with_nvrtc(source.decode(), folders, "sm_75") == ""
