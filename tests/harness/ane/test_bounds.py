"""The harness passes a right result and fails a slightly wrong one."""

import numpy as np
import pytest

from opwright.harness.ane import benchmark, bounds, lowerings
from opwright.harness.ane.cases import cases_of
from opwright.harness.ane.library import library
from opwright.harness.ane.ops import manifest_ops
from opwright.harness.measurements import BenchOptions
from opwright.harness.results import Outcome


@pytest.mark.parametrize("name", [name for name, op in manifest_ops().items() if op.reference])
def test_one_wrong_element_fails(name):
    cases = cases_of(manifest_ops()[name])
    # Normal values are all true and all differ, which leaves these no result but 0 to spoil.
    is_rarely_true = name in ("logical_xor", "equal")
    case = next(c for c in cases if c.values == "wide") if is_rarely_true else cases[:2][-1]
    use, inputs = case.draw(seed=0)
    with np.errstate(over="ignore"):
        right = use.reference(use.operands(inputs)).astype(np.float16)
    at = np.unravel_index(np.nanargmin(np.abs(np.abs(right) - 1)), right.shape)
    for tolerance, factor in ((bounds.CPU, 1.003), (bounds.IEEE, 1.05)):
        assert not bounds.judge(use, inputs, right, tolerance).detail
        for value in (right[at] * factor, np.nan):
            wrong = right.copy()
            wrong[at] = value
            verdict = bounds.judge(use, inputs, wrong, tolerance)
            assert verdict.bound_used > 1
            assert f"at {list(map(int, at))}" in verdict.detail


@pytest.mark.parametrize(
    "name", [n for n, op in manifest_ops().items() if op.reference and not op.cpu_only]
)
def test_an_ops_bound_on_a_device_is_its_own_and_can_fail(name):
    use, inputs = cases_of(manifest_ops()[name])[:2][-1].draw(seed=0)
    with np.errstate(over="ignore"):
        right = use.reference(use.operands(inputs)).astype(np.float16)
    # Without an inexact function, an op gets nothing for one.
    is_exact = not any(bounds.accuracy_of(use).model_dump().values())
    for tolerance in (bounds.SIMULATOR, bounds.HARDWARE):
        assert not bounds.judge(use, inputs, right, tolerance).detail
        offset = np.float16(0.008 if is_exact else 0.04)
        assert bounds.judge(use, inputs, right + offset, tolerance).bound_used > 1


def test_a_device_may_be_as_wrong_as_was_measured_but_only_in_that_op():
    for name, passes in {"tanh": True, "softmax": False, "relu": False}.items():
        use, inputs = cases_of(manifest_ops()[name])[1].draw(seed=0)
        result = use.reference(use.operands(inputs)) + (0.002 if passes else 0.004)
        assert (bounds.judge(use, inputs, result, bounds.HARDWARE).bound_used <= 1) == passes


@pytest.mark.parametrize(
    "name", [name for name, op in manifest_ops().items() if lowerings.has_plain_lowering(op)]
)
def test_a_lowering_is_within_an_ulp_in_exact_arithmetic(name):
    """So its series are right. The bound on a device is too wide to show that."""
    op = manifest_ops()[name]
    use, [x] = next(case for case in cases_of(op) if case.values == "every-input").draw(0)
    with np.errstate(all="ignore"):
        exact = use.reference(use.operands([x]))
        errors = np.abs(lowerings.work_out(op, x, np.float64) - exact)
        assert np.nanmax(errors / np.maximum(np.abs(exact), 0.25)) < 1.5 * 2**-11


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
