"""Checks and times plans. This runs in a worker, since a kernel's fault spoils its process."""

import hashlib
import math
import statistics
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from opwright.harness.butterfly.bench import contenders, pytorch
from opwright.harness.butterfly.bench.contenders import CUFFT, TORCH, AnyPlan, Setup
from opwright.harness.butterfly.bench.pytorch import TorchPlan, TorchProbe
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.check import OUTPUT_POISON
from opwright.harness.butterfly.cuda import current_gpu
from opwright.harness.butterfly.elements import Array, ElementType
from opwright.harness.butterfly.nvidia import PeerError
from opwright.harness.butterfly.plans import LibraryError, Plan
from opwright.harness.butterfly.probes import DenseProbe, SparseProbe
from opwright.harness.butterfly.tolerance import Verdict

_RUNS = 7
_CHECKED_BLOCKS, _BLOCK_ELEMENTS = 12, 2**13
_PATTERN_ELEMENTS = 2**18 + 3
# A run repeats its call until it has moved this much, so that the events' own cost is small.
_RUN_BYTES, _MOST_CALLS = 2**28, 12
_FILLER_BYTES, _MOST_FILLS, _EVENTS_MS = 2**29, 100, 0.02
# cuFFT's check only shows that it was asked for the same transform.
_PEER_ERROR = 0.1

Probe = DenseProbe | SparseProbe | TorchProbe


@dataclass(frozen=True)
class Timing:
    contender: str
    algorithm: str = ""
    fault: str = ""
    milliseconds: float = 0.0
    copy_milliseconds: float = 0.0
    host_milliseconds: float = 0.0
    workspace_bytes: int = 0
    design: str = ""
    """The `design_digest` of our kernels, since another fit of the model may choose others."""

    @property
    def passes(self) -> float | None:
        return self.milliseconds / self.copy_milliseconds if self.copy_milliseconds else None


@dataclass(frozen=True)
class Started:
    """Names the plan to blame if the worker is lost before its timing comes."""

    contender: str
    algorithm: str
    op: str
    dtype: str


def design_digest(sources: Iterable[str]) -> str:
    return "+".join(hashlib.sha256(source.encode()).hexdigest()[:16] for source in sources)


def start_up(wants_torch: bool) -> Iterator[bool]:
    """Whether PyTorch can check results here."""
    current_gpu()
    yield wants_torch and pytorch.is_usable()


def serve(
    probe: Probe, names: Sequence[str], setup: Setup, banned: Collection[Started]
) -> Iterator[Started | Timing]:
    """Checks and times these contenders on the probe's case, one straight after another."""
    case, loaded = probe.case, _LoadedCase(probe, setup)
    for name in names:
        yield Started(name, "", case.op.name, case.type.dtype)
        timing = Timing(name)
        try:
            with contenders.make(name, case, setup) as plan:
                timing = Timing(name, plan.algorithm, workspace_bytes=plan.workspace_bytes)
                if isinstance(plan, Plan):
                    timing = replace(timing, design=design_digest(plan.kernel_sources()))
                yield (started := Started(name, plan.algorithm, case.op.name, case.type.dtype))
                if started in banned:
                    timing = replace(timing, fault="not run: it brought down earlier cases")
                else:
                    timing = loaded.check_and_time(timing, plan)
        except (LibraryError, PeerError) as error:
            timing = replace(timing, fault=str(error))
            current_gpu().synchronize()  # raises if the context is spoilt
        yield timing


class _Memory:
    """A device buffer that every case shares, and that grows as they need."""

    def __init__(self) -> None:
        self._owner, self._address, self._size = ExitStack(), 0, -1

    def of(self, size: int) -> int:
        if size > self._size:
            self._owner.close()
            self._size = -1
            self._address = self._owner.enter_context(current_gpu().allocate(size))
            self._size = size
        return self._address


_SOURCE, _TARGET, _SPECTRA, _WORKSPACE, _FILLER = (_Memory() for _ in range(5))


@cache
def _pattern(element: ElementType, prime: int, seed: int) -> Array:
    return element.encode(element.random(np.random.default_rng(seed), (_PATTERN_ELEMENTS,), prime))


@cache
def _fill_milliseconds() -> float:
    gpu, filler = current_gpu(), _FILLER.of(_FILLER_BYTES)
    return min(gpu.time(lambda: gpu.fill(filler, 0, _FILLER_BYTES), 3))


