"""Keeps activations within fp16 by holding the large ones divided by a power of two.

A node's exponent is e when the graph holds its value over 2^e. Most operators can work on such
operands: a sum needs one exponent for them all, a product adds theirs, and a norm cancels it.
Any other operator needs its operands as they are, and it is an error if those do not fit.

An exponent is negative where a weight, an input or a product is so small that it would turn
subnormal, which the device's products flush to 0.
"""

from dataclasses import dataclass
from math import ceil, isfinite, log2
from typing import Any

import torch

from ane._torch.kinds import CONVOLUTIONS, VIEWS
from ane._torch.nodes import LARGEST_HALF, Node, Place, evaluate, in_order, mapped, rewritten
from ane._torch.tracing import traced
from ane._torch.underflow import check_underflow

# Other inputs may give activations four times the example's.
_TARGET = 2.0**14
_SMALLEST_NORMAL = 2.0**-14
# Below this, fp16 keeps fewer than six bits.
_NEARLY_LOST = 2.0**-18
# An activation whose peak is below this has many subnormal values.
_FAINT = 2.0**-12
# A weight or an input whose peak is below this is magnified, to a peak of about _ORDINARY.
_TINY = 2.0**-6
_ORDINARY = 2.0**-2
# A result that an operator left magnified stays so, if it is smaller than this.
_SMALL = 2.0**-4
# A factor is magnified for its product's sake up to this peak.
_LARGEST_FACTOR = 2.0**8
_LARGEST_STEP = 14
_ANY_EXPONENT = -1000

# The arguments that, multiplied together by a positive number, multiply the result by it.
_LINEAR: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(
        [*VIEWS, "expand", "permute", "select", "slice", "abs", "neg", "relu", "leaky_relu"],
        ("self",),
    ),
    **dict.fromkeys(["amax", "amin", "mean", "sum"], ("self",)),
    **dict.fromkeys(["avg_pool1d", "avg_pool2d", "max_pool1d", "max_pool2d"], ("self",)),
    **dict.fromkeys(["add", "sub", "rsub", "where"], ("self", "other")),
    **dict.fromkeys(["max", "maximum", "min", "minimum"], ("self", "other")),
    **dict.fromkeys(["clamp", "clamp_max", "clamp_min"], ("self", "min", "max")),
    **dict.fromkeys(["constant_pad_nd", "masked_fill"], ("self", "value")),
    "cat": ("tensors",),
    "embedding": ("weight",),
    "hardtanh": ("self", "min_val", "max_val"),
    "upsample_nearest2d": ("input",),
}
_BOUNDS = {"max", "max_val", "min", "min_val"}
_COMPARISONS = {"eq", "ge", "gt", "le", "lt", "ne"}
_SUMS_OF_PRODUCTS = {"bmm", "linear", "matmul", "mm", *CONVOLUTIONS}
_POWERS = {"reciprocal": -1.0, "rsqrt": -0.5, "sqrt": 0.5}
_NORMS = {"group_norm", "layer_norm", "rms_norm"}
# These have reached their limits long before fp16 ends.
_SATURATING = {"erf", "hardsigmoid", "relu6", "sigmoid", "sign", "tanh"}


@dataclass(frozen=True)
class Rescaled:
    outputs: list[Node]
    output_exponents: list[int]
    activations: dict[str, int]
    """The exponent of each activation that is held divided."""


def rescaled(outputs: list[Node], masked: set[Node]) -> Rescaled:
    ranges = _Ranges(masked)
    held = rewritten(outputs, ranges.rewrite)
    check_underflow(held, ranges.faint(held))
    return Rescaled(held, [ranges.exponent(node) for node in held], ranges.activations)


