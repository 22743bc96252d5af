"""The few calls into the CUDA driver that staging and contexts need."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from cffi import FFI

from cubutterfly._errors import Error, NoGpuError

_OUT_OF_MEMORY, _STUB_LIBRARY, _NO_DEVICE = 2, 34, 100
_RELAXED_CAPTURE = 2
_INTEGRATED, _PAGEABLE_MEMORY_ACCESS = 18, 88

# Handles and addresses are integers here, which spares every call a cast.
_ffi = FFI()
_ffi.cdef("""
    int cuInit(unsigned flags);
    int cuGetErrorString(int error, const char** text);
    int cuDeviceGet(int* device, int ordinal);
    int cuDeviceGetAttribute(int* value, int attribute, int device);
    int cuDevicePrimaryCtxRetain(uintptr_t* context, int device);
    int cuCtxPushCurrent_v2(uintptr_t context);
    int cuCtxPopCurrent_v2(uintptr_t* context);
    int cuStreamIsCapturing(uintptr_t stream, int* status);
    int cuStreamGetGreenCtx(uintptr_t stream, uintptr_t* context);
    int cuThreadExchangeStreamCaptureMode(int* mode);
    int cuStreamSynchronize(uintptr_t stream);
    int cuMemAlloc_v2(uintptr_t* address, size_t bytes);
    int cuMemFree_v2(uintptr_t address);
    int cuMemcpyHtoD_v2(uintptr_t to, uintptr_t from, size_t bytes);
    int cuMemcpyDtoH_v2(uintptr_t to, uintptr_t from, size_t bytes);
""")
# Each thread keeps the room for its queries, since making it would show in a warm call.
_threads = threading.local()


@cache
def _driver() -> Any:
    """The same driver that libcubutterfly opens."""
    name = os.environ.get("CUBUTTERFLY_DRIVER_LIBRARY") or "libcuda.so.1"
    try:
        driver: Any = _ffi.dlopen(name)
    except OSError as error:
        kind = Error if Path("/dev/nvidiactl").exists() else NoGpuError
        raise kind(f"cannot load {name}; install an NVIDIA driver") from error
    if status := driver.cuInit(0):
        kind = NoGpuError if status in (_STUB_LIBRARY, _NO_DEVICE) else Error
        cause = _describe(driver, status)
        raise kind(f"no usable GPU: {cause}; check `nvidia-smi` and CUDA_VISIBLE_DEVICES")
    return driver


def start() -> None:
    """Raises unless the driver finds a GPU."""
    _driver()


# CUDA does not survive a fork: a child that called the driver could crash or hang.
is_inherited = False


def _note_fork() -> None:
    global is_inherited
    is_inherited = _driver.cache_info().currsize > 0


os.register_at_fork(after_in_child=_note_fork)


def _describe(driver: Any, status: int) -> str:
    text = _ffi.new("const char**")
    unknown = driver.cuGetErrorString(status, text)
    return f"error {status}" if unknown else os.fsdecode(_ffi.string(text[0]))


def _call(name: str, *arguments: Any) -> None:
    if is_inherited:
        raise Error("the GPU was in use before this process was forked; start it with `spawn`")
    if status := getattr(_driver(), name)(*arguments):
        kind = MemoryError if status == _OUT_OF_MEMORY else Error
        raise kind(f"{name} failed: {_describe(_driver(), status)}")


def _query(name: str, c_type: str, *arguments: int) -> int:
    result = _ffi.new(f"{c_type}*")
    _call(name, result, *arguments)
    return int(result[0])


@cache
def _primary_context(ordinal: int) -> int:
    return _query("cuDevicePrimaryCtxRetain", "uintptr_t", _query("cuDeviceGet", "int", ordinal))


@contextmanager
def on_device(ordinal: int) -> Iterator[None]:
    """Enters the context that PyTorch, CuPy and JAX use for that GPU.

    The thread may then allocate and free without spoiling a graph that is being captured.
    """
    _call("cuCtxPushCurrent_v2", _primary_context(ordinal))
    mode = _ffi.new("int*", _RELAXED_CAPTURE)
    _call("cuThreadExchangeStreamCaptureMode", mode)
    try:
        yield
    finally:
        _call("cuThreadExchangeStreamCaptureMode", mode)
        _query("cuCtxPopCurrent_v2", "uintptr_t")


@cache
def shares_host_memory() -> bool:
    """Whether host memory is the first GPU's own, as on an integrated GPU or the simulator."""
    device = _query("cuDeviceGet", "int", 0)
    attributes = (_INTEGRATED, _PAGEABLE_MEMORY_ACCESS)
    return all(_query("cuDeviceGetAttribute", "int", which, device) for which in attributes)


def stream_state(stream: int) -> tuple[bool, bool]:
    """Whether a stream is recording a CUDA graph, and whether it has only a part of its GPU."""
    try:
        is_capturing, green_context, status, context = _threads.queries
    except AttributeError:
        # Green contexts came with CUDA 12.4.
        functions = _driver().cuStreamIsCapturing, getattr(_driver(), "cuStreamGetGreenCtx", None)
        _threads.queries = *functions, _ffi.new("int*"), _ffi.new("uintptr_t*")
        return stream_state(stream)
    return (
        not is_capturing(stream, status) and status[0] != 0,
        green_context is not None and not green_context(stream, context) and context[0] != 0,
    )


def is_recording(stream: int) -> bool:
    return stream != 0 and stream_state(stream)[0]


def synchronize(ordinal: int, stream: int = 0) -> None:
    with on_device(ordinal):
        _call("cuStreamSynchronize", stream)


def allocate(size: int) -> int:
    return _query("cuMemAlloc_v2", "uintptr_t", size)


def free(address: int) -> None:
    _call("cuMemFree_v2", address)


class Allocation:
    """Memory that is freed with this object, once every stream has done with it."""

    def __init__(self, ordinal: int, size: int) -> None:
        with on_device(ordinal):
            self.address = allocate(size)
        weakref.finalize(self, _free_on, ordinal, self.address).atexit = False


def _free_on(ordinal: int, address: int) -> None:
    if not is_inherited:
        with on_device(ordinal):
            free(address)


def upload(device_address: int, host_address: int, size: int) -> None:
    _call("cuMemcpyHtoD_v2", device_address, host_address, size)


def download(host_address: int, device_address: int, size: int) -> None:
    _call("cuMemcpyDtoH_v2", host_address, device_address, size)
