"""Weights that graphs share."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ane._library import address, c_dims, floats, halves, lib, own


class Constant:
    """One unchanging copy of an array, which any number of graphs and ops may use.

    It is float16. With `int8` it is rounded to int8, with a scale for each index of its first axis.
    """

    def __init__(self, values: ArrayLike, int8: bool = False) -> None:
        array = halves(values, "a constant")
        made = lib.libane_constant_create(
            address(array, "libane_f16_t"), *c_dims(array.shape), int8
        )
        self._handle = own(made, lib.libane_constant_release, "Constant", ValueError)
        self._shape = array.shape

    @classmethod
    def from_int8(cls, values: ArrayLike, scales: ArrayLike) -> Self:
        """Weights that are quantised already: row i stands for `values[i] * scales[i]`."""
        integers, factors = np.ascontiguousarray(values), floats(scales, np.float32, "scales")
        if integers.dtype != np.int8 or factors.shape != integers.shape[:1]:
            raise ValueError(
                f"got {integers.dtype} of {integers.shape} and scales of {factors.shape}; "
                "pass int8, and one scale for each row"
            )
        made = lib.libane_constant_create_int8(
            address(integers, "int8_t"), address(factors, "float"), *c_dims(integers.shape)
        )
        constant = cls.__new__(cls)
        constant._handle = own(made, lib.libane_constant_release, "Constant", ValueError)
        constant._shape = integers.shape
        return constant

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape
