"""Collects a program's steps, each once, and does complex arithmetic with real ones."""

from typing import NamedTuple

from opwright.generator.pipelines.program import MAX_DEPTH, MAX_NODES, READS, REDUCTIONS, Kind, Node
from opwright.generator.problems import FormulaError

COMPARISONS = ("lt", "le", "eq", "ne")
# What a step that depends on more than sizes and indices has among its `sources`.
DATA = -1


class Complex(NamedTuple):
    real: int
    imag: int


Value = int | Complex
"""A step's number, or two of them."""


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.sources: list[frozenset[int]] = []
        """The indices that each step depends on."""
        self._depths: list[int] = []
        self._numbers: dict[Node, int] = {}
        self.true, self.zero = self.constant(1), self.add("f", "const", word="0.0")

    def add(self, kind: Kind, op: str, *arguments: int, word: str = "-") -> int:
        node = Node(kind, op, word, arguments)
        if node in self._numbers:
            return self._numbers[node]
        number = len(self.nodes)
        depth = 1 + max((self._depths[each] for each in arguments), default=0)
        if number == MAX_NODES or depth > MAX_DEPTH:
            reason = f"expands past the limit of {MAX_NODES} steps, or of {MAX_DEPTH} in a chain"
            raise FormulaError(reason, "split the pipeline")
        sources = frozenset[int]().union(*(self.sources[each] for each in arguments))
        if op in REDUCTIONS:
            sources -= {arguments[0]}
        elif op == "index":
            sources = frozenset({number})
        elif op in (*READS, "value", "scalar"):
            sources |= {DATA}
        self.nodes.append(node)
        self.sources.append(sources)
        self._depths.append(depth)
        self._numbers[node] = number
        return number

    def ancestry(self, *results: int) -> list[int]:
        """The steps that those need, each after its arguments."""
        needed = set(results)
        for number in range(max(results, default=-1), -1, -1):
            if number in needed:
                needed.update(self.nodes[number].arguments)
        return sorted(needed)

    def constant(self, value: int | float) -> int:
        if not abs(value) < (2**62 if type(value) is int else 1e38):
            way_out = "keep integers below 2^62, and other numbers below 1e38"
            raise FormulaError("a number is out of range", way_out)
        return self.add("i" if type(value) is int else "f", "const", word=repr(value))

    def value_of(self, value: Value) -> float | None:
        """That of a constant."""
        if isinstance(value, Complex) or self.nodes[value].op != "const":
            return None
        return float(self.nodes[value].word)

    def is_integer(self, value: Value) -> bool:
        return not isinstance(value, Complex) and self.nodes[value].kind == "i"

    def number(self, value: int) -> int:
        if self.nodes[value].kind == "f":
            return value
        constant = self.value_of(value)
        return self.add("f", "number", value) if constant is None else self.constant(constant)

    def parts(self, value: Value) -> Complex:
        return value if isinstance(value, Complex) else Complex(self.number(value), self.zero)

    def truth(self, value: int) -> int:
        is_truth = self.nodes[value].op in (*COMPARISONS, "and", "or") or value == self.true
        return value if is_truth else self.compare("ne", value, self.constant(0))

    def both(self, a: int, b: int) -> int:
        return b if a == self.true else self.add("i", "and", a, b)

    def conjuncts(self, condition: int) -> list[int]:
        """The tests that `and` joins in a condition."""
        parts = {condition}
        for step in reversed(self.ancestry(condition)):
            if step in parts and self.nodes[step].op == "and":
                parts = (parts - {step}) | {*self.nodes[step].arguments}
        return sorted(parts - {self.true})

    def negation(self, condition: int) -> int:
        node = self.nodes[condition]
        # NaN makes both `a < b` and `b <= a` false.
        if node.op in COMPARISONS and self.is_integer(node.arguments[0]):
            opposite = dict(zip(COMPARISONS, ("le", "lt", "ne", "eq"), strict=True))[node.op]
            return self.compare(opposite, *node.arguments[::-1])
        return self.compare("eq", condition, self.constant(0))

    def compare(self, op: str, a: int, b: int) -> int:
        if op in ("gt", "ge"):
            return self.compare(op.replace("g", "l"), b, a)
        return self.add("i", op, *self._alike(a, b))

    def real(self, op: str, *arguments: int) -> int:
        """A function of reals."""
        return self.add("f", op, *map(self.number, arguments))

    def keeping_kind(self, op: str, *arguments: int) -> int:
        """A function that gives integers an integer."""
        alike = self._alike(*arguments)
        return self.add(self.nodes[alike[0]].kind, op, *alike)

    def select(self, condition: int, a: Value, b: Value) -> Value:
        if isinstance(a, Complex) or isinstance(b, Complex):
            pairs = zip(self.parts(a), self.parts(b), strict=True)
            return Complex(*(self.add("f", "select", condition, *pair) for pair in pairs))
        a, b = self._alike(a, b)
        return self.add(self.nodes[a].kind, "select", condition, a, b)

    def sum(self, op: str, a: Value, b: Value) -> Value:
        """`op` is `add` or `sub`."""
        if not (isinstance(a, Complex) or isinstance(b, Complex)):
            return self.keeping_kind(op, a, b)
        return Complex(
            *(self.real_sum(op, *each) for each in zip(*map(self.parts, (a, b)), strict=True))
        )

    def product(self, a: Value, b: Value) -> Value:
        if not (isinstance(a, Complex) or isinstance(b, Complex)):
            return self.keeping_kind("mul", a, b)
        (p, q), (r, s), times = self.parts(a), self.parts(b), self.real_product
        return Complex(
            self.real_sum("sub", times(p, r), times(q, s)),
            self.real_sum("add", times(p, s), times(q, r)),
        )

    def quotient(self, a: Value, b: Value) -> Value:
        if isinstance(b, Complex):  # dividing by the magnitude twice keeps the steps in range
            size = self.real("hypot", *b)
            return self.quotient(self.product(a, self.quotient(self.conjugate(b), size)), size)
        if isinstance(a, Complex):
            return Complex(*(self.real("div", part, b) for part in a))
        return self.real("div", a, b)

    def conjugate(self, value: Value) -> Value:
        if not isinstance(value, Complex):
            return value
        return Complex(value.real, self.real_sum("sub", self.zero, value.imag))

    # Parts that are plainly zero cost nothing.
    def real_sum(self, op: str, a: int, b: int) -> int:
        if self.zero not in (a, b):
            return self.real(op, a, b)
        return a if b == self.zero else b if op == "add" else self.real("mul", b, self.constant(-1))

    def real_product(self, a: int, b: int) -> int:
        return self.zero if self.zero in (a, b) else self.real("mul", a, b)

    def _alike(self, *values: int) -> tuple[int, ...]:
        return values if all(map(self.is_integer, values)) else tuple(map(self.number, values))
