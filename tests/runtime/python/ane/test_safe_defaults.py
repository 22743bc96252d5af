"""Calls that must give the right value or an error, never a quiet wrong one.

Each `check_` function runs twice: on the CPU, and on the simulator.
"""

import math
import re

import numpy as np
import pytest

import ane

SHAPE = [1, 32, 1, 16]
X = np.arange(512.0).reshape(32, 16)


def graph_of(build):
    graph = ane.Graph()
    graph.mark_output(build(graph, graph.add_input("x", SHAPE)))
    return graph


def negation():
    return graph_of(ane.Graph.neg).compile()


def check_products_of_any_magnitude():
    for value in (100, 1e5, 1e-4, 1e15, 1e-15):
        for rows in (15, 16):
            product = ane.matmul_f32(np.full((rows, 64), value), np.full((64, 64), value))
            np.testing.assert_allclose(product, 64 * value**2, rtol=2e-3)


def check_products_whose_rows_and_columns_differ_in_size():
    random = np.random.default_rng(0)
    a = random.uniform(1, 2, (16, 64)) * 10.0 ** random.integers(-12, 12, (16, 1))
    b = random.uniform(1, 2, (64, 24)) * 10.0 ** random.integers(-12, 12, 24)
    np.testing.assert_allclose(ane.matmul_f32(a, b), a @ b, rtol=2e-3)
    # Here the small elements alone make the result.
    a, b = np.zeros((16, 8)), np.zeros((8, 8))
    a[:, 0], a[:, 1], b[1], b[2] = 1e10, 1e-10, 1e-10, 1e10
    np.testing.assert_allclose(ane.matmul_f32(a, b), 1e-20, rtol=2e-3)


def check_products_whose_partial_sums_pass_fp16():
    a = np.tile(np.repeat([200.0, -199.0], 32), (16, 1))
    largest_partial_sum = 32 * 200 * 200
    product = ane.matmul(a, np.full((64, 8), 200))
    np.testing.assert_allclose(product, 6400, atol=largest_partial_sum * 2**-11)


def error_of_each_product(a, b, constant):
    """Of a b' in each arrangement, over the lengths of the two vectors that make an element."""
    a, b = a.astype(np.float16), b.astype(np.float16)
    exact = a.astype(float) @ b.astype(float).T
    lengths = np.outer(*(np.linalg.norm(each.astype(float), axis=1) for each in (a, b)))
    graph = ane.Graph()
    x = graph.input("a", a.shape)
    y = graph.constant(constant(b)) if constant else graph.input("b", b.shape)
    graph.mark_output(graph.dense(x, y))
    graph.mark_output(graph.bmm(graph.permute(x, (1, 0)), y, True, True))
    graph.mark_output(graph.permute(graph.bmm(y, x, False, True), (1, 0)))
    results = np.float64(graph.compile()([a] if constant else [a, b]))
    return np.max((np.abs(results - exact) - 2**-24) / lengths)


def check_small_rows_of_a_graph_s_products():
    random = np.random.default_rng(0)
    sizes = np.array([1, 0.03, 1e-2, 1e-3, 1e-4, 3000])[:, None]
    rows, weights = random.normal(size=(6, 64)) * sizes, random.normal(0, 0.1, (24, 64))
    for constant in (ane.Constant, None):
        assert error_of_each_product(rows, weights, constant) < 1e-3
        assert error_of_each_product(rows, weights / 1000, constant) < 1e-3
        # Magnifying either side of these would pass the device's ceiling.
        assert error_of_each_product(np.full((2, 64), 0.03), np.full((3, 64), 9e3), constant) < 1e-3
        assert (
            error_of_each_product(np.full((2, 512), 3e4), np.full((3, 512), 1e-3), constant) < 1e-3
        )
    assert error_of_each_product(rows, weights, lambda b: ane.Constant(b, int8=True)) < 5e-3


def check_a_chain_of_activations():
    x = np.geomspace(1e-3, 6, 256).reshape(16, 16).astype(np.float16)
    x = np.concatenate([x, -x])
    for name, function in (("tanh", np.tanh), ("erf", np.vectorize(math.erf))):
        graph, exact = ane.Graph(), x.astype(float)
        tensor = graph.input("x", x.shape)
        for _ in range(8):
            tensor, exact = getattr(graph, name)(tensor), function(exact)
        graph.mark_output(tensor)
        np.testing.assert_allclose(graph.compile()(x), exact, rtol=5e-3)


def check_infinities_pass():
    assert np.array_equal(negation()(np.full((32, 16), -np.inf)), np.full(512, np.inf))
    a = np.ones((16, 8))
    a[3, 0] = np.inf
    assert np.array_equal(ane.matmul_f32(a, np.ones((8, 8))), a @ np.ones((8, 8)))


def check_rmsnorm_of_a_small_input():
    x = np.random.default_rng(0).choice([-0.02, 0.02], (32, 16))
    for build, epsilon in [
        (lambda graph, x: graph.rmsnorm(x, np.ones(32)), 1e-5),
        (lambda graph, x: graph.rmsnorm(x, np.ones(32), eps=1e-8), 1e-8),
        (lambda graph, x: graph.add_op(ane.RMSNORM, [x], SHAPE, np.ones(32)), 2**-10),
    ]:
        y = graph_of(build).compile()(x).reshape(x.shape)
        np.testing.assert_allclose(y, x / np.sqrt(0.02**2 + epsilon), rtol=3e-3)


