"""What only a real GPU shows of the Python package: streams, allocators, graphs and NCCL."""

import gc

import pytest

import cubutterfly

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

LONG = 1000003  # a row that needs workspace, and whose tables the GPU fills
DELAY_CYCLES = 200_000_000


def signal(*shape):
    return torch.randn(shape, dtype=torch.complex64, device="cuda")


def assert_is_fft(result, x):
    expected = torch.fft.fft(x.to(torch.complex128))
    assert (result - expected).norm() < 1e-6 * expected.norm()


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_work_queues_on_the_callers_stream_without_waiting(name):
    convert = torch.as_tensor if name == "torch" else pytest.importorskip("cupy").from_dlpack
    values, x = signal(4, 1024), signal(4, 1024)
    given = convert(x)
    if name == "torch":
        stream = torch.cuda.Stream()
        current = torch.cuda.stream(stream)
    else:
        current = pytest.importorskip("cupy").cuda.Stream(non_blocking=True)
        stream = torch.cuda.ExternalStream(current.ptr)
    with current:
        cubutterfly.fft(given)
    torch.cuda.synchronize()

    with torch.cuda.stream(stream):
        torch.cuda._sleep(DELAY_CYCLES)
        x.copy_(values)
    with current:
        result = cubutterfly.fft(given)
    assert not stream.query()
    torch.cuda.synchronize()
    assert_is_fft(torch.from_dlpack(result), values)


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
    x, graph = signal(2, length), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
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


def test_jax_arrays_are_read_only_once_they_are_ready(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    x = jnp.eye(4096)
    cubutterfly.fwht(x)
    for _ in range(20):
        x = x @ x
    result = cubutterfly.fwht(cubutterfly.fwht(3 * x))
    assert result.device == x.device
    assert (result == 3 * 4096 * jnp.eye(4096)).all()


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
