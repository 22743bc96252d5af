"""Cosine and sine transforms, with the arguments of `scipy.fft`."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, Literal

from cubutterfly import _arguments, _operands, pipelines
from cubutterfly._arrays.base import Arrays
from cubutterfly._cpu import fourier
from cubutterfly._libraries import library_of
from cubutterfly._replay.functions import replayed
from cubutterfly._request import NORMS, OPPOSITE_NORM, Geometry, Request, Shape, geometry
from cubutterfly._types import COMPLEX_OF, REAL_OF, is_integer, widened

__all__ = ["dct", "dctn", "dst", "dstn", "idct", "idctn", "idst", "idstn"]

_Norm = Literal["backward", "ortho", "forward"] | None
_Integers = int | Sequence[int] | None
_INVERSE_TYPE = {1: 1, 2: 3, 3: 2, 4: 4}
# By the type, the size up to which one plan takes both axes of a plane. It loads each value twice.
_MOST_PLANE_POINTS = {2: 1 << 8, 3: 1 << 18}
# The largest plane whose rows take a matrix, in the block that has transformed its columns.
_NARROW_ROWS, _NARROW_COLUMNS = 256, 16


@replayed
def dct(
    x: Any,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
    *,
    orthogonalize: bool | None = None,
    dim: int | None = None,
) -> Any:
    """The cosine transform of type 1 to 4. See `scipy.fft.dct`."""
    return transform("dct", x, type, *_one_axis(n, axis, dim), norm, orthogonalize)


@replayed
def dctn(
    x: Any,
    type: int = 2,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    *,
    orthogonalize: bool | None = None,
    dim: _Integers = None,
) -> Any:
    """`dct` over any number of axes."""
    return transform("dctn", x, type, s, _arguments.axes(axes, dim), norm, orthogonalize)


@replayed
def idct(
    x: Any,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
    *,
    orthogonalize: bool | None = None,
    dim: int | None = None,
) -> Any:
    """The inverse of `dct` of that type."""
    return transform("idct", x, type, *_one_axis(n, axis, dim), norm, orthogonalize)


@replayed
def idctn(
    x: Any,
    type: int = 2,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    *,
    orthogonalize: bool | None = None,
    dim: _Integers = None,
) -> Any:
    """`idct` over any number of axes."""
    return transform("idctn", x, type, s, _arguments.axes(axes, dim), norm, orthogonalize)


@replayed
def dst(
    x: Any,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
    *,
    orthogonalize: bool | None = None,
    dim: int | None = None,
) -> Any:
    """The sine transform of type 1 to 4. See `scipy.fft.dst`."""
    return transform("dst", x, type, *_one_axis(n, axis, dim), norm, orthogonalize)


@replayed
def dstn(
    x: Any,
    type: int = 2,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    *,
    orthogonalize: bool | None = None,
    dim: _Integers = None,
) -> Any:
    """`dst` over any number of axes."""
    return transform("dstn", x, type, s, _arguments.axes(axes, dim), norm, orthogonalize)


@replayed
def idst(
    x: Any,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
    *,
    orthogonalize: bool | None = None,
    dim: int | None = None,
) -> Any:
    """The inverse of `dst` of that type."""
    return transform("idst", x, type, *_one_axis(n, axis, dim), norm, orthogonalize)


@replayed
def idstn(
    x: Any,
    type: int = 2,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    *,
    orthogonalize: bool | None = None,
    dim: _Integers = None,
) -> Any:
    """`idst` over any number of axes."""
    return transform("idstn", x, type, s, _arguments.axes(axes, dim), norm, orthogonalize)


def _one_axis(n: int | None, axis: int, dim: int | None) -> tuple[tuple[int] | None, int]:
    axis = axis if dim is None else _arguments.either("axis", axis, -1, dim)
    return None if n is None else _arguments.length(n), _arguments.integer(axis, "axis")


def transform(
    name: str,
    x: Any,
    type: int,
    s: _Integers,
    axes: _Integers,
    norm: _Norm,
    orthogonalize: bool | None,
) -> Any:
    """`name` is that of the function that was called."""
    if (kind := _arguments.integer(type, "type")) not in _INVERSE_TYPE:
        raise ValueError(f"invalid type {type!r}; use 1, 2, 3 or 4")
    axes, s = _arguments.integers(axes, "axes"), _arguments.integers(s, "s")
    norm = _arguments.choice(norm, "norm", NORMS)
    is_orthogonal = _arguments.flag(orthogonalize, "orthogonalize")
    is_orthogonal = norm == "ortho" if is_orthogonal is None else is_orthogonal
    arrays = library_of(x)
    x = _operands.numbers(arrays, x, name, "x")
    if (given := arrays.dtype_name(x.dtype)) == "float16" and arrays.follows_scipy:
        x, given = arrays.cast(x, arrays.dtype("float32")), "float32"
    call = (name, kind, s, axes, tuple(x.shape))
    if arrays.is_on_cpu(x) and not arrays.needs_gradient(x):
        real = arrays.default_float if is_integer(given) else REAL_OF.get(given, given)
        if run := _in_pocketfft(call, norm, is_orthogonal, real):
            dtype = arrays.dtype(COMPLEX_OF[widened(real)] if given in REAL_OF else real)
            return arrays.from_numpy(run(arrays.to_numpy(x)), x, dtype)

    shapes, is_sine, is_inverse = _geometry(*call), "dst" in name, name.startswith("i")
    shift = 0 if kind > 1 else 1 if is_sine else -1
    period = math.prod([2 * (n + shift) for n in shapes.lengths])
    divided = OPPOSITE_NORM[norm] if is_inverse else norm
    scale = period**-0.5 if norm == "ortho" else 1 / period if divided == "forward" else 1.0
    steps = dict(zip(shapes.axes, shapes.lengths, strict=True))
    options = (_INVERSE_TYPE[kind] if is_inverse else kind, is_sine, steps, scale)
    edge = math.sqrt(2) if is_orthogonal else 1.0
    if given not in REAL_OF:
        return _of_reals(arrays, x, *options, edge)
    real, imaginary = (_of_reals(arrays, part, *options, edge) for part in (x.real, x.imag))
    return arrays.complex(real, imaginary)


def _geometry(name: str, kind: int, s: Shape | None, axes: Shape | None, shape: Shape) -> Geometry:
    """An FFT has the same rules for lengths and axes."""
    shapes = geometry(Request("fft", False, axes, s), shape)
    if len(set(shapes.axes)) < len(shapes.axes):
        raise ValueError(f"all axes must be unique, unlike {axes}")
    if kind == 1 and "dct" in name and 1 in shapes.lengths:
        raise ValueError("a cosine transform of type 1 needs at least two points")
    return shapes


@lru_cache(maxsize=256)
def _in_pocketfft(
    call: tuple[Any, ...], norm: _Norm, is_orthogonal: bool, real: str
) -> Callable[[Any], Any] | None:
    """`call` has the arguments of `_geometry`. None if there is nothing to transform."""
    (name, kind, *_, shape), shapes = call, _geometry(*call)
    if not shapes.axes or 0 in shape:
        return None
    return fourier.trigonometric(name.removesuffix("n"), kind, shapes, norm, is_orthogonal, real)


def _of_reals(
    arrays: Arrays,
    x: Any,
    kind: int,
    is_sine: bool,
    steps: dict[int, int],
    scale: float,
    edge: float,
) -> Any:
    """The first kernel takes the whole scale, so no value outgrows the result on the way."""
    if not steps:
        return arrays.resized(x, tuple(x.shape), x.dtype)
    if len(steps) > 1 and arrays.dtype_name(x.dtype) == "float16":
        # Between the axes, values can be far smaller than the result, and would underflow.
        wide = arrays.cast(x, arrays.dtype("float32"))
        result = _of_reals(arrays, wide, kind, is_sine, steps, scale, edge)
        return arrays.cast(result, arrays.dtype("float16"))
    left, plane = dict(steps), (x.ndim - 2, x.ndim - 1)
    if kind in (2, 3) and not is_sine and all(left.get(axis) == x.shape[axis] for axis in plane):
        (m, n), whole = x.shape[-2:], None
        if m <= _NARROW_ROWS and n <= _NARROW_COLUMNS:
            whole = partial(pipelines.dct_narrow_plane, third=int(kind == 3))
        elif m * n <= _MOST_PLANE_POINTS[kind]:
            whole = partial(pipelines.dct_2_plane if kind == 2 else pipelines.dct_3_plane)
        if whole is not None:
            x = whole(x, scale=scale, edge=edge)
            left, scale = {axis: n for axis, n in left.items() if axis not in plane}, 1.0
    for axis in sorted(left, reverse=True):
        before, after, n = tuple(x.shape[:axis]), tuple(x.shape[axis + 1 :]), left[axis]
        columns = arrays.namespace.reshape(x, (*before, x.shape[axis], math.prod(after)))
        if kind == 1 and is_sine:
            x = pipelines.dst_1(columns, n, scale)
        elif kind == 1:
            x = pipelines.dct_1(columns, n, scale, edge)
        elif kind == 4:
            x = pipelines.dct_4(columns, n, int(is_sine), scale)
        else:
            x = (pipelines.dct_2 if kind == 2 else pipelines.dct_3)(
                columns, n, int(is_sine), scale, edge
            )
        x, scale = arrays.namespace.reshape(x, (*before, n, *after)), 1.0
    return x
