"""PyTorch's tensors, on its current stream and from its allocator."""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch.autograd import forward_ad

from cubutterfly import torch_ops
from cubutterfly._arrays.base import Arrays
from cubutterfly._cache import Shortcut, plan_cache
from cubutterfly._program import Program
from cubutterfly._request import Fields, Request, Shape

_ORDINARY = (torch.Tensor, torch.nn.Parameter)
_is_compiling = torch.compiler.is_compiling
_is_grad_enabled = torch.is_grad_enabled
_current_stream: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)  # in CUDA builds
_dispatch_modes = torch._C._len_torch_dispatch_stack
_in_func_transform = torch._C._are_functorch_transforms_active
_jit_trace = torch._C._get_tracing_state
# One call compares a tensor's class, type, device, shape, strides, `requires_grad` and dispatch
# keys. The keys include the thread's, so they show `jit.trace` and `vmap`, but not every mode.
_Guards: Any = getattr(torch._C._dynamo.guards, "TensorGuards", None)
_clock = plan_cache._clock


def _is_observed() -> bool:
    """Whether a compiler, tracer or mode must see the call, which takes a registered op."""
    return bool(_is_compiling() or _dispatch_modes() or _in_func_transform() or _jit_trace())


def _is_plain(x: torch.Tensor) -> bool:
    """Whether the tensor's memory holds its values."""
    return type(x) in _ORDINARY and not (x.is_conj() or x.is_neg() or x.is_meta)


def _can_shortcut(x: torch.Tensor) -> bool:
    return not _is_observed() and _is_plain(x) and forward_ad._current_level < 0 and bool(_Guards)


def _is_differentiated(x: torch.Tensor) -> bool:
    return (x.requires_grad and torch.is_grad_enabled()) or forward_ad._current_level >= 0


class TorchArrays(Arrays):
    namespace = torch
    address: Any = staticmethod(torch.Tensor.data_ptr)
    stream: Any = staticmethod(_current_stream)

    def transform(self, fields: Fields, request: Request, x: Any) -> Any:
        program = None
        if _can_shortcut(x):
            program = self.program(request, x, None, False)
            plan_cache._add_shortcut(fields, x, _shortcut(request, x, program), program)
        return self.apply(request, x, None, None, program)

    def shortcut(self, request: Request, x: Any, program: Program) -> Shortcut | None:
        return _shortcut(request, x, program) if _can_shortcut(x) else None

    def apply(
        self, request: Request, x: Any, spectra: Any, out: Any, program: Program | None = None
    ) -> Any:
        # The dispatcher alone costs more than a whole direct call, so most calls go around it.
        if _is_observed() or not (_is_plain(x) and (spectra is None or _is_plain(spectra))):
            result = torch_ops.call(request, x, spectra)
        elif _is_differentiated(x) or (spectra is not None and _is_differentiated(spectra)):
            result = torch_ops.call_differentiably(x, spectra, request, program)
        elif out is None or (_is_plain(out) and not _is_differentiated(out)):
            return Arrays.apply(self, request, x, spectra, out, program)
        else:
            result = Arrays.apply(self, request, x, spectra, None, program)
        if out is None:
            return result
        if out.shape != result.shape:
            raise ValueError(f"`out` has the shape {tuple(out.shape)}, not {tuple(result.shape)}")
        _check_cast(result.dtype, out)
        return out.copy_(result)

    def signature(self, x: Any) -> Hashable:
        return x.shape, x.stride(), x.dtype, x.device

    def device(self, x: Any) -> int | None:
        if not (x.is_cuda or x.is_cpu):
            raise TypeError(f"cannot transform a tensor on {x.device}; move it to CUDA or the CPU")
        return int(x.get_device()) if x.is_cuda else None

    def strides(self, x: Any) -> Shape:
        return tuple(x.stride())

    def is_packed(self, x: Any) -> Any:
        return x.is_contiguous()

    def dtype(self, name: str) -> Any:
        return getattr(torch, name, None)

    def dtype_name(self, dtype: Any) -> str:
        return str(dtype).removeprefix("torch.")

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        return like.new_empty(shape, dtype=dtype)

    def allocator(self, shape: Shape, dtype: Any, is_alike: bool) -> Callable[[Any], Any]:
        # With no shape or type to parse, `empty_like` is quickest. Sizes parse faster unpacked.
        return torch.empty_like if is_alike else lambda like: like.new_empty(*shape, dtype=dtype)

    def cast(self, x: Any, dtype: Any) -> Any:
        return x.to(dtype)

    def promoted(self, a: Any, b: Any) -> tuple[Any, Any]:
        dtype = torch.promote_types(a.dtype, b.dtype)
        return a.to(dtype), b.to(dtype)

    def prepare_output(self, out: Any, dtype: Any) -> None:
        _check_cast(dtype, out)
        torch.autograd.graph.increment_version(out)


def _shortcut(request: Request, like: torch.Tensor, program: Program) -> Shortcut:
    is_alike = _Guards(like, dynamic_dims_sizes=None, dynamic_dims_strides=None).check
    run, requires_grad = program.runner(), like.requires_grad
    record, call = torch_ops.record, (run, (request, like.shape, like.dtype))

    def shortcut(x: Any) -> Any:
        if not is_alike(x) or _dispatch_modes() or forward_ad._current_level >= 0:
            return None
        program.last_used = next(_clock)
        return record(x, call) if requires_grad and _is_grad_enabled() else run(x)

    return shortcut


def _check_cast(dtype: torch.dtype, out: torch.Tensor) -> None:
    if dtype != out.dtype and not torch.can_cast(dtype, out.dtype):
        raise TypeError(f"cannot write a {dtype} result to `out` of type {out.dtype}")


ARRAYS = TorchArrays()
