"""Works out a formula's steps in NumPy, so that a spec can be tried before it is compiled."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opwright.generator.formula import blocks
from opwright.generator.formula.primitives import PRIMITIVES
from opwright.generator.formula.reference import Reference
from opwright.generator.formula.steps import Steps

Array = NDArray[Any]


def evaluate(steps: Steps, operands: Mapping[str, Any], dtype: np.dtype[Any]) -> Array:
    """Every value has that type. Unsigned integers wrap, and floats may become inf or NaN."""
    values: list[Array] = []
    with np.errstate(all="ignore"):
        for step in steps:
            if step.function == "operand":
                value = operands[step.operand]
            elif step.function == "constant":
                value = step.constant % 256**dtype.itemsize if dtype.kind == "u" else step.constant
            else:
                value = apply(step.function, [values[index] for index in step.arguments])
            values.append(np.asarray(value, dtype))
    return values[-1]


def apply(primitive: str, arguments: Sequence[Array]) -> Array:
    names = PRIMITIVES[primitive].parameters
    return np.asarray(_function(primitive)(dict(zip(names, arguments, strict=True))))


@cache
def _function(name: str) -> Reference:
    primitive = PRIMITIVES[name]
    return blocks.reference(primitive.numpy.format(*primitive.parameters), primitive.parameters)
