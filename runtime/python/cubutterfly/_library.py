"""libcubutterfly's plans, through its C API."""

import json
import os
import re
import weakref
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from cubutterfly import _driver, _hadamard_matrices, _words
from cubutterfly._errors import Error
from cubutterfly._workload import Chosen, PipelineWorkload, Workload
from opwright import paths
from opwright.generated.python import cubutterfly_abi as abi
from opwright.generated.python.cubutterfly_abi import ffi
from opwright.generated.python.cubutterfly_fields import FIELDS
from opwright.generated.python.cubutterfly_operators import DATA_TYPES, OPERATORS

if TYPE_CHECKING:
    from opwright.generated.python.cubutterfly_abi import Library

_EXCEPTIONS: dict[int, type[Exception]] = {
    abi.Status.INVALID_VALUE: ValueError,
    abi.Status.INVALID_TYPE: TypeError,
    abi.Status.NOT_SUPPORTED: NotImplementedError,
    abi.Status.ALLOC_FAILED: MemoryError,
}
# cubutterflyLaunch with addresses as integers. A cast for each would be much of a warm call.
_LAUNCH = (
    "int(*)(void*, uintptr_t, uintptr_t*, uintptr_t, uintptr_t, size_t, uintptr_t, double, size_t)"
)
_LAUNCH_PIPELINE = "int(*)(void*, uintptr_t*, double*, uintptr_t, size_t, uintptr_t, size_t)"
NO_OPERANDS = ffi.NULL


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


def raise_for(status: int) -> NoReturn:
    cause = os.fsdecode(ffi.string(_library().cubutterflyGetLastError()))
    # It begins with the name of a C function, which the caller has never seen.
    raise _EXCEPTIONS.get(status, Error)(re.sub(r"^cubutterfly\w+: ", "", cause))


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_library(), f"cubutterfly{name}")(*arguments):
        raise_for(status)


def _result(name: str, c_type: str, *arguments: Any) -> Any:
    result = ffi.new(f"{c_type}*")
    _call(name, *arguments, result)
    return result[0]


class Tuning(NamedTuple):
    algorithm: str | None = None  # an ID, or "measure"
    cache_path: str | os.PathLike[str] | None = None


class LibraryPlan:
    """Any thread may call `launch` with `pointer`, on any stream."""

    last_used = 0

    def __init__(self, workload: Workload | PipelineWorkload, device: int, tuning: Tuning) -> None:
        library = _library()
        with _driver.on_device(device):
            handle, descriptor = _begin()
            if isinstance(workload, PipelineWorkload):
                _describe_pipeline(descriptor, workload)
                tuning = Tuning(workload.algorithm)
            else:
                _describe(descriptor, workload)
            _tune(handle, descriptor, tuning)
            plan = self.pointer = _result("CreatePlan", "cubutterflyPlan_t", handle, descriptor)
        # At exit, CUDA may be gone.
        weakref.finalize(self, library.cubutterflyDestroyPlan, plan).atexit = False

        self.launch = ffi.cast(_LAUNCH, library.cubutterflyLaunch)
        self.launch_pipeline = ffi.cast(_LAUNCH_PIPELINE, library.cubutterflyLaunchPipeline)
        self.workspace_bytes: int = _result("PlanGetWorkspaceSize", "size_t", plan)
        self.memory_bytes: int = _result("PlanGetMemorySize", "size_t", plan)
        size = ffi.new("size_t*")
        _result("PlanGetBatchRange", "size_t", plan, size)
        self.least_rows: int = size[0]
        _call("PlanGetAlgorithmName", plan, ffi.NULL, size)
        name = ffi.new("char[]", size[0])
        _call("PlanGetAlgorithmName", plan, name, size)
        self.algorithm: str = ffi.string(name).decode()


def make_any_plan() -> None:
    """Raises what keeps the first GPU from being used."""
    with _driver.on_device(0):
        _call("DestroyPlan", _result("CreatePlan", "cubutterflyPlan_t", *_begin()))


def check_pipeline(workload: PipelineWorkload) -> None:
    """Raises the ValueError that a plan would, for its arrays and index maps. Needs no GPU."""
    descriptor = _new_descriptor()
    _describe_pipeline(descriptor, workload)
    _call("CheckPipeline", descriptor)


def check_algorithm(given: str | None) -> None:
    """For work that no GPU plans. An ID is ignored there, but one that names nothing is a fault."""
    if given not in (None, "measure"):
        manifest = json.loads((paths.GENERATED / "manifest" / "cubutterfly.json").read_bytes())
        if {*manifest["variants"], *manifest["aliases"]}.isdisjoint(
            [given, *re.split(r"[][+:,]", str(given))]
        ):
            raise ValueError(f"no algorithm has the ID {given}")


