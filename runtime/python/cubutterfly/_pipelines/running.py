"""Runs a pipeline on arrays whose memory holds their values."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from cubutterfly import _availability, _driver
from cubutterfly._arrays.base import Arrays
from cubutterfly._cache import captured, clock, plan_cache
from cubutterfly._launch import byte_range
from cubutterfly._library import LibraryPlan, raise_for
from cubutterfly._pipelines.call import Call
from cubutterfly._pipelines.stepwise import Stepwise
from cubutterfly._request import packed_strides
from cubutterfly._types import CARRIERS
from cubutterfly._workload import PipelineWorkload, View


def run(
    arrays: Arrays,
    text: str,
    inputs: Sequence[Any],
    sizes: tuple[int, ...],
    scalars: Sequence[float],
    algorithm: str | None,
) -> list[Any]:
    inputs = [x if arrays.is_addressable(x) else _copy(arrays, x) for x in inputs]
    key = (text, arrays, arrays.default_float, sizes, algorithm, *map(arrays.signature, inputs))
    if (job := plan_cache._jobs.get(key)) is None:
        job = _Job(arrays, Call(text, arrays, inputs, sizes), inputs, algorithm)
        plan_cache._add_job(key, job)
    return job.run(inputs, scalars)


def _copy(arrays: Arrays, x: Any) -> Any:
    return arrays.resized(x, tuple(x.shape), arrays.dtype(arrays.dtype_name(x.dtype)))


class _Job:
    """What is worked out once for arrays of these shapes, layouts and types."""

    def __init__(
        self, arrays: Arrays, call: Call, inputs: Sequence[Any], algorithm: str | None
    ) -> None:
        self._arrays, self._call, self._device = arrays, call, arrays.device(inputs[0])
        names = [array.name for array in call.program.with_role("input")]
        views = []
        for name, x in zip(names, inputs, strict=True):
            if arrays.device(x) != self._device:
                raise ValueError(f"`{names[0]}` and `{name}` are on different devices")
            views.append((name, _view(x.shape, arrays.strides(x), arrays.dtype_name(x.dtype))))
        self._results = []
        for array in call.outputs:
            shape, dtype = call.shapes.shape(array), call.dtype(array)
            views.append((array.name, _view(shape, packed_strides(shape), dtype)))
            self._results.append((shape, arrays.holder(dtype)))
        self._workload = PipelineWorkload(call.program.text, call.sizes, tuple(views), algorithm)
        self._is_empty = not any(math.prod(shape) for shape, _ in self._results)

    def run(self, inputs: Sequence[Any], scalars: Sequence[float]) -> list[Any]:
        arrays = self._arrays
        if self._is_empty:
            return self._allocate(inputs)
        if self._device is None and not _availability.may_be_available():
            return self._on_cpu(inputs, scalars)
        try:
            plan = self._plan(self._workload)
        except _availability.FAILURES:
            if self._device is not None or _availability.is_available():
                raise
            return self._on_cpu(inputs, scalars)
        if self._device is None and (arrays.always_staged or not _driver.shares_host_memory()):
            return self._staged(plan, inputs, scalars)
        return self._on_stream(plan, inputs, scalars)

    def _plan(self, workload: PipelineWorkload) -> LibraryPlan:
        plan = plan_cache._plan(workload, self._device or 0)
        plan.last_used = next(clock)
        return plan

    def _allocate(self, inputs: Sequence[Any]) -> list[Any]:
        return [self._arrays.empty(inputs[0], *result) for result in self._results]

    def _on_stream(
        self, plan: LibraryPlan, inputs: Sequence[Any], scalars: Sequence[float]
    ) -> list[Any]:
        arrays, device, results = self._arrays, self._device or 0, self._allocate(inputs)
        waits, is_recording = self._device is None or not arrays.has_streams, False
        if stream := 0 if waits else arrays.stream(device):
            is_recording, is_partial = _driver.stream_state(stream)
            if is_partial:
                plan = self._plan(self._workload._replace(clusters=False))
        size = plan.workspace_bytes
        workspace = arrays.workspace(inputs[0], size) if size else None
        if is_recording:
            kept = (plan, *arrays.unowned(*inputs, *results, workspace))
            captured.update({id(each): each for each in kept})
        addresses = [*map(arrays.address, (*inputs, *results))]
        _launch(plan, addresses, scalars, size and arrays.address(workspace), stream)
        if waits:
            _driver.synchronize(device)
        return results

    def _staged(
        self, plan: LibraryPlan, inputs: Sequence[Any], scalars: Sequence[float]
    ) -> list[Any]:
        arrays, results = self._arrays, self._allocate(inputs)
        with _driver.on_device(0), ExitStack() as allocations:

            def allocate(size: int) -> int:
                address = _driver.allocate(max(size, 1))
                allocations.callback(_driver.free, address)
                return address

            def place(x: Any, move: Callable[[int, int, int], None]) -> int:
                start, end = byte_range(arrays, x) if math.prod(x.shape) else (0, 0)
                address = allocate(end - start)
                move(address, start, end - start)
                return address + (arrays.address(x) - start if end else 0)

            downloads: list[tuple[int, int, int]] = []
            addresses = [place(x, _driver.upload) for x in inputs]
            addresses += [place(y, lambda *span: downloads.append(span)) for y in results]
            _launch(plan, addresses, scalars, allocate(plan.workspace_bytes), 0)
            for address, start, size in downloads:
                _driver.download(start, address, size)
        return results

    def _on_cpu(self, inputs: Sequence[Any], scalars: Sequence[float]) -> list[Any]:
        arrays = self._arrays
        results = Stepwise(self._call).run([arrays.to_numpy(x) for x in inputs], scalars)
        # A result may be a view of a broadcast, or of an input.
        return [
            arrays.from_numpy(np.require(y, requirements=["C", "O", "W"]), inputs[0], dtype)
            for y, (_, dtype) in zip(results, self._results, strict=True)
        ]


def _view(shape: Sequence[int], strides: Sequence[int], dtype: str) -> View:
    return View(tuple(shape), tuple(strides), CARRIERS[dtype] if "float8" in dtype else dtype)


def _launch(
    plan: LibraryPlan, addresses: list[int], scalars: Sequence[float], workspace: int, stream: int
) -> None:
    size, launch = plan.workspace_bytes, plan.launch_pipeline
    if status := launch(plan.pointer, addresses, scalars, workspace, size, stream, 0):
        raise_for(status)
