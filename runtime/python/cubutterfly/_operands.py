"""Checks the arrays of a function that is made of pipelines, in that function's own words.

A pipeline would refuse them too, but with its own name and those of its inputs.
"""

from typing import Any

from cubutterfly._arrays.base import Arrays
from cubutterfly._dispatch import check_same_library
from cubutterfly._types import COMPLEX_OF, REAL_OF, is_integer


def numbers(arrays: Arrays, given: Any, function: str, name: str) -> Any:
    """The argument as one of the library's arrays, of a type that kernels read."""
    check_same_library(arrays, given, f"`{name}`")
    try:
        x = arrays.asarray(given)
    except ValueError as error:
        raise ValueError(f"`{name}` is not an array: {error}") from None
    dtype = arrays.dtype_name(x.dtype)
    if not (dtype in COMPLEX_OF or dtype in REAL_OF or is_integer(dtype)):
        raise TypeError(
            f"{function} needs integers, or floats of 16 to 64 bits, in `{name}`, not {dtype}"
        )
    return x


def reals(arrays: Arrays, given: Any, function: str, name: str) -> Any:
    x = numbers(arrays, given, function, name)
    if (dtype := arrays.dtype_name(x.dtype)) in REAL_OF:
        raise TypeError(f"{function} needs real numbers in `{name}`, not {dtype}")
    return x
