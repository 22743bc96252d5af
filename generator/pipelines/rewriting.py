"""A graph that holds a program's steps at known sizes, and makes new steps from them."""

import itertools
import operator
from collections.abc import Iterable, Mapping
from functools import cache, reduce

from opwright.generator.pipelines.graph import COMPARISONS, Graph
from opwright.generator.pipelines.program import READS, REDUCTIONS, Array
from opwright.generator.pipelines.shapes import Shapes

_LARGEST = 2**62


class InexpressibleError(Exception):
    """No program can be derived."""


class SizedGraph(Graph):
    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        self.false, self.sizes = self.constant(0), dict(shapes.sizes)
        self._shapes, self._serial = shapes, itertools.count()
        self.copied, self.bounds = cache(self._copied), cache(self._bounds)
        self.integer = cache(self._integer)
        self.arrays: dict[str, Array] = {
            name: array._replace(extents=tuple(map(self.copied, array.extents)))
            for name, array in shapes.program.arrays.items()
        }

    def _copied(self, number: int) -> int:
        """A step of the program, without the branches that the sizes rule out."""
        kind, op, word, arguments = self._shapes.program.nodes[number]
        if op in ("select", "and", "or"):
            if (first := self.copied(arguments[0])) in (self.true, self.false):
                if op == "select":
                    return self.copied(arguments[1 if first == self.true else 2])
                return self.copied(arguments[1]) if (first == self.true) == (op == "and") else first
            if op != "select" and self.copied(arguments[1]) in (self.true, self.false):
                second = self.copied(arguments[1])
                return first if (second == self.true) == (op == "and") else second
        own = self.add(kind, op, *map(self.copied, arguments), word=word)
        is_of_sizes = not self.sources[own] and all(map(self.is_integer, self.ancestry(own)))
        return self.constant(self._shapes[number]) if op in COMPARISONS and is_of_sizes else own

    def _integer(self, value: int) -> int:
        """A size that has this value, so that other values can share the kernels."""
        if abs(value) <= 2:
            return self.constant(value)
        self.sizes[name := f"known.{next(self._serial)}"] = value
        return self.add("i", "size", word=name)

    def new_index(self, extent: int) -> int:
        return self.add("i", "index", extent, word=f"i.{next(self._serial)}")

    def extent(self, index: int) -> int:
        return self.nodes[index].arguments[0]

    def count(self, index: int) -> int:
        return self.bounds(self.extent(index))[0]

    def _bounds(self, number: int) -> tuple[int, int]:
        """The least and the most that an integer can be, or a wider range."""
        _, op, word, arguments = self.nodes[number]
        if op in ("const", "size"):
            return (int(word) if op == "const" else self.sizes[word],) * 2
        if op == "index":
            return 0, self.count(number) - 1
        if op in READS or not self.is_integer(arguments[0]):
            return -_LARGEST, _LARGEST
        a, b = self.bounds(arguments[-2 if op == "select" else 0]), self.bounds(arguments[-1])
        if op == "abs":
            return max(0, a[0], -a[1]), max(-a[0], a[1])
        if op in ("eq", "ne"):
            can, must = a[0] <= b[1] and b[0] <= a[1], len({*a, *b}) == 1
            return (int(must), int(can)) if op == "eq" else (int(not can), int(not must))
        if op in ("floordiv", "mod") and b[0] <= 0 <= b[1]:
            raise InexpressibleError
        if op == "mod" and len({*a}) + len({*b}) > 2:
            return (0, b[1] - 1) if b[0] > 0 else (b[0] + 1, 0)
        if op in ("select", "and", "or"):
            return min(*a, *b), max(*a, *b)
        function = {"min": min, "max": max}.get(op) or getattr(operator, op)
        corners = [int(function(x, y)) for x in a for y in b]
        return min(corners), max(corners)

    def all_of(self, conditions: Iterable[int]) -> int:
        parts = [part for part in dict.fromkeys(conditions) if part != self.true]
        return reduce(self.both, parts, self.true)

    def is_inside(self, value: int, extent: int) -> list[int]:
        return [self.compare("le", self.false, value), self.compare("lt", value, extent)]

    def replaced(self, number: int, steps: Mapping[int, int], under: int | None = None) -> int:
        """With other steps in the place of some.

        Given a condition, arrays are read only under that, and only inside their bounds.
        """

        @cache
        def visit(number: int) -> int:
            kind, op, word, arguments = self.nodes[number]
            if number in steps or op == "index":
                return steps.get(number, number)
            if op in REDUCTIONS:  # its index is its own, even if another has the same number
                own = {**steps, arguments[0]: self.new_index(self.extent(arguments[0]))}
                return self.add(kind, op, *(self.replaced(each, own, under) for each in arguments))
            new = [*map(visit, arguments)]
            if op in READS and under is not None:
                tests = map(self.is_inside, new[1:], self.arrays[word].extents)
                new[0] = self.all_of([under, new[0], *itertools.chain(*tests)])
            return self.add(kind, op, *new, word=word)

        return visit(number)
