"""Finds the library of an array. A library is imported only once one of its arrays is seen."""

from functools import cache
from typing import Any

import numpy as np

from cubutterfly._arrays import ndarrays
from cubutterfly._arrays.base import Arrays
from cubutterfly._arrays.dlpack_arrays import DLPackArrays
from cubutterfly._imported import imported

_known: dict[type, Arrays] = {}
_of_namespace = cache(DLPackArrays)


def is_compiling() -> bool:
    torch = imported.torch
    return torch is not None and torch.compiler.is_dynamo_compiling()


def library_of(x: Any) -> Arrays:
    torch = imported.torch
    if torch is not None and torch.compiler.is_dynamo_compiling():
        return _discover(x)  # the compiler would guard on the changing contents of `_known`
    return _known.get(type(x)) or _known.setdefault(type(x), _discover(x))


def _discover(x: Any) -> Arrays:
    if imported.torch and isinstance(x, imported.torch.Tensor):
        from cubutterfly._torch import frontend

        return frontend.ARRAYS
    if imported.cupy and isinstance(x, imported.cupy.ndarray):
        from cubutterfly._arrays import cupy_arrays

        return cupy_arrays.ARRAYS
    if imported.jax and isinstance(x, imported.jax.Array):
        from cubutterfly._jax import frontend as jax_frontend

        return jax_frontend.ARRAYS
    if hasattr(x, "__array_namespace__") and not isinstance(x, (np.ndarray, np.generic)):
        return _of_namespace(x.__array_namespace__())
    return ndarrays.ARRAYS
