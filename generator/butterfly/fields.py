"""Prime fields with a name: the prime, and the roots of unity that its users expect."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from opwright.generator.butterfly.arithmetics import (
    LIMB_BITS,
    MOST_LIMBS,
    arithmetic_for,
    checked_arithmetics,
)
from opwright.generator.butterfly.residues import is_prime, prime_factors, small_factor
from opwright.generator.catalog import Catalog
from opwright.generator.model import Spec
from opwright.generator.part import File, Part
from opwright.generator.problems import Problem
from opwright.generator.templating import render

_NUMBER = re.compile(r"0x[0-9a-f]{1,200}|[1-9][0-9]{0,200}", re.IGNORECASE)


class PrimeField(Spec):
    """A field for NTTs. Python names it with `field=`, and C with cubutterflySetField."""

    section = "field"

    summary: Annotated[str, Field(min_length=1)]
    """One sentence, for the reference docs."""
    prime: int | str
    """An odd prime of up to 384 bits. Like the next two, it goes in quotes from 2^63 up, as decimal
    digits or as `0x` and hexadecimal ones."""
    generator: int | str
    """A generator g of the multiplicative group. It is the default shift of a low-degree extension,
    and the root of order N is g^((p - 1) / N)."""
    root: int | str | None = None
    """A root of unity whose order is a power of two. Roots whose orders divide that one are then
    its powers, and not the generator's."""
    order: Literal["natural", "bit_reversed"] = "natural"
    """The default order of a spectrum."""
    incomplete: bool = False
    """Whether a negacyclic transform that lacks only its last root stops one stage short, and
    leaves polynomials of two coefficients."""

    @property
    def modulus(self) -> int:
        return _value(self.prime)

    @property
    def shift(self) -> int:
        return _value(self.generator)

    @property
    def limbs(self) -> int:
        return -(-self.modulus.bit_length() // LIMB_BITS)

    @property
    def word_bits(self) -> int:
        return 32 if self.modulus < 2**32 else self.limbs * LIMB_BITS

    @property
    def two_adicity(self) -> int:
        return ((self.modulus - 1) & (1 - self.modulus)).bit_length() - 1

    @property
    def root_base(self) -> int:
        """The least power b of the generator for which every root is b^((p - 1) / N)."""
        prime = self.modulus
        if self.root is None:
            return self.shift
        root = _value(self.root)
        order = _binary_order(root, prime)
        own, exponent = pow(self.shift, (prime - 1) // order, prime), 0
        for bit in (1 << place for place in range(order.bit_length() - 1)):
            if pow(root * pow(own, -exponent, prime), order // (2 * bit), prime) != 1:
                exponent += bit
        exponents = itertools.count(exponent, order)
        return pow(self.shift, next(e for e in exponents if math.gcd(e, prime - 1) == 1), prime)

    def check(self) -> Iterator[Problem]:
        if fault := next(self._faults(), None):
            yield self.problem(fault[0], reason=fault[1], way_out=fault[2])

    def _faults(self) -> Iterator[tuple[str, str, str]]:
        """Each test relies on those before it, so only the first fault is taken."""
        for key in ("prime", "generator", "root"):
            given = getattr(self, key)
            if isinstance(given, str) and not _NUMBER.fullmatch(_digits(given)):
                yield key, f"{given!r:.80} is no number", 'write digits, such as "97" or "0x61"'
        prime, most = self.modulus, MOST_LIMBS * LIMB_BITS
        if prime.bit_length() > most:
            yield "prime", f"it has {prime.bit_length()} bits", f"use a prime of up to {most} bits"
        if prime < 3 or not is_prime(prime):
            factor = small_factor(prime) or prime
            since = f": {factor} divides it" if factor < prime else ""
            yield "prime", f"{prime} is not an odd prime{since}", "check its digits"
        if missed := _missed_factor(self.shift, prime):
            least = next(g for g in itertools.count(2) if not _missed_factor(g, prime))
            reason = f"{self.shift} does not generate the group modulo {prime}: "
            if 0 < self.shift < prime:
                reason += f"its power (p - 1) / {missed} is 1"
            else:
                reason += "it is not between 0 and the prime"
            yield "generator", reason, f"the least generator is {least}"
        if self.root is not None and not _binary_order(root := _value(self.root), prime):
            reason = f"the order of {root} modulo {prime} is no power of two"
            example = pow(self.shift, (prime - 1) >> self.two_adicity, prime)
            yield "root", reason, f"{example} has the order 2^{self.two_adicity}"
        for fast_doubles in (False, True):
            chosen = arithmetic_for(prime, self.word_bits, fast_doubles)
            if not chosen.is_exact(prime):
                reason = f"`{chosen.name}` would hold {chosen.peak(prime)}"
                yield "prime", reason, f"it is exact only below 2^{chosen.exact_bits}"


def _digits(text: str) -> str:
    return "".join(text.replace("_", "").split())


def _value(number: int | str) -> int:
    return int(_digits(number), 0) if isinstance(number, str) else number


def _binary_order(root: int, prime: int) -> int:
    """0 unless the order is a power of two."""
    orders = (1 << bits for bits in range(prime.bit_length()))
    return next((order for order in orders if pow(root, order, prime) == 1), 0)


def _missed_factor(generator: int, prime: int) -> int:
    """A factor of p - 1 that shows a number to be no generator, or 0."""
    if not 0 < generator < prime:
        return 1
    factors = prime_factors(prime - 1)
    return next((f for f in factors if pow(generator, (prime - 1) // f, prime) == 1), 0)


def _spell_words(value: int, count: int, bits: int = LIMB_BITS) -> str:
    return ", ".join(hex(value >> bits * place & 2**bits - 1) for place in range(count))


def _render(catalog: Catalog) -> Iterator[File]:
    fields, arithmetics = catalog.of(PrimeField), checked_arithmetics()
    context = {"fields": fields, "words": _spell_words, "arithmetic_for": arithmetic_for}
    for path in ("cubutterfly/field_table.h", "python/cubutterfly_fields.py", "docs/fields.md"):
        yield path, render(path, ["specs/fields"], **context)
    path = "cubutterfly/arithmetic_table.h"
    yield path, render(path, [], arithmetics=arithmetics)
    for field in (field for field in fields if field.limbs > 1):
        prime = field.modulus
        constants = {"radix": 2**field.word_bits % prime, "inverse": -pow(prime, -1, 2**32) % 2**32}
        text = render("cuda/field.cuh", [field], field=field, words=_spell_words, **constants)
        yield f"cuda/field_{field.name}.cuh", text


PART = Part((PrimeField,), _render)
