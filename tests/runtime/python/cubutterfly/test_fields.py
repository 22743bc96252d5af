"""Named fields, against published answers and against SymPy, FLINT and kyber-py."""

import hashlib
import operator
import random

import flint
import numpy as np
import pytest
import sympy
import torch
from kyber_py.polynomials.polynomials import PolynomialRing

import cubutterfly as cb
from opwright.generated.python.cubutterfly_fields import FIELDS

# The root of the largest order 2^s, as Plonky3 and arkworks have it.
TWO_ADIC_ROOTS = {
    "babybear": (27, 0x1A427A41),
    "koalabear": (24, 0x6AC49F88),
    "goldilocks": (32, 0x185629DCDA58878C),
    "bn254": (28, 0x2A3C09F0A58A7E8500E0A7EB8EF62ABC402D111E41112ED49BD61B6E725B19F0),
    "bls12_381": (32, 0x16A2A19EDFE81F20D09B681922C813B4B63683508C2280B93829971F439F0D2B),
    "bls12_377": (47, 0x11D4B7F60CB92CC160C69477D1A8A12F9B506EE363E3F04A476EF4A4EC2A895E),
}
RNS = [1125899904679937, 1125899903827969, 1125899903500289]


def draw(prime, *shape):
    generator = random.Random(prime + sum(shape))
    values = [generator.randrange(prime) for _ in range(np.prod(shape, dtype=int))]
    return np.array(values, object).reshape(shape)


def ints(array, field):
    return np.array(cb.from_limbs(array, field), object)


