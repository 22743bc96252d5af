"""The GPU simulator: stand-ins for the CUDA driver and NVRTC that run kernels on the host."""

import json
import os
import shlex
import sys
import textwrap
from functools import cache
from pathlib import Path
from typing import Any

import tomli
from cffi import FFI

from opwright import paths
from opwright.generator.butterfly.devices import GpuProfile
from opwright.harness.simulators import native

__all__ = [
    "DEFAULT_PROFILE",
    "NO_DEVICE",
    "TWIN",
    "Controls",
    "environment",
    "library",
    "made_up_cards",
    "optimize_kernels",
    "profiles",
]

DEFAULT_PROFILE = "h100"
NO_DEVICE = "none"

_FOLDER = Path(__file__).resolve().parent
TWIN = _FOLDER / "twin"

_NAME_CHARACTERS = 60  # of up to 4 bytes each, where callers have room for 256
_KERNEL_FLAGS = (
    *("-std=c++20", "-O1", "-pipe", "-shared", "-fPIC", "-fvisibility=hidden"),
    *("-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno"),
    *("-fno-exceptions", "-fno-rtti", "-fno-asynchronous-unwind-tables"),
    # Leaves out libstdc++'s special functions, which are most of the time that <math.h> takes.
    "-D_GLIBCXX_BITS_SPECFUN_H",
    # The process has the few library functions that a kernel calls, and linking them is slow.
    *(() if sys.platform == "darwin" else ("-nostdlib",)),
)


def profiles() -> dict[str, GpuProfile]:
    """The cards that can be simulated: those in the specs, then the small test cards."""
    manifest = json.loads((paths.GENERATED / "manifest" / "cubutterfly.json").read_bytes())
    return {
        name: GpuProfile.model_validate_json(json.dumps(fields))
        for name, fields in (manifest["devices"] | made_up_cards()).items()
    }


def made_up_cards() -> dict[str, Any]:
    return tomli.loads((_FOLDER / "profiles.toml").read_text(encoding="utf-8"))


@cache
def library() -> Path:
    """The shared library that stands in for both the driver and NVRTC.

    The twin is built in, so a change to it gives a new path, and with that new cached kernels.
    """
    strings = {
        "TWIN_PRIMITIVES": (TWIN / "primitives.cuh").read_text(encoding="ascii"),
        "TWIN_MACHINE": (TWIN / "machine.h").read_text(encoding="ascii"),
        "COMPILE_COMMAND": shlex.join([*native.compiler(), *_KERNEL_FLAGS]),
    }
    return native.build_library(
        "libgpusim.so",
        sorted(_FOLDER.glob("*.cpp")),
        headers=[*_FOLDER.glob("*.h"), *_FOLDER.glob("cuda/vendor_*.h")],
        flags=[*(f"-D{name}={json.dumps(text)}" for name, text in strings.items()), "-ldl"],
    )


def environment(profile: str = DEFAULT_PROFILE, seed: int = 0) -> dict[str, str]:
    """The variables that put a process on a simulated card, or with `NO_DEVICE` on none.

    They are read when the process first opens the driver. `seed` decides the order of threads.
    """
    described = "" if profile == NO_DEVICE else _describe(profile)
    return {
        "CUBUTTERFLY_DRIVER_LIBRARY": str(library()),
        "CUBUTTERFLY_NVRTC_LIBRARY": str(library()),
        # It has no cuFFT functions, which keeps the real cuFFT away from host pointers.
        "CUBUTTERFLY_CUFFT_LIBRARY": str(library()),
        "OPWRIGHT_GPU_PROFILE": described,
        "OPWRIGHT_GPU_SEED": str(seed % 2**64),
    }


def optimize_kernels(wanted: bool) -> None:
    """Unoptimised, this process's next kernels compile sooner, and run several times slower."""
    if wanted:
        os.environ.pop("OPWRIGHT_GPU_UNOPTIMIZED", None)
    else:
        os.environ["OPWRIGHT_GPU_UNOPTIMIZED"] = "1"


def _describe(name: str) -> str:
    known = profiles()
    if name not in known:
        raise ValueError(f"no GPU profile is named {name!r}; use {', '.join(known)} or {NO_DEVICE}")
    card = known[name]
    # The harness knows the simulator by the end of its name, which must so reach it whole.
    name_on_one_line = textwrap.shorten(card.description, _NAME_CHARACTERS, placeholder="")
    fields = (
        *card.compute_capability,
        card.multiprocessors,
        card.threads_per_multiprocessor,
        card.shared_bytes_per_block,
        card.shared_bytes_per_multiprocessor,
        card.l2_bytes,
        card.max_cluster,
        f"{name_on_one_line} (simulated)",
    )
    return " ".join(map(str, fields))


class Controls:
    """Looks into the simulator of this process, and makes it fail."""

    def __init__(self, path: Path | None = None) -> None:
        self._ffi = FFI()
        self._ffi.cdef("""
            int64_t gpusimLiveAllocations(void);
            int64_t gpusimLiveModules(void);
            int64_t gpusimLaunches(void);
            int64_t gpusimCompilations(void);
            const char* gpusimLastFault(void);
            void gpusimFailAllocation(int64_t after);
            void gpusimSetSeed(uint64_t seed);
        """)
        self._library: Any = self._ffi.dlopen(str(path or library()))

    def live_allocations(self) -> int:
        return int(self._library.gpusimLiveAllocations())

    def live_modules(self) -> int:
        return int(self._library.gpusimLiveModules())

    def launches(self) -> int:
        return int(self._library.gpusimLaunches())

    def compilations(self) -> int:
        return int(self._library.gpusimCompilations())

    def last_fault(self) -> str:
        """Why the simulator last refused a call or stopped a kernel."""
        return os.fsdecode(self._ffi.string(self._library.gpusimLastFault()))

    def fail_allocation(self, after: int = 0) -> None:
        """Make one allocation fail, once `after` more have succeeded; -1 cancels that."""
        self._library.gpusimFailAllocation(after)

    def set_seed(self, seed: int) -> None:
        self._library.gpusimSetSeed(seed % 2**64)
