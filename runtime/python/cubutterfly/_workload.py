"""Describes a transform of arrays as libcubutterfly takes it: transformed axes and batch axes."""

import math
from typing import NamedTuple

from cubutterfly._request import Geometry, Request, Shape, packed_strides


class View(NamedTuple):
    shape: Shape
    strides: Shape  # in elements
    dtype: str


class Axis(NamedTuple):
    length: int
    stored_input: int
    stored_output: int
    input_stride: int
    output_stride: int
    roots: Shape | None
    shifts: Shape | None
    matrices: tuple[float, ...] | None


class BatchAxis(NamedTuple):
    size: int
    input_stride: int
    output_stride: int
    spectrum_step: int = 0
    modulus_step: int = 0


class Workload(NamedTuple):
    """The contents of a descriptor. Each launch completes the scale, and applies the norm."""

    op: str
    inverse: bool
    data: str
    stored: tuple[str, str]
    axes: tuple[Axis, ...]
    batch: tuple[BatchAxis, ...]  # the first is the one whose size a launch may lower
    moduli: Shape
    bit_reversed: bool
    convolution: bool
    in_place: bool
    matrix: str | None
    field: str | None
    blowup: int
    elementwise: str | None
    scale: float = 1.0
    clusters: bool = True

    @property
    def spectra(self) -> int:
        last = sum((axis.size - 1) * axis.spectrum_step for axis in self.batch)
        return last + 1 if self.convolution else 0

    @property
    def row_points(self) -> int:
        """The points of one step along the first batch axis."""
        sizes = (*(axis.length for axis in self.axes), *(axis.size for axis in self.batch[1:]))
        return math.prod(sizes)

    @property
    def is_outermost(self) -> bool:
        """Whether the first batch axis has the largest strides, so that it can have any size."""
        first = self.batch[0]
        others: list[Axis | BatchAxis] = [*self.axes, *self.batch[1:]]
        return all(
            abs(first.input_stride) >= abs(axis.input_stride)
            and abs(first.output_stride) >= abs(axis.output_stride)
            for axis in others
        )

    def with_rows(self, rows: int) -> "Workload":
        first = self.batch[0]._replace(size=rows) if rows > 1 else BatchAxis(1, 0, 0)
        return self._replace(batch=(first, *self.batch[1:]))


class Chosen(NamedTuple):
    """The constants of a modular pipeline's plan."""

    request: Request  # the transform, without its axes
    scalars: tuple[tuple[str, int], ...]


class PipelineWorkload(NamedTuple):
    """The contents of a pipeline's descriptor."""

    text: str
    sizes: tuple[tuple[str, int], ...]
    arrays: tuple[tuple[str, View], ...]
    algorithm: str | None
    clusters: bool = True
    chosen: Chosen | None = None


class Rows(NamedTuple):
    """An array's first axes, as far as they walk through memory like one."""

    ndim: int
    size: int
    stride: int | None  # None if the array is packed


def leading_rows(shape: Shape, strides: Shape | None, limit: int) -> Rows:
    """Merges at most `limit` axes."""
    if strides is None:
        return Rows(limit, math.prod(shape[:limit]), None)
    size, stride = 1, 0
    for axis in range(limit):
        if shape[axis] != 1:
            if size != 1 and stride != shape[axis] * strides[axis]:
                return Rows(axis, size, stride)
            size, stride = size * shape[axis], strides[axis]
    return Rows(limit, size, stride)


def describe(
    request: Request,
    shapes: Geometry,
    data: str,
    source: View,
    target: View,
    rows: Rows,
    filters: Shape | None,
    in_place: bool,
) -> Workload:
    """`filters` is the shape of the spectra's batch, with an entry for each axis of the source."""
    residues = request.modulus_axis_of(len(source.shape))
    if (limbs := request.limbs) > 1:
        data = f"uint{64 * limbs}"
        source, target = (
            View(view.shape[:-1], tuple(stride // limbs for stride in view.strides[:-1]), data)
            for view in (source, target)
        )
        rows = rows._replace(stride=rows.stride and rows.stride // limbs)
    ndim, merged = len(source.shape), rows.ndim
    steps = [0] * ndim
    if filters is not None:
        steps = [step * (n > 1) for n, step in zip(filters, packed_strides(filters), strict=True)]
    first = BatchAxis(
        rows.size,
        math.prod(source.shape[merged:]) if rows.stride is None else rows.stride,
        math.prod(target.shape[merged:]),
        math.prod(filters[merged:]) if filters and any(steps[:merged]) else 0,
    )
    batch = [
        BatchAxis(size, source.strides[i], target.strides[i], steps[i], int(i == residues))
        for i, size in enumerate(source.shape)
        if i >= merged and size > 1 and i not in shapes.axes
    ]

    # The library lists the slowest axis first, and a real signal's axis last.
    last = len(shapes.axes) - 1 if request.info.real_signal else None
    places = sorted(range(len(shapes.axes)), key=lambda place: (place == last, shapes.axes[place]))
    if filters is not None:  # the order of the spectra's bins
        places.sort()
    axes = [_axis(request, shapes, source, target, place) for place in places]
    if (block := request.block) is not None:
        (axis,), (i,) = axes, shapes.axes
        if axis.length > block:
            strides = (block * source.strides[i], block * target.strides[i])
            batch.append(BatchAxis(axis.length // block, *strides))
        axes = [axis._replace(length=block, stored_input=block, stored_output=block)]
    return Workload(
        request.op,
        request.inverse,
        data,
        (source.dtype, target.dtype),
        tuple(axes),
        (first, *batch),
        request.primes,
        request.order == "bit_reversed",
        filters is not None,
        in_place,
        request.matrix,
        request.field,
        0 if request.added_bits is None else 1 << request.added_bits,
        request.elementwise,
    )


def _axis(request: Request, shapes: Geometry, source: View, target: View, place: int) -> Axis:
    i, own = shapes.axes[place], shapes.resolved(request).part([place], is_last=False)
    read, written = min(source.shape[i], shapes.input[i]), target.shape[i]
    return Axis(
        shapes.lengths[place],
        read,
        written,
        source.strides[i] if read > 1 else 1,
        target.strides[i] if written > 1 else 1,
        own.roots,
        own.shifts,
        own.matrices,
    )


def reach(shape: Shape, strides: Shape) -> tuple[int, int]:
    """The offset of a view's lowest element, and of the end of its highest."""
    spans = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return sum(span for span in spans if span < 0), 1 + sum(span for span in spans if span > 0)


def is_nested(shape: Shape, strides: Shape) -> bool:
    """Whether each axis steps over all the faster ones, so that no two elements coincide."""
    span = 1
    for stride, size in sorted((abs(s), n) for n, s in zip(shape, strides, strict=True) if n > 1):
        if stride < span:
            return False
        span += (size - 1) * stride
    return True
