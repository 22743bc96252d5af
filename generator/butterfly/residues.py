"""Exact arithmetic on arrays modulo any odd prime, and the primes and roots for it."""

import itertools
import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

GOLDILOCKS = 2**64 - 2**32 + 1
BABYBEAR = 15 * 2**27 + 1

# These witnesses decide primality for every number below 2^64. A larger composite passes only
# if it was built to.
_WITNESSES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)
_TRIAL_DIVISORS = 2**10
# Pollard's method finds a factor f in about sqrt(f) steps.
_STEPS_FOR_A_WORD, _STEPS_FOR_MORE = 2**20, 2**13
_TABLE_BITS = 10
_LONGEST_DIRECT_SUM = 64


def words_of(values: Any, prime: int) -> Array:
    """The array that holds residues: of Python's integers, past 64 bits."""
    return np.asarray(values, np.uint64 if prime < 2**64 else object)


@dataclass(frozen=True)
class Residues:
    values: Array
    prime: int

    def __add__(self, other: "Residues") -> "Residues":
        return Residues(_subtract(self.values, self.prime - other.values, self.prime), self.prime)

    def __sub__(self, other: "Residues") -> "Residues":
        return Residues(_subtract(self.values, other.values, self.prime), self.prime)

    def __mul__(self, other: "Residues") -> "Residues":
        small, large = sorted((self.values, other.values), key=np.size)
        if not 2**32 < self.prime < 2**64:
            return Residues(small * large % self.prime, self.prime)
        shifted = _montgomery(small, np.array([2**128 % self.prime], np.uint64), self.prime)
        return Residues(_montgomery(shifted, large, self.prime), self.prime)


@dataclass(frozen=True)
class Root:
    """A root of unity. Its power is a root again, or residues for an array of exponents."""

    value: int
    order: int
    prime: int

    def __pow__(self, exponent: int | Array) -> Any:
        if isinstance(exponent, int):
            return Root(pow(self.value, exponent, self.prime), self.order, self.prime)
        exponent = exponent % self.order
        result = Residues(_powers(self.value, self.prime)[exponent % 2**_TABLE_BITS], self.prime)
        for shift in range(_TABLE_BITS, (self.order - 1).bit_length(), _TABLE_BITS):
            table = _powers(pow(self.value, 2**shift, self.prime), self.prime)
            result *= Residues(table[(exponent >> shift) % 2**_TABLE_BITS], self.prime)
        return result


def dft(x: Residues, w: Root) -> Residues:
    """The sums of x[j] w^(j k) along the last axis, at any length."""
    columns = x.values.reshape(-1, x.values.shape[-1]).T
    return Residues(_dft_of_columns(columns, w).T.reshape(x.values.shape), x.prime)


def _dft_of_columns(x: Array, w: Root) -> Array:
    """Splits each sum by j modulo the smallest prime factor of the length."""
    length, width = x.shape
    if length == 1:
        return x
    radix = min(prime_factors(length))
    padded = 1 << (2 * length - 2).bit_length()
    if radix == length > _LONGEST_DIRECT_SUM and (w.prime - 1) % padded == 0:
        return _dft_by_correlation(x, w, padded)
    rest = length // radix
    parts = _dft_of_columns(x.reshape(rest, radix * width), w**radix).reshape(rest, radix, width)
    k = np.arange(length).reshape(radix, rest, 1)
    total = Residues(parts[:, 0], w.prime)
    for j in range(1, radix):
        total += Residues(parts[:, j], w.prime) * w ** (j * k)
    return total.values.reshape(length, width)


