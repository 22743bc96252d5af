"""The plans that the functions keep between calls."""

import itertools
import threading
from collections.abc import Callable, Hashable
from typing import Any

from cubutterfly import _library
from cubutterfly._program import Program
from cubutterfly._request import Fields

# Repeats one call on an array like that call's. For any other array, it returns None.
Shortcut = Callable[[Any], Any]
# How many are kept for one function and shape, whose arrays may differ in type or layout.
MAX_SHORTCUTS = 8


class PlanCache:
    """Drops the least recently used entries beyond `max_entries` or `max_bytes` of GPU memory.

    An entry serves one function, with its options, on one layout of array.
    """

    def __init__(self, max_entries: int, max_bytes: int) -> None:
        self._max_entries, self._max_bytes = max_entries, max_bytes
        self._programs: dict[Hashable, Program] = {}
        self._shortcuts: dict[Hashable, tuple[Shortcut, ...]] = {}  # emptied when an entry goes
        self._shortcut_classes: set[type] = set()  # of the arrays that have had one
        self._clock = itertools.count()
        self._lock = threading.Lock()  # for changes; a hit changes only its entry

    def __len__(self) -> int:
        return len(self._programs)

    @property
    def bytes(self) -> int:
        """The GPU memory that the entries hold: their tables, since workspace is not kept."""
        return sum(program.memory_bytes for program in list(self._programs.values()))

    @property
    def max_entries(self) -> int:
        return self._max_entries

    @property
    def max_bytes(self) -> int:
        return self._max_bytes

    def limit(self, *, entries: int | None = None, bytes: int | None = None) -> None:
        """Changes either bound, and drops what no longer fits."""
        if min(entries or 0, bytes or 0) < 0:
            raise ValueError("the plan cache's bounds cannot be negative")
        with self._lock:
            self._max_entries = self._max_entries if entries is None else entries
            self._max_bytes = self._max_bytes if bytes is None else bytes
            self._trim()

    def clear(self, *, captured: bool = False) -> None:
        """Drops every entry.

        Plans that a CUDA graph recorded outlive this, unless `captured` says the graphs are gone.
        """
        with self._lock:
            self._programs.clear()
            self._shortcuts.clear()
            if captured:
                _library.captured_plans.clear()

    def _find(self, key: Hashable) -> Program | None:
        program = self._programs.get(key)
        if program is not None:
            program.last_used = next(self._clock)
        return program

    def _add(self, key: Hashable, program: Program) -> Program:
        program.last_used = next(self._clock)
        with self._lock:
            if program.memory_bytes <= self._max_bytes:
                self._programs[key] = program
                self._trim()
        return program

    def _add_shortcut(self, fields: Fields, x: Any, shortcut: Shortcut, program: Program) -> None:
        key = (fields, x.shape)
        with self._lock:
            if program in self._programs.values():
                self._shortcut_classes.add(type(x))
                self._shortcuts[key] = (shortcut, *self._shortcuts.get(key, ()))[:MAX_SHORTCUTS]

    def _trim(self) -> None:
        programs = self._programs
        while len(programs) > self._max_entries or self.bytes > self._max_bytes:
            del programs[min(programs, key=lambda key: programs[key].last_used)]
            self._shortcuts.clear()


plan_cache = PlanCache(max_entries=256, max_bytes=512 << 20)
