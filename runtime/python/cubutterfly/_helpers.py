"""The functions of `numpy.fft` and `scipy.fft` that transform nothing."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cubutterfly import _arguments
from cubutterfly._libraries import library_of
from cubutterfly._request import axis_index

__all__ = ["fftfreq", "fftshift", "ifftshift", "next_fast_len", "rfftfreq"]

_Axes = int | Sequence[int] | None


def fftfreq(n: int, d: Any = 1.0, device: Any = None, *, dtype: Any = None) -> Any:
    """The frequency of each bin of `fft`, for samples that are `d` apart.

    A device or dtype of PyTorch, or a device of CuPy or JAX, gives an array of that library.
    """
    return _placed(_frequencies(np.fft.fftfreq, n, d), device, dtype)


def rfftfreq(n: int, d: Any = 1.0, device: Any = None, *, dtype: Any = None) -> Any:
    """As `fftfreq`, for the bins of `rfft`."""
    return _placed(_frequencies(np.fft.rfftfreq, n, d), device, dtype)


def _frequencies(function: Callable[..., Any], n: int, d: Any) -> Any:
    if (n := _arguments.integer(n, "n")) < 1:
        raise ValueError(f"`n` must be positive, not {n}")
    try:
        return function(n, d)  # which also takes a number with a unit
    except ZeroDivisionError:
        raise ValueError("`d` is the spacing of the samples, and cannot be 0") from None
    except (TypeError, ValueError):
        raise TypeError(f"`d` must be one number, not {d!r}") from None


def _placed(values: Any, device: Any, dtype: Any) -> Any:
    owners = {type(each).__module__.partition(".")[0] for each in (device, dtype)}
    if "torch" in owners or (isinstance(device, str) and device.startswith("cuda")):
        torch = importlib.import_module("torch")
        return torch.as_tensor(values, dtype=dtype or torch.get_default_dtype(), device=device)
    if "cupy" in owners:
        with device:
            return importlib.import_module("cupy").asarray(values, dtype)
    namespace = importlib.import_module("jax.numpy") if "jaxlib" in owners else np
    try:
        dtype = None if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError):
        raise TypeError(f"`dtype` must be a data type, not {dtype!r}") from None
    return namespace.asarray(values, dtype, device=device)


def fftshift(x: Any, axes: _Axes = None, *, dim: _Axes = None) -> Any:
    """Moves the bin of frequency zero to the middle of those axes, or of all."""
    return _shift("fftshift", x, axes, dim)


def ifftshift(x: Any, axes: _Axes = None, *, dim: _Axes = None) -> Any:
    """The inverse of `fftshift`."""
    return _shift("ifftshift", x, axes, dim)


def _shift(name: str, x: Any, axes: _Axes, dim: _Axes) -> Any:
    arrays, axes = library_of(x), _arguments.integers(_arguments.axes(axes, dim), "axes")
    if (ndim := (x := arrays.asarray(x)).ndim) == 0:
        raise ValueError("`x` must be an array with at least one axis")
    return arrays.shift(name, x, axes and tuple([axis_index(axis, ndim, "axes") for axis in axes]))


def next_fast_len(target: int, real: bool = False) -> int:
    """The least length from `target` up that has only small prime factors, as in `scipy.fft`."""
    from scipy import fft

    if (target := _arguments.integer(target, "target")) < 0:
        raise ValueError(f"`target` is {target}, and a length cannot be negative")
    return int(fft.next_fast_len(target, bool(_arguments.flag(real, "real"))))