def root_of(field, order):
    bits, root = TWO_ADIC_ROOTS[field]
    return pow(root, 2**bits // order, FIELDS[field].prime)


def polynomial(coefficients, prime):
    return flint.fmpz_mod_poly_ctx(prime)(list(map(int, coefficients)))


def values_on(coefficients, prime, shift, root, count):
    points = [shift * pow(root, k, prime) for k in range(count)]
    return list(map(int, polynomial(coefficients, prime).multipoint_evaluate(points)))


def wrapped_product(a, b, prime, sign):
    wrap = polynomial([sign, *[0] * (len(a) - 1), 1], prime)
    product = polynomial(a, prime) * polynomial(b, prime) % wrap
    return [int(product[j]) for j in range(len(a))]


def reversal(n):
    return [int(f"{k:0{n.bit_length() - 1}b}"[::-1], 2) for k in range(n)]


@pytest.mark.parametrize(
    ("field", "dtype", "transform", "extension"),
    [
        ("babybear", "<u4", "32fc99f1f7428841", "7f414f8d1f6d7710"),
        ("goldilocks", "<u8", "fd1038f91fba1a68", "c37ad06b584938f0"),
        ("bn254", "<u8", "d5618f78996bc49f", "2d38428844e18cd4"),
    ],
)
def test_known_answers(path, field, dtype, transform, extension):
    x = cb.to_limbs(range(8), field).astype(dtype)
    results = cb.ntt(x, field=field), cb.lde(x, 1, field=field)
    assert [hashlib.sha256(y).hexdigest()[:16] for y in results] == [transform, extension]


@pytest.mark.parametrize("field", TWO_ADIC_ROOTS)
def test_a_field_has_the_roots_of_its_ecosystem(path, field):
    prime = FIELDS[field].prime
    x = draw(prime, 16)
    y = cb.from_limbs(cb.ntt(cb.to_limbs(x, field), field=field), field)
    assert y == sympy.ntt(list(x), prime) == values_on(x, prime, 1, root_of(field, 16), 16)


def test_a_bare_modulus_keeps_its_root_and_a_root_overrides_a_field(path):
    prime, impulse = FIELDS["babybear"].prime, np.eye(8, dtype=np.uint32)[1]
    assert cb.ntt(impulse, modulus=prime)[1] == pow(11, (prime - 1) // 8, prime)
    assert cb.ntt(impulse, field="babybear")[1] == 1592366214
    root = pow(137, 2**24, prime)  # RISC Zero's
    assert cb.ntt(impulse, field="babybear", root=root)[1] == root


@pytest.mark.without_gpu
@pytest.mark.parametrize(("field", "base", "n"), [("ml_dsa", 6823640, 2048), ("ml_kem", 192, 13)])
def test_a_length_that_the_root_of_a_spec_cannot_serve_has_the_documented_root(field, base, n):
    prime, impulse = FIELDS[field].prime, np.eye(1, n, 1, np.uint32)[0]
    assert cb.ntt(impulse, field=field, order="natural")[1] == pow(base, (prime - 1) // n, prime)


@pytest.mark.parametrize("field", ["koalabear", "bls12_381"])
def test_a_shift_moves_a_transform_to_its_coset(path, field):
    prime = FIELDS[field].prime
    x, shift, root = draw(prime, 8), prime // 3, pow(root_of(field, 8), 3, prime)
    options = {"field": field, "shift": shift, "root": root, "order": "bit_reversed"}
    y = cb.ntt(cb.to_limbs(x, field), **options)
    assert list(ints(y, field)[reversal(8)]) == values_on(x, prime, shift, root, 8)
    assert (ints(cb.intt(y, **options), field) == x).all()


@pytest.mark.parametrize(
    ("field", "axis", "order", "added_bits"),
    [
        ("babybear", 0, "bit_reversed", 2),
        ("bn254", 0, "natural", 1),
        ("goldilocks", 1, "natural", 0),
    ],
)
def test_an_extension_of_rows_or_columns(path, field, axis, order, added_bits):
    prime, size = FIELDS[field].prime, 16 << added_bits
    coefficients = draw(prime, 3, 16)
    x, expected = (
        np.array([values_on(c, prime, shift, root_of(field, n), n) for c in coefficients], object)
        for shift, n in ((1, 16), (FIELDS[field].generator, size))
    )
    given = cb.to_limbs(np.moveaxis(x, 1, axis), field)
    y = np.moveaxis(ints(cb.lde(given, added_bits, None, axis, order, field), field), axis, 1)
    assert (y == (expected if order == "natural" else expected[:, reversal(size)])).all()


def test_an_extension_has_a_shift_for_each_modulus(path):
    x = np.array([[5, 5, 5, 5], [1, 13, 16, 4]], np.uint32)  # 5, and X modulo 17
    y = cb.lde(x, 1, [2, 3], modulus=[97, 17], root=[33, 9])
    assert y.tolist() == [[5] * 8, [3 * 9**k % 17 for k in range(8)]]


def test_wide_elements_in_any_view_and_of_any_size(path):
    field, prime = "bn254", FIELDS["bn254"].prime
    words = np.random.default_rng(0).integers(2**64, size=2 * 8 * 8 + 1, dtype=np.uint64)
    x = words[1:].reshape(2, 8, 8)  # aligned to a limb alone, and mostly past the prime
    for view in (x[..., 4:], x[..., ::2]):
        expected = [sympy.ntt(row, prime) for row in cb.from_limbs(view, field)]
        assert cb.from_limbs(cb.ntt(view, field=field), field) == expected
    packed = words[1:65].reshape(2, 8, 4)
    expected = cb.ntt(packed, field=field)
    assert (cb.ntt(packed, field=field, out=packed) == expected).all()


def test_montgomery_form_stays(path):
    field, prime = "bn254", FIELDS["bn254"].prime
    x = draw(prime, 8)
    plain, scaled = (cb.lde(cb.to_limbs(y, field), 1, field=field) for y in (x, x << 256))
    assert (ints(scaled, field) == (ints(plain, field) << 256) % prime).all()


@pytest.mark.parametrize("field", ["babybear", "goldilocks", "bls12_381"])
@pytest.mark.parametrize(
    ("function", "operation"),
    [
        (cb.modular_multiply, operator.mul),
        (cb.modular_add, operator.add),
        (cb.modular_subtract, operator.sub),
    ],
)
def test_elementwise_arithmetic_broadcasts(path, field, function, operation):
    prime = FIELDS[field].prime
    a, b = draw(prime, 3, 1), draw(prime, 5)
    a[:2, 0], b[:2] = (prime - 1, 0), (prime - 1, 0)
    result = function(cb.to_limbs(a, field), cb.to_limbs(b, field), field=field)
    assert (ints(result, field) == operation(a, b) % prime).all()


@pytest.mark.parametrize("field", ["babybear", "goldilocks", "bn254"])
def test_an_elementwise_operand_can_be_a_python_integer(path, mutable_library, field):
    prime = FIELDS[field].prime
    x = draw(prime, 3)
    given = mutable_library.array(cb.to_limbs(x, field))
    for number in (-1, -1, -1, 3**200):  # a repeated call may be replayed
        product = cb.modular_multiply(given, number, field=field)
        assert (ints(mutable_library.numpy(product), field) == x * number % prime).all()
    difference = cb.modular_subtract(5, given, field=field)
    assert (ints(mutable_library.numpy(difference), field) == (5 - x) % prime).all()


def test_a_python_integer_has_a_residue_for_each_modulus(library):
    x, primes = np.arange(12, dtype=np.int32).reshape(2, 3, 2), [2013265921, 97]
    result = cb.modular_add(-(2**70), library.array(x), modulus=primes, modulus_axis=0)
    expected = (x.astype(object) - 2**70) % np.array(primes, object)[:, None, None]
    assert library.numpy(result).tolist() == expected.tolist()


def test_elementwise_arithmetic_takes_signed_integers_and_several_moduli(path):
    a, b = np.random.default_rng(0).integers(-(2**62), 2**62, (2, 3, 2, 5))
    expected = a.astype(object) * b[0, 0] % np.array(RNS, object)[:, None, None]
    assert cb.modular_multiply(a, b[0, 0], a, modulus=RNS, modulus_axis=0) is a
    assert (a == expected).all()
    assert cb.modular_subtract([1, 2], 2**70, modulus=97).tolist() == [
        (n - 2**70) % 97 for n in (1, 2)
    ]


@pytest.mark.parametrize(("one", "other"), [("i4", "i4"), ("i8", "i8"), ("i1", "u8"), ("u4", "i2")])
def test_elementwise_operands_mean_their_values_in_any_types(path, one, other):
    primes = [2013265921, 97]
    a, b = (np.array([np.iinfo(t).min, np.iinfo(t).max, 3], t) for t in (one, other))
    expected = (a.astype(object) - b[::-1].astype(object)) % np.array(primes)[:, None]
    assert (cb.modular_subtract(np.stack([a, a]), b[::-1], modulus=primes) == expected).all()


@pytest.mark.parametrize(("modulus_axis", "axis"), [(0, 2), (2, 0)])
def test_moduli_run_along_any_axis_and_share_a_filter(path, modulus_axis, axis):
    a, b = draw(2**49, 3, 2, 16), draw(5, 16) - 2
    expected = [
        [wrapped_product(row, b, p, 1) for row in rows] for p, rows in zip(RNS, a, strict=True)
    ]
    options = {"axis": axis, "modulus": RNS, "modulus_axis": modulus_axis}
    x = np.moveaxis(a.astype(np.uint64), (0, 2), (modulus_axis, axis))
    y = cb.negacyclic_ntt_convolve(x, b.astype(np.int64), **options)
    assert np.moveaxis(y, (modulus_axis, axis), (0, 2)).tolist() == expected


@pytest.mark.parametrize("field", ["babybear", "bn254"])
def test_a_convolution_takes_a_bit_reversed_spectrum(path, field):
    prime = FIELDS[field].prime
    a, b = draw(prime, 2, 32, 3)
    options = {"axis": 0, "field": field, "order": "bit_reversed"}
    spectra = cb.ntt(cb.to_limbs(b, field), **options)
    y = cb.ntt_convolve(cb.to_limbs(a, field), spectra, spectrum=True, **options)
    assert ints(y, field).T.tolist() == [
        wrapped_product(a[:, i], b[:, i], prime, -1) for i in range(3)
    ]


def test_ml_dsa_has_the_root_and_the_order_of_its_standard(path):
    w = draw(8380417, 256)
    expected = np.array(values_on(w, 8380417, 1753, 1753**2, 256))[reversal(256)]
    assert (cb.negacyclic_ntt(w.astype(np.int32), field="ml_dsa") == expected).all()


def test_ml_kem_known_answers(path):
    f = np.arange(256, dtype=np.uint32)
    spectrum = cb.negacyclic_ntt(f, field="ml_kem")
    assert spectrum[[0, 1, 2, 3, -2, -1]].tolist() == [2429, 2845, 425, 795, 2717, 2303]
    square = cb.negacyclic_ntt_convolve(f, spectrum, spectrum=True, field="ml_kem")
    assert square[:4].tolist() == [200, 1106, 2270, 365]
    assert cb.negacyclic_ntt(square, field="ml_kem")[:4].tolist() == [1921, 2331, 2446, 3292]


def test_ml_kem_agrees_with_kyber_py(path):
    ring, (f, g) = PolynomialRing(), draw(3329, 2, 256)
    f_hat, g_hat = (ring(list(each)).to_ntt() for each in (f, g))
    f, g = f.astype(np.int16), g[:201].astype(np.int16)
    assert cb.negacyclic_ntt(f, field="ml_kem").tolist() == f_hat.coeffs
    assert (cb.negacyclic_intt(f_hat.coeffs, field="ml_kem") == f).all()
    assert (cb.negacyclic_intt(g_hat.coeffs, field="ml_kem")[:201] == g).all()
    product = f_hat * ring([*g.tolist(), *[0] * 55]).to_ntt()
    assert cb.negacyclic_ntt_convolve(f, g, field="ml_kem").tolist() == product.from_ntt().coeffs


def test_every_library_takes_limbs(library):
    field, prime = "bn254", FIELDS["bn254"].prime
    x = cb.to_limbs(draw(prime, 8), field)
    with pytest.importorskip("jax").enable_x64():
        given = library.array(x.view(np.int64))
        y = cb.modular_add(cb.lde(given, 1, field=field)[::2], given, field=field)
        assert cb.from_limbs(y, field) == list(
            (ints(cb.lde(x, 1, field=field)[::2], field) + ints(x, field)) % prime
        )


@pytest.mark.without_gpu
def test_tracers_carry_wide_numbers_and_the_axis_of_the_moduli():
    field, prime = "bn254", FIELDS["bn254"].prime
    x = torch.tensor(cb.to_limbs(draw(prime, 3, 8), field).view(np.int64))

    def step(x):
        return cb.modular_multiply(cb.lde(x, 0, prime - 2, field=field), x, field=field)

    assert torch.equal(torch.vmap(step)(x), step(x))
    assert torch.equal(torch.compile(step, fullgraph=True, backend="aot_eager")(x), step(x))
    y = torch.arange(2 * 3 * 2 * 8).reshape(2, 3, 2, 8)
    mapped = torch.vmap(lambda y: cb.ntt(y, modulus=RNS, modulus_axis=0))(y)
    assert torch.equal(mapped, cb.ntt(y, modulus=RNS, modulus_axis=1))


@pytest.mark.without_gpu
def test_roots_and_shifts_are_reduced_as_inputs_are():
    x = torch.arange(2 * 4 * 4).reshape(2, 4, 4)
    options = {"axis": (1, 2), "modulus": [17, 97]}
    expected = cb.ntt(x, **options, root=[13, 75] * 2, shift=[16, 96] * 2)

    def step(x):
        return cb.ntt(x, **options, root=[-4, 75 + 97 * 2**64] * 2, shift=-1)

    assert torch.equal(step(x), expected)
    assert torch.equal(torch.vmap(step)(x[None])[0], expected)


@pytest.mark.without_gpu
def test_a_wide_root_or_shift_may_be_limbs():
    x, prime, shift = cb.to_limbs(range(4), "bn254"), FIELDS["bn254"].prime, 3**150
    root = pow(5, 3 * (prime - 1) // 4, prime)
    limbs = {"root": cb.to_limbs([root], "bn254"), "shift": cb.to_limbs(shift, "bn254")}
    expected = [sum(j * (shift * root**k) ** j for j in range(4)) % prime for k in range(4)]
    assert cb.from_limbs(cb.ntt(x, field="bn254", **limbs), "bn254") == expected
    extended = cb.lde(x, 1, torch.tensor(limbs["shift"].view(np.int64)), field="bn254")
    assert np.array_equal(extended, cb.lde(x, 1, shift - prime, field="bn254"))


WORDS, LIMBS = np.zeros(8, np.uint32), np.zeros((8, 4), np.uint64)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cb.ntt(WORDS, field="baby_bear"), "invalid field 'baby_bear'.*'babybear'"),
        (lambda: cb.ntt(WORDS, field="babybear", modulus=17), "not both"),
        (lambda: cb.ntt(WORDS, modulus=3 * 11), "33 is not an odd prime"),
        (lambda: cb.ntt(WORDS, modulus=2**127 - 1), "^the modulus has 127 bits.* is a `field`"),
        (lambda: cb.ntt(WORDS, modulus=-7, shift=-1), "^the modulus -7 is not an odd prime"),
        (lambda: cb.ntt(WORDS, 6, modulus=13), "6, by Bluestein's method, .* order 16,"),
        (
            lambda: cb.ntt(WORDS[None], (32, 3), (0, 1), modulus=97),
            "32, by Bluestein's method, .* order 64,",
        ),
        (lambda: cb.ntt(WORDS, 6, field="ml_dsa"), "^ml_dsa's own order.*give order='natural'"),
        (lambda: cb.negacyclic_ntt(WORDS, 6, field="ml_dsa"), "does not take the length 6"),
        (lambda: cb.ntt(WORDS, 512, field="ml_kem"), "order 512.* 3328, whose two-adicity is 8"),
        (
            lambda: cb.lde(LIMBS, 26, field="bn254"),
            "an extension to length 536870912 needs.*5616, whose two-adicity is 28",
        ),
        (lambda: cb.ntt(WORDS, 10, modulus=11), "order 20, but 20 does not divide p - 1 = 10"),
        (lambda: cb.ntt(LIMBS, field="bn254", root=2**200), "6 does not have order exactly 8"),
        (lambda: cb.ntt(WORDS, modulus=17, shift=34), "the shift 34 is 0 modulo 17"),
        (lambda: cb.ntt(LIMBS[:, :3], field="bn254"), r"4 limbs, but the shape is \(8, 3\)"),
        (lambda: cb.ntt([2**200] * 4, field="bn254"), "limbs of uint64 or int64, not object"),
        (lambda: cb.ntt([1, 2, 3, 4], field="bn254"), "one element of bn254"),
        (lambda: cb.lde(WORDS, 1, modulus=97), "needs a `field`.* or else a `shift`"),
        (lambda: cb.lde(WORDS[:6], 1, field="babybear"), "power of two, not 6"),
        (lambda: cb.ntt(WORDS, modulus=[17] * 8, modulus_axis=0), "that is not transformed"),
        (lambda: cb.modular_add(WORDS, WORDS[:3], modulus=17), "do not broadcast"),
        (lambda: cb.to_limbs([[1], [2, 3]], "bn254"), "lists in `integers` differ in length"),
        (lambda: cb.to_limbs([1, 2.0], "bn254"), "`integers` must be an integer, not 2.0"),
        (lambda: cb.from_limbs(LIMBS / 1, "bn254"), r"`array` must be an integer, not \d"),
    ],
)
def test_a_refusal_gives_the_numbers(path, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
