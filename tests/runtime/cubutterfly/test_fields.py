"""Fields through the C API: what is refused, and what the planner makes of the rest."""

import numpy as np
import pytest

from opwright.generated.python.cubutterfly_abi import Elementwise, ffi

BN254 = {"Field": b"bn254"}
BABYBEAR = {"Field": b"babybear"}
ML_DSA = {"Field": b"ml_dsa"}
LDE = BABYBEAR | {"Extension": 2}
ADD = {"Elementwise": Elementwise.ADD}


@pytest.mark.parametrize(
    ("workload", "settings", "message"),
    [
        (("NTT", "UINT32"), {"Field": b"BN254"}, "no field is named BN254; these are: babybear"),
        (("NTT", "UINT64"), BN254, "bn254 takes uint256 data, not uint64"),
        (("NTT", "UINT256"), {}, "not take uint256 data.*unless cubutterflySetField names"),
        (("NTT", "UINT32"), {"Field": b"goldilocks"}, "does not fit 32 bits"),
        (("NTT", "UINT256"), BN254 | {"StoredTypes": (9, 1008)}, "the field's own type"),
        (("SUBSET_ZETA", "UINT64"), {"StoredTypes": (1008, 9)}, "at most 128 bits"),
        (("NTT", "UINT256"), BN254 | {"Shifts": (0, [5], 1)}, "have 4 limbs, but axis 0 has 1"),
        (("NTT", "UINT32", (2**28,)), BABYBEAR, "268435456 does not divide.*two-adicity is 27"),
        (("NTT", "UINT32"), BABYBEAR | {"Extension": 3}, "the blowup 3 is no power of two"),
        (("NTT", "UINT32"), BABYBEAR | {"Extension": 2**63}, "past the limit"),
        (("NTT", "UINT64"), {"Extension": 2}, "needs a shift, or a field"),
        (("NTT", "UINT32", (8, 8)), BABYBEAR | {"Extension": 2}, "of rank 1"),
        (("NTT", "UINT32"), LDE | {"LogicalOrders": ([1], [0])}, "input is in natural order"),
        (("NTT", "UINT32"), LDE | {"StoredExtents": ([256], [300])}, "output is not cropped"),
        (("NTT", "UINT32"), LDE | {"Placement": 1}, "an extension cannot work in place"),
        (("NTT", "UINT64"), {"Shifts": (1, [5], 1)}, "axis 1 has a shift, but the rank is 1"),
        (("FFT",), {"Shifts": (0, [5], 1)}, "not modular, so it takes no shift"),
        (("NTT", "UINT32", (6,)), ML_DSA, "not 6; that order is the default of ml_dsa"),
        (("NTT", "UINT32", (6,)), ML_DSA | {"SpectrumOrder": 1}, "power of two, not 6$"),
        (("NTT", "UINT32", (6,)), ML_DSA | {"Convolution": 1}, "the default of ml_dsa"),
        (("NTT", "UINT32"), ML_DSA | {"StoredExtents": ([256], [9])}, "cropped; that order is"),
        (("NEGACYCLIC_NTT", "UINT64", (6,)), {"Convolution": 1}, "it takes a power of two$"),
        (("FFT",), {"Extension": 2}, "not modular"),
        (("NTT", "UINT64"), ADD, "the count of its operands"),
        (("NEGACYCLIC_NTT", "UINT32"), {"Field": b"ml_kem", "Shifts": (0, [2], 1)}, "no shift"),
    ],
)
def test_a_refusal_names_its_cause(api, workload, settings, message):
    with pytest.raises(api.Refusal, match=f"INVALID_VALUE.*{message}"):
        api.plan(*workload, **settings)


@pytest.mark.parametrize(
    ("minor", "primes", "algebra"),
    [
        (0, [1125899903827969], "DoubleResidues<false>"),
        (9, [1125899903827969], "SplitResidues<false, false>"),
        (0, [1125899903827969, 576460756061519873], "SplitResidues<true, false>"),
        (0, [1125899903827969, 4611686018425815041], "Residues<u64, true, true>"),
        (0, [2**64 - 2**32 + 1], "Goldilocks<false>"),
        (0, [2**64 - 2**32 + 1, 576460756061519873], "Residues<u64, false, true>"),
    ],
)
def test_the_arithmetic_follows_from_the_primes_and_the_card(api, dry, minor, primes, algebra):
    dry.major, dry.minor = 8, minor  # 8.0 has fast FP64, and 8.9 has not
    (source,) = api.plan("NTT", "UINT64", Moduli=(primes, len(primes), 64)).kernel_sources()
    assert f"Algebra = {algebra};" in source


def test_an_extension_transforms_only_rows_of_its_input_length(api):
    plan = api.plan("NTT", "UINT256", (16,), 3, Extension=64, measure=True, **BN254)
    assert (plan.input_bytes, plan.output_bytes) == (3 * 16 * 32, 3 * 1024 * 32)
    assert plan.workspace_bytes == plan.input_bytes
    assert len(plan.kernel_sources()) == 2


@pytest.mark.parametrize("op", ["NTT", "NEGACYCLIC_NTT"])
def test_bit_reversed_order_and_a_twist_take_no_round_and_no_scratch(api, dry, op):
    dry.major, dry.multiprocessors = 9, 132
    natural, reversed_ = (
        api.plan(name, "UINT32", (2**16,), 64, algorithm="trail-32k-r64", **BABYBEAR | order)
        for name, order in (("NTT", {}), (op, {"SpectrumOrder": 1}))
    )
    plain, source = (plan.kernel_sources()[0] for plan in (natural, reversed_))
    assert source.count(".butterflies =") == plain.count(".butterflies =") == 4
    assert ".chirp" not in source
    assert reversed_.workspace_bytes == natural.workspace_bytes < 4096


def test_a_field_brings_its_order_and_a_modulus_takes_it_away(simulate):
    api, x = simulate(), np.arange(8, dtype=np.uint32)
    field, bare = ML_DSA, {"Modulus": (8380417, 32)}
    own, natural, replaced, plain = (
        api.plan("NTT", "UINT32", (8,), **settings)(x).tolist()
        for settings in (field, field | {"SpectrumOrder": 0}, field | bare, bare)
    )
    assert own == [natural[k] for k in (0, 4, 2, 6, 1, 5, 3, 7)]
    assert replaced == plain


@pytest.mark.parametrize("orders", [(ffi.NULL, ffi.NULL), ([0], ffi.NULL), (ffi.NULL, [0])])
def test_a_null_side_is_natural_in_a_field_whose_own_order_is_not(simulate, orders):
    plan = simulate().plan("NTT", "UINT32", (8,), **ML_DSA, LogicalOrders=orders)
    impulse = np.eye(8, dtype=np.uint32)[1]
    assert plan(impulse).tolist() == [pow(1753, 64 * k, 8380417) for k in range(8)]
