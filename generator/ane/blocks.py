"""Formulas and references of several lines: `name = expression`, then a result."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from opwright.generator.expression import FormulaError
from opwright.generator.reference import Reference, compile_reference

MAX_LINES = 64
RESULT = ""

# What references need and NumPy lacks.
_HELPERS = {"erf": np.vectorize(math.erf), "erfc": np.vectorize(math.erfc)}


def split(text: str) -> list[tuple[str, str]]:
    """The name and the expression of each line. The last name is RESULT."""
    lines = [line.strip() for line in text.splitlines() if line.split("#")[0].strip()]
    if len(lines) > MAX_LINES:
        raise FormulaError(f"{len(lines)} lines is past the limit of {MAX_LINES}", "shorten it")
    matches = [re.fullmatch(r"(?:([A-Za-z_]\w*)\s*=(?!=))?\s*(.*)", line) for line in lines]
    named = [(match[1] or RESULT, match[2]) for match in matches if match]
    if [name == RESULT for name, _ in named] != [False] * (len(named) - 1) + [True]:
        raise FormulaError(
            "the last line, and no other, must be a bare expression",
            "write `name = expression` on each line before the result",
        )
    return named


def reference(text: str, names: Collection[str]) -> Reference:
    lines: list[tuple[str, Reference]] = []
    for name, line in split(text):
        known = [*names, *_HELPERS, *(earlier for earlier, _ in lines)]
        lines.append((name, compile_reference(line, known)))

    def evaluate(arguments: Mapping[str, Any]) -> Any:
        values = {**_HELPERS, **arguments}
        for name, line in lines:
            values[name] = line(values)
        return values[RESULT]

    return evaluate
