"""What the functions need from an array library."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from cubutterfly import _arguments, _availability, _driver, _execution
from cubutterfly._cache import PlanCache, plan_cache
from cubutterfly._launch import Bound
from cubutterfly._memory import Memory
from cubutterfly._request import Request, Shape
from cubutterfly._types import COMPLEX_OF, widened

Guard = Callable[..., bool]


def guard_each(guards: Sequence[Guard]) -> Guard:
    """Tells whether each of a sequence of arrays passes its own guard."""

    def are_alike(given: Sequence[Any]) -> bool:
        for is_alike, x in zip(guards, given):  # noqa: B905, SIM110 - either would be slower
            if not is_alike(x):
                return False
        return True

    return are_alike


class Arrays(Memory):
    can_replay = False  # whether launches read the arrays in place, and there is a `strided`
    follows_scipy = False  # whether SciPy's functions make float32 of float16, as in SciPy

    @abstractmethod
    def signature(self, x: Any) -> Hashable:
        """Equal for arrays of one shape, layout, type and device."""

    def asarray(self, given: Any) -> Any:
        """The argument as one of this library's arrays."""
        return given

    def adopt(self, request: Request, given: Any) -> Any:
        """The same, for the input of that request."""
        return self.asarray(given)

    def scale(self, value: Any) -> Any:
        """A float, or an array that `apply` knows how to multiply by."""
        return _arguments.real(value, "scale")

    def adjusted(self, request: Request, x: Any) -> Request:
        """The request as the library's current settings have it."""
        return request

    def apply(
        self,
        request: Request,
        x: Any,
        spectra: Any = None,
        out: Any = None,
        cache: PlanCache = plan_cache,
    ) -> Any:
        """Transforms `x`, or with `spectra` convolves it."""
        return _execution.run(self, request, x, spectra, out, cache)

    def bind(self, request: Request, x: Any, spectra: Any, cache: PlanCache) -> Bound:
        """`apply`, for arrays that pass the guard of these."""
        return _execution.bind(self, request, x, spectra, cache)

    def bind_into(self, request: Request, x: Any, out: Any, cache: PlanCache) -> Bound | None:
        return _execution.bind_into(self, request, x, out, cache)

    def beside(self, x: Any) -> AbstractContextManager[Any]:
        """Where new arrays are made on that one's device."""
        return nullcontext()

    def can_guard(self, *arrays: Any) -> bool:
        """Whether a call on these could be repeated by `bind`."""
        return True

    def guard(self, *likes: Any) -> Guard:
        """Tells whether a call's one or two arrays are just like these."""
        signature, kind, wanted = self.signature, type(likes[0]), self.signature(likes[0])
        if len(likes) == 1:
            return lambda x: type(x) is kind and signature(x) == wanted
        first, second = (self.guard(like) for like in likes)
        return lambda x, b: first(x) and second(b)

    def guard_any_shape(self, like: Any) -> Guard | None:
        """The same for packed arrays of this one's rank, or None if it is not such an array."""
        return None

    def guard_all(self, likes: Sequence[Any], any_rows: bool = False) -> Guard:
        """The same for a tuple of arrays. With `any_rows`, the first may have other sizes."""
        guards = [*map(self.guard, likes)]
        if any_rows:
            guards[0] = self.guard_any_shape(likes[0]) or guards[0]
        return guard_each(guards)

    def needs_gradient(self, x: Any) -> bool:
        return False

    def is_on_cpu(self, x: Any) -> bool:
        """Whether the CPU will transform it now, with no tracer looking on."""
        return self.device(x) is None and not _availability.may_be_available()

    def strided(self, base: Any, shape: Shape, strides: Shape, offset: int) -> Any:
        """A view of a new, packed array. The strides and the offset count elements."""
        raise NotImplementedError

    def strided_allocator(self, shape: Shape, strides: Shape, dtype: Any) -> Callable[[Any], Any]:
        """An `allocator` of arrays that have no gaps, with their axes in any order."""
        packed, strided = self.allocator(shape, dtype, False), self.strided
        return lambda like: strided(packed(like), shape, strides, 0)

    def keep(self, spectra: Any, dtype: Any) -> Any:
        """A plan's own packed copy of its filter, which any stream may read at once."""
        return self.resized(spectra, tuple(spectra.shape), dtype)

    def lend(self, kept: Any) -> None:
        """Notes that the current stream is about to read what `keep` gave."""

    def filled(self, like: Any, shape: Sequence[int], dtype: Any, value: float) -> Any:
        array = self.empty(like, tuple(shape), dtype)
        array[...] = value
        return array

    def concatenate(self, parts: Sequence[Any]) -> Any:
        return self.namespace.concatenate(parts)

    def known_values(self, x: Any) -> Any:
        """A copy in NumPy, or None while the array is traced or a graph is being recorded."""
        device = self.device(x)
        if device is not None and _driver.is_recording(self.stream(device)):
            return None
        return np.array(x.tolist())

    def promised_values(self, x: Any) -> Callable[[], Any]:
        """Gives `known_values` when called, and does not wait for what was enqueued in between."""
        values = self.known_values(x)
        return lambda: values

    def moveaxis(self, x: Any, source: int | Shape, destination: int | Shape) -> Any:
        return self.namespace.moveaxis(x, source, destination)

    def cast(self, x: Any, dtype: Any) -> Any:
        return self.resized(x, tuple(x.shape), dtype)

    def complex(self, real: Any, imaginary: Any) -> Any:
        """In at least 32 bits."""
        dtype = self.dtype(COMPLEX_OF[widened(self.dtype_name(real.dtype))])
        return self.cast(real, dtype) + 1j * self.cast(imaginary, dtype)

    def conjugate(self, x: Any) -> Any:
        return self.namespace.conj(x) if "complex" in self.dtype_name(x.dtype) else x

    def shift(self, name: str, x: Any, axes: Any) -> Any:
        """The library's own `fftshift` or `ifftshift`."""
        return getattr(self.namespace.fft, name)(x, axes=axes)


class Differentiable(Arrays):
    """A library that traces and differentiates these operations."""

    @abstractmethod
    def padded(self, x: Any, shape: Sequence[int]) -> Any:
        """Cropped, or padded with zeros."""

    @abstractmethod
    def arange(self, like: Any, count: int) -> Any: ...

    def scaled(self, request: Request, x: Any, spectra: Any, cache: PlanCache) -> Any:
        """Multiplies afterwards, by a scale that is traced, on the GPU or needs a gradient."""
        output = self.types(request, x.dtype, spectra is not None).output
        unscaled = request._replace(precision=widened(output), scale=1.0)
        result = self.apply(unscaled, x, spectra, None, cache) * request.scale.reshape(())
        return self.cast(result, self.dtype(output))
