"""Where every generated function goes."""

import sys
from collections.abc import Callable
from typing import Any

from cubutterfly._arrays import library_of
from cubutterfly._arrays.base import Arrays
from cubutterfly._cache import plan_cache
from cubutterfly._request import Fields, Request
from opwright.generated.python.cubutterfly_operators import OPERATORS

_shortcuts, _classes = plan_cache._shortcuts, plan_cache._shortcut_classes


class Probe:
    """Stands for the array in a call, which then returns what it was asked and does no work."""


def request_of(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """A transform's request, or a convolution's with its filter and `spectrum` flag."""
    if getattr(function, "__globals__", {}).get("transform") is not transform:
        raise TypeError(f"{function!r} is not one of the transforms, such as cubutterfly.fft")
    if options.get("out") is not None:
        raise TypeError("`out` is not an option here")
    return function(Probe(), *arguments, **options)


def transform(fields: Fields, a: Any, out: Any) -> Any:
    # Each call of a Python function shows in the time of a warm call, so the look-up is inline.
    torch = sys.modules.get("torch")
    if out is None and torch and not torch.compiler.is_dynamo_compiling() and type(a) in _classes:
        try:
            shortcuts = _shortcuts[fields, a.shape]
        except (KeyError, TypeError):  # a tracer's symbolic sizes have no hash
            shortcuts = ()
        for shortcut in shortcuts:
            if (result := shortcut(a)) is not None:
                return result
    request = Request(*fields)
    if type(a) is Probe:
        return request, None, False
    arrays = library_of(a)
    if out is None:
        return arrays.transform(fields, request, a)
    check_output(arrays, out)
    return arrays.apply(request, arrays.adopt(request, a), None, out)


def convolve(fields: Fields, a: Any, b: Any, is_spectrum: bool, out: Any) -> Any:
    request = Request(*fields)
    if type(a) is Probe:
        return request, b, is_spectrum
    arrays = library_of(a)
    if out is not None:
        check_output(arrays, out)
    request, a, spectra, axis = prepare_convolution(arrays, request, a, b, is_spectrum)
    return apply_along(axis, arrays, request, a, spectra, out)


def prepare_convolution(
    arrays: Arrays, request: Request, a: Any, b: Any, is_spectrum: bool
) -> tuple[Request, Any, Any, int]:
    """The request, signal and spectra to run, and the axis that was moved last for them, or -1."""
    check_same_library(arrays, b, "the filter")
    a, b = arrays.adopt(request, a), arrays.adopt(request, b)
    assert request.axes is not None
    axis, moved = request.axes[0], -1
    if not -a.ndim <= axis < a.ndim or b.ndim == 0:
        raise ValueError(f"cannot convolve shapes {a.shape} and {b.shape} along axis {axis}")
    if b.ndim > 1 and axis % a.ndim != a.ndim - 1:
        # Filters that differ along later axes: a plan takes each as a packed row.
        moved = axis % a.ndim - a.ndim
        a, b = arrays.namespace.moveaxis(a, moved, -1), arrays.namespace.moveaxis(b, moved, -1)
        request, axis = request._replace(axes=(-1,)), -1
    if is_spectrum:
        return request, a, b, moved
    if a.dtype != b.dtype and OPERATORS[request.op].ring in ("real", "complex"):
        a, b = arrays.promoted(a, b)
    if request.sizes is None:
        request = request._replace(sizes=(max(a.shape[axis], b.shape[-1]),))
    return request, a, arrays.apply(request._replace(axes=(-1,), scale=1.0), b, None, None), moved


def apply_along(
    moved: int,
    arrays: Arrays,
    request: Request,
    a: Any,
    spectra: Any,
    out: Any,
    program: Any = None,
) -> Any:
    if moved == -1:
        return arrays.apply(request, a, spectra, out, program)
    if out is None:
        return arrays.namespace.moveaxis(
            arrays.apply(request, a, spectra, None, program), -1, moved
        )
    arrays.apply(request, a, spectra, arrays.namespace.moveaxis(out, moved, -1), program)
    return out


def check_same_library(arrays: Arrays, other: Any, name: str) -> None:
    if library_of(other) is not arrays:
        kind = arrays.namespace.__name__
        raise TypeError(f"{name} must be a {kind} array like the input, not {type(other).__name__}")


def check_output(arrays: Arrays, out: Any) -> None:
    check_same_library(arrays, out, "`out`")
    if not hasattr(out, "shape"):
        raise TypeError(f"`out` must be an array, not {type(out).__name__}")
