"""Tries an op's steps on sample pairs, for the laws that the kernels rely on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opwright.generator.butterfly.ops import DIRECTIONS, MATRIX_ENTRIES, ButterflyOp
from opwright.generator.butterfly.steps import Pair, StepExpander
from opwright.generator.butterfly.storage import Storage
from opwright.generator.formula.evaluation import evaluate
from opwright.generator.problems import Problem

Array = NDArray[Any]

# Small integers keep the arithmetic exact, and the determinant is 1.
SAMPLE_MATRIX = np.array([[2.0, 3.0], [5.0, 8.0]])

# Narrower types are computed in fp32.
_LEAST_FLOAT_BITS = 24


def apply_step(step: Pair, pair: Array, matrix: Array = SAMPLE_MATRIX) -> Array:
    """The first axis of `pair` is a and b. Its type is the arithmetic's."""
    values = dict(zip(("a", "b", *MATRIX_ENTRIES), (*pair, *matrix.ravel()), strict=True))
    results = (evaluate(formula, values, pair.dtype) for formula in step)
    return np.stack([np.broadcast_to(result, pair[0].shape) for result in results])


def broken_laws(op: ButterflyOp, storage: Storage, expand: StepExpander) -> Iterator[Problem]:
    """`storage` is the op's most precise type."""
    squares = _samples(storage)
    pairs = squares[0]
    if op.inverse:
        there = apply_step(expand(op, "forward"), pairs)
        back = apply_step(expand(op, "inverse"), there, np.linalg.inv(SAMPLE_MATRIX).round())
        factor = 1 if op.normalize == "never" else 2
        if (at := _first_difference(back, factor * pairs, storage)) is not None:
            given, middle, end = (_show(values[:, at]) for values in (pairs, there, back))
            way_out = f"it must give {_show(factor * pairs[:, at])}"
            if factor == 2:
                way_out += ", twice the pair, since the op normalises by 1/N"
            elif op.ring == "real" and _first_difference(back, 2 * pairs, storage) is None:
                way_out = 'it doubles the pair; add `normalize = "optional"` to divide by N'
            else:
                way_out += "; an op with no inverse leaves the key out"
            reason = f"does not undo `forward`: {given} goes to {middle}, and comes back as {end}"
            yield op.problem("inverse", reason=reason, way_out=way_out)
    for direction in DIRECTIONS if op.inverse else DIRECTIONS[:1]:
        step = expand(op, direction)
        low_first = _along(step, _along(step, squares, 1), 0).reshape(4, -1)
        high_first = _along(step, _along(step, squares, 0), 1).reshape(4, -1)
        if (at := _first_difference(low_first, high_first, storage)) is not None:
            given, one, other = (
                _show(values[:, at]) for values in (squares.reshape(4, -1), low_first, high_first)
            )
            yield op.problem(
                direction,
                reason=f"the order of the stages matters: {given} gives {one} or {other}",
                way_out="kernels take the index bits in any order; use a step that is linear in "
                "one algebra, such as + and *, max and +, or ^ and &",
            )


def is_same_on_integers(op: ButterflyOp, exact: ButterflyOp, expand: StepExpander) -> bool:
    """Whether the wrapping op `exact` has the steps of the real one."""
    if (op.ring, op.coefficient, op.paley_orders) != ("real", "none", ()):
        return False
    pairs = np.random.default_rng(0).integers(-99, 100, (2, 64))
    for direction in DIRECTIONS if op.inverse else DIRECTIONS[:1]:
        if not (step := expand(exact, direction)):
            return False
        wrapped = apply_step(step, pairs.astype(np.uint64)).astype(np.int64)
        if not np.array_equal(wrapped, apply_step(expand(op, direction), pairs.astype(float))):
            return False
    return True


def _along(step: Pair, squares: Array, axis: int) -> Array:
    """One stage of a transform of four points, with a matrix of its own."""
    matrix = SAMPLE_MATRIX.T if axis else SAMPLE_MATRIX
    return apply_step(step, squares.swapaxes(0, axis), matrix).swapaxes(0, axis)


def _samples(storage: Storage) -> Array:
    """2 x 2 x many. The first ones are small, so that a message is easy to follow."""
    random = np.random.default_rng(0)
    small = np.concatenate([[[[3], [5]], [[7], [2]]], random.integers(1, 10, (2, 2, 15))], axis=2)
    if storage.kind != "integer":
        return np.concatenate([small, random.uniform(-9, 9, (2, 2, 48))], axis=2)
    word = np.dtype(f"u{min(storage.bytes, 8)}")
    wide = np.frombuffer(random.bytes(2 * 2 * 48 * word.itemsize), word).reshape(2, 2, -1)
    return np.concatenate([small.astype(word), wide], axis=2)


def _first_difference(one: Array, other: Array, storage: Storage) -> int | None:
    """The first sample on which they differ by more than rounding."""
    if storage.kind != "integer":
        with np.errstate(all="ignore"):
            bound = 2.0 ** (10 - max(storage.precision_bits, _LEAST_FLOAT_BITS))
            close = np.abs(one - other) <= bound * np.abs(other).max(axis=0)
        agree = close | ~np.isfinite(other).all(axis=0)
    else:
        agree = one == other
    return next((int(at) for at in np.flatnonzero(~agree.all(axis=0))), None)


def _show(values: Array) -> str:
    return f"({', '.join(str(value).removesuffix('.0') for value in values.tolist())})"
