"""A part of the generator: the spec models it owns, their cross-checks and its output."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from opwright.generator.catalog import Catalog
from opwright.generator.model import Spec
from opwright.generator.problems import Problem

# A path under generated/, and that file's text.
File = tuple[str, str]


@dataclass(frozen=True)
class Part:
    models: tuple[type[Spec], ...]
    render: Callable[[Catalog], Iterable[File]]
    check: Callable[[Catalog], Iterable[Problem]] = lambda _: ()
