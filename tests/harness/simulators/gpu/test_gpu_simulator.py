import ctypes
import platform
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import pytest

from opwright import paths
from opwright.harness.butterfly.cuda import find_gpu
from opwright.harness.simulators import gpu

KERNELS = paths.SPECS.parent / "runtime" / "cubutterfly" / "kernels"
INVALID_VALUE, OUT_OF_MEMORY, INVALID_IMAGE, INVALID_CONTEXT = 1, 2, 200, 201
LAUNCH_FAILED, INVALID_CLUSTER_SIZE = 719, 912
SEEDS = range(8)


class Simulator:
    """A private copy of the simulator, so that its profile is not the whole process's."""

    def __init__(self, path):
        self.driver = ctypes.CDLL(str(path))
        self.controls = gpu.Controls(path)
        self.context = c_void_p()
        assert self.driver.cuDevicePrimaryCtxRetain(byref(self.context), 0) == 0
        self.driver.cuCtxSetCurrent(self.context)
        self.module = c_void_p()
        image, log = self.compile(Path(__file__).with_name("kernels.cu").read_bytes())
        assert self.driver.cuModuleLoadData(byref(self.module), image) == 0, log

    def compile(self, source, headers=None):
        if headers is None:
            headers = {n: (KERNELS / n).read_bytes() for n in ("primitives.cuh", "words.cuh")}
        strings = c_char_p * len(headers)
        texts, names = strings(*headers.values()), strings(*map(str.encode, headers))
        program, size = c_void_p(), c_size_t()
        self.driver.nvrtcCreateProgram(byref(program), source, b"k.cu", len(headers), texts, names)
        self.driver.nvrtcCompileProgram(program, 0, None)
        products = []
        for product in ("CUBIN", "ProgramLog"):
            getattr(self.driver, f"nvrtcGet{product}Size")(program, byref(size))
            products.append(ctypes.create_string_buffer(size.value + 8))
            getattr(self.driver, f"nvrtcGet{product}")(program, products[-1])
        self.driver.nvrtcDestroyProgram(byref(program))
        return products[0], products[1].value.decode()

    def launch(self, name, data, *, mode=0, cluster=1, shared=None, seed=0, address=None):
        """Runs a block for each row of `data`, and gives the status."""
        blocks, threads = data.shape
        counters = np.zeros(2, np.uint32)
        words = [address or data.ctypes.data, counters.ctypes.data, mode | threads << 32]
        arguments = (c_uint64 * 3)(*words)
        attribute = (c_uint * 18)(4, 0, cluster, 1, 1)
        sizes = (c_uint * 8)(blocks, 1, 1, threads, 1, 1, shared or 4 * threads)
        config = bytes(sizes) + bytes((c_uint64 * 3)(0, ctypes.addressof(attribute), 1))
        function = c_void_p()
        assert self.driver.cuModuleGetFunction(byref(function), self.module, name.encode()) == 0
        self.controls.set_seed(seed)
        parameters = (c_void_p * 1)(ctypes.addressof(arguments))
        return self.driver.cuLaunchKernelEx(config, function, parameters, None)

    def result(self, name, data, **options):
        data = data.copy()
        assert self.launch(name, data, **options) == 0, self.controls.last_fault()
        return data


