"""The package's CPU path, beside `scipy.fft` and beside the plain NumPy loop."""

import statistics
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import cubutterfly
from opwright.harness.measurements import BenchOptions, Measurement
from opwright.harness.results import Outcome

_TABLE = "The Python package on one CPU thread, in milliseconds"
_ROWS, _LENGTH, _PRIME, _GENERATOR = 16, 1 << 16, 998244353, 3
# The least speed-up over the peer.
_FFT_TARGET, _LOOP_TARGET = 1 / 1.2, 5.0


def measure(options: BenchOptions) -> Iterator[Measurement]:
    import scipy.fft

    if cubutterfly.is_available():
        note = "hide the GPU with CUDA_VISIBLE_DEVICES="
        yield Measurement(_TABLE, "all", outcome=Outcome.SKIPPED, note=note)
        return
    random = np.random.default_rng(options.seed)
    reals = random.standard_normal((_ROWS, _LENGTH), np.float32)
    signal = reals + 1j * reals[::-1]
    words = random.integers(_PRIME, size=reals.shape, dtype=np.uint32)
    ntt = partial(cubutterfly.ntt, modulus=_PRIME)
    contests: list[tuple[str, Any, Any, Any, float]] = [
        ("fft", signal, cubutterfly.fft, scipy.fft.fft, _FFT_TARGET),
        ("fft", signal.reshape(1024, -1), cubutterfly.fft2, scipy.fft.fft2, _FFT_TARGET),
        ("rfft", reals.astype(np.float64), cubutterfly.rfft, scipy.fft.rfft, _FFT_TARGET),
        ("dct", reals, cubutterfly.dct, scipy.fft.dct, _FFT_TARGET),
        ("fwht", reals, cubutterfly.fwht, _plain_fwht, _LOOP_TARGET),
        ("ntt", words, ntt, _plain_ntt, _LOOP_TARGET),
    ]
    for op, x, ours, theirs, target in contests:
        if not options.wants_op(op):
            continue
        names = (_TABLE, op, x.dtype.name, "x".join(map(str, x.shape)))
        result, expected = ours(x), theirs(x)
        bound = 0 if x.dtype.kind == "u" else 1e-6 * np.linalg.norm(expected)
        if not np.linalg.norm(result - expected) <= bound:
            yield Measurement(*names, Outcome.FAILED, note="the results differ")
            continue
        own, peer = _milliseconds(partial(ours, x), partial(theirs, x))
        figures = {"ms": own, "peer": peer, "speed-up": peer / own, "target": target}
        note = "scipy.fft" if target == _FFT_TARGET else "NumPy loop"
        yield Measurement(*names, figures=figures, target_met=peer / own >= target, note=note)


def _milliseconds(*calls: Callable[[], Any]) -> list[float]:
    """The calls take turns, so that a busy machine slows them alike."""
    rounds = [
        [timeit.timeit(call, timer=time.process_time, number=1) for call in calls] for _ in range(9)
    ]
    return [1e3 * statistics.median(times) for times in zip(*rounds, strict=True)]


def _plain_fwht(x: Any) -> Any:
    for stage in range(_LENGTH.bit_length() - 1):
        pairs = x.reshape(-1, 2, 1 << stage)
        x = np.stack([pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]], axis=1)
    return x.reshape(_ROWS, _LENGTH)


def _plain_ntt(x: Any) -> Any:
    root, twiddles = pow(_GENERATOR, (_PRIME - 1) // _LENGTH, _PRIME), np.ones(1, np.uint64)
    while len(twiddles) < _LENGTH // 2:
        twiddles = np.append(twiddles, twiddles * pow(root, len(twiddles), _PRIME) % _PRIME)
    x = x.astype(np.uint64)
    for stage in range(_LENGTH.bit_length() - 1):
        a, b = np.moveaxis(x.reshape(_ROWS, 2, -1, 1 << stage), 1, 0)
        low = (a + _PRIME - b) * twiddles[:: 1 << stage, None] % _PRIME
        x = np.stack([(a + b) % _PRIME, low], axis=2)
    return x.reshape(_ROWS, _LENGTH).astype(np.uint32)
