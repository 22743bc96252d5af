"""Multiplies two million-digit integers by an NTT, and checks the product against Python's."""

import argparse
import random

import numpy as np

import cubutterfly

GOLDILOCKS = 2**64 - 2**32 + 1  # a sum of 2^32 products of 16-bit limbs stays below it


def limbs(number):
    count = number.bit_length() // 16 + 1
    return np.frombuffer(number.to_bytes(2 * count, "little"), "<u2").astype(np.uint64)


def multiply(a, b):
    a_limbs, b_limbs = limbs(a), limbs(b)
    n = 1 << (len(a_limbs) + len(b_limbs) - 1).bit_length()
    sums = cubutterfly.ntt_convolve(a_limbs, b_limbs, n, modulus=GOLDILOCKS)
    # Each 16-bit column of the sums is a number, and adding the four does the carries.
    columns = sums.astype("<u8").view("<u2").reshape(n, 4).T
    return sum(int.from_bytes(c.tobytes(), "little") << 16 * i for i, c in enumerate(columns))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--digits", type=int, default=1_000_000)
digits = parser.parse_args().digits

generator = random.Random(0)
a, b = (generator.randrange(10 ** (digits - 1), 10**digits) for _ in range(2))
product = multiply(a, b)
print(f"the product of two {digits}-digit numbers ends in ...{product % 10**20:020}")
if product != a * b:
    raise SystemExit("it differs from Python's")
print("it equals Python's")
