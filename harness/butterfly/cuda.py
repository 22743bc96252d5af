"""Device memory and timing, straight from the CUDA driver or whatever stands in for it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from cffi import FFI

from opwright.harness.butterfly.elements import Array
from opwright.harness.simulators.gpu import Controls

_ffi = FFI()
_ffi.cdef("""
int cuInit(unsigned flags);
int cuGetErrorString(int error, const char** text);
int cuDeviceGet(int* device, int ordinal);
int cuDeviceGetName(char* name, int capacity, int device);
int cuDeviceGetAttribute(int* value, int attribute, int device);
int cuDevicePrimaryCtxRetain(void** context, int device);
int cuCtxSetCurrent(void* context);
int cuCtxSynchronize(void);
int cuMemGetInfo_v2(size_t* free, size_t* total);
int cuMemAlloc_v2(uint64_t* address, size_t bytes);
int cuMemFree_v2(uint64_t address);
int cuMemcpyHtoD_v2(uint64_t target, const void* source, size_t bytes);
int cuMemcpyDtoH_v2(void* target, uint64_t source, size_t bytes);
int cuMemcpyDtoDAsync_v2(uint64_t target, uint64_t source, size_t bytes, void* stream);
int cuMemsetD8_v2(uint64_t target, unsigned char value, size_t bytes);
int cuEventCreate(void** event, unsigned flags);
int cuEventRecord(void* event, void* stream);
int cuEventElapsedTime(float* milliseconds, void* start, void* end);
""")

# CUdevice_attribute, under the names that device profiles use.
_ATTRIBUTES = {
    "major": 75,
    "minor": 76,
    "multiprocessors": 16,
    "threads_per_multiprocessor": 39,
    "shared_bytes_per_block": 97,
    "shared_bytes_per_multiprocessor": 81,
    "l2_bytes": 38,
    "cluster_launch": 120,
}


class CudaError(Exception):
    """The driver reports a failure. After a kernel's fault, every later call does too."""


class Gpu:
    """Device 0 and its primary context. Everything runs on the null stream."""

    def __init__(self) -> None:
        path = os.environ.get("CUBUTTERFLY_DRIVER_LIBRARY") or "libcuda.so.1"
        self._driver: Any = _ffi.dlopen(path)
        self._call("cuInit", 0)
        self._device = self._query("int", "cuDeviceGet", 0)
        name = _ffi.new("char[256]")
        self._call("cuDeviceGetName", name, len(name), self._device)
        self.name = os.fsdecode(_ffi.string(name))
        self.simulated = self.name.endswith("(simulated)")
        self.simulator = Controls(Path(path)) if self.simulated else None
        self._events: list[Any] = []

    def attribute(self, name: str) -> int:
        return int(self._query("int", "cuDeviceGetAttribute", _ATTRIBUTES[name], self._device))

    def profile(self) -> dict[str, Any]:
        """The card's resources, as a device profile states them."""
        values = {name: self.attribute(name) for name in _ATTRIBUTES}
        capability = [values.pop("major"), values.pop("minor")]
        # No attribute gives the largest cluster: it is the portable 8, or 16 on Hopper.
        cluster = (16 if capability[0] == 9 else 8) if values.pop("cluster_launch") else 1
        names = {"description": self.name, "compute_capability": capability}
        return {**names, **values, "max_cluster": cluster}

    def attach(self) -> None:
        """Makes the context current on the calling thread."""
        context = self._query("void*", "cuDevicePrimaryCtxRetain", self._device)
        self._call("cuCtxSetCurrent", context)

    def synchronize(self) -> None:
        self._call("cuCtxSynchronize")

    def free_bytes(self) -> int:
        return int(self._query("size_t", "cuMemGetInfo_v2", _ffi.new("size_t*")))

    @contextmanager
    def allocate(self, size: int) -> Iterator[int]:
        address = self._query("uint64_t", "cuMemAlloc_v2", max(size, 1))
        try:
            yield address
        finally:
            self._driver.cuMemFree_v2(address)  # unchecked, so as not to hide an earlier fault

    def upload(self, address: int, data: Array) -> None:
        source = _ffi.from_buffer(np.ascontiguousarray(data).data)
        self._call("cuMemcpyHtoD_v2", address, source, data.nbytes)

    def download(self, address: int, size: int) -> Array:
        data = np.empty(size, np.uint8)
        self._call("cuMemcpyDtoH_v2", _ffi.from_buffer(data.data), address, size)
        return data

    def copy(self, target: int, source: int, size: int) -> None:
        self._call("cuMemcpyDtoDAsync_v2", target, source, size, _ffi.NULL)

    def fill(self, address: int, byte: int, size: int) -> None:
        if size:
            self._call("cuMemsetD8_v2", address, byte, size)

    def repeat(self, address: int, pattern: Array, size: int) -> None:
        """Fills `size` bytes with copies of the pattern, by doubling them on the device."""
        done = min(pattern.nbytes, size)
        self.upload(address, pattern.reshape(-1).view(np.uint8)[:done])
        while done < size:
            self.copy(address + done, address, min(done, size - done))
            done *= 2

    def time(
        self, work: Callable[[], None], runs: int, before: Callable[[], None] = lambda: None
    ) -> list[float]:
        """The milliseconds of each run. All are enqueued at once, so none waits for the host."""
        while len(self._events) < 2 * runs:
            self._events.append(self._query("void*", "cuEventCreate", 0))
        pairs = [self._events[2 * run : 2 * run + 2] for run in range(runs)]
        for start, end in pairs:
            before()
            self._call("cuEventRecord", start, _ffi.NULL)
            work()
            self._call("cuEventRecord", end, _ffi.NULL)
        self.synchronize()
        return [self._query("float", "cuEventElapsedTime", *pair) for pair in pairs]

    def _query(self, c_type: str, function: str, *arguments: Any) -> Any:
        result = _ffi.new(f"{c_type}*")
        self._call(function, result, *arguments)
        return result[0]

    def _call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._driver, function)(*arguments):
            text = _ffi.new("const char**")
            self._driver.cuGetErrorString(status, text)
            cause = os.fsdecode(_ffi.string(text[0])) if text[0] else "unknown error"
            raise CudaError(f"{function}: {cause} ({status})")


def find_gpu() -> Gpu | None:
    """The device, with no context made for it yet; None without a driver or a device."""
    try:
        return Gpu()
    except (OSError, CudaError):
        return None


@cache
def current_gpu() -> Gpu:
    gpu = Gpu()
    gpu.attach()
    return gpu
