"""Finds the library of an array. A library is imported only once one of its arrays is seen."""

import sys
from functools import cache
from typing import Any

import numpy as np

from cubutterfly._arrays import ndarrays
from cubutterfly._arrays.base import Arrays
from cubutterfly._arrays.dlpack_arrays import DLPackArrays

_known: dict[type, Arrays] = {}
_of_namespace = cache(DLPackArrays)


def library_of(x: Any) -> Arrays:
    # Tensors stay clear of `_known`, since torch.compile would guard on its changing contents.
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(x, torch.Tensor):
        from cubutterfly._arrays.torch_arrays import ARRAYS

        return ARRAYS
    return _known.get(type(x)) or _discover(x)


def _discover(x: Any) -> Arrays:
    found: Arrays
    if "cupy" in sys.modules and isinstance(x, sys.modules["cupy"].ndarray):
        from cubutterfly._arrays import cupy_arrays

        found = cupy_arrays.ARRAYS
    elif hasattr(x, "__array_namespace__") and not isinstance(x, (np.ndarray, np.generic)):
        found = _of_namespace(x.__array_namespace__())
    else:
        found = ndarrays.ARRAYS
    _known[type(x)] = found
    return found
