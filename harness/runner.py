"""Runs suites on a pool of workers."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from opwright.harness.results import Outcome, Result, Subject, failures
from opwright.harness.suites import Job, Selection, Suite
from opwright.harness.workers import ONE_BLAS_THREAD, Worker, WorkerLostError

# With slack in glibc's heap, NumPy's temporaries stop paying for fresh pages.
_TUNING = {**ONE_BLAS_THREAD, "MALLOC_TOP_PAD_": str(64 << 20)}

_Key = frozenset[tuple[str, str]]


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def run_suites(
    suites: Mapping[str, Sequence[Suite]],
    selection: Selection,
    workers: int,
    on_job_done: Callable[[Sequence[Result]], None] = lambda _: None,
    fail_fast: bool = False,
) -> list[Result]:
    """Runs each library's suites, and returns the results in the order of their jobs."""
    listed = [(library, suite) for library, members in suites.items() for suite in members]
    tasks = [(library, suite, job) for library, suite in listed for job in suite.jobs]
    pending = _Queues([suite for _, suite, _ in tasks])
    finished: dict[int, list[Result]] = {}
    lock = threading.Lock()

    def stamp(result: Result, library: str, suite: Suite, seconds: float = 0.0) -> Result:
        failed = result.outcome is Outcome.FAILED
        repeat = selection.command(library, suite.backend, result.subject) if failed else ""
        return replace(
            result, library=library, backend=suite.backend, seconds=seconds, repeat=repeat
        )

    def take(slot: _Slot) -> int | None:
        with lock:
            return pending.take(slot.environment)

    def drain() -> None:
        slot = _Slot()
        try:
            while (index := take(slot)) is not None:
                library, suite, job = tasks[index]
                results = [stamp(r, library, suite, s) for r, s in slot.run(suite, job)]
                with lock:
                    finished[index] = results
                    on_job_done(results)
                    if fail_fast and failures(results):
                        pending.clear()
        finally:
            slot.vacate()

    with ThreadPoolExecutor(workers) as pool:
        try:
            for thread in [pool.submit(drain) for _ in range(workers)]:
                thread.result()
        finally:
            with lock:
                pending.clear()
    results = [result for index in sorted(finished) for result in finished[index]]
    if len(finished) == len(tasks):
        for library, suite in listed:
            results += [stamp(r, library, suite) for r in _unreached(library, suite, results)]
    return results


class _Queues:
    """The jobs that wait, by the environment that they need.

    A worker takes about a second to start, so each keeps to its environment while that has jobs.
    It then takes one that no worker has, and only after that joins another.
    """

    def __init__(self, suite_of_job: Sequence[Suite]) -> None:
        self._queues: dict[_Key, deque[int]] = {}
        for index, suite in sorted(
            enumerate(suite_of_job), key=lambda job: not job[1].has_long_jobs
        ):
            self._queues.setdefault(frozenset(suite.environment.items()), deque()).append(index)
        self._begun: set[_Key] = set()

    def take(self, environment: Mapping[str, str] | None) -> int | None:
        """The number of the next job, for a worker with that environment."""
        own = None if environment is None else frozenset(environment.items())
        waiting = [key for key, queue in self._queues.items() if queue]
        if not waiting:
            return None
        key = min(waiting, key=lambda key: (key != own, key in self._begun))
        self._begun.add(key)
        return self._queues[key].popleft()

    def clear(self) -> None:
        self._queues.clear()


class _Slot:
    """One place in the pool. It replaces its worker whenever the next job needs another."""

    def __init__(self) -> None:
        self._worker: Worker | None = None
        self.environment: Mapping[str, str] | None = None

    def run(self, suite: Suite, job: Job) -> Iterator[tuple[Result, float]]:
        worker = self._worker
        usable = worker and worker.alive and worker.jobs_done < (suite.jobs_per_worker or math.inf)
        if not (worker and usable and self.environment == suite.environment):
            self.vacate()
            worker = self._worker = Worker({**_TUNING, **suite.environment})
            self.environment = suite.environment
        start = time.monotonic()
        subject = job.subject
        try:
            for item in worker.stream(job.run, suite.timeout_s):
                if isinstance(item, Subject):
                    subject = item
                else:
                    yield item, round(time.monotonic() - start, 4)
                    start = time.monotonic()
        except WorkerLostError as error:
            yield Result(subject, Outcome.FAILED, str(error)), round(time.monotonic() - start, 4)

    def vacate(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None


def _unreached(library: str, suite: Suite, results: Sequence[Result]) -> list[Result]:
    ran = [
        result.subject
        for result in results
        if (result.library, result.backend) == (library, suite.backend)
        and result.outcome is not Outcome.SKIPPED
    ]
    reached = {(op, subject.variant) for subject in ran for op in (subject.op, "")}
    return [
        Result(subject, Outcome.FAILED, "no case reached it")
        for subject in suite.must_reach
        if (subject.op, subject.variant) not in reached
    ]
