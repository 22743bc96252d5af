"""Makes functions of a user's spec, with no rebuild of the library."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from cubutterfly import _pipeline_dispatch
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

    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises if the name is too long
        raise ValueError(f"load_spec takes the path of a spec file, and {str(path)!r:.200} is none")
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
            reason = f"differs from the formulas, by {badness:.3g} times what rounding explains"
            problem = spec.problem("reference", reason=reason, way_out="correct one of them")
            raise ValueError(str(problem))
    return SimpleNamespace(**functions)


def function_of(spec: "Pipeline", text: str) -> Callable[..., Any]:
    parameter, defaults = inspect.Parameter, {**spec.defaults, "algorithm": None}
    names = (*spec.inputs, *spec.options)
    signature = inspect.Signature(
        [
            parameter(
                name, parameter.POSITIONAL_OR_KEYWORD, default=defaults.get(name, parameter.empty)
            )
            for name in names
        ]
        + [parameter("algorithm", parameter.KEYWORD_ONLY, default=None)]
    )
    groups, every = (tuple(spec.inputs), spec.sizes, spec.scalars), {*names, "algorithm"}

    def function(*arguments: Any, **options: Any) -> Any:
        placed = dict(zip(names, arguments, strict=False))
        given: dict[str, Any] = defaults | placed | options
        if given.keys() != every or len(arguments) > len(names) or placed.keys() & options.keys():
            signature.bind(*arguments, **options)  # is slow, and raises Python's own error
        inputs, sizes, scalars = (tuple([given[name] for name in group]) for group in groups)
        return _pipeline_dispatch.run(text, inputs, sizes, scalars, given["algorithm"])

    function.__name__ = function.__qualname__ = spec.name
    function.__doc__ = spec.summary
    vars(function).update(__signature__=signature, text=text)
    return replayed(function)
