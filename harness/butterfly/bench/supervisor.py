"""Keeps the timing going: a plan that faults or hangs costs its own figure and no other.

Cases are taken a few dozen at a time. Many processes compile their kernels, since NVRTC compiles
one at a time in each. Then they rest while one process times.
"""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from opwright.harness.butterfly.bench import contenders, pytorch, timing
from opwright.harness.butterfly.bench.contenders import DEFAULT, PEERS, TORCH, Setup
from opwright.harness.butterfly.bench.timing import Probe, Started, Timing
from opwright.harness.butterfly.case import Case
from opwright.harness.workers import Worker, WorkerLostError, WorkerPool

_LOSSES_BEFORE_BAN = 3
_CASES_A_PROCESS = 4
_START_UP_S = 120


@dataclass
class _Contest:
    """A case, its contenders, and the timings so far."""

    case: Case
    names: list[str]
    timings: dict[str, Timing]


def time_cases(
    cases: Sequence[Case],
    setup: Setup,
    environment: Mapping[str, str],
    timeout_s: float,
    deadline: float,
) -> Iterator[dict[str, Timing]]:
    """For each case in turn, the timing of each contender, until `time.monotonic()` is late."""
    with (
        closing(WorkerPool(setup.threads, environment, 2 * timeout_s)) as pool,
        closing(_Timer(setup, environment, timeout_s, any(map(pytorch.computes, cases)))) as timer,
    ):
        # Each lot waits for its slowest compile, so only a deadline is worth a small first one.
        done, count = 0, setup.threads * (1 if deadline < math.inf else _CASES_A_PROCESS)
        while done < len(cases) and (start := time.monotonic()) < deadline:
            contests = _prepare(pool, cases[done : done + count], setup)
            probes = _probes(pool, contests, setup.seed, timer.has_torch())
            for contest, probe in zip(contests, probes, strict=True):
                yield timer.time(contest, probe)
            done, now = done + count, time.monotonic()
            affordable = count * (deadline - now) / (now - start)
            if (count := int(min(_CASES_A_PROCESS * setup.threads, affordable))) < 1:
                return


def _prepare(pool: WorkerPool, cases: Sequence[Case], setup: Setup) -> list[_Contest]:
    contests = []
    listed = pool.map(partial(contenders.names_for, case, setup) for case in cases)
    for case, names in zip(cases, listed, strict=True):
        contests.append(_Contest(case, names if isinstance(names, list) else [DEFAULT], {}))
    # The first variant is usually the default plan, so it comes last and finds its kernels.
    jobs = [(contest, name) for contest in contests for name in contest.names]
    jobs.sort(key=lambda job: job[1] not in contenders.ROLES and _is_first_variant(*job))
    faults = pool.map(partial(contenders.warm_up, name, c.case, setup) for c, name in jobs)
    for (contest, name), fault in zip(jobs, faults, strict=True):
        if fault:
            cause = fault[0] if isinstance(fault, list) else str(fault)
            contest.timings[name] = Timing(name, fault=cause)
    return contests


def _is_first_variant(contest: _Contest, name: str) -> bool:
    return name == next(each for each in contest.names if each not in contenders.ROLES)


def _probes(
    pool: WorkerPool, contests: Sequence[_Contest], seed: int, has_torch: bool
) -> list[Probe | WorkerLostError]:
    cases = [contest.case for contest in contests]
    own = [case for case in cases if not (has_torch and pytorch.computes(case))]
    made = pool.map(partial(contenders.make_probe, case, seed) for case in own)
    probes = {c: p[0] if isinstance(p, list) else p for c, p in zip(own, made, strict=True)}
    return [probes.get(case) or pytorch.TorchProbe(case, seed) for case in cases]


class _Timer:
    """The process that times. It starts while the first kernels compile."""

    def __init__(
        self, setup: Setup, environment: Mapping[str, str], timeout_s: float, wants_torch: bool
    ) -> None:
        self._setup, self._environment, self._timeout_s = setup, environment, timeout_s
        self._wants_torch, self._losses = wants_torch, Counter[Started]()
        self._starter = ThreadPoolExecutor(1)
        self._start()

    def has_torch(self) -> bool:
        return not self._started.exception() and self._started.result() == [True]

    def time(self, contest: _Contest, probe: Probe | WorkerLostError) -> dict[str, Timing]:
        timings = contest.timings
        names = [name for name in contest.names if name != TORCH or self.has_torch()]
        if isinstance(probe, WorkerLostError):
            return {DEFAULT: Timing(DEFAULT, fault=f"there is no reference: {probe}")}
        while pending := [name for name in names if name not in timings]:
            banned = {plan for plan, count in self._losses.items() if count >= _LOSSES_BEFORE_BAN}
            serve = partial(timing.serve, probe, pending, self._setup, banned)
            running: Started | None = None
            try:
                self._started.result()
                for message in self._worker.stream(serve, self._timeout_s):
                    if isinstance(message, Started):
                        running = message
                    else:
                        timings[message.contender], running = message, None
            except WorkerLostError as error:
                algorithm = running.algorithm if running else ""
                for name in [running.contender] if running else pending:
                    timings.setdefault(name, Timing(name, algorithm, str(error)))
                if running and running.contender not in PEERS:
                    self._losses[running] += 1
                self._worker.close()
                self._start()
        return {name: timings[name] for name in names}

    def close(self) -> None:
        self._starter.shutdown()
        self._worker.close()

    def _start(self) -> None:
        self._worker = Worker(self._environment)
        job = partial(timing.start_up, self._wants_torch)
        self._started = self._starter.submit(list, self._worker.stream(job, _START_UP_S))
