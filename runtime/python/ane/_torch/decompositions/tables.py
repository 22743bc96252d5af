"""The two tables that this package's other modules fill."""

from collections.abc import Callable
from typing import Any

Table = dict[str, Callable[..., Any]]

NORMAL_FORMS: Table = {}
"""Tried before the specs' rules."""
DECOMPOSITIONS: Table = {}
"""Tried where no rule applies."""


def serves(table: Table, *kinds: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        table.update(dict.fromkeys(kinds, function))
        return function

    return register
