"""NumPy's arrays, which are staged through the GPU, and what CuPy's share with them."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from cubutterfly._arrays.base import Arrays
from cubutterfly._request import Request, Shape


class NdArrays(Arrays):
    default_float = "float64"

    def strides(self, x: Any) -> Shape | None:
        if any(stride % x.itemsize for stride in x.strides):
            return None
        return tuple(stride // x.itemsize for stride in x.strides)

    def is_packed(self, x: Any) -> bool:
        return bool(x.flags.c_contiguous)

    def dtype(self, name: str) -> Any:
        # ml_dtypes adds bfloat16 when it is imported. 16-bit complex results are widened even then.
        return np.dtype(name) if name in np.sctypeDict and "complex32" not in name else None

    def dtype_name(self, dtype: Any) -> str:
        return str(dtype.name)

    def cast(self, x: Any, dtype: Any) -> Any:
        return x.astype(dtype, copy=False)

    def prepare_output(self, out: Any, dtype: Any) -> None:
        if dtype != out.dtype and not np.can_cast(dtype, out.dtype, "same_kind"):
            raise TypeError(f"cannot write a {dtype} result to `out` of type {out.dtype}")


class NumPyArrays(NdArrays):
    namespace = np
    always_staged = True

    def adopt(self, request: Request, given: Any) -> Any:
        array = np.asarray(given)
        from_list = isinstance(given, (list, tuple)) and array.dtype == float
        if from_list and request.primes and (array >= 2**63).any():
            return np.array(given, np.uint64)  # NumPy reads a mix of large and small as floats
        return array

    def signature(self, x: Any) -> Hashable:
        return x.shape, x.strides, x.dtype

    def device(self, x: Any) -> None:
        return None

    def address(self, x: Any) -> int:
        return int(x.ctypes.data)

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        return np.empty(shape, dtype)

    def prepare_output(self, out: Any, dtype: Any) -> None:
        super().prepare_output(out, dtype)
        if not out.flags.writeable:
            raise ValueError("`out` is read-only")

    def check_values(self, request: Request, x: Any) -> None:
        if not request.primes:
            return
        first_axis = min(axis % x.ndim for axis in request.axes or range(x.ndim))
        primes = np.array(request.primes, np.uint64).reshape(-1, *[1] * (x.ndim - first_axis))
        if (x.view(f"u{x.itemsize}") >= primes).any():
            raise ValueError(f"{request.op} takes residues in [0, modulus); reduce the input first")


ARRAYS = NumPyArrays()
