"""Checks an op with roots of unity against its reference, at two small lengths.

Such an op states no step: its ring, `load` and `real_signal` choose the kernels. A spec could so
describe one transform in its reference and be given another, which only this check would notice.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opwright.generator.butterfly.ops import DIRECTIONS, ButterflyOp, Direction
from opwright.generator.butterfly.reference import index_names
from opwright.generator.butterfly.residues import BABYBEAR, Residues, dft, least_root
from opwright.generator.formula.reference import BadReferenceError
from opwright.generator.problems import Problem

Array = NDArray[Any]

# Both divide (BABYBEAR - 1) / 64. The odd one tells apart what agrees on powers of two.
_LENGTHS = (8, 5)
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class _Trial:
    """One input, and what the kernels make of it."""

    length: int
    x: Array
    expected: Array
    prime: int = 0
    root_order: int = 0


def mismatches(op: ButterflyOp) -> Iterator[Problem]:
    """The op must have no problem of its own."""
    for direction in DIRECTIONS:
        for key in (direction, f"{direction}_term"):
            if not getattr(op.reference, key):
                continue
            faults = (_fault(op, direction, key, _trial(op, direction, n)) for n in _LENGTHS)
            if reason := next(filter(None, faults), None):
                way_out = (
                    f'with `coefficient = "root"`, the {direction} of this op is '
                    f"{_in_words(op, direction)}; a reference cannot change that"
                )
                yield op.problem("reference", key, reason=reason, way_out=way_out)


def _trial(op: ButterflyOp, direction: Direction, n: int) -> _Trial:
    random, sign = np.random.default_rng(n), 1 if direction == "forward" else -1
    if op.ring == "modular":
        multiple, power = op.twist
        order = multiple * n
        w, x = least_root(order, BABYBEAR).value, random.integers(BABYBEAR, size=n, dtype=np.uint64)
        k, j = np.indices((n, n))
        exponents = j * (multiple * k + power)
        rows = (exponents if direction == "forward" else exponents.T).tolist()
        matrix = np.array([[pow(w, sign * e, BABYBEAR) for e in row] for row in rows], object)
        return _Trial(
            n, x, (matrix @ x.astype(object) % BABYBEAR).astype(np.uint64), BABYBEAR, order
        )
    signal = random.normal(size=n) + (0 if op.real_signal else 1j * random.normal(size=n))
    k, j = np.indices((n // 2 + 1 if op.real_signal else n, n))
    spectrum = np.exp(-2j * np.pi * j * k / n) @ signal
    return (
        _Trial(n, signal, spectrum) if direction == "forward" else _Trial(n, spectrum, n * signal)
    )


def _fault(op: ButterflyOp, direction: Direction, key: str, trial: _Trial) -> str | None:
    try:
        with np.errstate(all="ignore"):
            given = _evaluate(op, direction, key, trial)
        if given.shape != trial.expected.shape:
            shapes = f"the shape {given.shape}, where the op gives {trial.expected.shape}"
            return f"at length {trial.length} it gives {shapes}"
        if trial.prime:
            agrees = given == trial.expected
        else:
            given = given if np.iscomplexobj(trial.expected) else given.real
            agrees = np.abs(given - trial.expected) <= _TOLERANCE * trial.length
    except BadReferenceError as error:
        return f"it fails at length {trial.length}: {error.cause}"
    except (MemoryError, TypeError, ValueError) as error:
        return f"it gives no array of numbers at length {trial.length}: {error}"
    if agrees.all():
        return None
    at = int(agrees.argmin())
    values = (f"{y[at]}" if trial.prime else f"{y[at]:.10g}" for y in (given, trial.expected))
    return (
        "it describes another transform: at length {}, output {} is {} and the op's is {}".format(
            trial.length, at, *values
        )
    )


def _evaluate(op: ButterflyOp, direction: Direction, key: str, trial: _Trial) -> Array:
    names, x = index_names(trial.length), trial.x
    if trial.prime:
        names |= {"w": least_root(trial.root_order, trial.prime), "dft": dft}
    if key == direction:
        reference = op.reference.whole(direction)
        names["j"] = np.arange(trial.length)
    else:
        reference, x = op.reference.term(direction), x[:, None]
        names |= {"j": np.arange(len(x))[:, None], "k": np.arange(len(trial.expected))[None]}
    assert reference
    result = reference(names | {"x": Residues(x, trial.prime) if trial.prime else x})
    result = np.asarray(result.values if isinstance(result, Residues) else result)
    if key == direction:
        return result
    total: Array = np.broadcast_to(result, (len(x), len(trial.expected))).sum(axis=0)
    return total % trial.prime if trial.prime else total


def _in_words(op: ButterflyOp, direction: Direction) -> str:
    if op.ring == "complex":
        total = f"the sum of x[j] exp({'-' if direction == 'forward' else ''}2 pi i j k / n)"
        stored = ", with bins 0 to n // 2 of a real signal's spectrum" if op.real_signal else ""
        return f"{total}, unscaled{stored}"
    multiple, power = op.twist
    sign, point, bin_ = ("", "j", "k") if direction == "forward" else ("-", "k", "j")
    exponent = "j k" if op.twist == (1, 0) else f"{point} ({multiple} {bin_} + {power})"
    return f"the sum of x[j] w^({sign}{exponent}), unscaled"
