import json

import pytest

from opwright import paths
from opwright.generator import generation
from opwright.generator.problems import SpecError
from opwright.harness.simulators import gpu

VARIANT = next(
    iter(json.loads((paths.GENERATED / "manifest" / "cubutterfly.json").read_bytes())["variants"])
)


@pytest.fixture
def load_with(load_text):
    return lambda **sections: load_text(json.dumps({"version": 1, **sections}), "own.json")


def card_with(**changes):
    winner = {"operator": "ntt", "storage": "uint64", "shape": [4, 8], "batch": 3}
    winner |= {"modulus": 2**64 - 59, "variant": VARIANT, "milliseconds": 0.5} | changes
    return {"own": gpu.profiles()["tiny"].model_dump() | {"family": "gpu", "winners": [winner]}}


def test_a_winner_becomes_a_row_of_the_application_table(load_with):
    table = generation.render(load_with(device=card_with()))["cubutterfly/selection_tables.h"]
    assert f'(1), CUBUTTERFLY_DATA_UINT64, 2, {{4u, 8u}}, 3u, {2**64 - 59}u, "{VARIANT}"}}' in table
    l2_bytes = gpu.profiles()["tiny"].l2_bytes
    assert f'MeasuredDevice{{"own", 7, 0, 2, {l2_bytes}u, kWinnersOn_own}}' in table


@pytest.mark.parametrize(
    ("sections", "problem"),
    [
        ({"device": card_with(variant="gone")}, "winners.0.variant: no variant is named `gone`"),
        ({"device": card_with(operator="dct")}, "no op is named `dct`"),
        ({"device": card_with(storage="fp32")}, "`ntt` does not take `fp32`"),
        ({"device": card_with(operator="fwht", storage="fp32")}, "`fwht` has no modulus"),
        ({"alias": {VARIANT: {"rings": ["real"]}}}, f"the ID `{VARIANT}` is also defined in"),
        (
            {"alias": {"new": {"rings": ["real"], "skeleton": "tiles"}}},
            "(?s)is no skeleton.*`tile`",
        ),
    ],
)
def test_problems(load_with, sections, problem):
    with pytest.raises(SpecError, match=problem):
        load_with(**sections)
