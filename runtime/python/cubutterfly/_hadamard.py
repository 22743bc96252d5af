"""The transforms of the fast-hadamard-transform package."""

import operator
from typing import Any

import numpy as np

from cubutterfly import _dispatch
from opwright.generated.python.cubutterfly_functions import fwht, hadamard

_REQUEST, *_ = _dispatch.request_of(fwht)
_WITH_MATRIX, *_ = _dispatch.request_of(hadamard)
# The fields around `sizes`, up to `kept`. `_replace` would be a fifth of a warm call.
_BEFORE_SIZES, _BEFORE_KEPT = _REQUEST[:3], _REQUEST[4:-2]


def hadamard_transform(x: Any, scale: Any = 1.0) -> Any:
    """As in the fast-hadamard-transform package: the FWHT of the last axis, times `scale`.

    The axis is padded with zeros to a power of two, and the result is cropped to its length.
    """
    width = _width(x)
    if width & (width - 1) == 0:
        return fwht(x, scale=scale)
    fields = (*_BEFORE_SIZES, (1 << width.bit_length(),), *_BEFORE_KEPT, (width,))
    return _dispatch.transform(fields, scale, x, None)


def padded_transform(x: Any, scale: Any, order: int, matrix: str) -> Any:
    """The same with a named matrix, which that package pads to at least four times its order."""
    width = _width(x)
    length = order << max(2, ((width - 1) // order).bit_length())
    if length == width or width == 0:
        return hadamard(x, scale=scale, matrix=matrix)
    request = _WITH_MATRIX._replace(sizes=(length,), matrix=matrix, kept=(width,))
    return _dispatch.transform(request[:-1], scale, x, None)


def _width(x: Any) -> int:
    shape = x.shape if hasattr(x, "shape") else np.shape(x)
    if not shape:
        raise ValueError("`x` must be an array with at least one axis")
    return operator.index(shape[-1])  # a tracer then fixes it, as a plan does
