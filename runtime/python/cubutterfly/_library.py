"""libcubutterfly's plans, through its C API."""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from cubutterfly import _driver
from cubutterfly._errors import Error
from cubutterfly._layout import Walk
from cubutterfly._request import Shape
from opwright import paths
from opwright.generated.python import cubutterfly_abi as abi
from opwright.generated.python.cubutterfly_abi import ffi

if TYPE_CHECKING:
    from opwright.generated.python.cubutterfly_abi import Library

_EXCEPTIONS: dict[int, type[Exception]] = {
    abi.Status.INVALID_VALUE: ValueError,
    abi.Status.INVALID_TYPE: TypeError,
    abi.Status.NOT_SUPPORTED: NotImplementedError,
    abi.Status.ALLOC_FAILED: MemoryError,
}

# A CUDA graph refers to the kernels and tables of the plans that it recorded, so those stay.
captured_plans: set["LibraryPlan"] = set()


@cache
def _library() -> "Library":
    return abi.load(paths.library_path("cubutterfly"))


@cache
def _preload(name: str) -> None:
    """Loads an NVIDIA library from wherever Python has it, so that libcubutterfly finds it."""
    if not os.environ.get(f"CUBUTTERFLY_{name.upper()}_LIBRARY"):
        from cuda import pathfinder

        with suppress(pathfinder.DynamicLibNotFoundError):  # libcubutterfly names the cure
            pathfinder.load_nvidia_dynamic_lib(name)


def _raise(status: int) -> NoReturn:
    raise _EXCEPTIONS.get(status, Error)(
        os.fsdecode(ffi.string(_library().cubutterflyGetLastError()))
    )


def _check(status: int) -> None:
    if status:
        _raise(status)


def _result(function: Any, c_type: str, *arguments: Any) -> Any:
    result = ffi.new(f"{c_type}*")
    _check(function(*arguments, result))
    return result[0]


def _taking_integers(function: Any, count: int) -> Any:
    """Passing addresses as integers saves a cast for each, which is much of a warm call."""
    return ffi.cast(f"int(*)({', '.join(['uintptr_t'] * count)})", function)


class Tuning(NamedTuple):
    algorithm: str | None = None  # an ID, or "measure"
    cache_path: str | os.PathLike[str] | None = None


@dataclass(frozen=True)
class Workload:
    """The contents of a descriptor. `roots` and `matrices` have an entry an axis, or none."""

    op: abi.Operator
    storage: abi.DataType
    extents: Shape
    walk: Walk
    inverse: bool
    normalize: bool
    scale: float
    embedded: bool
    in_place: bool
    bit_reversed: bool
    spectra: int
    moduli: Shape
    roots: tuple[Shape, ...]
    matrices: tuple[tuple[float, ...], ...]

    def write_to(self, descriptor: Any) -> None:
        def set_(name: str, *arguments: Any) -> None:
            _check(getattr(_library(), f"cubutterflySet{name}")(descriptor, *arguments))

        axes, inner, batch = self.walk
        set_("Operator", self.op)
        set_("DataType", self.storage, abi.ComputeType.NATIVE)
        set_("Shape", len(self.extents), self.extents, batch.size)
        inputs, outputs = [run.input_stride for run in axes], [run.output_stride for run in axes]
        set_("Strides", inputs, batch.input_stride, outputs, batch.output_stride)
        if inner.size > 1:
            set_("InnerBatch", *inner)
        set_("Direction", abi.Direction(self.inverse), self.normalize)
        set_("Scale", self.scale)
        set_("LengthMode", abi.LengthMode(self.embedded))
        set_("Placement", abi.Placement(self.in_place))
        set_("SpectrumOrder", abi.SpectrumOrder(self.bit_reversed))
        set_("Convolution", self.spectra)
        if self.moduli:
            bits = 32 if self.storage == abi.DataType.UINT32 else 64
            set_("Moduli", self.moduli, len(self.moduli), bits)
        for axis, roots in enumerate(self.roots):
            set_("Roots", axis, roots, len(roots))
        for axis, entries in enumerate(self.matrices):
            stages = [entries[start : start + 4] for start in range(0, len(entries), 4)]
            set_("StageMatrices", axis, stages, len(stages))


