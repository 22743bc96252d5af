"""libane's logarithm has a floor, so each call checks that no operand went below it."""

import torch

from ane._torch.kinds import LOGARITHMS
from ane._torch.nodes import Node, in_order
from ane._torch.tracing import traced

_FLOOR = 8e-6


def least_operands(outputs: list[Node]) -> list[tuple[str, Node]]:
    """For each logarithm in the graph, its label and a node for its smallest operand."""
    watched = []
    for node in in_order(outputs):
        if node.is_computed_on_device and node.kind in LOGARITHMS:
            least = traced(node.module, lambda x: torch.amin(x.reshape(-1), 0, True), node.first)
            check_floor(node.label, float(least.value), "the example")
            watched.append((node.label, least))
    return watched


def check_floor(label: str, least: float, given: str) -> None:
    if least < _FLOOR:
        raise ValueError(
            f"{label} takes the logarithm of {least:.3g} on {given}, and fp16's stops at {_FLOOR}; "
            "clamp its input, or take the logarithm outside the imported module"
        )
