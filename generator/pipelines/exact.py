"""The numbers of a modular pipeline's reference: residues that NumPy holds as Python's objects."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from opwright.generator.butterfly import residues


def _operator(function: Callable[[int, int, int], int]) -> Callable[["Residue", Any], Any]:
    """`function` takes the two integers and the prime."""

    def method(self: "Residue", other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        return Residue(function(self.value, integer_of(other), self.prime) % self.prime, self.prime)

    return method


def power(base: int, exponent: int, prime: int) -> int:
    """A negative power of 0 is 0, as in the kernels."""
    return 0 if exponent < 0 and base % prime == 0 else pow(base, exponent, prime)


@dataclass(frozen=True, slots=True, eq=False)
class Residue:
    value: int
    prime: int

    __add__ = __radd__ = _operator(lambda a, b, _: a + b)
    __mul__ = __rmul__ = _operator(lambda a, b, _: a * b)
    __sub__ = _operator(lambda a, b, _: a - b)
    __rsub__ = _operator(lambda a, b, _: b - a)
    __truediv__ = _operator(lambda a, b, prime: a * power(b, -1, prime))
    __rtruediv__ = _operator(lambda a, b, prime: b * power(a, -1, prime))
    __pow__ = _operator(power)

    def __neg__(self) -> "Residue":
        return Residue(-self.value % self.prime, self.prime)

    def __eq__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        return self.value == integer_of(other) % self.prime

    def __bool__(self) -> bool:
        return self.value != 0


def integer_of(number: Any) -> int:
    return number.value if isinstance(number, Residue) else operator.index(number)


def residues_of(values: Any, prime: int) -> Any:
    """Of integers, in an array or alone."""
    return np.frompyfunc(lambda each: Residue(integer_of(each) % prime, prime), 1, 1)(values)


def words_of(values: Any, prime: int) -> Any:
    return residues.words_of(np.frompyfunc(integer_of, 1, 1)(residues_of(values, prime)), prime)


def dft(x: Any, w: Residue) -> Any:
    """The sums of x[j] w^(j k) along the last axis."""
    length = np.shape(x)[-1]
    if w**length != 1:
        raise ValueError(f"`dft` of {length} points needs a root whose power {length} is 1")
    given = residues.Residues(words_of(x, w.prime), w.prime)
    return residues_of(residues.dft(given, residues.Root(w.value, length, w.prime)).values, w.prime)
