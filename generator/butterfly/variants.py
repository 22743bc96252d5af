"""Kernel variants: a skeleton, its parameters, and where it is legal."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from opwright.generator.butterfly.ops import Ring
from opwright.generator.model import Spec


class Variant(Spec):
    """A kernel skeleton with sizes, which the planner fits to each workload."""

    section = "variant"
    name_pattern = r"[a-z][a-z0-9-]*"

    skeleton: Literal["tile", "cluster", "trail", "relay", "passes", "bands", "straddle"]
    """One block a row; one cluster a row; every pass in one launch; two passes in one launch and a
    third in another; one launch a pass; that, with a cluster for each band of long columns; or two
    launches that each take a digit of the second fastest axis."""
    method: Literal["direct", "rader", "bluestein"] = "direct"
    """How an axis is computed when it has a prime factor that no codelet covers."""
    rings: tuple[Ring, ...] = get_args(Ring)
    """The rings of the ops that it serves."""
    thread_bytes: Annotated[int, Field(ge=32, le=512)]
    """The registers that a thread fills with data, which bounds the radix."""
    registers: Annotated[int, Field(ge=32, le=255)]
    """The registers that a thread may use in all, which sets how many blocks are resident."""
    tile_bytes: Annotated[int, Field(ge=1024, le=1 << 20)]
    """The data that a block aims to hold. A longer row takes what it needs."""
    run_bytes: Literal[8, 16, 32, 64, 128, 256, 512] = 64
    """The shortest piece of global memory that neighbouring threads should touch together."""
    lag_percent: Annotated[int, Field(ge=0, le=1000)] = 100
    """How far a trailing pass hangs back, beyond one row, as a share of the tiles in flight."""
    persistent: bool = False
    """Whether a trailing launch's blocks stay and loop. It suits one block a multiprocessor."""
