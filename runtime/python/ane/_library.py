"""The C library, and the conversions that every wrapper of it needs."""

import operator
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from opwright import paths
from opwright.generated.python import ane_abi

Half = NDArray[np.float16]
ShapeLike = Sequence[int]

# By their libane_dtype_t.
DTYPES: tuple[np.dtype[Any], ...] = tuple(map(np.dtype, ("float16", "int32", "int8")))

ffi = ane_abi.ffi
lib = ane_abi.load(paths.library_path("ane"))


def last_error() -> str:
    """The calling thread's latest error. Success does not clear it."""
    return text(lib.libane_last_error())


def text(pointer: Any) -> str:
    return str(ffi.string(pointer).decode(errors="replace"))


def failure(step: str, kind: type[Exception] = RuntimeError) -> Exception:
    return kind(f"{step} failed: {last_error()}")


def check(status: int, step: str, kind: type[Exception] = RuntimeError) -> None:
    if status != ane_abi.Status.OK:
        raise failure(step, kind)


def own(handle: Any, release: Any, step: str, kind: type[Exception] = RuntimeError) -> Any:
    """A handle that frees itself when collected."""
    if handle == ffi.NULL:
        raise failure(step, kind)
    return ffi.gc(handle, release)


def halves(values: ArrayLike, name: str) -> Half:
    return floats(values, np.float16, name)


def floats(values: ArrayLike, dtype: DTypeLike, name: str) -> NDArray[Any]:
    """A contiguous array of `dtype`. Refuses what the conversion would ruin, but not infinities."""
    given = np.asarray(values)
    if given.dtype == dtype:
        return np.asarray(given, order="C")
    if given.dtype.kind == "c":
        raise ValueError(f"{name} is complex, and libane computes with real numbers")
    if given.dtype == object:
        given = given.astype(np.float64)
    with np.errstate(over="ignore", under="ignore"):
        converted = np.asarray(given, dtype, order="C")
    if np.isinf(converted).any():
        ruined = np.argwhere(np.isinf(converted) & ~np.isinf(given))
        if len(ruined):
            index = tuple(map(int, ruined[0]))
            raise ValueError(
                f"{name} holds {given[index]} at {index}, which is infinite in {converted.dtype}; "
                f"scale it to within {float(np.finfo(converted.dtype).max):g}"
            )
    return converted


def converted(values: ArrayLike, dtype: DTypeLike, name: str) -> NDArray[Any]:
    """As `floats`, for an integer type too."""
    if np.dtype(dtype).kind == "f":
        return floats(values, dtype, name)
    given = np.asarray(values)
    if given.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            whole = np.asarray(given, dtype, order="C")
        if np.array_equal(whole, given):
            return whole
    raise ValueError(f"{name} = {given} does not fit an {np.dtype(dtype)}")


def address(array: NDArray[Any], c_type: str = "char") -> Any:
    """The array's memory, which the result keeps alive."""
    return ffi.from_buffer(f"{c_type}[]", array)


def c_shape(shape: ShapeLike) -> dict[str, Any]:
    dims = [operator.index(extent) for extent in shape]
    if len(dims) != 4 or any(abs(extent) >= 2**31 for extent in dims):
        raise ValueError(f"a shape is four 32-bit ints, [1, C, 1, S], not {dims}")
    return {"dims": dims, "ndim": 4}


def c_dims(numbers: Sequence[int]) -> tuple[list[int], int]:
    """A list of int32 and its length."""
    dims = [operator.index(number) for number in numbers]
    if any(abs(number) >= 2**31 for number in dims):
        raise ValueError(f"{dims} does not fit 32-bit ints")
    return dims, len(dims)


def c_path(path: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"the path {path!r} holds a null byte")
    return encoded


def c_op(op: int) -> Any:
    """Any 32-bit code reaches the library, which names an unknown one in its refusal."""
    return ffi.cast("libane_op_t", ffi.new("int32_t*", op)[0])


def buffer_list(arrays: Sequence[NDArray[Any]]) -> tuple[list[Any], list[int], int]:
    """The addresses, byte sizes and count that the C calls take."""
    return [address(array) for array in arrays], [array.nbytes for array in arrays], len(arrays)


def fields(struct: Any) -> dict[str, Any]:
    values = {name: getattr(struct, name) for name, _ in ffi.typeof(struct).item.fields}
    return values | ({"available": bool(struct.available)} if "available" in values else {})


class Handle:
    """An object that only the library makes."""

    _handle: Any

    def __init__(self) -> None:
        raise TypeError(f"a {type(self).__name__} comes from a compile call")

    @classmethod
    def _wrap(cls, handle: Any, **attributes: Any) -> Self:
        wrapper = cls.__new__(cls)
        vars(wrapper).update(attributes, _handle=handle)
        return wrapper
