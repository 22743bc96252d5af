"""Checks and times plans. This runs in a worker, since a kernel's fault spoils its process."""

import hashlib
import statistics
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from opwright.harness.butterfly import reference
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.check import OUTPUT_POISON, case_rng
from opwright.harness.butterfly.cuda import Gpu, current_gpu
from opwright.harness.butterfly.elements import Array, ElementType
from opwright.harness.butterfly.nvidia import CufftPlan, PeerError, cufft_computes
from opwright.harness.butterfly.plans import LibraryError, Plan, legal_algorithms
from opwright.harness.butterfly.probes import DenseProbe, SparseProbe
from opwright.harness.butterfly.tolerance import Verdict

# A contender is one of these two, or a variant's name.
DEFAULT, CUFFT = "default", "cuFFT"

_RUNS = 7
_DENSE_POINTS = 2**16
_CHECKED_BLOCKS, _BLOCK_ELEMENTS = 12, 2**13
_PATTERN_ELEMENTS = 2**18 + 3
_HEAD_START_BYTES = 2**30
# cuFFT's check only shows that it was asked for the same transform.
_PEER_ERROR = 0.1


@dataclass(frozen=True)
class Method:
    seed: int
    threads: int
    variants: int = 0
    """How many of the legal variants to time beside the default plan."""
    calls: int = 1
    """Executions between two events: many where one is too short to time."""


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


Message = Timing | Started | str
Work = Sequence[tuple[Case, Collection[str]]]
PREPARING, CASE_DONE = "preparing", "case done"


def serve(work: Work, method: Method, ahead: int, banned: Collection[Started]) -> Iterator[Message]:
    """Times each case's contenders, bar those listed with it, preparing `ahead` cases at once."""
    gpu = current_gpu()
    with ThreadPoolExecutor(method.threads, initializer=gpu.attach) as pool, ExitStack() as stack:
        bench = _Bench(gpu, stack, [case for case, _ in work], method)
        for first in range(0, len(work), ahead):
            chunk = work[first : first + ahead]
            plans = _submit_plans(pool, chunk, method.variants)
            probes = [pool.submit(_make_probe, case, method.seed) for case, _ in chunk]
            # Nothing is timed until the pool is idle: loading a module can stall the device.
            futures: list[Future[Any]] = [*probes, *(f for row in plans for f in row.values())]
            yield from (PREPARING for _ in as_completed(futures))
            for probe, contenders in zip(probes, plans, strict=True):
                for name, future in contenders.items():
                    if error := future.exception() or probe.exception():
                        yield Timing(name, fault=str(error) or repr(error))
                    else:
                        yield from bench.contend(name, future.result(), probe.result(), banned)
                yield CASE_DONE


def time_plan(case: Case) -> Iterator[float | str]:
    """The milliseconds that making the plan takes, or why it cannot be made."""
    current_gpu()
    start = time.perf_counter()
    try:
        with Plan(case):
            outcome: float | str = 1000 * (time.perf_counter() - start)
    except LibraryError as error:
        outcome = str(error)
    yield outcome


def design_digest(sources: str) -> str:
    return hashlib.sha256(sources.encode()).hexdigest()[:16]


def variants_to_time(case: Case, count: int) -> list[str]:
    current_gpu()
    try:
        names = legal_algorithms(case) if count else []
    except LibraryError:
        return []  # the default plan reports it
    return [name for name in names if not name.startswith("cufft")][:count]


def _submit_plans(
    pool: ThreadPoolExecutor, work: Work, variants: int
) -> list[dict[str, Future[Any]]]:
    rows: list[dict[str, Future[Any]]] = []
    lists = [pool.submit(variants_to_time, case, variants) for case, _ in work]
    for case, done in work:
        plain = not (case.spectra or case.embedded or case.scale != 1 or current_gpu().simulated)
        makers = {DEFAULT: Plan} | ({CUFFT: CufftPlan} if plain and cufft_computes(case) else {})
        rows.append({n: pool.submit(make, case) for n, make in makers.items() if n not in done})
    for row, (case, done), names in zip(rows, work, lists, strict=True):
        for name in (name for name in names.result() if name not in done):
            row[name] = pool.submit(Plan, replace(case, variant=name))
    return rows


def _make_probe(case: Case, seed: int) -> DenseProbe | SparseProbe:
    closed = reference.has_closed_form(case) and not (case.spectra or case.embedded)
    probe = SparseProbe if closed and case.points > _DENSE_POINTS else DenseProbe
    return probe(case, case_rng(case, seed))


@cache
def _pattern(element: ElementType, prime: int, seed: int) -> Array:
    return element.encode(element.random(np.random.default_rng(seed), (_PATTERN_ELEMENTS,), prime))


