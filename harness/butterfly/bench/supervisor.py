"""Keeps the timing going: a plan that faults or hangs costs its own figure and no other."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from opwright.harness.butterfly.bench import timing
from opwright.harness.butterfly.bench.timing import DEFAULT, Method, Started, Timing
from opwright.harness.butterfly.case import Case
from opwright.harness.workers import Worker, WorkerLostError, WorkerPool

_LOSSES_BEFORE_BAN = 3
_MOST_FRUITLESS_STARTS = 8


def time_cases(
    cases: Sequence[Case], method: Method, environment: Mapping[str, str], timeout_s: float
) -> Iterator[dict[str, Timing]]:
    """For each case in turn, the timing of each contender."""
    _compile_kernels(cases, method, environment, timeout_s)
    pending = deque(cases)
    timings: dict[str, Timing] = {}  # of the first pending case
    losses: Counter[Started] = Counter()
    ahead, fruitless_starts, cause = len(cases), 0, ""
    while pending and fruitless_starts < _MOST_FRUITLESS_STARTS:
        work = [(case, set(() if index else timings)) for index, case in enumerate(pending)]
        banned = {plan for plan, count in losses.items() if count >= _LOSSES_BEFORE_BAN}
        serve = partial(timing.serve, work, method, ahead, banned)
        running: Started | None = None
        fruitless_starts += 1
        try:
            with closing(Worker(environment)) as worker:
                for message in worker.stream(serve, timeout_s):
                    if isinstance(message, Started):
                        running, fruitless_starts = message, 0
                    elif isinstance(message, Timing):
                        timings[message.contender], running = message, None
                    elif message == timing.CASE_DONE:
                        pending.popleft()
                        yield timings
                        timings = {}
        except WorkerLostError as error:
            cause = str(error)
            if running:
                timings[running.contender] = Timing(running.contender, running.algorithm, cause)
                losses[running] += 1
            elif ahead > 1:
                ahead = 1  # it was lost while making plans, so find out whose
                continue
            elif pending:
                pending.popleft()
                yield {DEFAULT: Timing(DEFAULT, fault=cause)} | timings
                timings = {}
            ahead = method.threads  # little work is thrown away if it is lost again
    for _ in pending:
        yield {DEFAULT: Timing(DEFAULT, fault=cause)}


def _compile_kernels(
    cases: Sequence[Case], method: Method, environment: Mapping[str, str], timeout_s: float
) -> None:
    """Fills the kernel cache from many processes: in each, NVRTC compiles one kernel at a time.

    A plan that fails here fails again when it is timed, and is reported then.
    """
    with closing(WorkerPool(method.threads, environment, timeout_s)) as pool:
        listed = pool.map(partial(timing.variants_to_time, c, method.variants) for c in cases)
        # The first variant is usually the default plan, so it comes last and finds its kernels.
        forced = [
            replace(case, variant=names[rank])
            for rank in reversed(range(method.variants))
            for case, names in zip(cases, listed, strict=True)
            if isinstance(names, list) and rank < len(names)
        ]
        pool.map(partial(timing.time_plan, case) for case in (*cases, *forced))
