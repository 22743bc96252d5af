"""The plans that the functions keep between calls."""

import itertools
import os
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from cubutterfly import _arguments
from cubutterfly._library import LibraryPlan, Tuning
from cubutterfly._workload import PipelineWorkload, Workload

# Repeats a call on other arrays, and perhaps with another scale. If the arrays are not of the kind
# that it was made for, it returns None.
Shortcut = Callable[..., Any]
# A list has no shape, and a tracer's symbolic sizes have no hash.
NO_SHORTCUT = (LookupError, AttributeError, TypeError)
# How many are kept for one function and shape, whose arrays may differ in type or layout.
_MAX_SHORTCUTS = 8
# Jobs and shortcuts are small and quick to make again, so all are dropped at this many.
_MAX_NOTES = 4096

clock = itertools.count()
# What CUDA graphs have recorded, by its `id`: plans, and memory that no graph's pool holds.
captured: dict[int, Any] = {}
_caches: "weakref.WeakSet[PlanCache]" = weakref.WeakSet()


class PlanCache:
    """Drops the least recently used entries beyond `max_entries` or `max_bytes` of GPU memory.

    An entry serves one transform of one layout, at any scale and any batch of one size class.
    """

    def __init__(self, max_entries: int, max_bytes: int, tuning: Tuning | None = None) -> None:
        self._max_entries, self._max_bytes = max_entries, max_bytes
        self._tuning = tuning  # a `Plan`'s, whose cache plans for exact batches
        self._plans: dict[tuple[Workload | PipelineWorkload, int], LibraryPlan] = {}
        self._jobs: dict[Hashable, Any] = {}
        self._shortcuts: dict[Hashable, tuple[Shortcut, ...]] = {}  # emptied when an entry goes
        self._lock = threading.RLock()  # for changes; a hit changes only its entry
        _caches.add(self)

    def __len__(self) -> int:
        return len(self._plans)

    @property
    def bytes(self) -> int:
        """The GPU memory that the entries hold: their tables, since workspace is not kept."""
        return sum(plan.memory_bytes for plan in list(self._plans.values()))

    @property
    def max_entries(self) -> int:
        return self._max_entries

    @property
    def max_bytes(self) -> int:
        return self._max_bytes

    def limit(self, *, entries: int | None = None, bytes: int | None = None) -> None:
        """Changes either bound, and drops what no longer fits."""
        for name, bound in (("entries", entries), ("bytes", bytes)):
            if bound is not None and not _arguments.real(bound, name) >= 0:
                raise ValueError(f"`{name}` is {bound}, and a bound cannot be negative")
        with self._lock:
            self._max_entries = self._max_entries if entries is None else entries
            self._max_bytes = self._max_bytes if bytes is None else bytes
            self._trim()

    def clear(self, *, captured: bool = False) -> None:
        """Drops every entry.

        What a CUDA graph recorded outlives this, unless `captured` says that the graphs are gone.
        """
        with self._lock:
            self._plans.clear()
            self._jobs.clear()
            self._shortcuts.clear()
            if captured:
                _release_captured()

    def _plan(self, workload: Workload | PipelineWorkload, device: int) -> LibraryPlan:
        key = (workload, device)
        if (plan := self._plans.get(key)) is None:
            plan = LibraryPlan(workload, device, self._tuning or Tuning())
            plan.last_used = next(clock)
            with self._lock:
                if plan.memory_bytes <= self._max_bytes:
                    self._plans[key] = plan
                    self._trim()
        return plan

    def _add_job(self, key: Hashable, job: Any) -> None:
        if len(self._jobs) >= _MAX_NOTES:
            self._jobs.clear()
        self._jobs[key] = job

    def _is_repeat(self, key: Hashable) -> bool:
        """Notes a call. Only one that comes again is worth the making of a shortcut."""
        try:
            if key in self._shortcuts:
                return True
        except TypeError:  # a tracer's symbolic sizes have no hash
            return False
        if len(self._shortcuts) >= _MAX_NOTES:
            self._shortcuts.clear()
        self._shortcuts[key] = ()
        return False

    def _add_shortcut(self, key: Hashable, shortcut: Shortcut, plans: Iterable[Any]) -> None:
        with self._lock:
            if all(plan in self._plans.values() for plan in plans):
                self._shortcuts[key] = (shortcut, *self._shortcuts.get(key, ()))[:_MAX_SHORTCUTS]

    def _trim(self) -> None:
        plans = self._plans
        while len(plans) > self._max_entries or self.bytes > self._max_bytes:
            del plans[min(plans, key=lambda key: plans[key].last_used)]
            self._shortcuts.clear()


def _release_captured() -> None:
    captured.clear()


def _note_fork() -> None:
    """A child cannot launch its parent's plans, and another thread may have held a lock."""
    for cache in _caches:
        cache._shortcuts.clear()
        cache._lock = threading.RLock()


os.register_at_fork(after_in_child=_note_fork)
plan_cache = PlanCache(max_entries=256, max_bytes=512 << 20)
