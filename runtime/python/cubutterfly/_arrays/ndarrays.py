"""NumPy's arrays, which are staged through the GPU, and what CuPy's share with them."""

from collections.abc import Hashable
from functools import cache
from typing import Any

import numpy as np

from cubutterfly._arrays.base import Arrays
from cubutterfly._request import Request, Shape
from opwright.generator.pipelines.rounding import load_small_floats


class NdArrays(Arrays):
    default_float = "float64"
    follows_scipy = True

    def strides(self, x: Any) -> Shape:
        size = x.itemsize
        return tuple([stride // size for stride in x.strides])

    def is_packed(self, x: Any) -> Any:
        return x.flags.c_contiguous

    def is_addressable(self, x: Any) -> bool:
        size = x.itemsize or 1
        whole = x.flags.c_contiguous or not any(stride % size for stride in x.strides)
        return bool(whole and x.dtype.isnative and self._is_aligned(x))

    def _is_aligned(self, x: Any) -> Any:
        return self.address(x) % x.itemsize == 0

    def dtype(self, name: str) -> Any:
        if name.startswith("float8"):
            load_small_floats()
        # ml_dtypes adds bfloat16 when it is imported. 16-bit complex results are widened even then.
        return np.dtype(name) if name in np.sctypeDict and "complex32" not in name else None

    def dtype_name(self, dtype: Any) -> str:
        return _name(dtype)


@cache  # NumPy builds a name anew each time, in microseconds
def _name(dtype: Any) -> str:
    return str(dtype.name)


class NumPyArrays(NdArrays):
    namespace = np
    always_staged = True

    def asarray(self, given: Any) -> Any:
        return np.asarray(given)

    def adopt(self, request: Request, given: Any) -> Any:
        array, info = np.asarray(given), request.info
        if (
            info.ring == "modular"
            and request.limbs == 1
            and (array is not given or array.dtype == object)
        ):
            return _residues(request, given, array)
        if info.ring == "wrapping" and array.itemsize == 8 and "uint64" not in info.storage:
            return _narrowed(array)
        return array

    def signature(self, x: Any) -> Hashable:
        return x.shape, x.strides, x.dtype, x.flags.aligned

    def device(self, x: Any) -> None:
        return None

    def address(self, x: Any) -> int:
        return int(x.ctypes.data)

    def _is_aligned(self, x: Any) -> Any:
        return x.flags.aligned

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        return np.empty(shape, dtype)

    def to_numpy(self, x: Any) -> Any:
        return x

    def from_numpy(self, values: Any, like: Any, dtype: Any) -> Any:
        return values.astype(dtype, copy=False)

    def prepare_output(self, out: Any) -> None:
        if not out.flags.writeable:
            raise ValueError("`out` is read-only")


def _residues(request: Request, given: Any, array: Any) -> Any:
    """Python's integers as words. One of any size or sign means its value."""
    primes = request.primes
    is_python = isinstance(given, (list, tuple, int)) or array.dtype == object
    if not is_python or (array.dtype.kind in "iub" and max(primes) < 2**63):
        return array
    values = np.array(given, object)
    if not all(isinstance(value, (int, np.integer)) for value in values.flat) or 0 in primes:
        return array
    along = request.modulus_axis
    if along is None or along >= 0:
        along = (request.modulus_axis_of(values.ndim) or 0) - values.ndim
    later = -1 - along
    if len(primes) > 1 and values.shape[::-1][later : later + 1] not in ((), (1,), (len(primes),)):
        return array
    moduli = primes[0] if len(primes) == 1 else np.array(primes, object).reshape(-1, *[1] * later)
    return np.asarray(np.frompyfunc(int, 1, 1)(values) % moduli, np.uint64)


def _narrowed(array: Any) -> Any:
    """For an op of 32 bits: the same integers in 32 bits, if they fit."""
    for dtype in (np.uint32, np.int32) if array.dtype.kind in "iu" else ():
        if ((narrow := array.astype(dtype)) == array).all():
            return narrow
    return array


ARRAYS = NumPyArrays()
