"""Runs a pipeline on arrays whose memory holds their values."""

from __future__ import annotations  # or each new closure would work its annotations out

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cubutterfly import _limbs
from cubutterfly._launch import Batch, Bound, Launched, launcher, this_thread
from cubutterfly._library import check_algorithm
from cubutterfly._memory import Memory
from cubutterfly._pipelines.call import Call
from cubutterfly._pipelines.fields import chosen_in
from cubutterfly._pipelines.job import Job, find_job
from cubutterfly._pipelines.residues import InResidues
from cubutterfly._pipelines.stepwise import Stepwise
from cubutterfly._request import Shape


def bind(
    arrays: Memory, text: str, inputs: Sequence[Any], sizes: Sequence[int], algorithm: str | None
) -> Bound:
    """Makes the plan that the call needs. The scalars play no part."""
    limbs = chosen.request.limbs if (chosen := chosen_in(text)) else 1

    def is_readable(x: Any) -> bool:
        return arrays.is_addressable(x) and _limbs.are_whole(arrays, limbs, x)

    if not all(map(is_readable, inputs)):

        def copied(inputs: Sequence[Any]) -> list[Any]:
            return [x if is_readable(x) else _copy(arrays, x) for x in inputs]

        run, plans = bind(arrays, text, copied(inputs), sizes, algorithm)
        return Bound(lambda inputs, scalars: run(copied(inputs), scalars), plans)
    job, rows = find_job(arrays, text, inputs, tuple(sizes), algorithm)
    if bound := on_gpu(arrays, job, rows):
        return bound
    check_algorithm(algorithm)
    return Bound(partial(_on_cpu, arrays, Call(text, arrays, inputs, sizes)))


def on_gpu(arrays: Memory, job: Job, rows: Shape) -> Bound | None:
    makers = [arrays.allocator(rows + shape, dtype, False) for shape, dtype in job.results]
    if job.is_empty:
        return Bound(lambda inputs, _, out=None: out or [make(inputs[0]) for make in makers])
    if not (bound := _launcher(arrays, job, math.prod(rows))):
        return None
    launch = bound.run

    def run(inputs: Sequence[Any], scalars: Sequence[float], out: Any = None) -> Any:
        results = out or []
        for make in () if out else makers:
            results.append(make(inputs[0]))
        launch((*inputs, *results), scalars)
        if this_thread.listener:
            batch = Batch(rows, job.varying, partial(_launcher, arrays, job))
            this_thread.listener(Launched(bound, inputs, results, scalars, batch))
        return results

    return Bound(run, bound.plans)


def _launcher(arrays: Memory, job: Job, rows: int) -> Bound | None:
    batch = rows if rows > 1 else 0

    def enqueue(plan: Any, used: Any, address: Any, scalars: Any, scratch: int, stream: int) -> Any:
        at, size = [*map(address, used)], plan.workspace_bytes
        return plan.launch_pipeline(plan.pointer, at, scalars, scratch, size, stream, batch)

    return launcher(arrays, job.device, partial(job.plan, rows), enqueue, len(job.results))


def _copy(arrays: Memory, x: Any) -> Any:
    return arrays.resized(x, tuple(x.shape), arrays.dtype(arrays.dtype_name(x.dtype)))


def _on_cpu(arrays: Memory, call: Call, inputs: Sequence[Any], scalars: Sequence[float]) -> Any:
    given = [arrays.to_numpy(x) for x in inputs]
    results = InResidues(call).run(given) if call.chosen else Stepwise(call).run(given, scalars)
    dtypes = [arrays.holder(call.dtype(array)) for array in call.outputs]
    # A result may be a view of a broadcast, or of an input.
    return [
        arrays.from_numpy(np.require(y, requirements=["C", "O", "W"]), inputs[0], dtype)
        for y, dtype in zip(results, dtypes, strict=True)
    ]
