"""GPU profiles: the resources of a card, and the winners that were measured on it."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from opwright.generator.model import Record, Spec

Word = Annotated[int, Field(gt=0, lt=2**64)]


class Winner(Record):
    """The fastest variant for a forward, out-of-place transform of packed data.

    It also serves inverse and in-place plans, and another batch if both hold twice the L2's size.
    """

    operator: str
    """The op's name in its spec."""
    storage: str
    shape: Annotated[tuple[Word, ...], Field(min_length=1, max_length=2)]
    batch: Word
    modulus: Word | None = None
    """The prime of a modular op. Without it, the winner serves every prime."""
    variant: str
    milliseconds: PositiveFloat


class GpuProfile(Spec):
    section = "device"
    family = "gpu"

    description: str
    compute_capability: tuple[PositiveInt, NonNegativeInt]
    multiprocessors: PositiveInt
    threads_per_multiprocessor: PositiveInt
    shared_bytes_per_block: PositiveInt
    shared_bytes_per_multiprocessor: PositiveInt
    l2_bytes: PositiveInt
    max_cluster: PositiveInt
    """The most blocks in a cluster; 1 on a card without clusters."""
    winners: tuple[Winner, ...] = ()
    """Written by `opwright calibrate`. A card without any logs `hardware-profile-miss`."""
