"""Runs libcubutterfly's cases without a fault, and notes which places in the code each one reaches.

A fault then meets only the cases that could notice it, which makes a campaign affordable.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from opwright.harness.butterfly import conformance
from opwright.harness.python import pipelines
from opwright.harness.python.conformance import NO_GPU
from opwright.harness.results import Outcome, Result, Subject, failures
from opwright.harness.runner import run_suites
from opwright.harness.suites import Job, Selection, SelectionError, Suite


class Watcher(Protocol):
    """Watches one job, inside its worker."""

    def start_case(self) -> None: ...

    def places(self) -> Iterable[str]:
        """Words that name the places reached so far."""


@dataclass(frozen=True)
class Visit:
    subject: Subject
    seconds: float
    places: frozenset[str]


def simulated_suites(selection: Selection) -> list[Suite]:
    """The selected transforms and pipelines that run the GPU's code."""
    jobs = pipelines.suites(selection)
    on_gpu = [suite for suite in jobs if suite.environment != NO_GPU]
    if selection.ops and on_gpu:
        return on_gpu  # a pipeline's cases are no text that a transform could parse
    return [*conformance.case_suites(selection), *on_gpu]


def survey(
    suites: Sequence[Suite],
    watcher: Callable[[], Watcher],
    environment: Mapping[str, str],
    workers: int,
) -> list[Visit]:
    watched = [
        replace(
            suite,
            jobs=[Job(job.subject, partial(_watch, job, watcher)) for job in suite.jobs],
            environment={**suite.environment, **environment},
            must_reach=(),
        )
        for suite in suites
    ]
    results = run_suites({"cubutterfly": watched}, Selection(), workers, fail_fast=True)
    for failure in failures(results):
        raise SelectionError(f"`{failure.repeat}` fails without a fault: {failure.detail}")
    return [
        Visit(result.subject, result.seconds, frozenset(result.detail.split()))
        for result in results
        if result.outcome is Outcome.SIMULATED
    ]


def _watch(job: Job, make_watcher: Callable[[], Watcher]) -> Iterator[Result | Subject]:
    watcher = make_watcher()
    for item in job.run():
        if isinstance(item, Subject):
            watcher.start_case()
        elif item.outcome is Outcome.SIMULATED:
            item = replace(item, detail=" ".join(watcher.places()))
        yield item
