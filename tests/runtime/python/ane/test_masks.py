"""A mask of 0 and 1 is refused however it reaches attention, and a proper one never is."""

import numpy as np
import pytest

import ane

VISIBLE = np.tri(3, dtype=bool)
ADDITIVE = np.where(VISIBLE, 0, -np.inf)
VALUES = np.arange(12.0).reshape(1, 1, 3, 4) / 8
BOOLEAN = r"boolean mask.*np\.where"

KEPT_BOOLEAN = {
    "itself": lambda g, m: m,
    "moved": lambda g, m: g.permute(g.view(m, (1, 1, 3, 3)), (0, 1, 3, 2)),
    "inverted": lambda g, m: g.sub(g.constant(1), m),
    "combined": lambda g, m: g.mul(m, g.permute(m, (1, 0))),
    "beside a proper mask": lambda g, m: g.add(m, ADDITIVE.T),
}
MADE_PROPER = {
    "selected": lambda g, m: g.select(m, g.constant(0), g.constant(-np.inf)),
    "scaled": lambda g, m: g.mul(g.sub(g.constant(1), m), g.constant(-1e4)),
}


def attention(make_mask):
    graph = ane.Graph()
    x = graph.input("x", VALUES.shape)
    graph.mark_output(graph.scaled_dot_product_attention(x, x, x, make_mask(graph)))
    return graph.compile()


def with_input(route):
    return attention(lambda graph: route(graph, graph.input("keep", (3, 3))))


@pytest.mark.parametrize("route", KEPT_BOOLEAN.values(), ids=KEPT_BOOLEAN)
def test_a_boolean_mask_is_refused_after_any_ops_and_from_a_file(route, tmp_path):
    with pytest.raises(RuntimeError, match=BOOLEAN):
        attention(lambda graph: route(graph, graph.constant(VISIBLE)))
    with_input(route).save(tmp_path / "graph.aneg")
    for run in (with_input(route), ane.CompiledGraph.load(tmp_path / "graph.aneg")):
        for mask in (VISIBLE, VISIBLE.astype(np.int64)):
            with pytest.raises(ValueError, match="input 1 makes a " + BOOLEAN):
                run([VALUES, mask])


def test_a_comparison_is_a_boolean_mask():
    for compare in (ane.Graph.equal, ane.Graph.greater_equal):
        with pytest.raises(RuntimeError, match=BOOLEAN):
            with_input(lambda graph, ids, compare=compare: compare(graph, ids, graph.constant(50)))


@pytest.mark.parametrize("combine", [ane.Graph.mul, ane.Graph.logical_and, ane.Graph.add])
def test_two_boolean_masks_make_a_third(combine):
    with pytest.raises((ValueError, RuntimeError), match=BOOLEAN):
        run = with_input(lambda graph, keep: combine(graph, keep, graph.input("other", (3, 3))))
        run([VALUES, VISIBLE, np.ones((3, 3))])


@pytest.mark.parametrize("route", MADE_PROPER.values(), ids=MADE_PROPER)
def test_booleans_that_the_graph_makes_into_a_proper_mask_pass(route):
    expected = with_input(KEPT_BOOLEAN["itself"])([VALUES, ADDITIVE])
    assert np.array_equal(expected[0, 0, 0], VALUES[0, 0, 0])
    assert np.array_equal(with_input(route)([VALUES, VISIBLE]), expected)
    assert np.array_equal(attention(lambda g: route(g, g.constant(VISIBLE)))(VALUES), expected)


def test_booleans_may_choose_where_a_bias_applies():
    run = with_input(lambda g, m: g.select(m, g.input("bias", (3, 3)), g.constant(-np.inf)))
    for bias in (np.zeros((3, 3)), np.arange(9).reshape(3, 3)):
        assert np.array_equal(run([VALUES, VISIBLE, bias])[0, 0, 0], VALUES[0, 0, 0])


def refusal_on_the_ane():
    run = with_input(KEPT_BOOLEAN["moved"])
    assert run.backend == "ane"
    with pytest.raises(ValueError, match=BOOLEAN):
        run([VALUES, VISIBLE])


def test_on_the_simulator(simulate):
    simulate(refusal_on_the_ane)
