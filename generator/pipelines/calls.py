"""What each operator and built-in function of a pipeline does with each kind of value."""

from collections.abc import Callable, Mapping
from functools import reduce

from opwright.generator.formula.primitives import GPU_PRIMITIVES
from opwright.generator.pipelines.graph import Complex, Graph, Value
from opwright.generator.pipelines.program import TURNS
from opwright.generator.problems import FormulaError

MAX_UNROLLED_POWER = 8
_WORD_BITS = 32

_OWN: Mapping[str, int] = {
    **dict.fromkeys(("real", "imag", "conj", "angle", "neg", "not", "ceil"), 1),
    **dict.fromkeys(("complex", "turn", "floordiv"), 2),
}
ARITIES: Mapping[str, int] = {
    **{name: len(row.parameters) for name, row in GPU_PRIMITIVES.items() if name != "select"},
    **_OWN,
}


def call(graph: Graph, name: str, *values: Value) -> Value:
    if name in _ON_ANY:
        return _ON_ANY[name](graph, *values)
    reals = [value for value in values if not isinstance(value, Complex)]
    if len(reals) < len(values):
        if name == "abs":
            return graph.real("hypot", *graph.parts(values[0]))
        if name == "exp":
            real, imag = graph.parts(values[0])
            turned = Complex(graph.real("cos", imag), graph.real("sin", imag))
            return turned if real == graph.zero else graph.product(graph.real("exp", real), turned)
        way_out = "take `real`, `imag`, `abs` or `angle` of it first"
        raise FormulaError(f"`{name}` does not take a complex number", way_out)
    if name in _ON_REALS:
        return _ON_REALS[name](graph, *reals)
    if GPU_PRIMITIVES[name].result == "truth":
        return graph.compare(name, *reals)
    if name in ("min", "max", "abs", "mod"):
        return graph.keeping_kind(name, *reals)
    return graph.real(name, *reals)


def _power(graph: Graph, base: Value, exponent: Value) -> Value:
    if (exact := _whole_power(graph, base, exponent)) is not None:
        return exact
    count = graph.value_of(exponent)
    if count == 2 and not isinstance(base, Complex) and graph.nodes[base].op == "hypot":
        a, b = (graph.product(part, part) for part in graph.nodes[base].arguments)
        return graph.sum("add", a, b)
    if count and count in range(1, MAX_UNROLLED_POWER + 1):
        return reduce(graph.product, [base] * int(count))
    if isinstance(base, Complex) or isinstance(exponent, Complex):
        way_out = f"use a whole power up to {MAX_UNROLLED_POWER}, or `exp`, `abs` and `angle`"
        raise FormulaError("this complex power is outside the formula language", way_out)
    if graph.value_of(base) == -1 and graph.is_integer(exponent):
        is_odd = graph.truth(graph.add("i", "mod", exponent, graph.constant(2)))
        return graph.select(is_odd, graph.constant(-1), graph.constant(1))
    return graph.real("pow", base, exponent)


def _whole_power(graph: Graph, base: Value, exponent: Value) -> int | None:
    """`2 ** 20` and `16 ** (j % 8)` are integers, so that they can take a packed word apart."""
    if isinstance(base, Complex) or isinstance(exponent, Complex):
        return None
    if (radix := _whole_constant(graph, base)) is None or radix < 2:
        return None
    if (count := _whole_constant(graph, exponent)) is not None:
        return graph.constant(radix**count) if _fits(radix, count) else None
    node = graph.nodes[exponent]
    modulus = _whole_constant(graph, node.arguments[1]) if node[:2] == ("i", "mod") else None
    if modulus is None or not _fits(radix, modulus - 1):
        return None
    power = graph.constant(1)
    for count in range(1, modulus):
        is_it = graph.compare("eq", exponent, graph.constant(count))
        power = graph.add("i", "select", is_it, graph.constant(radix**count), power)
    return power


def _whole_constant(graph: Graph, step: int) -> int | None:
    node = graph.nodes[step]
    return int(node.word) if node[:2] == ("i", "const") else None


def _fits(radix: int, count: int) -> bool:
    return 0 <= count <= _WORD_BITS and radix**count <= 2**_WORD_BITS


def _floor_quotient(graph: Graph, a: int, b: int) -> int:
    if graph.is_integer(a) and graph.is_integer(b):
        return graph.add("i", "floordiv", a, b)
    return graph.real("floor", graph.real("div", a, b))


def _ceiling(graph: Graph, x: int) -> int:
    minus = graph.constant(-1)
    return graph.real("mul", graph.real("floor", graph.real("mul", x, minus)), minus)


def _turn(graph: Graph, part: int, whole: int) -> Complex:
    if not (graph.is_integer(part) and graph.is_integer(whole)):
        raise FormulaError("`turn` takes integers", "write `exp(2j * pi * x)` for a real")
    return Complex(*(graph.add("f", op, part, whole) for op in TURNS))


_ON_ANY: Mapping[str, Callable[..., Value]] = {
    "add": lambda graph, a, b: graph.sum("add", a, b),
    "sub": lambda graph, a, b: graph.sum("sub", a, b),
    "mul": lambda graph, a, b: graph.product(a, b),
    "div": Graph.quotient,
    "neg": lambda graph, a: graph.product(a, graph.constant(-1)),
    "pow": _power,
    "real": lambda graph, z: graph.parts(z).real,
    "imag": lambda graph, z: graph.parts(z).imag,
    "conj": Graph.conjugate,
    "angle": lambda graph, z: graph.real("atan2", *graph.parts(z)[::-1]),
}
_ON_REALS: Mapping[str, Callable[..., Value]] = {
    "complex": lambda graph, a, b: Complex(graph.number(a), graph.number(b)),
    "number": lambda graph, a: graph.number(a),
    "not": lambda graph, a: graph.negation(graph.truth(a)),
    "floordiv": _floor_quotient,
    "ceil": _ceiling,
    "turn": _turn,
}
