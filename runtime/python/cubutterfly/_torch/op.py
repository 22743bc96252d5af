"""`torch.ops.cubutterfly.transform`, with its shape rule, batching rule and derivatives."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from cubutterfly import _words
from cubutterfly._cache import PlanCache, plan_cache
from cubutterfly._derivatives import Derivatives
from cubutterfly._launch import Bound, Run
from cubutterfly._request import Request, geometry
from cubutterfly._torch import hooks
from cubutterfly._torch.tensors import TENSORS


def _kernel(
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
    matrix: str | None = None,
    field: str | None = None,
    shifts: Sequence[int] | None = None,
    modulus_axis: int | None = None,
    added_bits: int | None = None,
    elementwise: str | None = None,
    precision: str | None = None,
    kept: Sequence[int] | None = None,
) -> Tensor:
    """Transforms `x`, or with `spectra` convolves it. Moduli, roots and shifts are int64 limbs."""
    fields = (op, inverse, axes, sizes, norm, scale, block, moduli, roots, order, matrices)
    modular = (field, shifts, modulus_axis, added_bits, elementwise)
    result: Tensor = TENSORS.apply(_request(*fields, matrix, *modular, precision, kept), x, spectra)
    return result


_library = torch.library.Library("cubutterfly", "FRAGMENT")  # type: ignore[no-untyped-call]
_library.define(  # type: ignore[no-untyped-call]
    torch.library.infer_schema(_kernel, mutates_args=(), op_name="transform"),
    tags=(torch.Tag.pt2_compliant_tag,),
)
transform = torch.ops.cubutterfly.transform.default
torch.library.register_kernel(transform, None, _kernel, lib=_library)
# The request's fields in the op's order, which exported programs rely on.
_FIELDS = (*Request._fields[:5], "scale", *Request._fields[5:-1])


def _request(*fields: Any) -> Request:
    """The dispatcher leaves out the last arguments if they have their defaults."""
    values = (tuple(field) if isinstance(field, list) else field for field in fields)
    given: dict[str, Any] = {"axes": None} | dict(zip(_FIELDS, values, strict=False))
    limbs = Request(**given).limbs
    for name in ("moduli", "roots", "shifts"):
        if given.get(name) is not None:
            given[name] = _words.numbers_of(given[name], limbs)
    return Request(**given)


def _call(request: Request, x: Tensor, spectra: Tensor | None) -> Tensor:
    wrapped = request._replace(
        moduli=_wrap(request.moduli, 1),
        roots=_wrap(request.roots, request.limbs),
        shifts=_wrap(request.shifts, request.limbs),
    )
    result: Tensor = transform(x, spectra, *wrapped[:5], wrapped.scale, *wrapped[5:-1])
    return result


def _wrap(numbers: tuple[int, ...] | None, limbs: int) -> tuple[int, ...] | None:
    if numbers is None:
        return None
    return tuple([w - 2**64 if w >= 2**63 else w for w in _words.words_of(numbers, limbs)])


def apply(
    request: Request, x: Tensor, spectra: Tensor | None = None, cache: PlanCache = plan_cache
) -> Tensor:
    """The op, which plain tensors go around: the dispatcher alone costs more than a whole call."""
    if hooks.is_direct(x, spectra):
        result: Tensor = bind(request, x, spectra, cache).run(x, spectra, request.scale)
    elif hooks.HAS_LEVELS or torch.compiler.is_compiling():
        result = _call(request, x, spectra)
    else:
        result = _Portable.apply(x, spectra, lambda: request)  # type: ignore[no-untyped-call]
    return result


def bind(request: Request, x: Tensor, spectra: Tensor | None, cache: PlanCache) -> Bound:
    """The direct way to transform tensors like these, down to which of them need gradients."""
    bound = TENSORS.bind(request, x, spectra, cache)
    if not (x.requires_grad or (spectra is not None and spectra.requires_grad)):
        return bound
    run, call, is_grad_enabled = bound.run, (request, x.shape, x.dtype), torch.is_grad_enabled

    def recording(x: Tensor, spectra: Tensor | None, scale: float) -> Any:
        if is_grad_enabled():
            return _record(x, spectra, (run, scale, call))
        return run(x, spectra, scale)

    return Bound(recording, bound.plans)


_DERIVATIVES = Derivatives(TENSORS, apply)


@torch.library.register_fake(transform, lib=_library)  # type: ignore[untyped-decorator]
def _result_like(x: Tensor, spectra: Tensor | None, *fields: Any) -> Tensor:
    request = _request(*fields)
    shape = geometry(request, x.shape, spectra is not None).output
    dtype = TENSORS.types(request, x.dtype, spectra is not None).output
    return x.new_empty(shape, dtype=TENSORS.holder(dtype))


@torch.library.register_vmap(transform, lib=_library)  # type: ignore[untyped-decorator]
def _batched(info: Any, dims: Any, x: Tensor, spectra: Tensor | None, *fields: Any) -> Any:
    request = _request(*fields)
    x = x.expand(info.batch_size, *x.shape) if dims[0] is None else x.movedim(dims[0], 0)
    if spectra is not None and dims[1] is not None:
        spectra = spectra.movedim(dims[1], 0)
        spectra = spectra[(slice(None), *[None] * (x.ndim - spectra.ndim))]
    axes = tuple(axis + 1 for axis in request.axes_of(x.ndim - 1))
    request = request.with_moduli_from_end(x.ndim - 1)
    return _call(request._replace(axes=axes), x, spectra), 0


class _Recorded(torch.autograd.Function):
    """Its last argument is how to run, the scale, and what the derivatives need to know."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, spectra: Tensor | None, how: tuple[Run, float, Any]) -> Any:
        run, scale, call = how
        ctx.call = scale, call
        if spectra is not None:
            _save(ctx, x, spectra)
        return run(x, spectra, scale)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        scale, (request, shape, dtype) = ctx.call
        request, (x, spectra) = request._replace(scale=scale), ctx.saved_tensors or (None, None)
        for_x = for_spectra = None
        if ctx.needs_input_grad[0]:
            for_x = _DERIVATIVES.input_gradient(request, shape, dtype, spectra, grad)
        if spectra is not None and ctx.needs_input_grad[1]:
            for_spectra = _DERIVATIVES.spectra_gradient(
                request, spectra.shape, spectra.dtype, x, grad
            )
        return for_x, for_spectra, None

    @staticmethod
    def jvp(ctx: Any, x_tangent: Tensor | None, spectra_tangent: Tensor | None, _: None) -> Any:
        scale, (request, *_) = ctx.call
        with hooks.outer_tangents(ctx.saved_tensors) as primals:
            x, spectra = primals or (None, None)
            request = request._replace(scale=scale)
            return _DERIVATIVES.tangent(request, x, spectra, x_tangent, spectra_tangent)


