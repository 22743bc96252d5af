"""Tensors of any rank, against other libraries. Each `check_` runs on the CPU and the simulator."""

import itertools
import mmap
import sys
from pathlib import Path

import numpy as np
import pytest

import ane


def evaluate(build, *arrays):
    """The graph's one output. With an ANE, nothing may fall back, and one dispatch is the most."""
    ane.set_backend("ane" if ane.available() else "cpu")
    graph = ane.Graph()
    kinds = [np.float16 if x.dtype.kind == "f" else np.int32 for x in arrays]
    ids = [graph.input("", x.shape, kind) for x, kind in zip(arrays, kinds, strict=True)]
    graph.mark_output(build(graph, *ids))
    before = ane.dispatch_count()
    result = graph.compile()(list(arrays))
    assert ane.dispatch_count() - before <= 1
    return result.astype(np.float64)


def normal(*shape, seed=0):
    drawn = np.random.default_rng([seed, *shape]).standard_normal(shape)
    return drawn.astype(np.float16).astype(np.float64)


def error(result, expected):
    assert result.shape == expected.shape
    return np.linalg.norm(result - expected) / np.linalg.norm(expected)


def attention(q, k, v, mask=0.0):
    k, v = (np.repeat(x, q.shape[1] // k.shape[1], axis=1) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3]) + mask
    shares = np.exp(scores - scores.max(axis=3, keepdims=True))
    return shares @ v / shares.sum(axis=3, keepdims=True)


def check_a_reduction_broadcasts_back():
    x = normal(1, 5, 1, 16)
    assert error(evaluate(lambda g, x: g.sub(x, g.reduce_mean(x)), x), x - x.mean(1)) < 1e-3
    x = normal(2, 3, 4, 5, 7)
    for axes in (0, 2, -1, (1, 3), (0, 1, 4)):
        result = evaluate(lambda g, x, axes=axes: g.sub(x, g.reduce_mean(x, axes)), x)
        assert error(result, x - x.mean(axes, keepdims=True)) < 1e-3


def check_chains_of_moves_are_exact():
    random = np.random.default_rng(0)
    for _ in range(12):
        first = expected = normal(*random.integers(1, 7, random.integers(1, 6))) * 8192
        moves = []
        for _ in range(6):
            axis, order = random.integers(expected.ndim), random.permutation(expected.ndim)
            start, step = random.integers(expected.shape[axis]), random.integers(1, 3)
            taken = np.arange(start, expected.shape[axis], step)
            expected = np.concatenate([np.take(expected, taken, axis), expected], axis)
            expected = expected.transpose(order).reshape(expected.shape)
            moves.append((axis, start, step, order))

        def build(graph, x, moves=moves):
            for axis, start, step, order in moves:
                x = graph.concatenate([graph.slice_axis(x, axis, start, step=step), x], axis)
                x = graph.view(graph.permute(x, order), graph.shape(x))
            return x

        assert np.array_equal(evaluate(build, first), expected)


def check_products_broadcast_in_any_layout():
    random = np.random.default_rng(0)
    for _ in range(16):
        *batch, rows, depth, columns = random.choice([1, 2, 3, 17], random.integers(3, 7))
        turned = [bool(flag) for flag in random.integers(2, size=2)]
        a, b = (
            normal(*np.where(random.random(len(batch)) < 0.4, 1, batch).astype(int), *matrix)
            for matrix in ((rows, depth), (depth, columns))
        )
        stored = [x.swapaxes(-1, -2) if flag else x for x, flag in zip((a, b), turned, strict=True)]
        fixed = random.integers(3)

        def build(graph, *ids, stored=stored, fixed=fixed, turned=turned):
            return graph.bmm(*(stored[i] if i == fixed else ids[i] for i in range(2)), *turned)

        assert error(evaluate(build, *stored), a @ b) < 2e-3


def check_a_shared_large_channel_costs_attention_nothing():
    for noise in (0, 1):
        q, k, v = (normal(1, 2, 64, 64, seed=seed) for seed in range(3))
        q[..., 3], k[..., 3] = (np.float16(100 + noise * x[..., 3]) for x in (q, k))
        expected = attention(q, k, v)
        assert error(evaluate(ane.Graph.scaled_dot_product_attention, q, k, v), expected) < 0.01

        columns = [x.swapaxes(2, 3).reshape(1, 128, 1, 64) for x in (q, k, v, expected)]
        result = evaluate(lambda g, *ids: g.attention(*ids, heads=2, causal=0), *columns[:3])
        assert error(result, columns[3]) < 0.01


def check_attention_is_right_past_the_range_of_fp16():
    for size, value_size in ((200, 1), (12000, 12000), (1, 1e-3)):
        q, k, v = (normal(1, 2, 9, 16, seed=seed) for seed in range(3))
        q, k, v = (np.float64(np.float16(x)) for x in (q * size, k * size, v * value_size))
        result = evaluate(ane.Graph.scaled_dot_product_attention, q, k, v)
        assert error(result, attention(q, k, v)) < 2e-3


def check_many_small_shares_keep_their_mass():
    q, k, v = np.ones((1, 1, 1, 4)), np.zeros((1, 1, 3000, 4)), np.ones((1, 1, 3000, 4))
    k[0, 0, 0], v[0, 0, 0] = 5, 0
    result = evaluate(ane.Graph.scaled_dot_product_attention, q, k, v)
    assert error(result, attention(q, k, v)) < 2e-3


def check_hidden_keys_may_hold_anything():
    q, k, v = normal(3, 4, 5, 8), normal(3, 2, 11, 8), normal(3, 2, 11, 8, seed=1)
    lengths = np.array([11, 4, 0])
    k[1:, :, 4:], v[1:, :, 4:] = 60000, -60000

    def build(graph, q, k, v, lengths):
        return graph.scaled_dot_product_attention(q, k, v, lengths=lengths)

    result = evaluate(build, q, k, v, lengths)
    assert error(result[:1], attention(q[:1], k[:1], v[:1])) < 2e-3
    assert error(result[1:2], attention(q[1:2], k[1:2, :, :4], v[1:2, :, :4])) < 2e-3
    assert not result[2].any()


def check_decoding_from_a_cache_equals_one_causal_pass():
    q, k, v = normal(1, 6, 9, 8), normal(1, 2, 9, 8), normal(1, 2, 9, 8, seed=1)
    cache, parts = ane.KVCache(num_heads=2, head_dim=8, max_seq=9), []
    compiles = ane.compile_count()
    for start, stop in itertools.pairwise((0, 5, 6, 7, 8, 9)):
        new = [x[:, :, start:stop] for x in (q, k, v)]
        length = np.array([cache.position])
        parts.append(evaluate(ane.Graph.cached_attention, *new, cache.k, cache.v, length))
        assert cache.update(*new[1:]) == stop
    assert ane.compile_count() - compiles <= 2
    future = np.where(np.tri(9), 0, -np.inf)
    assert error(np.concatenate(parts, axis=2), attention(q, k, v, future)) < 2e-3


def check_products_reach_the_top_of_fp16():
    x, ones = np.full((1, 4, 1, 16), 15000.0), np.ones((4, 4))
    for build in (
        lambda g, x: g.matmul(x, ones),
        lambda g, x: g.dense(g.view(x, [-1, 4]), ones),
        lambda g, x: g.dense(g.view(x, [-1, 4]), ane.Constant(ones, int8=True)),
        lambda g, x: g.convolution(x, ones[..., None, None]),
        lambda g, x: g.bmm(g.view(x, [-1, 4]), g.constant(ones)),
    ):
        np.testing.assert_allclose(evaluate(build, x), 60000, rtol=2e-3)


def check_int8_weights_have_a_scale_for_each_row():
    sizes = np.array([1e-2, 1, 100, 0, 3])[:, None]
    weights, x = np.float16(normal(5, 48) * sizes), normal(2, 7, 48)
    for constant, tolerance in ((ane.Constant(weights), 2e-3), (ane.Constant(weights, True), 0.02)):
        products = evaluate(lambda g, x, w=constant: g.dense(x, w), x)
        rows = evaluate(lambda g, at, w=constant: g.embedding(w, at), np.arange(5))
        for row in (0, 1, 2, 4):
            assert error(products[..., row], x @ weights[row]) < tolerance
            assert error(rows[row], np.float64(weights[row])) < tolerance
        assert not products[..., 3].any()

    integers, scales = np.int8(normal(4, 3, 16, 16) * 30), np.array([1, 2, 4, 8]) / 1024
    image, exact = normal(1, 3, 32, 32), integers * scales[:, None, None, None]
    for stride in (16, 8):
        packed, plain = (
            evaluate(lambda g, x, w=w, s=stride: g.convolution(x, w, stride=s), image)
            for w in (ane.Constant.from_int8(integers, scales), exact)
        )
        assert error(packed, plain) < 1e-3


def check_layers_wider_than_the_chip_stay_in_one_dispatch():
    x, up, down = normal(3, 4), normal(140000, 4), normal(2, 70000) / 64

    def build(graph, x, int8):
        both = graph.dense(x, ane.Constant(up, int8))
        gate, value = graph.slice_axis(both, 1, 0, 70000), graph.slice_axis(both, 1, 70000)
        return graph.dense(graph.mul(graph.relu(gate), value), ane.Constant(down, int8))

    gate, value = np.split(x @ up.T, 2, axis=1)
    expected = np.maximum(gate, 0) * value @ down.T
    assert error(evaluate(lambda g, x: build(g, x, False), x), expected) < 4e-3
    assert error(evaluate(lambda g, x: build(g, x, True), x), expected) < 0.03
    assert error(evaluate(lambda g, x: g.dense(x, up), x), x @ up.T) < 1e-3


def check_the_widest_shapes_of_the_first_api_are_tiled():
    x, weights = normal(1, 3, 1, 65536), normal(3, 2)

    def build(graph, x):
        mixed = graph.concat(graph.softmax(x), graph.matmul(x, weights))
        return graph.scatter(mixed, graph.neg(mixed), np.tri(5, 65536, 40000))

    mixed = np.concatenate([np.exp(x[0, :, 0]) / np.exp(x[0, :, 0]).sum(0), weights.T @ x[0, :, 0]])
    assert error(evaluate(build, x)[0, :, 0], mixed * (1 - 2 * np.tri(5, 65536, 40000))) < 2e-3

    x = normal(20000, 2, 1, 2, 1)
    assert np.array_equal(evaluate(ane.Graph.neg, x), -x)

    q, k = normal(1, 1, 20000, 2), normal(1, 1, 3, 2)
    assert (
        error(evaluate(ane.Graph.scaled_dot_product_attention, q, k, k), attention(q, k, k)) < 2e-3
    )


def check_a_scalar_after_floor_and_zero_after_a_sum_survive():
    x = normal(3, 5) * 4
    assert np.array_equal(
        evaluate(lambda g, x: g.mul(g.floor(x), g.constant(3)), x), 3 * np.floor(x)
    )
    assert not evaluate(lambda g, x: g.mul(g.reduce_sum(x, 1), g.constant(0)), x).any()


def check_rmsnorm_has_a_small_epsilon():
    x = normal(1, 64, 1, 16) * 0.02
    for options, rms in (({}, 0.99), ({"eps": 2**-10}, 0.54)):
        result = evaluate(lambda g, x, given=options: g.rmsnorm(x, np.ones(64), **given), x)
        assert np.sqrt(np.mean(result**2)) == pytest.approx(rms, abs=0.02)


CHECKS = [check for name, check in list(globals().items()) if name.startswith("check_")]


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_on_the_cpu(check):
    check()


def test_on_the_simulator_of_an_m1(simulate):
    simulate(*CHECKS, chip="m1")


def test_windows_and_norms_mean_what_they_do_in_pytorch():
    torch = pytest.importorskip("torch")
    functional, random = torch.nn.functional, np.random.default_rng(0)
    for _ in range(60):
        rank, groups = random.integers(1, 3), int(random.integers(1, 4))
        window, stride, dilation = random.integers(1, 5, (3, rank)).tolist()
        padding = [int(random.integers(size // 2 + 1)) for size in window]
        ceil, count = random.random(2) < 0.5
        x = normal(2, 2 * groups, *random.integers(13, 24, rank))
        weight, bias = normal(3 * groups, 2, *window), normal(3 * groups)
        pool = (window, stride, padding, bool(ceil))
        for ours, theirs, arrays, settings in (
            ("convolution", f"conv{rank}d", (weight, bias), (stride, padding, dilation, groups)),
            ("average_pooling", f"avg_pool{rank}d", (), (*pool, bool(count))),
            ("group_norm", "group_norm", (), (groups,)),
            ("max_pooling", f"max_pool{rank}d", (), pool),
        ):
            graph = ane.Graph()
            graph.mark_output(getattr(graph, ours)(graph.input("x", x.shape), *arrays, *settings))
            if ours == "max_pooling":
                settings = (*pool[:3], 1, pool[3])
            expected = getattr(functional, theirs)(*map(torch.tensor, (x, *arrays)), *settings)
            assert error(graph.compile()(x), expected.numpy()) < 1e-3, (ours, settings)


def test_grouped_heads_and_rope_follow_pytorch_and_transformers():
    torch = pytest.importorskip("torch")
    llama = pytest.importorskip("transformers.models.llama.modeling_llama")
    arrays = normal(2, 6, 7, 8), normal(2, 2, 7, 8), normal(2, 2, 7, 8, seed=1)
    angles = np.tile(np.outer(np.arange(7), 0.1 ** np.arange(4)), 2)
    cos, sin = np.cos(angles), np.sin(angles)

    def build(graph, q, k, v):
        q, k = graph.rope(q, cos, sin), graph.rope(k, cos, sin)
        return graph.scaled_dot_product_attention(q, k, v, causal=True)

    q, k, v, *tables = map(torch.tensor, (*arrays, cos[None], sin[None]))
    expected = torch.nn.functional.scaled_dot_product_attention(
        *llama.apply_rotary_pos_emb(q, k, *tables), v, is_causal=True, enable_gqa=True
    )
    assert error(evaluate(build, *arrays), expected.numpy()) < 2e-3


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: g.input("y", (1,) * 6), "at most 5 axes"),
        (lambda g, x: g.input("y", (3, 0)), r"dims\[1\] = 0"),
        (lambda g, x: g.input("y", (3,), np.float32), "not float32"),
        (lambda g, x: g.add_input("y", (2, 3, 4, 5)), "Graph.input"),
        (lambda g, x: g.add(x, np.ones(4)), r"\[2,3,5\] and \[4\] do not broadcast"),
        (lambda g, x: g.relu(g.input("y", (3,), np.int32)), "x is int32; pass fp16"),
        (lambda g, x: g.softmax(x), "pass the axis"),
        (lambda g, x: g.softmax(x, 3), "one of 3 axes, but has 3"),
        (lambda g, x: g.reduce_sum(x, (1, -2)), "none twice"),
        (lambda g, x: g.rmsnorm(x, np.ones(3), -1), r"\(3,\), but must be \(5,\)"),
        (lambda g, x: g.view(x, (7, -1)), "as many elements"),
        (lambda g, x: g.permute(x, (0, 1, 1)), "does not name each axis"),
        (lambda g, x: g.slice_axis(x, 1, 3), "is empty"),
        (lambda g, x: g.concatenate([x, np.ones((2, 4, 4))], 1), "other axes must be equal"),
        (lambda g, x: g.dense(x, np.ones((5, 4))), r"pass a weight of \[N,K\]"),
        (lambda g, x: g.dense(x, np.ones((4, 5)), np.ones(3)), "do not broadcast"),
        (lambda g, x: g.convolution(x, np.ones((4, 3, 9))), "window spans 9"),
        (lambda g, x: g.convolution(x, np.ones((4, 2, 1)), groups=2), "groups divide"),
        (
            lambda g, x: g.convolution(x, np.ones((4, 3, 3)), padding=2**30, dilation=2**30),
            "pad it less",
        ),
        (lambda g, x: g.dense(x, np.ones((4, 5)), -2), "no tensor -2"),
        (lambda g, x: g.max_pooling(x, 2, 0), "a number from 1"),
        (lambda g, x: g.embedding(np.ones((4, 4)), x), "indices is fp16; pass int32"),
        (lambda g, x: g.constant(1e5), "infinite in float16"),
        (lambda g, x: ane.Constant([[np.inf]], int8=True), "row 0 is not finite"),
    ],
)
def test_a_bad_call_says_why_and_leaves_the_graph_usable(build, message):
    graph = ane.Graph()
    x = graph.input("x", (2, 3, 5))
    with pytest.raises(ValueError, match=message):
        build(graph, x)
    graph.mark_output(graph.neg(x))
    assert [dispatch.op_count for dispatch in graph.plan().dispatches] == [1]


def test_a_stride_past_the_image_costs_no_memory():
    graph, x = ane.Graph(), np.arange(9).reshape(1, 1, 3, 3)
    image = graph.input("x", x.shape)
    graph.mark_output(graph.convolution(image, np.ones((1, 1, 2, 2)), stride=2**31 - 1))
    ane.set_cpu_threads(1024)  # each has scratch of its own
    assert graph.compile()(x).item() == 0 + 1 + 3 + 4


def test_the_largest_fp16_stays_finite_in_int8():
    graph, table = ane.Graph(), ane.Constant([[65504, -65504]], int8=True)
    graph.mark_output(graph.embedding(table, graph.input("row", (1,), np.int32)))
    np.testing.assert_allclose(graph.compile()([[0]]), [[65504, -65504]], rtol=1 / 254)


def test_a_float_is_not_taken_for_a_tensor():
    graph = ane.Graph()
    with pytest.raises(TypeError, match=r"graph\.constant"):
        graph.mul(graph.input("x", (3,)), 0.5)


@pytest.mark.parametrize("indices", [[0, 4], [-1, 0], [0.5, 1], [2**32, 0]])
def test_a_bad_index_is_refused_and_the_graph_runs_on(indices):
    graph = ane.Graph()
    graph.mark_output(graph.embedding(np.eye(4), graph.input("ids", (2,), np.int32)))
    run = graph.compile()
    with pytest.raises(ValueError, match=r"rows 0 to 3|does not fit an int32"):
        run(np.array(indices))
    assert np.array_equal(run(np.array([3, 1])), np.eye(4)[[3, 1]])


def test_a_plan_names_what_the_host_and_the_cpu_do():
    graph = ane.Graph()
    rows = graph.embedding(np.eye(4), graph.input("ids", (1, 2), np.int32))
    wide = graph.convolution(graph.relu(rows), np.ones((2, 2, 2)), padding=9, dilation=9)
    graph.set_name(wide, "stem.conv")
    graph.mark_output(wide)
    [(first, why_first), (second, why_second)] = graph.plan("m1").cpu_ops
    assert (first, second) == (rows, wide)
    assert "reads integers" in why_first
    assert '"stem.conv"): its dilation is past' in why_second


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_graphs_share_a_constant_and_outlive_it():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    weights, runs = ane.Constant(np.ones((4096, 4096), np.float16)), []
    before = resident()
    for rows in (1, 2, 3):
        graph = ane.Graph()
        graph.mark_output(graph.dense(graph.input("x", (rows, 4096)), weights))
        runs.append(graph.compile())
        assert np.all(runs[-1](np.ones((rows, 4096))) == 4096)
    assert resident() - before < 0.3 * 2 * 4096**2
    del weights, graph
    ane.cache_flush()
    assert np.all(runs[0](np.ones((1, 4096))) == 4096)
