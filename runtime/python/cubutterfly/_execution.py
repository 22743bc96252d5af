"""Runs a request on arrays whose memory holds their values."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from cubutterfly import _availability, _limbs, _types
from cubutterfly._cache import PlanCache
from cubutterfly._cpu import running
from cubutterfly._job import Job, Target, find_job
from cubutterfly._launch import Bound, Launched, byte_range, is_staged, launcher, this_thread
from cubutterfly._library import NO_OPERANDS
from cubutterfly._memory import Memory
from cubutterfly._request import Request, Shape, geometry
from cubutterfly._workload import is_nested, reach
from opwright.generated.python.cubutterfly_abi import CUBUTTERFLY_MAX_EXECUTION_RANK
from opwright.generated.python.cubutterfly_operators import DATA_TYPES


def run(arrays: Memory, request: Request, x: Any, spectra: Any, out: Any, cache: PlanCache) -> Any:
    """Transforms `x`, or with `spectra` convolves it."""
    if out is None:
        return bind(arrays, request, x, spectra, cache).run(x, spectra, request.scale)
    job, rows = find_job(arrays, request, x, spectra, None, cache)
    shape = (*x.shape[: rows.ndim], *job.tail)
    check_output(arrays, request, shape, job.types.output, out)
    if arrays.device(out) != job.device:
        raise ValueError("`out` and the input are on different devices")
    arrays.prepare_output(out)
    check_apart(arrays, out)
    if job.is_direct and rows.size and (target := _target(arrays, job, x, spectra, out)):
        return bind(arrays, request, x, spectra, cache, target).run(x, spectra, request.scale, out)
    arrays.assign(out, run(arrays, request, x, spectra, None, cache))
    return out


def bind_into(arrays: Memory, request: Request, x: Any, out: Any, cache: PlanCache) -> Bound | None:
    """Repeats a `run` that one launch on a GPU served. It takes `out` in place of the spectra.

    If the arrays then overlap in another way than these, it returns None.
    """
    job, rows = find_job(arrays, request, x, None, None, cache)
    if job.device is None or not (job.is_direct and rows.size):
        return None
    if (target := _target(arrays, job, x, None, out)) is None:
        return None
    (launch, plans), address = bind(arrays, request, x, None, cache, target), arrays.address
    (low, high), (start, end) = byte_range(arrays, x), byte_range(arrays, out)
    # The distances from `x` to `out` at which they just touch.
    before, after = (edge + address(out) - address(x) for edge in (low - end, high - start))
    in_place, prepare = target.in_place, arrays.prepare_output

    def run(x: Any, out: Any, scale: float) -> Any:
        distance = address(out) - address(x)
        if distance != 0 if in_place else before < distance < after:
            return None
        prepare(out)
        return launch(x, None, scale, out)

    return Bound(run, plans)


def binder_of_rows(
    arrays: Memory, request: Request, like: Any, cache: PlanCache
) -> Callable[[Shape], Bound | None] | None:
    """If one launch on a GPU serves this packed array, what binds another by its shape alone.

    That returns None unless the shapes differ only in the sizes of the leading rows.
    """
    job, rows = find_job(arrays, request, like, None, None, cache)
    if job.device is None or not (job.is_direct and rows.ndim):
        return None
    merged, entry = rows.ndim, like.shape[rows.ndim :]

    def bind_rows(shape: Shape) -> Bound | None:
        leading = shape[:merged]
        if shape[merged:] != entry or not (count := math.prod(leading)):
            return None
        return _on_gpu(arrays, job, count, (*leading, *job.tail), cache)

    return bind_rows


def check_output(arrays: Memory, request: Request, shape: Shape, dtype: str, out: Any) -> None:
    if tuple(out.shape) != shape:
        raise ValueError(f"`out` has the shape {tuple(out.shape)}, not {shape}")
    _types.check_output(request, dtype, arrays.dtype_name(out.dtype))


def check_apart(arrays: Memory, out: Any) -> None:
    """Raises if two elements of `out` have the same memory."""
    if arrays.is_packed(out) or not arrays.is_addressable(out) or 0 in out.shape:
        return
    shape, strides = tuple(out.shape), arrays.strides(out)
    if is_nested(shape, strides):
        return
    low, high = reach(shape, strides)
    places = (np.arange(size) * stride for size, stride in zip(shape, strides, strict=True))
    count = math.prod(shape)
    if high - low < count or np.unique(reduce(np.add.outer, places)).size < count:
        raise ValueError(f"`out` overlaps itself: it has the shape {shape} and strides {strides}")


def bind(
    arrays: Memory,
    request: Request,
    x: Any,
    spectra: Any,
    cache: PlanCache,
    target: Target | None = None,
) -> Bound:
    """Makes the plans that the call needs. The request's own scale plays no part."""
    if not (arrays.is_addressable(x) and _limbs.are_whole(arrays, request.limbs, x)):
        return _after_copy(arrays, request, x, tuple(x.shape), spectra, cache, target)
    job, rows = find_job(arrays, request, x, spectra, target, cache)
    shape = (*x.shape[: rows.ndim], *job.tail)
    if spectra is not None and arrays.device(spectra) != job.device:
        raise ValueError("the signal and the filter are on different devices")
    if not (job.is_direct and rows.size):
        return _bind_indirectly(arrays, request, job, x, shape, spectra, cache)
    if arrays.is_traced:
        running.algebra_of(request, job, spectra is not None)  # refuses what a launch would, later
        bound = Bound(lambda x, b, scale: arrays.trace(request._replace(scale=scale), x, b))
    elif is_staged(arrays, job.device) and _has_gaps(arrays, x):
        return _after_copy(arrays, request, x, tuple(x.shape), spectra, cache, target)
    elif launched := _on_gpu(arrays, job, rows.size, shape, cache):
        bound = launched
    else:
        bound = running.bind(arrays, request, job, shape, spectra is not None)
    if spectra is None or (
        spectra.dtype == job.spectra_dtype
        and arrays.is_packed(spectra)
        and arrays.is_addressable(spectra)
    ):
        return bound

    def with_packed_spectra(x: Any, spectra: Any, *rest: Any) -> Any:
        return bound.run(x, arrays.resized(spectra, spectra.shape, job.spectra_dtype), *rest)

    return Bound(with_packed_spectra, bound.plans)


