"""Times whole jobs through their public functions, beside the same job in PyTorch."""

import importlib.util
import math
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cubutterfly._load_spec import function_of
from opwright.generator.pipelines.cases import Case
from opwright.harness.measurements import BenchOptions, Measurement, Mode
from opwright.harness.python import pipelines
from opwright.harness.results import Outcome

_ROUNDS, _CALLS = 7, 4
_NOISE = 1.03
_OWN_BYTES = 256 << 20


def measure(options: BenchOptions) -> Iterator[Measurement]:
    if Mode.PIPELINES not in options.modes and not options.specs:
        return
    torch: Any = importlib.util.find_spec("torch") and importlib.import_module("torch")
    if not (torch and torch.cuda.is_available()):
        note = "it needs a GPU, and PyTorch for CUDA"
        yield Measurement("Pipelines", "all", outcome=Outcome.SKIPPED, note=note)
        return
    from opwright.harness.python import pipeline_jobs

    table = f"Whole jobs on {torch.cuda.get_device_name()}, in passes"
    if options.specs:
        for cases in pipelines.load(Path(options.specs)):
            if options.wants_op(cases[0].spec.name):
                yield _measure_own(torch, table, cases[-1])
        return
    for name, target, make in pipeline_jobs.jobs():
        op, _, shape = name.partition("-")
        if not options.wants_op(op) or (options.shapes and shape not in options.shapes):
            continue
        torch.manual_seed(options.seed)
        job = make()
        ours, theirs = job.ours(), job.peer()
        if (error := job.error(ours, theirs)) > job.bound or math.isnan(error):
            note = f"it differs from PyTorch's result by {error:.2g}"
            yield Measurement(table, op, shape=shape, outcome=Outcome.FAILED, note=note)
            continue
        unit = _copy_time(torch, _bytes(job.inputs) + _bytes(ours))
        del ours, theirs
        passes, peer = (_time(torch, call) / unit for call in (job.ours, job.peer))
        yield Measurement(
            table,
            op,
            str(job.inputs[0].dtype).removeprefix("torch."),
            shape,
            figures={"passes": passes, "target": target, "eager PyTorch": peer},
            target_met=passes <= _NOISE * target,
            ratios={"eager PyTorch": passes / peer},
        )


def _measure_own(torch: Any, table: str, case: Case) -> Measurement:
    function, name = function_of(case.spec, case.program.text), case.spec.name
    shape = " ".join(f"{key}={value}" for key, value in case.values.items())
    if (badness := case.check(function, (2,), np.float32)) > 1:
        note = f"the error is {badness:.3g} times its bound"
        return Measurement(table, name, shape=shape, outcome=Outcome.FAILED, note=note)
    entries = case.draw((1,), np.float32)
    batch, inputs = max(1, _OWN_BYTES // sum(x.nbytes for x in entries)), []
    for array, x in zip(case.program.with_role("input"), entries, strict=True):
        words = torch.from_numpy(np.atleast_1d(x).view(np.uint8)).cuda()
        tensor = words.view(getattr(torch, x.dtype.name)).reshape(x.shape)
        inputs.append(tensor.repeat(batch, *[1] * (x.ndim - 1)) if array.is_batched else tensor)
    call = partial(function, *inputs, **case.options)
    passes = _time(torch, call) / _copy_time(torch, _bytes(inputs) + _bytes(call()))
    dtype = case.type_name(np.float32)
    return Measurement(table, name, dtype, f"{shape} batch={batch}", figures={"passes": passes})


def _bytes(tensors: Any) -> int:
    return sum(x.nbytes for x in (tensors if isinstance(tensors, (list, tuple)) else [tensors]))


def _copy_time(torch: Any, moved: int) -> float:
    source, target = (torch.empty(moved // 2, dtype=torch.uint8, device="cuda") for _ in range(2))
    return _time(torch, lambda: target.copy_(source))


def _time(torch: Any, call: Callable[[], Any]) -> float:
    """Each round follows a call that is not timed, so that the host is ahead of the GPU."""
    times = []
    for _ in range(_ROUNDS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        call()
        start.record()
        for _ in range(_CALLS):
            call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return float(statistics.median(times))
