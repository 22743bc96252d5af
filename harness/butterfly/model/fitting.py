"""Least squares on the logarithms of times and of weights."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import least_squares

from opwright import paths
from opwright.harness.butterfly.bench import workloads
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.elements import Array
from opwright.harness.butterfly.manifest import load_manifest
from opwright.harness.butterfly.model.contests import Contest, Estimator
from opwright.harness.butterfly.model.probe import Probe
from opwright.harness.measurements import BenchOptions

ALLOWANCE = 1.1

_NOISE = 0.05  # errors past this count less than their squares, since some timings are glitches
_DRIFT = 0.6  # how far a weight moves on the evidence of one timing
_LEVEL = 0.3  # an error that all of a workload's designs share changes no choice
_REGRET, _DOUBT = 1, 0.03  # the price of a slow choice, among estimates about this close
_LISTED = 8  # and how much more on the benchmark's rows, which stand for what users run most
_LOYALTIES = (40, 100, 250, 640, 640)  # how hard a design holds its lead: harder while one loses it
_LEAD = 0.004  # and how much of it
_MOST_CHANGE = np.log(30)
_STEP, _MOST_STEPS = 0.003, 25
_FOLDS = 4


@dataclass(frozen=True)
class Regret:
    """The time of the model's choice over that of the fastest."""

    ratio: float
    description: str


@cache
def listed_cases() -> set[Case]:
    manifest, options = load_manifest(paths.GENERATED), BenchOptions()
    tables = (workloads.layout_cases, workloads.field_cases)
    return {row.case for table in tables for row in table(manifest, options)}


class _Leads:
    """Contests whose first route is to stay ahead: as far as it is, or in `strays` by a margin."""

    def __init__(self, probe: Probe, winners: Sequence[Contest], strays: Sequence[Contest]) -> None:
        self._estimate = estimate = Estimator(probe, [*winners, *strays])
        self._leaders = estimate.starts[estimate.owners]
        self._least = np.minimum(self._at(probe.shipped), _LEAD)
        self._least[estimate.starts[len(winners) :] + 1] = _LEAD

    def lost(self, values: Array) -> Array:
        shortfalls: Array = np.maximum(0, self._least - self._at(values))
        return shortfalls

    def _at(self, values: Array) -> Array:
        times = np.log(self._estimate(values, of_call=True))
        differences: Array = times - times[self._leaders]
        return differences


def fit(
    probe: Probe,
    contests: Sequence[Contest],
    winners: Sequence[Contest] = (),
    find_strays: Callable[[Array], Iterable[Contest]] = lambda _: (),
) -> Array:
    """Each weight moves from its shipped value only on evidence, and `winners` keep their lead.

    `find_strays` pairs each choice that some weights should not make with one that they should.
    """
    estimate = Estimator(probe, contests)
    owners = estimate.owners
    measured = np.log(np.concatenate([contest.microseconds for contest in contests]))
    # A design that is far behind need only be seen to be.
    behind = measured - np.minimum.reduceat(measured, estimate.starts)[owners]
    nearness = np.exp(-behind)
    prices = [_REGRET * (_LISTED if c.case in listed_cases() else 1) for c in contests]

    def residuals(changes: Array, loyalty: float, leads: _Leads) -> Array:
        values = probe.shipped * np.exp(changes)
        times = np.log(estimate(values))
        errors = times - measured
        odds = np.exp((np.minimum.reduceat(times, estimate.starts)[owners] - times) / _DOUBT)
        regret = np.bincount(owners, odds * behind) / np.bincount(owners, odds)
        shared = (np.bincount(owners, errors * nearness) / np.bincount(owners, nearness))[owners]
        softened = _NOISE * np.arcsinh((errors - (1 - _LEVEL) * shared) / _NOISE)
        lost = loyalty * leads.lost(values)
        return np.concatenate(
            [softened * np.sqrt(nearness), prices * regret, lost, changes * _NOISE / _DRIFT]
        )

    def slopes(changes: Array, loyalty: float, leads: _Leads) -> Array:
        """Over a step that is long enough to see past the kinks."""
        here = residuals(changes, loyalty, leads)
        steps = _STEP * np.eye(len(changes))
        moved = [residuals(changes + step, loyalty, leads) for step in steps]
        return np.stack([(there - here) / _STEP for there in moved], axis=1)

    changes, bounds = np.zeros(len(probe.names)), (-_MOST_CHANGE, _MOST_CHANGE)
    strays: list[Contest] = []
    for loyalty in _LOYALTIES:
        held = (loyalty, _Leads(probe, winners, strays))
        changes = least_squares(
            residuals, changes, slopes, bounds, ftol=1e-3, max_nfev=_MOST_STEPS, args=held
        ).x
        fitted: Array = probe.shipped * np.exp(changes)
        strays += (found := list(find_strays(fitted)))
        if not (found or any(choices(probe, winners, fitted))):
            break
    return fitted


def choices(probe: Probe, contests: Sequence[Contest], values: Array) -> list[int]:
    """Which route of each contest the model takes."""
    estimate = Estimator(probe, contests)
    parts = np.split(estimate(values, of_call=True), estimate.starts[1:]) if contests else []
    return [int(part.argmin()) for part in parts]


def regrets(probe: Probe, contests: Sequence[Contest], values: Array) -> Iterator[Regret]:
    """For each workload that has a choice."""
    for contest, chosen in zip(contests, choices(probe, contests, values), strict=True):
        times, routes = contest.microseconds, contest.routes
        if len(times) > 1:
            fastest = int(np.argmin(times))
            ratio = times[chosen] / times[fastest]
            yield Regret(
                ratio,
                f"{contest.case.op.key} {contest.case}: {routes[chosen].algorithm} takes "
                f"{ratio:.2f} times as long as {routes[fastest].algorithm}",
            )


def unseen_regrets(
    probe: Probe, contests: Sequence[Contest], winners: Sequence[Contest] = ()
) -> Iterator[Regret]:
    """The same, with each workload judged by a fit to other shapes alone."""
    folds = [zlib.crc32(repr(contest.case.shape).encode()) % _FOLDS for contest in contests]
    for fold in sorted(set(folds)):
        seen = [c for c, own in zip(contests, folds, strict=True) if own != fold]
        unseen = [c for c, own in zip(contests, folds, strict=True) if own == fold]
        yield from regrets(probe, unseen, fit(probe, seen, winners) if seen else probe.shipped)
