"""Recognises small pieces of the importer's graph, and replaces them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

from ane._torch.kinds import VIEWS
from ane._torch.nodes import Node
from ane._torch.tracing import traced


@dataclass(frozen=True)
class SumOfSquares:
    """gain sum(x^2) + epsilon."""

    x: Node
    axes: list[int]
    gain: float
    epsilon: float


def sum_of_squares(node: Any) -> SumOfSquares | None:
    epsilon, gain = 0.0, 1.0
    for rest, addend in sides(node, "add"):
        if number_of(addend) is not None:
            node, epsilon = rest, number_of(addend)
    if is_a(node, "mul", "div") and (factor := factor_of(node)):
        node, gain = node.first, factor
    if not (is_a(node, "mean", "sum") and epsilon >= 0 and 0 < gain < float("inf")):
        return None
    square = node.first
    is_product = is_a(square, "mul") and square.first is square["other"]
    if not ((is_product or is_power(square, "square", 2)) and square.shape):
        return None
    rank = len(square.shape)
    axes = [axis % rank for axis in node.arguments.get("dim") or range(rank)]
    count = prod(square.shape[axis] for axis in axes) if node.kind == "mean" else 1
    return SumOfSquares(square.first, axes, gain / count, epsilon)


def replacement(node: Node, function: Callable[..., Any], *arguments: Any) -> Node:
    return as_node(traced(node.module, function, *arguments))


def as_node(value: Any) -> Node:
    assert isinstance(value, Node)
    return value


def is_a(value: Any, *kinds: str) -> bool:
    return isinstance(value, Node) and value.is_computed_on_device and value.kind in kinds


def is_view(value: Any) -> bool:
    """The same numbers in another shape. `view` can also read their bits as another type."""
    return is_a(value, *VIEWS) and value.value.dtype == value.first.value.dtype


def is_power(value: Any, kind: str, exponent: float) -> bool:
    return is_a(value, kind) or (is_a(value, "pow") and number_of(value["exponent"]) == exponent)


def sides(node: Any, *kinds: str) -> Iterator[tuple[Any, Any]]:
    """The operands of a sum or a product, in both orders."""
    if is_a(node, *kinds) and node.arguments.get("alpha", 1) == 1:
        yield node.first, node["other"]
        yield node["other"], node.first


def number_of(value: Any) -> Any:
    if isinstance(value, Node):
        return float(value.value) if value.is_constant and not value.shape else None
    return value


def factor_of(node: Node) -> float | None:
    """What a product or a quotient multiplies its first operand by, if that is a number."""
    number = number_of(node["other"])
    if not number or "rounding_mode" in node.arguments:
        return None
    return float(number if node.kind == "mul" else 1 / number)
