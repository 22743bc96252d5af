"""What only a real GPU shows of libcubutterfly's C API: graphs, streams, cuFFT and cudart."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import capturing
import pytest

from opwright import paths
from opwright.generated.python.cubutterfly_abi import ffi

torch = pytest.importorskip("torch", reason="these tests hold their device memory in PyTorch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

# One block, one cluster, passes that wait on each other, separate passes, a prime, a plane.
SHAPES = [(1024,), (2**15,), (2**18,), (2**22,), (10007,), (300, 500)]


@pytest.fixture
def api(load_c_api):
    torch.zeros(1, device="cuda")
    return load_c_api()


class Transform:
    """A plan with its own handle, workspace and data."""

    def __init__(self, api, shape, batch=8, **settings):
        self.api, self.handle = api, api.get("cubutterflyHandle_t", "Create")
        self.plan = api.plan(shape=shape, batch=batch, **settings)
        self.workspace = torch.empty(self.plan.workspace_bytes, dtype=torch.uint8, device="cuda")
        self.plan.bind(self.workspace.data_ptr())
        self.input = torch.randn(batch, *shape, dtype=torch.complex64, device="cuda")
        self.output = torch.zeros_like(self.input)

    def enqueue(self):
        stream = ffi.cast("void*", torch.cuda.current_stream().cuda_stream)
        self.api.call("SetStream", self.handle, stream)
        self.plan.execute(self.input.data_ptr(), self.output.data_ptr(), handle=self.handle)

    def check(self):
        axes = tuple(range(1, self.input.ndim))
        expected = torch.fft.fftn(self.input.to(torch.complex128), dim=axes)
        assert (self.output - expected).norm() < 1e-6 * expected.norm()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("algorithm", [None, "cufft"])
def test_a_graph_replays_on_new_data_whatever_the_workspace_held(api, shape, algorithm):
    transform, graph = Transform(api, shape, algorithm=algorithm), torch.cuda.CUDAGraph()
    with capturing.capture(graph):
        transform.enqueue()
    for _ in range(2):
        transform.input.normal_()
        graph.replay()
        transform.check()
        first = transform.output.clone()
        transform.workspace.random_()
        graph.replay()
        assert torch.equal(transform.output, first)


def test_plans_are_made_and_destroyed_during_a_capture(api, load_c_api):
    other, graph = load_c_api(), torch.cuda.CUDAGraph()
    other.plan(shape=(2**18,))
    transform = Transform(api, (1024,))
    with capturing.capture(graph):
        other.destroy_plans()
        transform.plan = api.plan(shape=(1024,), batch=8)
        api.plan(shape=(10007,))
        transform.enqueue()
    graph.replay()
    transform.check()


@pytest.mark.parametrize("op", ["FFT", "FWHT"])
def test_a_plan_is_destroyed_while_its_work_is_queued(api, op):
    """The FWHT has no tables, so only its module's unloading waits."""
    plan = api.plan(op, "COMPLEX_FP32" if op == "FFT" else "FP64", (1024,), 4096)
    ones = torch.ones(4096, 1024, dtype=torch.complex64 if op == "FFT" else torch.float64).cuda()
    output = torch.zeros_like(ones)
    torch.cuda._sleep(10**8)
    plan.execute(ones.data_ptr(), output.data_ptr())
    api.destroy_plans()
    assert (output[:, 0] == 1024).all()


def test_threads_with_no_context_run_at_once_on_their_own_streams(api):
    with ThreadPoolExecutor(8) as pool:
        transforms = list(pool.map(lambda shape: Transform(api, shape), SHAPES * 2))
    torch.cuda.synchronize()

    def repeat(transform, stream):
        api.call("SetStream", transform.handle, ffi.cast("void*", stream.cuda_stream))
        pointers = transform.input.data_ptr(), transform.output.data_ptr()
        for _ in range(50):
            transform.plan.execute(*pointers, handle=transform.handle)

    with ThreadPoolExecutor(len(transforms)) as pool:
        list(pool.map(repeat, transforms, [torch.cuda.Stream() for _ in transforms]))
    torch.cuda.synchronize()
    for transform in transforms:
        transform.check()


def test_destroying_plans_returns_their_memory(api):
    """It reads the whole card's free memory, so no other process may use the card meanwhile."""

    def free_bytes_after_a_round():
        for shape in SHAPES * 10:
            api.plan(shape=shape)
        api.destroy_plans()
        return torch.cuda.mem_get_info()[0]

    first = free_bytes_after_a_round()
    assert [free_bytes_after_a_round() for _ in range(3)] == [first] * 3


def test_measure_times_cufft_too(api):
    transform = Transform(api, (4096,), 1024, measure=True)
    transform.enqueue()
    transform.check()
    assert "cufft" in transform.plan.reason


def test_cufft_pads_and_crops(api):
    signal = torch.randn(4, 30, 50, dtype=torch.complex64, device="cuda")
    spectrum, back = signal.new_empty(4, 32, 64), torch.empty_like(signal)
    for direction, source, target in ((0, signal, spectrum), (1, spectrum, back)):
        settings = {"algorithm": "cufft", "LengthMode": 1, "Direction": (direction, 1)}
        plan = api.plan(shape=(30, 50), batch=4, **settings)
        workspace = torch.empty(plan.workspace_bytes, dtype=torch.uint8, device="cuda")
        plan.bind(workspace.data_ptr())
        plan.execute(source.data_ptr(), target.data_ptr())
    torch.testing.assert_close(spectrum, torch.fft.fft2(signal, (32, 64)), atol=1e-3, rtol=0)
    torch.testing.assert_close(back, signal)


def test_the_c_example(tmp_path):
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    if not (toolkit / "lib64" / "libcudart.so").exists():
        pytest.skip("no CUDA toolkit")
    command = ["cc", paths.SOURCE / "examples" / "fft.c", "-o", tmp_path / "fft"]
    command += [f"-I{root / 'include'}" for root in (paths.GENERATED, toolkit)]
    for folder in (paths.library_path("cubutterfly").parent, toolkit / "lib64"):
        command += [f"-L{folder}", f"-Wl,-rpath,{folder}"]
    subprocess.run([*command, "-lcubutterfly", "-lcudart", "-lm"], check=True)
    assert "row 3: tone in bin 307" in subprocess.check_output([tmp_path / "fft"], text=True)