@pytest.fixture(scope="module")
def simulator(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in gpu.environment("small").items():
            patch.setenv(name, value)
        return Simulator(shutil.copy(gpu.library(), tmp_path_factory.mktemp("simulator")))


def rows(blocks, threads):
    return np.arange(blocks * threads, dtype=np.uint32).reshape(blocks, threads)


@pytest.mark.parametrize("threads", [1, 33, 1024])
def test_a_block_barrier_orders_shared_memory(simulator, threads):
    data = rows(7, threads)
    for seed in SEEDS:
        assert (simulator.result("reverse_block", data, seed=seed) == data[:, ::-1]).all()


@pytest.mark.parametrize(("threads", "mode"), [(32, 2), (64, 1)], ids=["none", "warp only"])
def test_a_missing_barrier_reads_poison_where_the_seed_decides(simulator, threads, mode):
    first, again, other = (
        simulator.result("reverse_block", rows(8, threads), mode=mode, seed=seed)
        for seed in (1, 1, 2)
    )
    assert (first == 0xFFFFFFFF).any()
    assert (first == again).all()
    assert (first != other).any()


def test_shuffles_and_barriers_leave_out_threads_that_exited(simulator):
    data = rows(3, 128)
    expected = data.copy()
    expected[:, :64] = data[:, :64].reshape(3, 2, 32).sum(axis=2).repeat(32, axis=1)
    for seed in SEEDS:
        assert (simulator.result("sum_warp", data, seed=seed) == expected).all()


def test_blocks_of_a_cluster_read_each_other(simulator):
    data = rows(10, 64)
    expected = data.reshape(5, 2, 64)[:, ::-1].reshape(10, 64)
    for seed in SEEDS:
        assert (simulator.result("swap_blocks", data, cluster=2, seed=seed) == expected).all()


@pytest.mark.parametrize(("mode", "fault"), [(1, "before it started"), (2, "after it exited")])
def test_a_peer_must_be_running(simulator, mode, fault):
    assert simulator.launch("swap_blocks", rows(4, 64), cluster=2, mode=mode) == LAUNCH_FAILED
    assert fault in simulator.controls.last_fault()


def test_blocks_await_each_other_and_a_missing_wait_shows(simulator):
    data = rows(200, 32)
    for seed in SEEDS:
        assert (simulator.result("running_sum", data, seed=seed) == data.cumsum(axis=0)).all()
        assert (simulator.result("running_sum", data, seed=seed, mode=1) != data.cumsum(0)).any()


def test_waiting_by_block_index_works_only_while_all_blocks_fit(simulator):
    data = rows(16, 256)
    assert (simulator.result("running_sum", data, mode=2) == data.cumsum(axis=0)).all()
    assert simulator.launch("running_sum", rows(500, 256), mode=2) == LAUNCH_FAILED
    assert "deadlock: 32 threads await a counter" in simulator.controls.last_fault()


@pytest.mark.parametrize(
    ("mode", "fault"),
    [
        (0, "block 0, thread 63: an access is outside the shared memory"),
        (1, "block 0 wrote outside its shared memory"),
        (2, "a load from global memory is misaligned"),
        (3, "a store to global memory is misaligned"),
        (4, "deadlock"),
        (5, "thread 63: an assumption is false"),
        (6, "without arriving"),
    ],
)
def test_a_fault_fails_its_launch_and_no_other(simulator, mode, fault):
    assert simulator.launch("misbehave", rows(1, 64), mode=mode) == LAUNCH_FAILED
    assert fault in simulator.controls.last_fault()
    assert simulator.launch("reverse_block", rows(1, 64)) == 0


@pytest.mark.parametrize(
    ("shape", "options", "status"),
    [
        ((1, 257), {}, INVALID_VALUE),
        ((0, 32), {}, INVALID_VALUE),
        ((2, 32), {"shared": 16400}, INVALID_VALUE),
        ((8, 32), {"cluster": 8}, INVALID_CLUSTER_SIZE),
        ((3, 32), {"cluster": 2}, INVALID_CLUSTER_SIZE),
    ],
)
def test_launches_keep_to_the_profile(simulator, shape, options, status):
    assert simulator.launch("swap_blocks", rows(*shape), **options) == status


def test_allocations_are_counted_guarded_and_can_fail(simulator):
    driver, controls, address = simulator.driver, simulator.controls, c_uint64()
    controls.fail_allocation(after=1)
    assert driver.cuMemAlloc_v2(byref(address), c_size_t(256)) == 0
    assert driver.cuMemAlloc_v2(byref(c_uint64()), c_size_t(256)) == OUT_OF_MEMORY
    assert controls.live_allocations() == 1
    assert ctypes.string_at(address.value, 256) == b"\xff" * 256
    assert simulator.launch("misbehave", rows(1, 64), mode=7, address=address.value) != 0
    assert "outside any allocation" in controls.last_fault()
    assert driver.cuMemFree_v2(address) == 0
    assert driver.cuMemFree_v2(address) == INVALID_VALUE
    assert controls.live_allocations() == 0


def test_host_threads_launch_at_once_each_with_its_own_context(simulator):
    def work(blocks):
        data = rows(blocks, 128)
        assert simulator.driver.cuCtxSynchronize() == INVALID_CONTEXT
        simulator.driver.cuCtxPushCurrent_v2(simulator.context)
        result = simulator.result("reverse_block", data)
        simulator.driver.cuCtxPopCurrent_v2(None)
        return (result == data[:, ::-1]).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(1, 40)))


