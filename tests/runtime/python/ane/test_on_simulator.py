"""The library with an ANE beneath it. Each `check_` function runs in a simulated process."""

import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import ane
from opwright.harness.ane import random_graphs
from opwright.harness.ane.library import run_graph
from opwright.harness.ane.ops import manifest_ops
from opwright.harness.simulators import ane as simulator

SHAPE = [1, 4, 1, 16]
X = np.arange(64) - 32


@contextmanager
def dispatching(count, backend=None):
    ane.set_backend(backend)
    before = ane.dispatch_count()
    yield
    assert ane.dispatch_count() - before == count


def chain(*ops):
    graph = ane.Graph()
    tensor = graph.add_input("x", SHAPE)
    for op in ops:
        tensor = graph.add_op(op, [tensor], SHAPE)
    graph.mark_output(tensor)
    return graph


def check_the_cache_spares_the_compile_budget():
    assert ane.available()
    assert ane.device_info()["architecture"] == "h16g"
    before = simulator.counters().compiles
    with ThreadPoolExecutor(4) as pool:
        handles = list(pool.map(lambda _: ane.compile(ane.NEG, SHAPE), range(8)))
    with dispatching(1):
        handles[0].delta_reload()
        assert np.array_equal(handles[-1].execute(X, SHAPE), -X)
    assert simulator.counters().compiles == before + 1
    assert ane.cache_size_bytes() == 4096 + len(chain(ane.NEG).plan().dispatches[0].mil)
    with dispatching(0, "cpu"):
        assert np.array_equal(ane.compile(ane.NEG, SHAPE).execute(X, SHAPE), -X)


def check_a_failed_reload_spoils_only_its_handle():
    ane.set_backend("ane")
    handle = ane.compile(ane.RELU, SHAPE)
    simulator.inject("load", 2)
    with pytest.raises(RuntimeError, match="delta_reload failed"):
        handle.delta_reload()
    with pytest.raises(RuntimeError, match="execute failed"):
        handle.execute(X, SHAPE)
    assert np.array_equal(ane.compile(ane.RELU, SHAPE).execute(X, SHAPE), np.maximum(X, 0))


def check_an_op_without_mil_runs_inside_its_graph():
    graph = chain(ane.NEG, ane.TAN, ane.RELU)
    with dispatching(2):
        assert np.array_equal(graph.compile()(X), np.float16(np.maximum(np.tan(-X), 0)))
    with dispatching(0, "ane"), pytest.raises(RuntimeError, match=r"TAN \(tensor 2\): .*R16.*NULL"):
        graph.compile()


def check_many_ports_bind_in_order():
    graph = ane.Graph()
    inputs = [graph.add_input("same", [1, 1 + index, 1, 48]) for index in range(12)]
    for tensor in reversed([graph.neg(x) for x in inputs]):
        graph.mark_output(tensor)
    with dispatching(1, "ane"):
        outputs = graph.compile()([np.full((1 + index, 48), index) for index in range(12)])
    assert [set(output) for output in outputs] == [{-index} for index in reversed(range(12))]


def check_products():
    random = np.random.default_rng(0)
    a, b = random.integers(-4, 5, (32, 24)), random.integers(-4, 5, (24, 8))
    for multiply in (ane.matmul, ane.matmul_f32):
        with dispatching(1):
            assert np.array_equal(multiply(a, b), a @ b)
        with dispatching(0):
            assert np.array_equal(multiply(a[:5], b), a[:5] @ b)
            simulator.inject("dispatch")
            assert np.array_equal(multiply(a, b), a @ b)
        with dispatching(1, "ane"):
            assert np.array_equal(multiply(a[:5], b[:, :3]), a[:5] @ b[:, :3])
            simulator.inject("dispatch")
            with pytest.raises(RuntimeError):
                multiply(a, b)


def check_a_plan_runs_as_raw_mil():
    graph = ane.Graph()
    graph.mark_output(graph.matmul(graph.add_input("x", [1, 2, 1, 32]), [[2], [3]]))
    [dispatch] = graph.plan().dispatches
    program = ane.compile_mil_with_weights(dispatch.mil, dispatch.weights)
    [result], stats = program.run_stats([X], [32])
    assert np.array_equal(result, 2 * X[:32] + 3 * X[32:])
    assert np.array_equal(program.run([X], [32]), [result])
    assert isinstance(stats["available"], bool)
    assert program.sram_spill is False
    with pytest.raises(RuntimeError, match="mil compile failed"):
        ane.compile_mil(dispatch.mil)


