"""A pipeline's gradients, from pipelines that are derived from it."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from cubutterfly._arrays.base import Arrays
from cubutterfly._pipelines.call import Call, parse
from cubutterfly._pipelines.proof import prove
from cubutterfly._types import REAL_OF, SIXTEEN_BITS
from opwright.generated.python.cubutterfly_operators import OPERATORS
from opwright.generator.pipelines.adjoint import GRADIENT, Derived, adjoint
from opwright.generator.pipelines.shapes import Shapes

# Runs a pipeline's text on its inputs, sizes and scalars, and gives its results.
RunText = Callable[[str, Sequence[Any], Sequence[int], Sequence[Any]], Sequence[Any]]


def programs_for(call: Call, place: int) -> list[Derived] | None:
    """Those that give one input's gradient, or None if they cannot be derived."""
    if 0 in call.shapes.batch:
        return None
    sizes = tuple((name, int(value)) for name, value in call.shapes.sizes.items())
    return _derive(call.program.text, sizes, place)


@lru_cache(maxsize=1024)
def _derive(text: str, sizes: tuple[tuple[str, int], ...], place: int) -> list[Derived] | None:
    program = parse(text)
    op, name = OPERATORS[program.op], program.with_role("input")[place].name
    if (op.adjoint, op.normalize) != ("inverse", "optional"):
        return None
    return adjoint(Shapes.from_sizes(program, dict(sizes)), name, op.real_signal, _is_valid)


def _is_valid(derived: Derived) -> bool:
    sizes = tuple(zip(derived.program.names_of("size"), derived.sizes, strict=True))
    try:
        prove(derived.program.text, sizes)
    except ValueError:
        return False
    return True


def gradient(
    arrays: Arrays,
    run: RunText,
    call: Call,
    place: int,
    inputs: Sequence[Any],
    scalars: Sequence[Any],
    grads: Sequence[Any],
) -> Any:
    """In PyTorch's convention; None if it is zero. `programs_for` must have found the programs.

    A linear input need only have a shape and a type.
    """
    program, like = call.program, inputs[place]
    dtype = arrays.dtype_name(like.dtype)
    if arrays.dtype_name(grads[0].dtype) in SIXTEEN_BITS and dtype not in SIXTEEN_BITS:
        grads = [arrays.cast(grads[0], arrays.dtype("float32")), *grads[1:]]  # the results' type
    known = {a.name: x for a, x in zip(program.with_role("input"), inputs, strict=True)}
    known |= {GRADIENT + a.name: x for a, x in zip(call.outputs, grads, strict=True)}
    numbers, total = dict(zip(program.names_of("scalar"), scalars, strict=True)), None
    for own, sizes in programs_for(call, place) or ():
        taken = [known[array.name] for array in own.with_role("input")]
        (result,) = run(own.text, taken, sizes, [numbers[name] for name in own.names_of("scalar")])
        if (name := own.with_role("output")[0].name).startswith(GRADIENT):
            total = result if total is None else total + result
        else:
            known[name] = result
    if total is None:
        return None
    if dtype not in REAL_OF and arrays.dtype_name(total.dtype) in REAL_OF:
        total = total.real
    aligned = (1,) * (total.ndim - like.ndim) + tuple(like.shape)
    if shared := tuple([axis for axis, n in enumerate(aligned) if n != total.shape[axis]]):
        total = total.sum(shared)
    return arrays.cast(total.reshape(like.shape), like.dtype)
