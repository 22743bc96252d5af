"""What is derived from a field's spec, and what is refused."""

from dataclasses import replace

import pytest

from opwright.generator.butterfly import arithmetics
from opwright.generator.butterfly.fields import PrimeField
from opwright.generator.butterfly.residues import BABYBEAR, GOLDILOCKS

BN254 = 0x30644E72E131A029B85045B68181585D2833E84879B9709143E1F593F0000001


def spec(prime, generator, *lines):
    keys = (f"prime = {prime}", f"generator = {generator}", *lines)
    return "\n".join(["version = 1", "[field.mine]", 'summary = "Mine."', *keys])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (spec(2**32 + 1, 3), "4 field.mine.prime: 4294967297 is not an odd prime: 641 divides it"),
        (spec(2, 1), "2 is not an odd prime"),
        (spec(f'"{2**521 - 1}"', 3), "it has 521 bits; use a prime of up to 384 bits"),
        (spec('"2^64 - 59"', 2), "'2^64 - 59' is no number"),
        (
            spec(BABYBEAR, 11),
            "11 does not generate the group modulo 2013265921: its power (p - 1) / 3 is 1; "
            "the least generator is 31",
        ),
        (
            spec(f'"{BN254:#X}"', f'"{5**29}"'),
            "its power (p - 1) / 29 is 1; the least generator is 5",
        ),
        (spec(97, 102), "it is not between 0 and the prime"),
        (
            spec(97, 5, "root = 35"),
            "the order of 35 modulo 97 is no power of two; 28 has the order 2^5",
        ),
    ],
)
def test_a_wrong_number_is_named(problems_of, text, problem):
    (found,) = problems_of(text)
    assert problem in found


def test_a_given_root_is_a_power_of_every_larger_one(load_text):
    fields = {f.name: f for f in load_text(spec(BABYBEAR, 31, "root = 137")).of(PrimeField)}
    for name, order, root in (("mine", 2**27, 137), ("ml_dsa", 512, 1753), ("ml_kem", 256, 17)):
        prime, base = fields[name].modulus, fields[name].root_base
        assert pow(base, (prime - 1) // order, prime) == root
    assert pow(fields["ml_dsa"].root_base, 8380416 // 2, 8380417) == 8380416


@pytest.mark.parametrize(
    ("prime", "bits", "fast_doubles", "name"),
    [
        (BABYBEAR, 32, True, "one_spare_bit"),
        (2**50 - 27, 64, True, "doubles"),
        (2**50 - 27, 64, False, "four_spare_bits"),
        (2**50 + 55, 64, True, "four_spare_bits"),
        (2**61 - 1, 64, True, "two_spare_bits"),
        (GOLDILOCKS, 64, True, "goldilocks"),
        (2**64 - 59, 64, True, "montgomery"),
    ],
)
def test_the_arithmetic_follows_from_the_prime_and_the_card(prime, bits, fast_doubles, name):
    assert arithmetics.arithmetic_for(prime, bits, fast_doubles).name == name


@pytest.mark.parametrize("name", ["doubles", "two_spare_bits", "one_spare_bit"])
def test_one_more_bit_breaks_a_bound(monkeypatch, name):
    widened = [
        replace(each, prime_bits=each.prime_bits + (each.name == name))
        for each in arithmetics.ARITHMETICS
    ]
    monkeypatch.setattr(arithmetics, "ARITHMETICS", widened)
    with pytest.raises(ValueError, match=f"`{name}` is not exact"):
        arithmetics.checked_arithmetics()
