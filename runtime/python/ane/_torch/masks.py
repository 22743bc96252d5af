"""Models hide a score by adding -1e9 or the lowest float32 to it. Here that becomes a number that
fp16 holds, wherever only a softmax or a maximum can see it.

The number stays finite, as the model's is, so a row that is hidden whole does not become NaN.
"""

from math import inf
from typing import Any

import torch

from ane._torch.kinds import VIEWS
from ane._torch.nodes import LARGEST_HALF, Node, Place, in_order, users_of
from ane._torch.tracing import traced

# Two masks can be added without leaving fp16.
_HIDDEN = -30000.0

_COMBINE = {"add", "clamp", "clamp_min", "masked_fill", "maximum", "where"}
_CARRY = {"cat", "expand", "permute", "select", "slice", *VIEWS, *_COMBINE}
_ABSORB = {"_softmax", "amax", "exp", "max", "sigmoid", "softmax"}
_ATTENTION = "scaled_dot_product_attention"


def narrow_masks(outputs: list[Node]) -> set[Node]:
    """Gives the nodes whose very negative values on the example are masks, and not data."""
    users = users_of(outputs)
    absorbed: set[Node] = set()
    narrowed: dict[Node, Node] = {}

    def absorbs(user: Node | None, node: Node) -> bool:
        if user is not None and user.kind == _ATTENTION:
            return node not in (user["query"], user["key"], user["value"])
        return user is not None and (user.kind in _ABSORB or (_carries(user) and user in absorbed))

    def narrow(value: Any) -> Any:
        if isinstance(value, float | int):
            return _HIDDEN if -inf < value <= -LARGEST_HALF else value
        if not isinstance(value, Node) or value.is_computed_on_device:
            return value
        if value not in narrowed and value.value.is_floating_point():
            value.place = value.place if value.is_constant else Place.HOST
            narrowed[value] = traced(value.module, _narrowed, value)
        return narrowed.get(value, value)

    order = [node for node in in_order(outputs) if node.is_computed_on_device]
    for node in reversed(order):
        if all(absorbs(user, node) for user in users[node]):
            absorbed.add(node)
    # Data that reaches a softmax without meeting anything holds no mask.
    masked: set[Node] = set()
    for node in reversed(order):
        is_mask = any(u and (u.kind == _ATTENTION or u in masked) for u in users[node])
        if node in absorbed and (node.kind in _COMBINE or is_mask):
            masked.add(node)
    for node in order:
        if node.kind == _ATTENTION:
            node.arguments["attn_mask"] = narrow(node["attn_mask"])
        elif node in masked and _carries(node):
            node.arguments = {name: narrow(value) for name, value in node.arguments.items()}
        elif node in masked and _scales_a_mask(node):
            node.arguments["other"] = narrow(node["other"])
        if node in absorbed and not masked.isdisjoint(node.operands):
            masked.add(node)
    return {node for node in masked if _carries(node) or node.kind == "mul"}


def _carries(node: Node) -> bool:
    """Whether a very negative operand leaves the result very negative, or does not reach it."""
    return node.kind in _CARRY and node.arguments.get("alpha", 1) >= 1


def _scales_a_mask(node: Node) -> bool:
    """As in `(1 - keep) * -1e9`. A large factor on other data is a temperature, and must stay."""
    if node.kind != "mul" or isinstance(node["other"], Node):
        return False
    return bool(((node.first.value == 0) | (node.first.value >= 1)).all())


def _narrowed(mask: torch.Tensor) -> torch.Tensor:
    return torch.where((mask <= -LARGEST_HALF) & (mask > -inf), _HIDDEN, mask)
