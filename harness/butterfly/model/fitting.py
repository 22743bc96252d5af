"""Least squares on the logarithms of times and of weights."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import least_squares

from opwright.harness.butterfly.elements import Array
from opwright.harness.butterfly.model.contests import Contest
from opwright.harness.butterfly.model.probe import Probe

ALLOWANCE = 1.1

_NOISE = 0.05  # errors past this count less than their squares, since some timings are glitches
_DRIFT = 0.3  # how far a weight moves on the evidence of one timing
_LEVEL = 0.3  # an error that all of a workload's designs share changes no choice
_MOST_CHANGE = np.log(10)
_MOST_STEPS = 30
_FOLDS = 4


def fit(probe: Probe, contests: Sequence[Contest]) -> Array:
    """The shipped weights stand for the timings behind them, so each moves only on evidence."""
    designs = [design for contest in contests for design in contest.designs]
    measured = np.log(np.concatenate([contest.microseconds for contest in contests]))
    sizes = np.array([len(contest.designs) for contest in contests])
    starts = np.cumsum(sizes) - sizes

    def residuals(changes: Array) -> Array:
        errors = np.log(probe.microseconds(designs, probe.shipped * np.exp(changes))) - measured
        shared = np.repeat(np.add.reduceat(errors, starts) / sizes, sizes)
        softened = _NOISE * np.arcsinh((errors - (1 - _LEVEL) * shared) / _NOISE)
        return np.concatenate([softened, changes * _NOISE / _DRIFT])

    unchanged, bounds = np.zeros(len(probe.names)), (-_MOST_CHANGE, _MOST_CHANGE)
    result = least_squares(residuals, unchanged, bounds=bounds, ftol=1e-3, max_nfev=_MOST_STEPS)
    fitted: Array = probe.shipped * np.exp(result.x)
    return fitted


def misses(probe: Probe, contests: Sequence[Contest], values: Array) -> Iterator[str]:
    """Each workload on which the model's choice takes over `ALLOWANCE` times the fastest's time."""
    for contest in contests:
        times = contest.microseconds
        chosen = int(np.argmin(probe.microseconds(contest.designs, values)))
        fastest = int(np.argmin(times))
        if (ratio := times[chosen] / times[fastest]) > ALLOWANCE:
            yield (
                f"{contest.case.op.key} {contest.case}: {contest.variants[chosen]} takes "
                f"{ratio:.2f} times as long as {contest.variants[fastest]}"
            )


def unseen_misses(probe: Probe, contests: Sequence[Contest]) -> Iterator[str]:
    """The same, with each workload judged by a fit to other shapes alone."""
    folds = [zlib.crc32(repr(contest.case.shape).encode()) % _FOLDS for contest in contests]
    for fold in sorted(set(folds)):
        seen = [c for c, own in zip(contests, folds, strict=True) if own != fold]
        unseen = [c for c, own in zip(contests, folds, strict=True) if own == fold]
        yield from misses(probe, unseen, fit(probe, seen) if seen else probe.shipped)
