"""The groups of cases, as the harness deals them for a GPU."""

import itertools

import pytest

from opwright.harness.butterfly import groups
from opwright.harness.butterfly.case_text import parse_case
from opwright.harness.butterfly.conformance import DEFAULT_GROUPS
from opwright.harness.butterfly.dealer import Scope
from opwright.harness.butterfly.features import FEATURES, features_of
from opwright.harness.butterfly.layouts import LAYOUTS
from opwright.harness.suites import SelectionError


@pytest.fixture
def scope(manifest):
    return lambda full: Scope(manifest, manifest.ops, manifest.variants, full, seed=0, profiles=())


def firsts(group):
    return [case for candidates in group for case in itertools.islice(candidates, 1)]


@pytest.mark.parametrize("name", groups.GROUPS)
def test_a_case_is_named_by_its_text(manifest, scope, name):
    for case in firsts(groups.GROUPS[name](scope(False))):
        assert parse_case(manifest, case.op, case.variant, str(case)) == case


def test_the_default_run_covers_every_op_and_type(manifest, scope):
    covered = {(case.op, case.type) for case in firsts(groups.lengths(scope(False)))}
    assert covered == {(op, element) for op in manifest.ops for element in op.types}


def test_the_default_run_has_every_rank_and_layout(scope):
    cases = firsts(itertools.chain(*(groups.GROUPS[g](scope(False)) for g in DEFAULT_GROUPS[:4])))
    assert {len(case.shape) for case in cases} >= {1, 2, 3, 4, 5, 8}
    layouts = {layout for case in cases for layout in (case.reads, case.writes)}
    assert layouts == set(LAYOUTS) - {"overlapping"}


def test_the_full_run_covers_every_power_of_two(manifest, scope):
    covered = {(case.op, case.shape) for case in firsts(groups.lengths(scope(True)))}
    for op in manifest.ops:
        top = 30 if op.ring == "modular" else 27
        assert all((op, (2**bits,)) in covered for bits in range(top + 1))


def test_huge_batches_pass_32_bit_indices(manifest, scope):
    huge = firsts(groups.huge(scope(True)))
    assert {case.op for case in huge} == set(manifest.ops)
    assert all(case.batch * case.points > 2**32 for case in huge)


def test_every_feature_applies_to_some_op(manifest):
    assert {name for op in manifest.ops for name in features_of(op)} == set(FEATURES)


def test_the_sweep_is_mostly_legal_and_meets_each_refusal(scope):
    refusals = [case.refusal() for case in firsts(groups.sweep(scope(True)))]
    assert len(refusals) == 1000
    assert refusals.count(None) > 800
    assert len(set(refusals)) >= 9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("complex65 8", "did you mean `complex64`"),
        ("complex64", "no shape"),
        ("complex64 2^99", "no shape"),
        ("complex64 8 inplace", "did you mean `in-place`"),
        ("complex64 8 reads=stride", "did you mean `strided`"),
        ("complex64 8x8 reads=1,8", "`reads` needs 3 numbers"),
        ("complex64 8x8 input-shape=4", "`input-shape` needs 2 numbers"),
        ("complex64 8 reversed-input=1", "from 0 to 0"),
        ("complex64 8 input-type=int9", "did you mean `int8`"),
        ("complex64 2x2x2x2x2x2x2x2x2", "up to 8 axes"),
        ("complex64 8 batch=many", "needs a number"),
        ("complex64 8 batch=-1", "runs from 1 to"),
        ("complex64 8 offset=-1", "runs from 0 to"),
        ("complex64 8 inverse=0", "takes no value"),
    ],
)
def test_a_mistyped_case_is_explained(case, text, message):
    with pytest.raises(SelectionError, match=message):
        case("fft", text)
