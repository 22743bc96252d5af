"""NVIDIA's own libraries beside ours: the real NVRTC, and cuFFT as a peer."""

import importlib
import itertools
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from cffi import FFI

from opwright.harness.butterfly.case import Case

_ffi: Any = FFI()
_ffi.cdef("""
int nvrtcVersion(int* major, int* minor);
int nvrtcGetNumSupportedArchs(int* count);
int nvrtcGetSupportedArchs(int* architectures);
int nvrtcCreateProgram(void** program, const char* source, const char* name, int headers,
                       const char** texts, const char** names);
int nvrtcCompileProgram(void* program, int count, const char** options);
int nvrtcGetProgramLogSize(void* program, size_t* bytes);
int nvrtcGetProgramLog(void* program, char* log);
int nvrtcDestroyProgram(void** program);

int cufftCreate(int* plan);
int cufftSetAutoAllocation(int plan, int allocate);
int cufftXtMakePlanMany(int plan, int rank, long long* extents,
    long long* in_embed, long long in_stride, long long in_distance, int in_type,
    long long* out_embed, long long out_stride, long long out_distance, int out_type,
    long long batch, size_t* workspace_bytes, int compute_type);
int cufftSetWorkArea(int plan, uintptr_t workspace);
int cufftXtExec(int plan, uintptr_t input, uintptr_t output, int direction);
int cufftDestroy(int plan);
""")

# cudaDataType of the real and the complex element, by word.
_CUDA_TYPES = {"float": (0, 4), "double": (1, 5), "Fp16": (2, 6), "Bf16": (14, 15)}
_MOST_CUFFT_AXES = 3
_loading = threading.Lock()


class PeerError(Exception):
    """One of NVIDIA's libraries is absent, or declines the work."""


@cache
def _library(name: str) -> Any:
    try:
        with _loading:
            pathfinder = importlib.import_module("cuda.pathfinder")  # installed on Linux only
            return _ffi.dlopen(pathfinder.load_nvidia_dynamic_lib(name).abs_path)
    except (ImportError, RuntimeError, OSError) as error:
        raise PeerError(f"lib{name} is not installed") from error


def is_installed(name: str) -> bool:
    try:
        _library(name)
    except PeerError:
        return False
    return True


def require_architecture(number: int) -> None:
    nvrtc, count = _library("nvrtc"), _ffi.new("int*")
    nvrtc.nvrtcGetNumSupportedArchs(count)
    nvrtc.nvrtcGetSupportedArchs(known := _ffi.new("int[]", count[0]))
    if number not in list(known):
        raise PeerError(f"this NVRTC does not know sm_{number}")


def compile_with_nvrtc(
    source: str, folders: Sequence[Path], architecture: str, quickly: bool = False
) -> str:
    """The compiler's log if it rejects the source, and otherwise nothing.

    `quickly` still goes all the way to machine code, in half the time: with fewer optimisations,
    and without the declarations of textures and of the CUDA runtime.
    """
    version = _ffi.new("int[2]")
    _library("nvrtc").nvrtcVersion(version, version + 1)
    options = ["--Ofast-compile=mid", "--minimal"] if quickly and tuple(version) >= (13, 0) else []
    status, log = _compile(source, folders, [f"-arch={architecture}", *options])
    return f"NVRTC returned {status}\n{log}" if status else ""


def spilt_bytes(source: str, folders: Sequence[Path], architecture: str) -> int:
    """What one thread of the kernel stores to local memory for lack of registers."""
    _, log = _compile(source, folders, [f"-arch={architecture}", "--ptxas-options=-v"])
    if not (match := re.search(r"(\d+) bytes spill stores", log)):
        raise PeerError(f"NVRTC did not report its spills:\n{log}")
    return int(match[1])