def _on_gpu(arrays: Memory, job: Job, rows: int, shape: Shape, cache: PlanCache) -> Bound | None:
    factor = job.factor

    def enqueue(plan: Any, used: Any, address: Any, scale: float, scratch: int, stream: int) -> Any:
        x, y, size = address(used[0]), address(used[-1]), plan.workspace_bytes
        spectra = NO_OPERANDS if len(used) == 2 else [address(used[1])]
        return plan.launch(plan.pointer, x, spectra, y, scratch, size, stream, scale * factor, rows)

    if not (bound := launcher(arrays, job.device, partial(job.plan, cache, rows), enqueue)):
        return None
    is_alike = job.is_alike and not is_staged(arrays, job.device)
    launch, allocate = bound.run, arrays.allocator(shape, job.dtype, is_alike)

    def run(x: Any, spectra: Any, scale: float, out: Any = None) -> Any:
        y = allocate(x) if out is None else out
        launch((x, y) if spectra is None else (x, spectra, y), scale)
        if this_thread.listener:
            inputs = (x,) if spectra is None else (x, spectra)
            this_thread.listener(Launched(bound, inputs, (y,), scale))
        return y

    return Bound(run, bound.plans)


def _has_gaps(arrays: Memory, x: Any) -> bool:
    low, high = reach(tuple(x.shape), arrays.strides(x))
    return high - low > math.prod(x.shape)


