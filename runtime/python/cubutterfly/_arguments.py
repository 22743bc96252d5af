"""Makes arguments hashable. This runs on every call, so checking waits until a plan is made."""

import operator
from typing import Any

import numpy as np


def integers(value: Any) -> tuple[int, ...] | None:
    if value is None:
        return None
    if isinstance(value, int):
        return (value,)
    if isinstance(value, (tuple, list)):
        return tuple(value)
    return tuple(map(operator.index, value if np.iterable(value) else [value]))


def length(n: int) -> tuple[int]:
    if n < 1:
        raise ValueError(f"invalid number of data points ({n}): a transform needs at least one")
    return (n,)


def matrices(value: Any) -> tuple[float, ...]:
    """The entries of one 2x2 matrix or of a list of them, in order."""
    if getattr(value, "requires_grad", False):
        raise ValueError("matrices are constants of a plan and get no gradient; detach them")
    nested = value.tolist() if hasattr(value, "tolist") else value
    try:
        stages = nested if hasattr(nested[0][0], "__len__") else [nested]
        return tuple([float(m) for (a, b), (c, d) in stages for m in (a, b, c, d)])
    except (TypeError, ValueError, IndexError):
        raise ValueError("matrices must be real, with the shape (2, 2) or (stages, 2, 2)") from None
