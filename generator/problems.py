"""What is wrong with a spec: a place, a reason and a way out."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Problem:
    file: str
    line: int
    key: str
    reason: str
    way_out: str

    def __str__(self) -> str:
        subject = f"{self.key}: " if self.key else ""
        return f"{self.file}:{self.line}: {subject}{self.reason}\n  {self.way_out}"


class SpecError(Exception):
    """Every problem that one run found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))


def suggest(word: str, known: Iterable[str]) -> str:
    """A way out for an unknown word: the nearest known one, or else the whole list."""
    by_lower_case = {name.lower(): name for name in sorted(known)}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    if nearest:
        return f"did you mean `{by_lower_case[nearest[0]]}`?"
    return f"use one of: {', '.join(by_lower_case.values())}"
