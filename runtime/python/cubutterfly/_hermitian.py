"""The FFTs of a signal with Hermitian symmetry, which has a real spectrum."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from cubutterfly import _arguments, _dispatch
from cubutterfly._arrays import ndarrays
from cubutterfly._arrays.base import Arrays
from cubutterfly._cpu import fourier
from cubutterfly._libraries import library_of
from cubutterfly._request import NORMS, OPPOSITE_NORM, Request, Shape, geometry
from cubutterfly._types import REAL_OF
from opwright.generated.python import cubutterfly_functions as functions

__all__ = ["hfft", "hfft2", "hfftn", "ihfft", "ihfft2", "ihfftn"]

_Integers = int | Sequence[int] | None


def _transform(
    real: Callable[..., Any], a: Any, n: Any, axis: Any, norm: Any, *rest: Any, is_inverse: bool
) -> Any:
    """`real` is the real FFT that does the work, and `is_inverse` tells its direction."""
    out, scale, dim = rest
    norm = OPPOSITE_NORM[_arguments.choice(norm, "norm", NORMS)]
    arrays = library_of(a)
    x, is_plain = arrays.asarray(a), out is None and type(scale) is float and scale == 1
    if is_plain and arrays.is_on_cpu(x):
        request, *_ = real(_dispatch.Probe(), n, axis, norm, dim=dim)
        if (result := _on_cpu(arrays, request, x)) is not None:
            return result
    if is_inverse:
        return real(arrays.conjugate(x), n, axis, norm, out, scale=scale, dim=dim)
    result = arrays.conjugate(real(x, n, axis, norm, out, scale=scale, dim=dim))
    if out is None:
        return result
    arrays.assign(out, result)
    return out


def _on_cpu(arrays: Arrays, request: Request, x: Any) -> Any:
    """A real FFT with its spectrum conjugated, or None unless pocketfft does all of that."""
    run = _in_pocketfft(request, tuple(x.shape), arrays.dtype_name(x.dtype))
    if run is None or arrays.needs_gradient(x):
        return None
    values = run(arrays.to_numpy(x))
    return arrays.from_numpy(values, x, arrays.dtype(ndarrays.ARRAYS.dtype_name(values.dtype)))


@lru_cache(maxsize=256)
def _in_pocketfft(request: Request, shape: Shape, dtype: str) -> Callable[[Any], Any] | None:
    """For the usual calls. It conjugates as it goes, which saves a pass."""
    shapes, real = geometry(request, shape), REAL_OF.get(dtype, dtype) if request.inverse else dtype
    if real not in ("float32", "float64") or shapes.is_split or 0 in shape:
        return None
    name = "hfft" if request.inverse else "ihfft"
    return fourier.pocketfft(name, shapes.lengths, shapes.axes, OPPOSITE_NORM[request.norm])


def hfft(
    a: Any,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: Any = None,
    *,
    scale: Any = 1.0,
    dim: _Integers = None,
) -> Any:
    """The real spectrum of a Hermitian signal, of which `a` is the first half. As in numpy.fft."""
    return _transform(functions.irfft, a, n, axis, norm, out, scale, dim, is_inverse=True)


def hfft2(
    a: Any,
    s: _Integers = None,
    axes: _Integers = (-2, -1),
    norm: str | None = None,
    out: Any = None,
    *,
    scale: Any = 1.0,
    dim: _Integers = None,
) -> Any:
    """`hfft` over two axes."""
    return _transform(functions.irfft2, a, s, axes, norm, out, scale, dim, is_inverse=True)


def hfftn(
    a: Any,
    s: _Integers = None,
    axes: _Integers = None,
    norm: str | None = None,
    out: Any = None,
    *,
    scale: Any = 1.0,
    dim: _Integers = None,
) -> Any:
    """`hfft` over any number of axes."""
    return _transform(functions.irfftn, a, s, axes, norm, out, scale, dim, is_inverse=True)


def ihfft(
    a: Any,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: Any = None,
    *,
    scale: Any = 1.0,
    dim: _Integers = None,
) -> Any:
    """The inverse of `hfft`."""
    return _transform(functions.rfft, a, n, axis, norm, out, scale, dim, is_inverse=False)


def ihfft2(
    a: Any,
    s: _Integers = None,
    axes: _Integers = (-2, -1),
    norm: str | None = None,
    out: Any = None,
    *,
    scale: Any = 1.0,
    dim: _Integers = None,
) -> Any:
    """`ihfft` over two axes."""
    return _transform(functions.rfft2, a, s, axes, norm, out, scale, dim, is_inverse=False)


def ihfftn(
    a: Any,
    s: _Integers = None,
    axes: _Integers = None,
    norm: str | None = None,
    out: Any = None,
    *,
    scale: Any = 1.0,
    dim: _Integers = None,
) -> Any:
    """`ihfft` over any number of axes."""
    return _transform(functions.rfftn, a, s, axes, norm, out, scale, dim, is_inverse=False)