def _begin() -> tuple[Any, Any]:
    """A new handle and descriptor."""
    library = _library()
    _preload("nvrtc")
    handle = ffi.gc(_result("Create", "cubutterflyHandle_t"), library.cubutterflyDestroy)
    return handle, _new_descriptor()


def _new_descriptor() -> Any:
    descriptor = _result("CreateDescriptor", "cubutterflyDescriptor_t")
    return ffi.gc(descriptor, _library().cubutterflyDestroyDescriptor)


def _describe(descriptor: Any, workload: Workload) -> None:
    def set_(name: str, *arguments: Any) -> None:
        _call(f"Set{name}", descriptor, *arguments)

    lengths, read, written, input_strides, output_strides, *_ = zip(*workload.axes, strict=True)
    set_("Operator", OPERATORS[workload.op].code)
    set_("DataType", DATA_TYPES[workload.data], abi.ComputeType.NATIVE)
    set_("StoredTypes", *(DATA_TYPES["uint8" if t == "bool" else t] for t in workload.stored))
    set_("Shape", len(lengths), lengths, 1)
    set_("StoredExtents", read, written)
    set_("Layout", input_strides, output_strides, workload.batch, len(workload.batch))
    set_("Direction", abi.Direction(workload.inverse), False)
    set_("Scale", workload.scale)
    set_("Placement", abi.Placement(workload.in_place))
    set_("SpectrumOrder", abi.SpectrumOrder(workload.bit_reversed))
    set_("Convolution", workload.spectra)
    set_("Extension", workload.blowup)
    set_("Elementwise", abi.Elementwise[(workload.elementwise or "none").upper()])
    set_("ClusterLimit", 0 if workload.clusters else 1)
    limbs = FIELDS[workload.field].limbs if workload.field else 1
    if workload.field:
        set_("Field", workload.field.encode())
    elif moduli := workload.moduli:
        set_("Moduli", moduli, len(moduli), 32 if workload.data == "uint32" else 64)
    if workload.matrix and _hadamard_matrices.is_own(workload.matrix):
        signs = _hadamard_matrices.entries(workload.matrix)
        set_("HadamardMatrix", ffi.from_buffer("int8_t[]", signs), len(signs))
    elif workload.matrix:
        set_("HadamardMatrices", workload.matrix.encode())
    for place, axis in enumerate(workload.axes):
        for name, numbers in (("Roots", axis.roots), ("Shifts", axis.shifts)):
            if numbers:
                set_(name, place, _words.words_of(numbers, limbs), len(numbers) * limbs)
        if axis.matrices and OPERATORS[workload.op].ring == "complex":
            set_("ComplexStageMatrices", place, axis.matrices, len(axis.matrices) // 8)
        elif entries := axis.matrices:
            stages = [entries[start : start + 4] for start in range(0, len(entries), 4)]
            set_("StageMatrices", place, stages, len(stages))


def _describe_pipeline(descriptor: Any, workload: PipelineWorkload) -> None:
    _call("LoadPipeline", descriptor, workload.text.encode())
    _call("SetClusterLimit", descriptor, 0 if workload.clusters else 1)
    for name, size in workload.sizes:
        _call("SetPipelineSize", descriptor, name.encode(), size)
    for name, (shape, strides, dtype) in workload.arrays:
        code = DATA_TYPES["uint8" if dtype == "bool" else dtype]
        _call("SetPipelineArray", descriptor, name.encode(), code, len(shape), shape, strides)
    if workload.chosen:
        _describe_field(descriptor, workload.chosen)


def _describe_field(descriptor: Any, chosen: Chosen) -> None:
    request, (prime,), limbs = chosen.request, chosen.request.primes, chosen.request.limbs
    if request.field:
        _call("SetField", descriptor, request.field.encode())
    else:
        _call("SetModulus", descriptor, prime, 32 if prime < 2**32 else 64)
    _call("SetSpectrumOrder", descriptor, abi.SpectrumOrder(request.order == "bit_reversed"))
    for place, root in enumerate(request.roots or ()):
        _call("SetRoots", descriptor, place, _words.words_of((root,), limbs), limbs)
    for name, value in chosen.scalars:
        words = _words.words_of((value,), limbs)
        _call("SetPipelineResidue", descriptor, name.encode(), words, limbs)


def _tune(handle: Any, descriptor: Any, tuning: Tuning) -> None:
    if tuning.cache_path is not None:
        _call("SetCachePath", handle, os.fsencode(tuning.cache_path))
        _preload("cufft")
    if tuning.algorithm is not None:
        _preload("cufft")
        policies = abi.AlgorithmPolicy
        policy = policies.MEASURE if tuning.algorithm == "measure" else policies.EXPLICIT
        _call("SetAlgorithmPolicy", descriptor, policy, tuning.algorithm.encode())