class LibraryPlan:
    """A plan with handles of its own. Any thread may launch it, on any stream."""

    def __init__(self, workload: Workload, device: int, tuning: Tuning | None) -> None:
        library = _library()
        with _driver.on_device(device):
            _preload("nvrtc")
            handle = self._own(library.cubutterflyCreate, library.cubutterflyDestroy, "Handle")
            unbound = self._own(library.cubutterflyCreate, library.cubutterflyDestroy, "Handle")
            descriptor = ffi.gc(
                _result(library.cubutterflyCreateDescriptor, "cubutterflyDescriptor_t"),
                library.cubutterflyDestroyDescriptor,
            )
            workload.write_to(descriptor)
            _tune(handle, descriptor, tuning or Tuning())
            create, destroy = library.cubutterflyCreatePlan, library.cubutterflyDestroyPlan
            plan = self._own(create, destroy, "Plan", handle, descriptor)

        self.input_bytes: int = _result(library.cubutterflyPlanGetInputSize, "size_t", plan)
        self.output_bytes: int = _result(library.cubutterflyPlanGetOutputSize, "size_t", plan)
        self.workspace_bytes: int = _result(library.cubutterflyPlanGetWorkspaceSize, "size_t", plan)
        self.memory_bytes: int = _result(library.cubutterflyPlanGetMemorySize, "size_t", plan)
        size = ffi.new("size_t*")
        _check(library.cubutterflyPlanGetAlgorithmName(plan, ffi.NULL, size))
        name = ffi.new("char[]", size[0])
        _check(library.cubutterflyPlanGetAlgorithmName(plan, name, size))
        self.algorithm: str = ffi.string(name).decode()

        self._handle, self._default_stream_handle, self._plan = (
            int(ffi.cast("uintptr_t", each)) for each in (handle, unbound, plan)
        )
        self._set_stream = _taking_integers(library.cubutterflySetStream, 2)
        self._set_workspace = _taking_integers(library.cubutterflyPlanSetWorkspace, 3)
        self._execute = _taking_integers(library.cubutterflyExecute, 4)
        self._convolve = _taking_integers(library.cubutterflyExecuteConvolution, 5)
        self._is_capturing = _driver.CaptureProbe().is_capturing
        self._lock = threading.Lock()
        self._stream = self._workspace = 0

    def _own(self, create: Any, destroy: Any, kind: str, *arguments: Any) -> Any:
        created = _result(create, f"cubutterfly{kind}_t", *arguments)
        weakref.finalize(self, destroy, created).atexit = False  # CUDA may be gone by then
        return created

    def launch(self, source: int, spectra: int, target: int, workspace: int, stream: int) -> None:
        with self._lock:
            if stream != self._stream:
                _check(self._set_stream(self._handle, stream))
                self._stream = stream
            if workspace != self._workspace:
                _check(self._set_workspace(self._plan, workspace, self.workspace_bytes))
                self._workspace = workspace
            if stream and self._is_capturing(stream):  # the default stream never captures
                captured_plans.add(self)
            if spectra:
                status = self._convolve(self._handle, self._plan, source, spectra, target)
            else:
                status = self._execute(self._handle, self._plan, source, target)
        if status:
            _raise(status)

    def runner(
        self,
        allocate: Callable[[Any], Any],
        address: Callable[[Any], int],
        current_stream: Callable[[int], int],
        device: int,
    ) -> Callable[[Any], Any]:
        """Launches into a new array, for a plan with no workspace and no filter.

        The default stream has a handle that never changes, so it needs no lock.
        """
        execute, handle, plan = self._execute, self._default_stream_handle, self._plan
        has_state = "cufft" in self.algorithm  # cuFFT keeps the stream in its plan

        def run(x: Any) -> Any:
            y = allocate(x)
            if (stream := current_stream(device)) or has_state:
                self.launch(address(x), 0, address(y), 0, stream)
            elif status := execute(handle, plan, address(x), address(y)):
                _raise(status)
            return y

        return run


def _tune(handle: Any, descriptor: Any, tuning: Tuning) -> None:
    library = _library()
    if tuning.cache_path is not None:
        _check(library.cubutterflySetCachePath(handle, os.fsencode(tuning.cache_path)))
    if tuning.algorithm is not None:
        _preload("cufft")
        policies = abi.AlgorithmPolicy
        policy = policies.MEASURE if tuning.algorithm == "measure" else policies.EXPLICIT
        _check(library.cubutterflySetAlgorithmPolicy(descriptor, policy, tuning.algorithm.encode()))