def _save(ctx: Any, x: Tensor, spectra: Tensor) -> None:
    # The signal is needed only for the filter's gradient.
    ctx.save_for_backward(x if spectra.requires_grad else None, spectra)
    ctx.save_for_forward(x, spectra)


_record: Callable[..., Tensor] = hooks.recorder(_Recorded)


@hooks.untraced  # type: ignore[untyped-decorator]
def _differentiate(keys: Any, x: Tensor, spectra: Tensor | None, *fields: Any) -> Tensor:
    """The op's autograd kernel. Unlike one from `register_autograd`, it has a forward mode."""
    request, below = _request(*fields), hooks.after_autograd(keys)
    with hooks.one_level() as as_before:

        def run(x: Tensor, spectra: Tensor | None, scale: float) -> Any:
            with as_before():
                return transform.redispatch(below, x, spectra, *fields)

        return _record(x, spectra, (run, request.scale, (request, x.shape, x.dtype)))


_library.impl("transform", _differentiate, "Autograd", with_keyset=True)  # type: ignore[no-untyped-call]


class _Portable(torch.autograd.Function):
    """The same derivatives under `torch.func`, by its slower, public route."""

    backward, jvp = staticmethod(_Recorded.backward), staticmethod(_Recorded.jvp)

    @staticmethod
    def forward(x: Tensor, spectra: Tensor | None, request: Callable[[], Request]) -> Tensor:
        return _call(request(), x, spectra)  # a bare request would be taken apart as a tuple

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        x, spectra, request = inputs[0], inputs[1], inputs[2]()
        ctx.call = request.scale, (request, x.shape, x.dtype)
        if spectra is not None:
            _save(ctx, x, spectra)

    generate_vmap_rule = True
