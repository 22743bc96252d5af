"""Works out an op's lowering step by step, to hold its MIL to the very bits.

A bound must allow for a dozen roundings, so a small slip in a series' coefficient hides within it.
"""

import numpy as np
from numpy.typing import DTypeLike

from opwright.generator.formula.evaluation import apply
from opwright.harness.ane.ops import Array, Op

# Of 65536 inputs, so many may round the other way in another implementation of `exp` or `log`.
_NEAR_TIES = 4


def has_plain_lowering(op: Op) -> bool:
    """Whether it is a function of one number, with no weights."""
    return bool(op.lowered) and op.is_unary and not op.weights and not op.names_sizes


def work_out(op: Op, x: Array, stored: DTypeLike) -> Array:
    """Rounds each step to `stored`. Gives NaN where one is not finite: devices differ there."""
    wide = np.promote_types(stored, np.float32)
    values: list[Array] = []
    is_finite = np.isfinite(x)
    with np.errstate(all="ignore"):
        for name, *places in map(str.split, op.lowered):
            if places:
                value = apply(name, [values[int(place)] for place in places])
            else:
                value = x if name in op.inputs else np.asarray(float(name))
            values.append(value.astype(stored).astype(wide))
            is_finite &= np.isfinite(values[-1])
    return np.where(is_finite, values[-1], np.nan)


def first_departure(op: Op, x: Array, result: Array) -> str:
    """Empty if the simulator's result is that of the steps."""
    expected = work_out(op, x, np.float16)
    departures = np.argwhere((result != expected) & ~np.isnan(expected))
    if len(departures) <= _NEAR_TIES:
        return ""
    at = tuple(departures[0])
    return f"its MIL gives {result[at]} of {x[at]}, but its lowering's steps give {expected[at]}"
