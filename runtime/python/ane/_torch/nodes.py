"""The importer's graph: PyTorch operators, each with its value on the example."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from math import copysign
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from opwright.generated.python.ane_abi import LIBANE_MAX_RANK

MAX_RANK = LIBANE_MAX_RANK
LARGEST_HALF = 65504.0
_SMALLEST_HALF = 2.0**-24


class Place(Enum):
    CONSTANT = "known at import"
    HOST = "computed from the inputs by PyTorch, before the graph runs"
    DEVICE = "in libane's graph"


@dataclass(eq=False, repr=False)
class Node:
    value: torch.Tensor
    place: Place
    target: Any = None
    """The operator's overload. An input or a constant has none."""
    arguments: dict[str, Any] = field(default_factory=dict)
    """By the names of the operator's schema, in its order, with defaults filled in."""
    item: int | None = None
    """Which result this is, of an operator that gives several."""
    module: str = ""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.value.shape)

    @property
    def kind(self) -> str:
        """The operator without its overload, such as "add" for aten.add.Tensor."""
        return str(self.target.overloadpacket).removeprefix("aten.") if self.target else ""

    @property
    def label(self) -> str:
        return f"{self.target} in {self.module}" if self.target else self.module

    @property
    def is_constant(self) -> bool:
        return self.place is Place.CONSTANT

    @property
    def is_computed_on_device(self) -> bool:
        return self.place is Place.DEVICE and self.target is not None

    @property
    def is_integer(self) -> bool:
        dtype = self.value.dtype
        return not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool)

    @property
    def first(self) -> Any:
        """The first argument, which schemas call `self` or `input`."""
        return next(iter(self.arguments.values()))

    @property
    def operands(self) -> list["Node"]:
        return list(nodes_in(self.arguments.values()))

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if not self.is_constant:
            raise ValueError("its weights must be constant, but they depend on the inputs")
        return np.asarray(self.value.numpy(), dtype, copy=copy)


def kept_from_zero(number: float) -> float:
    """An operand as the graph gets it: an epsilon must not round to 0."""
    return number and copysign(max(abs(number), _SMALLEST_HALF), number)


def nodes_in(values: Iterable[Any]) -> Iterator[Node]:
    for value in values:
        if isinstance(value, Node):
            yield value
        elif isinstance(value, list | tuple):
            yield from nodes_in(value)


def mapped(value: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    """`value`, with each instance of `kind` in it converted."""
    if isinstance(value, kind):
        return convert(value)
    if isinstance(value, list | tuple):
        return [mapped(each, kind, convert) for each in value]
    if isinstance(value, dict):
        return {name: mapped(each, kind, convert) for name, each in value.items()}
    return value


def invoke(target: Any, function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    """Calls a function that has the signature of the operator `target`."""
    by_keyword = {each.name for each in target._schema.arguments if each.kwarg_only}
    positional = [value for name, value in arguments.items() if name not in by_keyword]
    return function(*positional, **{name: arguments[name] for name in by_keyword})


def evaluate(node: Node, value_of: Callable[[Node], torch.Tensor]) -> Any:
    result = invoke(node.target, node.target, mapped(node.arguments, Node, value_of))
    return result if node.item is None else result[node.item]


def in_order(outputs: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """What the outputs need, short of the known nodes. Each node follows its operands."""
    ordered: dict[Node, None] = {}
    pending = [(node, False) for node in reversed(list(outputs))]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            ordered[node] = None
        elif node not in ordered and node not in known:
            pending.append((node, True))
            pending += [(operand, False) for operand in reversed(node.operands)]
    return list(ordered)


def users_of(outputs: list[Node]) -> dict[Node, list[Node | None]]:
    """None stands for the caller, who uses each output."""
    users: dict[Node, list[Node | None]] = defaultdict(list)
    for node in in_order(outputs):
        for operand in node.operands:
            users[operand].append(node)
    for node in outputs:
        users[node].append(None)
    return users


def rewritten(
    outputs: list[Node], rewrite: Callable[[Node], Node], done: dict[Node, Node] | None = None
) -> list[Node]:
    """Replaces each node by `rewrite(node)`, once its operands have been replaced."""
    done = {} if done is None else done
    for node in in_order(outputs, done):
        node.arguments = mapped(node.arguments, Node, done.__getitem__)
        done[node] = rewrite(node)
    return [done[node] for node in outputs]