def check_raw_mil_takes_each_input_in_its_own_type():
    program = ane.compile_mil("""program(1.3)
        [buildInfo = dict<string, string>({{"coremlc-version", "3505.4.1"}})]
        { func main<ios18>(tensor<bool, [1, 2, 1, 32]> keep, tensor<fp16, [1, 2, 1, 32]> x) {
            fp16 z = const()[name = string("z"), val = fp16(0)];
            tensor<fp16, [1, 2, 1, 32]> y = select(cond = keep, a = x, b = z)[name = string("y")];
        } -> (y); }""")
    keep = X % 3 == 0
    for given in (keep, keep.view(np.float16)):
        assert np.array_equal(program.run([given, X], [64]), [X * keep])


def check_whole_graphs_agree_across_back_ends():
    """End to end, so only with ops that have no jump for a rounding to fall across."""
    names = "add mul gelu silu tanh matmul linear softmax attention transpose concat reshape"
    for seed in range(4):
        ops = [manifest_ops()[name] for name in names.split()]
        graph = random_graphs.draw(ops, 20, np.random.default_rng(seed))
        exact = list(graph.inputs)
        for use, node in zip(graph.uses, graph.nodes, strict=True):
            exact.append(use.reference(use.operands([exact[edge] for edge in node.inputs])))
        for backend in ("cpu", "ane"):
            with dispatching(backend == "ane", backend):
                results = run_graph(graph.inputs, graph.nodes, graph.outputs)
            for tensor, result in zip(graph.outputs, results, strict=True):
                allowed = len(graph.nodes) * 2**-11 * np.abs(exact[tensor]).max()
                np.testing.assert_allclose(result, exact[tensor], rtol=0, atol=allowed)


def check_a_product_rounds_alike_behind_a_fused_transpose():
    random = np.random.default_rng(0)
    graph = ane.Graph()
    turned = graph.transpose(graph.add_input("x", [1, 48, 1, 48]))
    graph.mark_output(graph.matmul(turned, random.standard_normal((48, 16))))
    with dispatching(3 * 16, "ane"):
        fused = graph.compile()
        graph.set_fusion(False)
        unfused = graph.compile()
        for x in random.standard_normal((16, 48, 48)):
            assert np.array_equal(fused(x), unfused(x))


def check_nothing_leaks():
    ane.cache_flush()
    gc.collect()
    assert simulator.counters().live_objects == 0


def test_ops_graphs_and_products_use_the_ane(simulate):
    simulate(
        check_the_cache_spares_the_compile_budget,
        check_a_failed_reload_spoils_only_its_handle,
        check_an_op_without_mil_runs_inside_its_graph,
        check_many_ports_bind_in_order,
        check_products,
        check_a_plan_runs_as_raw_mil,
        check_raw_mil_takes_each_input_in_its_own_type,
        check_whole_graphs_agree_across_back_ends,
        check_a_product_rounds_alike_behind_a_fused_transpose,
        check_nothing_leaks,
    )


def check_failed_compiles():
    assert ane.available()
    ane.set_log_level(ane.LOG_WARN)
    graph = chain(ane.NEG, ane.RELU, ane.NEG)
    graph.set_fusion(False)
    too_long = chain(*[ane.NEG] * 116)
    too_long.set_fusion(False)
    with dispatching(0):
        simulator.inject("compile")
        assert np.array_equal(graph.compile()(X), np.minimum(X, 0))
        assert np.array_equal(too_long.compile()(X), X)
    with dispatching(0, "ane"):
        simulator.inject("compile")
        with pytest.raises(RuntimeError, match=r"the program from NEG \(tensor 1\) on"):
            graph.compile()
        before = simulator.counters().compiles
        with pytest.raises(RuntimeError, match=r"needs 116 ANE programs.*R7"):
            too_long.compile()
        assert simulator.counters().compiles == before


def test_a_failed_compile_falls_back_with_one_warning_unless_the_ane_is_forced(simulate):
    log = simulate(check_failed_compiles, check_nothing_leaks)
    assert log.count("[libane:WARN] falling back to the CPU") == 2
