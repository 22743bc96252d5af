"""The benchmark's tables: timings beside their targets."""

import math
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from functools import partial

from opwright import paths
from opwright.harness.butterfly.bench import field_jobs, workloads
from opwright.harness.butterfly.bench.contenders import (
    BASELINE,
    CUFFT,
    DEFAULT,
    PEERS,
    ROLES,
    TORCH,
    Setup,
    time_plan,
)
from opwright.harness.butterfly.bench.supervisor import time_cases
from opwright.harness.butterfly.bench.timing import Timing
from opwright.harness.butterfly.bench.workloads import Workload
from opwright.harness.butterfly.cuda import Gpu, find_gpu
from opwright.harness.butterfly.manifest import load_manifest
from opwright.harness.measurements import BenchOptions, Measurement, Mode
from opwright.harness.results import Outcome
from opwright.harness.workers import ONE_BLAS_THREAD, WorkerLostError, WorkerPool

_IN_PLACE_ALLOWANCE = 1.15
_NOISE = 1.03
_SWEEP_ALLOWANCE = 1.05
_SMALL_CALLS = 20
_COLD_PLAN_MS, _COLD_POWER_OF_TWO_PLAN_MS, _WARM_PLAN_MS = 5000, 2000, 10

Timings = Mapping[str, Timing]


def measure(options: BenchOptions) -> Iterator[Measurement]:
    manifest = load_manifest(paths.GENERATED)
    makers = {
        Mode.TARGETS: workloads.target_cases,
        Mode.LAYOUTS: workloads.layout_cases,
        Mode.FIELDS: workloads.field_cases,
        Mode.SMALL: workloads.small_cases,
        Mode.PLANS: workloads.plan_cases,
        Mode.SWEEP: workloads.sweep_cases,
    }
    work = {mode: list(dict.fromkeys(makers[mode](manifest, options))) for mode in options.modes}
    if not any(work.values()):
        return
    if not (gpu := find_gpu()):
        yield Measurement("libcubutterfly", "all", outcome=Outcome.SKIPPED, note="there is no GPU")
        return
    paths.library_path("cubutterfly")  # fails here, once, if it is not built
    deadline = time.monotonic() + (options.seconds or math.inf)
    for mode, cases in ((mode, cases) for mode, cases in work.items() if cases):
        bench = _Tables(gpu, _in_effect(mode, options), deadline)
        others = {Mode.SMALL: bench.small, Mode.PLANS: bench.plans, Mode.FIELDS: bench.fields}
        yield from others[mode](cases) if mode in others else bench.passes(mode, cases)


def _in_effect(mode: Mode, options: BenchOptions) -> BenchOptions:
    """Some modes describe their own cases, so their titles must not claim the caller's words."""
    if mode not in (Mode.LAYOUTS, Mode.SWEEP, Mode.FIELDS):
        return options
    only_inverses = options.inverse and mode is Mode.FIELDS
    return replace(options, inverse=only_inverses, in_place=False, settings="")


