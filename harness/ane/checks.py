"""The checks that run in a worker."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from opwright.harness.ane import bounds, lowerings, random_graphs
from opwright.harness.ane.bounds import Tolerance, Verdict
from opwright.harness.ane.cases import Case, unbroadcast
from opwright.harness.ane.layouts import LAYOUTS
from opwright.harness.ane.library import (
    CallFailed,
    Node,
    last_error,
    library,
    programs_of,
    run_graph,
    run_single,
    run_tensors,
)
from opwright.harness.ane.ops import Op, Use, manifest_ops
from opwright.harness.results import Outcome, Result, Subject

GRAPH_SIZE = 12
REFUSED = "refused"
# An odd number splits work unevenly.
_THREADS = 3


@dataclass(frozen=True)
class Target:
    backend: Literal["cpu", "ane"]
    variant: str
    tolerance: Tolerance
    outcome: Outcome = Outcome.EXECUTED
    kernels: str | None = None


Check = Callable[[Target], Verdict]


def run_checks(
    target: Target, checks: Sequence[tuple[Subject, Check]]
) -> Iterator[Result | Subject]:
    lib = library()
    lib.libane_set_backend(target.backend.encode())
    lib.libane_set_cpu_threads(_THREADS)
    if target.kernels and lib.libane_set_cpu_kernels(target.kernels.encode()):
        yield Result(checks[0][0], Outcome.SKIPPED, f"this CPU has no {target.kernels}")
        return
    for subject, check in checks:
        yield subject
        try:
            verdict = check(target)
        except CallFailed as error:
            yield Result(subject, Outcome.FAILED, str(error))
            continue
        if subject.case == REFUSED:
            yield Result(subject, Outcome.SKIPPED, f"rightly refused: {last_error()}")
            continue
        outcome = Outcome.FAILED if verdict.detail else target.outcome
        yield Result(
            subject,
            outcome,
            verdict.detail,
            "float16",
            verdict.length,
            verdict.error,
            verdict.bound_used,
        )


def check_case(case: Case, seed: int, target: Target) -> Verdict:
    use, inputs = case.draw(seed)
    dispatches = library().libane_dispatch_count()
    if case.route == "single":
        result = run_single(use, inputs)
    elif case.route == "broadcast":
        result = run_tensors(use, unbroadcast(inputs))
    elif layout := LAYOUTS.get(case.route):
        result = layout.restore(run_tensors(use, list(map(layout.lay, inputs)), layout.axes))
    elif use.op.kind == "composite":
        result = run_tensors(use, inputs)
    else:
        as_input = case.route == "weight-as-input"
        tensors = [*inputs, *use.weights.values()] if as_input else inputs
        weights = b"" if as_input else use.packed_weights
        node = Node(use.op.code, list(range(len(tensors))), use.output_shape, weights)
        [result] = run_graph(tensors, [node], [len(tensors)])
    _expect_dispatches(dispatches, [_dispatches_of(use)], target)
    verdict = bounds.judge(use, inputs, result, target.tolerance)
    if verdict.detail and target.backend == "ane" and use.op.has_formula:
        advice = "; if an fp16 step overflows or cancels, give the op a `lowering` that avoids it"
        return replace(verdict, detail=verdict.detail + advice)
    is_exhaustive = target.outcome is Outcome.SIMULATED and case.values == "every-input"
    if is_exhaustive and lowerings.has_plain_lowering(use.op):
        return replace(verdict, detail=lowerings.first_departure(use.op, inputs[0], result))
    return verdict


def check_refusal(op: Op, target: Target) -> Verdict:
    """A reserved code compiles nowhere, and under "ane" nothing falls back."""
    use = Use.draw(op, {"C": 16, "S": 16, **(op.cases or [{}])[0]}, np.random.default_rng(0))
    inputs = [np.ones(shape, np.float16) for shape in use.input_shapes]
    node = Node(op.code, list(range(len(inputs))), use.output_shape, use.packed_weights)
    try:
        run_graph(inputs, [node], [len(inputs)])
    except CallFailed:
        if op.name.upper() in last_error() and op.cpu_only in last_error():
            return Verdict()
        raise
    raise CallFailed(f"it compiled for the {target.backend.upper()}, where it must be refused")


def check_random_graph(number: int, seed: int, target: Target) -> Verdict:
    """Unfused, each op must agree with NumPy on the inputs it got. Fusing must change no bit."""
    usable = [
        op
        for op in manifest_ops().values()
        if op.reference and op.kind != "composite" and not (op.cpu_only and target.backend == "ane")
    ]
    graph = random_graphs.draw(usable, GRAPH_SIZE, np.random.default_rng([seed, number]))
    dispatches = library().libane_dispatch_count()
    values = graph.inputs + run_graph(graph.inputs, graph.nodes, graph.node_ids, fuse=False)
    fused = run_graph(graph.inputs, graph.nodes, graph.outputs)
    # The outputs may be no more than views of the inputs.
    unfused = sum(map(_dispatches_of, graph.uses))
    _expect_dispatches(dispatches, [unfused + 1, unfused], target)

    verdicts = []
    for tensor, use, node in zip(graph.node_ids, graph.uses, graph.nodes, strict=True):
        inputs = [values[edge] for edge in node.inputs]
        verdicts.append(bounds.judge(use, inputs, values[tensor], target.tolerance))
        if verdicts[-1].detail:
            return replace(
                verdicts[-1], detail=f"tensor {tensor}, {use.op.name}: {verdicts[-1].detail}"
            )
    for tensor, result in zip(graph.outputs, fused, strict=True):
        largest = float(np.max(np.abs(result), where=np.isfinite(result), initial=0))
        slack = target.tolerance.fused * largest
        if not np.allclose(result, values[tensor], rtol=0, atol=slack, equal_nan=True):
            return Verdict(detail=f"tensor {tensor} differs between the fused and unfused graphs")
    return max(verdicts, key=lambda verdict: verdict.bound_used)


def _dispatches_of(use: Use) -> int:
    """An op that computes takes one. A view or a look-up takes none."""
    return len(programs_of(use)) if use.op.only_moves else 1


def _expect_dispatches(before: int, on_ane: Sequence[int], target: Target) -> None:
    made = library().libane_dispatch_count() - before
    due = on_ane if target.backend == "ane" else [0]
    if made not in due:
        raise CallFailed(f"there were {made} ANE dispatches, not {due[0]}")
