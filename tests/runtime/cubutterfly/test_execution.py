"""A plan's life: its workspace, its executions, and what it holds."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from opwright.generated.python.cubutterfly_abi import ffi

INPUT, OUTPUT, SPECTRA, WORKSPACE = (n << 32 for n in range(1, 5))
LONG = ("FFT", "COMPLEX_FP32", (2**24,))


def test_execute_uses_the_current_stream_of_any_handle_and_never_allocates_or_waits(api, dry):
    plan = api.plan(*LONG)
    plan.bind(WORKSPACE)
    other = api.get("cubutterflyHandle_t", "Create")
    before = (dry.allocations, dry.waits, dry.compilations)
    for stream in (64, 0, 128):
        api.call("SetStream", other, ffi.cast("void*", stream))
        plan.execute(INPUT, OUTPUT, handle=other)
        assert dry.stream == ffi.cast("void*", stream)
    assert (dry.allocations, dry.waits, dry.compilations) == before
    api.call("Destroy", other)


@pytest.mark.parametrize(
    ("settings", "pointers", "cause"),
    [
        ({}, (INPUT, INPUT), "needs input != output"),
        ({"Placement": 1}, (INPUT, OUTPUT), "needs input == output"),
        ({}, (0, OUTPUT), "`input` is null"),
        ({}, (INPUT, OUTPUT + 4), "output pointer is not aligned to 8 bytes"),
        ({}, (INPUT, SPECTRA, OUTPUT), "no convolution"),
        ({"Convolution": 1}, (INPUT, OUTPUT), "call cubutterflyExecuteConvolution"),
        ({"Convolution": 1}, (INPUT, 0, OUTPUT), "`spectra` is null"),
    ],
)
def test_bad_pointers_launch_nothing(api, dry, settings, pointers, cause):
    plan = api.plan(**settings)
    with pytest.raises(api.Refusal, match=f"INVALID_VALUE.*{cause}"):
        plan.execute(*pointers)
    assert dry.launches == 0


def test_a_plan_without_workspace_accepts_any(api, dry):
    plan = api.plan()
    assert plan.workspace_bytes == 0
    for address, size in ((0, 0), (0, 5), (3, 0), (WORKSPACE, 99)):
        plan.bind(address, size)
        plan.execute(INPUT, OUTPUT)
    assert dry.launches == 4


def test_a_workspace_must_be_bound_large_enough_and_aligned(api):
    plan = api.plan(algorithm="cufft")
    with pytest.raises(api.Refusal, match=r"INVALID_VALUE.*call cubutterflyPlanSetWorkspace"):
        plan.execute(INPUT, OUTPUT)
    plan.bind(WORKSPACE + 16, plan.workspace_bytes + 1)
    with pytest.raises(api.Refusal, match=f"INVALID_VALUE.*needs {plan.workspace_bytes}"):
        plan.bind(WORKSPACE, plan.workspace_bytes - 1)
    with pytest.raises(api.Refusal, match=r"INVALID_VALUE.*not aligned to 16"):
        plan.bind(WORKSPACE + 8)
    plan.execute(INPUT, OUTPUT)


def test_a_null_workspace_unbinds_only_a_direct_plan(api):
    direct, exact = (api.plan(shape=(length,), algorithm="cufft") for length in (8, 6))
    direct.bind(WORKSPACE)
    direct.bind(0)
    with pytest.raises(api.Refusal, match=r"INVALID_VALUE.*cubutterflyPlanSetWorkspace"):
        direct.execute(INPUT, OUTPUT)
    with pytest.raises(api.Refusal, match=r"INVALID_VALUE.*workspace is null"):
        exact.bind(0, 0)


@pytest.mark.parametrize("shape", [(2**13,), (2**18,), (2**24,), (100003,), (1000, 1000)])
@pytest.mark.parametrize("in_place", [0, 1])
def test_workspace_is_the_same_in_both_directions(api, shape, in_place):
    plans = [api.plan(shape=shape, batch=3, Placement=in_place, Direction=(d, 1)) for d in (0, 1)]
    assert plans[0].workspace_bytes == plans[1].workspace_bytes


@pytest.mark.parametrize("shape", [(2**18,), (2**24,), (100003,), (1000, 1000)])
@pytest.mark.parametrize("in_place", [0, 1])
def test_workspace_stays_bounded_as_the_batch_grows(api, shape, in_place):
    many, more = (api.plan(shape=shape, batch=b, Placement=in_place) for b in (2**10, 2**14))
    assert more.workspace_bytes <= max(2 * many.workspace_bytes, 2**26)


def test_plans_share_kernels_and_the_last_returns_everything(api, dry):
    plans = [api.plan(shape=(4096,), batch=b, algorithm="tile-32k-r80") for b in (1000, 2000)]
    assert dry.live_modules == dry.compilations == len(plans[0].kernel_sources())
    assert (plans[0].memory_bytes > 0) == (dry.live_allocations > 0)
    api.destroy_plans()
    assert (dry.live_modules, dry.live_allocations) == (0, 0)


def test_the_kernels_of_one_plan_compile_at_once(api, dry):
    plans = (api.plan(*LONG, algorithm=name) for name in api.algorithms(*LONG))
    several = next(plan.name for plan in plans if len(set(plan.kernel_sources())) > 1)
    api.destroy_plans()
    dry.most_compiling, dry.compile_quorum = 0, dry.compilations + 2
    api.plan(*LONG, algorithm=several)
    assert dry.most_compiling >= 2


def test_threads_compile_at_once_and_each_kernel_once(api, dry):
    dry.compile_quorum = 2
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda length: api.plan(shape=(length,)), [64, 128] * 4))
    assert (dry.most_compiling, dry.compilations) == (2, 2)


def test_a_failed_plan_holds_nothing(api, dry):
    dry.memory_is_full = True
    with pytest.raises(api.Refusal, match=r"BACKEND_ERROR.*no room .* coefficient tables"):
        api.plan(*LONG)
    assert (dry.live_modules, dry.live_allocations) == (0, 0)


def test_a_compile_error_shows_the_log_and_is_not_remembered(api, dry):
    dry.compiler_is_broken = True
    with pytest.raises(api.Refusal, match=r"(?s)BACKEND_ERROR.*NVRTC failed.*the log"):
        api.plan()
    dry.compiler_is_broken = False
    api.plan().execute(INPUT, OUTPUT)
    assert dry.launches == 1


@pytest.mark.parametrize(
    ("library", "cure"),
    [("DRIVER", "install an NVIDIA driver"), ("NVRTC", "pip install nvidia-cuda-nvrtc`")],
)
def test_a_missing_library_names_the_cure(load_c_api, dry_environment, library, cure):
    api = load_c_api(**dry_environment | {f"CUBUTTERFLY_{library}_LIBRARY": "/no/such.so"})
    with pytest.raises(api.Refusal, match=f"BACKEND_ERROR.*/no/such.so.*{cure}"):
        api.plan()
    assert cure in api.log[-1][2]


@pytest.mark.parametrize(("major", "driver_version"), [(7, 13000), (9, 12080)])
def test_volta_and_older_drivers_ask_for_nvrtc_12(api, dry, monkeypatch, major, driver_version):
    monkeypatch.setenv("CUBUTTERFLY_NVRTC_LIBRARY", "/no/such.so")
    dry.major, dry.driver_version = major, driver_version
    with pytest.raises(api.Refusal, match="needs NVRTC 12"):
        api.plan()


def test_the_nvrtc_wheel_is_found_and_compiles_the_embedded_headers(api, monkeypatch, tmp_path):
    pytest.importorskip("nvidia.cu13", reason="the NVRTC wheel is not installed")
    monkeypatch.delenv("CUBUTTERFLY_NVRTC_LIBRARY")
    monkeypatch.setenv("CUBUTTERFLY_KERNEL_CACHE", str(tmp_path / "kernels"))
    api.plan(shape=(8,))
    api.plan(shape=(5,), algorithm="cufft", LengthMode=1)
    entries = [path.read_bytes() for path in (tmp_path / "kernels").iterdir()]
    assert [b"\x7fELF" in entry for entry in entries] == [True] * 3
