"""CuPy's arrays, on its current stream and from its memory pool."""

from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any

import cupy

from cubutterfly import _driver
from cubutterfly._arrays.ndarrays import NdArrays
from cubutterfly._cache import PlanCache, plan_cache
from cubutterfly._launch import Bound
from cubutterfly._request import Request, Shape

_current_device = cupy.cuda.runtime.getDevice
_new_array = cupy.ndarray
_current_stream = cupy.cuda.get_current_stream


class CuPyArrays(NdArrays):
    namespace = cupy
    address: Any = attrgetter("data.ptr")
    can_replay = True

    def apply(
        self,
        request: Request,
        x: Any,
        spectra: Any = None,
        out: Any = None,
        cache: PlanCache = plan_cache,
    ) -> Any:
        if x.data.device_id == _current_device():
            return NdArrays.apply(self, request, x, spectra, out, cache)
        with x.device:
            return NdArrays.apply(self, request, x, spectra, out, cache)

    def bind(self, request: Request, x: Any, spectra: Any, cache: PlanCache) -> Bound:
        with x.device:
            return super().bind(request, x, spectra, cache)

    def guard(self, *likes: Any) -> Any:
        if len(likes) > 1:
            return super().guard(*likes)
        (like,) = likes
        wanted, size = self.signature(like), like.itemsize
        device, offset = like.data.device_id, like.data.ptr % size

        def is_alike(x: Any) -> Any:
            if type(x) is not cupy.ndarray:
                return False
            data = x.data
            same = (x.shape, x.strides, x.dtype, data.device_id) == wanted
            return same and data.ptr % size == offset and _current_device() == device

        return is_alike

    def guard_any_shape(self, like: Any) -> Any:
        wanted, size = (like.ndim, like.dtype, like.data.device_id), like.itemsize

        def is_alike(x: Any) -> Any:
            if type(x) is not cupy.ndarray or not x.flags.c_contiguous:
                return False
            data = x.data
            same = (x.ndim, x.dtype, data.device_id) == wanted
            return same and data.ptr % size == 0 and _current_device() == data.device_id

        return is_alike if is_alike(like) else None

    def signature(self, x: Any) -> Hashable:
        return x.shape, x.strides, x.dtype, x.data.device_id

    def dtype(self, name: str) -> Any:
        return None if name.startswith("float8") else super().dtype(name)

    def device(self, x: Any) -> Any:
        return x.data.device_id

    def stream(self, device: int) -> Any:
        return _current_stream().ptr

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        return cupy.ndarray(shape, dtype)

    def allocator(self, shape: Shape, dtype: Any, is_alike: bool) -> Callable[[Any], Any]:
        return lambda _: _new_array(shape, dtype)

    def strided(self, base: Any, shape: Shape, strides: Shape, offset: int) -> Any:
        size = base.itemsize
        start, steps = base.data + offset * size, tuple([stride * size for stride in strides])
        return _new_array(shape, base.dtype, start, steps)

    def beside(self, x: Any) -> Any:
        return x.device

    def keep(self, spectra: Any, dtype: Any) -> Any:
        device, size = spectra.data.device_id, spectra.size * dtype.itemsize
        with spectra.device:
            # The pool would reuse the memory while other streams have yet to read it.
            owner = _driver.Allocation(device, max(size, 1))
            memory = cupy.cuda.UnownedMemory(owner.address, size, owner, device)
            kept = cupy.ndarray(spectra.shape, dtype, cupy.cuda.MemoryPointer(memory, 0))
            kept[...] = spectra
            if not _driver.is_recording(stream := _current_stream().ptr):
                _driver.synchronize(device, stream)
        return kept


ARRAYS = CuPyArrays()
