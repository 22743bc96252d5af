"""An integer means its value, and no float overflows or leaks where the result is representable."""

import numpy as np
import pytest
import torch

import cubutterfly

ML_DSA, GOLDILOCKS = 8380417, 2**64 - 2**32 + 1


def test_a_signed_secret_and_a_signed_spectrum_are_reduced(path, library):
    secret, other = np.random.default_rng(0).integers(-2, 3, (2, 16), np.int32)

    def run(function, *arrays, **options):
        return library.numpy(function(*map(library.array, arrays), modulus=ML_DSA, **options))

    spectrum = run(cubutterfly.negacyclic_ntt, secret % ML_DSA)
    assert (run(cubutterfly.negacyclic_ntt, secret) == spectrum).all()
    assert (run(cubutterfly.negacyclic_ntt, secret + 3 * ML_DSA) == spectrum).all()
    whole = np.convolve(secret, other)
    expected = (whole[:16] - np.append(whole[16:], 0)) % ML_DSA
    for given in (spectrum - ML_DSA, spectrum.astype(np.uint32) + ML_DSA):
        product = run(cubutterfly.negacyclic_ntt_convolve, other, given, spectrum=True)
        assert (product == expected).all()


@pytest.mark.without_gpu
@pytest.mark.parametrize("prime", [ML_DSA, GOLDILOCKS, [ML_DSA, GOLDILOCKS]])
def test_pythons_integers_mean_their_values_at_any_size(prime):
    for values in ([-(2**40), 5], [2**200, -1], [2**63, -7]):
        result = cubutterfly.ntt([values, values], modulus=prime).tolist()
        primes = prime if isinstance(prime, list) else [prime] * 2
        assert result == [[sum(values) % p, (values[0] - values[1]) % p] for p in primes]


@pytest.mark.parametrize(
    ("name", "given", "out", "options"),
    [
        ("ntt", "uint32", "uint32", {}),
        ("ntt", "int64", "float64", {}),
        ("ntt", "int32", "int32", {"modulus": 3 * 2**30 + 1}),
        ("ntt", "int16", "int16", {"modulus": ML_DSA}),
        ("subset_zeta", "int8", "int8", {}),
        ("subset_zeta", "int64", "int32", {}),
        ("subset_mobius", "int32", "uint32", {}),
        ("fwht", "int32", "int32", {}),
    ],
)
def test_an_out_that_could_truncate_is_refused_untouched(
    mutable_library, name, given, out, options
):
    a = mutable_library.array(np.arange(16, dtype=given))
    out = a if out == given else mutable_library.array(np.arange(16, dtype=out))
    with pytest.raises(TypeError, match="cannot write"):
        getattr(cubutterfly, name)(a, out=out, **options)
    assert (mutable_library.numpy(out) == np.arange(16)).all()


def test_64_bit_integers_are_computed_in_64_bits(path, mutable_library):
    def run(function, *rows):
        result = function(*(mutable_library.array(np.array(row, np.int64)) for row in rows))
        assert mutable_library.numpy(result).dtype == np.int64
        return result.tolist()

    assert run(cubutterfly.subset_mobius, [5, 3, 2, 7]) == [5, -2, -3, 7]
    assert run(cubutterfly.or_convolve, [70000, 0, 0, 0], [70000, 0, 0, 0])[0] == 70000**2
    assert run(cubutterfly.xor_convolve, [4097, 0, 0, 0], [0, 4097, 0, 0]) == [0, 4097**2, 0, 0]
    assert run(cubutterfly.xor_convolve, [2**62, 0, 0, 1], [-2, 0, 0, 0]) == [-(2**63), 0, 0, -2]


@pytest.mark.without_gpu
def test_a_scaled_xor_convolution_of_integers_gives_floats():
    a = np.arange(4)
    assert [cubutterfly.xor_convolve(a, a).tolist() for _ in range(3)] == [[14, 12, 6, 4]] * 3
    assert cubutterfly.xor_convolve(a, a, scale=0.25).tolist() == [3.5, 3, 1.5, 1]


@pytest.mark.parametrize("name", ["rfft_convolve", "xor_convolve"])
def test_a_16_bit_convolution_does_not_overflow(path, device, name):
    a, b = (torch.full((4096,), value, dtype=torch.float16, device=device) for value in (0.01, 20))
    function = getattr(cubutterfly, name)
    for result in (function(a, b), cubutterfly.Plan(function, a, b)(a)):
        assert result.dtype == torch.float16
        assert (result == 819.5).all()  # the nearest to 819.4


@pytest.mark.without_gpu
def test_the_gradients_of_a_16_bit_convolution_do_not_overflow():
    a, b = (torch.full((4096,), v, dtype=torch.float16, requires_grad=True) for v in (0.01, 20))
    gradients = torch.autograd.grad(cubutterfly.rfft_convolve(a, b), (a, b), a.detach())
    assert [each[0].item() for each in gradients] == pytest.approx([819.4, 0.4098], rel=1e-3)


def test_16_bit_axes_do_not_overflow_before_the_scale(path, device):
    x = torch.full((64, 64, 64), 20, dtype=torch.float16, device=device)
    result = cubutterfly.fwht(x, axis=(0, 1, 2), scale=1 / 512)
    assert (result[0, 0, 0], result.count_nonzero()) == (10240, 1)


@pytest.mark.without_gpu
def test_nor_do_more_axes_than_a_plan_has():
    result = cubutterfly.fwht(np.full((2,) * 10, 1000, np.float16), axis=range(10), norm="forward")
    assert (result.dtype, result.flat[0], np.count_nonzero(result)) == (np.float16, 1000, 1)


@pytest.mark.parametrize("n", [101, 1009])
def test_irfft_ignores_the_imaginary_part_of_bin_0(n, random, assert_close):
    spectrum = random(n // 2 + 1)
    spectrum[0] = 1 + 1e7j
    assert_close(cubutterfly.irfft(spectrum, n), np.fft.irfft(spectrum.astype(complex), n))


@pytest.mark.parametrize(
    ("dtype", "prime", "value"),
    [("int8", 193, -100), ("int16", 40961, -30000), ("int32", 4293918721, -(2**21))],
)
def test_a_narrow_type_means_its_value_though_the_prime_fills_it(
    path, mutable_library, dtype, prime, value
):
    x, one = (mutable_library.array(np.array(each, dtype)) for each in ([value, 0], [1, 0]))
    rest = value % prime
    calls = [
        (lambda: cubutterfly.ntt(x, modulus=prime), [rest, rest]),
        (lambda: cubutterfly.ntt_convolve(one, x, modulus=prime), [rest, 0]),
        (lambda: cubutterfly.modular_add(x, x, modulus=prime), [2 * value % prime, 0]),
    ]
    for call, expected in calls * 3:  # a repeated call takes a shortcut
        result = mutable_library.numpy(call())
        assert result.tolist() == expected
        assert result.dtype == (np.int64 if dtype == "int32" else np.int32)


@pytest.mark.without_gpu
def test_from_limbs_takes_a_word_as_unsigned_only_for_a_prime_of_64_bits():
    assert cubutterfly.from_limbs(np.int32([-1, 5]), "ml_dsa") == [ML_DSA - 1, 5]
    words = np.int64([-1, -(2**63)])
    assert cubutterfly.from_limbs(words, "goldilocks") == [GOLDILOCKS - 1, 2**63]
