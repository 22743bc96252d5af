"""Sets of Hadamard matrices: what is pinned, and what is refused."""

import json

import pytest

from opwright import paths
from opwright.generator import generation
from opwright.generator.butterfly import checks
from opwright.generator.butterfly.hadamard_matrices import HadamardMatrices
from opwright.generator.butterfly.ops import ButterflyOp
from opwright.generator.catalog import load_files

TWELVE = {"order": 12, "construction": "paley_1", "hash": "67507aecbe2abee5"}


def test_every_matrix_of_our_own_is_pinned():
    folder = paths.BUILT_IN_SPECS
    files = [(path, folder) for path in (folder / "ops" / "butterfly").glob("*.toml")]
    catalog, problems = load_files(files, generation.MODELS)
    assert not problems
    members = [member for each in catalog.of(HadamardMatrices) for member in each.members]
    pinned = {member.order for member in members if member.construction == "paley"}
    assert pinned == {order for op in catalog.of(ButterflyOp) for order in op.paley_orders}


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"members": [TWELVE | {"construction": "paley_2"}]}, "the hash 862ec4fbae3ba2a8, not 675"),
        ({"members": [TWELVE | {"order": 16}]}, "order 16: 15 is no odd prime power"),
        ({"members": [TWELVE | {"order": 16, "construction": "paley_2"}]}, "not orthogonal"),
        ({"members": [TWELVE | {"construction": "williamson", "first_rows": ["+"]}]}, "of 3 signs"),
        ({"members": [TWELVE, TWELVE]}, "the order 12 has two matrices"),
        ({"members": [TWELVE], "extends": "mine"}, "`mine` is no set that stands alone"),
    ],
)
def test_a_bad_set_is_refused(tmp_path, keys, reason):
    path = tmp_path / "mine.json"
    sets = {"mine": {"summary": "Mine."} | keys}
    path.write_text(json.dumps({"version": 1, "hadamard_matrices": sets}))
    catalog, problems = load_files([(path, tmp_path)], generation.MODELS)
    (problem,) = [*problems, *checks.check_all(catalog)]
    assert reason in problem.reason
