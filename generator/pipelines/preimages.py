"""Inverts an index map: finds the values of its indices at which it gives some element.

It peels one operation off an equation at a time. Where several values give the same result, that
makes a branch, as for `abs`, or a loop, as for the frames that overlap a sample.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from opwright.generator.pipelines.rewriting import InexpressibleError, SizedGraph

_MOST_BRANCHES, _MOST_WRAPS = 32, 3
# How many values may be tried for each that is found.
_MOST_WASTE = 32

Sum = Mapping[int, int]
"""Integer steps with their factors. The constant is the factor of the step that is 1."""


@dataclass(frozen=True)
class _Branch:
    equations: tuple[Sum, ...]
    """Each is zero."""
    unknown: frozenset[int]
    values: Mapping[int, int] = field(default_factory=dict)
    guards: tuple[int, ...] = ()
    loops: tuple[int, ...] = ()

    def given(self, *equations: Sum, guards: Sequence[int] = ()) -> "_Branch":
        return replace(self, equations=self.equations + equations, guards=(*self.guards, *guards))


def gathered(
    graph: SizedGraph,
    terms: Sequence[int],
    indices: Sequence[int],
    condition: int,
    subscripts: Sequence[int],
    element: Sequence[int],
    elements: int,
) -> list[int]:
    """Sums each term over the values of the indices where the subscripts are the element's.

    `elements` is the number of those for which this will be worked out.
    """
    own = {index: graph.new_index(graph.extent(index)) for index in indices}
    terms = [graph.replaced(term, own) for term in terms]
    solver = _Solver(graph)
    equations = tuple(
        _plus(solver.sum_of(graph.replaced(subscript, own)), -1, solver.sum_of(wanted))
        for subscript, wanted in zip(subscripts, element, strict=True)
    )
    start = _Branch(equations, frozenset(own.values()), guards=(graph.replaced(condition, own),))
    totals, most = [graph.zero] * len(terms), elements + math.prod(map(graph.count, indices))
    for number, branch in enumerate(solver.solutions(start)):
        guards = [graph.replaced(guard, branch.values, graph.true) for guard in branch.guards]
        gates = [guard for guard in guards if graph.sources[guard].isdisjoint(branch.loops)]
        is_rare = any(graph.nodes[gate].op == "eq" for gate in gates)
        tried = math.prod(map(graph.count, branch.loops)) * (1 if is_rare else elements)
        if number == _MOST_BRANCHES or tried > _MOST_WASTE * most:
            raise InexpressibleError
        holds, gate = graph.all_of(guards), graph.all_of(gates)
        for place, term in enumerate(terms):
            if term == graph.zero:
                continue
            term = graph.replaced(term, branch.values, holds)
            total = (
                term if holds == graph.true else graph.add("f", "select", holds, term, graph.zero)
            )
            for loop in branch.loops[::-1]:
                end = graph.extent(loop)
                if gate != graph.true:
                    end = graph.add("i", "select", gate, end, graph.false)
                total = graph.add("f", "sum", loop, graph.false, end, total)
            totals[place] = graph.real_sum("add", totals[place], total)
    return totals


def _plus(a: Sum, factor: int, b: Sum) -> Sum:
    total = {step: a.get(step, 0) + factor * b.get(step, 0) for step in (*a, *b)}
    return {step: own for step, own in total.items() if own}


def _times(factor: int, a: Sum) -> Sum:
    return _plus({}, factor, a)


class _Solver:
    def __init__(self, graph: SizedGraph) -> None:
        self.graph, self.one = graph, graph.true

    def sum_of(self, step: int) -> Sum:
        graph, (_, op, _, arguments) = self.graph, self.graph.nodes[step]
        if not graph.sources[step] and len({*graph.bounds(step)}) == 1:
            return _times(graph.bounds(step)[0], {self.one: 1})
        if op in ("add", "sub"):
            a, b = map(self.sum_of, arguments)
            return _plus(a, 1 if op == "add" else -1, b)
        for a, b in ([*map(self.sum_of, arguments)][::way] for way in (1, -1) if op == "mul"):
            if a.keys() <= {self.one}:
                return _times(a.get(self.one, 0), b)
        return {step: 1}

    def step_of(self, total: Sum) -> int:
        graph, step = self.graph, None
        for term, factor in sorted(total.items(), key=lambda each: each[1] < 0):
            size = graph.integer(abs(factor))
            if term == self.one or size != self.one:
                term = size if term == self.one else graph.add("i", "mul", term, size)
            if step is not None or factor < 0:
                before = graph.false if step is None else step
                term = graph.add("i", "add" if factor > 0 else "sub", before, term)
            step = term
        return graph.false if step is None else step

    def bounds(self, total: Sum) -> tuple[int, int]:
        ends = [sorted(by * end for end in self.graph.bounds(step)) for step, by in total.items()]
        return sum(low for low, _ in ends), sum(high for _, high in ends)

    def solutions(self, branch: _Branch) -> Iterator[_Branch]:
        graph = self.graph
        is_settled = {g: graph.bounds(g) for g in branch.guards if graph.nodes[g].op != "and"}
        ranges = map(self.bounds, branch.equations)
        if (0, 0) in is_settled.values() or any(low > 0 or high < 0 for low, high in ranges):
            return
        guards = tuple(guard for guard in branch.guards if is_settled.get(guard) != (1, 1))
        branch = replace(branch, guards=guards)
        if not branch.equations:
            yield replace(branch, loops=(*branch.loops, *sorted(branch.unknown)))
            return
        place = min(range(len(branch.equations)), key=lambda at: self._cost(branch, at))
        equations = list(branch.equations)
        equation = equations.pop(place)
        for each in self._peeled(replace(branch, equations=tuple(equations)), equation):
            yield from self.solutions(each)

    def _is_known(self, branch: _Branch, step: int) -> bool:
        return self.graph.sources[step].isdisjoint(branch.unknown)

    def _sides(self, branch: _Branch, equation: Sum) -> tuple[Sum, Sum]:
        """The unknown terms, and what they add up to. A lone term's factor is positive."""
        left = {step: by for step, by in equation.items() if not self._is_known(branch, step)}
        sign = -1 if max(left.values(), default=0) < 0 else 1
        return _times(sign, left), _times(sign, _plus(left, -1, equation))

    def _candidates(self, left: Sum, step: int) -> int:
        """How many values of one term can give the same total."""
        low, high = self.bounds({other: by for other, by in left.items() if other != step})
        return (high - low) // abs(left[step]) + 1

    def _cost(self, branch: _Branch, place: int) -> int:
        """The length of the loop that peeling an equation would make."""
        left, _ = self._sides(branch, branch.equations[place])
        if [*left.values()] != [1]:
            return min((self._candidates(left, step) for step in left), default=0)
        (step,) = left
        _, op, _, arguments = self.graph.nodes[step]
        if op not in ("mod", "floordiv"):
            return 1
        if self._partner(branch, step):
            return 0
        (low, high), divisor = self.graph.bounds(arguments[0]), self._divisor(step)
        return divisor if op == "floordiv" else high // divisor - low // divisor + 1

    def _divisor(self, step: int) -> int:
        low, high = self.graph.bounds(self.graph.nodes[step].arguments[1])
        if not 0 < low == high:
            raise InexpressibleError
        return low

    def _partner(self, branch: _Branch, step: int) -> Sum | None:
        """The equation that gives this quotient's remainder, or this remainder's quotient."""
        _, op, _, arguments = self.graph.nodes[step]
        other = self.graph.add("i", "mod" if op == "floordiv" else "floordiv", *arguments)
        return next((e for e in branch.equations if self._sides(branch, e)[0] == {other: 1}), None)

    def _looped(self, branch: _Branch, count: int) -> tuple[_Branch, Sum]:
        if count == 1:
            return branch, {}
        index = self.graph.new_index(self.graph.integer(count))
        return replace(branch, loops=(*branch.loops, index)), {index: 1}

    def _peeled(self, branch: _Branch, equation: Sum) -> list[_Branch]:
        graph, (left, right) = self.graph, self._sides(branch, equation)
        value = self.step_of(right)
        if not left:
            return [branch.given(guards=[graph.compare("eq", value, graph.false)])]
        if [*left.values()] != [1]:
            return [self._split(branch, left, right)]

        def equal(step: int, total: Sum = right) -> Sum:
            return _plus(self.sum_of(step), -1, total)

        (step,) = left
        _, op, _, arguments = graph.nodes[step]
        if op == "index":
            values = {**branch.values, step: graph.replaced(value, branch.values)}
            branch = replace(branch, unknown=branch.unknown - {step}, values=values)
            return [branch.given(guards=graph.is_inside(value, arguments[0]))]
        if op == "abs":
            signs = ((right, "le"), (_times(-1, right), "lt"))
            return [
                branch.given(
                    equal(arguments[0], to), guards=[graph.compare(by, graph.false, value)]
                )
                for to, by in signs
            ]
        if op in ("mod", "floordiv"):
            return self._divided(branch, step, right)
        if op not in ("select", "min", "max"):
            raise InexpressibleError
        a, b = arguments[-2:]
        if op != "select" and self._is_known(branch, a):
            a, b = b, a
        test = (
            arguments[0]
            if op == "select"
            else graph.compare("lt", *(a, b)[:: 1 if op == "min" else -1])
        )
        found = [branch.given(equal(a), guards=[test])]
        if op == "select" or not self._is_known(branch, b):
            return [*found, branch.given(equal(b), guards=[graph.negation(test)])]
        # Every value past the limit gives the limit.
        sign = 1 if op == "min" else -1
        excess = _times(sign, equal(a, self.sum_of(b)))
        if (most := self.bounds(excess)[1]) >= 0:
            branch, loop = self._looped(branch, most + 1)
            found.append(branch.given(equal(b), _plus(excess, -1, loop)))
        return found

    def _split(self, branch: _Branch, left: Sum, right: Sum) -> _Branch:
        """Tries each value of one term that leaves the others something in their range."""
        graph, (least, most) = self.graph, self.bounds(left)
        start = self.step_of(_plus(right, -least, {self.one: 1}))
        branch = branch.given(guards=graph.is_inside(start, graph.integer(most - least + 1)))
        step = min(left, key=lambda each: self._candidates(left, each))
        branch, loop = self._looped(branch, self._candidates(left, step))
        if left[step] < 0:
            left, right = _times(-1, left), _times(-1, right)
        rest, factor = _plus(left, -left[step], {step: 1}), left[step]
        low = _times(self.bounds(rest)[0], {self.one: 1})
        above = self.step_of(_plus(right, -1, low))
        quotient, remainder = (
            self.sum_of(graph.add("i", op, above, graph.integer(factor)))
            for op in ("floordiv", "mod")
        )
        taken = _plus(_plus(low, 1, remainder), factor, loop)
        return branch.given(_plus({step: 1}, -1, _plus(quotient, -1, loop)), _plus(rest, -1, taken))

    def _divided(self, branch: _Branch, step: int, value: Sum) -> list[_Branch]:
        graph, divisor = self.graph, self._divisor(step)
        _, op, _, (top, bottom) = graph.nodes[step]
        low, high = (end // divisor for end in graph.bounds(top))
        if partner := self._partner(branch, step):
            rest = tuple(each for each in branch.equations if each is not partner)
            others = [(replace(branch, equations=rest), self._sides(branch, partner)[1])]
        elif op == "floordiv":
            others = [self._looped(branch, divisor)]
        elif high - low < _MOST_WRAPS:
            others = [(branch, _times(each, {self.one: 1})) for each in range(low, high + 1)]
        else:
            branch, loop = self._looped(branch, high - low + 1)
            others = [(branch, _plus(loop, low, {self.one: 1}))]
        found = []
        for own, other in others:
            quotient, remainder = (value, other) if op == "floordiv" else (other, value)
            equation = _plus(self.sum_of(top), -1, _plus(remainder, divisor, quotient))
            found.append(
                own.given(equation, guards=graph.is_inside(self.step_of(remainder), bottom))
            )
        return found
