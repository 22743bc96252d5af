"""Timings, matched to the planner's designs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opwright import paths
from opwright.generator.butterfly.devices import GpuProfile
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.elements import Array
from opwright.harness.butterfly.features import find_primes
from opwright.harness.butterfly.manifest import load_manifest, stages_of
from opwright.harness.butterfly.model.probe import Probe
from opwright.harness.butterfly.model.records import Plan, Timings

_RIVALS = 6


@dataclass(frozen=True)
class Route:
    algorithm: str
    designs: tuple[int, ...]
    """Each stage's number in the probe."""
    repeats: float = 1


@dataclass(frozen=True)
class Contest:
    """Several ways to run one workload."""

    case: Case
    routes: tuple[Route, ...]
    microseconds: tuple[float, ...] = ()


class Estimator:
    """The model's times for all the routes of some contests, one contest after another."""

    def __init__(self, probe: Probe, contests: Sequence[Contest]) -> None:
        routes = [route for contest in contests for route in contest.routes]
        stages = np.array([design for route in routes for design in route.designs], int)
        self._probe, self._repeats = probe, np.array([route.repeats for route in routes])
        self._designs, self._stages = np.unique(stages, return_inverse=True)
        self._routes = np.repeat(np.arange(len(routes)), [len(route.designs) for route in routes])
        self.owners = np.repeat(np.arange(len(contests)), [len(c.routes) for c in contests])
        self.starts = np.searchsorted(self.owners, np.arange(len(contests)))

    def __call__(self, values: Array, of_call: bool = False) -> Array:
        times = self._probe.microseconds(self._designs, values, of_call)[self._stages]
        totals: Array = np.bincount(self._routes, times, len(self._repeats)) * self._repeats
        return totals


def match_designs(timings: Timings, probe: Probe) -> tuple[list[Contest], int]:
    """The contests, and the count of timings whose designs the planner no longer has."""
    contests, stale = [], 0
    for case, times in timings.items():
        repeats, kept = probe.describe(case), dict[str, int]()
        found = [
            (route, times[plan]) for plan in times if (route := _route(probe, plan, repeats, kept))
        ]
        stale += len(times) - len(found)
        if found:
            contests.append(Contest(case, *zip(*found, strict=True)))
    return contests, stale


def winning_designs(profile: GpuProfile, probe: Probe) -> Iterator[Contest]:
    """For each winner whose variant has a choice: the design that it has now, then its rivals."""
    manifest = load_manifest(paths.GENERATED)
    types = {element.name: element for element in manifest.types}
    for winner in profile.winners:
        op, moduli = manifest.op(winner.operator), (winner.modulus,) if winner.modulus else ()
        case = Case(op, "", types[winner.storage], winner.shape, winner.batch, moduli=moduli)
        case = replace(case, inverse=winner.inverse, in_place=winner.in_place)
        if op.ring == "modular" and not moduli:
            case = replace(case, moduli=find_primes(case, 0))
        (sketches,) = probe.stages(winner.variant) if probe.describe(case) else [[]]
        distinct = {sketch.mark: sketch for sketch in reversed(sketches)}
        marks = list(dict.fromkeys(sketch.mark for sketch in sketches))[: 1 + _RIVALS]
        if len(marks) > 1:
            yield Contest(case, tuple(Route(winner.variant, (distinct[m].keep(),)) for m in marks))


def untimed_choices(
    probe: Probe, contests: Sequence[Contest], timings: Timings, values: Array
) -> Iterator[Contest]:
    """Where these weights choose a design that has no time: the fastest that has, and then it."""
    for contest in contests:
        repeats, algorithm = probe.describe(contest.case, values), probe.choice()
        plan = Plan(algorithm, tuple(sketches[0].mark for sketches in probe.stages(algorithm)))
        is_timed = any(timed.marks == plan.marks for timed in timings[contest.case])
        if not is_timed and (route := _route(probe, plan, repeats, {})):
            yield Contest(contest.case, (contest.routes[np.argmin(contest.microseconds)], route))


def _route(probe: Probe, plan: Plan, repeats: float, kept: dict[str, int]) -> Route | None:
    """Routes share the designs in `kept`, which makes the fit faster."""
    designs, first = [], 0
    stages = zip(stages_of(plan.algorithm), probe.stages(plan.algorithm), plan.marks, strict=True)
    for (variant, axes), sketches, mark in stages if repeats else ():
        if not (sketch := next((each for each in sketches if each.mark == mark), None)):
            return None
        if (key := f"{first} {axes} {variant} {mark}") not in kept:
            kept[key] = sketch.keep()
        designs.append(kept[key])
        first += axes
    return Route(plan.algorithm, tuple(designs), repeats if designs[1:] else 1) if designs else None
