"""Finds the geometric factor of a formula: the r in `rest * r ** j`.

An NTT takes such a factor into its twiddles, where it costs no product. An op's `load` and a
pipeline's ends hold their formulas in different ways, so this sees both through `Terms`.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from functools import cache
from typing import Generic, NamedTuple, Protocol, TypeVar

Term = TypeVar("Term", bound=Hashable)


class Terms(Protocol[Term]):
    one: Term

    def operation(self, term: Term) -> tuple[str, tuple[Term, ...]]:
        """Its operator, such as `mul` or `pow`, and its arguments."""

    def joined(self, op: str, *arguments: Term) -> Term: ...

    def inverse(self, term: Term) -> Term: ...

    def literal(self, term: Term) -> int | None: ...

    def is_constant(self, term: Term) -> bool:
        """Whether it is known when a plan is made."""

    def depends(self, term: Term, index: Term) -> bool: ...


class Split(NamedTuple, Generic[Term]):
    ratio: Mapping[Term, int]
    """A product of constants, as the exponent of each. It is empty for 1."""
    rest: Term


class Splitter(Generic[Term]):
    """`split(term)` gives a ratio and a rest, such that term = rest * ratio ** index."""

    def __init__(self, terms: Terms[Term], index: Term) -> None:
        self._terms, self._index = terms, index
        self.split, self._power = cache(self._split), cache(self._split_power)
        self._exponents = cache(self._exponents_of)

    def _split(self, term: Term) -> Split[Term]:
        terms = self._terms
        op, arguments = terms.operation(term)
        found = Split({}, term)
        if op == "mul":
            found = self._product(*map(self.split, arguments))
        elif op == "pow" and terms.is_constant(arguments[0]):
            found = self._power(*arguments)
        elif op == "pow" and (count := terms.literal(arguments[1])):
            ratio, rest = self.split(arguments[0])
            power = rest if rest == terms.one else terms.joined(op, rest, arguments[1])
            found = Split(raised(ratio, count), power)
        elif op in ("add", "sub", "select"):
            *test, a, b = arguments
            ratios = [self.split(side).ratio for side in (a, b) if terms.literal(side) != 0]
            if ratios and ratios[0] and ratios[0] == ratios[-1]:
                rests = (self.split(side).rest for side in (a, b))
                found = Split(ratios[0], terms.joined(op, *test, *rests))
        return found if found.ratio else Split({}, term)

    def _split_power(self, base: Term, exponent: Term) -> Split[Term]:
        terms = self._terms
        if exponent == self._index:
            return Split(self._exponents(base), terms.one)
        op, arguments = terms.operation(exponent)
        if terms.depends(exponent, self._index):
            if op == "neg":
                return self._power(terms.inverse(base), *arguments)
            if op in ("add", "sub"):
                bases = (base, base if op == "add" else terms.inverse(base))
                return self._product(*map(self._power, bases, arguments))
            for steady, other in (arguments, arguments[::-1]) if op == "mul" else ():
                if terms.is_constant(steady):
                    return self._power(terms.joined("pow", base, steady), other)
        return Split({}, terms.joined("pow", base, exponent))

    def _exponents_of(self, constant: Term) -> Mapping[Term, int]:
        op, arguments = self._terms.operation(constant)
        if op == "mul":
            return _times(*map(self._exponents, arguments))
        if op == "pow" and (count := self._terms.literal(arguments[1])):
            return raised(self._exponents(arguments[0]), count)
        return {} if self._terms.literal(constant) == 1 else {constant: 1}

    def _product(self, a: Split[Term], b: Split[Term]) -> Split[Term]:
        one, ratio = self._terms.one, _times(a.ratio, b.ratio)
        if one in (a.rest, b.rest):
            return Split(ratio, b.rest if a.rest == one else a.rest)
        return Split(ratio, self._terms.joined("mul", a.rest, b.rest))


def raised(ratio: Mapping[Term, int], count: int) -> Mapping[Term, int]:
    return {constant: exponent * count for constant, exponent in ratio.items()}


def _times(a: Mapping[Term, int], b: Mapping[Term, int]) -> Mapping[Term, int]:
    total = Counter(a)
    total.update(b)
    return {constant: exponent for constant, exponent in total.items() if exponent}
