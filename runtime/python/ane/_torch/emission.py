"""Adds the device's nodes to an `ane.Graph`, by the rules in the ops' specs."""

import hashlib
from typing import Any
from weakref import WeakValueDictionary

import torch

from ane._constant import Constant
from ane._graph import Graph
from ane._library import halves
from ane._torch.errors import Unsupported
from ane._torch.kinds import CONVOLUTIONS
from ane._torch.nodes import MAX_RANK, Node, in_order, kept_from_zero
from ane._torch.rules import arguments_of, rule_for, why_unserved

_QUANTISED = {"embedding", "linear", *CONVOLUTIONS}

# By content, so that tied weights, and the graphs of one model, hold a single copy.
_shared: WeakValueDictionary[tuple[Any, ...], Constant] = WeakValueDictionary()


def unserved(outputs: list[Node]) -> list[Unsupported]:
    problems = []
    for node in in_order(outputs):
        if not node.is_computed_on_device:
            continue
        if rule_for(node) is None:
            problems.append(Unsupported(str(node.target), node.module, why_unserved(node)))
        elif len(node.shape) > MAX_RANK:
            reason = f"it has {len(node.shape)} axes, and the graph's tensors have up to {MAX_RANK}"
            problems.append(Unsupported(str(node.target), node.module, reason))
    return problems


def _input_name(node: Node) -> str:
    """The graph's messages put `input "..."` around it."""
    return node.label.removeprefix('input "').removesuffix('"')


class _Id(int):
    """A tensor's id, which a rule must not mistake for a number."""


class _Ops:
    """The graph's methods, for the rules."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __getattr__(self, name: str) -> Any:
        return lambda *arguments: _Id(getattr(self._graph, name)(*arguments))


class Emission:
    def __init__(self, outputs: list[Node], int8: bool) -> None:
        self.graph = Graph()
        self.feeds: list[Node] = []
        """The node for each of the graph's inputs."""
        self.results = [node for node in dict.fromkeys(outputs) if node.is_computed_on_device]
        self.constants: list[Constant] = []
        self.problems: list[Unsupported] = []
        self._int8 = int8
        self._ids: dict[Any, int] = {}
        for node in in_order(self.results):
            if node.is_computed_on_device:
                self._ids[node] = self._add(node)
        for node in self.results:
            self.graph.mark_output(self._ids[node])

    def _add(self, node: Node) -> int:
        weight = node.arguments.get("weight") if self._int8 and node.kind in _QUANTISED else None

        def tensor(value: Any, dtype: str = "float16") -> int:
            return self._tensor(value, dtype, value is weight)

        rule = rule_for(node)
        try:
            if rule is None:
                raise ValueError(why_unserved(node))
            made = int(rule.emit(_Ops(self.graph), tensor, arguments_of(node)))
            self.graph.set_name(made, node.label)
            is_shaped = tuple(self.graph.shape(made)) == node.shape
            return made if is_shaped else self.graph.view(made, node.shape)
        except ValueError as refusal:
            self.problems.append(Unsupported(str(node.target), node.module, str(refusal)))
            # A stand-in, so that the nodes after it are checked too.
            return self.graph.input("", [max(extent, 1) for extent in node.shape])

    def _tensor(self, value: Any, dtype: str, int8: bool) -> int:
        if isinstance(value, _Id):
            return int(value)
        if not isinstance(value, Node):
            return self.graph.constant(kept_from_zero(value))
        if value.is_computed_on_device:
            return self._ids[value]
        if (value, dtype, int8) not in self._ids:
            if value.is_constant and dtype == "float16":
                made = self.graph.constant(self._constant(value.value, int8))
            else:
                made = self.graph.input(_input_name(value), value.shape, dtype)
                self.feeds.append(value)
            self._ids[value, dtype, int8] = made
        return self._ids[value, dtype, int8]

    def _constant(self, values: torch.Tensor, int8: bool) -> Constant:
        narrow = values.to(torch.float16).contiguous()
        # NumPy converts slowly, so it is asked only where it may have an overflow to name.
        array = halves(values.numpy(), "a constant") if narrow.isinf().any() else narrow.numpy()
        key = (array.shape, int8, hashlib.sha256(array.data).digest())
        constant = _shared.get(key) or _shared.setdefault(key, Constant(array, int8))
        self.constants.append(constant)
        return constant
