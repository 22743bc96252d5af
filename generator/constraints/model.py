"""What the Neural Engine refuses or gets wrong, and who reported it."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from opwright.generator.catalog import Catalog
from opwright.generator.constraints.rules import CompileBudget, Dimension, Rule
from opwright.generator.model import Record, Spec
from opwright.generator.problems import Problem

Level = Literal["refuse", "avoid", "note"]


class Witness(Spec):
    """A project whose reports the constraints cite."""

    section = "witness"

    project: str
    """Its name, and where to find it."""
    chip: str
    """The hardware that it ran on."""
    os: str = "not stated"
    """The system that it ran on."""


class Evidence(Record):
    """One report for or against a rule."""

    witness: str
    """The name of a `[witness.NAME]` table, in this file or another."""
    finding: str
    """What the witness saw."""
    disputes: bool = False
    """True if the finding speaks against the rule."""


class Constraint(Spec):
    """Something that the Neural Engine refuses or gets wrong."""

    section = "constraint"
    name_pattern = r"[A-Za-z][A-Za-z0-9_]*"

    rule: Rule
    """What is checked. Its `kind` decides its other keys."""
    level: Level
    """`refuse`: an error everywhere. `avoid`: emitters obey it, the checker warns. `note`: told."""
    message: str
    """What goes wrong on the device."""
    workaround: str
    """What to do instead."""
    chips: tuple[str, ...] = ()
    """For a note: the only chips that it is shown for."""
    evidence: Annotated[tuple[Evidence, ...], Field(min_length=1)]
    """Who reported it."""

    @property
    def label(self) -> str:
        """The name in messages: R21 for each of its parts, such as `R21_seq`."""
        return re.sub(r"^(R\d+)_.*", r"\1", self.name)

    @property
    def binds_emitters(self) -> bool:
        return self.level != "note"

    def check(self) -> Iterator[Problem]:
        if self.chips and self.binds_emitters:
            yield self.problem(
                "chips",
                reason="only a note can be limited to some chips: emitted MIL runs on all of them",
                way_out="drop `chips`, or put the chip's limit in its profile",
            )
        match self.rule:
            case Dimension(min=least, max=int(most)) if least > most:
                reason = f"no extent is at least {least} and at most {most}"
                yield self.problem("rule", "min", reason=reason, way_out="lower `min`")
            case CompileBudget() as budget if budget.refuse_after > budget.device_fails_after:
                reason = "libane would go on compiling after the device has failed"
                way_out = f"use at most {budget.device_fails_after}"
                yield self.problem("rule", "refuse_after", reason=reason, way_out=way_out)


def constraints_of(catalog: Catalog) -> list[Constraint]:
    """Sorted as a reader counts: R2 before R10."""
    return sorted(
        catalog.of(Constraint), key=lambda c: re.sub(r"\d+", lambda n: n[0].zfill(9), c.name)
    )
