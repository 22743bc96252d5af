"""An op with roots of unity is refused if its reference describes another transform."""

import json
import re

import pytest
import tomli

from opwright import paths
from opwright.generator.butterfly import python_api
from opwright.generator.butterfly.twists import twist_of
from opwright.generator.problems import FormulaError

FOLDER = paths.BUILT_IN_SPECS / "ops" / "butterfly"
OPS = {
    name: op
    for file in ("fft.toml", "ntt.toml")
    for name, op in tomli.loads((FOLDER / file).read_text())["op"].items()
}
OTHER = "it describes another transform"


def copy_of(name, keys=None, **reference):
    op = OPS[name] | {"code": 30000, "reference": OPS[name]["reference"] | reference}
    del op["python"]
    return json.dumps({"version": 1, "op": {"mine": op | (keys or {})}})


@pytest.mark.parametrize(
    ("name", "key", "text", "problem"),
    [
        ("fft", "forward", "np.fft.fft(x * np.exp(-1j * np.pi * j / n))", OTHER),
        ("fft", "forward", "np.fft.fft(x) / np.sqrt(n)", OTHER),
        ("fft", "forward", "np.fft.fft(x * (-1) ** j)", OTHER),
        ("fft", "inverse", "np.fft.ifft(x)", f"{OTHER}.*exp.2 pi i j k / n., unscaled"),
        ("fft", "forward_term", "x * np.cos(np.pi * (j + 0.5) * k / n)", OTHER),
        ("fft", "forward", "np.fft.fft(x) * np.nan", OTHER),
        ("fft", "forward", "np.fft.rfft(x.real)", r"the shape \(5,\), where the op gives \(8,\)"),
        ("fft", "forward", "np.fft.fft(x, axis=3)", "it fails at length 8"),
        ("fft", "forward_term", "'text'", "no array of numbers"),
        ("rfft", "inverse", "np.fft.irfft(x, norm='forward')", "at length 5 it gives the shape"),
        ("ntt", "forward", "dft(x * w ** j, w)", OTHER),
        ("ntt", "inverse_term", "x * w ** (j * k)", rf"{OTHER}.* w\^\(-j k\)"),
        ("negacyclic_ntt", "forward", "dft(x, w ** 2)", OTHER),
    ],
)
def test_another_transform_is_refused(problems_of, name, key, text, problem):
    (found,) = problems_of(copy_of(name, **{key: text}), "mine.json")
    assert re.search(f"reference.{key}: .*{problem}", found), found


def test_a_forgotten_twist_is_refused(problems_of):
    found = problems_of(copy_of("negacyclic_ntt", {"load": "x * shift ** j"}), "mine.json")
    assert len(found) == 4 and all(OTHER in problem for problem in found)


def test_wrap_is_short_for_the_negacyclic_load(load_text):
    keys = {"wrap": "negacyclic", "load": None, "root_order": None}
    op = load_text(copy_of("negacyclic_ntt", keys), "mine.json").ops("butterfly")[-1]
    assert (op.name, op.twist, op.twist.may_stop_short) == ("mine", (2, 1), True)
    assert twist_of("2 * n", "w ** (3 * j) * shift ** j * x * (w * w) ** -j") == op.twist


@pytest.mark.parametrize(
    ("load", "problem"),
    [
        ("x * shift ** j + 1", "is not `x` times powers"),
        ("x * shift ** j * w ** (j * j)", "is not `x` times powers"),
        ("x * (3 * shift) ** j", "is not `x` times powers"),
        ("x * w ** j", "every NTT takes the caller's shift"),
    ],
)
def test_a_load_that_the_twiddles_cannot_take_is_refused(load, problem):
    with pytest.raises(FormulaError) as caught:
        twist_of("n", load)
    assert problem in caught.value.faults[0][0]


def test_a_load_needs_the_modular_ring_and_no_wrap(problems_of):
    found = problems_of(copy_of("fft", {"load": "x", "wrap": "negacyclic"}), "mine.json")
    for problem in ("load: .*it needs the modular ring", "load: every NTT", "wrap: is short for"):
        assert any(re.search(problem, each) for each in found), found


def test_the_same_transform_in_other_terms_is_taken(load_text):
    spec = copy_of("fft", forward="x @ np.exp(-2j * np.pi * np.outer(j, j) / n)")
    assert load_text(spec, "mine.json").ops("butterfly")[-1].name == "mine"


@pytest.mark.parametrize("named", [None, "fwht"])
def test_the_package_gives_a_real_ffts_slow_axes_to_the_complex_one(load_text, named):
    files = dict(python_api.PART.render(load_text(copy_of("rfft", slow_axis=named), "mine.json")))
    assert 'slow_axis="fft"' in files["python/cubutterfly_operators.py"].partition('"mine"')[2]
