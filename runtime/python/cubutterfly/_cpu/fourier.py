"""FFTs and cosine and sine transforms, which SciPy's pocketfft computes.

A short transform takes about as long as the Python around it, so all of that is worked out once.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from cubutterfly._cpu.algebra import Algebra, Array
from cubutterfly._request import Geometry, Request, Shape
from cubutterfly._types import COMPLEX_OF, SIXTEEN_BITS, Types, widened


class Fourier(Algebra):
    def __init__(self, request: Request, shapes: Geometry, types: Types, convolves: bool) -> None:
        super().__init__(request, shapes, types, convolves)
        real = widened(types.data)
        self._real, self._complex = np.dtype(real), np.dtype(COMPLEX_OF[real])

    def load(self, x: Array) -> Array:
        return x.astype(self._complex if x.dtype.kind == "c" else self._real, copy=False)

    def transform(self, x: Array, inverse: bool, norm: str | None) -> Array:
        return self._directed(inverse, norm)(x)

    def whole(self) -> Callable[[Array], Array] | None:
        request = self.request
        if request.kept or request.precision or self.types.output in SIXTEEN_BITS:
            return None  # it is cropped, or a cast may overflow
        load, transform = self.load, self._directed(request.inverse, request.norm)
        return lambda x: transform(load(x))

    def _directed(self, inverse: bool, norm: str | None) -> Callable[[Array], Array]:
        name = "i" * inverse + "r" * self.request.info.real_signal + "fft"
        return pocketfft(name, self.shapes.lengths, self.shapes.axes, norm)


def trigonometric(
    name: str, kind: int, shapes: Geometry, norm: str | None, is_orthogonal: bool, real: str
) -> Callable[[Array], Array]:
    """SciPy's function of that name for one axis, over any number, for a result in `real`."""
    transform = pocketfft(name, shapes.lengths, shapes.axes, norm, kind, is_orthogonal)
    part, whole = np.dtype(widened(real)), np.dtype(COMPLEX_OF[widened(real)])

    def run(x: Array) -> Array:
        if x.dtype.kind != "c":
            return transform(x.astype(part, copy=False))
        # SciPy ignores `orthogonalize` for complex input, so the two parts go as a batch.
        return transform(x.astype(whole, copy=False)[..., None].view(part)).view(whole)[..., 0]

    return run


@lru_cache(maxsize=256)
def pocketfft(
    name: str,
    lengths: Shape,
    axes: Shape,
    norm: str | None,
    kind: int | None = None,
    is_orthogonal: bool = False,
) -> Callable[[Array], Array]:
    """The result is packed. Only a cosine or sine transform has a `kind`."""
    import scipy.fft

    # The functions for one axis start in half the time that the `n` forms do.
    function = getattr(scipy.fft, name + "n" * (len(axes) > 1))
    given: tuple[Any, ...] = (lengths, axes, norm) if len(axes) > 1 else (*lengths, *axes, norm)
    given = given if kind is None else (kind, *given)
    options = {} if kind is None else {"orthogonalize": is_orthogonal}

    has_many_axes = len(axes) > 1

    def run(x: Array) -> Array:
        # SciPy 1.18 orders the axes by their strides, even those of length 1, and the order changes
        # the rounding. This gives C's strides, and copies only an array that is not packed.
        if has_many_axes:
            x = x.ravel().reshape(x.shape)
        with scipy.fft.set_backend("scipy", only=True):  # this package may be SciPy's back end
            return np.ascontiguousarray(function(x, *given, **options))

    return run
