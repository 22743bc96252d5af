"""Plans that the caller keeps."""

import os
import sys
from collections.abc import Callable
from typing import Any, Self

from cubutterfly import _arguments, _convolution, _dispatch
from cubutterfly._arrays.base import Arrays
from cubutterfly._cache import PlanCache
from cubutterfly._libraries import is_compiling, library_of
from cubutterfly._library import Tuning, check_algorithm


class Plan:
    """One of the package's functions, fixed to its options and to arrays laid out as `like` is.

        plan = cubutterfly.Plan(cubutterfly.fft, x, axis=0, algorithm="measure")
        y = plan(x)

    A convolution's filter follows `like`, and is transformed once. `algorithm` is an ID, or
    "measure" to time every candidate; `tuning_cache` names a file that remembers the winners.
    A copy or an unpickled plan compiles again on its first call.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        like: Any,
        /,
        *arguments: Any,
        algorithm: str | None = None,
        tuning_cache: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        request, b, is_spectrum = _dispatch.request_of(function, *arguments, **options)
        if not isinstance(algorithm, str | None):
            raise TypeError(f'`algorithm` must be an ID or "measure", not {algorithm!r}')
        if not isinstance(tuning_cache, str | bytes | os.PathLike | None):
            raise TypeError(f"`tuning_cache` must be a path, not {tuning_cache!r}")
        if any(map(_arguments.has_derivative, (b, request.scale))):
            raise ValueError("a plan keeps its filter's spectrum and its scale, so detach them")
        request = request._replace(scale=_arguments.real(request.scale, "scale"))
        arrays = library_of(like)
        like = arrays.adopt(request, like)
        self._library, self._signature = arrays.namespace.__name__, arrays.signature(like)
        self._described, self._spectra = _describe(arrays, like), None
        if b is not None:
            _dispatch.check_same_library(arrays, b, "the filter")
            request = request.with_moduli_from_end(like.ndim)
            b = arrays.adopt(request, b)
            steps = _convolution.prepare(arrays, request, like, b, is_spectrum)
            request = steps.request
            dtype = arrays.holder(arrays.types(request, like.dtype, True).data)
            self._spectra = arrays.keep(steps.spectra(arrays), dtype)
        self._request, self._tuning = request, Tuning(algorithm, tuning_cache)
        self._cache: PlanCache | None = self._new_cache()
        plans = arrays.bind(arrays.adjusted(request, like), like, self._spectra, self._cache).plans
        if not plans:
            check_algorithm(algorithm)
        self._algorithms = tuple(plan.algorithm for plan in plans)
        self._workspace_bytes = max((plan.workspace_bytes for plan in plans), default=0)

    def _new_cache(self) -> PlanCache:
        # An `out` of another layout, or a stream on part of the GPU, needs a plan of its own.
        return PlanCache(sys.maxsize, sys.maxsize, self._tuning)

    def __call__(self, a: Any, out: Any = None) -> Any:
        cache, request, spectra = self._open(), self._request, self._spectra
        if spectra is not None:
            library_of(spectra).lend(spectra)
        is_plain = (out is None or spectra is None) and not is_compiling()
        if is_plain:
            other = spectra if out is None else out
            for shortcut in cache._shortcuts.get(out is None, ()):
                if (result := shortcut(a, other, request.scale)) is not None:
                    return result
        arrays = library_of(a)
        if arrays.namespace.__name__ != self._library:
            raise TypeError(f"the plan takes a {self._library} array, not {type(a).__name__}")
        if out is not None:
            _dispatch.check_output(arrays, out)
        x = arrays.adopt(request, a)
        if arrays.signature(x) != self._signature:
            raise ValueError(f"the plan takes {self._described}, not {_describe(arrays, x)}")
        request = arrays.adjusted(request, x)
        result = arrays.apply(request, x, spectra, out, cache)
        if is_plain and x is a and out is None:
            _dispatch.remember(cache, True, arrays, request, x, spectra)
        elif is_plain and x is a:
            _dispatch.remember_into(cache, False, arrays, request, x, out)
        return result

    @property
    def algorithms(self) -> tuple[str, ...]:
        """What runs on the GPU: one ID, or several where axes repeat or are more than eight."""
        self._open()
        return self._algorithms

    @property
    def workspace_bytes(self) -> int:
        """What a call borrows from the array library's allocator."""
        self._open()
        return self._workspace_bytes

    @property
    def memory_bytes(self) -> int:
        """The GPU memory that the plan's tables hold."""
        return self._open().bytes

    def close(self) -> None:
        """Frees the plan now, unless a CUDA graph has recorded it."""
        if self._cache is not None:
            self._cache.clear()  # its shortcuts refer back to it
        self._cache = self._spectra = None

    def __del__(self) -> None:
        if hasattr(self, "_cache"):
            self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cache": self._cache is not None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _cache=None)
        if state["_cache"]:
            self._cache = self._new_cache()
        if (spectra := self._spectra) is not None:
            self._spectra = library_of(spectra).keep(spectra, spectra.dtype)

    def _open(self) -> PlanCache:
        if self._cache is None:
            raise ValueError("the plan is closed")
        return self._cache


def _describe(arrays: Arrays, x: Any) -> str:
    kind = f"{arrays.dtype_name(x.dtype)} of the shape {tuple(x.shape)}"
    if arrays.is_traced:
        return kind
    place = "the host" if (device := arrays.device(x)) is None else f"GPU {device}"
    return f"{kind} with the strides {tuple(arrays.strides(x))}, on {place}"
