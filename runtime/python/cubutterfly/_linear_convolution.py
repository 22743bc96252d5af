"""Linear convolutions, with the arguments of `scipy.signal.fftconvolve` and of FlashFFTConv."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, Literal

from cubutterfly import _arguments, _dispatch, _operands, pipelines
from cubutterfly._arrays.base import Arrays
from cubutterfly._libraries import library_of
from cubutterfly._replay.functions import replayed
from cubutterfly._request import Request, Shape, axis_index
from cubutterfly._types import (
    COMPLEX_OF,
    REAL_OF,
    SIXTEEN_BITS,
    common_precision,
    is_integer,
    widened,
)

__all__ = ["causal_convolve", "fftconvolve"]

_MODES = ("full", "same", "valid")
# Overlap-save takes blocks of eight times the taps, but at least twice, within these lengths. The
# longest is what one thread block holds in single precision.
_LEAST_BLOCK, _MOST_BLOCK = 1024, 16384
_FAST_ODD_FACTORS = (1, 3, 5, 9, 15)


@replayed
def fftconvolve(
    in1: Any,
    in2: Any,
    mode: Literal["full", "same", "valid"] = "full",
    axes: int | Sequence[int] | None = None,
    *,
    dim: int | Sequence[int] | None = None,
) -> Any:
    """The linear convolution along `axes`, or all; the others broadcast. See `scipy.signal`."""
    arrays, axes = library_of(in1), _arguments.axes(axes, dim)
    a = _operands.numbers(arrays, in1, "fftconvolve", "in1")
    b = _operands.numbers(arrays, in2, "fftconvolve", "in2")
    _arguments.choice(mode, "mode", _MODES)
    if a.ndim != b.ndim:
        raise ValueError(f"`in1` and `in2` need the same number of axes, not {a.ndim} and {b.ndim}")
    real, is_complex = _common_type(arrays, a, b)
    dtype = COMPLEX_OF[widened(real)] if is_complex else real
    if 0 in (*a.shape, *b.shape):
        return arrays.empty(a, (0,), arrays.dtype(dtype))
    if real in SIXTEEN_BITS and any(is_integer(arrays.dtype_name(x.dtype)) for x in (a, b)):
        # The result's type may not hold the integers.
        a, b = (
            _as(arrays, x, "float32") if is_integer(arrays.dtype_name(x.dtype)) else x
            for x in (a, b)
        )
        return _as(arrays, fftconvolve(a, b, mode, axes), dtype)
    along = _convolved_axes(tuple(a.shape), tuple(b.shape), _arguments.integers(axes, "axes"))
    whole = [m + n - 1 if i in along else max(m, n) for i, (m, n) in enumerate(_pairs(a, b))]
    wanted = list(a.shape) if mode == "same" else list(whole)
    if mode == "valid":
        excesses = [a.shape[axis] - b.shape[axis] for axis in along]
        if min(excesses, default=0) < 0 < max(excesses, default=0):
            raise ValueError("in the `valid` mode, one input must be as long on every axis")
        for axis, excess in zip(along, excesses, strict=True):
            wanted[axis] = abs(excess) + 1
    kept = [
        slice((n - count) // 2, (n + count) // 2) for n, count in zip(whole, wanted, strict=True)
    ]

    # Along the other axes the product broadcasts, so the inputs are cropped in its place.
    a, b = (
        x[tuple([slice(None) if i in along or n == 1 else kept[i] for i, n in enumerate(x.shape)])]
        for x in (a, b)
    )
    if not along:
        return _as(arrays, a, dtype) * _as(arrays, b, dtype)
    # The pipelines save passes over a GPU's memory, but on the CPU each of their steps is one.
    if len(along) > 1 or arrays.is_on_cpu(a):
        batch = [a.shape[i] if i in along else n for i, n in enumerate(wanted)]
        a = arrays.namespace.broadcast_to(a, tuple(batch))
        return _as(arrays, _in_one_transform(a, b, along, kept, dtype), dtype)
    (axis,) = along
    a, b = (
        arrays.moveaxis(x, axis, -1) for x in ((a, b) if a.shape[axis] >= b.shape[axis] else (b, a))
    )
    return arrays.moveaxis(_along_last(arrays, a, b, kept[axis], dtype), -1, axis)


@replayed
def causal_convolve(u: Any, k: Any, pregate: Any = None, postgate: Any = None) -> Any:
    """`postgate` times the causal convolution of `u * pregate` with `k`, along the last axis.

    u: Real signals, such as (batch, channels, length). The result has their length and type.
    k: Filters of any length, whose other axes broadcast, such as (channels, taps).
    pregate, postgate: Either or both, as long as `u`.
    """
    arrays = library_of(u)
    given = {"u": u, "k": k, "pregate": pregate, "postgate": postgate}
    for name, x in ((name, x) for name, x in given.items() if x is not None or "gate" not in name):
        x = given[name] = _operands.numbers(arrays, x, "causal_convolve", name)
        if arrays.dtype_name(x.dtype) in REAL_OF:
            raise TypeError(f"`{name}` must be real; fftconvolve takes complex arrays")
        if x.ndim == 0 or x.shape[-1] == 0:
            raise ValueError(f"`{name}` needs points along its last axis, not {tuple(x.shape)}")
        if name.endswith("gate") and x.shape[-1] != given["u"].shape[-1]:
            raise ValueError(f"`{name}` has {x.shape[-1]} points, and `u` {given['u'].shape[-1]}")
    shapes = {name: tuple(x.shape) for name, x in given.items() if x is not None}
    for extents in zip_longest(*(shape[-2::-1] for shape in shapes.values()), fillvalue=1):
        longer = [n for n in extents if n != 1]
        if any(n != longer[0] for n in longer):
            raise ValueError(f"cannot broadcast the axes before the last, of {shapes}")
    u, k, pregate, postgate = given.values()
    length = u.shape[-1]
    k = k if k.shape[-1] <= length else k[..., :length]
    if "float64" in (_float_name(arrays, x) for x in (u, pregate, postgate) if x is not None):
        k = _as(arrays, k, "float64")
    spectrum = pipelines.right_angle_spectrum(k, _fast_length((length + k.shape[-1]) // 2))
    gates = [u if gate is None else gate for gate in (pregate, postgate)]
    flags = [int(gate is not None) for gate in (pregate, postgate)]
    result = pipelines.right_angle_convolve(u, spectrum, *gates, 0, length, *flags)
    return _as(arrays, result, _float_name(arrays, u))


def _pairs(a: Any, b: Any) -> list[tuple[int, int]]:
    return list(zip(a.shape, b.shape, strict=True))


def _float_name(arrays: Arrays, x: Any) -> str:
    name = arrays.dtype_name(x.dtype)
    return arrays.default_float if is_integer(name) else name


def _common_type(arrays: Arrays, a: Any, b: Any) -> tuple[str, bool]:
    """The result's real type, and whether it is complex."""
    one, other = arrays.dtype_name(a.dtype), arrays.dtype_name(b.dtype)
    real = common_precision(Request("fft"), one, other, arrays.has, arrays.default_float)
    assert real is not None, "both hold numbers"
    real = "float32" if real == "float16" and arrays.follows_scipy else real
    return real, one in REAL_OF or other in REAL_OF


