"""Kernel variants: a skeleton, its parameters, and where it is legal."""

from typing import Annotated, Literal

from pydantic import Field

from opwright.generator.butterfly.ops import Ring
from opwright.generator.model import Spec


class Variant(Spec):
    section = "variant"
    name_pattern = r"[a-z][a-z0-9-]*"

    summary: str
    skeleton: Literal["tile", "cluster", "trail", "passes"]
    """One block a row; one cluster a row; two passes in one launch; or one launch a pass."""
    method: Literal["direct", "rader", "bluestein"] = "direct"
    """How an axis is computed when it has a prime factor that no codelet covers."""
    rings: tuple[Ring, ...] = ("real", "complex", "wrapping", "modular")
    thread_bytes: Annotated[int, Field(ge=32, le=512)]
    """The registers that a thread fills with data, which bounds the radix."""
    tile_bytes: Annotated[int, Field(ge=1024)]
    """The data that a block aims to hold."""
