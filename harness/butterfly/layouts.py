"""Where the elements of a workload lie in a buffer."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from opwright.harness.butterfly.elements import Array, ElementType

Strides = tuple[int, ...]


@dataclass(frozen=True)
class View:
    """The axes are the batch, the inner batch, then those that are transformed."""

    type: ElementType
    shape: tuple[int, ...]
    strides: Strides

    @property
    def row_elements(self) -> int:
        return math.prod(self.shape[1:])

    @property
    def bytes(self) -> int:
        last = sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))
        return (last + 1) * self.type.bytes

    def elements(self, buffer: Array) -> Array:
        """The stored elements inside a buffer of bytes, without its gaps."""
        strides = [stride * self.type.bytes for stride in self.strides]
        return np.ndarray(self.shape, self.type.stored, buffer.data, strides=strides)


def _nested(order: Sequence[int], step: int = 1, gap: int = 0) -> Callable[[Strides], Strides]:
    """Axes from fastest to slowest, with `step` between neighbours and `gap` after each axis."""

    def strides(shape: tuple[int, ...]) -> Strides:
        stride, by_axis = step, {}
        for axis in order:
            if axis < len(shape):
                by_axis[axis] = stride
                stride = stride * shape[axis] + gap
        return tuple(by_axis[axis] for axis in range(len(shape)))

    return strides


def _overlapping(shape: tuple[int, ...]) -> Strides:
    batch_stride, *others = LAYOUTS["strided"](shape)
    return (max(1, batch_stride // 4), *others)


LAYOUTS: Mapping[str, Callable[[tuple[int, ...]], Strides]] = {
    "packed": _nested((3, 2, 1, 0)),
    "padded": _nested((3, 2, 1, 0), gap=3),
    "strided": _nested((3, 2, 1, 0), step=3, gap=1),
    "columns": _nested((2, 3, 1, 0)),
    "interleaved": _nested((1, 3, 2, 0)),
    "overlapping": _overlapping,  # which the API must refuse
}