class _Ranges:
    """`_fit` and its helpers scale a node's arguments, and give the exponent of its result."""

    def __init__(self, masked: set[Node]) -> None:
        self.activations: dict[str, int] = {}
        self._masked = masked
        self._exponents: dict[Node, int] = {}
        self._peaks: dict[Node, float] = {}
        # What each multiplied copy was made from, and each that has been made.
        self._originals: dict[Node, Node] = {}
        self._copies: dict[tuple[Node, int], Node] = {}

    def exponent(self, value: Any) -> int:
        return self._exponents.get(value, 0) if isinstance(value, Node) else 0

    def faint(self, outputs: list[Node]) -> dict[Node, str]:
        """The activations that stay so small that fp16 loses some of their bits, with names."""
        return {
            node: f"{self._original(node).label} is at most {self._peak(node):.3g}"
            for node in in_order(outputs)
            if node.is_computed_on_device
            and 0 < self._peak(node) * 2.0 ** -self.exponent(node) < _FAINT
        }

    def rewrite(self, node: Node) -> Node:
        if not node.is_computed_on_device:
            return node
        made = self._fit(node)
        self._exponents[node] = made
        if made > 0:
            self._check_precision(node, made)
        if made == 0 and self._peak(node) > LARGEST_HALF:
            raise self._overflow(node, "as its operator does not commute with a scale")
        if made == 0 or (made < 0 and self._peak(node) < _SMALL):
            return node
        wanted = max(self._need(node), 0)
        if wanted:
            self.activations[node.label] = max(wanted, self.activations.get(node.label, 0))
        return self._at(node, wanted)  # type: ignore[no-any-return]

    def _fit(self, node: Node) -> int:
        kind, names = node.kind, list(node.arguments)
        if kind in _LINEAR:
            return self._linear(node, _LINEAR[kind], self._need(node))
        if kind in _COMPARISONS:
            self._linear(node, ("self", "other"), 0)
            return 0
        if kind in _SUMS_OF_PRODUCTS or kind in ("mul", "div"):
            return self._product(node, *names[:2])
        power = node["exponent"] if kind == "pow" else _POWERS.get(kind)
        if isinstance(power, float | int) and power and float(2 * power).is_integer():
            return self._power(node, power)
        if kind in _NORMS:
            # Epsilon is magnified too, and stays at most 1.
            least = min(ceil(_exponent_for(node["eps"], 1) / 2), 0)
            node.arguments["eps"] *= 4.0 ** -self._hold(node, "input", least)
            self._restore(node, names[1:])
            return 0
        if kind == "scaled_dot_product_attention":
            return self._attention(node)
        self._restore(node, names)
        return 0

    def _linear(self, node: Node, names: tuple[str, ...], least: int) -> int:
        given = {name: node[name] for name in names if node.arguments.get(name) is not None}
        # A bound that the example never reaches is no reason to divide.
        counted = [value for name, value in given.items() if name not in _BOUNDS]
        values = [each for value in counted for each in (value if type(value) is list else [value])]
        exponent = max(least, *map(self._held, values))
        for name, value in given.items():
            is_list = isinstance(value, list)
            scaled = [self._at(each, exponent) for each in (value if is_list else [value])]
            node.arguments[name] = scaled if is_list else scaled[0]
        self._restore(node, [name for name in node.arguments if name not in names])
        return exponent

    def _product(self, node: Node, first: str, second: str) -> int:
        sign = -1 if node.kind == "div" else 1
        if not isinstance(node[second], Node):
            is_shrunk = node[second] and self._peak(node) < _TINY
            natural = self._held(node[first]) + (
                self._held(node[second] ** sign) if is_shrunk else 0
            )
            exponent = max(self._need(node), min(natural, 0))
            node.arguments[second] *= 2.0 ** (sign * (self._hold(node, first) - exponent))
            return exponent
        exponents = {name: self._held(node[name]) for name in (first, second)}
        natural = exponents[first] + sign * exponents[second]
        least = max(self._need(node), self._need_of_partial_sums(node))
        if sign > 0 and 0 < self._peak(node) * 2.0**-natural < _TINY:
            # A run of layers that each shrink their input would fade away.
            name = first if node[first].is_constant else second
            room = exponents[name] - _exponent_for(self._peak(node[name]), _LARGEST_FACTOR)
            wanted = natural - max(least, _exponent_for(self._peak(node), _ORDINARY))
            gain = max(min(wanted, room), 0)
            exponents[name] -= gain
            natural -= gain
        exponent = max(natural, least)
        for _ in range(exponent - natural):
            # The larger operand has more to spare before it turns subnormal.
            size = {name: self._peak(node[name]) * 2.0**-e for name, e in exponents.items()}
            exponents[first if sign < 0 else max(size, key=size.__getitem__)] += 1
        if node.arguments.get("bias") is not None:
            exponents["bias"] = exponent
        for name, each in exponents.items():
            node.arguments[name] = self._at(node[name], each)
        return exponent

    def _need_of_partial_sums(self, node: Node) -> int:
        """In any order, a partial sum is at most the sum of the terms of one sign."""
        if node.kind not in _SUMS_OF_PRODUCTS:
            return _ANY_EXPONENT
        a, b = node.operands[:2]
        terms = b.value.numel() // b.shape[0] if "weight" in node.arguments else a.shape[-1]
        bound = self._peak(a) * self._peak(b) * terms
        if bound > LARGEST_HALF:
            magnitudes = evaluate(node, lambda each: self._original(each).value.abs())
            bound = _peak((magnitudes + node.value.abs()) / 2)
        return _exponent_for(bound, LARGEST_HALF)

    def _power(self, node: Node, power: float) -> int:
        exponent = self._held(node.first)
        if power > 0:
            exponent = max(exponent, ceil(self._need(node) / power))
        exponent += not float(exponent * power).is_integer()
        node.arguments["self"] = self._at(node.first, exponent)
        if power < 0 and self._peak(node) * 2.0 ** -(exponent * power) > LARGEST_HALF:
            raise self._overflow(node, "as its operand comes too near 0")
        return int(exponent * power)

    def _attention(self, node: Node) -> int:
        if exponent := self._hold(node, "query", 0) + self._hold(node, "key", 0):
            scale = node["scale"] or node["query"].shape[-1] ** -0.5
            node.arguments["scale"] = scale * 2.0**exponent
        self._restore(node, ["attn_mask"])
        return self._hold(node, "value")

    def _hold(self, node: Node, name: str, least: int = _ANY_EXPONENT) -> int:
        """Brings an argument into range, and gives its exponent."""
        exponent = max(self._held(node[name]), least)
        node.arguments[name] = self._at(node[name], exponent)
        return exponent

    def _restore(self, node: Node, names: list[str]) -> None:
        """Gives these arguments their true values."""

        def restore(operand: Node) -> Any:
            if operand.value.is_floating_point() and self._peak(operand) > LARGEST_HALF:
                if node.kind not in _SATURATING:
                    raise self._overflow(operand, f"as {node.label} needs its true value")
                exponent = self._held(operand)
                bound = _TARGET * 2.0**-exponent
                operand = traced(
                    node.module, torch.clamp, self._at(operand, exponent), -bound, bound
                )
                self._exponents[operand] = exponent
            return self._at(operand, 0)

        for name in names:
            node.arguments[name] = mapped(node[name], Node, restore)

    def _held(self, value: Any) -> int:
        """The exponent that a value has, or that it should get as it enters the graph."""
        if isinstance(value, Node) and value.is_computed_on_device:
            return self.exponent(value)
        peak = self._peak(value)
        return _exponent_for(peak, _ORDINARY) if 0 < peak < _TINY else max(self._need(value), 0)

    def _at(self, value: Any, exponent: int) -> Any:
        if not isinstance(value, Node):
            return value * 2.0**-exponent if exponent else value
        if self.exponent(value) == exponent:
            return value
        original = self._original(value)
        if (original, exponent) not in self._copies:
            if original.target is None and not original.is_constant:
                original.place = Place.HOST
                self.activations |= {original.label: exponent} if exponent > 0 else {}
            copy, left = original, self.exponent(original) - exponent
            while left:
                step = max(-_LARGEST_STEP, min(left, _LARGEST_STEP))
                copy, left = traced(original.module, torch.mul, copy, 2.0**step), left - step
            self._copies[original, exponent] = copy
            self._exponents[copy], self._originals[copy] = exponent, original
        return self._copies[original, exponent]

    def _original(self, node: Node) -> Node:
        """The node whose `value` is the true one."""
        return self._originals.get(node, node)

    def _need(self, value: Any) -> int:
        return _exponent_for(self._peak(value), _TARGET)

    def _peak(self, value: Any) -> float:
        if not isinstance(value, Node):
            return abs(value) if isfinite(value) else 0.0
        node = self._original(value)
        if node not in self._peaks:
            data = node.value
            self._peaks[node] = _peak(data[data > -LARGEST_HALF] if node in self._masked else data)
        return self._peaks[node]

    def _check_precision(self, node: Node, exponent: int) -> None:
        sizes = node.value.abs()
        sizes = sizes[sizes >= _SMALLEST_NORMAL]
        if int((sizes * 2.0**-exponent < _NEARLY_LOST).sum()) * 4 > sizes.numel():
            raise ValueError(
                f"{node.label} must be divided by 2^{exponent} to fit fp16 on the example, which "
                "would lose its small values; compute it outside the imported module"
            )

    def _overflow(self, node: Node, why: str) -> ValueError:
        return ValueError(
            f"{self._original(node).label} reaches {self._peak(node):.3g} on the example, past "
            f"fp16's {LARGEST_HALF:g}. It cannot be rescaled exactly, {why}. Scale it in the "
            "model, or compute it outside the imported module"
        )


def _exponent_for(peak: float, limit: float) -> int:
    return ceil(log2(peak / limit)) if peak else _ANY_EXPONENT


def _peak(values: torch.Tensor) -> float:
    """The largest finite magnitude."""
    if not values.numel():
        return 0.0
    low, high = torch.aminmax(values.float() if values.dtype == torch.bool else values)
    peak = max(-float(low), float(high))
    return peak if isfinite(peak) else float(values.abs().nan_to_num(0, 0, 0).max())
