"""Finds whose memory each array of a recording is.

A launch needs only addresses, so the views that a function takes need not be taken again. Every
array that a launch reads, and every result, is traced to a *source*: an argument, or what an
earlier event made. An array with no source came from work that was not recorded, such as a copy.
"""

import math
from collections.abc import Sequence
from typing import Any

from cubutterfly._arrays.base import Arrays
from cubutterfly._launch import Launched, byte_range
from cubutterfly._replay.recording import Called
from cubutterfly._request import Shape
from cubutterfly._workload import leading_rows


class UntraceableError(Exception):
    """The call did something that a replay would leave out."""


class Trace:
    """Sources are numbered in the order that they came, from the arguments on."""

    def __init__(
        self, arrays: Arrays, given: Sequence[Any], events: Sequence[Launched | Called]
    ) -> None:
        self._arrays, self._spans = arrays, dict[int, tuple[int, int]]()
        self.sources: list[Any] = []
        self.used: set[int] = set()
        self.with_rows: set[int] = set()
        self.rows = _leading_batch(arrays, given[0], events)
        """The first array's leading axes, for as long as every event may take them as a batch."""
        for place, x in enumerate(given):
            self.add(x, has_rows=place == 0)

    def add(self, value: Any, has_rows: bool) -> int:
        source = len(self.sources)
        if hasattr(value, "shape"):
            # A launch into `out` writes to a source, and an empty array has no address of its own.
            starts = {self._arrays.address(self.sources[each]) for each in self._spans}
            if 0 in value.shape or self._arrays.address(value) in starts:
                raise UntraceableError
            self._spans[source] = byte_range(self._arrays, value)
        self.sources.append(value)
        if has_rows:
            self.with_rows.add(source)
        return source

    def place_of(self, value: Any) -> int:
        """The source that is this very object."""
        return self._only([place for place, each in enumerate(self.sources) if each is value])

    def source_of(self, x: Any) -> int:
        """The source of which an array is a view. Arguments may overlap, and then hide that."""
        if any(x is each for each in self.sources):
            return self.place_of(x)
        at = self._arrays.address(x)
        return self._only([each for each, (low, high) in self._spans.items() if low <= at < high])

    def start_of(self, x: Any) -> int:
        """The same for a view that begins where its source does, as a launch's inputs must."""
        source = self.source_of(x)
        if self._arrays.address(x) != self._arrays.address(self.sources[source]):
            raise UntraceableError
        return source

    def _only(self, found: Sequence[int]) -> int:
        if len(found) != 1:
            raise UntraceableError
        self.used.add(found[0])
        return found[0]

    def follow_rows(self, event: Launched, sources: Sequence[int]) -> bool:
        """Whether a launch reads the rows. Unless they begin its batch, they can no longer vary."""
        reads = [source in self.with_rows for source in sources]
        if not any(reads):
            return False
        batch, pairs = event.batch, zip(event.inputs, sources, reads, strict=True)
        if not (
            batch
            and (batch.rows[: len(self.rows)], [*batch.varying]) == (self.rows, reads)
            and all(self.keeps_rows(x, source) for x, source, is_read in pairs if is_read)
        ):
            self.rows = ()
        return True

    def keeps_rows(self, view: Any, source: int) -> bool:
        """Whether a view begins with the same rows as its source, which is packed."""
        shape, count, base = tuple(view.shape), len(self.rows), self.sources[source]
        if source not in self.with_rows or shape[:count] != self.rows or view.dtype != base.dtype:
            return False
        walk = leading_rows(shape, tuple(self._arrays.strides(view)), count)
        return walk.ndim == count and walk.size * (walk.stride or 0) == math.prod(base.shape)


def _leading_batch(arrays: Arrays, first: Any, events: Sequence[Launched | Called]) -> Shape:
    """The first array's leading axes, as far as every batch that is made of them goes."""
    batches = [e.batch.rows for e in events if isinstance(e, Launched) and e.batch]
    shape = tuple(first.shape)
    counts = [len(rows) for rows in batches if rows and rows == shape[: len(rows)]]
    rows = shape[: min(counts, default=0)]
    return rows if math.prod(rows) > 1 and arrays.is_packed(first) else ()
