"""`torch.ops.cubutterfly.transform`, with its shape rule, batching rule and derivatives."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from cubutterfly._arrays import apply, library_of
from cubutterfly._arrays.base import Arrays
from cubutterfly._program import Program
from cubutterfly._request import Request, geometry

__all__ = ["transform"]

_ADJOINT_NORM = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


@torch.library.custom_op("cubutterfly::transform", mutates_args=())
def transform(
    x: Tensor,
    spectra: Tensor | None,
    op: str,
    inverse: bool = False,
    axes: Sequence[int] | None = None,
    sizes: Sequence[int] | None = None,
    norm: str | None = None,
    scale: float = 1.0,
    block: int | None = None,
    moduli: Sequence[int] | None = None,
    roots: Sequence[int] | None = None,
    order: str = "natural",
    matrices: Sequence[float] | None = None,
) -> Tensor:
    """Transforms `x`, or with `spectra` convolves it. Moduli and roots are wrapped to int64."""
    fields = (op, inverse, axes, sizes, norm, scale, block, moduli, roots, order, matrices)
    return _run(_request(*fields), x, spectra)


def call(request: Request, x: Tensor, spectra: Tensor | None) -> Any:
    """Runs a request through the registered op."""
    wrapped = request._replace(moduli=_wrap(request.moduli), roots=_wrap(request.roots))
    return torch.ops.cubutterfly.transform.default(x, spectra, *wrapped)


def _wrap(words: Sequence[int] | None) -> tuple[int, ...] | None:
    return None if words is None else tuple([w - 2**64 if w >= 2**63 else w for w in words])


def _request(*fields: Any) -> Request:
    request = Request(*(tuple(f) if isinstance(f, list) else f for f in fields))  # type: ignore[arg-type]
    moduli, roots = (
        None if words is None else tuple(int(word) % 2**64 for word in words)
        for words in (request.moduli, request.roots)
    )
    return request._replace(moduli=moduli, roots=roots)


def _run(
    request: Request, x: Tensor, spectra: Tensor | None, program: Program | None = None
) -> Tensor:
    result: Tensor = Arrays.apply(library_of(x), request, x, spectra, None, program)
    return result


@transform.register_fake
def _result_like(x: Tensor, spectra: Tensor | None, *fields: Any) -> Tensor:
    request, arrays = _request(*fields), library_of(x)
    shape = geometry(request, x.shape, spectra is not None).output
    dtype = arrays.types(request, x.dtype, spectra is not None).output
    return x.new_empty(shape, dtype=arrays.dtype(dtype))


@transform.register_vmap
def _batched(info: Any, dims: Any, x: Tensor, spectra: Tensor | None, *fields: Any) -> Any:
    request = _request(*fields)
    x = x.expand(info.batch_size, *x.shape) if dims[0] is None else x.movedim(dims[0], 0)
    if spectra is not None and dims[1] is not None:
        each = zip(x, spectra.movedim(dims[1], 0), strict=True)
        return torch.stack([call(request, signal, filters) for signal, filters in each]), 0
    axes = geometry(request, x.shape[1:], spectra is not None).axes
    return call(request._replace(axes=tuple(axis + 1 for axis in axes)), x, spectra), 0


def _remember(ctx: Any, request: Request, x: Tensor, spectra: Tensor | None) -> None:
    ctx.call = request, x.shape, x.dtype
    if spectra is not None:
        # The signal is needed only for the filter's gradient.
        ctx.save_for_backward(x if spectra.requires_grad else None, spectra)


def _gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
    x, spectra = ctx.saved_tensors or (None, None)
    request, shape, dtype = ctx.call
    shapes = geometry(request, shape, spectra is not None)
    request = request._replace(axes=shapes.axes, sizes=shapes.lengths)
    if spectra is None:
        return _like(_adjoint(request, grad), shape, dtype), None

    (axis,), forward = shapes.axes, request._replace(scale=1.0)
    fuses = request.info.adjoint == "inverse"
    for_x = for_spectra = None
    if ctx.needs_input_grad[0] and fuses:
        for_x = apply(request, grad, spectra.conj_physical())
    if x is not None or not fuses:
        for_product = _adjoint(request._replace(inverse=True), grad).movedim(axis, -1)
        if x is not None:
            terms = for_product * apply(forward, x).movedim(axis, -1).conj_physical()
            for_spectra = _like(terms.sum_to_size(spectra.shape), spectra.shape, spectra.dtype)
        if ctx.needs_input_grad[0] and not fuses:
            for_x = _adjoint(forward, (for_product * spectra).movedim(-1, axis))
    return None if for_x is None else _like(for_x, shape, dtype), for_spectra


def _adjoint(request: Request, grad: Tensor) -> Tensor:
    """Applies the conjugate transpose of a transform whose axes and sizes are filled in."""
    info = request.info
    if info.adjoint is None:
        raise NotImplementedError(f"{request.op} has no gradient: it cannot run its own transpose")
    if request.matrices is not None:
        entries = request.matrices
        transposed = [entries[i + j] for i in range(0, len(entries), 4) for j in (0, 2, 1, 3)]
        return apply(request._replace(matrices=tuple(transposed)), grad)

    norm = _ADJOINT_NORM[request.norm] if info.normalize == "optional" else None
    adjoint = request._replace(inverse=not request.inverse, norm=norm)
    if not info.real_signal:
        return apply(adjoint, grad)
    # Every bin but the first and the middle one also stands for its mirror image.
    assert request.axes is not None
    assert request.sizes is not None
    n, later_axes = request.sizes[-1], grad.ndim - 1 - request.axes[-1]
    bins = torch.arange(n // 2 + 1, device=grad.device).view(-1, *[1] * later_axes)
    copies = (1 + (2 * bins % n != 0)).to(grad.real.dtype)
    return apply(adjoint, grad) * copies if request.inverse else apply(adjoint, grad / copies)


def _like(grad: Tensor, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """Undoes the cropping, padding and widening of an input."""
    if grad.is_complex() and not dtype.is_complex:
        grad = grad.real
    if grad.shape != shape:
        changes = [want - have for want, have in zip(shape, grad.shape, strict=True)]
        grad = torch.nn.functional.pad(grad, [n for end in reversed(changes) for n in (0, end)])
    return grad.to(dtype)


def _setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
    _remember(ctx, _request(*inputs[2:]), *inputs[:2])


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return *_gradients(ctx, grad), *[None] * len(Request._fields)


transform.register_autograd(_backward, setup_context=_setup_context)


class _Differentiable(torch.autograd.Function):
    """The same derivatives without the dispatcher's cost, for eager calls, and forward mode."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, spectra: Tensor | None, request: Request, program: Program | None
    ) -> Tensor:
        _remember(ctx, request, x, spectra)
        if spectra is not None:
            ctx.save_for_forward(x, spectra)
        return _run(request, x, spectra, program)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return *_gradients(ctx, grad), None, None

    @staticmethod
    def jvp(ctx: Any, x_tangent: Tensor, spectra_tangent: Tensor | None, *_: None) -> Tensor:
        request: Request = ctx.call[0]
        if request.info.adjoint is None:
            raise NotImplementedError(f"{request.op} is not known to be linear")
        if spectra_tangent is None:
            return apply(request, x_tangent)
        x, spectra = ctx.saved_tensors
        return apply(request, x_tangent, spectra) + apply(request, x, spectra_tangent)


class _Repeated(torch.autograd.Function):
    """A transform whose runner and context an earlier call has worked out."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, earlier: tuple[Callable[[Tensor], Tensor], Any]) -> Tensor:
        run, ctx.call = earlier
        return run(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return _gradients(ctx, grad)


# `Function.apply` wraps these in checks for `torch.func`, whose calls take the registered op.
call_differentiably: Callable[..., Tensor] = super(torch.autograd.Function, _Differentiable).apply
record: Callable[..., Tensor] = super(torch.autograd.Function, _Repeated).apply