def test_the_twins_conversions_match_numpy(simulator):
    halves = np.arange(2**16, dtype=np.uint32).reshape(-1, 256)
    wide = halves.astype(np.uint16).view(np.float16).astype(np.float32)
    np.testing.assert_array_equal(simulator.result("convert", halves).view(np.float32), wide)

    finite = np.sort(wide[np.isfinite(wide)])
    ties = (finite + np.append(finite[1:], np.float32(2**16))) / 2
    values = np.stack([finite, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    packed = simulator.result("convert", values.view(np.uint32).reshape(-1, 256), mode=1)
    with np.errstate(over="ignore"):
        assert (packed.ravel() == values.astype(np.float16).view(np.uint16).ravel()).all()

    words = rows(1, 256) * np.uint32(0x9E3779B1)
    expected = [int(f"{word:032b}"[::-1], 2) for word in words[0]]
    assert simulator.result("convert", words, mode=2)[0].tolist() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="it edits glibc's fenv_t")
def test_kernels_keep_subnormals_on_a_thread_that_flushes_them(simulator):
    word, flush = {"x86_64": (7, 0x8040), "aarch64": (0, 1 << 24)}[platform.machine()]
    libm, usual = ctypes.CDLL("libm.so.6"), (c_uint * 8)()
    libm.fegetenv(usual)
    flushing = (c_uint * 8)(*usual)
    flushing[word] |= flush
    halves = rows(4, 256)
    expected = halves.astype(np.uint16).view(np.float16).astype(np.float32)
    least = np.ones(1, np.uint32).view(np.float32)
    libm.fesetenv(flushing)
    try:
        wide = simulator.result("convert", halves)
        with np.errstate(under="ignore"):
            doubled_afterwards = least + least
    finally:
        libm.fesetenv(usual)
    np.testing.assert_array_equal(wide.view(np.float32), expected)
    assert doubled_afterwards.view(np.uint32) == 0


def test_precompiled_headers_follow_the_macros_and_the_headers_text(simulator):
    outer = b'#pragma once\n#include "inner.cuh"\n'
    for macro, term in ((1, 10), (2, 10), (2, 20)):
        inner = f"#pragma once\nconstexpr int kSum = MACRO + {term};\n".encode()
        source = f'#define MACRO {macro}\n#include "inner.cuh"\n#include "skeletons.cuh"\n'
        source += f"static_assert(kSum == {macro + term});"
        for _ in range(4):
            image, log = simulator.compile(
                source.encode(), {"skeletons.cuh": outer, "inner.cuh": inner}
            )
            assert (image.value[:6], log) == (b"gpusim", "")


def test_every_primitive_has_a_twin():
    def names(path):
        return set(re.findall(r"^DEVICE .*?(\w+)\(", path.read_text(), re.MULTILINE))

    twin = paths.PACKAGE / "harness" / "simulators" / "gpu" / "twin" / "primitives.cuh"
    assert names(twin) >= names(KERNELS / "primitives.cuh") != set()


def test_a_compile_error_is_in_the_log_and_its_image_is_refused(simulator):
    image, log = simulator.compile(b"int broken = undeclared_name;")
    assert "undeclared_name" in log
    assert simulator.driver.cuModuleLoadData(byref(c_void_p()), image) == INVALID_IMAGE


def simulate(*words):
    command = [sys.executable, "-m", "opwright", "simulate", *words]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("device", "status"), [("a100", 0), ("none", 100)])
def test_simulate_passes_on_the_device_and_the_exit_status(device, status):
    script = (
        "import ctypes, os, sys;"
        "sys.exit(ctypes.CDLL(os.environ['CUBUTTERFLY_DRIVER_LIBRARY']).cuInit(0))"
    )
    assert simulate("--device", device, "--", sys.executable, "-c", script).returncode == status


@pytest.mark.parametrize("description", ["Two\nlines\n", "long " * 99], ids=["lines", "long"])
def test_any_card_says_that_it_is_simulated(monkeypatch, tmp_path, description):
    card = gpu.profiles()["tiny"].model_copy(update={"description": description})
    monkeypatch.setattr(gpu, "profiles", lambda: {"mine": card})
    for name, value in gpu.environment("mine").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("CUBUTTERFLY_DRIVER_LIBRARY", shutil.copy(gpu.library(), tmp_path))
    assert find_gpu().simulated


def test_simulate_names_what_is_wrong():
    assert "h100" in simulate("--device", "h1000", "--", "true").stderr
    assert "cannot run no-such-program" in simulate("--", "no-such-program").stderr