def _as(arrays: Arrays, x: Any, dtype: str) -> Any:
    return x if arrays.dtype_name(x.dtype) == dtype else arrays.cast(x, arrays.dtype(dtype))


def _convolved_axes(one: Shape, other: Shape, given: Shape | None) -> Shape:
    """Without those on which either input has one point, since that is a product."""
    axes = [axis_index(i, len(one), "axes") for i in (range(len(one)) if given is None else given)]
    if given == () or len(set(axes)) < len(axes):
        raise ValueError(f"`axes` needs at least one axis, and none twice, not {given}")
    for axis, (m, n) in enumerate(zip(one, other, strict=True)):
        if axis not in axes and m != n and 1 not in (m, n):
            raise ValueError(f"the shapes {one} and {other} do not broadcast along axis {axis}")
    return tuple([axis for axis in sorted(axes) if 1 not in (one[axis], other[axis])])


def _fast_length(least: int) -> int:
    return min([odd << ((int(least) - 1) // odd).bit_length() for odd in _FAST_ODD_FACTORS])


def _least_period(m: int, n: int, kept: slice) -> int:
    """Points that wrap round may land before those that are kept."""
    return max(kept.stop, m + n - 1 - kept.start)  # type: ignore[no-any-return]


def _in_one_transform(a: Any, b: Any, axes: Shape, kept: Sequence[slice], dtype: str) -> Any:
    sizes = tuple([_fast_length(_least_period(a.shape[i], b.shape[i], kept[i])) for i in axes])
    op, ends = "fft" if dtype in REAL_OF else "rfft", tuple([kept[axis].stop for axis in axes])
    request = Request(op, False, axes, sizes, precision=REAL_OF.get(dtype, dtype), kept=ends)
    result = _dispatch.convolve(request[:-1], 1.0, a, b, False, None)
    return result[tuple([kept[i] if i in axes else slice(None) for i in range(a.ndim)])]


def _along_last(arrays: Arrays, x: Any, taps: Any, kept: slice, dtype: str) -> Any:
    """The taps are no longer than the signal."""
    x, taps = (each[..., : kept.stop] for each in (x, taps))  # no later point reaches the result
    count, span = taps.shape[-1], (kept.start, kept.stop - kept.start)
    period = _least_period(x.shape[-1], count, kept)
    real, is_complex = REAL_OF.get(dtype, dtype), dtype in REAL_OF
    block = min(max(1 << (8 * int(count - 1) - 1).bit_length(), _LEAST_BLOCK), _MOST_BLOCK)
    block //= 2 if block == _MOST_BLOCK and real == "float64" else 1
    if 2 * (count - 1) <= block < period // (1 if is_complex else 2):
        spectrum = arrays.apply(Request("fft", sizes=(block,), precision=widened(real)), taps)
        x = x if arrays.dtype_name(x.dtype) in REAL_OF else _as(arrays, x, real)
        pipeline = pipelines.overlap_save if is_complex else pipelines.overlap_save_real
        return pipeline(x, spectrum, count, *span)
    if is_complex:
        batch = [max(m, n) for m, n in _pairs(x, taps)[:-1]]
        x = arrays.namespace.broadcast_to(x, (*batch, x.shape[-1]))
        return _in_one_transform(x, taps, (x.ndim - 1,), [kept] * x.ndim, dtype)
    x, taps = _as(arrays, x, real), _as(arrays, taps, real)
    spectrum = pipelines.right_angle_spectrum(taps, _fast_length((period + 1) // 2))
    return pipelines.right_angle_convolve(x, spectrum, x, x, *span)
