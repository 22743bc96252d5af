"""The other transforms and the convolutions, against definitions and published answers."""

import operator
from functools import reduce

import numpy as np
import pytest
import scipy.linalg
import torch

import cubutterfly
from opwright.generator.butterfly.paley import paley_matrix

SYLVESTER = scipy.linalg.hadamard(16)
PRIME, GOLDILOCKS, BABY_BEAR = 998244353, 2**64 - 2**32 + 1, 15 * 2**27 + 1


def evaluate(coefficients, points, prime):
    return [
        sum(int(c) * pow(point, j, prime) for j, c in enumerate(coefficients)) % prime
        for point in points
    ]


def test_known_answers_of_the_c_api(library):
    def run(function, values, dtype, *arguments, **options):
        given = library.array(np.array(values, dtype))
        return library.numpy(function(given, *arguments, **options)).tolist()

    assert run(cubutterfly.ntt, range(1, 9), np.uint32, modulus=PRIME) == [
        *(36, 894301004, 346334868, 201631260, 998244349, 796613085, 651909477, 103943341)
    ]
    matrices = [[[1, 2], [3, 4]], [[0, 1], [-1, 2]]]
    assert run(cubutterfly.structured_2x2, [1, 2, 3, 4], np.float32, matrices) == [11, 25, 17, 39]
    assert run(cubutterfly.subset_zeta, [1, 2, 3, 4], np.uint32) == [1, 3, 4, 10]
    assert run(cubutterfly.superset_mobius, [1, 2, 3, 4], np.int32) == [0, -2, -1, 4]
    assert run(cubutterfly.fwht, [1, 2, 3], np.float32, n=4) == [6, 2, 0, -4]