def check_shapes_that_keep_the_order():
    single, whole = ane.compile(ane.NEG, SHAPE), negation()
    for shape in [(512,), (32, 16), SHAPE, (1, 32, 16, 1), (4, 8, 16), (32, 2, 8)]:
        assert np.array_equal(single.execute(X.reshape(shape), SHAPE), -X.ravel())
        whole.set_output_shapes([shape])
        assert np.array_equal(whole(X.reshape(shape)), -X.reshape(shape))
    assert np.array_equal(whole(np.asfortranarray(X)).ravel(), -X.ravel())


CHECKS = [function for name, function in globals().items() if name.startswith("check_")]


@pytest.mark.parametrize("check", CHECKS)
def test_on_the_cpu(check):
    check()


def products_reach_the_ane():
    before = ane.dispatch_count()
    ane.matmul_f32(np.full((16, 64), 1e5), np.full((64, 64), 1e5))
    assert ane.dispatch_count() == before + 1
    assert negation().backend == "ane"


def test_on_the_simulator(simulate):
    simulate(*CHECKS, products_reach_the_ane, chip="m1")


BIG, ONES = np.full((32, 16), 7e4), np.ones(32)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ('input "x"', lambda: negation()(BIG)),
        ('input "x"', lambda: negation()(BIG.astype(np.int64))),
        ("x", lambda: ane.compile(ane.NEG, SHAPE).execute(BIG, SHAPE)),
        ("x1", lambda: ane.compile(ane.ADD, SHAPE).execute2(X, BIG, SHAPE)),
        ("weights", lambda: ane.compile(ane.MATMUL, SHAPE, BIG)),
        ("weights", lambda: ane.compile_batch([(ane.MATMUL, SHAPE, BIG)])),
        ("A", lambda: ane.matmul(BIG, X.T)),
        ("B", lambda: ane.matmul(X.T, BIG)),
        ("x", lambda: ane.softmax(BIG)),
        ("x", lambda: ane.gelu(BIG)),
        ("weight", lambda: graph_of(lambda g, x: g.matmul(x, BIG))),
        ("beta", lambda: graph_of(lambda g, x: g.layernorm(x, ONES, ONES * 7e4))),
        ("weights", lambda: graph_of(lambda g, x: g.add_op(ane.MATMUL, [x], [1, 16, 1, 16], BIG))),
        ("a constant", lambda: ane.Constant(BIG)),
        ("k", lambda: ane.KVCache(32, 16, 4).update(BIG, X)),
        ('weight "w"', lambda: ane.compile_mil_with_weights("", {"w": BIG})),
    ],
)
def test_a_finite_value_that_fp16_cannot_hold_is_named(name, call):
    with pytest.raises(ValueError, match=re.escape(name) + r" holds 70000.*infinite in float16"):
        call()


@pytest.mark.parametrize("shape", [(16, 32), (32, 32), (2, 32, 16), (1024,), (8, 64)])
def test_an_array_of_another_shape_is_refused_with_both_shapes(shape):
    array, both = np.zeros(shape), re.escape(f"{shape}, but must be (1, 32, 1, 16)")
    for call in (
        lambda: negation()(array),
        lambda: negation().set_output_shapes([shape]),
        lambda: ane.compile(ane.NEG, SHAPE).execute(array, SHAPE),
        lambda: ane.compile(ane.ADD, SHAPE).execute2(X, array, SHAPE),
        lambda: ane.chunk(array, 2, SHAPE),
    ):
        with pytest.raises(ValueError, match=both):
            call()


@pytest.mark.parametrize(
    ("given", "wanted", "build"),
    [
        ((8, 32), "(32, 8)", lambda g, x, w: g.add_op(ane.MATMUL, [x], [1, 8, 1, 16], w)),
        ((32, 8), "(8, 32)", lambda g, x, w: ane.compile(ane.MATMUL, [1, 8, 1, 16], w)),
        ((8, 32, 1, 1), "(32, 8)", lambda g, x, w: g.matmul(x, w)),
        ((8, 32), "(32, 8)", lambda g, x, w: g.linear(x, w, np.ones(8))),
        ((40,), "(32,)", lambda g, x, w: g.layernorm(x, w, np.ones(24))),
        ((32, 2), "(2, 32)", lambda g, x, w: g.add_op(ane.LAYERNORM, [x], SHAPE, w)),
    ],
)
def test_weights_of_another_shape_are_refused_with_both_shapes(given, wanted, build):
    with pytest.raises(ValueError, match=re.escape(f"{given}, but must be {wanted}")):
        graph_of(lambda graph, x: build(graph, x, np.ones(given)))


def test_int8_weights_of_raw_mil_are_held_to_their_declared_shape():
    text = 'tensor<int8, [2, 3]>(BLOBFILE(path = string("@model_path/weights/w")))'
    with pytest.raises(ValueError, match=r"\(3, 2\), but must be \(2, 3\)"):
        ane.compile_mil_with_weights(text, {"w": np.ones((3, 2), np.int8)})
