"""CuPy's arrays, on its current stream and from its memory pool."""

from collections.abc import Hashable
from operator import attrgetter
from typing import Any

import cupy

from cubutterfly._arrays.ndarrays import NdArrays
from cubutterfly._program import Program
from cubutterfly._request import Request, Shape

_current_device = cupy.cuda.runtime.getDevice
_current_stream = cupy.cuda.get_current_stream


class CuPyArrays(NdArrays):
    namespace = cupy
    address: Any = attrgetter("data.ptr")

    def apply(
        self, request: Request, x: Any, spectra: Any, out: Any, program: Program | None = None
    ) -> Any:
        if x.data.device_id == _current_device():
            return NdArrays.apply(self, request, x, spectra, out, program)
        with x.device:
            return NdArrays.apply(self, request, x, spectra, out, program)

    def signature(self, x: Any) -> Hashable:
        return x.shape, x.strides, x.dtype, x.data.device_id

    def device(self, x: Any) -> int:
        return int(x.data.device_id)

    def stream(self, device: int) -> Any:
        return _current_stream().ptr

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        return cupy.ndarray(shape, dtype)


ARRAYS = CuPyArrays()
