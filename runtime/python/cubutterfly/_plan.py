"""Plans that the caller keeps."""

import os
from collections.abc import Callable
from typing import Any, Self

from cubutterfly import _dispatch
from cubutterfly._arrays import is_compiling, library_of
from cubutterfly._cache import MAX_SHORTCUTS, Shortcut
from cubutterfly._library import Tuning
from cubutterfly._program import Program


class Plan:
    """One of the package's functions, fixed to its options and to arrays laid out as `like` is.

        plan = cubutterfly.Plan(cubutterfly.fft, x, axis=0, algorithm="measure")
        y = plan(x)

    A convolution's filter follows `like`, and is transformed once. `algorithm` is an ID, or
    "measure" to time every candidate; `tuning_cache` names a file that remembers the winners.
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
        arrays = self._arrays = library_of(like)
        like = arrays.adopt(request, like)
        self._signature = arrays.signature(like)
        self._spectra, self._moved = None, -1
        if b is not None:
            if getattr(b, "requires_grad", False):
                raise ValueError("a plan keeps its filter's spectrum, so detach the filter")
            prepared = _dispatch.prepare_convolution(arrays, request, like, b, is_spectrum)
            request, like, self._spectra, self._moved = prepared
        self._request, self._dtype = request, like.dtype
        self._shortcuts: tuple[Shortcut, ...] = ()
        tuning = Tuning(algorithm, tuning_cache)
        self._program: Program | None = Program(request, arrays, like, self._spectra, False, tuning)

    def __call__(self, a: Any, out: Any = None) -> Any:
        is_plain_call = out is None and self._spectra is None and not is_compiling()
        if is_plain_call:
            for shortcut in self._shortcuts:
                if (result := shortcut(a)) is not None:
                    return result
        arrays, program = self._arrays, self._open()
        _dispatch.check_same_library(arrays, a, "the argument")
        if out is not None:
            _dispatch.check_output(arrays, out)
        a = arrays.adopt(self._request, a)
        if arrays.signature(a) != self._signature:
            raise ValueError(f"the plan takes {self._signature}, not {arrays.signature(a)}")
        if is_plain_call and (new := arrays.shortcut(self._request, a, program)):
            self._shortcuts = (new, *self._shortcuts)[:MAX_SHORTCUTS]
        if a.dtype != self._dtype:
            a = arrays.cast(a, self._dtype)
        if self._moved != -1:
            a = arrays.namespace.moveaxis(a, self._moved, -1)
        return _dispatch.apply_along(
            self._moved, arrays, self._request, a, self._spectra, out, program
        )

    @property
    def algorithms(self) -> tuple[str, ...]:
        """What runs in each pass."""
        return tuple(plan.algorithm for plan in self._open().plans)

    @property
    def workspace_bytes(self) -> int:
        """What a call borrows from the array library's allocator."""
        return self._open().workspace_bytes

    @property
    def memory_bytes(self) -> int:
        """The GPU memory that the plan's tables hold."""
        return self._open().memory_bytes

    def close(self) -> None:
        """Frees the plan now, unless a CUDA graph has recorded it."""
        self._program = self._spectra = None
        self._shortcuts = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> Program:
        if self._program is None:
            raise ValueError("the plan is closed")
        return self._program
