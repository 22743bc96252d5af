"""The ways in which the kernels compute with residues, and the bound that keeps each one exact.

The planner takes the first that suits the prime, the word and the card, so the fastest come first.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from opwright.generator.butterfly.residues import GOLDILOCKS

LIMB_BITS, MOST_LIMBS = 64, 6
_MOST_STAGES = 5  # of one round, since a thread holds at most 32 values


@dataclass(frozen=True)
class Arithmetic:
    name: str
    word_bits: int
    prime_bits: int
    peak: Callable[[int], int]
    """The largest magnitude that it holds, for a prime."""
    exact_bits: int
    """It is exact while that stays below 2^exact_bits."""
    only_prime: int = 0
    needs_fast_doubles: bool = False

    def takes(self, prime: int) -> bool:
        return prime.bit_length() <= self.prime_bits and self.only_prime in (0, prime)

    def is_exact(self, prime: int) -> bool:
        return self.peak(prime).bit_length() <= self.exact_bits


def _peak_in_doubles(prime: int) -> int:
    """At worst, two stages of plain sums start a transform. Each later one adds a reduced product.

    That product's quotient is off by a half for its rounding, and by 2^-55 of the value for the
    stored w / p.
    """
    peak = Fraction(4 * prime)
    for _ in range(2, _MOST_STAGES):
        peak += prime * (Fraction(1, 2) + peak / 2**55)
    return math.ceil(peak)


def _peak_of_split_products(prime: int) -> int:
    """Follows the bounds, in multiples of p, through the stages of split_residues.cuh.

    A product adds 3, and a twiddle of 1 doubles. A stage that reduces takes 8 off what reaches 8.
    """

    def reduced(bound: int) -> int:
        return max(bound - 8, min(bound, 8))

    peaks = []
    for plain_stages in range(_MOST_STAGES + 1):  # of the first round, which reduces in its fifth
        bound = 1
        for stage in range(_MOST_STAGES):
            bound = reduced(bound) if stage == 4 else bound
            peaks.append(bound := 2 * bound if stage < plain_stages else bound + 3)
    bound = max(peaks)
    for stage in range(_MOST_STAGES):
        peaks.append(bound := (bound if stage % 2 else reduced(bound)) + 3)
    return max(peaks) * prime - 1


def _in_words(bits: int) -> tuple[Arithmetic, ...]:
    return (
        Arithmetic("two_spare_bits", bits, bits - 2, lambda prime: 4 * prime - 1, bits),
        Arithmetic("one_spare_bit", bits, bits - 1, lambda prime: 2 * prime - 1, bits),
        Arithmetic("montgomery", bits, bits, lambda prime: prime - 1, bits),
    )


ARITHMETICS = (
    *_in_words(32),
    Arithmetic("doubles", 64, 50, _peak_in_doubles, 53, needs_fast_doubles=True),
    Arithmetic("goldilocks", 64, 64, lambda prime: prime - 1, 64, only_prime=GOLDILOCKS),
    Arithmetic("four_spare_bits", 64, 60, _peak_of_split_products, 64),
    *_in_words(64),
    # Sums and products keep their carry as one more bit.
    *(
        Arithmetic("limbs", bits, bits, lambda prime: 2 * prime - 1, bits + 1)
        for bits in range(2 * LIMB_BITS, MOST_LIMBS * LIMB_BITS + 1, LIMB_BITS)
    ),
)


def checked_arithmetics() -> tuple[Arithmetic, ...]:
    """A bare modulus is known only at run time, so each bound must hold up to the largest."""
    for each in ARITHMETICS:
        if not each.is_exact(2**each.prime_bits - 1):
            raise ValueError(f"`{each.name}` is not exact for all primes of {each.prime_bits} bits")
    return ARITHMETICS


def arithmetic_for(prime: int, word_bits: int, fast_doubles: bool) -> Arithmetic:
    return next(
        each
        for each in ARITHMETICS
        if each.word_bits == word_bits
        and each.takes(prime)
        and (fast_doubles or not each.needs_fast_doubles)
    )