class _Tables:
    def __init__(self, gpu: Gpu, options: BenchOptions, deadline: float) -> None:
        self.gpu, self.options, self.deadline = gpu, options, deadline
        peers = PEERS if options.peers else ()
        self.setup = Setup(options.seed, options.threads, options.variants, peers, options.against)
        self.timeout_s = 600 if gpu.simulated else 30

    def passes(self, mode: Mode, work: Sequence[Workload]) -> Iterator[Measurement]:
        size = f" over {self.options.data_bytes / 2**20:g} MiB" if mode is Mode.TARGETS else ""
        setup = self._without_torch() if mode is Mode.TARGETS else self.setup
        for workload, timings in self._time(work, setup, ONE_BLAS_THREAD):
            passes = {name: timing.passes for name, timing in timings.items() if timing.passes}
            ours, listed = passes.get(DEFAULT), workload.target
            fastest_peer = min((passes[name] for name in PEERS if name in passes), default=None)
            target = limit = fastest_peer and _SWEEP_ALLOWANCE * fastest_peer
            if listed:
                allowance = _IN_PLACE_ALLOWANCE if workload.case.in_place else 1
                target = limit = listed.passes * allowance
                if CUFFT in passes and listed.cufft_passes and listed.cufft_passes <= 1:
                    limit = max(limit, _NOISE * passes[CUFFT])  # cuFFT is at the floor
            figures = {
                "passes": ours,
                "target": target,
                **{name: passes.get(name) for name in (CUFFT, TORCH, BASELINE)},
                "best other peer": listed.peer_passes
                if listed and listed.peer not in PEERS
                else None,
            }
            others = {
                "the faster peer": fastest_peer,
                "the baseline": passes.get(BASELINE),
                "the best variant": min(
                    (passes[n] for n in passes if n not in ROLES), default=None
                ),
            }
            ratios = {name: ours / other for name, other in others.items() if ours and other}
            met = ours <= limit if ours and limit else None
            row = self._row(f"{mode}, in passes{size}", workload, timings, figures, met)
            details = {**row.details, "peer": listed.peer if listed else ""}
            yield replace(row, details=details, ratios={} if self.gpu.simulated else ratios)

    def fields(self, work: Sequence[Workload]) -> Iterator[Measurement]:
        manifest = load_manifest(paths.GENERATED)
        if not self.options.peers:
            work = [replace(w, also=tuple(set(w.also) - set(field_jobs.RATIOS))) for w in work]
        timed = field_jobs.with_relatives(manifest, work)
        rows = zip((w.case for w in timed), self.passes(Mode.FIELDS, timed), strict=False)
        yield from field_jobs.assemble(manifest, work, rows)

    def small(self, work: Sequence[Workload]) -> Iterator[Measurement]:
        with _empty_kernel_cache() as environment:
            yield from self._plan_times([w for w in work if w.case.batch == 1], environment)
            setup = replace(self._without_torch(), calls=2 if self.gpu.simulated else _SMALL_CALLS)
            for workload, timings in self._time(work, setup, environment):
                ours, cufft = (_microseconds(timings.get(name)) for name in (DEFAULT, CUFFT))
                theirs = {f"cuFFT {key}": figure for key, figure in cufft.items()}
                figures = {"batch": workload.case.batch, **ours, **theirs}
                met = max(ours.values()) <= max(cufft.values()) if ours and cufft else None
                title = "small work, in microseconds a call"
                yield self._row(title, workload, timings, figures, met)

    def plans(self, work: Sequence[Workload]) -> Iterator[Measurement]:
        with _empty_kernel_cache() as environment:
            yield from self._plan_times(work, environment)

    def _without_torch(self) -> Setup:
        """On packed rows it only calls cuFFT."""
        return replace(self.setup, peers=tuple(p for p in self.setup.peers if p != TORCH))

    def _time(
        self, work: Sequence[Workload], setup: Setup, environment: Mapping[str, str]
    ) -> Iterator[tuple[Workload, Timings]]:
        cases = [workload.case for workload in work]
        results = time_cases(cases, setup, environment, self.timeout_s, self.deadline)
        for index, timings in enumerate(results):
            yield work[index], timings

    def _plan_times(
        self, work: Sequence[Workload], environment: Mapping[str, str]
    ) -> Iterator[Measurement]:
        """Cold plans are made side by side; warm ones one by one, in a new process."""
        times: list[list[float | str]] = []
        for workers in (max(1, self.options.threads // 2), 1):
            with closing(WorkerPool(workers, environment, self.timeout_s)) as pool:
                made = pool.map(partial(time_plan, workload.case) for workload in work)
            times.append([str(t) if isinstance(t, WorkerLostError) else t[0] for t in made])
        for workload, cold, warm in zip(work, *times, strict=True):
            title = "making a plan, in milliseconds"
            if isinstance(cold, str) or isinstance(warm, str):
                failed = Timing(DEFAULT, fault=cold if isinstance(cold, str) else str(warm))
                yield self._row(title, workload, {DEFAULT: failed}, {}, None)
                continue
            limit = _COLD_POWER_OF_TWO_PLAN_MS if workload.case.powers_of_two else _COLD_PLAN_MS
            figures = {"cold": cold, "cold limit": limit, "warm": warm, "warm limit": _WARM_PLAN_MS}
            yield self._row(title, workload, {}, figures, cold < limit and warm < _WARM_PLAN_MS)

    def _row(
        self,
        title: str,
        workload: Workload,
        timings: Timings,
        figures: Mapping[str, float | None],
        target_met: bool | None,
    ) -> Measurement:
        case = workload.case
        failed = any(timing.fault for name, timing in timings.items() if name not in PEERS)
        ran = Outcome.SIMULATED if self.gpu.simulated else Outcome.EXECUTED
        options = self.options
        flags = ("inverse" * options.inverse, "in place" * options.in_place, options.settings)
        details = {
            "case": str(case),
            "device": self.gpu.profile(),
            "timings": {name: asdict(t) | {"passes": t.passes} for name, t in timings.items()},
        }
        return Measurement(
            ", ".join(filter(None, (f"libcubutterfly on {self.gpu.name}: {title}", *flags))),
            case.op.key,
            case.type.dtype,
            workload.name,
            Outcome.FAILED if failed else ran,
            figures,
            None if self.gpu.simulated else target_met,
            _note(timings, in_passes="passes" in figures),
            details,
        )


@contextmanager
def _empty_kernel_cache() -> Iterator[Mapping[str, str]]:
    with tempfile.TemporaryDirectory() as empty:
        yield {**ONE_BLAS_THREAD, "CUBUTTERFLY_KERNEL_CACHE": empty}


def _microseconds(timing: Timing | None) -> dict[str, float]:
    if not timing or timing.fault:
        return {}
    return {"device": 1000 * timing.milliseconds, "host": 1000 * timing.host_milliseconds}


def _note(timings: Timings, in_passes: bool) -> str:
    """The default plan's name, the variants from fastest to slowest, then whatever failed."""
    parts = [timings[DEFAULT].algorithm] if DEFAULT in timings else []
    variants = [t for name, t in timings.items() if name not in ROLES and not t.fault]
    for timing in sorted(variants, key=lambda timing: timing.milliseconds):
        figure = timing.passes if in_passes else 1000 * timing.milliseconds
        parts.append(f"{timing.contender} {figure:.2f}")
    parts += [f"{name}: {t.fault.splitlines()[0]:.200}" for name, t in timings.items() if t.fault]
    return " | ".join(filter(None, parts))
