"""The benchmark's tables: timings beside their targets."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from functools import partial

from opwright import paths
from opwright.harness.butterfly.bench import workloads
from opwright.harness.butterfly.bench.supervisor import time_cases
from opwright.harness.butterfly.bench.timing import CUFFT, DEFAULT, Method, Timing, time_plan
from opwright.harness.butterfly.case import Case, format_shape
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
    bench = _Tables(gpu, options)
    others = {Mode.SMALL: bench.small, Mode.PLANS: bench.plans}
    for mode, cases in work.items():
        yield from others[mode](cases) if mode in others else bench.passes(mode, cases)


class _Tables:
    def __init__(self, gpu: Gpu, options: BenchOptions) -> None:
        self.gpu, self.options = gpu, options
        self.method = Method(options.seed, options.threads, options.variants)
        self.timeout_s = 600 if gpu.simulated else 30
        self.targets = workloads.read_targets()

    def passes(self, mode: Mode, cases: Sequence[Case]) -> Iterator[Measurement]:
        title = f"{mode}, in passes over {self.options.data_bytes / 2**20:g} MiB"
        results = time_cases(cases, self.method, ONE_BLAS_THREAD, self.timeout_s)
        for timings, case in zip(results, cases, strict=True):
            ours = timings[DEFAULT].passes
            cufft = timings[CUFFT].passes if CUFFT in timings else None
            listed = self.targets.get((case.op.key, case.type.dtype, case.shape))
            if mode is Mode.SWEEP or self.options.settings:
                listed = None
            target = limit = cufft and _SWEEP_ALLOWANCE * cufft
            if listed:
                target = limit = listed.passes * (_IN_PLACE_ALLOWANCE if case.in_place else 1)
                if cufft and listed.cufft_passes and listed.cufft_passes <= 1:
                    limit = max(limit, _NOISE * cufft)  # cuFFT is at the floor
            peer = listed.peer_passes if listed and listed.peer != CUFFT else None
            figures = {"passes": ours, "target": target, CUFFT: cufft, "best other peer": peer}
            met = round(ours, 2) <= round(limit, 2) if ours and limit else None
            row = self._row(title, case, timings, figures, met)
            yield replace(row, details={**row.details, "peer": listed.peer if listed else ""})

    def small(self, cases: Sequence[Case]) -> Iterator[Measurement]:
        with _empty_kernel_cache() as environment:
            yield from self._plan_times([case for case in cases if case.batch == 1], environment)
            method = replace(self.method, calls=2 if self.gpu.simulated else _SMALL_CALLS)
            results = time_cases(cases, method, environment, self.timeout_s)
            for timings, case in zip(results, cases, strict=True):
                ours, cufft = (_microseconds(timings.get(name)) for name in (DEFAULT, CUFFT))
                figures = {"batch": case.batch, **ours, **{f"cuFFT {k}": cufft[k] for k in cufft}}
                met = max(ours.values()) <= max(cufft.values()) if ours and cufft else None
                yield self._row("small work, in microseconds a call", case, timings, figures, met)

    def plans(self, cases: Sequence[Case]) -> Iterator[Measurement]:
        with _empty_kernel_cache() as environment:
            yield from self._plan_times(cases, environment)

    def _plan_times(
        self, cases: Sequence[Case], environment: Mapping[str, str]
    ) -> Iterator[Measurement]:
        """Cold plans are made side by side; warm ones one by one, in a new process."""
        times: list[list[float | str]] = []
        for workers in (max(1, self.options.threads // 2), 1):
            with closing(WorkerPool(workers, environment, self.timeout_s)) as pool:
                made = pool.map(partial(time_plan, case) for case in cases)
            times.append([str(t) if isinstance(t, WorkerLostError) else t[0] for t in made])
        for case, cold, warm in zip(cases, *times, strict=True):
            title = "making a plan, in milliseconds"
            if isinstance(cold, str) or isinstance(warm, str):
                failed = Timing(DEFAULT, fault=cold if isinstance(cold, str) else str(warm))
                yield self._row(title, case, {DEFAULT: failed}, {}, None)
                continue
            limit = _COLD_POWER_OF_TWO_PLAN_MS if case.powers_of_two else _COLD_PLAN_MS
            figures = {"cold": cold, "cold limit": limit, "warm": warm, "warm limit": _WARM_PLAN_MS}
            yield self._row(title, case, {}, figures, cold < limit and warm < _WARM_PLAN_MS)

    def _row(
        self,
        title: str,
        case: Case,
        timings: Timings,
        figures: Mapping[str, float | None],
        target_met: bool | None,
    ) -> Measurement:
        failed = any(timing.fault for name, timing in timings.items() if name != CUFFT)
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
            format_shape(case.shape),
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
    variants = [t for name, t in timings.items() if name not in (DEFAULT, CUFFT) and not t.fault]
    for timing in sorted(variants, key=lambda timing: timing.milliseconds):
        figure = timing.passes if in_passes else 1000 * timing.milliseconds
        parts.append(f"{timing.contender} {figure:.2f}")
    parts += [f"{name}: {t.fault.splitlines()[0]:.200}" for name, t in timings.items() if t.fault]
    return " | ".join(filter(None, parts))
