"""Waits for JAX's queued work when the program ends.

The handler is Python code. If XLA calls it once the interpreter has begun to shut down, the process
hangs or crashes.
"""

import os
from contextlib import suppress
from typing import Any

import jax
import numpy as np
from jax.extend.backend import backends
from jax.sharding import Mesh, NamedSharding, PartitionSpec

_PROCESS = os.getpid()
_MARKER_LENGTH = 4096  # XLA may run less work than this at once, ahead of its queue


def finish_queued_work() -> None:
    if os.getpid() != _PROCESS:  # a forked child has none of XLA's threads to wait for
        return
    for platform, backend in backends().items():
        for array in backend.live_arrays():
            with suppress(RuntimeError):
                array.block_until_ready()
        if platform == "cpu":
            _drain(backend.local_devices())


def _drain(devices: list[Any]) -> None:
    """Waits for work whose result the program has dropped, by queueing a marker behind it.

    Each CPU device has a queue, and the programs that span several share one more.
    """
    shared = [NamedSharding(Mesh(devices, "all"), PartitionSpec())] if len(devices) > 1 else []
    for place in (*devices, *shared):
        (-jax.device_put(np.zeros(_MARKER_LENGTH, np.float32), place)).block_until_ready()
