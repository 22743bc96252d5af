"""The derivatives of a program's formulas, where those are arithmetic and magnitudes."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from opwright.generator.pipelines.graph import Complex
from opwright.generator.pipelines.program import READS, Node, Pair
from opwright.generator.pipelines.rewriting import InexpressibleError, SizedGraph

VALUE = "y"
"""Stands for the transform's value, where an array's name is asked for."""


class Use(NamedTuple):
    """An element that a formula reads, or the transform's value."""

    condition: int
    subscripts: tuple[int, ...]
    loops: tuple[int, ...] = ()
    """The indices of the sums around it."""


_Slopes = Mapping[tuple[Use, int], int]
"""For the real (0) and imaginary (1) part of each use."""


def _part_of(node: Node, name: str) -> int | None:
    if node.op == "value":
        return int(node.word) if name == VALUE else None
    return READS.index(node.op) if node.op in READS and node.word == name else None


def pulled(
    graph: SizedGraph,
    results: Pair,
    name: str,
    gradient: Callable[[], Complex],
    settle: Callable[[int], int] = lambda slope: slope,
) -> dict[Use, Complex]:
    """The gradient for each use of an array, from that of the results. `settle` maps each slope."""
    unit = graph.constant(1.0)

    def times(a: int, b: int) -> int:
        return b if a == unit else graph.real_product(a, b)

    @cache
    def slopes(number: int) -> _Slopes:
        kind, op, _, arguments = node = graph.nodes[number]
        if kind == "f" and (part := _part_of(node, name)) is not None:
            return {(Use(arguments[0] if arguments else graph.true, arguments[1:]), part): unit}
        inner = [slopes(each) for each in arguments if kind == "f"]
        found = {}
        for use, part in dict.fromkeys(key for each in inner for key in each):
            slope = rule(number, *(each.get((use, part), graph.zero) for each in inner))
            if op == "sum":
                use = use._replace(loops=(*use.loops, arguments[0]))
            found[use, part] = slope
        return found

    def rule(number: int, *inner: int) -> int:
        _, op, _, arguments = graph.nodes[number]
        if op in ("add", "sub"):
            return graph.real_sum(op, *inner)
        if op == "mul":
            return graph.real_sum("add", *map(times, inner, arguments[::-1]))
        if op == "div":
            top = graph.real_sum("sub", inner[0], times(inner[1], number))
            return graph.real("div", top, arguments[1])
        if op == "select":
            return graph.add("f", op, arguments[0], *inner[1:])
        if op in ("min", "max"):
            is_first = graph.compare("le" if op == "min" else "ge", *arguments)
            return graph.add("f", "select", is_first, *inner)
        if op == "hypot":  # at zero it has no derivative, and PyTorch gives 0
            top = graph.real_sum("add", *map(times, inner, arguments))
            is_zero = graph.compare("eq", number, graph.zero)
            return graph.add("f", "select", is_zero, graph.zero, graph.real("div", top, number))
        if op == "pow" and inner[1] == graph.zero:
            lower = graph.real("pow", arguments[0], graph.real("sub", arguments[1], unit))
            return times(inner[0], times(arguments[1], lower))
        if op != "sum":
            raise InexpressibleError
        index, first, end, _ = arguments
        if (first, end) == (graph.false, graph.extent(index)):
            return inner[3]
        is_taken = graph.both(graph.compare("le", first, index), graph.compare("lt", index, end))
        return graph.add("f", "select", is_taken, inner[3], graph.zero)

    totals: dict[Use, list[int]] = {}
    seeds = gradient() if any(map(slopes, results)) else results
    for result, seed in zip(results, seeds, strict=True):
        for (use, part), slope in slopes(result).items():
            total = totals.setdefault(use, [graph.zero] * 2)
            total[part] = graph.real_sum("add", total[part], times(settle(slope), seed))
    return {use: Complex(*total) for use, total in totals.items()}
