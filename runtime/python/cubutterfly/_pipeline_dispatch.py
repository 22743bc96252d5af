"""Where every pipeline's function goes."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from cubutterfly import _arguments
from cubutterfly._arrays.base import Arrays, Guard, guard_each
from cubutterfly._cache import NO_SHORTCUT, plan_cache
from cubutterfly._dispatch import check_same_library
from cubutterfly._imported import imported
from cubutterfly._launch import Bound
from cubutterfly._libraries import is_compiling, library_of
from cubutterfly._modular import constant_like
from cubutterfly._pipelines import fields, running
from cubutterfly._pipelines.call import parse
from cubutterfly._pipelines.job import find_job

_shortcuts = plan_cache._shortcuts
_are_sizes, _are_scalars = frozenset({int}).issuperset, frozenset({int, float}).issuperset


def run(
    text: str,
    inputs: Sequence[Any],
    sizes: tuple[Any, ...],
    scalars: Sequence[Any],
    algorithm: str | None = None,
    field_options: Sequence[Any] = (),
) -> Any:
    """Gives the one output, or a tuple of them."""
    if field_options:
        text, scalars = fields.text_with(text, scalars, field_options), ()
        if not is_compiling() and any(map(_is_pythons, inputs)):
            inputs = _with_residues(text, inputs)
    is_plain = (
        not is_compiling() and _are_sizes(map(type, sizes)) and _are_scalars(map(type, scalars))
    )
    if is_plain:
        try:
            shape = inputs[0].shape
            shortcuts = _shortcuts.get((text, sizes, algorithm, shape), ())
            shortcuts += _shortcuts.get((text, sizes, algorithm, len(shape)), ())
        except NO_SHORTCUT:
            shortcuts = ()
        for shortcut in shortcuts:
            if (results := shortcut(inputs, scalars)) is not None:
                return results[0] if len(results) == 1 else tuple(results)

    if algorithm is not None and not isinstance(algorithm, str):
        raise TypeError(f"`algorithm` must be an ID, not {algorithm!r}")
    if algorithm == "measure":
        raise ValueError("a pipeline cannot be measured; give `algorithm` an ID, or leave it out")
    arrays = library_of(inputs[0])
    for place, x in enumerate(inputs):
        if library_of(x) is not arrays:
            check_same_library(arrays, x, f"`{parse(text).with_role('input')[place].name}`")
    inputs = [arrays.asarray(x) for x in inputs]
    if not is_compiling():
        sizes = tuple([_size(text, place, value) for place, value in enumerate(sizes)])
    scalars = [_scalar(arrays, text, place, value) for place, value in enumerate(scalars)]
    bind: Callable[..., Bound] = running.bind
    if arrays.is_traced:
        from cubutterfly._jax import pipelines as in_jax

        results = in_jax.run(text, inputs, sizes, scalars, algorithm)
    elif arrays.namespace is imported.torch:
        from cubutterfly._torch import pipelines as in_torch

        results, bind = in_torch.run(text, inputs, sizes, scalars, algorithm), in_torch.bind
    else:
        with arrays.beside(inputs[0]):
            results = bind(arrays, text, inputs, sizes, algorithm).run(inputs, scalars)
    if is_plain and all(map(arrays.can_guard, inputs)):
        if plan_cache._is_repeat(key := (text, sizes, algorithm, inputs[0].shape)):
            with arrays.beside(inputs[0]):
                bound = bind(arrays, text, inputs, sizes, algorithm)
            _remember(key, guard_each([*map(arrays.guard, inputs)]), bound)
        else:
            _remember_any_rows(arrays, text, inputs, sizes, algorithm)
    return results[0] if len(results) == 1 else tuple(results)


def _is_pythons(x: Any) -> bool:
    """Whether it may hold integers that no array's type does."""
    return isinstance(x, (int, list, tuple)) or (isinstance(x, np.ndarray) and x.dtype == object)


def _with_residues(text: str, inputs: Sequence[Any]) -> list[Any]:
    """Python's integers mean their values. A single one suits any library and any field."""
    chosen, given = fields.chosen_in(text), [*inputs]
    assert chosen
    declared = parse(text).with_role("input")
    places = [place for place, array in enumerate(declared) if array.type == "residue"]
    first = next((i for i in (*places, *range(len(inputs))) if type(inputs[i]) is not int), 0)
    arrays = library_of(inputs[first])
    for place in places:
        if library_of(x := inputs[place]) is arrays and (type(x) is not int or place == first):
            given[place] = arrays.adopt(chosen.request, x)
    like = arrays.asarray(given[first])
    for place in places:
        if type(x := given[place]) is int:
            given[place] = constant_like(arrays, chosen.request, x, like)
    return given


def _remember(key: Hashable, are_alike: Guard, bound: Bound) -> None:
    run = bound.run

    def shortcut(inputs: Sequence[Any], scalars: Sequence[float]) -> Any:
        return run(inputs, scalars) if are_alike(inputs) else None

    plan_cache._add_shortcut(key, shortcut, bound.plans)


def _remember_any_rows(
    arrays: Arrays, text: str, likes: Sequence[Any], sizes: tuple[int, ...], algorithm: str | None
) -> None:
    """Leaves a shortcut for a packed first input with any number of rows, such as tokens."""
    like, *others = likes
    if not plan_cache._is_repeat(key := (text, sizes, algorithm, like.ndim)):
        return
    if any(getattr(x, "requires_grad", False) or not arrays.is_addressable(x) for x in likes):
        return
    job, rows = find_job(arrays, text, likes, sizes, algorithm)
    is_alike = arrays.guard_any_shape(like)
    if not is_alike or job.varying != [True, *[False] * len(others)]:
        return
    first = job.call.program.with_role("input")[0]
    if job.call.limbs(first) or like.ndim != len(job.call.shapes.batch + first.extents):
        return
    merged, entry = len(rows), like.shape[len(rows) :]
    are_alike = guard_each([is_alike, *map(arrays.guard, others)])

    def shortcut(inputs: Sequence[Any], scalars: Sequence[float]) -> Any:
        shape = tuple(inputs[0].shape)  # PyTorch's own kind is slow to slice
        if shape[merged:] != entry or math.prod(rows := shape[:merged]) < 2:
            return None
        if not are_alike(inputs) or not (bound := running.on_gpu(arrays, job, rows)):
            return None
        if plan_cache._is_repeat(own := (text, sizes, algorithm, shape)):
            _remember(own, are_alike, bound)
        return bound.run(inputs, scalars)

    plan_cache._add_shortcut(key, shortcut, ())


def _size(text: str, place: int, value: Any) -> Any:
    if type(value) is int and abs(value) < 2**62:
        return value
    name = parse(text).names_of("size")[place]
    size = _arguments.integer(value, name)
    if isinstance(size, int) and not abs(size) < 2**62:
        raise ValueError(f"`{name}` is past the limit of 2^62")
    return int(size) if isinstance(size, bool) else size


def _scalar(arrays: Arrays, text: str, place: int, value: Any) -> Any:
    if isinstance(value, (int, float)):
        return float(value)
    if arrays.is_traced and library_of(value) is arrays:
        return value
    name = parse(text).names_of("scalar")[place]
    if _arguments.has_derivative(value):
        raise ValueError(f"the scalar `{name}` gets no derivative; detach it")
    return _arguments.real(value, name)
