"""Where every generated function goes."""

from collections.abc import Callable, Hashable
from typing import Any

from cubutterfly import _arguments, _convolution, _execution
from cubutterfly._arrays.base import Arrays
from cubutterfly._cache import NO_SHORTCUT, PlanCache, plan_cache
from cubutterfly._imported import imported
from cubutterfly._libraries import is_compiling, library_of
from cubutterfly._request import Fields, Request
from opwright.generated.python import cubutterfly_functions

_shortcuts = plan_cache._shortcuts


class Probe:
    """Stands for the array in a call, which then returns what it was asked and does no work."""


def request_of(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """A transform's checked request, or a convolution's with its filter and `spectrum` flag."""
    if getattr(function, "__globals__", {}).get("transform") is not transform:
        raise TypeError(
            "`function` must be a bare transform or convolution, such as cubutterfly.fft, and not "
            f"{getattr(function, '__name__', function)!r}. Hermitian FFTs and pipelines have "
            "further steps"
        )
    if options.get("out") is not None:
        raise TypeError("`out` is not an option here")
    return function(Probe(), *arguments, **options)


def transform(fields: Fields, scale: Any, a: Any, out: Any) -> Any:
    if type(scale) is not float and type(a) is not Probe:
        scale = library_of(a).scale(scale)
    # Each call of a Python function shows in the time of a warm call, so the look-up is inline.
    torch = imported.torch
    is_plain = type(scale) is float and not (torch and torch.compiler.is_dynamo_compiling())
    if is_plain:
        try:
            shortcuts = _shortcuts[fields, a.shape, out is None]
        except NO_SHORTCUT:
            shortcuts = ()
        for shortcut in shortcuts:
            if (result := shortcut(a, out, scale)) is not None:
                return result
        try:
            shortcuts = _shortcuts[fields, a.shape[-1:]] if out is None else ()
        except NO_SHORTCUT:
            shortcuts = ()
        for shortcut in shortcuts:
            if (result := shortcut(a, None, scale)) is not None:
                return result

    request = _checked(fields, scale)
    if type(a) is Probe:
        return request, None, False
    arrays = library_of(a)
    if out is not None:
        check_output(arrays, out)
    x = arrays.adopt(request, a)
    request = arrays.adjusted(request, x)
    result = arrays.apply(request, x, None, out)
    if is_plain and x is a:
        key = (fields, a.shape, out is None)
        if out is not None:
            remember_into(plan_cache, key, arrays, request, a, out)
        elif not remember(plan_cache, key, arrays, request, a):
            remember_any_rows(plan_cache, fields, arrays, request, a)
    return result


def convolve(fields: Fields, scale: Any, a: Any, b: Any, is_spectrum: bool, out: Any) -> Any:
    if type(a) is Probe:
        return _checked(fields, scale), b, _arguments.flag(is_spectrum, "spectrum")
    if type(scale) is not float:
        scale = library_of(a).scale(scale)
    is_plain = out is None and type(scale) is float and not is_compiling()
    if is_plain:
        try:
            shortcuts = _shortcuts[fields, a.shape, is_spectrum, scale == 1]
        except NO_SHORTCUT:
            shortcuts = ()
        for shortcut in shortcuts:
            if (result := shortcut(a, b, scale)) is not None:
                return result

    request, arrays = _checked(fields, scale), library_of(a)
    is_spectrum = _arguments.flag(is_spectrum, "spectrum")
    check_same_library(arrays, b, "the filter")
    if out is not None:
        check_output(arrays, out)
    x = arrays.adopt(request, a)
    request = request.with_moduli_from_end(x.ndim)
    steps = _convolution.prepare(arrays, request, x, arrays.adopt(request, b), is_spectrum)
    spectra = steps.spectra(arrays)
    result = arrays.apply(steps.request, x, spectra, out)
    if is_plain and x is a and steps.filter is b and steps.moved is None:
        key = (fields, a.shape, bool(is_spectrum), scale == 1)
        remember(plan_cache, key, arrays, steps.request, a, spectra, steps.first, b)
    return result


def _checked(fields: Fields, scale: Any) -> Request:
    request = Request._make((*fields, scale))
    request.check()
    return request.reduced() if request.roots or request.shifts else request


def remember(
    cache: PlanCache,
    key: Hashable,
    arrays: Arrays,
    request: Request,
    x: Any,
    spectra: Any = None,
    first: Request | None = None,
    b: Any = None,
) -> bool:
    """Leaves a shortcut if the call has come before. `first` made the spectra from `b`."""
    given = (x,) if spectra is None else (x, spectra if first is None else b)
    if not (cache._is_repeat(key) and arrays.can_guard(*given)):
        return False
    is_alike = arrays.guard(*given)
    run, plans = arrays.bind(request, x, spectra, cache)
    if spectra is None:
        cache._add_shortcut(key, lambda x, _, s: run(x, None, s) if is_alike(x) else None, plans)
    elif first is None:
        cache._add_shortcut(key, lambda x, b, s: run(x, b, s) if is_alike(x, b) else None, plans)
    else:
        before, more = arrays.bind(first, b, None, cache)

        def shortcut(x: Any, b: Any, scale: float) -> Any:
            return run(x, before(b, None, 1.0), scale) if is_alike(x, b) else None

        cache._add_shortcut(key, shortcut, plans + more)
    return True


def remember_any_rows(
    cache: PlanCache, fields: Fields, arrays: Arrays, request: Request, like: Any
) -> None:
    """Leaves a shortcut for packed arrays whose leading axes have any sizes, as tokens do."""
    key = (fields, like.shape[-1:])
    if not (cache._is_repeat(key) and arrays.can_guard(like)):
        return
    is_alike = arrays.guard_any_shape(like)
    if not is_alike or not (bind := _execution.binder_of_rows(arrays, request, like, cache)):
        return

    def shortcut(x: Any, _: None, scale: float) -> Any:
        if not is_alike(x) or (bound := bind(x.shape)) is None:
            return None
        own, run = (fields, x.shape, True), bound.run
        if cache._is_repeat(own):
            cache._add_shortcut(
                own, lambda x, _, s: run(x, None, s) if is_alike(x) else None, bound.plans
            )
        return run(x, None, scale)

    cache._add_shortcut(key, shortcut, ())


def remember_into(
    cache: PlanCache, key: Hashable, arrays: Arrays, request: Request, x: Any, out: Any
) -> None:
    """The same for a transform into `out`, which the shortcut takes in place of a filter."""
    is_wanted = cache._is_repeat(key) and arrays.can_guard(x, out)
    if is_wanted and (bound := arrays.bind_into(request, x, out, cache)):
        is_alike, (run, plans) = arrays.guard(x, out), bound
        cache._add_shortcut(key, lambda x, y, s: run(x, y, s) if is_alike(x, y) else None, plans)


def check_same_library(arrays: Arrays, other: Any, name: str) -> None:
    if library_of(other) is not arrays:
        kind = arrays.namespace.__name__
        raise TypeError(f"{name} must be a {kind} array like the input, not {type(other).__name__}")


def check_output(arrays: Arrays, out: Any) -> None:
    check_same_library(arrays, out, "`out`")
    if not hasattr(out, "shape"):
        raise TypeError(f"`out` must be an array, not {type(out).__name__}")


cubutterfly_functions.bind(_arguments, convolve, transform)