def _bind_indirectly(
    arrays: Memory, request: Request, job: Job, x: Any, shape: Shape, spectra: Any, cache: PlanCache
) -> Bound:
    if 0 in shape:
        return Bound(lambda x, *_: arrays.empty(x, shape, job.dtype))
    if not job.shapes.axes:

        def copy(x: Any, spectra: None, scale: float) -> Any:
            y = arrays.resized(x, shape, job.dtype)
            return y if scale == 1 else y * scale

        return Bound(copy)
    shapes = geometry(request, tuple(x.shape), spectra is not None)
    if job.needs_copy:
        return _after_copy(arrays, shapes.resolved(request), x, shapes.input, spectra, cache, None)

    first, second = split(shapes.resolved(request), job.types)
    one = bind(arrays, first, x, None, cache)
    dtype = arrays.holder(arrays.types(first, x.dtype, False).output)
    middle = arrays.empty(x, geometry(first, tuple(x.shape)).output, dtype)
    other = bind(arrays, second, middle, None, cache)
    return Bound(
        lambda x, _, scale: other.run(one.run(x, None, 1.0), None, scale), one.plans + other.plans
    )


def split(request: Request, types: _types.Types) -> tuple[Request, Request]:
    """Two steps for a resolved request whose axes repeat, or are more than a plan has."""
    assert request.axes is not None
    if len(request.primes) > 1:
        raise ValueError(
            f"several moduli need at most {CUBUTTERFLY_MAX_EXECUTION_RANK} axes, none repeated"
        )
    order = request.turns(len(request.axes))
    axes = [request.axes[place] for place in order]
    cut = next(
        i for i, axis in enumerate(axes) if axis in axes[:i] or i == CUBUTTERFLY_MAX_EXECUTION_RANK
    )
    first = request.part(sorted(order[:cut]), is_last=False)
    second = request.part(sorted(order[cut:]), is_last=True)
    if _types.is_integer(types.output):
        return first, second
    precision = _types.REAL_OF.get(types.output, types.output)
    return first._replace(precision=_types.widened(precision)), second._replace(precision=precision)


def _after_copy(
    arrays: Memory,
    request: Request,
    x: Any,
    shape: Shape,
    spectra: Any,
    cache: PlanCache,
    target: Target | None,
) -> Bound:
    """Transforms a packed copy of that shape."""
    arrays.types(request, x.dtype, spectra is not None)  # refuses a type that cannot be copied
    # In the machine's byte order.
    dtype = arrays.dtype(_types.read_as(request, arrays.dtype_name(x.dtype)))
    bound = bind(arrays, request, arrays.empty(x, shape, dtype), spectra, cache, target)
    return Bound(lambda x, *rest: bound.run(arrays.resized(x, shape, dtype), *rest), bound.plans)


def _target(arrays: Memory, job: Job, x: Any, spectra: Any, out: Any) -> Target | None:
    """How a plan writes `out`, if it can do so with no copy."""
    if job.device is None and not _availability.may_be_available():
        return None
    result, dtype = job.types.output, arrays.dtype_name(out.dtype)
    is_same_kind = dtype in DATA_TYPES and ("complex" in dtype) == ("complex" in result)
    if not arrays.is_addressable(out) or not (
        dtype == result or (is_same_kind and not _types.is_integer(result))
    ):
        return None
    if not all(_limbs.are_whole(arrays, job.limbs, each) for each in (x, out)):
        return None
    strides = None if arrays.is_packed(out) else arrays.strides(out)
    if is_staged(arrays, job.device):
        return None if strides else Target(None, dtype, False)
    if strides and not is_nested(tuple(out.shape), strides):
        return None
    start, end = byte_range(arrays, out)

    def overlaps(other: Any) -> bool:
        low, high = byte_range(arrays, other)
        return low < end and start < high

    if not arrays.is_addressable(x) or (spectra is not None and overlaps(spectra)):
        return None
    in_place = x is out or (
        (arrays.address(x), x.shape, x.dtype, arrays.strides(x))
        == (arrays.address(out), out.shape, out.dtype, arrays.strides(out))
    )
    if in_place:
        return Target(strides, dtype, True)
    return None if overlaps(x) else Target(strides, dtype, False)
