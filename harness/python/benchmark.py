"""Host time of a call, fused convolution beside `torch.fft`, and without a GPU the CPU path."""

import importlib.util
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, pairwise
from typing import Any

import cubutterfly
from opwright.harness.butterfly.cuda import find_gpu
from opwright.harness.measurements import BenchOptions, Measurement
from opwright.harness.python import cpu_benchmark
from opwright.harness.results import Outcome

_OPS = ("fft", "rfft", "fwht", "ntt", "dct", "hadamard_quantize")
_HOST_TARGET_US, _NEW_BATCH_TARGET_US = 15.0, 40.0
_SPEEDUP_TARGET = 2.5
_CALLS = 200  # few enough that the GPU's queue never fills
_ROUNDS = 15
_LENGTHS = (256, 512, 1024, 2048, 4096, 8192)


def measure(options: BenchOptions) -> Iterator[Measurement]:
    if not any(map(options.wants_op, _OPS)):
        return
    if find_gpu() and importlib.util.find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            gpu = torch.cuda.get_device_name()
            yield from _host_times(f"Host time of a warm Python call on {gpu}", options)
            yield from _convolutions(f"Convolution with a shared filter on {gpu}", options)
            return
    note = "it needs PyTorch and a GPU"
    yield Measurement("The Python package", "all", outcome=Outcome.SKIPPED, note=note)
    yield from cpu_benchmark.measure(options)


def _host_times(table: str, options: BenchOptions) -> Iterator[Measurement]:
    import torch

    # Each library's way from a tensor to its own array, its FFT, and a stream to make current.
    libraries: dict[str, tuple[Any, Any, Any]] = {
        "torch": (torch.clone, torch.fft.fft, torch.cuda.stream(torch.cuda.Stream()))  # type: ignore[no-untyped-call]
    }
    if importlib.util.find_spec("cupy"):
        import cupy

        libraries["cupy"] = (cupy.array, cupy.fft.fft, cupy.cuda.Stream())

    def row(
        op: str,
        x: Any,
        how: str,
        call: Callable[[], Any],
        peer: Any = None,
        target: float = _HOST_TARGET_US,
    ) -> Measurement:
        ours = _host_microseconds(call)
        figures = {"us": ours, "its own fft": peer and _host_microseconds(partial(peer, x))}
        shape, dtype = "x".join(map(str, x.shape)), str(x.dtype).removeprefix("torch.")
        met = ours < target
        return Measurement(table, op, dtype, shape, figures=figures, target_met=met, note=how)

    signal = torch.randn(8, 1024, dtype=torch.complex64, device="cuda")
    for name, (convert, peer, stream) in libraries.items():
        x, real = convert(signal), convert(signal.real.contiguous())
        words = convert(torch.zeros_like(signal, dtype=torch.int32))
        if options.wants_op("fft"):
            yield row("fft", x, name, partial(cubutterfly.fft, x), peer)
            with stream:
                yield row("fft", x, f"{name}, side stream", partial(cubutterfly.fft, x), peer)
            yield row("fft", x, f"{name}, Plan", partial(cubutterfly.Plan(cubutterfly.fft, x), x))
            into = partial(cubutterfly.fft, x, out=convert(signal))
            yield row("fft", x, f"{name}, out", into)
            product = partial(cubutterfly.fft_convolve, x, x[0], spectrum=True)
            yield row("fft_convolve", x, f"{name}, spectrum", product)
            plan = cubutterfly.Plan(cubutterfly.fft_convolve, x, x[0])
            yield row("fft_convolve", x, f"{name}, Plan", partial(plan, x))
        if options.wants_op("fwht"):
            rotate = cubutterfly.hadamard_transform
            yield row("fwht", real, name, partial(rotate, real))
            yield row("fwht", real, f"{name}, new scale", partial(_rescaled, real, count(2.0)))
            tokens = convert(torch.randn(_CALLS * _ROUNDS + 1, 128, device="cuda"))
            # Largest first, so that the library's allocator has the memory, as a server's does.
            batches = [tokens[:n] for n in range(len(tokens), 1, -1)]
            cubutterfly.plan_cache.clear()  # of the counts that another library's arrays had
            for how in ("new count", "count seen once"):
                call = partial(_on_next, rotate, iter(batches))
                yield row("fwht", tokens, f"{name}, {how}", call, target=_NEW_BATCH_TARGET_US)
        if options.wants_op("dct"):
            yield row("dct", real, name, partial(cubutterfly.dct, real))
        if options.wants_op("hadamard_quantize"):
            quantize = partial(cubutterfly.hadamard_quantize, format="fp8")
            yield row("hadamard_quantize", real, name, partial(quantize, real))
            tokens = convert(torch.randn(_CALLS * _ROUNDS + 1, 128, device="cuda"))
            call = partial(
                _on_next, quantize, iter([tokens[:n] for n in range(len(tokens), 1, -1)])
            )
            how = f"{name}, new count"
            yield row("hadamard_quantize", tokens, how, call, target=_NEW_BATCH_TARGET_US)
        if options.wants_op("ntt"):
            yield row("ntt", words, name, partial(cubutterfly.ntt, words, modulus=998244353))
    if options.wants_op("fwht"):
        real = signal.real.contiguous()
        scaled = partial(cubutterfly.hadamard_transform, real, torch.tensor(1 / 32))
        yield row("fwht", real, "torch, tensor scale", scaled)
    if options.wants_op("fft"):
        leaf = signal.requires_grad_()
        yield row("fft", leaf, "torch, autograd", partial(cubutterfly.fft, leaf), torch.fft.fft)


