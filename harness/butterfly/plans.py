"""A case as calls of the public C ABI."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Self

from opwright import paths
from opwright.generated.python import cubutterfly_abi as abi
from opwright.harness.butterfly.case import Case

_ffi: Any = abi.ffi
_LIST_BYTES = 2**16


class LibraryError(Exception):
    def __init__(self, function: str, status: abi.Status, cause: str) -> None:
        super().__init__(f"{function} returned {status.name}: {cause}")
        self.status, self.cause = status, cause


class Plan:
    def __init__(self, case: Case) -> None:
        with _describe(case) as descriptor:
            plan = _ffi.new("cubutterflyPlan_t*")
            _call("CreatePlan", _handle(), descriptor, plan)
        self._plan = plan[0]
        self.algorithm = _text("PlanGetAlgorithmName", self._plan)
        self.workspace_bytes, self.input_bytes, self.output_bytes = (
            int(_query("size_t", f"PlanGet{what}Size", self._plan))
            for what in ("Workspace", "Input", "Output")
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _library().cubutterflyDestroyPlan(self._plan)

    def kernel_sources(self) -> list[str]:
        sources = (_text("PlanGetKernelSource", self._plan, index) for index in itertools.count())
        return list(itertools.takewhile(bool, sources))

    def selection(self) -> tuple[str, str]:
        """Where the choice of variant came from, and the library's reason for it."""
        source = _query("cubutterflySelectionSource_t", "PlanGetSelectionSource", self._plan)
        return abi.SelectionSource(source).name, _text("PlanGetSelectionReason", self._plan)

    def bind(self, workspace: int) -> None:
        _call("PlanSetWorkspace", self._plan, _pointer(workspace), self.workspace_bytes)

    def launcher(self, source: int, target: int, spectra: int = 0) -> Callable[[], None]:
        """A function that enqueues one execution, with next to no work in Python."""
        name = "cubutterflyExecuteConvolution" if spectra else "cubutterflyExecute"
        pointers = map(_pointer, (source, spectra, target) if spectra else (source, target))
        execute = partial(getattr(_library(), name), _handle(), self._plan, *pointers)
        return lambda: _check(name, execute())


def legal_algorithms(case: Case) -> list[str]:
    """The IDs that can be forced on the workload, the likeliest winner first."""
    with _describe(case, force=False) as descriptor:
        return _text("ListAlgorithms", _handle(), descriptor, capacity=_LIST_BYTES).split()


@contextmanager
def logged() -> Iterator[list[tuple[str, str]]]:
    """Collects the library's log events, each with its message."""
    events: list[tuple[str, str]] = []

    def record(_level: int, event: Any, message: Any, _data: Any) -> None:
        events.append((_ffi.string(event).decode(), _ffi.string(message).decode(errors="replace")))

    callback = _ffi.callback("cubutterflyLogCallback_t", record)
    _call("SetLogCallback", _handle(), callback, _ffi.NULL)
    try:
        yield events
    finally:
        _call("SetLogCallback", _handle(), _ffi.NULL, _ffi.NULL)


@contextmanager
def _describe(case: Case, force: bool = True) -> Iterator[Any]:
    descriptor = _query("cubutterflyDescriptor_t", "CreateDescriptor")
    try:
        for function, *arguments in _settings(case, force):
            _call(f"Set{function}", descriptor, *arguments)
        yield descriptor
    finally:
        _library().cubutterflyDestroyDescriptor(descriptor)


def _settings(case: Case, force: bool) -> Iterator[tuple[Any, ...]]:
    """Only the calls that the case needs, so that the defaults are checked too."""
    axes = range(len(case.shape))
    in_batch, in_inner, *in_strides = case.input.strides
    out_batch, out_inner, *out_strides = case.output.strides
    yield "Operator", case.op.code
    yield "DataType", abi.DataType[case.type.name.upper()], abi.ComputeType.NATIVE
    yield "Shape", len(case.shape), case.shape, case.batch
    if (case.reads, case.writes, case.inner) != ("packed", "packed", 1):
        yield "Strides", in_strides, in_batch, out_strides, out_batch
    if case.inner > 1:
        yield "InnerBatch", case.inner, in_inner, out_inner
    if case.inverse:
        yield "Direction", abi.Direction.INVERSE, not case.unscaled
    if case.in_place:
        yield "Placement", abi.Placement.IN_PLACE
    if case.embedded:
        yield "LengthMode", abi.LengthMode.ZERO_EXTENDED_EMBEDDING
    if case.scale != 1:
        yield "Scale", case.scale
    if case.spectra:
        yield "Convolution", case.spectra
    if len(case.moduli) == 1:
        yield "Modulus", case.moduli[0], 8 * case.type.bytes
    elif case.moduli:
        yield "Moduli", case.moduli, len(case.moduli), 8 * case.type.bytes
    for axis in axes if case.own_roots else ():
        yield "Roots", axis, [case.root(axis, p).value for p in case.moduli], len(case.moduli)
    if case.bit_reversed:
        yield "SpectrumOrder", abi.SpectrumOrder.BIT_REVERSED
    for axis in axes if case.op.coefficient == "matrix" else ():
        matrices = case.matrices(axis)[: 1 if case.one_matrix else None].reshape(-1, 4).tolist()
        yield "StageMatrices", axis, matrices, len(matrices)
    if case.variant and force:
        yield "AlgorithmPolicy", abi.AlgorithmPolicy.EXPLICIT, case.variant.encode()


@cache
def _library() -> Any:
    return abi.load(paths.library_path("cubutterfly"))


@cache
def _handle() -> Any:
    return _query("cubutterflyHandle_t", "Create")


def _pointer(address: int) -> Any:
    return _ffi.cast("void*", address)


def _call(function: str, *arguments: Any) -> None:
    name = f"cubutterfly{function}"
    _check(name, getattr(_library(), name)(*arguments))


def _check(name: str, status: int) -> None:
    if status:
        cause = _ffi.string(_library().cubutterflyGetLastError()).decode(errors="replace")
        raise LibraryError(name, abi.Status(status), cause)


def _query(c_type: str, function: str, *arguments: Any) -> Any:
    result = _ffi.new(f"{c_type}*")
    _call(function, *arguments, result)
    return result[0]


def _text(function: str, *arguments: Any, capacity: int = 0) -> str:
    capacity = capacity or _query("size_t", function, *arguments, _ffi.NULL)
    text = _ffi.new("char[]", capacity)
    _call(function, *arguments, text, _ffi.new("size_t*", capacity))
    return str(_ffi.string(text).decode())
