"""Turns a recording into steps that can run on other arrays of the same layouts."""

from __future__ import annotations  # or each new closure would work its annotations out

import math
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from cubutterfly._arrays.base import Arrays
from cubutterfly._launch import Bound, Launched
from cubutterfly._replay.recording import MOST_BYTES, Called, Recording
from cubutterfly._replay.trace import Trace, UntraceableError
from cubutterfly._request import Shape, packed_strides
from cubutterfly._workload import is_nested

# Takes the sources so far, and appends those that it makes.
_Step = Callable[[list[Any]], None]


class _Buffer(NamedTuple):
    shape: Shape
    dtype: Any
    strides: Shape | None = None  # if it is not packed


class _Launch(NamedTuple):
    bound: Bound
    numbers: Any
    pick: Callable[[list[Any]], Sequence[Any]]  # its arrays, from the sources
    made: range  # the sources that are its results
    rows: Shape
    bind: Callable[[int], Bound | None] | None  # for another count of rows, if it has the rows


class _View(NamedTuple):
    shape: Shape
    strides: Shape
    offset: int  # in elements, as the strides are


class Script:
    """Raises an UntraceableError unless the recording explains the result. It keeps no array."""

    def __init__(
        self, arrays: Arrays, given: Sequence[Any], recording: Recording, result: Any
    ) -> None:
        self._arrays, self._dtype = arrays, given[0].dtype
        self._steps: list[_Step | _Launch] = []
        self._buffers: dict[int, _Buffer] = {}
        trace = Trace(arrays, given, recording.events)
        for event in recording.events:
            self._steps.append(
                self._launch(trace, event) if isinstance(event, Launched) else _call(trace, event)
            )
        results = result if isinstance(result, tuple) else (result,)
        sources = [trace.source_of(y) for y in results]
        self._views: list[tuple[int, _View]] = []  # which become the last sources
        places = []
        for y, source in zip(results, sources, strict=True):
            if view := self._view(trace, y, source, is_alone=sources.count(source) == 1):
                self._views.append((source, view))
            places.append(len(trace.sources) + len(self._views) - 1 if view else source)
        self._pick_results = itemgetter(*places)
        if not trace.used.issuperset(range(len(given))):  # an array that stood for a number
            raise UntraceableError
        self._shape, self._is_packed = tuple(given[0].shape), arrays.is_packed(given[0])
        self.row_axes = len(trace.rows)
        """How many of the first array's leading axes may have other sizes."""
        self._with_rows = trace.with_rows if trace.rows else set()
        self._most_rows = MOST_BYTES * math.prod(trace.rows) // recording.bytes

    def _launch(self, trace: Trace, event: Launched) -> _Launch:
        sources = [trace.start_of(x) for x in event.inputs]
        has_rows = trace.follow_rows(event, sources)
        made = range(len(trace.sources), len(trace.sources) + len(event.results))
        for y in event.results:
            self._buffers[trace.add(y, has_rows)] = _Buffer(tuple(y.shape), y.dtype)
        rows, _, bind = event.batch if event.batch and has_rows else ((), (), None)
        return _Launch(event.bound, event.numbers, itemgetter(*sources, *made), made, rows, bind)

    def _view(self, trace: Trace, y: Any, source: int, is_alone: bool) -> _View | None:
        """None if the launch can write an array of the result's own shape and strides."""
        arrays, base = self._arrays, trace.sources[source]
        if source not in self._buffers or y.dtype != base.dtype or arrays.needs_gradient(y):
            raise UntraceableError
        if not trace.keeps_rows(y, source):
            trace.rows = ()
        shape, strides = tuple(y.shape), tuple(arrays.strides(y))
        offset = (arrays.address(y) - arrays.address(base)) // arrays.itemsize(y)
        is_whole = offset == 0 and math.prod(shape) == math.prod(base.shape)
        if is_alone and is_whole and is_nested(shape, strides):
            self._buffers[source] = _Buffer(
                shape, y.dtype, None if arrays.is_packed(y) else strides
            )
            return None
        return _View(shape, strides, offset)

    def bind(self, shape: Shape) -> Bound | None:
        """For a first array of that shape, if the script serves it. It runs on a list of arrays."""
        arrays, merged = self._arrays, self.row_axes
        rows, is_recorded = shape[:merged], shape == self._shape
        if not is_recorded and not (
            shape[merged:] == self._shape[merged:] and 1 < math.prod(rows) <= self._most_rows
        ):
            return None
        # An axis of one entry broadcasts, so the function may have cropped another array to it.
        if any(then == 1 < now for then, now in zip(self._shape[:merged], rows, strict=True)):
            return None

        def allocator(source: int) -> Callable[[Any], Any]:
            own, dtype, strides = self._buffers[source]
            if source in self._with_rows and not is_recorded:
                own, strides = rows + own[merged:], strides and self._strides(rows, source, strides)
            if strides:
                return arrays.strided_allocator(own, strides, dtype)
            is_alike = self._is_packed and own == shape and dtype == self._dtype
            return arrays.allocator(own, dtype, is_alike)

        steps: list[_Step] = []
        plans: tuple[Any, ...] = ()
        for step in self._steps:
            if isinstance(step, _Launch):
                bound: Bound | None = step.bound
                if step.bind and not is_recorded:
                    bound = step.bind(math.prod(rows + step.rows[merged:]))
                assert bound is not None, "it has run on a GPU"
                plans += bound.plans
                step = _launching(bound.run, [*map(allocator, step.made)], step.pick, step.numbers)
            steps.append(step)
        for source, view in self._views:
            if not is_recorded:
                strides = self._strides(rows, source, view.strides)
                view = _View(rows + view.shape[merged:], strides, view.offset)
            steps.append(_viewing(arrays, source, view))
        pick_results = self._pick_results

        def run(sources: list[Any]) -> Any:
            for step in steps:
                step(sources)
            return pick_results(sources)

        return Bound(run, plans)

    def _strides(self, rows: Shape, source: int, recorded: Shape) -> Shape:
        """Those of a result that has other rows."""
        row = math.prod(self._buffers[source].shape[len(rows) :])
        return (*[row * stride for stride in packed_strides(rows)], *recorded[len(rows) :])


def _launching(launch: Any, makers: Sequence[Any], pick: Any, numbers: Any) -> _Step:
    def step(sources: list[Any]) -> None:
        for make in makers:
            sources.append(make(sources[0]))
        launch(pick(sources), numbers)

    return step


def _viewing(arrays: Arrays, source: int, view: _View) -> _Step:
    strided, (shape, strides, offset) = arrays.strided, view
    return lambda sources: sources.append(strided(sources[source], shape, strides, offset))


def _call(trace: Trace, event: Called) -> _Step:
    function, places = event.function, [*map(trace.place_of, event.values)]
    if not trace.with_rows.isdisjoint(places):
        trace.rows = ()
    trace.add(event.result, has_rows=False)
    if not places:
        return lambda sources: sources.append(function(sources[0]))
    return lambda sources: sources.append(function(sources[0], *[sources[i] for i in places]))
