"""Python's integers as the little-endian 64-bit words that the C API and PyTorch's ops take."""

from typing import Any

BITS = 64


def words_of(numbers: tuple[int, ...], limbs: int) -> tuple[int, ...]:
    """The limbs of each number in turn."""
    return tuple([n >> BITS * place & 2**BITS - 1 for n in numbers for place in range(limbs)])


def numbers_of(words: Any, limbs: int) -> tuple[int, ...]:
    """The inverse of `words_of`. A word may be signed."""
    starts = range(0, len(words), limbs)
    return tuple(sum(int(words[s + i]) % 2**BITS << BITS * i for i in range(limbs)) for s in starts)
