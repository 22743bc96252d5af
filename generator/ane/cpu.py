"""Arranges a formula's steps as the passes of a CPU kernel."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from opwright.generator.ane.model import AneOp
from opwright.generator.ane.primitives import PRIMITIVES
from opwright.generator.ane.steps import Step, Steps, Varies, ancestry

# Past this cost, a lookup is the faster way through a unary op. A table is also worked out in
# double precision, so a long formula need not guard against cancellation.
_MAX_COMPUTED_COST = 11

Skeleton = Literal["table", "stream", "columns"]
Assignment = tuple[str, str]


@dataclass(frozen=True)
class Pass:
    """One loop. It fills the row of column values named `target`, or else the output."""

    loop: str
    target: str | None
    body: list[Assignment]


@dataclass(frozen=True)
class Kernel:
    skeleton: Skeleton
    scalars: list[Assignment]
    """Doubles. In a table's function they are all there is, and the last is the result."""
    passes: list[Pass]


def arrange(op: AneOp, steps: Steps) -> Kernel:
    skeleton = _skeleton(steps)
    if skeleton == "table":
        return Kernel(skeleton, scalar_steps(steps, {op.inputs[0]: "x"}, everything=True), [])
    names = [*(weight.name for weight in op.weights), "C"]
    scalars = {name: f"op.scalars[{index}]" for index, name in enumerate(names)}
    passes = list(_Scheduler(op, steps).passes(len(steps) - 1, is_output=True))
    return Kernel(skeleton, scalar_steps(steps, scalars), passes)


def scalar_steps(
    steps: Steps, operands: dict[str, str], everything: bool = False
) -> list[Assignment]:
    def spell(step: Step) -> str:
        if step.function == "operand":
            return operands[step.operand]
        if step.function == "constant":
            return repr(step.constant)
        return PRIMITIVES[step.function].scalar.format(*(f"k{index}" for index in step.arguments))

    return [(f"k{i}", spell(step)) for i, step in enumerate(steps) if everything or not step.varies]


def _skeleton(steps: Steps) -> Skeleton:
    if any(step.varies in (Varies.BY_CHANNEL, Varies.BY_COLUMN) for step in steps):
        return "columns"
    operands = [step for step in steps if step.function == "operand"]
    cost = sum(PRIMITIVES[step.function].cost for step in steps if step.arguments and step.varies)
    return "table" if cost > _MAX_COMPUTED_COST and len(operands) == 1 else "stream"


class _Scheduler:
    """A value of each column is stored by a pass of its own; one of each element is recomputed."""

    def __init__(self, op: AneOp, steps: Steps) -> None:
        self._steps = steps
        self._stored: set[int] = set()
        tensors = [*op.inputs, *(w.name for w in op.weights if w.shape == "[C,S]")]
        self._loads = {
            weight.name: f"splat(op.vectors[{index}][c])" for index, weight in enumerate(op.weights)
        } | {name: f"load(op, {index}, c, s)" for index, name in enumerate(tensors)}

    def passes(self, result: int, is_output: bool = False) -> Iterator[Pass]:
        step = self._steps[result]
        if step.is_reduction and not is_output:
            loop, root = f"reduce<{PRIMITIVES[step.function].vector}>", step.arguments[0]
        elif step.varies == Varies.BY_COLUMN:
            loop, root = "write_row" if is_output else "each_column", result
        else:
            loop, root = "write", result
        over_elements = self._steps[root].varies == Varies.BY_ELEMENT
        leaves = [
            index
            for index, other in enumerate(self._steps)
            if other.is_reduction
            or not other.varies
            or (over_elements and other.varies == Varies.BY_COLUMN and not other.is_truth)
        ]
        body = []
        for index in ancestry(self._steps, root, leaves):
            is_stored = index in leaves and bool(self._steps[index].varies)
            if is_stored and index not in self._stored:
                self._stored.add(index)
                yield from self.passes(index)
            body.append((f"v{index}", f"row{index}[s]" if is_stored else self._spell(index)))
        yield Pass(loop, None if is_output else f"row{result}", body)

    def _spell(self, index: int) -> str:
        step = self._steps[index]
        if not step.varies:
            return f"splat(k{index})" + (" != 0" if step.is_truth else "")
        if step.function == "operand":
            return self._loads[step.operand]
        return PRIMITIVES[step.function].vector.format(*(f"v{i}" for i in step.arguments))
