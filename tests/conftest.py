"""What several folders of tests share: quick builds, and libcubutterfly's C API, call by call."""

import itertools
import json
import shutil
import sys

import numpy as np
import pytest

from opwright import paths
from opwright.generated.python import cubutterfly_abi as abi

ffi = abi.ffi


def pytest_collection_modifyitems(items):
    """A long test that started last would leave the other cores idle."""
    items.sort(key=lambda item: not item.get_closest_marker("long"))


@pytest.fixture(scope="session")
def quick_builds(tmp_path_factory):
    """Variables under which CMake compiles only what `make build` has not, and unoptimised."""
    import compile_once  # here, as NumPy's and SciPy's suites load this file without tests/support

    cache = tmp_path_factory.mktemp("objects")
    if (database := paths.SOURCE / "build" / "compile_commands.json").exists():
        compile_once.adopt(json.loads(database.read_bytes()), cache)
    return {
        "CMAKE_BUILD_TYPE": "None",
        "SKBUILD_CMAKE_BUILD_TYPE": "None",
        "CMAKE_CXX_COMPILER_LAUNCHER": f"{sys.executable};-S;{compile_once.__file__};{cache}",
    }


class RefusalError(Exception):
    """Reads `STATUS: cause`, so that `match` can check both."""


class CApi:
    """A private copy of the library, which therefore finds its driver anew, with one handle."""

    Refusal = RefusalError

    def __init__(self, path):
        self.library = abi.load(path)
        self.handle = self.get("cubutterflyHandle_t", "Create")
        self.log = []
        self.plans = []
        self._callback = ffi.callback("cubutterflyLogCallback_t", self._record)
        self.call("SetLogCallback", self.handle, self._callback, ffi.NULL)

    def _record(self, level, event, message, _):
        texts = (ffi.string(text).decode() for text in (event, message))
        self.log.append((abi.LogLevel(level).name, *texts))

    def events(self):
        return [event for _, event, _ in self.log]

    def call(self, function, *arguments):
        if status := getattr(self.library, f"cubutterfly{function}")(*arguments):
            cause = ffi.string(self.library.cubutterflyGetLastError()).decode()
            raise RefusalError(f"{abi.Status(status).name}: {cause}")

    def get(self, c_type, function, *arguments):
        result = ffi.new(f"{c_type}*")
        self.call(function, *arguments, result)
        return result[0]

    def text(self, function, *arguments):
        size = self.get("size_t", function, *arguments, ffi.NULL)
        buffer = ffi.new("char[]", size)
        self.call(function, *arguments, buffer, ffi.new("size_t*", size))
        return ffi.string(buffer).decode()

    def describe(self, op="FFT", storage="COMPLEX_FP32", shape=(256,), batch=1, **settings):
        """A setting `Name=arguments` calls cubutterflySetName. A list of tuples repeats it."""
        descriptor = self.get("cubutterflyDescriptor_t", "CreateDescriptor")
        descriptor = ffi.gc(descriptor, self.library.cubutterflyDestroyDescriptor)
        self.call("SetOperator", descriptor, abi.Operator[op])
        self.call("SetDataType", descriptor, abi.DataType[storage], abi.ComputeType.FP32)
        self.call("SetShape", descriptor, len(shape), shape, batch)
        for name, value in settings.items():
            for arguments in value if isinstance(value, list) else [value]:
                spread = arguments if isinstance(arguments, tuple) else (arguments,)
                self.call(f"Set{name}", descriptor, *spread)
        return descriptor

    def plan(self, *workload, algorithm=None, measure=False, **settings):
        if algorithm:
            settings["AlgorithmPolicy"] = (abi.AlgorithmPolicy.EXPLICIT, algorithm.encode())
        elif measure:
            settings["AlgorithmPolicy"] = (abi.AlgorithmPolicy.MEASURE, ffi.NULL)
        return self.plan_of(self.describe(*workload, **settings))

    def plan_of(self, descriptor):
        plan = CPlan(self, self.get("cubutterflyPlan_t", "CreatePlan", self.handle, descriptor))
        self.plans.append(plan)
        return plan

    def algorithms(self, *workload, **settings):
        descriptor = self.describe(*workload, **settings)
        return self.text("ListAlgorithms", self.handle, descriptor).split("\n")

    def destroy_plans(self):
        while self.plans:
            self.call("DestroyPlan", self.plans.pop().pointer)


class CPlan:
    def __init__(self, api, pointer):
        self.api, self.pointer = api, pointer
        self.name = api.text("PlanGetAlgorithmName", pointer)
        self.reason = api.text("PlanGetSelectionReason", pointer)
        source = api.get("cubutterflySelectionSource_t", "PlanGetSelectionSource", pointer)
        self.source = abi.SelectionSource(source).name
        self.input_bytes, self.output_bytes, self.workspace_bytes, self.memory_bytes = (
            api.get("size_t", f"PlanGet{what}Size", pointer)
            for what in ("Input", "Output", "Workspace", "Memory")
        )
        extents = ffi.new("size_t[]", abi.CUBUTTERFLY_MAX_EXECUTION_RANK)
        api.call("PlanGetPhysicalExtents", pointer, extents, len(extents))
        self.physical = tuple(filter(None, extents))

    def kernel_sources(self):
        sources = (self.api.text("PlanGetKernelSource", self.pointer, i) for i in itertools.count())
        return list(itertools.takewhile(bool, sources))

    def bind(self, address, size=None):
        size = self.workspace_bytes if size is None else size
        self.api.call("PlanSetWorkspace", self.pointer, ffi.cast("void*", address), size)

    def execute(self, *addresses, handle=None):
        """Takes input and output, or input, spectra and output."""
        function = "Execute" if len(addresses) == 2 else "ExecuteConvolution"
        pointers = (ffi.cast("void*", address) for address in addresses)
        self.api.call(function, handle or self.api.handle, self.pointer, *pointers)

    def batch_range(self):
        counts = ffi.new("size_t[2]")
        self.api.call("PlanGetBatchRange", self.pointer, counts, counts + 1)
        return tuple(counts)

    def launch(self, source, target, spectra=None, scale=1.0, batch=0):
        """Runs on views of host arrays, as only the simulator can."""
        workspace = np.full(-(-self.workspace_bytes // 16), np.nan, np.complex128)
        source, spectra, target, memory = (
            ffi.cast("void*", 0 if array is None else array.ctypes.data)
            for array in (source, spectra, target, workspace)
        )
        size = self.workspace_bytes
        arguments = (source, [spectra], target, memory, size, ffi.NULL, scale, batch)
        self.api.call("Launch", self.pointer, *arguments)

    def __call__(self, source, target=None):
        """Runs on host arrays, as only the simulator can."""
        if target is None:
            target = np.zeros(self.output_bytes // source.itemsize, source.dtype)
        workspace = np.full(self.workspace_bytes + 16, 0xFF, np.uint8)
        self.bind(-(-workspace.ctypes.data // 16) * 16)
        self.execute(source.ctypes.data, target.ctypes.data)
        return target


@pytest.fixture
def load_c_api(tmp_path_factory, monkeypatch):
    """Loads the library afresh, under further environment variables."""
    loaded = []

    def load(**environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        folder = tmp_path_factory.mktemp("library")
        loaded.append(CApi(shutil.copy(paths.library_path("cubutterfly"), folder)))
        return loaded[-1]

    yield load
    for api in loaded:
        api.destroy_plans()
        api.call("Destroy", api.handle)
