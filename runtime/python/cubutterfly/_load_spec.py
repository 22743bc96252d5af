"""Makes functions of a user's spec, with no rebuild of the library."""

import inspect
import os
from collections.abc import Callable
from functools import partial, update_wrapper
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from cubutterfly import _pipeline_dispatch
from cubutterfly._pipelines.call import parse
from cubutterfly._replay.functions import replayed

if TYPE_CHECKING:
    from opwright.generator.pipelines.model import Pipeline


def load_spec(path: str | os.PathLike[str]) -> SimpleNamespace:
    """The functions of the pipelines in a spec file, as attributes with their names.

    Each is first checked against its reference, on its first case. Any fault of the spec raises a
    ValueError with its file and line. A function's `text` is what `cubutterflyLoadPipeline` takes.
    """
    from opwright.generator.pipelines import cases, files
    from opwright.generator.problems import SpecError

    is_path = isinstance(path, (str, os.PathLike))
    if not (is_path and os.path.isfile(path)):  # noqa: PTH113 - Path.is_file raises on a long name
        given = f"{os.fspath(path) if is_path else path!r:.200}"
        cause = f"there is no file {given}" if is_path else f"{given} is no str or Path"
        raise ValueError(f"load_spec takes the path of a spec file, and {cause}")
    try:
        loaded = files.load(Path(path))
    except SpecError as error:
        raise ValueError(str(error)) from None
    functions = {}
    for spec, program in loaded:
        function = functions[spec.name] = function_of(spec, program.text)
        case = cases.cases_of(spec, program)[0]
        try:
            badness = case.check(function, (2,), np.float32)
        except ValueError as error:
            problem = spec.problem(reason=str(error), way_out="correct its formulas or its sizes")
            raise ValueError(str(problem)) from None
        if badness > 1:
            by = f", by {badness:.3g} times what rounding explains" * (not program.is_modular)
            reason = f"differs from the formulas{by}"
            problem = spec.problem("reference", reason=reason, way_out="correct one of them")
            raise ValueError(str(problem))
    return SimpleNamespace(**functions)


def function_of(spec: "Pipeline", text: str) -> Callable[..., Any]:
    from opwright.generator.pipelines.model import FIELD_OPTIONS

    chosen = FIELD_OPTIONS if parse(text).is_modular else ()
    groups = (tuple(spec.inputs), tuple(spec.sizes), tuple(spec.scalars), chosen)
    names = (*spec.inputs, *spec.options)
    return _function(spec.name, spec.summary, text, names, groups, dict(spec.defaults))


class _Loaded(partial[Any]):
    """A function is pickled by its name, which no module has here, so this pickles its makings.

    Unlike a class of our own, a `partial` adds no Python call to a warm one.
    """

    makings: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return _function, self.makings


def _function(
    name: str,
    summary: str,
    text: str,
    names: tuple[str, ...],
    groups: tuple[tuple[str, ...], ...],
    own_defaults: dict[str, Any],
) -> _Loaded:
    """`groups` has the names of the inputs, the sizes, the scalars and a field's options."""
    keywords = dict.fromkeys((*groups[3], "algorithm"))
    parameter, defaults = inspect.Parameter, own_defaults | keywords
    signature = inspect.Signature(
        [
            parameter(
                each, parameter.POSITIONAL_OR_KEYWORD, default=defaults.get(each, parameter.empty)
            )
            for each in names
        ]
        + [parameter(each, parameter.KEYWORD_ONLY, default=None) for each in keywords]
    )
    every = {*names, *keywords}

    def function(*arguments: Any, **options: Any) -> Any:
        placed = dict(zip(names, arguments, strict=False))
        given: dict[str, Any] = defaults | placed | options
        if given.keys() != every or len(arguments) > len(names) or placed.keys() & options.keys():
            signature.bind(*arguments, **options)  # is slow, and raises Python's own error
        inputs, sizes, scalars, chosen = (
            tuple([given[each] for each in group]) for group in groups
        )
        return _pipeline_dispatch.run(text, inputs, sizes, scalars, given["algorithm"], chosen)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    vars(function).update(__signature__=signature, text=text)
    loaded = _Loaded(replayed(function))
    update_wrapper(loaded, function)
    loaded.makings = (name, summary, text, names, groups, own_defaults)
    return loaded
