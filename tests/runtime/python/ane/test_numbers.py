"""What the conformance bounds leave open: exact rounding, special values and the range of fp16."""

from dataclasses import replace

import numpy as np
import pytest

import ane
from opwright.harness.ane import bounds
from opwright.harness.ane.cases import cases_of
from opwright.harness.ane.checks import Target, check_case
from opwright.harness.ane.ops import manifest, manifest_ops

EVERY_HALF = np.arange(2**16, dtype=np.uint16).view(np.float16)


def run(op, *inputs, weights=()):
    graph = ane.Graph()
    ids = [graph.add_input("", [1, len(x), 1, x.shape[1]]) for x in inputs]
    graph.mark_output(getattr(graph, op)(*ids, *weights))
    return graph.compile()(list(inputs)).reshape(-1, inputs[0].shape[1])


def columns(values):
    return np.repeat(np.float16(values)[:, None], 16, axis=1)


@pytest.fixture(params=manifest()["instruction_sets"])
def kernels(request):
    try:
        ane.set_cpu_kernels(request.param)
    except ValueError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(
    ("op", "exact"),
    [
        ("add", np.add),
        ("sub", np.subtract),
        ("mul", np.multiply),
        ("real_div", np.divide),
        ("mod", np.mod),
    ],
)
def test_arithmetic_rounds_to_nearest_even(kernels, random, op, exact):
    finite = EVERY_HALF[np.isfinite(EVERY_HALF)]
    a, b = random.choice(finite, (2, 256, 512))
    with np.errstate(all="ignore"):
        expected = exact(a.astype(float), b.astype(float)).astype(np.float16)
    np.testing.assert_array_equal(run(op, a, b), expected)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("relu", [0, np.inf]),
        ("sigmoid", [0, 1]),
        ("tanh", [-1, 1]),
        ("elu", [-1, np.inf]),
        ("cosh", [np.inf] * 2),
    ],
)
def test_infinities_give_the_limits_and_nan_passes_through(kernels, op, expected):
    result = run(op, columns([-np.inf, np.inf, np.nan]))
    np.testing.assert_array_equal(result[:, 0], [*expected, np.nan])


def test_reductions_take_masks_and_pass_nan_on(kernels):
    assert run("softmax", columns([-np.inf, 2, -np.inf, 2, -np.inf]))[:, 0].tolist() == [
        0,
        0.5,
        0,
        0.5,
        0,
    ]
    for at in range(6):
        assert np.isnan(run("reduce_max", columns(np.where(np.arange(6) == at, np.nan, 1)))).all()


def check_the_range_of_fp16():
    width = 4096
    ones, zeros, spike = np.ones(width), np.zeros(width), np.where(np.arange(width), 0.01, 1000)
    assert run("softmax", columns([0, 0, 0, 50, 0, 0, 0, 0]))[:, 0].tolist() == [
        0,
        0,
        0,
        1,
        0,
        0,
        0,
        0,
    ]
    for values in (300 * ones, zeros, spike, 1000 + np.arange(width) % 3):
        x = columns(values)
        wide = x.astype(float)
        scaled = wide / np.sqrt(np.mean(wide**2, axis=0) + 2**-10)
        standard = (wide - wide.mean(axis=0)) / np.sqrt(wide.var(axis=0) + 1e-5)
        np.testing.assert_allclose(run("rmsnorm", x, weights=[ones]), scaled, rtol=2**-9)
        np.testing.assert_allclose(
            run("layernorm", x, weights=[ones, zeros]), standard, rtol=2**-9, atol=2**-20
        )


def check_that_no_tail_vanishes():
    """The harness lets a plain formula lose results below 2^-10. Ours must keep them."""
    target = Target("ane", "mil", replace(bounds.SIMULATOR, absolute=0))
    for op in manifest_ops().values():
        for case in cases_of(op):
            if case.values == "every-input" and op.has_formula and not op.cpu_only:
                assert not (detail := check_case(case, 0, target).detail), f"{op.name}: {detail}"


def test_intermediates_keep_their_range_on_the_cpu(kernels):
    check_the_range_of_fp16()


def force_the_ane():
    ane.set_backend("ane")


def test_intermediates_keep_their_range_on_the_simulator(simulate):
    simulate(force_the_ane, check_the_range_of_fp16, check_that_no_tail_vanishes)