class _Bench:
    """The buffers that every case shares."""

    def __init__(self, gpu: Gpu, stack: ExitStack, cases: Sequence[Case], method: Method) -> None:
        self.gpu, self.method = gpu, method
        self.size = max(view.bytes for case in cases for view in (case.input, case.output))
        if method.calls > 1 and not gpu.simulated:
            self.size = max(self.size, _HEAD_START_BYTES)
        spectra_bytes = max(case.spectra * case.points * case.type.bytes for case in cases)
        self.source, self.target, self.spectra = (
            stack.enter_context(gpu.allocate(n)) for n in (self.size, self.size, spectra_bytes)
        )
        self._workspace_owner = stack.enter_context(ExitStack())
        self._workspace = self._workspace_bytes = 0

    def contend(
        self,
        name: str,
        plan: Plan | CufftPlan,
        probe: DenseProbe | SparseProbe,
        banned: Collection[Started],
    ) -> Iterator[Message]:
        timing = Timing(name, plan.algorithm, workspace_bytes=plan.workspace_bytes)
        if isinstance(plan, Plan):
            timing = replace(timing, design=design_digest("".join(plan.kernel_sources())))
        yield (started := Started(name, plan.algorithm, probe.case.op.name, probe.case.type.dtype))
        with plan:
            try:
                if started in banned:
                    timing = replace(timing, fault="not run: it brought down earlier cases")
                else:
                    timing = self._check_and_time(timing, plan, probe)
            except (LibraryError, PeerError) as error:
                timing = replace(timing, fault=str(error))
                self.gpu.synchronize()  # raises if the context is spoilt
        yield timing

    def _check_and_time(
        self, timing: Timing, plan: Plan | CufftPlan, probe: DenseProbe | SparseProbe
    ) -> Timing:
        gpu, case = self.gpu, probe.case
        if plan.workspace_bytes:
            plan.bind(self._workspace_of(plan.workspace_bytes))
        source = self.target if case.in_place else self.source
        launch = plan.launcher(source, self.target, *([self.spectra] if case.spectra else []))

        def restore() -> None:
            if case.in_place:
                gpu.copy(self.target, self.source, case.input.bytes)

        self._load(probe)
        gpu.fill(self.target, OUTPUT_POISON, case.output.bytes)
        restore()
        launch()
        gpu.synchronize()
        verdict = self._judge(probe)
        if verdict.fault and not (timing.contender == CUFFT and _close_enough(case, verdict)):
            return replace(timing, fault=verdict.fault)

        prime = min(case.moduli, default=0)
        pattern = _pattern(case.input.type, prime, self.method.seed)
        gpu.repeat(self.source, pattern, case.input.bytes)
        moved = (case.input.bytes + case.output.bytes) // 2
        copy, _ = self._median(lambda: gpu.copy(self.target, self.source, moved), lambda: None)
        device, host = self._median(launch, restore)
        return replace(timing, milliseconds=device, host_milliseconds=host, copy_milliseconds=copy)

    def _median(self, call: Callable[[], None], restore: Callable[[], None]) -> tuple[float, float]:
        """The milliseconds of one call on the device and on the host, after a warm-up."""
        calls, host = self.method.calls, []

        def before() -> None:
            if calls > 1:  # keeps the device busy, so that short calls queue up back to back
                self.gpu.fill(self.target, 0, self.size)
                self.gpu.fill(self.target, 0, self.size)
            restore()

        def run() -> None:
            start = time.perf_counter()
            for _ in range(calls):
                call()
            host.append(1000 * (time.perf_counter() - start))

        device = self.gpu.time(run, 1 + _RUNS, before)
        return statistics.median(device[1:]) / calls, statistics.median(host[1:]) / calls

    def _load(self, probe: DenseProbe | SparseProbe) -> None:
        if isinstance(probe, SparseProbe):
            probe.load(self.gpu, self.source)
            return
        self.gpu.repeat(self.source, probe.stored_input(), probe.case.input.bytes)
        if probe.case.spectra:
            self.gpu.upload(self.spectra, probe.case.type.encode(probe.spectra))

    def _judge(self, probe: DenseProbe | SparseProbe) -> Verdict:
        """Of dense rows, it looks at blocks from the first to the last."""
        if isinstance(probe, SparseProbe):
            return probe.judge(self.gpu, self.target)
        view = probe.case.output
        batch, row_bytes = probe.case.batch, view.row_elements * view.type.bytes
        count = min(batch, max(1, _BLOCK_ELEMENTS // view.row_elements))
        starts = np.unique(np.linspace(0, batch - count, _CHECKED_BLOCKS).astype(int)).tolist()
        blocks = [self.gpu.download(self.target + s * row_bytes, count * row_bytes) for s in starts]
        stored = np.concatenate(blocks).view(view.type.stored).reshape(-1, *view.shape[1:])
        return probe.judge(stored, np.add.outer(starts, np.arange(count)).ravel())

    def _workspace_of(self, size: int) -> int:
        if size > self._workspace_bytes:
            self._workspace_owner.close()
            self._workspace = self._workspace_owner.enter_context(self.gpu.allocate(size))
            self._workspace_bytes = size
        return self._workspace


def _close_enough(case: Case, verdict: Verdict) -> bool:
    """cuFFT computes 16-bit types in 16 bits, and its real inverse needs a Hermitian input."""
    if case.op.real_signal and case.inverse:
        return True
    return verdict.error is not None and verdict.error < _PEER_ERROR
