"""A pipeline on one layout of arrays, whatever the number of their leading rows."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from cubutterfly._cache import plan_cache
from cubutterfly._job import rows_of_class
from cubutterfly._library import LibraryPlan
from cubutterfly._memory import Memory
from cubutterfly._pipelines.call import Call, parse
from cubutterfly._pipelines.fields import chosen_in, limbs_of
from cubutterfly._request import Shape, packed_strides
from cubutterfly._types import CARRIERS
from cubutterfly._words import BITS
from cubutterfly._workload import PipelineWorkload, View, leading_rows
from opwright.generated.python.cubutterfly_abi import CUBUTTERFLY_MAX_EXTENT_BITS

_MOST_TRANSFORMS = 1 << CUBUTTERFLY_MAX_EXTENT_BITS
# A workspace may grow with the batch. Above this size, a class spans an eighth of an octave.
_SMALL_WORKSPACE, _FINE_BITS = 64 << 20, 4


class _Layout(NamedTuple):
    """An array without the leading rows."""

    row_stride: int | None  # None if all rows share it
    shape: Shape
    strides: Shape
    dtype: Any
    device: int | None = None

    def of_elements(self, limbs: Shape) -> "_Layout":
        """Without a wide field's last axis."""
        if not limbs:
            return self
        (count,), row = limbs, self.row_stride
        strides = tuple(stride // count for stride in self.strides[:-1])
        return _Layout(row and row // count, self.shape[:-1], strides, f"uint{BITS * count}")

    def view(self, rows: int) -> View:
        dtype = CARRIERS[self.dtype] if "float8" in self.dtype else self.dtype
        if self.row_stride is None:
            return View(self.shape, self.strides, dtype)
        return View((rows, *self.shape), (self.row_stride, *self.strides), dtype)


class Job:
    """Everything about a call that is worked out once. `call` is the first."""

    def __init__(
        self, arrays: Memory, call: Call, given: Sequence[_Layout], rows: Shape, algorithm: Any
    ) -> None:
        self.call, self.device, self.row_axes = call, given[0].device, len(rows)
        self.varying = [layout.row_stride is not None for layout in given]
        """Which inputs have the rows."""
        program, shapes = call.program, call.shapes
        self._algorithm, self._layouts = algorithm, dict[str, _Layout]()
        for array, layout in zip(program.with_role("input"), given, strict=True):
            if layout.device != self.device:
                first = next(iter(self._layouts))
                raise ValueError(f"`{first}` and `{array.name}` are on different devices")
            named = layout._replace(dtype=arrays.dtype_name(layout.dtype))
            self._layouts[array.name] = named.of_elements(call.limbs(array))
        self.results = []
        """Their shapes without the rows, and their types."""
        for array in call.outputs:
            shape, dtype = call.shape(array)[len(rows) :], call.dtype(array)
            stride = math.prod(shape) if any(self.varying) else None
            layout = _Layout(stride, shape, packed_strides(shape), dtype)
            self._layouts[array.name] = layout.of_elements(call.limbs(array))
            self.results.append((shape, arrays.holder(dtype)))
        self.is_empty = not any(math.prod(shape) for shape, _ in self.results)
        transforms = math.prod((*shapes.batch[len(rows) :], *map(shapes.extent, program.rows)))
        self._most_rows = _MOST_TRANSFORMS // max(transforms, 1)
        if not all(map(_has_rows_outermost, given)):  # a launch could not leave any out
            self._most_rows = 0
        self._row_points = max(transforms * math.prod(shapes[a.length] for a in program.axes), 1)
        self._classes: dict[int, PipelineWorkload] = {}

    def plan(self, rows: int, clusters: bool = True) -> LibraryPlan:
        """One that can launch that many rows."""
        if clusters and self._algorithm is None and rows <= self._most_rows:
            plan = self._of_class(rows_of_class(rows, self._row_points))
            if plan.least_rows <= rows and plan.workspace_bytes > _SMALL_WORKSPACE:
                step = 1 << max(rows.bit_length() - _FINE_BITS, 0)
                plan = self._of_class(-(-rows // step) * step)
            if plan.least_rows <= rows or rows == 1:
                return plan
        return plan_cache._plan(self._workload(rows, clusters), self.device or 0)

    def _of_class(self, most: int) -> LibraryPlan:
        if most not in self._classes:
            self._classes[most] = self._workload(min(most, self._most_rows), True)
        return plan_cache._plan(self._classes[most], self.device or 0)

    def _workload(self, rows: int, clusters: bool) -> PipelineWorkload:
        views = tuple((name, layout.view(rows)) for name, layout in self._layouts.items())
        text, sizes = self.call.program.text, self.call.sizes
        return PipelineWorkload(text, sizes, views, self._algorithm, clusters, self.call.chosen)


def _has_rows_outermost(layout: _Layout) -> bool:
    strides = [abs(own) for n, own in zip(layout.shape, layout.strides, strict=True) if n > 1]
    return not layout.row_stride or abs(layout.row_stride) >= max(strides, default=0)


def find_job(
    arrays: Memory, text: str, inputs: Sequence[Any], sizes: tuple[int, ...], algorithm: str | None
) -> tuple[Job, Shape]:
    """The job, and the shape of the leading rows."""
    shapes, strides = [tuple(x.shape) for x in inputs], [*map(arrays.strides, inputs)]
    leads = [s[: max(len(s) - rank, 0)] for s, rank in zip(shapes, _ranks(text), strict=True)]
    rank, rows = max(map(len, leads)), _leading_rows(leads, strides)
    layouts = []
    for x, shape, own, lead in zip(inputs, shapes, strides, leads, strict=True):
        taken = max(len(rows) - (rank - len(lead)), 0)
        walk = leading_rows(shape, own, taken)
        stride = walk.stride if walk.size > 1 else None
        layouts.append(_Layout(stride, shape[taken:], own[taken:], x.dtype, arrays.device(x)))
    key = (text, arrays, arrays.default_float, sizes, algorithm, *map(len, shapes), *layouts)
    if (job := plan_cache._jobs.get(key)) is None:
        job = Job(arrays, Call(text, arrays, inputs, sizes), layouts, rows, algorithm)
        plan_cache._add_job(key, job)
    return job, rows


@lru_cache(maxsize=1024)
def _ranks(text: str) -> list[int]:
    chosen, inputs = chosen_in(text), parse(text).with_role("input")
    return [len(array.extents + limbs_of(chosen, array)) for array in inputs]


def _leading_rows(leads: Sequence[Shape], strides: Sequence[Shape]) -> Shape:
    """The first batch axes, as far as each input walks along all of them as one, or along none."""
    rank = max(map(len, leads))
    padded = [(1,) * (rank - len(lead)) + lead for lead in leads]
    batch = tuple(map(max, zip(*padded, strict=True)))

    def allows(count: int, lead: Shape, whole: Shape, own: Shape) -> bool:
        taken = count - (rank - len(lead))
        if whole[:count] == (1,) * count:
            return True
        is_whole = whole[:count] == batch[:count] and 0 not in whole
        return is_whole and leading_rows(lead, own, taken).ndim == taken

    counts = range(rank, -1, -1)
    given = [*zip(leads, padded, strides, strict=True)]
    return next(batch[:n] for n in counts if all(allows(n, *each) for each in given))
