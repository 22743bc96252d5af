"""GPU profiles: the resources of a card, and the winners that were measured on it."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from opwright.generator.model import Record, Spec

MOST_WINNER_AXES = 2

Word = Annotated[int, Field(gt=0, lt=2**64)]


class Winner(Record):
    """The fastest variant for a transform of packed data.

    It also serves another batch, if both hold twice the L2's size.
    """

    operator: str
    """The op's name in its spec."""
    storage: str
    """The element type."""
    shape: Annotated[tuple[Word, ...], Field(min_length=1, max_length=MOST_WINNER_AXES)]
    """The length of each axis."""
    batch: Word
    """The number of transforms that was timed."""
    modulus: Word | None = None
    """The prime of a modular op. Without it, the winner serves every prime."""
    inverse: bool = False
    """It serves only the inverse. Otherwise it serves both directions, bar a real FFT's."""
    in_place: bool = False
    """It serves only in-place plans. Otherwise it serves both placements."""
    variant: str
    """The variant's ID."""
    milliseconds: PositiveFloat
    """Its time."""


class GpuProfile(Spec):
    """A card's resources, which `opwright simulate` and `opwright explain` can stand in for."""

    section = "device"
    family = "gpu"

    description: str
    """The card's name."""
    compute_capability: tuple[PositiveInt, NonNegativeInt]
    """Major and minor."""
    multiprocessors: PositiveInt
    """The number of SMs."""
    threads_per_multiprocessor: PositiveInt
    """The most resident threads of one SM."""
    shared_bytes_per_block: PositiveInt
    """The most shared memory that a block can opt in to."""
    shared_bytes_per_multiprocessor: PositiveInt
    """The shared memory of one SM."""
    l2_bytes: PositiveInt
    """The size of the L2 cache."""
    max_cluster: PositiveInt
    """The most blocks in a cluster; 1 on a card without clusters."""
    winners: tuple[Winner, ...] = ()
    """Written by `opwright calibrate`. A card without any logs `hardware-profile-miss`."""
