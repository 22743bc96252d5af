"""The derivatives of transforms and convolutions, in terms of other transforms.

A gradient is the conjugate transpose applied to the result's gradient, as in PyTorch.
"""

from collections.abc import Callable, Sequence
from typing import Any

from cubutterfly._arrays.base import Differentiable
from cubutterfly._request import OPPOSITE_NORM, Request, geometry, last_axes
from cubutterfly._types import REAL_OF, widened


class Derivatives:
    """`apply` takes a request, an input and spectra or None, and is itself differentiable."""

    def __init__(self, arrays: Differentiable, apply: Callable[[Request, Any, Any], Any]) -> None:
        self._arrays, self._apply = arrays, apply

    def tangent(
        self, request: Request, x: Any, spectra: Any, x_tangent: Any, spectra_tangent: Any
    ) -> Any:
        if request.info.adjoint is None:
            raise NotImplementedError(f"{request.op} is not known to be linear")
        terms = [] if x_tangent is None else [self._apply(request, x_tangent, spectra)]
        if spectra_tangent is not None:
            terms.append(self._apply(request, x, spectra_tangent))
        return terms[0] if len(terms) == 1 else terms[0] + terms[1]

    def input_gradient(
        self, request: Request, shape: Sequence[int], dtype: Any, spectra: Any, grad: Any
    ) -> Any:
        """For an input of that shape and type."""
        shapes = geometry(request, shape, spectra is not None)
        # What padded the input now crops the result, as it is stored.
        kept = tuple([min(shape[axis], shapes.input[axis]) for axis in shapes.axes])
        crops = request.block is None and 0 not in kept and not shapes.is_split
        request = shapes.resolved(request)._replace(kept=kept if crops else None)
        if spectra is None:
            result = self._adjoint(request, grad)
        elif request.info.adjoint == "inverse":
            result = self._apply(request, grad, self._arrays.conjugate(spectra))
        else:
            product = self._product_gradient(request, grad) * self._arrays.conjugate(spectra)
            product = self._arrays.moveaxis(product, last_axes(shapes.axes), shapes.axes)
            result = self._adjoint(self._widened(request, grad), product)
        return self._like(result, shape, dtype)

    def spectra_gradient(
        self, request: Request, shape: Sequence[int], dtype: Any, x: Any, grad: Any
    ) -> Any:
        """For spectra of that shape and type."""
        arrays, shapes = self._arrays, geometry(request, x.shape, convolution=True)
        request = shapes.resolved(request)
        signal = self._apply(self._widened(request, grad)._replace(kept=None), x, None)
        signal = arrays.conjugate(arrays.moveaxis(signal, shapes.axes, last_axes(shapes.axes)))
        terms = self._product_gradient(request, grad) * signal
        aligned = (1,) * (terms.ndim - len(shape)) + tuple(shape)
        if shared := tuple([i for i, size in enumerate(aligned) if size != terms.shape[i]]):
            terms = terms.sum(shared)
        return self._like(terms.reshape(shape), shape, dtype)

    def _widened(self, request: Request, grad: Any) -> Request:
        """Spectra are multiplied in at least 32 bits, and the scale is applied once, elsewhere."""
        return request._replace(precision=widened(self._arrays.dtype_name(grad.dtype)), scale=1.0)

    def _product_gradient(self, request: Request, grad: Any) -> Any:
        """That of the product of spectra within a convolution, with its bins on the last axes."""
        assert request.axes is not None
        back = self._widened(request, grad)._replace(inverse=True, kept=None, scale=request.scale)
        return self._arrays.moveaxis(
            self._adjoint(back, grad), request.axes, last_axes(request.axes)
        )

    def _adjoint(self, request: Request, grad: Any) -> Any:
        """Applies the conjugate transpose of a resolved request."""
        info = request.info
        if info.adjoint is None:
            raise NotImplementedError(f"{request.op} has no gradient: it cannot run its transpose")
        if request.matrices is not None:
            return self._apply(
                request._replace(matrices=_conjugate_transposes(request)), grad, None
            )

        assert request.axes is not None
        if info.real_signal and request.axes[-1] in request.axes[:-1]:
            return self._adjoint_in_turn(request, grad, len(request.axes) - 1)

        norm = OPPOSITE_NORM[request.norm] if info.normalize == "optional" else None
        adjoint = request._replace(inverse=not request.inverse, norm=norm)
        if not info.real_signal:  # a repeated axis takes its lengths in the opposite order
            axes, sizes, kept = (v and v[::-1] for v in (request.axes, request.sizes, request.kept))
            return self._apply(adjoint._replace(axes=axes, sizes=sizes, kept=kept), grad, None)
        if not request.inverse:
            return self._apply(adjoint, grad * (1 / self._copies(request, grad)), None)
        result = self._apply(adjoint, grad, None)
        return result * self._copies(request, result)

    def _adjoint_in_turn(self, request: Request, grad: Any, last: int) -> Any:
        """For a real axis that is repeated, whose mirrored bins lie between the two steps."""
        order = [place for place in request.turns(last + 1) if place != last]
        real, slow = request.part([last], is_last=True), request.part(order[::-1], is_last=False)
        first, second = (real, slow) if request.inverse else (slow, real)
        return self._adjoint(second, self._adjoint(first, grad))

    def _copies(self, request: Request, spectrum: Any) -> Any:
        """Every bin of a real signal but the first and the middle one has a mirror image."""
        assert request.axes is not None
        assert request.sizes is not None
        arrays, n, axis = self._arrays, request.sizes[-1], request.axes[-1]
        counts = 1 + (2 * arrays.arange(spectrum, spectrum.shape[axis]) % n != 0)
        name = arrays.dtype_name(spectrum.dtype)
        counts = arrays.cast(counts, arrays.dtype(REAL_OF.get(name, name)))
        return counts.reshape(-1, *[1] * (spectrum.ndim - 1 - axis))

    def _like(self, grad: Any, shape: Sequence[int], dtype: Any) -> Any:
        """Undoes the cropping, padding and widening of an input."""
        arrays = self._arrays
        if arrays.dtype_name(grad.dtype) in REAL_OF and arrays.dtype_name(dtype) not in REAL_OF:
            grad = grad.real
        if tuple(grad.shape) != tuple(shape):
            grad = arrays.padded(grad, shape)
        return arrays.cast(grad, dtype)


def _conjugate_transposes(request: Request) -> tuple[float, ...]:
    entries, size = request.matrices or (), request.matrix_size
    signs = (1, -1)[: size // 4]  # of an entry's real part, and of any imaginary one
    return tuple(
        sign * entries[start + place * len(signs) + part]
        for start in range(0, len(entries), size)
        for place in (0, 2, 1, 3)
        for part, sign in enumerate(signs)
    )
