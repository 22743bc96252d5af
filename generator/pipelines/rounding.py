"""Rounds values to a pipeline's fixed types, as its kernels do: to nearest, and saturating."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opwright.generator.pipelines.program import FIXED_TYPES

_LARGEST_E4M3, _E8M0_BIAS, _E8M0_NAN = 448, 127, 255

Cast = Callable[[Any, str], Any]


def load_small_floats() -> Any:
    """Gives NumPy its 8-bit floats. That takes longer than importing the rest, so it waits."""
    import ml_dtypes

    return ml_dtypes


def rounded(xp: Any, values: Any, kind: str, cast: Cast, view: Cast) -> Any:
    """`cast` converts an array to the dtype of that name, and `view` keeps its bits."""
    stored = FIXED_TYPES[kind]
    if stored.bounds:
        low, high = stored.bounds
        whole = xp.round(xp.where(values != values, 0, values))
        # A float32 cannot hold the largest int32, and compares as if that were 2^31.
        inside = cast(xp.clip(xp.where(whole >= high, 0, whole), low, None), stored.dtype)
        return xp.where(whole >= high, xp.full_like(inside, high), inside)
    if stored.dtype.startswith("float8"):
        load_small_floats()
    if kind == "e4m3":
        values = cast(xp.clip(values, -_LARGEST_E4M3, _LARGEST_E4M3), "float32")
        # Bits have no derivative. A cast would pass one on, and round it to 8 bits too.
        return view(view(cast(values, stored.dtype), "uint8"), stored.dtype)
    if kind == "e8m0":  # the power of two at or below the magnitude
        exponent = (view(cast(xp.abs(values), "float32"), "int32") >> 23) & _E8M0_NAN
        code = xp.where(values != values, _E8M0_NAN, xp.clip(exponent, 0, 2 * _E8M0_BIAS))
        return view(cast(code, "uint8"), stored.dtype)
    return cast(values, stored.dtype)


def in_numpy(values: Any, kind: str) -> Any:
    def cast(x: Any, dtype: str) -> Any:
        return np.asarray(x).astype(dtype)

    return rounded(np, np.asarray(values), kind, cast, np.ndarray.view)


def epsilon(dtype: Any) -> float:
    is_native = np.issubdtype(dtype, np.inexact)
    return float((np if is_native else load_small_floats()).finfo(dtype).eps)
