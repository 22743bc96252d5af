"""`torch.ops.cubutterfly.pipeline`. Its gradients are derived pipelines, or else the formulas'."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from cubutterfly import _availability
from cubutterfly._launch import Bound
from cubutterfly._pipelines import gradients, running
from cubutterfly._pipelines.call import Call, has_derivative, parse
from cubutterfly._pipelines.stepwise import Stepwise
from cubutterfly._torch import frontend, hooks
from cubutterfly._torch.tensors import TENSORS


def run(
    text: str,
    inputs: Sequence[Tensor],
    sizes: Sequence[int],
    scalars: Sequence[float],
    algorithm: str | None = None,
) -> list[Tensor]:
    results: list[Tensor]
    if torch.compiler.is_compiling() and not hooks.has_forward_mode():
        results = _fused(text, list(inputs), list(sizes), list(scalars), algorithm)
    elif not hooks.is_direct(*(inputs := [x.resolve_conj().resolve_neg() for x in inputs])):
        results = _stepwise(text, inputs, sizes, scalars)
    else:
        results = bind(TENSORS, text, inputs, sizes, algorithm).run(inputs, scalars)
    return results


def bind(
    _: Any, text: str, inputs: Sequence[Tensor], sizes: Sequence[int], algorithm: str | None
) -> Bound:
    """The direct way to run on tensors like these, down to which of them need gradients."""
    bound = running.bind(TENSORS, text, inputs, sizes, algorithm)
    if not (any(x.requires_grad for x in inputs) and has_derivative(parse(text))):
        return bound
    run = bound.run

    def recording(inputs: Sequence[Tensor], scalars: Sequence[float]) -> Any:
        if torch.is_grad_enabled():
            return _record((run, text, sizes, scalars), *inputs)
        return run(inputs, scalars)

    return Bound(recording, bound.plans)


class _Recorded(torch.autograd.Function):
    """For plain tensors, which go around the op: the dispatcher costs more than a whole call."""

    @staticmethod
    def forward(ctx: Any, how: tuple[Any, ...], *inputs: Tensor) -> Any:
        ctx.call = how[1:]
        ctx.save_for_backward(*inputs)
        return tuple(how[0](inputs, how[3]))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return None, *_gradients(ctx, ctx.needs_input_grad[1:], grads)


_record: Callable[..., Any] = hooks.recorder(_Recorded)


@torch.library.custom_op("cubutterfly::pipeline", mutates_args=())
def _fused(
    text: str,
    inputs: list[Tensor],
    sizes: Sequence[int],
    scalars: Sequence[float],
    algorithm: str | None,
) -> list[Tensor]:
    results: list[Tensor] = running.bind(TENSORS, text, inputs, sizes, algorithm).run(
        inputs, scalars
    )
    return results


@_fused.register_fake
def _results_like(text: str, inputs: list[Tensor], sizes: Sequence[int], *_: Any) -> list[Tensor]:
    call = Call(text, TENSORS, inputs, sizes)
    return [
        inputs[0].new_empty(call.shape(array), dtype=TENSORS.holder(call.dtype(array)))
        for array in call.outputs
    ]


@_fused.register_vmap
def _entry_by_entry(info: Any, dims: Any, text: str, inputs: list[Tensor], *options: Any) -> Any:
    """Only modular pipelines come here. The others map their formulas."""

    def entry(place: int) -> Any:
        own = zip(inputs, dims[1], strict=True)
        return _fused(
            text, [x if dim is None else x.select(dim, place) for x, dim in own], *options
        )

    results = [torch.stack(each) for each in zip(*map(entry, range(info.batch_size)), strict=True)]
    return results, [0] * len(results)


def _remember(ctx: Any, inputs: Any, output: list[Tensor]) -> None:
    text, tensors, sizes, scalars, _ = inputs
    ctx.call = text, sizes, scalars
    if has_derivative(parse(text)):
        ctx.save_for_backward(*tensors)
    else:
        ctx.mark_non_differentiable(*output)


def _backward(ctx: Any, grads: list[Tensor]) -> Any:
    # The dispatcher reads an empty list as one of tensors.
    rest: list[Any] = [None if values else [] for values in ctx.call[1:]]
    return None, _gradients(ctx, ctx.needs_input_grad[1], grads), *rest, None


def _gradients(ctx: Any, needs: Sequence[bool], grads: Sequence[Tensor]) -> list[Tensor | None]:
    (text, sizes, scalars), inputs = ctx.call, list(ctx.saved_tensors)
    call, found = Call(text, TENSORS, inputs, sizes), {}
    places = [place for place, is_needed in enumerate(needs) if is_needed]
    if inputs[0].is_cuda or _availability.is_available():
        for place in places:
            if gradients.programs_for(call, place) is not None:
                found[place] = gradients.gradient(
                    frontend.ARRAYS, run, call, place, inputs, scalars, grads
                )
        places = [place for place in places if place not in found]

    def formulas(*varied: Tensor) -> Any:
        chosen = dict(enumerate(inputs)) | dict(zip(places, varied, strict=True))
        return _stepwise(text, list(chosen.values()), sizes, scalars)

    if places:
        pull = torch.func.vjp(formulas, *(inputs[place] for place in places))[1]
        found.update(zip(places, pull(list(grads)), strict=True))
    return [found.get(place) for place in range(len(inputs))]


_fused.register_autograd(_backward, setup_context=_remember)
pipeline = torch.ops.cubutterfly.pipeline.default


@hooks.untraced  # type: ignore[untyped-decorator]
def _stepwise(
    text: str, inputs: Sequence[Tensor], sizes: Sequence[int], scalars: Sequence[float]
) -> list[Tensor]:
    for x in inputs:  # the interpreter's subscripts are constants, so a tracer must fix the sizes
        [int(extent) for extent in x.shape]
    call = Call(text, TENSORS, inputs, [int(size) for size in sizes])
    if call.chosen:  # PyTorch has no arithmetic for the steps
        results: list[Tensor] = _fused(text, list(inputs), list(sizes), [], None)
        return results
    if not has_derivative(call.program):
        inputs = [x.detach() for x in inputs]
    return [y.contiguous() for y in _InTorch(call, inputs[0].device).run(inputs, scalars)]


class _InTorch(Stepwise):
    arrays = frontend.ARRAYS

    def __init__(self, call: Call, device: torch.device) -> None:
        super().__init__(call)
        self._device = device

    def special(self, name: str) -> Any:
        return getattr(torch.special, name)

    def cast(self, values: Any, dtype: str) -> Any:
        if isinstance(values, Tensor):
            return values.to(TENSORS.dtype(dtype))
        return torch.tensor(values, dtype=TENSORS.dtype(dtype), device=self._device)

    def complex(self, real: Any, imag: Any) -> Any:
        return torch.complex(real, imag)
