"""The memory of PyTorch's tensors, on its current stream and from its allocator."""

import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import torch

from cubutterfly import _driver
from cubutterfly._arrays.base import Differentiable
from cubutterfly._request import Shape
from cubutterfly._torch import hooks
from cubutterfly._types import SIXTEEN_BITS

_DTYPES = {
    str(dtype).removeprefix("torch."): dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype)
}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
# The filters of plans, by their address.
_kept: "weakref.WeakValueDictionary[int, torch.Tensor]" = weakref.WeakValueDictionary()


class Tensors(Differentiable):
    namespace = torch
    address: Any = staticmethod(torch.Tensor.data_ptr)
    is_packed: Any = staticmethod(torch.Tensor.is_contiguous)
    strides: Any = staticmethod(torch.Tensor.stride)
    stream: Any = staticmethod(hooks.current_stream)

    @property
    def default_float(self) -> str:  # type: ignore[override]
        return _NAMES[torch.get_default_dtype()]

    def signature(self, x: Any) -> Hashable:
        return x.shape, x.stride(), x.dtype, x.device

    def device(self, x: Any) -> Any:
        if x.is_cuda:
            return x.get_device()
        if not x.is_cpu:
            raise TypeError(f"cannot transform a tensor on {x.device}; move it to CUDA or the CPU")
        return None

    def dtype(self, name: str) -> Any:
        return _DTYPES.get(name)

    def dtype_name(self, dtype: Any) -> str:
        return _NAMES[dtype]

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        return like.new_empty(shape, dtype=dtype)

    def allocator(self, shape: Shape, dtype: Any, is_alike: bool) -> Callable[[Any], Any]:
        # With no shape or type to parse, `empty_like` is quickest. Sizes parse faster unpacked.
        if is_alike:
            return torch.empty_like
        sizes: Any = shape or ((),)
        return lambda like: like.new_empty(*sizes, dtype=dtype)

    def workspace(self, like: Any, size: int) -> Any:
        return like.new_empty(size, dtype=torch.uint8)

    def to_numpy(self, x: Any) -> Any:
        if _NAMES[x.dtype] in SIXTEEN_BITS:
            x = x.to(torch.complex64 if x.is_complex() else torch.float32)
        elif _NAMES[x.dtype].startswith("float8"):
            x = x.to(torch.float32)
        return super().to_numpy(x.detach())  # `numpy()` would fix the size of its storage

    def from_numpy(self, values: Any, like: Any, dtype: Any) -> Any:
        if values.dtype.kind == "V" or values.itemsize == 1:  # PyTorch cannot read ml_dtypes
            return torch.from_numpy(values.view(f"i{values.itemsize}")).view(dtype)
        return torch.from_numpy(values).to(dtype)

    def cast(self, x: Any, dtype: Any) -> Any:
        return x.to(dtype)

    def padded(self, x: Any, shape: Sequence[int]) -> Any:
        changes = [want - have for want, have in zip(shape, x.shape, strict=True)]
        return torch.nn.functional.pad(x, [n for end in reversed(changes) for n in (0, end)])

    def arange(self, like: Any, count: int) -> Any:
        return torch.arange(count, device=like.device)

    def moveaxis(self, x: Any, source: int | Shape, destination: int | Shape) -> Any:
        return x.movedim(source, destination)

    def conjugate(self, x: Any) -> Any:
        return x.conj().clone() if x.is_complex() else x  # `vmap` is slow at `conj_physical`

    def shift(self, name: str, x: Any, axes: Any) -> Any:
        return getattr(torch.fft, name)(x, axes)

    def prepare_output(self, out: Any) -> None:
        if out.is_inference() and not torch.is_inference_mode_enabled():
            raise ValueError("`out` was made in inference mode, and cannot be written outside it")
        torch.autograd.graph.increment_version(out)

    def unowned(self, *used: Any) -> Iterable[Any]:
        # A graph has a pool for what its capture allocates, and the caller holds its inputs.
        return [_kept[x.data_ptr()] for x in used if x is not None and x.data_ptr() in _kept]

    def keep(self, spectra: Any, dtype: Any) -> Any:
        with torch.inference_mode(False):  # the plan may serve a gradient later
            kept = super().keep(spectra, dtype)
        if kept.is_cuda:
            device = kept.get_device()
            stream = self.stream(device)
            if not _driver.is_recording(stream):
                _driver.synchronize(device, stream)
            kept.cubutterfly_streams = {stream}
        _kept[kept.data_ptr()] = kept
        return kept

    def lend(self, kept: Any) -> None:
        # Once freed, the memory is then not reused before these streams have done with it.
        if kept.is_cuda and not torch.compiler.is_compiling():
            stream = self.stream(kept.get_device())
            if stream not in kept.cubutterfly_streams and not _driver.is_recording(stream):
                kept.record_stream(torch.cuda.current_stream(kept.device))
                kept.cubutterfly_streams.add(stream)


TENSORS = Tensors()
