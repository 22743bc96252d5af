"""What this machine offers the two libraries, and the cure for what it lacks.

It asks the libraries themselves wherever it can, so that it cannot disagree with them.
"""

import importlib
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from cffi import FFI

from opwright import paths
from opwright.harness.butterfly import plans
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.cuda import CudaError, Gpu
from opwright.harness.butterfly.manifest import load_manifest
from opwright.harness.simulators import ane as ane_simulator
from opwright.harness.simulators import native

_DRIVER_CURE = "install an NVIDIA driver for CUDA 12 or later"
_NVRTC_CURE = "pip install nvidia-cuda-nvrtc; for Volta or a CUDA 12 driver, nvidia-cuda-nvrtc-cu12"

_ffi = FFI()
_ffi.cdef("int cuDriverGetVersion(int* version); int nvrtcVersion(int* major, int* minor);")


class State(StrEnum):
    FOUND = "found"
    MISSING = "missing"
    """Opwright works without it."""
    BROKEN = "BROKEN"
    """It is there, or should be, and cannot be used."""


@dataclass(frozen=True)
class Finding:
    subject: str
    state: State
    fact: str
    cure: str = ""


def diagnose() -> Iterator[Finding]:
    host = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    yield Finding("Opwright", State.FOUND, f"{paths.HOME or paths.PACKAGE}, with {host}")
    if sys.platform == "linux":
        yield from _cuda()
    else:
        yield Finding("GPU", State.MISSING, "libcubutterfly needs Linux")
    yield from _libane()
    if compiler := shutil.which(native.compiler()[0]):
        yield Finding("C++ compiler", State.FOUND, compiler)
    else:
        fact = "the simulators and `opwright build` need one"
        yield Finding("C++ compiler", State.MISSING, fact, "install GCC or Clang, or set CXX")


def _library(name: str) -> Finding:
    try:
        _ffi.dlopen(str(path := paths.library_path(name)))
    except OSError as error:
        return Finding(f"lib{name}", State.BROKEN, str(error))
    return Finding(f"lib{name}", State.FOUND, str(path))


def _cuda() -> Iterator[Finding]:
    yield (library := _library("cubutterfly"))
    yield (driver := _driver())
    yield _nvrtc()
    if driver.state is not State.FOUND:
        yield Finding(
            "GPU", State.MISSING, "host arrays run on the CPU, and C plans cannot be made"
        )
        return
    try:
        gpu = Gpu()
    except CudaError as error:
        cure = "check `nvidia-smi` and CUDA_VISIBLE_DEVICES; in a container, pass the GPU in"
        yield Finding("GPU", State.MISSING, str(error), cure)
        return
    capability = f"{gpu.attribute('major')}.{gpu.attribute('minor')}"
    yield Finding("GPU", State.FOUND, f"{gpu.name}, of compute capability {capability}")
    if library.state is State.FOUND:
        yield _plan(gpu)


def _driver() -> Finding:
    path, version = os.environ.get("CUBUTTERFLY_DRIVER_LIBRARY"), _ffi.new("int*")
    try:
        _ffi.dlopen(path or "libcuda.so.1").cuDriverGetVersion(version)  # type: ignore[attr-defined]
    except (AttributeError, OSError):
        if path:
            cure = "correct or unset CUBUTTERFLY_DRIVER_LIBRARY"
            return Finding("CUDA driver", State.BROKEN, f"{path} is no driver", cure)
        return Finding("CUDA driver", State.MISSING, "libcuda.so.1 was not found", _DRIVER_CURE)
    return Finding(
        "CUDA driver", State.FOUND, f"for CUDA {version[0] // 1000}.{version[0] % 1000 // 10}"
    )


def _nvrtc() -> Finding:
    chosen, version = os.environ.get("CUBUTTERFLY_NVRTC_LIBRARY"), _ffi.new("int[2]")
    try:
        pathfinder = importlib.import_module("cuda.pathfinder")
        path = chosen or pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path
        _ffi.dlopen(path).nvrtcVersion(version, version + 1)  # type: ignore[attr-defined]
    except (AttributeError, OSError, RuntimeError):
        if chosen:
            cure = "correct or unset CUBUTTERFLY_NVRTC_LIBRARY"
            return Finding("NVRTC", State.BROKEN, f"{chosen} is no NVRTC", cure)
        return Finding("NVRTC", State.MISSING, "a GPU needs it to compile kernels", _NVRTC_CURE)
    return Finding("NVRTC", State.FOUND, f"{version[0]}.{version[1]}, at {path}")


def _plan(gpu: Gpu) -> Finding:
    """The driver, the card and NVRTC may each be there, and still not suit each other."""
    os.environ["CUBUTTERFLY_KERNEL_CACHE"] = ""  # a cached kernel would prove nothing of NVRTC
    op = load_manifest(paths.GENERATED).ops[0]
    try:
        gpu.attach()
        with plans.Plan(Case(op, "", op.types[0], (4,))):
            return Finding("GPU plans", State.FOUND, "a kernel compiles and loads")
    except (CudaError, plans.LibraryError) as error:
        return Finding("GPU plans", State.BROKEN, str(error))


def _libane() -> Iterator[Finding]:
    yield (library := _library("ane"))
    if library.state is not State.FOUND:
        return
    import ane  # which loads the library

    if ane.available():
        chip = ane.device_info()
        name = chip["architecture"] + " (simulated)" * ane_simulator.is_active()
        yield Finding("ANE", State.FOUND, f"{name}, with {chip['core_count']} cores")
    else:
        ane.set_log_level(0)
        ane.set_backend("ane")  # only a refusal says why there is none
        try:
            ane.matmul(np.ones((16, 16)), np.ones((16, 16)))
        except RuntimeError as error:
            cause = str(error).partition("there is none: ")[2].partition("; call ")[0]
            yield Finding("ANE", State.MISSING, "libane runs on the CPU", cause or str(error))
    kernels, _, blas = ane.cpu_info().partition(", BLAS: ")
    yield Finding("CPU", State.FOUND, kernels)
    if blas == "built-in":
        cure = "pip install scipy-openblas32, or name a library in LIBANE_BLAS"
        yield Finding("BLAS", State.MISSING, "libane uses its own matrix product", cure)
    else:
        yield Finding("BLAS", State.FOUND, blas)
