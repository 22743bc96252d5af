"""What only a real GPU shows of the Python package: streams, allocators, graphs and NCCL."""

import ctypes
import gc
import os

import capturing
import pytest

import cubutterfly

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

LONG = 1000003  # a row that needs workspace, and whose tables the GPU fills
DELAY_CYCLES = 200_000_000


def signal(*shape):
    return torch.randn(shape, dtype=torch.complex64, device="cuda")


def assert_is_fft(result, x):
    expected = torch.fft.fft(x.to(torch.complex128))
    assert (result - expected).norm() < 1e-6 * expected.norm()


def assert_is_convolution(result, x, taps):
    spectra = (torch.fft.fft(each.to(torch.complex128)) for each in (x, taps))
    expected = torch.fft.ifft(next(spectra) * next(spectra))
    assert (torch.from_dlpack(result) - expected).norm() < 1e-6 * expected.norm()


class Library:
    """PyTorch or CuPy, on PyTorch's tensors."""

    def __init__(self, name):
        self.cupy = pytest.importorskip("cupy") if name == "cupy" else None

    def convert(self, tensor):
        return self.cupy.from_dlpack(tensor) if self.cupy else tensor

    def stream(self):
        """What makes a new stream current, and the same stream for PyTorch."""
        if self.cupy:
            own = self.cupy.cuda.Stream(non_blocking=True)
            return own, torch.cuda.ExternalStream(own.ptr)
        own = torch.cuda.Stream()
        return own, own

    def capture(self, call):
        """The recorded result, and a way to replay the graph and wait for it."""
        gc.collect()
        torch.cuda.synchronize()
        if self.cupy:
            with self.cupy.cuda.Stream(non_blocking=True) as stream:
                stream.begin_capture()
                result = call()
                graph = stream.end_capture()
            launch = lambda: graph.launch(stream)  # noqa: E731
        else:
            graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
            with capturing.capture(graph):
                result = call()
            launch = graph.replay

        def replay():
            torch.cuda.synchronize()
            launch()
            torch.cuda.synchronize()

        return result, replay, stream

    def sevens(self, size, count):
        """Arrays that take over whatever memory of about that size was freed."""
        if self.cupy:
            return [self.cupy.full(size, 7, "uint8") for _ in range(count)]
        return [torch.full((size,), 7, dtype=torch.uint8, device="cuda") for _ in range(count)]


@pytest.fixture(params=["torch", "cupy"])
def library(request):
    return Library(request.param)


def delay(stream):
    with torch.cuda.stream(stream):
        torch.cuda._sleep(DELAY_CYCLES)


def test_work_queues_on_the_callers_stream_without_waiting(library):
    values, x = signal(4, 1024), signal(4, 1024)
    given, (current, stream) = library.convert(x), library.stream()
    with current:
        for _ in range(3):
            cubutterfly.fft(given)
    torch.cuda.synchronize()

    delay(stream)
    with torch.cuda.stream(stream):
        x.copy_(values)
    with current:
        results = cubutterfly.fft(given), cubutterfly.fft(given[:3])
    assert not stream.query()
    torch.cuda.synchronize()
    assert_is_fft(torch.from_dlpack(results[0]), values)
    assert_is_fft(torch.from_dlpack(results[1]), values[:3])


@pytest.mark.parametrize("end", ["close", "drop"])
def test_a_graph_keeps_the_filter_of_a_plan_that_is_gone(library, end):
    x, taps = signal(8, 4096), signal(4096)
    given = library.convert(x)
    plans = [cubutterfly.Plan(cubutterfly.fft_convolve, given, library.convert(taps))]
    result, replay, _ = library.capture(lambda: plans[0](given))
    plans[0].close() if end == "close" else plans.clear()
    cubutterfly.plan_cache.clear()
    gc.collect()
    others = library.sevens(taps.nbytes, 64)
    replay()
    assert_is_convolution(result, x, taps)
    assert all((other == 7).all() for other in others)


def test_a_plan_may_be_dropped_while_a_graph_is_captured(library):
    x = signal(8, 4096)
    given = library.convert(x)
    plans = [cubutterfly.Plan(cubutterfly.fft_convolve, given, given[0])]

    def call():
        first = cubutterfly.fft(given)
        plans.clear()
        return first, cubutterfly.fft(given)

    cubutterfly.fft(given)
    results, replay, _ = library.capture(call)
    replay()
    for result in results:
        assert_is_fft(torch.from_dlpack(result), x)


