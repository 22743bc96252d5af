"""What PyTorch adds to a call: derivatives, tracers, autocast, and a scale that is a tensor."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from cubutterfly import _execution
from cubutterfly._arrays.base import Guard
from cubutterfly._cache import PlanCache, plan_cache
from cubutterfly._launch import Bound
from cubutterfly._request import Request, Shape
from cubutterfly._torch import hooks, op
from cubutterfly._torch.tensors import TENSORS, Tensors
from cubutterfly._types import SIXTEEN_BITS, is_integer


class TorchArrays(Tensors):
    _is_constant: Guard | None = None  # knows the last kind of scale that was just a number
    can_replay = True
    strided: Any = staticmethod(torch.Tensor.as_strided)

    def asarray(self, given: Any) -> Any:
        if given.layout != torch.strided or given.is_nested:
            raise TypeError("cannot transform a sparse or nested tensor; make it dense first")
        return given

    def scale(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return super().scale(value)
        if not is_dynamo_compiling() and self._is_constant and self._is_constant(value):
            return value.item()
        if value.numel() != 1 or value.is_complex():
            raise TypeError(f"`scale` must be one real number, not {value.dtype} of {value.shape}")
        if not value.is_cpu or value.requires_grad or not hooks.is_direct(value):
            return value
        if hooks.CAN_GUARD and value.is_floating_point():
            self._is_constant = hooks.guard(value)
        return float(value)

    def adjusted(self, request: Request, x: Any) -> Request:
        ring, name = request.info.ring, request.precision or self.dtype_name(x.dtype)
        if ring in ("real", "complex") and is_integer(name):
            name = self.dtype_name(torch.get_default_dtype())
            request = request._replace(precision=name)
        # Few of PyTorch's ops take a 16-bit spectrum.
        is_narrow = ring == "complex" and name in SIXTEEN_BITS and (x.is_cuda or x.is_cpu)
        if is_narrow and torch.is_autocast_enabled(x.device.type):
            return request._replace(precision="float32")
        return request

    def apply(
        self,
        request: Request,
        x: Any,
        spectra: Any = None,
        out: Any = None,
        cache: PlanCache = plan_cache,
    ) -> Any:
        if isinstance(request.scale, torch.Tensor):
            scale = request.scale if request.scale.is_cpu else request.scale.to(x.device)
            result = self.scaled(request._replace(scale=scale), x, spectra, cache)
        elif out is None or not _can_write(x, spectra, out):
            result = op.apply(request, x, spectra, cache)
        else:
            return TENSORS.apply(request, x, spectra, out, cache)
        if out is None:
            return result
        dtype, device = self.dtype_name(result.dtype), result.device
        _execution.check_output(self, request, tuple(result.shape), dtype, out)
        if out.device != device:
            raise ValueError("`out` and the input are on different devices")
        if not is_dynamo_compiling():
            _execution.check_apart(self, out)
        return out.copy_(result)

    def bind(self, request: Request, x: Any, spectra: Any, cache: PlanCache) -> Bound:
        return op.bind(request, x, spectra, cache)

    def bind_into(self, request: Request, x: Any, out: Any, cache: PlanCache) -> Bound | None:
        is_plain = not (x.requires_grad or out.requires_grad)
        return TENSORS.bind_into(request, x, out, cache) if is_plain else None

    def known_values(self, x: Any) -> Any:
        return super().known_values(x) if hooks.is_direct(x) else None

    def promised_values(self, x: Any) -> Callable[[], Any]:
        if not (hooks.is_direct(x) and x.is_cuda) or torch.cuda.is_current_stream_capturing():
            return super().promised_values(x)
        copy, copied = x.detach().to("cpu", non_blocking=True), torch.Event(x.device)
        copied.record(torch.cuda.current_stream(x.device))

        def values() -> Any:
            copied.synchronize()
            return copy.to(torch.promote_types(x.dtype, torch.float64)).numpy(force=True)

        return values

    def can_guard(self, *arrays: Any) -> bool:
        # Where gradients are off, a filter's spectra do not show that it needs one.
        is_telling = len(arrays) == 1 or torch.is_grad_enabled() or not arrays[1].requires_grad
        return hooks.CAN_GUARD and is_telling and hooks.is_direct(*arrays)

    def guard(self, *likes: Any) -> Guard:
        return hooks.guard(*likes)

    def guard_any_shape(self, like: Any) -> Guard | None:
        if like.requires_grad or not like.is_contiguous():
            return None
        is_alike = hooks.guard(like, any_shape=True)
        return lambda x: is_alike(x) and x.is_contiguous()

    def guard_all(self, likes: Sequence[Any], any_rows: bool = False) -> Guard:
        are_alike = hooks.guard_all(likes, any_rows)
        if any_rows:
            return lambda given: are_alike(given) and given[0].is_contiguous()
        return are_alike

    def strided_allocator(self, shape: Shape, strides: Shape, dtype: Any) -> Callable[[Any], Any]:
        return lambda like: like.new_empty_strided(shape, strides, dtype=dtype)

    def needs_gradient(self, x: Any) -> bool:
        return bool(x.requires_grad)

    def is_on_cpu(self, x: Any) -> bool:
        return x.is_cpu and hooks.is_direct(x) and super().is_on_cpu(x)


def _can_write(x: Any, spectra: Any, out: Any) -> bool:
    needs_gradient = any(each is not None and each.requires_grad for each in (x, spectra, out))
    return hooks.is_direct(x, spectra, out) and not (needs_gradient and torch.is_grad_enabled())


ARRAYS = TorchArrays()
