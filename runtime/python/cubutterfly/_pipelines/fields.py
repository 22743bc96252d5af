"""What a call of a modular pipeline chooses: its field, roots and order, and its scalars.

All are constants of a plan. They travel as one more line of the pipeline's text, so that whatever
caches or traces a call tells them apart.
"""

import ast
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from cubutterfly import _arguments
from cubutterfly._request import ORDERS, Request
from cubutterfly._workload import Chosen
from opwright.generator.pipelines import program

_MARK = "chosen "

parse = lru_cache(maxsize=1024)(program.parse)


def text_with(text: str, scalars: Sequence[Any], options: Sequence[Any]) -> str:
    """`options` has the field, the modulus, the root and the order."""
    field, modulus, root, order = options
    own_order = "natural" if field is None else _arguments.field(field).order
    order = _arguments.choice(own_order if order is None else order, "order", ORDERS)
    lists = (
        _arguments.integers(modulus, "modulus"),
        _arguments.elements(root, "root", field),
        [_residue(text, place, value, field) for place, value in enumerate(scalars)],
    )
    numbers = ", ".join([_literal(each) for each in lists])
    return f"{text}{_MARK}{(field and str(field), str(order))}, {numbers}\n"


def _literal(numbers: Sequence[int] | None) -> str:
    """In hexadecimal, since Python refuses to print a very long decimal."""
    if numbers is None:
        return "None"
    # PyTorch's compiler fixes a symbolic integer that is used as an index.
    return f"({''.join([f'{operator.index(n):#x},' for n in numbers])})"


def _residue(text: str, place: int, value: Any, field: str | None) -> int:
    if isinstance(value, int):
        return value
    name = parse(text).names_of("scalar")[place]
    if type(value).__name__.endswith("Tracer"):
        raise TypeError(
            f"`{name}` is a constant of a plan, so it cannot be traced; "
            "give an integer, or make it an input of the type residue[()]"
        )
    if len(numbers := _arguments.elements(value, name, field) or ()) != 1:
        raise TypeError(f"`{name}` must be one integer, not {value!r}")
    return numbers[0]


@lru_cache(maxsize=1024)
def chosen_in(text: str) -> Chosen | None:
    """None for a pipeline of floats. Raises if the choices do not fit the pipeline."""
    own = parse(text)
    if not own.is_modular:
        return None
    if not (line := text.splitlines()[-1]).startswith(_MARK):
        raise ValueError(f"{own.name} has no field yet; call its function, which takes `field`")
    (field, order), moduli, roots, scalars = ast.literal_eval(line.removeprefix(_MARK))
    request = Request(own.op, moduli=moduli, roots=roots, order=order, field=field)
    request.check()
    if len(request.primes) > 1:
        raise ValueError(f"{own.name} takes one modulus, not a list; call it once for each")
    if roots is not None and len(roots) != len(own.axes):
        raise ValueError(f"give a root for each of the {len(own.axes)} axes, not {len(roots)}")
    residues = (value % request.primes[0] for value in scalars)
    return Chosen(request.reduced(), tuple(zip(own.names_of("scalar"), residues, strict=True)))


def limbs_of(chosen: Chosen | None, array: program.Array) -> tuple[int, ...]:
    """The further axis that a wide field's array has."""
    if chosen and chosen.request.limb_axes and array.type == "residue":
        return (chosen.request.limbs,)
    return ()
