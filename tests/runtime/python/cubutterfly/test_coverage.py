"""A pipeline's `store` writes each element once, or no plan is made."""

import random

import numpy as np
import pytest

from cubutterfly._library import check_pipeline
from cubutterfly._load_spec import function_of
from cubutterfly._workload import PipelineWorkload, View
from opwright.generated.python.cubutterfly_pipelines import TEXTS
from opwright.generator.pipelines import files
from opwright.generator.pipelines.lowering import lower

SPEC = """
version = 1
[op.moved]
family = "pipeline"
summary = "Moves bins."
inputs = { x = "complex[..., m, n]" }
rows = { t = "m" }
transform = "fft"
load = "x[t, j]"
outputs = { out = "complex[..., m, n]" }
store = "out[t, k] = y"
reference = "np.fft.fft(x)"
cases = [{ m = 2, n = 3 }]
"""


@pytest.fixture(scope="module")
def with_store(tmp_path_factory):
    file = tmp_path_factory.mktemp("coverage") / "moved.toml"
    file.write_text(SPEC)
    ((spec, _),), ops = files.load(file), files._built_in().of(files.ButterflyOp)
    return lambda store: (spec, lower(spec.model_copy(update={"store": store}), ops, {}).text)


def refusal(text, m, n):
    try:
        check_pipeline(PipelineWorkload(text, (), (("x", View((m, n), (n, 1), "float32")),), None))
    except ValueError as error:
        return str(error)
    return None


def test_a_store_that_is_right_only_at_some_sizes(path, with_store):
    function = function_of(*with_store("out[t, 2 * k % n] = y"))
    assert function(np.ones((2, 3), np.float32)).tolist() == [[3, 0, 0]] * 2
    with pytest.raises(ValueError, match=r"writes out\[0, 0\] 2 times, not once"):
        function(np.ones((2, 4), np.float32))


@pytest.mark.parametrize(
    ("store", "wrong"),
    [
        ("out[m - 1 - t, min(2 * k, 2 * (n - k) - 1)] = y", None),
        ("out[(k * m + t) // n, (k * m + t) % n] = y", None),
        (
            f"out[t, {' + '.join(f'k // {2**b} % 2 * {2 ** (15 - b)}' for b in range(16))}] = y",
            None,
        ),
        ("if t * n + k != 123456789: out[t, k] = y", "out[1883, 52501] 0 times"),
        ("out[t, k + (t == 9999 and k == 7)] = y", "out[9999, 7] 0 times"),
        ("out[t, (k * k + t * t) % n] = y", "jump more than 2^18 times"),
    ],
)
def test_a_billion_elements_are_not_visited(with_store, store, wrong):
    found = refusal(with_store(store)[1], 2**14, 2**16)
    assert wrong in found if wrong else found is None


def test_the_bounds_of_a_large_plane_are_proved():
    text, x = TEXTS["dct_3_plane"], View((9999, 8192), (8192, 1), "float32")
    check_pipeline(PipelineWorkload(text, (), (("x", x),), None))


def test_random_index_maps_agree_with_a_count(with_store):
    draw, verdicts = random.Random(0), set()

    def number(depth):
        if depth == 0:
            return draw.choice(["t", "k", "k", "n", str(draw.randrange(-9, 9))])
        a, b, c = number(depth - 1), number(draw.randrange(depth)), draw.choice([-3, 2, 3, 4, "n"])
        forms = [
            f"{a} + {b}",
            f"{a} - {b}",
            f"{a} * {b}",
            f"{a} // {c}",
            f"{a} % {c}",
            f"{a} * {c}",
        ]
        forms += [f"abs({a})", f"min({a}, {b})", f"max({a}, {b})", f"{a} if {b} < {c} else {b}"]
        return f"({draw.choice([*forms, f'{a} // (abs({b}) + 1)'])})"

    for _ in range(300):
        m, n = draw.randrange(1, 12), draw.randrange(1, 30)
        test = f"{number(2)} {draw.choice(['<', '<=', '==', '!='])} {number(1)}"
        test += draw.choice(["", f" and {number(1)}", f" or {number(1)} > 2"])
        lines = [
            (f"({each})", f"(t + {number(0)}) % m", f"({draw.choice(['k', number(2)])}) % n")
            for each in (test, f"not ({test})")
        ]
        if draw.random() < 0.5:
            lines[1] = (lines[1][0], *lines[0][1:])
        counts = np.zeros((m, n), int)
        for line in lines:
            code = compile(", ".join(line), "line", "eval")
            for t, k in np.ndindex(m, n):
                holds, *at = eval(code, {"t": t, "k": k, "m": m, "n": n})
                counts[tuple(at)] += bool(holds)
        store = "\n".join("if {}: out[{}, {}] = y".format(*line) for line in lines)
        found, wrong = refusal(with_store(store)[1], m, n), np.argwhere(counts != 1)
        verdicts.add(found is None)
        if wrong.size:
            assert f"out{wrong[0].tolist()} {counts[tuple(wrong[0])]} times" in found, store
        else:
            assert found is None, store
    assert verdicts == {False, True}
