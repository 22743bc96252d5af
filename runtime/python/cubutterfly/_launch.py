"""Launches a plan: on the array library's stream, or through copies for host memory."""

from __future__ import annotations  # or each new closure would work its annotations out

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from cubutterfly import _availability, _driver
from cubutterfly._cache import captured, clock
from cubutterfly._library import LibraryPlan, raise_for
from cubutterfly._memory import Memory
from cubutterfly._request import Shape
from cubutterfly._workload import reach

# A transform's takes the input, the spectra or None, the scale, and perhaps the result's array.
# A pipeline's takes the inputs, the scalars, and perhaps the results' arrays.
Run = Callable[..., Any]
# Gives the plan, with or without clusters.
FindPlan = Callable[[bool], LibraryPlan]
# Calls the library, and gives its status. It takes the plan, the arrays, what gives an array's
# address, the scale or the scalars, the workspace's address and the stream.
Enqueue = Callable[[LibraryPlan, Sequence[Any], Callable[[Any], int], Any, int, int], int]


class Bound(NamedTuple):
    """Work on arrays of exactly one shape, layout, type and device."""

    run: Run
    plans: tuple[LibraryPlan, ...] = ()


class Batch(NamedTuple):
    """The leading rows of a launch, whose number can change without other work."""

    rows: Shape
    varying: Sequence[bool]  # which inputs have them
    bind: Callable[[int], Bound | None]  # the launcher for that many


class Launched(NamedTuple):
    """What a recording is told of a launch."""

    bound: Bound  # from `launcher`
    inputs: Sequence[Any]
    results: Sequence[Any]
    numbers: Any
    batch: Batch | None = None


class _Thread(threading.local):
    listener: Callable[[Any], None] | None = None  # while `_replay` records a call


this_thread = _Thread()


def launcher(
    arrays: Memory, device: int | None, find_plan: FindPlan, enqueue: Enqueue, results: int = 1
) -> Bound | None:
    """It takes the arrays, of which the last are the results, and the scale or the scalars.

    None if the arrays are the host's and there is no usable GPU, so that the CPU must do the work.
    """
    if device is None and not _availability.may_be_available():
        return None
    try:
        plan = find_plan(True)
    except _availability.FAILURES:
        if device is not None or _availability.is_available():
            raise
        return None
    if device is None and is_staged(arrays, device):
        return Bound(_staged(arrays, plan, enqueue, results), (plan,))
    return Bound(_on_stream(arrays, device, plan, find_plan, enqueue), (plan,))


def is_staged(arrays: Memory, device: int | None) -> bool:
    """Whether the arrays are copied to a GPU."""
    if device is not None or not _availability.may_be_available():
        return False
    return arrays.always_staged or not _driver.shares_host_memory()


def _on_stream(
    arrays: Memory, device: int | None, usual: LibraryPlan, find_plan: FindPlan, enqueue: Enqueue
) -> Run:
    address, waits = arrays.address, device is None or not arrays.has_streams
    current_stream, ordinal = _default_stream if waits else arrays.stream, device or 0

    def launch(used: Sequence[Any], numbers: Any) -> None:
        plan, is_recording, workspace, scratch = usual, False, None, 0
        if stream := current_stream(ordinal):  # the default stream neither records nor is partial
            is_recording, is_partial = _driver.stream_state(stream)
            if is_partial:
                plan = find_plan(False)
        plan.last_used = next(clock)
        if plan.workspace_bytes:
            scratch = address(workspace := arrays.workspace(used[0], plan.workspace_bytes))
        if is_recording:
            captured.update({id(each): each for each in (plan, *arrays.unowned(*used, workspace))})
        if status := enqueue(plan, used, address, numbers, scratch, stream):
            raise_for(status)
        if waits:
            _driver.synchronize(ordinal)

    return launch


def _default_stream(device: int) -> int:
    return 0


def _staged(arrays: Memory, plan: LibraryPlan, enqueue: Enqueue, results: int) -> Run:
    """Copies all the memory that the inputs span to the first GPU, and packed results back."""

    def launch(used: Sequence[Any], numbers: Any) -> None:
        plan.last_used = next(clock)
        with _driver.on_device(0), ExitStack() as allocations:

            def allocate(size: int) -> int:
                address = _driver.allocate(max(size, 1))
                allocations.callback(_driver.free, address)
                return address

            spans = [byte_range(arrays, x) if math.prod(x.shape) else (0, 0) for x in used]
            copies = [(allocate(end - start), start, end - start) for start, end in spans]
            for copy, start, size in copies[:-results]:
                _driver.upload(copy, start, size)
            addresses = [
                copy + (size and arrays.address(x) - start)
                for x, (copy, start, size) in zip(used, copies, strict=True)
            ]
            workspace = plan.workspace_bytes and allocate(plan.workspace_bytes)
            if status := enqueue(plan, addresses, int, numbers, workspace, 0):
                raise_for(status)
            for copy, start, size in copies[-results:]:
                _driver.download(start, copy, size)

    return launch


def byte_range(arrays: Memory, x: Any) -> tuple[int, int]:
    """The address of an array's lowest element, and of the end of its highest."""
    address, size, shape = arrays.address(x), arrays.itemsize(x), tuple(x.shape)
    low, high = (0, math.prod(shape)) if arrays.is_packed(x) else reach(shape, arrays.strides(x))
    return address + low * size, address + high * size