def _rescaled(x: Any, scales: Iterator[float]) -> Any:
    return cubutterfly.hadamard_transform(x, next(scales))


def _on_next(function: Callable[[Any], Any], batches: Iterator[Any]) -> Any:
    return function(next(batches))


def _host_microseconds(call: Callable[[], Any]) -> float:
    import torch

    times = []
    for _ in range(_ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(_CALLS):
            call()
        times.append((time.perf_counter() - start) / _CALLS * 1e6)
    return statistics.median(times)


def _convolutions(table: str, options: BenchOptions) -> Iterator[Measurement]:
    import torch

    forms: dict[str, tuple[Any, Any, Any, Any]] = {
        "fft": (torch.complex64, cubutterfly.fft_convolve, torch.fft.fft, torch.fft.ifft),
        "rfft": (torch.float32, cubutterfly.rfft_convolve, torch.fft.rfft, torch.fft.irfft),
    }
    for op, (dtype, convolve, forward, inverse) in forms.items():
        for n in _LENGTHS if options.wants_op(op) else ():
            rows = max(options.data_bytes // (n * dtype.itemsize), 1)
            x = torch.randn(rows, n, dtype=dtype, device="cuda")
            spectrum = forward(torch.randn(n, dtype=dtype, device="cuda"))
            ours = partial(convolve, x, spectrum, spectrum=True)
            theirs = partial(_unfused, forward, inverse, x, spectrum)
            names = (table, f"{op}_convolve", str(dtype).removeprefix("torch."), str(n))
            if not (ours() - theirs()).norm() < 1e-5 * theirs().norm():
                yield Measurement(*names, Outcome.FAILED, note="the results differ")
                continue
            fused, unfused, copy = map(_gpu_milliseconds, (ours, theirs, partial(torch.clone, x)))
            speedup = unfused / fused
            figures = {"ms": fused, "torch.fft": unfused, "copy": copy, "speed-up": speedup}
            yield Measurement(*names, figures=figures, target_met=speedup >= _SPEEDUP_TARGET)


def _unfused(forward: Any, inverse: Any, x: Any, spectrum: Any) -> Any:
    return inverse(forward(x) * spectrum)


def _gpu_milliseconds(call: Callable[[], Any]) -> float:
    import torch

    events: Any = torch.cuda.Event
    marks = [events(enable_timing=True) for _ in range(8)]
    for mark in marks:  # the call before the first mark warms up, and keeps the GPU busy
        call()
        mark.record()
    marks[-1].synchronize()
    return float(statistics.median(a.elapsed_time(b) for a, b in pairwise(marks)))