def _compile(source: str, folders: Sequence[Path], options: Sequence[str]) -> tuple[int, str]:
    nvrtc, program = _library("nvrtc"), _ffi.new("void**")
    options = ["-std=c++20", "-default-device", "-device-int128", *options]
    options += [f"-I{folder}" for folder in folders]
    texts = [_ffi.new("char[]", option.encode()) for option in options]
    nvrtc.nvrtcCreateProgram(program, source.encode(), b"plan.cu", 0, _ffi.NULL, _ffi.NULL)
    try:
        status = nvrtc.nvrtcCompileProgram(program[0], len(texts), texts)
        size = _ffi.new("size_t*", 1)
        nvrtc.nvrtcGetProgramLogSize(program[0], size)
        log = _ffi.new("char[]", size[0])
        nvrtc.nvrtcGetProgramLog(program[0], log)
        return status, _ffi.string(log).decode(errors="replace")
    finally:
        nvrtc.nvrtcDestroyProgram(program)


class CufftPlan:
    """cuFFT's plan for a case. Like ours, it runs in a workspace that the caller binds."""

    algorithm = "cuFFT"

    def __init__(self, case: Case) -> None:
        if not (layout := _cufft_layout(case)):
            raise PeerError("one cuFFT call cannot describe this layout")
        self._cufft, self._direction = _library("cufft"), 1 if case.inverse else -1
        plan, size = _ffi.new("int*"), _ffi.new("size_t*")
        self._call("cufftCreate", plan)
        self._plan = plan[0]
        try:
            self._call("cufftSetAutoAllocation", self._plan, 0)
            arithmetic = _CUDA_TYPES[case.type.word][1]
            self._call("cufftXtMakePlanMany", self._plan, *layout, size, arithmetic)
        except PeerError:
            self.__exit__()
            raise
        self.workspace_bytes = int(size[0])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cufft.cufftDestroy(self._plan)

    def bind(self, workspace: int) -> None:
        self._call("cufftSetWorkArea", self._plan, workspace)

    def launcher(self, source: int, target: int) -> Callable[[], None]:
        execute = partial(self._cufft.cufftXtExec, self._plan, source, target, self._direction)
        return lambda: _check("cufftXtExec", execute())

    def _call(self, function: str, *arguments: Any) -> None:
        _check(function, getattr(self._cufft, function)(*arguments))


def _check(function: str, status: int) -> None:
    if status:
        raise PeerError(f"{function} returned {status}")


def cufft_computes(case: Case) -> bool:
    """Whether cuFFT offers the transform: in 16 bits, it takes only powers of two."""
    return case.op.is_fourier and (case.powers_of_two or case.type.precision_bits >= 24)


def cufft_runs(case: Case) -> bool:
    """Whether one cuFFT call does all that the case asks."""
    plain = Case(case.op, case.variant, case.type, case.shape, moduli=case.moduli)
    same = ("batch", "inner", "reads", "writes", "inverse", "unscaled", "in_place")
    plain = replace(plain, **{name: getattr(case, name) for name in same})
    offered = case == plain and not case.normalised and cufft_computes(case)
    return offered and _cufft_layout(case) is not None


def _cufft_layout(case: Case) -> tuple[Any, ...] | None:
    """cuFFT takes up to three nested axes, and one batch axis."""
    views, first = (case.input, case.output), len(case.batches)
    batches = zip(*(view.strides[:first] for view in views), case.batches, strict=True)
    axes = sorted(axis for axis in batches if axis[2] > 1)
    merge = all(b[:2] == (a[0] * a[2], a[1] * a[2]) for a, b in itertools.pairwise(axes))
    if len(case.shape) > _MOST_CUFFT_AXES or not merge or min(min(v.strides) for v in views) < 1:
        return None
    packed = all(view.is_packed() for view in views)
    arguments: list[Any] = [len(case.shape), case.shape]
    for side, view in enumerate(views):
        strides, extents = view.strides[first:], view.row_shape
        pitches = [divmod(slow, fast) for slow, fast in itertools.pairwise(strides)]
        if any(rest or pitch < n for (pitch, rest), n in zip(pitches, extents[1:], strict=True)):
            return None
        embedding = _ffi.NULL if packed else [extents[0], *(pitch for pitch, _ in pitches)]
        distance = axes[0][side] if axes else view.bytes // view.type.bytes
        element = _CUDA_TYPES[view.type.word][view.type.kind == "complex"]
        arguments += [embedding, strides[-1], distance, element]
    return (*arguments, case.rows)
