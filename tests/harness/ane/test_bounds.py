"""The harness passes a right result and fails a slightly wrong one."""

import numpy as np
import pytest

from opwright.harness.ane import benchmark, bounds
from opwright.harness.ane.cases import cases_of
from opwright.harness.ane.library import library
from opwright.harness.ane.ops import manifest_ops
from opwright.harness.measurements import BenchOptions
from opwright.harness.results import Outcome


@pytest.mark.parametrize("name", [name for name, op in manifest_ops().items() if op.reference])
def test_one_wrong_element_fails(name):
    cases = cases_of(manifest_ops()[name])
    # Normal values are all true, which leaves an exclusive or no result but 0 to spoil.
    case = next(c for c in cases if c.values == "wide") if name == "logical_xor" else cases[1]
    use, inputs = case.draw(seed=0)
    with np.errstate(over="ignore"):
        right = use.reference(use.operands(inputs)).astype(np.float16)
    at = np.unravel_index(np.nanargmin(np.abs(np.abs(right) - 1)), right.shape)
    for tolerance, factor in ((bounds.CPU, 1.003), (bounds.SIMULATOR, 1.05)):
        assert not bounds.judge(use, inputs, right, tolerance).detail
        for value in (right[at] * factor, np.nan):
            wrong = right.copy()
            wrong[at] = value
            verdict = bounds.judge(use, inputs, wrong, tolerance)
            assert verdict.bound_used > 1
            assert f"at {list(map(int, at))}" in verdict.detail


def test_unary_ops_meet_every_input():
    for op in manifest_ops().values():
        if op.is_unary:
            [x] = next(case for case in cases_of(op) if case.values == "every-input").draw(0)[1]
            assert len(np.unique(x.view(np.uint16))) == 2**16


def test_the_benchmark_checks_and_times_each_kind_of_contest():
    pytest.importorskip("torch")
    options = BenchOptions(ops=("layernorm", "matmul", "block"), shapes=("768x16",))
    rows = [
        *benchmark.measure(options),
        *benchmark.measure(BenchOptions(("layernorm",), shapes=("768x512",))),
    ]
    library().libane_set_cpu_threads(0)
    assert [(row.op, row.outcome) for row in rows] == [
        (op, Outcome.EXECUTED) for op in ("matmul", "block", "layernorm")
    ]
    assert all(row.figures["ours ms"] > 0 < row.figures["peer ms"] for row in rows)
