"""Neural Engine profiles: the limits of a chip."""

from typing import Annotated

from pydantic import Field, StringConstraints

from opwright.generator.model import Spec

# The profile of a chip that no other profile claims, and of a machine without a Neural Engine.
GENERIC = "generic"

Extent = Annotated[int, Field(gt=0, le=2**30)]


class Chip(Spec):
    """The limits of one Neural Engine."""

    section = "device"
    family = "ane"

    description: str
    """The chip, and where the figures come from."""
    measured: bool = False
    """True only if the figures were measured on the chip."""
    architecture: Annotated[str, StringConstraints(pattern=r"^\w+$")] | None = None
    """How the system's name for the chip starts. Without it, the profile is chosen by name only."""
    cores: Extent
    """The cores that the system reports."""
    max_channels: Extent
    """The largest C of a tensor."""
    max_seq: Extent
    """The largest S of a tensor."""
    sram_bytes: Annotated[int, Field(gt=0, lt=2**63)]
    """The working set above which a graph is split into several dispatches."""
