"""Packs an op's weights into the bytes that the C calls take."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ane._library import halves
from opwright.generated.python.ane_ops import weight_layouts

Weights = ArrayLike | Mapping[str, ArrayLike] | None


def pack(op: int, weights: Weights) -> NDArray[Any]:
    """A mapping gives each field by name. An array becomes float16, unless it is of the one other
    type that all the op's fields have."""
    layout = weight_layouts.get(op, ())
    if weights is None:
        return np.empty(0, np.uint8)
    if isinstance(weights, Mapping):
        names = [name for name, _, _ in layout]
        if sorted(weights) != sorted(names):
            raise ValueError(f"the op's weights are {names}, not {list(weights)}")
        parts = [_field(name, weights[name], dtype).tobytes() for name, _, dtype in layout]
        return np.frombuffer(b"".join(parts), np.uint8)
    array = np.asarray(weights)
    dtypes = {dtype for _, _, dtype in layout}
    if dtypes == {"int32"} and array.dtype.kind in "iu":
        return _field("weights", array, "int32")
    if dtypes == {"float32"} and array.dtype != np.float16:
        return _field("weights", array, "float32")
    return halves(array).reshape(-1)


def _field(name: str, values: ArrayLike, dtype: str) -> NDArray[Any]:
    given = np.asarray(values)
    packed = np.ascontiguousarray(given, dtype)
    if dtype == "int32" and np.any(packed != given):
        raise ValueError(f"{name} = {given} does not fit an int32")
    return packed