class _LoadedCase:
    """One case's input, and the time of a copy of as many bytes."""

    def __init__(self, probe: Probe, setup: Setup) -> None:
        self.gpu, self.probe, self.case, self.seed = current_gpu(), probe, probe.case, setup.seed
        gpu, case = self.gpu, self.case
        size = max(case.input.bytes, case.output.bytes)
        self.source, self.target = _SOURCE.of(size), _TARGET.of(size)
        self.spectra = _SPECTRA.of(case.spectra * case.points * case.spectra_type.bytes)
        moved = (case.input.data_bytes + case.output.data_bytes) // 2
        several = not (gpu.simulated or case.in_place)
        self.calls = setup.calls or (min(_MOST_CALLS, -(-_RUN_BYTES // moved)) if several else 1)
        if isinstance(probe, TorchProbe):
            probe.load(gpu, self.source)
        else:
            self._load_pattern()
        self.copy, _ = self._median(lambda: gpu.copy(self.target, self.source, moved), lambda: None)

    def check_and_time(self, timing: Timing, plan: AnyPlan) -> Timing:
        gpu, case = self.gpu, self.case
        if plan.workspace_bytes and not isinstance(plan, TorchPlan):
            plan.bind(_WORKSPACE.of(plan.workspace_bytes))
        source = self.target if case.in_place else self.source
        launch = plan.launcher(source, self.target, *([self.spectra] if case.spectra else []))

        def restore() -> None:
            if case.in_place:
                gpu.copy(self.target, self.source, case.input.bytes)

        self._load_probe()
        gpu.fill(self.target, OUTPUT_POISON, case.output.bytes)
        restore()
        launch()
        gpu.synchronize()
        verdict = Verdict() if timing.contender == TORCH else self._judge()
        if verdict.fault and not (timing.contender == CUFFT and self._close_enough(verdict)):
            return replace(timing, fault=verdict.fault)
        if not isinstance(self.probe, TorchProbe):
            self._load_pattern()
        device, host = self._median(launch, restore)
        times = {"milliseconds": device, "host_milliseconds": host, "copy_milliseconds": self.copy}
        return replace(timing, **times)  # type: ignore[arg-type]

    def _median(self, call: Callable[[], None], restore: Callable[[], None]) -> tuple[float, float]:
        """The milliseconds of one call on the device and on the host, after a warm-up."""
        gpu, host = self.gpu, []

        def run() -> None:
            start = time.perf_counter()
            for _ in range(self.calls):
                call()
            host.append(1000 * (time.perf_counter() - start))

        if not gpu.simulated:
            # The device is kept busy while the host enqueues, so short calls run back to back.
            (device,) = gpu.time(run, 1, restore)
            ahead = (1 + _RUNS) * 2 * (host.pop() + _EVENTS_MS)
            fills = math.ceil(ahead / _fill_milliseconds()) if device < ahead else 0
            for _ in range(min(_MOST_FILLS, fills)):
                gpu.fill(_FILLER.of(_FILLER_BYTES), 0, _FILLER_BYTES)
        times = gpu.time(run, 1 + _RUNS, restore)
        return statistics.median(times[1:]) / self.calls, statistics.median(host[1:]) / self.calls

    def _load_pattern(self) -> None:
        view = self.case.input
        prime = min(self.case.moduli, default=0) if view.type == self.case.type else 0
        self.gpu.repeat(self.source, _pattern(view.type, prime, self.seed), view.bytes)

    def _load_probe(self) -> None:
        if isinstance(self.probe, SparseProbe):
            self.probe.load(self.gpu, self.source)
        elif isinstance(self.probe, DenseProbe):
            self.gpu.repeat(self.source, self.probe.stored_input, self.case.input.bytes)
            if self.case.spectra:
                spectra = self.case.spectra_type.encode(self.probe.spectra)
                self.gpu.repeat(self.spectra, spectra, spectra[0].nbytes * self.case.spectra)

    def _judge(self) -> Verdict:
        """Of dense rows, it looks at blocks from the first to the last."""
        if not isinstance(self.probe, DenseProbe):
            return self.probe.judge(self.gpu, self.target)
        view, batch = self.case.output, self.case.batch
        elements = math.prod(view.shape[1:])
        count, size = min(batch, max(1, _BLOCK_ELEMENTS // elements)), elements * view.type.bytes
        starts = np.unique(np.linspace(0, batch - count, _CHECKED_BLOCKS).astype(int)).tolist()
        blocks = [self.gpu.download(self.target + start * size, count * size) for start in starts]
        stored = np.concatenate(blocks).view(view.type.stored).reshape(-1, *view.shape[1:])
        return self.probe.judge(stored, np.add.outer(starts, np.arange(count)).ravel())

    def _close_enough(self, verdict: Verdict) -> bool:
        """cuFFT computes 16-bit types in 16 bits, and its real inverse needs a Hermitian input."""
        case: Case = self.case
        if case.op.real_signal and case.inverse and not isinstance(self.probe, TorchProbe):
            return True
        return verdict.error is not None and verdict.error < _PEER_ERROR
