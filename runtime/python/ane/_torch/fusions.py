"""Recognises what models spell out, and folds constants into the layer before them.

This is for range and accuracy as much as for speed: the square in a spelt-out norm overflows fp16
from 256 on, while the op is safe over all of it. Each pattern looks back from its last node, and
gives a replacement or None.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ane._torch.kinds import CONVOLUTIONS
from ane._torch.nodes import LARGEST_HALF, Node, evaluate, invoke, rewritten, users_of
from ane._torch.patterns import (
    as_node,
    factor_of,
    is_a,
    is_power,
    is_view,
    number_of,
    replacement,
    sides,
    sum_of_squares,
)

_SMOOTH = {"add", "div", "erf", "mul", "pow", "sigmoid", "tanh"}
_ACTIVATIONS: tuple[Callable[[Tensor], Tensor], ...] = (
    F.gelu,
    partial(F.gelu, approximate="tanh"),
    F.silu,
)
_DEEPEST_ACTIVATION = 10
# To the library's check of masks, anything below this hides a key.
_HIDING = -100


def fused(outputs: list[Node]) -> list[Node]:
    """The result needs lowering again."""
    return rewritten(outputs, _Fusions(outputs).rewrite)


class _Fusions:
    def __init__(self, outputs: list[Node]) -> None:
        self._uses = {node: len(users) for node, users in users_of(outputs).items()}

    def rewrite(self, node: Node) -> Node:
        if not node.is_computed_on_device:
            return node
        patterns = (_views, _rms_norm, _activation, self._folded, self._attention, _grouped_heads)
        result = next(filter(None, (pattern(node) for pattern in patterns)), node)
        # A replacement may be an older node, which keeps the uses that it had.
        if result is not node:
            self._uses[result] = self._uses.get(result, 0) + self._uses[node]
        return result

    def _is_private(self, node: Any, *kinds: str) -> bool:
        return is_a(node, *kinds) and self._uses.get(node) == 1

    def _folded(self, node: Node) -> Node | None:
        """A scale or a shift for each channel, such as a batch norm leaves, joins the weights."""
        for layer, constant in sides(node, "mul", "add"):
            if not self._is_private(layer, "linear", "rms_norm", *CONVOLUTIONS):
                continue
            has_bias = "bias" in layer.arguments
            if not (isinstance(constant, Node) and all(e.is_constant for e in layer.operands[1:])):
                continue
            axis = 1 if layer.kind in CONVOLUTIONS else len(layer.shape) - 1
            extents = (1,) * (len(layer.shape) - len(constant.shape)) + constant.shape
            is_by_channel = constant.value.numel() == extents[axis] and node.shape == layer.shape
            if not constant.is_constant or not is_by_channel or layer.arguments.get("transposed"):
                continue
            # A mask must stay apart from the data, so that it can be narrowed.
            if not ((constant.value > -LARGEST_HALF) & constant.value.isfinite()).all():
                continue
            if not has_bias and (node.kind == "add" or len(layer["weight"].shape) > 1):
                continue

            def fold(given: dict[str, Any], values: Tensor, layer: Node = layer) -> Any:
                weight, bias = given["weight"], given.get("bias")
                values = values.reshape(-1).expand(len(weight)).to(weight.dtype)
                if node.kind == "add":
                    given["bias"] = values if bias is None else bias + values
                else:
                    given["weight"] = weight * values.reshape(-1, *[1] * (weight.dim() - 1))
                    given |= {} if bias is None else {"bias": bias * values}
                return invoke(layer.target, layer.target, given)

            return replacement(layer, fold, layer.arguments, constant)
        return None

    def _attention(self, node: Node) -> Node | None:
        """softmax(q k' scale + masks) v."""
        if not is_a(node, "matmul", "bmm") or not self._is_private(
            node.first, "softmax", "_softmax"
        ):
            return None
        shares, v = node.operands
        scores, scale, masks = shares.first, 1.0, []
        while (
            self._is_private(scores, "add") and scores["alpha"] == 1 and len(scores.operands) == 2
        ):
            scores, mask = scores.operands
            masks.append(mask)
        if self._is_private(scores, "mul", "div") and factor_of(scores) is not None:
            scores, scale = scores.first, factor_of(scores) or 0
        is_plain = self._is_private(scores, "matmul", "bmm") and scores.shape == shares.shape
        if not is_plain or shares["dim"] % len(shares.shape) != len(shares.shape) - 1:
            return None
        if not 2**-14 <= scale <= 2**14 or not all(m.value.is_floating_point() for m in masks):
            return None
        # The op would refuse this bias, as a boolean mask that was passed by mistake.
        if masks and _is_zeros_and_ones(reduce(torch.add, (mask.value for mask in masks))):
            return None

        def attend(q: Tensor, transposed_k: Tensor, v: Tensor, masks: list[Tensor]) -> Tensor:
            mask = reduce(torch.add, masks).to(q.dtype) if masks else None
            return F.scaled_dot_product_attention(q, transposed_k.mT, v, mask, scale=scale)

        return replacement(node, attend, *scores.operands, v, masks)


def _is_zeros_and_ones(bias: Tensor) -> bool:
    visible = bias[bias >= _HIDING]
    return bool(((visible == 0) | (visible == 1)).all() and visible.any())


def _views(node: Node) -> Node | None:
    """Chains of views or of permutations become one, and one that changes nothing goes."""
    if is_a(node, "permute"):
        source, order = node.first, [axis % len(node.shape) for axis in node["dims"]]
        if is_a(source, "permute"):
            inner = [source["dims"][axis] % len(order) for axis in order]
            if inner == sorted(inner):
                return as_node(source.first)
            return replacement(node, torch.permute, source.first, inner)
        return source if order == sorted(order) else None
    if not (is_a(node, "expand", "slice") or is_view(node)):
        return None
    source = node.first
    if is_view(node) and is_view(source):
        if source.first.shape == node.shape:
            return as_node(source.first)
        return replacement(node, torch.reshape, source.first, node.shape)
    return source if source.shape == node.shape else None


def _rms_norm(node: Node) -> Node | None:
    """x over the root of its squares along one axis, which is a layer norm's second half too."""
    pairs = [(x, root) for x, root in sides(node, "mul") if is_power(root, "rsqrt", -0.5)]
    if is_a(node, "div") and "rounding_mode" not in node.arguments:
        pairs += [(node.first, node["other"])] * is_power(node["other"], "sqrt", 0.5)
    for x, root in pairs:
        squares = sum_of_squares(root.first)
        if not (squares and squares.x is x and len(squares.axes) == 1):
            continue
        [axis] = squares.axes
        if root.shape != (*x.shape[:axis], 1, *x.shape[axis + 1 :]):
            continue

        def norm(x: Tensor, axis: int, gain: float, epsilon: float) -> Tensor:
            if axis != x.dim() - 1:
                return norm(x.movedim(axis, -1), x.dim() - 1, gain, epsilon).movedim(-1, axis)
            size = x.shape[axis]
            weight = torch.full([size], (gain * size) ** -0.5, dtype=x.dtype)
            return F.rms_norm(x, [size], weight, epsilon / (gain * size))

        return replacement(node, norm, x, axis, squares.gain, squares.epsilon)
    return None


def _activation(node: Node) -> Node | None:
    """A smooth function of one tensor that agrees with GELU or SiLU, however it is written."""
    source = _smooth_source(node, _DEEPEST_ACTIVATION) if node.kind == "mul" else node
    if source is node or not source.value.is_floating_point():
        return None
    grid = torch.linspace(-12, 12, 193, dtype=torch.float64)

    def value_of(step: Node) -> Any:
        if step is source:
            return grid
        return step.value if step.is_constant else evaluate(step, value_of)

    values = value_of(node)
    for known in _ACTIVATIONS:
        if torch.allclose(values, known(grid), rtol=1e-6, atol=1e-6):
            return replacement(node, known, source)
    return None


def _smooth_source(node: Node, depth: int) -> Node:
    """The farthest tensor of which a node is a smooth function, and of nothing else."""
    if depth == 0 or not is_a(node, *_SMOOTH) or "rounding_mode" in node.arguments:
        return node
    tensors = {each for each in node.operands if number_of(each) is None}
    sources = {_smooth_source(each, depth - 1) for each in tensors}
    return sources.pop() if len(sources) == 1 else node


def _grouped_heads(node: Node) -> Node | None:
    """Keys and values that were repeated for each query head are read as they were."""
    if not is_a(node, "scaled_dot_product_attention"):
        return None
    k, v = _unrepeated(node["key"]), _unrepeated(node["value"])
    if not (k and v and k.shape[1] == v.shape[1]):
        return None

    def attend(given: dict[str, Any], k: Tensor, v: Tensor) -> Any:
        grouped = {"key": k.squeeze(2), "value": v.squeeze(2), "enable_gqa": True}
        return invoke(node.target, node.target, given | grouped)

    return replacement(node, attend, node.arguments, k, v)


def _unrepeated(heads: Node) -> Node | None:
    """The tensor of [B,KV,1,T,D] whose third axis was expanded and then merged into the second."""
    if not (is_view(heads) and is_a(heads.first, "expand") and len(heads.first.shape) == 5):
        return None
    source: Node = heads.first.first
    unrepeated = (heads.shape[0], heads.first.shape[1], 1, *heads.shape[2:])
    is_merged = heads.shape[1] == heads.first.shape[1] * heads.first.shape[2]
    return source if is_merged and source.shape == unrepeated else None
