"""The `scipy.fft` back end. What it does not do, such as long doubles, SciPy does."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from cubutterfly import _arguments, _dispatch, _hermitian, _trigonometric
from cubutterfly._arrays import ndarrays
from cubutterfly._libraries import library_of
from cubutterfly._request import Request

# By the stem of SciPy's name: the operator, and whether it is the inverse.
_TRANSFORMS = {
    "fft": ("fft", False),
    "ifft": ("fft", True),
    "rfft": ("rfft", False),
    "irfft": ("rfft", True),
}
_HERMITIAN = {"hfft": _hermitian.hfftn, "ihfft": _hermitian.ihfftn}
_TRIGONOMETRIC = ("dct", "idct", "dst", "idst")
_SERVED = {*_TRANSFORMS, *_HERMITIAN, *_TRIGONOMETRIC}


def __ua_function__(
    method: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    stem, form, names = _parts(method.__name__)
    if stem not in _SERVED:
        return NotImplemented
    given = dict(zip(names, arguments, strict=False), **options)
    x, arrays = given["x"], library_of(given["x"])
    if arrays is ndarrays.ARRAYS:
        x = np.asarray(x)
        if x.dtype.char in "gGO":
            return NotImplemented
        x = x.astype(np.float32) if x.dtype.char == "e" else x
    if given.get("plan") is not None:
        return NotImplemented

    if given.get("workers") is not None:
        import scipy.fft

        with scipy.fft.set_workers(given["workers"]):  # checks it; the GPU has no use for it
            pass
    try:
        return _transform(stem, form, x, given)
    except (TypeError, ValueError) as error:
        if arrays is ndarrays.ARRAYS:
            _raise_scipys_wording(error, method, given)
        raise


@cache
def _parts(name: str) -> tuple[str, str, tuple[str, ...]]:
    """A function's stem, its suffix for several axes, and its positional parameters."""
    form = name.removeprefix(stem := name.rstrip("2n"))
    names = (*(("s", "axes") if form else ("n", "axis")), "norm", "overwrite_x", "workers")
    if stem in _TRIGONOMETRIC:
        return stem, form, ("x", "type", *names, "orthogonalize")
    return stem, form, ("x", *names)


def _raise_scipys_wording(
    error: Exception, method: Callable[..., Any], given: Mapping[str, Any]
) -> None:
    """Code that is written for SciPy may match its messages. Its results are never used."""
    import scipy.fft

    try:
        with scipy.fft.set_backend("scipy", only=True):
            method(**{**given, "overwrite_x": False})
    except Exception as theirs:
        if isinstance(theirs, type(error)):
            raise theirs from None


def _transform(stem: str, form: str, x: Any, given: Mapping[str, Any]) -> Any:
    if form:
        axes = _integers(given.get("axes", (-2, -1) if form == "2" else None), "axes")
        sizes = _integers(given.get("s"), "shape")
        _check_axes(axes, sizes, x.ndim)
    else:
        axes = (_arguments.integer(given.get("axis", -1), "axis"),)
        sizes = _integers(given.get("n"), "n")
        if sizes and sizes[0] < 1:
            raise ValueError(f"invalid number of data points ({sizes[0]}) specified")

    norm = given.get("norm")
    if stem in _TRIGONOMETRIC:
        options = (given.get("type", 2), sizes, axes, norm, given.get("orthogonalize"))
        return _trigonometric.transform(stem + form, x, *options)
    if stem in _HERMITIAN:
        return _HERMITIAN[stem](x, sizes, axes, norm)
    request = Request(*_TRANSFORMS[stem], axes, sizes, norm)
    return _dispatch.transform(request[:-1], 1.0, x, None)


def _integers(value: Any, name: str) -> tuple[int, ...] | None:
    if value is None:
        return None
    values = tuple(value) if np.iterable(value) else (value,)
    if not all(isinstance(each, numbers.Integral) for each in values):
        raise ValueError(f"{name} must be a scalar or iterable of integers")
    return tuple(map(int, values))


def _check_axes(axes: Sequence[int] | None, sizes: Sequence[int] | None, ndim: int) -> None:
    """SciPy is stricter than NumPy here."""
    if axes is None:
        if sizes is not None and len(sizes) > ndim:
            raise ValueError("shape requires more axes than are present")
    elif not all(-ndim <= axis < ndim for axis in axes):
        raise ValueError("axes exceeds dimensionality of input")
    elif len({axis % ndim for axis in axes}) != len(axes):
        raise ValueError("all axes must be unique")
