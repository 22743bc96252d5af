"""Notes what one call launches, and the other work on arrays that a replay must do again."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from cubutterfly._arrays.base import Arrays
from cubutterfly._launch import Launched, this_thread
from cubutterfly._libraries import is_compiling

# A recording or a replay keeps every launch's results until it ends. Past this size that would
# cost memory and save nothing, since the kernels take longer than the function's own work.
MOST_BYTES = 64 << 20


class Called(NamedTuple):
    """A call of `step`."""

    function: Callable[..., Any]
    values: tuple[Any, ...]
    result: Any


class Recording:
    """The events hold their arrays, so no address is used twice while they last."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays, self.events, self.bytes = arrays, list[Launched | Called](), 0

    def __enter__(self) -> Self:
        this_thread.listener = self._note
        return self

    def __exit__(self, *exception: object) -> None:
        this_thread.listener = None

    def _note(self, event: Launched | Called) -> None:
        if isinstance(event, Launched):
            self.bytes += sum(math.prod(y.shape) * self._arrays.itemsize(y) for y in event.results)
        self.events.append(event)
        if self.bytes > MOST_BYTES:
            self.events.clear()


def step(function: Callable[..., Any], like: Any, *values: Any) -> Any:
    """`function(like, *values)`, which every replay calls too.

    `like` only shows the device. The values are the job's own arguments, or results of other steps.
    The function must hold no argument itself, since it outlives the call.
    """
    result = function(like, *values)
    if not is_compiling() and this_thread.listener:
        this_thread.listener(Called(function, values, result))
    return result


def filled(arrays: Arrays, like: Any, shape: tuple[int, ...], dtype: Any, value: float) -> Any:
    """Each replay fills its own, since another stream or a graph could not rely on a kept one."""
    return step(lambda like: arrays.filled(like, shape, dtype, value), like)


def unread(arrays: Arrays, like: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """An array for an input that the pipeline's sizes switch off. Every replay shares it."""
    kept = arrays.empty(like, shape, dtype)
    return step(lambda _: kept, like)