def test_lists_take_the_default_prime_and_any_residue():
    assert cubutterfly.ntt([1, 2, 3]).tolist() == [6, 777142441225856521, 375779063380728309]
    values = [GOLDILOCKS - 1, 1, 2**63 + 1, 0, 5, 6, 7, 8]
    root = pow(7, (GOLDILOCKS - 1) // 8, GOLDILOCKS)
    expected = evaluate(values, [pow(root, k, GOLDILOCKS) for k in range(8)], GOLDILOCKS)
    assert cubutterfly.ntt(values, modulus=GOLDILOCKS).tolist() == expected


def test_ml_dsa_parameters_give_that_standards_ntt(library):
    prime, root = 8380417, 1753
    w = np.random.default_rng(0).integers(prime, size=256, dtype=np.int32)
    points = [pow(root, 2 * int(f"{i:08b}"[::-1], 2) + 1, prime) for i in range(256)]
    options = {"modulus": prime, "root": root, "order": "bit_reversed"}
    spectrum = cubutterfly.negacyclic_ntt(library.array(w), **options)
    assert library.numpy(spectrum).tolist() == evaluate(w, points, prime)
    assert (library.numpy(cubutterfly.negacyclic_intt(spectrum, **options)) == w).all()


def test_a_bit_reversed_spectrum_is_padded_as_it_is_stored(path):
    options = {"modulus": PRIME, "order": "bit_reversed"}
    signal = cubutterfly.intt(np.uint32([1, 2, 3]), 8, **options)
    assert cubutterfly.ntt(signal, **options).tolist() == [1, 2, 3, 0, 0, 0, 0, 0]


def test_each_row_takes_its_own_modulus(library):
    primes = [PRIME, BABY_BEAR, 7681]
    roots = [pow(g, (p - 1) // 8, p) for g, p in zip((3, 31, 17), primes, strict=True)]
    x = np.random.default_rng(0).integers(7681, size=(3, 2, 8), dtype=np.uint32)
    view = library.module.moveaxis(library.array(x), 0, 1)
    result = library.numpy(cubutterfly.ntt(view, modulus=primes, root=roots))
    for row, (prime, root) in enumerate(zip(primes, roots, strict=True)):
        points = [pow(root, k, prime) for k in range(8)]
        assert result[:, row].tolist() == [evaluate(each, points, prime) for each in x[row]]


def test_hadamard_forms_match_dense_matrices(library, random, assert_close):
    x = random(3, 48, dtype=np.float32)
    given = library.array(x)
    dense = np.kron(paley_matrix(12), scipy.linalg.hadamard(4)) / np.sqrt(48)
    assert_close(library.numpy(cubutterfly.hadamard(given, norm="ortho")), x @ dense.T)
    assert_close(library.numpy(cubutterfly.ihadamard(given, norm="ortho")), x @ dense)
    blocks = cubutterfly.fwht(given, block=16, norm="ortho", scale=2)
    assert_close(library.numpy(blocks), x @ np.kron(np.eye(3), SYLVESTER) / 2)
    cropped = cubutterfly.hadamard_transform(given[:, :11], 0.25)
    assert_close(library.numpy(cropped), x[:, :11] @ SYLVESTER[:11, :11] / 4)


def test_axes_take_their_matrices_in_turn(random, assert_close):
    x, matrices = random(4, 4, dtype=np.float64), random(4, 2, 2, dtype=np.float64)
    expected = reduce(np.kron, matrices[::-1]) @ x.ravel()
    assert_close(cubutterfly.structured_2x2(x, matrices, axis=(1, 0)).ravel(), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_16_bit_tensors_keep_their_type(device, dtype):
    x = torch.arange(16, device=device).to(dtype)
    result = cubutterfly.hadamard_transform(x)
    assert result.dtype == dtype
    assert result.tolist() == (SYLVESTER @ np.arange(16)).tolist()


def direct_convolution(a, b, combine, sign=lambda i, j: 1):
    result = np.zeros(np.broadcast_shapes(a.shape, b.shape), object)
    for i, j in np.ndindex(a.shape[-1], b.shape[-1]):
        result[..., combine(i, j)] += (
            sign(i, j) * a.astype(object)[..., i] * b.astype(object)[..., j]
        )
    return result


def cyclic(i, j):
    return (i + j) % 16


@pytest.mark.parametrize(
    ("name", "dtype", "combine"),
    [
        ("fft_convolve", np.complex64, cyclic),
        ("rfft_convolve", np.float32, cyclic),
        ("xor_convolve", np.float32, operator.xor),
        ("or_convolve", np.uint32, operator.or_),
        ("and_convolve", np.uint32, operator.and_),
    ],
)
def test_convolutions_match_their_definitions(library, name, dtype, combine):
    a, b = np.random.default_rng(0).integers(9, size=(2, 3, 16)).astype(dtype)
    result = library.numpy(getattr(cubutterfly, name)(library.array(a), library.array(b)))
    assert result.dtype == dtype
    np.testing.assert_allclose(result, direct_convolution(a, b, combine).astype(dtype), atol=1e-3)


def test_polynomial_products_wrap_as_their_rings_do():
    a, b = np.random.default_rng(0).integers(PRIME, size=(2, 16), dtype=np.uint32)
    plain = direct_convolution(a, b, cyclic) % PRIME
    assert cubutterfly.ntt_convolve(a, b, modulus=PRIME).tolist() == plain.tolist()
    signed = direct_convolution(a, b, cyclic, lambda i, j: -1 if i + j >= 16 else 1) % PRIME
    assert cubutterfly.negacyclic_ntt_convolve(a, b, modulus=PRIME).tolist() == signed.tolist()


@pytest.mark.parametrize(
    ("signal", "taps", "axis"),
    [
        ((2, 3, 16), (5,), -1),
        ((2, 3, 16), (1, 3, 16), -1),
        ((2, 3, 16), (2, 1, 16), -1),
        ((2, 16, 3), (16,), 1),
        ((2, 16, 3), (16, 3), 1),
        ((7,), (16,), 0),
    ],
)
def test_filters_broadcast(library, random, assert_close, signal, taps, axis):
    a, b = random(*signal), random(*taps)
    last = axis % a.ndim - a.ndim
    aligned = b.reshape(-1, *[1] * (-1 - last)) if b.ndim == 1 else b
    spectra = (np.fft.fft(x.astype(complex), 16, last) for x in (a, aligned))
    expected = np.fft.ifft(operator.mul(*spectra), axis=last)
    result = cubutterfly.fft_convolve(library.array(a), library.array(b), axis=axis)
    assert_close(library.numpy(result), expected)


def test_a_filter_can_come_as_its_spectrum(library, random, assert_close):
    a, spectrum = random(3, 16), random(16)
    given = library.array(a), library.array(spectrum)
    result = cubutterfly.fft_convolve(*given, spectrum=True, scale=3)
    assert_close(library.numpy(result), 3 * np.fft.ifft(np.fft.fft(a.astype(complex)) * spectrum))


WORDS, REALS = np.ones((2, 8), np.uint32), np.ones((2, 16), np.float32)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: cubutterfly.ntt(REALS), TypeError, "integers"),
        (lambda: cubutterfly.ntt(WORDS, modulus=15), ValueError, "15 is not an odd prime"),
        (lambda: cubutterfly.ntt(WORDS, modulus=2**64 + 13), ValueError, "takes up to 64"),
        (lambda: cubutterfly.ntt(WORDS, modulus=PRIME, root=2), ValueError, "order exactly 8"),
        (lambda: cubutterfly.ntt(WORDS, modulus=[PRIME] * 3), ValueError, "axis of 3 rows"),
        (lambda: cubutterfly.ntt(WORDS, order="reversed"), ValueError, "bit_reversed"),
        (lambda: cubutterfly.fwht(REALS[:, :5]), ValueError, "length 5"),
        (lambda: cubutterfly.fwht(REALS, block=3), ValueError, "block=3"),
        (lambda: cubutterfly.fwht(REALS * 1j), TypeError, "complex64"),
        (lambda: cubutterfly.structured_2x2(REALS, [1, 2, 3, 4]), ValueError, r"\(2, 2\)"),
        (lambda: cubutterfly.structured_2x2(REALS, np.ones((3, 2, 2))), ValueError, "or 4"),
        (lambda: cubutterfly.inverse_structured_2x2(REALS, np.ones((2, 2))), ValueError, "inverse"),
        (lambda: cubutterfly.xor_convolve(REALS[0], REALS), ValueError, "broadcast"),
        (lambda: cubutterfly.xor_convolve(REALS, torch.ones(16)), TypeError, "Tensor"),
        (lambda: cubutterfly.rfft_convolve(REALS, REALS, spectrum=True), ValueError, "9 bins"),
    ],
)
def test_bad_arguments_are_named(path, call, error, cause):
    with pytest.raises(error, match=cause):
        call()
