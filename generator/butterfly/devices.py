"""GPU profiles: the resources of a card."""

from pydantic import NonNegativeInt, PositiveInt

from opwright.generator.model import Spec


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
