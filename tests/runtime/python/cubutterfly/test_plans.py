"""Explicit plans, the cache and threads."""

import copy
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cubutterfly
from opwright.harness.simulators import gpu


@pytest.fixture
def cache():
    cache = cubutterfly.plan_cache
    bounds = {"entries": cache.max_entries, "bytes": cache.max_bytes}
    cache.clear()
    yield cache
    cache.limit(**bounds)


@pytest.fixture
def simulator(device):
    if device != "cpu":
        pytest.skip("this looks into the simulator")
    gc.collect()
    return gpu.Controls()


def test_a_plan_runs_its_function_outside_the_cache(library, cache, random, assert_close):
    x = random(3, 16)
    with cubutterfly.Plan(cubutterfly.ifft, library.array(x * 0), norm="ortho") as plan:
        assert_close(library.numpy(plan(library.array(x))), np.fft.ifft(x.astype(complex)) * 4)
        assert len(plan.algorithms) == 1
        assert len(cache) == 0
        with pytest.raises(ValueError, match="the plan takes"):
            plan(library.array(x[:2]))
    with pytest.raises(ValueError, match="closed"):
        plan(library.array(x))


def test_a_plan_keeps_its_filter(library, random, assert_close):
    a, b = random(2, 16, 3), random(16, 3)
    plan = cubutterfly.Plan(cubutterfly.fft_convolve, library.array(a), library.array(b), axis=1)
    product = np.fft.fft(a.astype(complex), axis=1) * np.fft.fft(b.astype(complex), axis=0)
    assert_close(library.numpy(plan(library.array(a))), np.fft.ifft(product, axis=1))


def test_a_plan_keeps_its_own_copy_of_a_spectrum(mutable_library, random, assert_close):
    library, a = mutable_library, random(3, 16)
    spectrum = library.array(np.full(16, 2, np.complex64))
    plan = cubutterfly.Plan(cubutterfly.fft_convolve, library.array(a), spectrum, spectrum=True)
    spectrum[:] = 0
    assert_close(library.numpy(plan(library.array(a))), 2 * a)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_plan_can_be_copied_and_pickled(library, clone, random, assert_close):
    a, taps = library.array(random(3, 16)), library.array(random(16))
    with cubutterfly.Plan(cubutterfly.fft_convolve, a, taps, scale=2) as plan:
        expected, other, algorithms = library.numpy(plan(a)), clone(plan), plan.algorithms
    assert (library.numpy(other(a)) == expected).all()
    assert other.algorithms == algorithms
    with pytest.raises(ValueError, match="closed"):
        clone(plan)(a)


def test_a_plan_can_measure_or_name_its_algorithm(random, tmp_path):
    x, winners = random(3, 16), tmp_path / "winners"
    measured = cubutterfly.Plan(cubutterfly.fft, x, algorithm="measure", tuning_cache=winners)
    assert measured.algorithms[0] in winners.read_text()
    named = cubutterfly.Plan(cubutterfly.fft, x, algorithm=measured.algorithms[0])
    assert (named(x) == measured(x)).all()
    with pytest.raises(ValueError, match="no-such-algorithm"):
        cubutterfly.Plan(cubutterfly.fft, x, algorithm="no-such-algorithm")
    with pytest.raises(TypeError, match="must be a bare transform"):
        cubutterfly.Plan(np.fft.fft, x)


def test_the_cache_drops_the_least_recently_used(cache, random, monkeypatch):
    cache.limit(entries=2)
    x, calls = random(3, 16), (cubutterfly.fft, cubutterfly.ifft, cubutterfly.fft)
    for call in calls:
        call(x)
    cubutterfly.fft(x[0])
    assert len(cache) == 2
    monkeypatch.setattr("cubutterfly._cache.LibraryPlan", None)  # a miss now fails
    cubutterfly.fft(x)
    with pytest.raises(TypeError):
        cubutterfly.ifft(x)


def test_the_cache_is_bounded_in_bytes(cache, random):
    x = random(3, 512)
    cubutterfly.fft(x)
    one = cache.bytes
    assert one > 0
    cache.limit(bytes=one)
    cubutterfly.ifft(x)
    assert (len(cache), cache.bytes) == (1, one)
    cache.limit(bytes=one - 1)
    assert cubutterfly.fft(np.ones_like(x))[0, 0] == 512
    assert len(cache) == 0


def test_nothing_stays_on_the_gpu_even_when_it_fills(cache, simulator, random):
    x, before = random(3, 512), simulator.live_allocations()
    for allocations in range(3):  # the tables, the input and the output
        simulator.fail_allocation(after=allocations)
        with pytest.raises((MemoryError, cubutterfly.Error), match=r"memory|no room"):
            cubutterfly.fft(x)
        cache.clear()
    cubutterfly.fft(x)
    cache.clear()
    gc.collect()
    assert simulator.live_allocations() == before


def test_threads_share_a_cache_that_keeps_evicting(mutable_library, cache):
    library = mutable_library
    cache.limit(entries=2)

    def first_bin(number):
        x = library.array(np.full((1 + number % 4, 16), number, np.complex64))
        return library.numpy(cubutterfly.fft(x))[0, 0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(first_bin, range(64))) == [16 * number for number in range(64)]


def test_functions_pickle_by_their_public_names():
    assert b"generated" not in pickle.dumps(cubutterfly.fft)
    assert pickle.loads(pickle.dumps(cubutterfly.fft)) is cubutterfly.fft


def test_errors_name_what_is_wrong(path, random, assert_close):
    x = random(2, 4)
    memory = np.empty(16, np.complex64)
    with pytest.raises(ValueError, match="`out` overlaps itself"):
        cubutterfly.fft(x, out=np.lib.stride_tricks.as_strided(memory, (2, 4), (32, 16)))
    woven = np.lib.stride_tricks.as_strided(memory, (2, 4), (24, 16))
    assert_close(cubutterfly.fft(x, out=woven), np.fft.fft(x))
    listed = "; these serve this workload: .*tile" * (path == "gpu")
    with pytest.raises(ValueError, match=f"no algorithm has the ID nonsense{listed}"):
        cubutterfly.Plan(cubutterfly.fft, x, algorithm="nonsense")
    plan = cubutterfly.Plan(cubutterfly.fft, x, algorithm="tile-8k-r40")
    with pytest.raises(ValueError, match=r"takes complex64 of the shape \(2, 4\) with the strides"):
        plan(x[:1])


def test_an_error_of_the_library_does_not_name_a_c_function():
    with pytest.raises(ValueError, match=r"^(?!cubutterfly[A-Z]).*unheard_of"):
        cubutterfly.Plan(cubutterfly.fft, np.ones(8), algorithm="unheard_of")
