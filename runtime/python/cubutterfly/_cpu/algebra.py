"""What the CPU does differently for each kind of number."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubutterfly._request import Geometry, Request
from cubutterfly._types import Types

Array = NDArray[Any]


class Algebra(ABC):
    """Making one refuses a resolved request that its arithmetic cannot serve."""

    def __init__(self, request: Request, shapes: Geometry, types: Types, convolves: bool) -> None:
        self.request, self.shapes, self.types = request, shapes, types

    @abstractmethod
    def load(self, x: Array) -> Array:
        """The input as `transform` takes it."""

    @abstractmethod
    def transform(self, x: Array, inverse: bool, norm: str | None) -> Array:
        """It may overwrite what `load` has copied."""

    def whole(self) -> Callable[[Array], Array] | None:
        """If there is one, what takes the input straight to a packed result that needs no scale."""
        return None

    def multiply(self, x: Array, spectra: Array) -> Array:
        x *= spectra
        return x

    def store(self, x: Array) -> Array:
        """The result, in the output's type or in one that a plain cast turns into it."""
        return x


def padded(x: Array, shapes: Geometry, dtype: Any) -> Array:
    """A packed copy, cropped or padded with zeros on the transformed axes."""
    shape = [shapes.input[axis] if axis in shapes.axes else n for axis, n in enumerate(x.shape)]
    if tuple(shape) == x.shape:
        return np.array(x, dtype, order="C")
    copy, common = np.zeros(shape, dtype), tuple(map(slice, map(min, shape, x.shape)))
    copy[common] = x[common]
    return copy