def test_a_graph_touches_only_its_own_memory(library):
    x, taps = signal(8, 1 << 20), signal(1 << 20)
    given, own = library.convert(x), library.convert(taps)

    def call():
        return cubutterfly.fft(given), cubutterfly.fft_convolve(given, own)

    call()
    (spectrum, product), replay, stream = library.capture(call)
    with stream:  # CuPy's pool keeps freed memory by its stream
        others = [each for bits in range(10, 28) for each in library.sevens(1 << bits, 3)]
    replay()
    assert all((other == 7).all() for other in others)
    assert_is_fft(torch.from_dlpack(spectrum), x)
    assert_is_convolution(product, x, taps)


def test_a_plan_from_a_busy_stream_is_ready_on_another(library):
    x, taps, late = signal(8, 4096), signal(4096), signal(4096)
    given, own = library.convert(x), library.convert(late)
    (first, busy), (second, _) = library.stream(), library.stream()
    cubutterfly.Plan(cubutterfly.fft_convolve, given, own)  # compiling would outlast the delay
    torch.cuda.synchronize()
    for _ in range(5):
        delay(busy)
    with torch.cuda.stream(busy):
        late.copy_(taps)
    with first:
        plan = cubutterfly.Plan(cubutterfly.fft_convolve, given, own)
    with second:
        result = plan(given)
    torch.cuda.synchronize()
    assert_is_convolution(result, x, taps)


def test_a_plan_may_close_while_another_stream_has_yet_to_run_it(library):
    x, taps = signal(8, 4096), signal(4096)
    given, (current, busy) = library.convert(x), library.stream()
    plan = cubutterfly.Plan(cubutterfly.fft_convolve, given, library.convert(taps))
    torch.cuda.synchronize()
    delay(busy)
    with current:
        result = plan(given)
    plan.close()
    library.sevens(taps.nbytes, 64)
    torch.cuda.synchronize()
    assert_is_convolution(result, x, taps)


def green_stream(multiprocessors):
    """The handle of a stream that has only that part of the GPU."""
    driver, pointer = ctypes.CDLL("libcuda.so.1"), ctypes.byref
    if not hasattr(driver, "cuGreenCtxStreamCreate"):
        pytest.skip("the driver has no green contexts")
    whole, part = ((ctypes.c_uint64 * 512)() for _ in range(2))  # more than a CUdevResource
    description, context, stream = (ctypes.c_void_p() for _ in range(3))
    groups, sm_resource, default_stream, non_blocking = ctypes.c_uint(1), 1, 1, 1
    assert not driver.cuDeviceGetDevResource(0, whole, sm_resource)
    split = driver.cuDevSmResourceSplitByCount
    assert not split(part, pointer(groups), whole, None, 0, multiprocessors)
    assert not driver.cuDevResourceGenerateDesc(pointer(description), part, 1)
    assert not driver.cuGreenCtxCreate(pointer(context), description, 0, default_stream)
    assert not driver.cuGreenCtxStreamCreate(pointer(stream), context, non_blocking, 0)
    return stream.value


@pytest.mark.parametrize("shape", [(64, 65536), (1, 65536), (8, 1 << 20)])
def test_a_green_contexts_stream_gets_a_plan_without_clusters(shape):
    x = signal(*shape)
    plan = cubutterfly.Plan(cubutterfly.fft, x)
    for _ in range(3):
        cubutterfly.fft(x)
    stream = torch.cuda.ExternalStream(green_stream(8))
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        results = cubutterfly.fft(x), plan(x)
    stream.synchronize()
    for result in results:
        assert_is_fft(result, x)


def test_every_token_count_gets_its_own_result(library):
    tokens = signal(600, 2, 256)
    for count in (2, 3, 4, 600, 1, 4, 4, 300):
        for view in (tokens[:count], tokens[: 2 * count : 2]):
            assert_is_fft(torch.from_dlpack(cubutterfly.fft(library.convert(view))), view)


def test_a_scale_on_the_gpu_is_read_when_a_graph_is_replayed():
    ones, scale = torch.ones(4, device="cuda"), torch.tensor(1.0, device="cuda")
    cubutterfly.hadamard_transform(ones, scale)
    result, replay, _ = Library("torch").capture(
        lambda: cubutterfly.hadamard_transform(ones, scale)
    )
    scale.mul_(2)
    replay()
    assert result.tolist() == [8, 0, 0, 0]


def test_a_spectral_layer_trains_under_autocast():
    lift = torch.nn.Conv1d(2, 4, 1, device="cuda")
    weights, x = signal(4, 4, 33).requires_grad_(), torch.randn(3, 2, 64, device="cuda")

    def layer(rfft, irfft):
        with torch.autocast("cuda", torch.float16):
            y = irfft(torch.einsum("bik,iok->bok", rfft(lift(x)), weights))
        return y, torch.autograd.grad(y.square().sum(), weights)

    expected = layer(lambda x: torch.fft.rfft(x.float()), torch.fft.irfft)
    torch.testing.assert_close(
        layer(cubutterfly.rfft, cubutterfly.irfft), expected, atol=1e-2, rtol=1e-4
    )


def test_a_compiled_module_may_hold_a_plan_with_a_filter():
    x, taps = signal(8, 1024), signal(1024)
    plan = cubutterfly.Plan(cubutterfly.fft_convolve, x, taps)
    step = torch.compile(lambda x: plan(x) * 1, mode="reduce-overhead", fullgraph=True)
    for _ in range(4):
        x = signal(8, 1024)
        assert_is_convolution(step(x).clone(), x, taps)


def test_a_call_borrows_only_its_result_and_workspace_from_torch():
    x = signal(2, LONG + 1)[:, 1:]
    plan = cubutterfly.Plan(cubutterfly.fft, x)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    result = plan(x)
    borrowed = torch.cuda.max_memory_allocated() - before
    assert plan.workspace_bytes > 0
    assert 0 <= borrowed - result.nbytes - plan.workspace_bytes < 4 << 20
    assert_is_fft(result, x)


def test_cupy_memory_comes_from_its_pool():
    cupy = pytest.importorskip("cupy")
    x, pool = cupy.from_dlpack(signal(2, LONG)), cupy.cuda.MemoryPool()
    plan = cubutterfly.Plan(cubutterfly.fft, x)
    with cupy.cuda.using_allocator(pool.malloc):
        result = plan(x)
    assert pool.total_bytes() >= result.nbytes + plan.workspace_bytes
    assert_is_fft(torch.from_dlpack(result), torch.from_dlpack(x))


@pytest.mark.parametrize("length", [1000, LONG])
def test_a_graph_captures_a_cold_call_and_outlives_the_cache(length):
    cubutterfly.plan_cache.clear()
    gc.collect()  # CuPy would spoil the capture if it freed an earlier test's pool during it
    x, graph = signal(2, length), torch.cuda.CUDAGraph()
    with capturing.capture(graph):
        spectrum = cubutterfly.fft(x)
        back = cubutterfly.ifft(spectrum) + x
    cubutterfly.plan_cache.clear()
    gc.collect()
    for _ in range(2):
        x.copy_(signal(2, length))
        graph.replay()
        assert_is_fft(spectrum, x)
        torch.testing.assert_close(back, 2 * x)


def test_compiled_graphs_give_eagers_result_and_gradient():
    def model(x):
        y = cubutterfly.hadamard_transform(x.relu(), 1 / 32)
        return cubutterfly.irfft(cubutterfly.rfft(y)) * y + x

    compiled = torch.compile(model, mode="reduce-overhead", fullgraph=True)
    for _ in range(4):
        x = torch.randn(8, 1024, device="cuda", requires_grad=True)
        results = [function(x) for function in (model, compiled)]
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in results))


def test_cpu_tensors_are_staged():
    x = signal(4, 1024).cpu()
    assert_is_fft(cubutterfly.fft(x[::2]), x[::2])


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("JAX has no CUDA back end")
    return jax


def test_jax_runs_in_order_on_its_own_stream_without_waiting(jax):
    jnp = jax.numpy
    square = jax.jit(lambda x: jnp.matmul(x, x, precision="highest"))
    twice = jax.jit(lambda x: cubutterfly.fwht(cubutterfly.fwht(3 * x)))
    x = jnp.eye(8192)
    plan = cubutterfly.Plan(cubutterfly.fwht, x)
    twice(square(x)).block_until_ready()
    for _ in range(10):
        x = square(x)
    result = twice(x)
    assert not result.is_ready()
    assert result.device == x.device
    assert (result == 3 * 8192 * jnp.eye(8192)).all()
    assert (plan(plan(square(x))) == 8192 * jnp.eye(8192)).all()


def test_jax_lends_the_workspace(jax):
    x = signal(2, LONG)
    given = jax.numpy.asarray(x.cpu().numpy())
    there_and_back = jax.jit(lambda x: cubutterfly.fft(cubutterfly.ifft(cubutterfly.fft(x))))
    cubutterfly.fft(given).block_until_ready()
    before = given.device.memory_stats()["bytes_in_use"]
    for _ in range(8):
        result = there_and_back(given).block_until_ready()
    assert given.device.memory_stats()["bytes_in_use"] < before + 4 * given.nbytes
    expected = torch.fft.fft(x.to(torch.complex128))
    assert (torch.from_dlpack(result) - expected).norm() < 3e-6 * expected.norm()


def test_the_exchanges_run_on_nccl(tmp_path, monkeypatch):
    from cubutterfly import distributed

    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group("nccl", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        ranks, x = distributed._Ranks(None, torch.device("cuda")), signal(3, 5)
        assert ranks.gather(7) == [7]
        assert ranks.exchange(x, 0, [3], 1, [5]).equal(x)
    finally:
        torch.distributed.destroy_process_group()
