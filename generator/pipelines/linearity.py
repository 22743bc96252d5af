"""Tells whether a pipeline is linear in one input."""

from collections.abc import Iterable
from enum import IntEnum
from functools import cache

from opwright.generator.pipelines.program import READS, Pair
from opwright.generator.pipelines.rewriting import SizedGraph
from opwright.generator.pipelines.shapes import Shapes


class _Degree(IntEnum):
    ZERO = -1
    CONSTANT = 0
    LINEAR = 1
    OTHER = 2


def _of_sum(degrees: Iterable[_Degree]) -> _Degree:
    found = {*degrees} - {_Degree.ZERO}
    return _Degree.OTHER if len(found) > 1 else max(found, default=_Degree.ZERO)


def is_linear(shapes: Shapes, name: str) -> bool:
    """Over the reals, with the other inputs held. The transform must be linear."""
    program, graph = shapes.program, SizedGraph(shapes)
    arrays = {name: _Degree.LINEAR}

    def of_parts(parts: Iterable[Pair], y: _Degree) -> _Degree:
        @cache
        def of(number: int) -> _Degree:
            kind, op, word, arguments = graph.nodes[number]
            if op == "value":
                return y
            if number == graph.zero:
                return _Degree.ZERO
            inner = [*map(of, arguments)]
            terms = {"add": 2, "sub": 2, "select": 2, "sum": 1}.get(op, 0) * (kind == "f")
            if kind == "f" and op == "mul":
                return _Degree.ZERO if min(inner) < 0 else _Degree(min(sum(inner), _Degree.OTHER))
            if op == "div" and inner[1] <= _Degree.CONSTANT:
                return inner[0]
            if max(inner[: len(inner) - terms], default=_Degree.ZERO) > _Degree.CONSTANT:
                return _Degree.OTHER
            if op in READS:
                return arrays.get(word, _Degree.CONSTANT)
            return _of_sum(inner[-terms:]) if terms else _Degree.CONSTANT

        return _of_sum(of(graph.copied(part)) for pair in parts for part in pair)

    y = of_parts([program.load], _Degree.ZERO)
    if program.between:
        y = of_parts([program.between], y)
    writes = (*program.stores, *program.reductions)
    for array in dict.fromkeys(write.array for write in writes):
        is_exact = program.arrays[array].type in ("real", "complex", "float32")
        degree = of_parts([write.value for write in writes if write.array == array], y)
        arrays[array] = degree if is_exact else _Degree.OTHER
    return _of_sum(arrays[array.name] for array in program.with_role("output")) == _Degree.LINEAR
