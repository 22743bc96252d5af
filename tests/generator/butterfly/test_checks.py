"""What is refused of butterfly ops, variants and GPU profiles."""

import json
import re

import pytest

from opwright import paths
from opwright.generator import generation
from opwright.generator.butterfly import checks
from opwright.generator.butterfly.devices import GpuProfile
from opwright.generator.butterfly.variants import Variant
from opwright.generator.catalog import Catalog

OP = {"family": "butterfly", "code": 30000, "summary": "Mine.", "ring": "real"}
OP |= {"storage": ["fp64"], "forward": ["a", "a + b"]}
OP |= {"reference": {"forward_term": "x", "inverse_term": "x"}}
WORDS = {"ring": "wrapping", "storage": ["uint32"]}
HADAMARD = {"forward": ["a + b", "a - b"], "inverse": ["a + b", "a - b"]}
MATRIX = ["m00 * a + m01 * b", "m10 * a + m11 * b"]
ROTATION = ["0.7071067811865476 * (a + b)", "0.7071067811865476 * (a - b)"]
TRIPLE = WORDS | {"forward": ["a", "3 * b"], "inverse": ["a", "2863311531 * b"]}


@pytest.fixture(scope="module")
def built_in():
    return generation.load(paths.BUILT_IN_SPECS)


def spec(keys):
    return json.dumps({"version": 1, "op": {"mine": OP | keys}})


@pytest.mark.parametrize(
    "keys",
    [
        HADAMARD | {"normalize": "always", "paley_orders": [12, 20]},
        {"forward": ROTATION, "inverse": ROTATION},
        {"forward": ["a", "a\n + b"], "inverse": ["a", "less = -a\nless + b"]},
        {"forward": ["a", "sqrt(a ** 2 + b ** 2)"]},
        {"forward": ["min(a, b + 1)", "min(a + 2, b)"]},
        {"coefficient": "matrix", "forward": MATRIX, "inverse": MATRIX},
        WORDS | {"forward": ["a ^ b", "b"], "inverse": ["a ^ b", "b"]},
        TRIPLE,
        HADAMARD | {"normalize": "always", "integers": "integer_fwht"},
    ],
)
def test_a_sound_op_is_taken(load_text, keys):
    assert load_text(spec(keys), "mine.json").ops("butterfly")[-1].name == "mine"


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        (
            {"inverse": ["a", "a - b"]},
            r"inverse: does not undo `forward`: \(3, 5\) goes to \(3, 8\), and comes back as "
            r"\(3, -5\); it must give \(3, 5\)",
        ),
        (HADAMARD, 'it doubles the pair; add `normalize = "optional"`'),
        ({"inverse": ["a", "b - a"], "normalize": "always"}, "twice the pair"),
        ({"forward": ["a", "max(a, b)"], "inverse": ["a", "b"]}, "with no inverse leaves the key"),
        ({"inverse": ["a", "b - 1.000001 * a"]}, "does not undo"),
        (TRIPLE | {"storage": ["uint32", "uint64"]}, "does not undo"),
        ({"forward": ["a + b", "max(a, b)"]}, "forward: the order of the stages matters"),
        ({"forward": ["a", "maxx(a, b)"]}, "forward: unknown function `maxx`; .*`max`"),
        (
            {"forward": ["a", "a & b"]},
            r"the operator of `a & b` has no meaning here; .*`a / b`, .*`-a`",
        ),
        ({"forward": ["a", "m00 * b"]}, "unknown name `m00`"),
        ({"forward": ["a"]}, "forward: the list is too short"),
        (WORDS | {"forward": ["a", "0.5 * b"]}, "0.5 is no integer"),
        (WORDS | {"forward": ["a", f"{2**63} * b"]}, r"past 2\^63"),
        ({"forward": ["a", "1e39 * b"]}, "past the range of fp32"),
        (WORDS | {"forward": ["a", "exp(b)"]}, "unknown function `exp`"),
        (WORDS | {"forward": ["a", "softplus(b)"]}, "`softplus` does not serve the wrapping ring"),
        ({"forward": ["a", "sum(b)"]}, "unknown function `sum`"),
        ({"forward": ["a", "tanh(a + b)"]}, "the order of the stages matters"),
        ({"storage": ["float32"]}, "`float32` is no storage type .*did you mean `fp32`"),
        ({"storage": ["uint32"]}, "`uint32` is no storage type of the real ring"),
        ({"wrap": "negacyclic"}, "a negacyclic op needs the modular ring"),
        (
            {"ring": "complex", "storage": ["complex_fp32"], "coefficient": "matrix"}
            | {"forward": ["a", "max(a, m11 * b)"]},
            "is no step of the complex ring",
        ),
        ({"paley_orders": [92]}, "order 92: neither 91 nor 45 is a prime power; .* 84 and 100"),
        ({"paley_orders": [12, 24]}, r"paley_orders.1: the lengths 24 2\^k are of the form 12"),
        ({"inverse": ["a", "b - a"], "integers": "integer_fwht"}, "is another transform"),
        ({"integers": "fwht"}, "`fwht` is no op of the wrapping ring"),
        ({"reference": {}}, "the forward has no reference; add `forward_term`"),
        ({"reference": {"forward_term": "x * w"}}, "forward_term: unknown name `w`"),
        ({"reference": {"forward_term": "x", "slow_axis": "fwth"}}, "did you mean `fwht`"),
    ],
)
def test_a_bad_op_is_explained(problems_of, keys, problem):
    (found,) = problems_of(spec(keys), "mine.json")
    assert re.search(problem, found), found


def test_a_tile_that_no_card_holds_is_refused(problems_of, built_in):
    variant = built_in.of(Variant)[0].model_dump() | {"tile_bytes": 2**20}
    (found,) = problems_of(json.dumps({"version": 1, "variant": {"huge": variant}}), "mine.json")
    assert re.search(r"huge.tile_bytes: it fits no device: .* holds (\d+) bytes; .*most \1", found)


def test_a_cluster_needs_a_card_that_has_them(built_in):
    cards = [gpu for gpu in built_in.of(GpuProfile) if gpu.max_cluster == 1]
    variant = next(each for each in built_in.of(Variant) if each.skeleton == "cluster")
    (problem,) = checks.check_all(Catalog((*cards, variant)))
    assert problem.reason == "it fits no device: none has clusters"
