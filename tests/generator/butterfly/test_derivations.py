import numpy as np
import pytest

from opwright.generator.butterfly import codelets, paley


@pytest.mark.parametrize("radix", codelets.RADICES)
def test_a_codelet_is_the_dft(radix):
    codelet = codelets.derive(radix)
    values = {f"x[{j}]": impulse for j, impulse in enumerate(np.eye(radix))}

    def total(*terms):
        return sum(values[t.variable] * t.factor * (1j if t.imaginary else 1) for t in terms)

    for name, terms in codelet.sums:
        values[name] = total(*terms)
    matrix = [total(term) for term in codelet.outputs]
    np.testing.assert_allclose(matrix, np.fft.fft(np.eye(radix)), rtol=0, atol=4e-15)


@pytest.mark.parametrize("radix", [2, 4, 8, 16, 32])
def test_a_twiddled_codelet_is_the_scaled_dft_of_the_twiddled_input(radix):
    codelet, w, scale = codelets.derive(radix).twiddled, np.exp(-0.1j), 0.3
    twiddles = {f"w[{level}]": w ** (2**level) for level in range(5)}
    twiddles |= {f"s{level}": scale * w ** (2**level) for level in range(codelet.levels)}
    for name, (base, real, imaginary) in codelet.twiddles.items():
        twiddles[name] = twiddles[base] * complex(real, imaginary)
    x = list(np.eye(radix))
    x[0] *= scale
    for join in codelet.joins:
        product = x[join.high] * twiddles[join.twiddle] * (-1j if join.turned else 1)
        x[join.low], x[join.high] = x[join.low] + product, x[join.low] - product
    expected = scale * np.fft.fft(np.eye(radix)) * w ** np.arange(radix)
    np.testing.assert_allclose([x[place] for place in codelet.order], expected, rtol=0, atol=1e-14)


# A radix-2 butterfly takes 4 instructions, or 6 if its twiddle is no power of i: 10 of 32 at 16.
@pytest.mark.parametrize(("radix", "instructions"), [(2, 4), (4, 16), (8, 52), (16, 148)])
def test_twiddles_fold_into_fused_multiply_adds(radix, instructions):
    assert codelets.derive(radix).instructions == instructions


# Both constructions, over prime fields and over those of 27, 25, 49 and 243 elements.
@pytest.mark.parametrize("order", [12, 36, 28, 52, 100, 244])
def test_a_paley_matrix_is_a_hadamard_matrix(order):
    matrix = paley.paley_matrix(order)
    assert set(matrix.ravel()) == {-1, 1}
    assert np.array_equal(matrix.T @ matrix, order * np.eye(order))


def test_the_orders_that_paley_misses():
    missed = [order for order in range(12, 200, 8) if paley.fault(order, [])]
    assert missed == [92, 116, 156, 172, 188]