def _dft_by_correlation(x: Array, w: Root, padded: int) -> Array:
    """Uses j k = T(j + k) - T(j) - T(k), where T(i) is i (i - 1) / 2."""
    length, prime, root = len(x), w.prime, least_root(padded, w.prime)
    triangular = np.arange(padded) * np.arange(-1, padded - 1) // 2
    weights = w ** -triangular[:length]
    weighted = np.zeros((x.shape[1], padded), x.dtype)
    weighted[:, :length] = (Residues(x.T, prime) * weights).values
    product = dft(Residues(weighted, prime), root**-1) * dft(w**triangular, root)
    sums = Residues(dft(product, root**-1).values[:, :length], prime)
    result: Residues = sums * weights * Residues(words_of([pow(padded, -1, prime)], prime), prime)
    return result.values.T


def _subtract(a: Array, b: Array, prime: int) -> Array:
    difference: Array = a - b + (a < b) * words_of([prime], prime)
    return difference


def _montgomery(a: Array, b: Array, prime: int) -> Array:
    """a b / 2^64 modulo the prime."""
    multiple = a * _word_inverse(prime) * b
    return _subtract(_high_word(a, b), _high_word(multiple, np.uint64(prime)), prime)


@cache
def _word_inverse(prime: int) -> np.uint64:
    return np.uint64(pow(prime, -1, 2**64))


def _high_word(a: Array, b: Array | np.uint64) -> Array:
    mask = 2**32 - 1
    a_low, a_high, b_low, b_high = a & mask, a >> 32, b & mask, b >> 32
    first = a_high * b_low + (a_low * b_low >> 32)
    second = a_low * b_high + (first & mask)
    high: Array = a_high * b_high + (first >> 32) + (second >> 32)
    return high


@cache
def _powers(base: int, prime: int) -> Array:
    bases = itertools.repeat(base, 2**_TABLE_BITS - 1)
    powers = itertools.accumulate(bases, lambda a, b: a * b % prime, initial=1)
    return words_of(list(powers), prime)


@cache
def prime_factors(number: int) -> tuple[int, ...]:
    """In rising order. Past 64 bits, a part that does not split soon is taken for a prime."""
    if number == 1 or is_prime(number):
        return (number,) * (number > 1)
    factor = small_factor(number) or _split(number)
    if not factor:
        return (number,)
    return tuple(sorted({*prime_factors(factor), *prime_factors(number // factor)}))


def small_factor(number: int) -> int:
    """The least factor, if trial division finds one, or 0."""
    return next((d for d in range(2, _TRIAL_DIVISORS) if number % d == 0), 0)


def _split(number: int) -> int:
    """A proper factor by Pollard's rho method, or 0."""
    slow = fast = increment = 1
    for _ in range(_STEPS_FOR_A_WORD if number < 2**64 else _STEPS_FOR_MORE):
        slow = (slow * slow + increment) % number
        fast = ((fast * fast + increment) ** 2 + increment) % number
        if (factor := math.gcd(slow - fast, number)) == number:
            increment += 1
        elif factor > 1:
            return factor
    return 0


@cache
def is_prime(number: int) -> bool:
    if number <= _WITNESSES[-1]:
        return number in _WITNESSES
    if any(number % witness == 0 for witness in _WITNESSES):
        return False  # most numbers end here, and a division costs far less than a power
    twos = ((number - 1) & (1 - number)).bit_length() - 1
    odd = (number - 1) >> twos
    return all(
        pow(witness, odd, number) == 1
        or any(pow(witness, odd << shift, number) == number - 1 for shift in range(twos))
        for witness in _WITNESSES
    )


@cache
def prime_below(limit: int, order: int) -> int | None:
    """The largest prime under the limit that has roots of this order."""
    return next(filter(is_prime, range((limit - 2) // order * order + 1, 2, -order)), None)


@cache
def least_root(order: int, prime: int) -> Root:
    """c^((p - 1) / order) for the smallest c from 2 up that gives exactly this order."""
    candidates = (pow(c, (prime - 1) // order, prime) for c in range(2, prime))
    factors = prime_factors(order)
    value = next(w for w in candidates if all(pow(w, order // f, prime) != 1 for f in factors))
    return Root(value, order, prime)
