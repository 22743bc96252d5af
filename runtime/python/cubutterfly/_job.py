"""A transform of one layout of arrays, whatever the number of their leading rows."""

from typing import Any, NamedTuple

from cubutterfly import _checks, _limbs
from cubutterfly._cache import PlanCache
from cubutterfly._library import LibraryPlan
from cubutterfly._memory import Memory
from cubutterfly._request import Request, Shape, geometry, norm_factor, packed_strides
from cubutterfly._types import read_as
from cubutterfly._workload import Rows, View, Workload, describe, leading_rows

# The size classes end at 2^17 points, and then each holds eight times as many.
_FIRST_CLASS_BITS, _CLASS_BITS = 17, 3


class Target(NamedTuple):
    """An `out` that a plan writes itself."""

    strides: Shape | None  # None if it is packed
    dtype: str
    in_place: bool


class Job:
    """Everything about a call that is worked out once. `shapes` is that of the first call.

    A job `is_fixed` if every call will have the request's scale.
    """

    def __init__(
        self,
        arrays: Memory,
        request: Request,
        x: Any,
        spectra: Any,
        rows: Rows,
        target: Target | None,
        is_fixed: bool,
    ) -> None:
        request.check()
        shape, convolution = tuple(x.shape), spectra is not None
        shapes = self.shapes = geometry(request, shape, convolution)
        self.types = arrays.types(request, x.dtype, convolution)
        _checks.check_transform(request, shapes)
        self.device, self.limbs = arrays.device(x), request.limbs
        if convolution and shapes.is_split:
            raise ValueError(f"a convolution cannot repeat an axis, or have so many: {shapes.axes}")
        if convolution:
            _checks.check_spectra(request, shapes, request.elements(spectra.shape))
            self.spectra_dtype = x.dtype if request.elementwise else arrays.holder(self.types.data)
        self.dtype = arrays.holder(self.types.output)
        self.tail = shapes.output[rows.ndim :]
        factor = 1.0 if convolution else norm_factor(request, shapes.lengths)
        # A plan of scale 1 compiles kernels that cannot scale, and others when a launch needs them.
        plan_scale = 0.5 if factor != 1 or (is_fixed and request.scale != 1) else 1.0
        self.factor = factor / plan_scale
        self.is_alike = rows.stride is None and (shape, x.dtype) == (shapes.output, self.dtype)

        # A plan cannot pad an empty axis, a last block or a bit-reversed input.
        reads_whole = request.block is not None or (request.inverse and request.order != "natural")
        reads_whole |= any(map(request.in_pairs, shapes.lengths))
        needs_padding = any(
            shape[axis] < (shapes.input[axis] if reads_whole else 1) for axis in shapes.axes
        )
        has_work = bool(shapes.axes) and 0 not in self.tail
        given = arrays.dtype_name(x.dtype)
        wide = read_as(request, given)
        if wide != given and not arrays.has(wide):
            raise TypeError(
                f"this modulus needs {given} data read as {wide}, which "
                f"{arrays.namespace.__name__} lacks; in JAX, set jax_enable_x64"
            )
        self.needs_copy = needs_padding or wide != given
        self.is_direct = has_work and not (shapes.is_split or self.needs_copy)
        if not self.is_direct:
            return
        strides = packed_strides(shape) if rows.stride is None else arrays.strides(x)
        source = View(shape, strides, given)
        own, dtype, in_place = target or Target(None, self.types.output, False)
        result = View(shapes.output, own or packed_strides(shapes.output), dtype)
        filters = _filter_batch(request, len(shape), spectra) if convolution else None
        data = self.types.data
        workload = describe(request, shapes, data, source, result, rows, filters, in_place)
        self._workload = workload._replace(scale=plan_scale)
        self._row_points = self._workload.row_points if self._workload.is_outermost else None
        self._classes: dict[int, Workload] = {}

    def plan(self, cache: PlanCache, rows: int, clusters: bool = True) -> LibraryPlan:
        """One that can launch that many rows."""
        device, points = self.device or 0, self._row_points
        if clusters and points and cache._tuning is None:
            most = rows_of_class(rows, points)
            if most not in self._classes:
                self._classes[most] = self._workload.with_rows(most)
            plan = cache._plan(self._classes[most], device)
            if plan.least_rows <= rows:
                return plan
        return cache._plan(self._workload.with_rows(rows)._replace(clusters=clusters), device)


def rows_of_class(rows: int, row_points: int) -> int:
    """The most rows of the size class that has that many."""
    bits = max((rows * row_points - 1).bit_length(), _FIRST_CLASS_BITS)
    bits += (_FIRST_CLASS_BITS - bits) % _CLASS_BITS
    return (1 << bits) // row_points if rows > 1 else 1


def find_job(
    arrays: Memory, request: Request, x: Any, spectra: Any, target: Target | None, cache: PlanCache
) -> tuple[Job, Rows]:
    _limbs.check(arrays, request, x)
    shape = tuple(x.shape)
    ndim, strides = len(shape), None if arrays.is_packed(x) else arrays.strides(x)
    limit = min(request.axes_of(ndim), default=0)
    if (modulus_axis := request.modulus_axis_of(ndim)) is not None:
        limit = max(min(limit, modulus_axis), 0)
    rows = leading_rows(shape, strides, 0 if target and target.strides else limit)
    filters = None
    if spectra is not None:
        # The rows either share their filters, or each have their own.
        batch = _filter_batch(request, ndim, spectra)
        is_shared = batch[: rows.ndim] == (1,) * rows.ndim
        if len(batch) > ndim - request.limb_axes or not (
            is_shared or batch[: rows.ndim] == shape[: rows.ndim]
        ):
            rows = leading_rows(shape, strides, 0)
        filters = (
            is_shared,
            batch[rows.ndim :],
            request.elements(spectra.shape)[-len(request.axes_of(ndim)) :],
        )
    merged = rows.ndim
    layout = (shape[merged:], strides and strides[merged:], rows.stride, ndim, x.dtype)
    key = (request[:-1], arrays, arrays.device(x), layout, filters, target)
    if (job := cache._jobs.get(key)) is None:
        job = Job(arrays, request, x, spectra, rows, target, is_fixed=cache._tuning is not None)
        if rows.size:  # with no rows, nothing shows whether they share their filters
            cache._add_job(key, job)
    return job, rows


def _filter_batch(request: Request, ndim: int, spectra: Any) -> Shape:
    """The number of filters along each axis of the signal."""
    axes = request.axes_of(ndim)
    own = [*(1,) * (ndim - spectra.ndim), *request.elements(spectra.shape)[: -len(axes)]]
    for axis in sorted(axes):
        own.insert(axis, 1)
    return tuple(own)
