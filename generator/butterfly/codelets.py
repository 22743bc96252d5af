"""Straight-line DFTs of small sizes, derived from the transform's definition and simplified.

A value is a variable times a constant that has not been applied yet. Twiddles only change the
constant, and sums absorb it into fused multiply-adds, so few plain products are left.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from mpmath import MPContext

# Every radix up to 32, and the primes whose butterfly still fits a thread's registers.
RADICES = (*range(2, 33), 37, 41, 43, 47, 53, 59, 61)

_MP = MPContext()
_MP.dps = 50


@dataclass(frozen=True)
class Term:
    """`variable` times `factor`, and times i if `imaginary`."""

    variable: str
    factor: float
    imaginary: bool


@dataclass(frozen=True)
class Codelet:
    radix: int
    sums: tuple[tuple[str, tuple[Term, ...]], ...]
    """Each new variable with its terms. The inputs are x[0], x[1], ..."""
    outputs: tuple[Term, ...]
    twiddled: "TwiddledCodelet | None"

    @property
    def constants(self) -> list[float]:
        terms = [term for _, terms in self.sums for term in terms] + list(self.outputs)
        return sorted({abs(term.factor) for term in terms} - {1.0})

    @property
    def instructions(self) -> int:
        """Real additions, products and fused multiply-adds."""
        products = [terms[0] for _, terms in self.sums] + list(self.outputs)
        additions = sum(len(terms) - 1 for _, terms in self.sums)
        return 2 * (additions + sum(abs(term.factor) != 1 for term in products))


@dataclass(frozen=True)
class Join:
    """Replaces x[low] and x[high] by x[low] plus and minus x[high] times a twiddle."""

    low: int
    high: int
    twiddle: str
    turned: bool
    """The twiddle is multiplied by -i."""


@dataclass(frozen=True)
class TwiddledCodelet:
    """A scale times the DFT of x[j] w^j for a power-of-two radix, from w[level] = w^(2^level).

    Each radix-2 stage takes in its share of w, and a join is six fused multiply-adds. Of the
    values, only x[0] is scaled. Others take the scale from s<level> = scale w[level] as they join
    the transform that holds x[0].
    """

    twiddles: Mapping[str, tuple[str, float, float]]
    """Each is a w[level] or an s<level>, times a constant with this real and imaginary part."""
    joins: tuple[Join, ...]
    order: tuple[int, ...]
    """Where each result is left."""

    @property
    def levels(self) -> int:
        return len(self.order).bit_length() - 1

    @property
    def instructions(self) -> int:
        """Without a scale, when the two kinds of twiddle are one."""
        return 6 * len(self.joins) + 4 * sum(name[0] == "s" for name in self.twiddles)


@dataclass(frozen=True)
class _Value:
    """`variable` times `size` times exp(2 pi i `turns`). `size` has 50 digits."""

    variable: str
    size: float = 1
    turns: Fraction = Fraction(0)

    def times(self, size: float = 1, turns: Fraction = Fraction(0)) -> "_Value":
        return _Value(self.variable, self.size * size, (self.turns + turns) % 1)


class _Builder:
    def __init__(self) -> None:
        self.sums: dict[tuple[Term, ...], str] = {}

    def term(self, value: _Value) -> Term:
        value = self._on_an_axis(value)
        quarters = int(4 * value.turns)
        factor = float(value.size) * (-1 if quarters >= 2 else 1)
        return Term(value.variable, factor, quarters % 2 == 1)

    def add(self, *values: _Value) -> _Value:
        """The first value's size stays outside the sum, so that its term needs no product."""
        first, *others = map(self._on_an_axis, values)
        terms = tuple(self.term(v.times(_MP.one / first.size)) for v in (first, *others))
        return _Value(self.sums.setdefault(terms, f"t{len(self.sums)}"), first.size)

    def _on_an_axis(self, value: _Value) -> _Value:
        """Writes a rotation as cos (1 + i tan), with |tan| at most 1."""
        if 4 % value.turns.denominator == 0:
            return value
        axis = Fraction(round(4 * value.turns), 4)
        cosine, sine = _cosine_and_sine(value.turns - axis)
        plain = _Value(value.variable)
        sheared = self.add(plain, plain.times(sine / cosine, Fraction(1, 4)))
        return sheared.times(value.size * cosine, axis)

    def dft(self, x: Sequence[_Value]) -> list[_Value]:
        n = len(x)
        prime = next(p for p in range(2, n + 1) if n % p == 0)
        if prime == n:
            return self._prime_dft(x)
        power = math.gcd(n, prime**n)
        return self._cooley_tukey(x, prime) if power == n else self._good_thomas(x, power)

    def _prime_dft(self, x: Sequence[_Value]) -> list[_Value]:
        n = len(x)
        if n == 2:
            return [self.add(x[0], x[1]), self.add(x[0], x[1].times(-1))]
        # Inputs j and n - j meet the same cosine and opposite sines.
        half = range(1, n // 2 + 1)
        sums = {j: self.add(x[j], x[n - j]) for j in half}
        differences = {j: self.add(x[j], x[n - j].times(-1)) for j in half}
        y = {0: self.add(x[0], *sums.values())}
        for k in half:
            angles = {j: _cosine_and_sine(Fraction(j * k, n)) for j in half}
            even = self.add(x[0], *(sums[j].times(angles[j][0]) for j in half))
            sines = [differences[j].times(angles[j][1]) for j in half]
            sines.sort(key=lambda value: -abs(value.size))
            odd = self.add(*sines) if n > 3 else sines[0]
            y[k] = self.add(even, odd.times(turns=Fraction(3, 4)))
            y[n - k] = self.add(even, odd.times(turns=Fraction(1, 4)))
        return [y[k] for k in range(n)]

    def _cooley_tukey(self, x: Sequence[_Value], radix: int) -> list[_Value]:
        n = len(x)
        parts = [self.dft(x[j::radix]) for j in range(radix)]
        columns = [
            self.dft([part[k].times(turns=Fraction(-j * k, n)) for j, part in enumerate(parts)])
            for k in range(n // radix)
        ]
        return [column[k] for k in range(radix) for column in columns]

    def _good_thomas(self, x: Sequence[_Value], a: int) -> list[_Value]:
        """Coprime factors need no twiddles."""
        n, b = len(x), len(x) // a
        rows = [self.dft([x[(i * b + j * a) % n] for j in range(b)]) for i in range(a)]
        columns = [self.dft([row[k] for row in rows]) for k in range(b)]
        return [columns[k % b][k % a] for k in range(n)]


@cache
def _cosine_and_sine(turns: Fraction) -> tuple[float, float]:
    half_turns = _MP.mpf(2 * turns.numerator) / turns.denominator
    return _MP.cospi(half_turns), _MP.sinpi(half_turns)


@cache
def derive(radix: int) -> Codelet:
    builder = _Builder()
    results = builder.dft([_Value(f"x[{j}]") for j in range(radix)])
    outputs = tuple(map(builder.term, results))
    sums = tuple((name, terms) for terms, name in builder.sums.items())
    return Codelet(radix, sums, outputs, _derive_twiddled(radix))


def _derive_twiddled(radix: int) -> TwiddledCodelet | None:
    """Nothing for a radix that is no power of two: it gains too little."""
    if radix.bit_count() != 1:
        return None
    twiddles: dict[str, tuple[str, float, float]] = {}
    joins: list[Join] = []

    def dft(places: Sequence[int], level: int) -> list[int]:
        n = len(places)
        if n == 1:
            return list(places)
        evens, odds = dft(places[::2], level + 1), dft(places[1::2], level + 1)
        stem = f"w{level}" if places[0] else f"s{level}"
        base = f"w[{level}]" if places[0] else stem
        for k, (low, high) in enumerate(zip(evens, odds, strict=True)):
            turned, step = divmod(k, max(1, n // 4))
            name = f"{stem}_{step}" if step else base
            if step:
                cosine, sine = _cosine_and_sine(Fraction(-step, n))
                twiddles[name] = base, float(cosine), float(sine)
            joins.append(Join(low, high, name, bool(turned)))
        return evens + odds

    order = dft(range(radix), 0)
    return TwiddledCodelet(twiddles, tuple(joins), tuple(order))
