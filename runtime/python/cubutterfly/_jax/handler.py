"""What XLA calls to run a transform or a pipeline: on its own stream, and with no wait."""

import atexit
import json
import math
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import Any, NamedTuple, NoReturn

import jax
import numpy as np

from cubutterfly import _execution
from cubutterfly._arrays import ndarrays
from cubutterfly._cache import plan_cache
from cubutterfly._jax import shutdown, xla
from cubutterfly._jax.xla import ffi
from cubutterfly._job import Target
from cubutterfly._memory import Memory
from cubutterfly._pipelines import running
from cubutterfly._pipelines.call import parse
from cubutterfly._request import Request, Shape, packed_strides

TARGET, PIPELINE_TARGET = "cubutterfly", "cubutterfly_pipeline"


class _Buffer(NamedTuple):
    address: int
    shape: Shape
    dtype: str

    @property
    def ndim(self) -> int:
        return len(self.shape)


class _Buffers(Memory, threading.local):
    """The packed GPU buffers of the call that this thread is handling."""

    namespace = np
    frame: Any
    workspaces: ExitStack

    def device(self, x: _Buffer) -> int:
        return xla.device(self.frame)

    def stream(self, device: int) -> int:
        return xla.stream(self.frame)

    def strides(self, x: _Buffer) -> Shape:
        return packed_strides(x.shape)

    def is_packed(self, x: _Buffer) -> bool:
        return True

    def address(self, x: _Buffer) -> int:
        return x.address

    def dtype(self, name: str) -> str | None:
        return None if name.endswith("complex32") else name

    def dtype_name(self, dtype: str) -> str:
        return dtype

    def empty(self, like: _Buffer, shape: Shape, dtype: str) -> NoReturn:
        raise NotImplementedError("XLA allocates the results")

    def workspace(self, like: _Buffer, size: int) -> _Buffer:
        address = xla.allocate(self.frame, size)
        self.workspaces.callback(xla.release, self.frame, size, address)
        return _Buffer(address, (size,), "uint8")


_BUFFERS = _Buffers()


def _transform(on_gpu: bool, text: bytes, buffers: list[Any]) -> None:
    request, (own, data, output) = _parse_transform(text)
    x, out = _describe(buffers[0], own), _describe(buffers[-1], output)
    has_spectra = len(buffers) > 2
    spectra = _describe(buffers[1], own if request.elementwise else data) if has_spectra else None
    if on_gpu:
        target = Target(None, out.dtype, in_place=False)
        bound = _execution.bind(_BUFFERS, request, x, spectra, plan_cache, target)
        bound.run(x, spectra, request.scale, out)
    else:
        _view(out)[...] = ndarrays.ARRAYS.apply(request, _view(x), spectra and _view(spectra))


def _pipeline(on_gpu: bool, text: bytes, buffers: list[Any]) -> None:
    (program, sizes, scalars, algorithm), dtypes = _parse(text)
    count, given = len(parse(program).with_role("input")), [*map(_describe, buffers, dtypes)]
    if on_gpu:
        bound = running.bind(_BUFFERS, program, given[:count], sizes, algorithm)
        bound.run(given[:count], scalars, given[count:])
        return
    views = [*map(_view, given)]
    bound = running.bind(ndarrays.ARRAYS, program, views[:count], sizes, algorithm)
    for view, result in zip(views[count:], bound.run(views[:count], scalars), strict=True):
        view[...] = result


def _view(buffer: _Buffer) -> Any:
    dtype = ndarrays.ARRAYS.holder(buffer.dtype)
    memory = ffi.buffer(ffi.cast("char*", buffer.address), math.prod(buffer.shape) * dtype.itemsize)
    return np.frombuffer(memory, dtype).reshape(buffer.shape)


_parse = lru_cache(maxsize=1024)(json.loads)


@lru_cache(maxsize=1024)
def _parse_transform(text: bytes) -> tuple[Request, list[str]]:
    fields, dtypes = json.loads(text)
    return Request._make(tuple(f) if isinstance(f, list) else f for f in fields), dtypes


def _describe(buffer: Any, dtype: str) -> _Buffer:
    return _Buffer(buffer.data, tuple(buffer.dims[0 : buffer.rank]), dtype)


def _handler(run: Callable[..., None]) -> Any:
    @ffi.callback("void*(Frame*)")
    def handle(frame: Any) -> Any:
        if frame.extensions and frame.extensions.type == xla.METADATA_EXTENSION:
            metadata = ffi.cast("MetadataExtension*", frame.extensions).metadata
            metadata.version.major, metadata.version.minor = xla.VERSION
            metadata.traits = 0
            return ffi.NULL
        try:
            call, sides = frame.attributes.texts[0], (frame.arguments, frame.results)
            buffers = [side.at[place] for side in sides for place in range(side.count)]
            with ExitStack() as _BUFFERS.workspaces:
                _BUFFERS.frame = frame
                run(ffi.unpack(call.text, call.length), buffers)
        except BaseException as error:  # XLA would take any that escaped for a success
            return xla.new_error(frame, f"{type(error).__name__}: {error}")
        return ffi.NULL

    return handle


_HANDLERS = {
    (target, platform): _handler(partial(run, platform == "CUDA"))
    for target, run in ((TARGET, _transform), (PIPELINE_TARGET, _pipeline))
    for platform in ("cpu", "CUDA")
}
for (_target, _platform), _handle in _HANDLERS.items():
    _capsule = jax.ffi.pycapsule(int(ffi.cast("uintptr_t", _handle)))
    jax.ffi.register_ffi_target(_target, _capsule, platform=_platform)

# JAX registered its own clean-up earlier, so that runs after this.
atexit.register(shutdown.finish_queued_work)
