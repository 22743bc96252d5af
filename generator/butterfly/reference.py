"""A butterfly op's NumPy reference: its mathematics once more, in other terms than its step."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Literal

import numpy as np

from opwright.generator.formula.reference import Reference, compile_reference
from opwright.generator.model import Identifier, Record
from opwright.generator.problems import FormulaError

# What an expression may name; the harness gives each its value.
_COMMON_NAMES = ("x", "j", "n", "bits", "popcount")
_SPECIAL_NAMES = ("w", "dft", "m", "paley")
_compiled = cache(compile_reference)


def index_names(length: int) -> dict[str, Any]:
    """The values of the names that depend on the length alone."""
    stages = np.arange(length.bit_length() - 1)
    return {
        "n": length,
        "popcount": lambda index: np.bitwise_count(index).astype(np.int64),
        "bits": lambda index: index[..., None] >> stages & 1,
    }


class ButterflyReference(Record):
    """One axis of length `n`, never scaled by 1/N. Give each direction a term, a whole, or both.

    Expressions may use `np.` functions, `popcount(i)`, and `bits(i)`, which adds a last axis of
    index bits. An op with matrices has `m[stage, row, column]`, an op with Paley orders has the
    matrix `paley`, and a modular op has its forward root `w` and the exact `dft(x, w)`.
    """

    forward_term: str | None = None
    """What the value `x` at input index `j` contributes to output index `k`."""
    inverse_term: str | None = None
    """The same for the inverse."""
    combine: Literal["add", "max", "min", "logaddexp", "and", "or", "xor"] = "add"
    """How the terms of one output come together."""
    forward: str | None = None
    """The whole transform of the last axis of `x`. Without it, terms serve a few bits at a time."""
    inverse: str | None = None
    """The same for the inverse."""
    slow_axis: Identifier | None = None
    """The op whose reference serves every axis but the last, if it is another."""

    def whole(self, direction: str, names: Sequence[str] = _SPECIAL_NAMES) -> Reference | None:
        text = getattr(self, direction)
        return _compiled(text, (*_COMMON_NAMES, *names)) if text else None

    def term(self, direction: str, names: Sequence[str] = _SPECIAL_NAMES) -> Reference | None:
        text = getattr(self, f"{direction}_term")
        return _compiled(text, (*_COMMON_NAMES, *names, "k")) if text else None

    def faults(
        self, invertible: bool, has_roots: bool, names: Sequence[str]
    ) -> Iterator[tuple[str, str, str]]:
        """The key, the reason and the way out of each problem."""
        for direction in ("forward", "inverse") if invertible else ("forward",):
            term = f"{direction}_term"
            if has_roots and not getattr(self, direction):
                yield direction, "an op with roots needs the whole transform", f"add `{direction}`"
            elif not (getattr(self, direction) or getattr(self, term)):
                yield term, f"the {direction} has no reference", f"add `{term}` or `{direction}`"
            for key, build in ((direction, self.whole), (term, self.term)):
                try:
                    build(direction, names)
                except FormulaError as error:
                    yield from ((key, *fault) for fault in error.faults)
