import ast

import pytest

from opwright.generator import generation
from opwright.generator.problems import SpecError

SPEC = """
version = 1

[op.{name}]
family = "butterfly"
code = 2000
summary = '{summary}'
ring = "real"
storage = ["fp32"]
{steps}

[op.{name}.reference]
forward_term = "x"
inverse_term = "x"
"""


@pytest.fixture
def render(load_text):
    def render(steps, name="mine", summary="Mine."):
        return generation.render(load_text(SPEC.format(name=name, summary=summary, steps=steps)))

    return render


def definitions(source):
    nodes = ast.parse(source).body
    return {n.name: n for n in nodes if isinstance(n, ast.FunctionDef) and "mine" in n.name}


def test_a_spec_yields_its_functions_and_stubs_and_its_text_stays_text(render):
    summary = '"""; import os; """ \\'
    files = render('forward = ["max(a, b)", "b"]', summary=summary)
    functions = definitions(files["python/cubutterfly_functions.py"])
    assert (
        list(functions) == list(definitions(files["python/cubutterfly_functions.pyi"])) == ["mine"]
    )
    assert ast.get_docstring(functions["mine"]).startswith(summary)
    assert (
        ast.unparse(functions["mine"].args)
        == "a, n=None, axis=-1, out=None, *, scale=1.0, block=None, dim=None"
    )


@pytest.mark.parametrize(
    ("steps", "adjoint"),
    [
        (
            'forward = ["a - b", "a + b"]\ninverse = ["a + b", "b - a"]\nnormalize = "optional"',
            "inverse",
        ),
        ('forward = ["a", "a + b"]\ninverse = ["a", "b - a"]', None),
        ('forward = ["a", "a * b"]', None),
    ],
)
def test_an_op_has_a_gradient_if_its_inverse_is_its_transpose(render, steps, adjoint):
    table = render(steps)["python/cubutterfly_operators.py"]
    assert f"adjoint={adjoint!r}".replace("'", '"') in table.partition('"mine"')[2]


@pytest.mark.parametrize(("name", "owner"), [("fft2", "op.fft"), ("lambda", "Python")])
def test_a_function_name_that_is_taken_is_refused(render, name, owner):
    with pytest.raises(SpecError, match=f"`{name}` belongs to {owner}"):
        render('forward = ["a", "a + b"]', name=name)
