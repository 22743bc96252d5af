"""What formulas mean modulo a prime, and which of their factors the twiddles take in."""

from collections.abc import Mapping, Sequence
from functools import cache, reduce

from opwright.generator.formula.geometric import Splitter, raised
from opwright.generator.pipelines.graph import Graph, Value
from opwright.generator.pipelines.program import Axis, Kind
from opwright.generator.problems import FormulaError

_STEPS = ("const", "scalar", "value", "read", "number", "add", "sub", "mul", "pow", "select", "sum")
_SPELLINGS = {"floor": "`//` or `floor`", "mod": "`%`", "cos_turn": "`turn`"}
_LITERAL_BITS = 61
_WAY_OUT = "residues take `+ - * /`, whole powers, `==`, `!=` and `sum`"


class ResidueGraph(Graph):
    """Its steps of the kind `f` are residues. A power's exponent stays an integer."""

    def __init__(self) -> None:
        super().__init__()
        self.one = self.number(self.true)

    def add(self, kind: Kind, op: str, *arguments: int, word: str = "-") -> int:
        if kind == "f" and op not in _STEPS:
            name = _SPELLINGS.get(op, f"`{op}`")
            raise FormulaError(f"{name} has no meaning modulo a prime", _WAY_OUT)
        return super().add(kind, op, *arguments, word=word)

    def constant(self, value: int | float) -> int:
        if not isinstance(value, int):
            reason = f"the real number {value} has no meaning modulo a prime"
            raise FormulaError(reason, "write whole numbers, and a half as `1 / 2`")
        if abs(value) >> _LITERAL_BITS <= 1:
            return super().constant(value)
        high, low, radix = map(self.constant, (*divmod(value, 2**_LITERAL_BITS), 2**_LITERAL_BITS))
        return self.real("add", self.real("mul", high, radix), low)

    def number(self, value: int) -> int:
        return self.add("f", "number", value) if self.is_integer(value) else value

    def compare(self, op: str, a: int, b: int) -> int:
        if op not in ("eq", "ne") and not (self.is_integer(a) and self.is_integer(b)):
            raise FormulaError("which residue is larger has no meaning modulo a prime", _WAY_OUT)
        return super().compare(op, a, b)

    def real(self, op: str, *arguments: int) -> int:
        if op == "div":
            return self.real("mul", arguments[0], self.inverse(self.number(arguments[1])))
        if op != "pow":
            return super().real(op, *arguments)
        if not self.is_integer(arguments[1]):
            reason = "a residue as an exponent has no meaning modulo a prime"
            raise FormulaError(reason, "use sizes, indices and whole numbers below 2^62")
        return self.add("f", op, self.number(arguments[0]), arguments[1])

    def product(self, a: Value, b: Value) -> Value:
        if self.value_of(b) == -1 and not self.is_integer(a):  # which spares a negation a product
            return self.sum("sub", self.zero, a)
        return super().product(a, b)

    # The rest is what a `Splitter` asks of its terms.
    def inverse(self, term: int) -> int:
        return self.real("pow", term, self.constant(-1))

    def joined(self, op: str, *arguments: int) -> int:
        return self.add("f", op, *arguments)

    def literal(self, term: int) -> int | None:
        _, op, word, arguments = self.nodes[term]
        if op == "number":
            return self.literal(arguments[0])
        return 0 if term == self.zero else int(word) if op == "const" else None

    def is_constant(self, term: int) -> bool:
        return not any(
            op in ("index", "read", "value")
            or (kind == "i" and not all(map(self.is_integer, arguments)))
            for kind, op, _, arguments in (self.nodes[step] for step in self.ancestry(term))
        )

    def depends(self, term: int, index: int) -> bool:
        return index in self.sources[term]

    def operation(self, term: int) -> tuple[str, tuple[int, ...]]:
        return self.nodes[term].op, self.nodes[term].arguments


def fold_twists(
    graph: ResidueGraph,
    axes: Sequence[Axis],
    load: int,
    stored: Sequence[int],
    sides: tuple[bool, bool],
) -> tuple[int, Sequence[int], tuple[int, ...]]:
    """The load and the stored values without their geometric factors, and each axis's twist.

    `sides` says whether the load and the store are of a signal, since only a signal takes a twist.
    Where both are, the store must undo the load's factor.
    """
    ratios = []
    for axis in axes:
        there, rest = Splitter(graph, axis.loaded).split(load)
        back, rests = _split_results(graph, Splitter(graph, axis.stored), stored)
        ratio = there if sides[0] else raised(back, -1)
        if all(sides) and back != raised(there, -1):
            ratio = {}
        if ratio:
            load, stored = rest if sides[0] else load, rests if sides[1] else stored
        ratios.append(ratio)
    twists = tuple(_product(graph, ratio) for ratio in ratios) if any(ratios) else ()
    return load, stored, twists


def _split_results(
    graph: ResidueGraph, splitter: Splitter[int], stored: Sequence[int]
) -> tuple[Mapping[int, int], Sequence[int]]:
    """The ratio whose powers multiply `y` wherever it is used, and the values without those."""
    y, ratios = graph.add("f", "value", word="0"), []

    @cache
    def has_y(step: int) -> bool:
        return step == y or any(map(has_y, graph.nodes[step].arguments))

    @cache
    def is_multiple(step: int) -> bool:
        op, arguments = graph.operation(step)
        own = [*filter(has_y, arguments)]
        return step == y or (op == "mul" and len(own) == 1 and is_multiple(own[0]))

    @cache
    def without(step: int) -> int:
        if is_multiple(step):
            ratios.append(splitter.split(step).ratio)
            return splitter.split(step).rest
        kind, op, word, arguments = graph.nodes[step]
        return graph.add(kind, op, *map(without, arguments), word=word) if has_y(step) else step

    rests = [*map(without, stored)]
    is_common = ratios and all(ratio == ratios[0] for ratio in ratios)
    return (ratios[0], rests) if is_common else ({}, stored)


def _product(graph: ResidueGraph, ratio: Mapping[int, int]) -> int:
    powers = (graph.real("pow", base, graph.constant(count)) for base, count in ratio.items())
    return reduce(lambda a, b: graph.real("mul", a, b), powers, graph.one)
