"""Seeded random DAGs of every op that fits them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from opwright.harness.ane import library
from opwright.harness.ane.library import Node
from opwright.harness.ane.ops import Array, Op, Shape, Sizes, Use

_CHANNELS = (16, 32, 48)
_SEQS = (16, 32, 48, 304)
# Kept well inside fp16, since the reference knows only roughly what the library will compute.
_LARGEST_VALUE = 100
_LARGEST_ELEMENTS = 2**15


@dataclass
class RandomGraph:
    inputs: list[Array]
    uses: list[Use] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    """Some nodes feed none of these, and some of these feed other nodes."""

    @property
    def node_ids(self) -> range:
        return range(len(self.inputs), len(self.inputs) + len(self.nodes))


def draw(ops: Sequence[Op], size: int, random: Generator) -> RandomGraph:
    shape = (random.choice(_CHANNELS), random.choice(_SEQS))
    graph = RandomGraph([random.standard_normal(shape).astype(np.float16) for _ in range(3)])
    values = list(graph.inputs)
    # Kinds come up equally often, however many ops each has; elementwise ops make chains.
    kinds = [*sorted({op.kind for op in ops}), "elementwise", "elementwise", "elementwise"]
    while len(graph.nodes) < size:
        kind = random.choice(kinds)
        of_kind = [op for op in ops if op.kind == kind]
        op = of_kind[random.integers(len(of_kind))]
        first = len(values) - min(int(random.geometric(0.5)), len(values))
        alike = [index for index, value in enumerate(values) if value.shape == values[first].shape]
        edges = [first, *map(int, random.choice(alike, len(op.inputs) - 1))]
        for use in _fitting_uses(op, values[first].shape, random):
            result = use.reference(use.operands([values[edge] for edge in edges]))
            if np.all(np.abs(result) < _LARGEST_VALUE):
                values.append(result.astype(np.float16))
                graph.uses.append(use)
                graph.nodes.append(Node(op.code, edges, use.output_shape, use.packed_weights))
                break
    graph.outputs = [len(values) - 1, *map(int, random.integers(len(values), size=3))]
    return graph


def _fitting_uses(op: Op, shape: Shape, random: Generator) -> Iterator[Use]:
    """Uses on inputs of this shape that the library takes and the reference can compute."""
    for sizes in _candidate_sizes(op, shape, random):
        use = Use.draw(op, sizes, random)
        channels, seq = use.output_shape
        if 0 < channels * seq <= _LARGEST_ELEMENTS and library.accepts(use):
            yield use


def _candidate_sizes(op: Op, shape: Shape, random: Generator) -> Iterator[Sizes]:
    channels, seq = shape
    listed = op.cases[random.integers(len(op.cases))] if op.cases else {}
    given = {name: value for name, value in listed.items() if name not in ("C1", "S1")}
    for out_seq in random.permutation(_SEQS).tolist():
        for out_channels in (int(random.choice(_CHANNELS)), channels * seq // out_seq):
            yield {**given, "C": channels, "S": seq, "N": out_channels, "T": out_seq}
