"""Runs the default conformance cases against each fault until one of them fails."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Protocol

import tomli

from opwright.generator import files
from opwright.harness.mutants.faults import Fault
from opwright.harness.results import FORMAT_VERSION, Result, Subject, failures
from opwright.harness.runner import run_suites
from opwright.harness.suites import Selection, SelectionError, Suite
from opwright.harness.workers import HUNG

RECORD = Path(__file__).with_name("caught.json")
HARMLESS = Path(__file__).with_name("harmless.toml")

_HANG_S = 180
_COMPILER_REFUSAL = "NVRTC failed"


class Target(Protocol):
    """Source text in which faults can be planted."""

    name: str
    library: str
    compiles_late: bool
    """Its text is compiled as a case runs, so a compiler's refusal there is no catch."""

    def faults(self, seed: int) -> Iterable[Fault]:
        """In an order whose every beginning is a fair sample."""

    def prepare(self, faults: Sequence[Fault]) -> Set[Fault]:
        """Called once, with every fault that may be planted. Gives those that do not compile."""

    def plant(self, fault: Fault | None) -> Mapping[str, str]:
        """The environment in which the library has this fault, or none."""

    def suites(self, subject: Subject) -> Sequence[Suite]:
        """The suites that run one check."""

    def suspects(self, fault: Fault) -> Sequence[Subject]:
        """The checks that could notice it."""

    def reaches(self, subject: Subject, fault: Fault) -> bool:
        """Whether a recorded check still exercises the fault's line."""


class Fate(StrEnum):
    CAUGHT = "caught"
    HARMLESS = "harmless"
    """It survived, and harmless.toml says why it changes no behaviour."""
    SURVIVED = "survived"
    STILLBORN = "did not compile"


@dataclass(frozen=True)
class Trial:
    fault: Fault
    fate: Fate
    catcher: Subject | None = None
    """The check that failed."""
    detail: str = ""


def run_campaign(
    target: Target, count: int, seed: int, recorded: bool, workers: int
) -> Iterator[Trial]:
    """Tries `count` faults; if `recorded`, only those whose recorded check still reaches them."""
    catchers = {key: Subject(*names) for key, names in _read_record().items()}
    faults = target.faults(seed)
    if recorded:
        faults = (f for f in faults if f.key in catchers and target.reaches(catchers[f.key], f))
    chosen = list(itertools.islice(faults, count))
    stillborn = target.prepare(chosen)
    excuses = tomli.loads(HARMLESS.read_text(encoding="utf-8"))["harmless"]
    reasons = {key: excuse["reason"] for excuse in excuses for key in excuse["faults"]}

    def attempt(fault: Fault) -> Trial:
        if fault in stillborn:
            return Trial(fault, Fate.STILLBORN)
        environment = target.plant(fault)
        known = [catchers[fault.key]] if fault.key in catchers else []
        failure = _first_failure(target, known, environment)
        if failure and _first_failure(target, [failure.subject], target.plant(None)):
            failure = None  # the record is out of date: it may name a variant that is gone
        failure = failure or _search(target, fault, environment)
        if not failure:
            fate = Fate.HARMLESS if fault.key in reasons else Fate.SURVIVED
            return Trial(fault, fate, detail=reasons.get(fault.key, ""))
        if target.compiles_late and _COMPILER_REFUSAL in failure.detail:
            return Trial(fault, Fate.STILLBORN)
        return Trial(fault, Fate.CAUGHT, failure.subject, failure.detail)

    with ThreadPoolExecutor(workers) as pool:
        yield from pool.map(attempt, chosen)


def update_record(trials: Iterable[Trial], plantable: Set[str]) -> None:
    """Keeps the case that caught each fault, for as long as the fault can be planted.

    A fault that hangs is left out, since it would make the quick sample slow.
    """
    quick = (t for t in trials if HUNG not in t.detail)
    caught = _read_record() | {t.fault.key: astuple(t.catcher) for t in quick if t.catcher}
    alive = sorted(plantable & set(caught))
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(caught[key])}" for key in alive)
    files.write(RECORD, f'{{"version": {FORMAT_VERSION}, "caught": {{\n{lines}\n}}}}\n')


def _read_record() -> dict[str, Sequence[str]]:
    return dict(json.loads(RECORD.read_bytes())["caught"])


def _search(target: Target, fault: Fault, environment: Mapping[str, str]) -> Result | None:
    failure = _first_failure(target, target.suspects(fault), environment)
    if failure and (clean := _first_failure(target, [failure.subject], target.plant(None))):
        raise SelectionError(f"`{clean.repeat}` fails without a fault: {clean.detail}")
    return failure


def _first_failure(
    target: Target, subjects: Sequence[Subject], environment: Mapping[str, str]
) -> Result | None:
    suites = [
        replace(suite, environment={**suite.environment, **environment}, timeout_s=_HANG_S)
        for subject in subjects
        for suite in target.suites(subject)
    ]
    results = run_suites({target.library: suites}, Selection(), workers=1, fail_fast=True)
    return next(iter(failures(results)), None)
