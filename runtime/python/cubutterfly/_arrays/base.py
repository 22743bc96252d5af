"""What the package needs from an array library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any

from cubutterfly._cache import Shortcut, plan_cache
from cubutterfly._layout import packed_strides
from cubutterfly._program import Program
from cubutterfly._request import Fields, Request, Shape, Types, types


class Arrays(ABC):
    """One library's arrays. `like` is an array on the device where a new one belongs."""

    namespace: Any
    default_float = "float32"
    has_streams = True
    always_staged = False

    def apply(
        self, request: Request, x: Any, spectra: Any, out: Any, program: Program | None = None
    ) -> Any:
        """Transforms `x`, or with `spectra` convolves it, by a cached program if given none."""
        return (program or self.program(request, x, spectra, out is x)).run(x, spectra, out)

    def program(self, request: Request, x: Any, spectra: Any, in_place: bool) -> Program:
        filters = None if spectra is None else self.signature(spectra)
        key = (request, self, self.signature(x), filters, in_place)
        return plan_cache._find(key) or plan_cache._add(
            key, Program(request, self, x, spectra, in_place)
        )

    def transform(self, fields: Fields, request: Request, x: Any) -> Any:
        """A call with one array and no `out`. It may leave a shortcut for the same `fields`."""
        return self.apply(request, self.adopt(request, x), None, None)

    def shortcut(self, request: Request, x: Any, program: Program) -> Shortcut | None:
        """A quicker way to repeat that call, if the library has one."""
        return None

    def adopt(self, request: Request, given: Any) -> Any:
        """The argument as one of this library's arrays."""
        return given

    def types(self, request: Request, dtype: Any, convolution: bool) -> Types:
        def has(name: str) -> bool:
            return self.dtype(name) is not None

        return types(request, self.dtype_name(dtype), has, self.default_float, convolution)

    @abstractmethod
    def signature(self, x: Any) -> Hashable:
        """Equal for arrays of one shape, layout, type and device."""

    @abstractmethod
    def device(self, x: Any) -> int | None:
        """The GPU's ordinal, or None for host memory."""

    @abstractmethod
    def strides(self, x: Any) -> Shape | None:
        """In elements; None where that cannot describe the array."""

    @abstractmethod
    def address(self, x: Any) -> int: ...

    @abstractmethod
    def dtype(self, name: str) -> Any:
        """None if the library has no such type."""

    @abstractmethod
    def dtype_name(self, dtype: Any) -> str: ...

    @abstractmethod
    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any: ...

    @abstractmethod
    def cast(self, x: Any, dtype: Any) -> Any: ...

    @abstractmethod
    def prepare_output(self, out: Any, dtype: Any) -> None:
        """Raises unless `out` may be written with values of that type."""

    def stream(self, device: int) -> int:
        return 0

    def check_values(self, request: Request, x: Any) -> None:  # noqa: B027
        """Refuses host data that the transform is not defined on."""

    def is_packed(self, x: Any) -> bool:
        shape, strides = tuple(x.shape), self.strides(x)
        return strides is not None and all(
            size == 1 or stride == packed
            for size, stride, packed in zip(shape, strides, packed_strides(shape), strict=True)
        )

    def allocator(self, shape: Shape, dtype: Any, is_alike: bool) -> Callable[[Any], Any]:
        """Makes a pass's result from its input, which `is_alike` in shape, layout and type."""
        return lambda like: self.empty(like, shape, dtype)

    def workspace(self, like: Any, size: int) -> Any:
        return self.empty(like, (size,), self.namespace.uint8)

    def assign(self, out: Any, values: Any) -> None:
        out[...] = values

    def resized(self, x: Any, shape: Shape, dtype: Any) -> Any:
        """A packed copy, cropped or padded with zeros."""
        copy = self.empty(x, shape, dtype)
        common = tuple(map(slice, map(min, x.shape, shape)))
        for axis, (have, want) in enumerate(zip(x.shape, shape, strict=True)):
            if have < want:
                copy[(*common[:axis], slice(have, None))] = 0
        copy[common] = x[common]
        return copy

    def broadcast(self, x: Any, shape: Shape, dtype: Any) -> Any:
        """A packed copy, repeated to fill the shape."""
        return self.resized(self.namespace.broadcast_to(x, shape), shape, dtype)

    def promoted(self, a: Any, b: Any) -> tuple[Any, Any]:
        dtype = self.namespace.result_type(a, b)
        return self.cast(a, dtype), self.cast(b, dtype)
