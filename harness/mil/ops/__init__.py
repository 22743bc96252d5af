"""The MIL ops that the simulator knows. Importing each module registers its ops."""

from opwright.harness.mil.ops import contraction, elementwise, indexing, layout, reduction
from opwright.harness.mil.ops.registry import MAX_ELEMENTS, OPS, Op

__all__ = [
    "MAX_ELEMENTS",
    "OPS",
    "Op",
    "contraction",
    "elementwise",
    "indexing",
    "layout",
    "reduction",
]
