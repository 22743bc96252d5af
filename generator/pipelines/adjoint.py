"""Derives the programs that give a pipeline's gradient for one input, at known sizes.

Each part of the pipeline is transposed, last first. A store becomes a load with the same index map.
A load becomes a store, if it reads each element once, and otherwise a sum over the places that read
the element. A formula that is not linear in `y` needs that again, from a program that runs before.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

from opwright.generator.pipelines.graph import Complex
from opwright.generator.pipelines.preimages import gathered
from opwright.generator.pipelines.program import (
    MAX_ARRAYS,
    MAX_RANK,
    READS,
    Array,
    Axis,
    Pair,
    Program,
    Role,
    Write,
)
from opwright.generator.pipelines.rewriting import InexpressibleError, SizedGraph
from opwright.generator.pipelines.shapes import Shapes
from opwright.generator.pipelines.slopes import VALUE, Use, pulled
from opwright.generator.problems import FormulaError

GRADIENT = "gradient."
"""Begins the name of the array that holds another's gradient."""
_FLOATS = ("real", "complex", "float32")


class Derived(NamedTuple):
    """Its inputs are the pipeline's, its outputs' gradients, and the results of those before it."""

    program: Program
    sizes: tuple[int, ...]


class _Middle(NamedTuple):
    """A program without its writes."""

    is_inverse: bool
    axes: tuple[Axis, ...]
    load: Pair
    between: Pair | None


def adjoint(
    shapes: Shapes, name: str, is_halved: bool, is_valid: Callable[[Derived], bool]
) -> list[Derived] | None:
    """Programs to run in turn. The gradient is the sum of the results that are named as one.

    The transform must be orthogonal, but for its scale; a real FFT `is_halved`. `is_valid` tells
    whether a program stays inside its arrays, and writes each element once.
    """
    # A derived program already has the names that new arrays, sizes and indices would get.
    if shapes.program.name.startswith(GRADIENT):
        return None
    try:
        return _Adjoint(shapes, is_halved, is_valid).programs(name)
    except (InexpressibleError, FormulaError, RecursionError):
        return None


class _Adjoint:
    def __init__(
        self, shapes: Shapes, is_halved: bool, is_valid: Callable[[Derived], bool]
    ) -> None:
        self.program, self.is_halved, self.is_valid = shapes.program, is_halved, is_valid
        self.graph = SizedGraph(shapes)
        program, graph, copied = self.program, self.graph, self.graph.copied

        def pair(old: Pair) -> Pair:
            return copied(old[0]), copied(old[1])

        def writes(old: Sequence[Write]) -> list[Write]:
            return [
                Write(w.array, copied(w.condition), pair(w.value), (*map(copied, w.subscripts),))
                for w in old
                if copied(w.condition) != graph.false
            ]

        self.rows = tuple(map(copied, program.rows))
        axes = tuple(Axis(*map(copied, axis)) for axis in program.axes)
        between = program.between and pair(program.between)
        self.forward = _Middle(program.is_inverse, axes, pair(program.load), between)
        self.stores, self.reductions = writes(program.stores), writes(program.reductions)
        self.y = Complex(*(graph.add("f", "value", word=part) for part in "01"))
        self.saved, self.derived = cache(self._saved), list[Derived]()
        self.given = [GRADIENT + array.name for array in program.with_role("output")]
        for name, array in zip(self.given, program.with_role("output"), strict=True):
            self._declare(name, "input", array.type, graph.arrays[array.name].extents)

    def programs(self, name: str) -> list[Derived]:
        graph, forward = self.graph, self.forward
        kinds = [a.type for a in graph.arrays.values() if a.role != "input" or a.name == name]
        if not {*kinds} <= {*_FLOATS} or any(self._reads(w.value, name) for w in self.reductions):
            raise InexpressibleError
        if self._reads(forward.load, name):
            self._through_load(name)
        if forward.between and self._reads(forward.between, name):
            axes = tuple(Axis(a.length, a.stored, a.between, a.between) for a in forward.axes)
            scale = partial(self._scaled, self.y, axes[-1].between, True)
            uses = pulled(graph, forward.between, name, scale, partial(self._settled, "between"))
            self._finish(name, _Middle(False, axes, self._stored_gradient(), None), [*uses.items()])
        if any(self._reads(write.value, name) for write in self.stores):
            self._finish(name, forward, self._through_stores(name, lambda slope: slope))
        return self.derived

    def _reads(self, results: Pair, name: str) -> bool:
        nodes = (self.graph.nodes[each] for each in self.graph.ancestry(*results))
        return any(node.op in READS and node.word == name for node in nodes)

    def _declare(self, name: str, role: Role, kind: str, extents: Sequence[int]) -> None:
        self.graph.arrays[name] = Array(name, role, kind, True, tuple(extents))

    def _read(self, name: str, condition: int, at: Sequence[int]) -> Complex:
        real, imag = (self.graph.add("f", op, condition, *at, word=name) for op in READS)
        return Complex(real, imag if self.graph.arrays[name].type == "complex" else self.graph.zero)

    def _sum(self, a: Pair, b: Sequence[int], condition: int) -> Complex:
        graph = self.graph
        if condition != graph.true:
            b = [
                x if x == graph.zero else graph.add("f", "select", condition, x, graph.zero)
                for x in b
            ]
        return Complex(*map(partial(graph.real_sum, "add"), a, b))

    def _scaled(self, value: Pair, last_bin: int, is_inverse: bool) -> Complex:
        """By what sets a transform's adjoint apart from the transform in the other direction."""
        graph, axes = self.graph, self.forward.axes
        scale = graph.number(axes[0].length)
        for axis in axes[1:]:
            scale = graph.real("mul", scale, axis.length)
        if self.is_halved:  # each bin that has a mirror image counts twice
            twice = graph.add("i", "add", last_bin, last_bin)
            is_inner = graph.both(
                graph.compare("lt", graph.false, last_bin),
                graph.compare("lt", twice, axes[-1].length),
            )
            scales = [graph.real("mul", scale, graph.constant(0.5)), scale]
        else:
            is_inner, scales = graph.true, [scale]
        scales = [graph.real("div", graph.true, each) if is_inverse else each for each in scales]
        scale = graph.add("f", "select", is_inner, *scales) if self.is_halved else scales[0]
        return Complex(*(graph.real_product(part, scale) for part in value))

    def _saved(self, part: str) -> Complex:
        """Reads the `y` of `between` or `store` from an array, which a new program writes."""
        middle, name = self.forward, f"saved.{part}"
        if part == "between":
            axes = tuple(axis._replace(stored=axis.between) for axis in middle.axes)
            middle = middle._replace(axes=axes, between=None)
        at = (*self.rows, *(axis.stored for axis in middle.axes))
        used = self.graph.ancestry(*(part for w in self.stores for part in w.value))
        is_complex = self.y.imag in used or part == "between"
        self._declare(name, "output", "complex", [*map(self.graph.extent, at)])
        value = (self.y.real, self.y.imag if is_complex else self.graph.zero)
        self._choose([self._program(middle, [Write(name, self.graph.true, value, at)], [])])
        self.graph.arrays[name] = self.graph.arrays[name]._replace(role="input")
        return self._read(name, self.graph.true, at)

    def _settled(self, part: str, slope: int) -> int:
        if {*self.y}.isdisjoint(self.graph.ancestry(slope)):
            return slope
        return self.graph.replaced(slope, dict(zip(self.y, self.saved(part), strict=True)))

    def _gradient_at(self, name: str, condition: int, at: Sequence[int]) -> Complex:
        """That of an element which the pipeline writes: the caller's, and what `reduce` adds."""
        graph, array = self.graph, self.graph.arrays[name]
        total = Complex(graph.zero, graph.zero)
        if array.role == "output":
            total = self._read(GRADIENT + name, condition, at)
        for line in self.reductions:
            later = partial(self._gradient_at, line.array, graph.true, line.subscripts)
            for use, terms in pulled(graph, line.value, name, later).items():
                found = self._gathered(terms, (*line.subscripts, *use.loops), use, array, at)
                total = self._sum(total, found, graph.true)
        return total

    def _gathered(
        self, terms: Pair, indices: Sequence[int], use: Use, array: Array, at: Sequence[int]
    ) -> list[int]:
        elements = math.prod(self.graph.bounds(extent)[0] for extent in array.extents)
        return gathered(self.graph, terms, indices, use.condition, use.subscripts, at, elements)

    def _through_stores(self, name: str, settle: Callable[[int], int]) -> list[tuple[Use, Complex]]:
        graph, uses = self.graph, []
        for write in self.stores:
            gradient = partial(self._gradient_at, write.array, write.condition, write.subscripts)
            for use, terms in pulled(graph, write.value, name, gradient, settle).items():
                uses.append((use, self._sum((graph.zero, graph.zero), terms, write.condition)))
        return uses

    def _stored_gradient(self) -> Complex:
        total = Complex(self.graph.zero, self.graph.zero)
        for _, terms in self._through_stores(VALUE, partial(self._settled, "store")):
            total = self._sum(total, terms, self.graph.true)
        return total

    def _through_load(self, name: str) -> None:
        graph, forward, value = self.graph, self.forward, self.y
        axes = tuple(Axis(a.length, a.stored, a.between, a.loaded) for a in forward.axes)
        load, between = self._stored_gradient(), None
        if forward.between:  # the scales of the two directions cancel
            settle = partial(self._settled, "between")
            uses = pulled(graph, forward.between, VALUE, lambda: self.y, settle)
            between = next(iter(uses.values()), (graph.zero, graph.zero))
        elif forward.is_inverse:
            value = self._scaled(value, axes[-1].stored, True)
        else:
            load = self._scaled(load, axes[-1].loaded, False)
        middle = _Middle(not (forward.between or forward.is_inverse), axes, load, between)
        self._finish(name, middle, [*pulled(graph, forward.load, name, lambda: value).items()])

    def _finish(self, name: str, middle: _Middle, uses: Sequence[tuple[Use, Complex]]) -> None:
        array = self.graph.arrays[name]
        kind = "complex" if array.type == "complex" else "real"
        self._declare(GRADIENT + name, "output", kind, array.extents)
        uses = [(self._without_y(use), terms) for use, terms in uses]
        self._choose(self._forms(self.graph.arrays[GRADIENT + name], middle, uses))

    def _without_y(self, use: Use) -> Use:
        """Where a gradient is written cannot depend on `y`. Its terms already have those tests."""
        graph, y = self.graph, {*self.y}
        if not y.isdisjoint(graph.ancestry(*use.subscripts)):
            raise InexpressibleError
        if y.isdisjoint(graph.ancestry(use.condition)):
            return use
        tests = [
            each for each in graph.conjuncts(use.condition) if y.isdisjoint(graph.ancestry(each))
        ]
        return use._replace(condition=graph.all_of(tests))

    def _forms(
        self, result: Array, middle: _Middle, uses: Sequence[tuple[Use, Complex]]
    ) -> Iterator[Derived]:
        """The quickest first."""
        graph, name = self.graph, result.name
        writes = [Write(name, use.condition, terms, use.subscripts) for use, terms in uses]
        yield self._program(middle, writes, [])
        if len(writes) > 1:
            yield self._program(middle, self._merged(writes), [])
        indices = (*self.rows, *(axis.stored for axis in middle.axes))
        at = tuple(map(graph.new_index, result.extents))
        total, writes = Complex(graph.zero, graph.zero), []
        for number, (use, terms) in enumerate(uses):
            own = f"terms.{number}"
            self._declare(own, "temporary", result.type, [*map(graph.extent, indices)])
            writes.append(Write(own, graph.true, terms, indices))
            found = self._gathered(self._read(own, graph.true, indices), indices, use, result, at)
            total = self._sum(total, found, graph.true)
        yield self._program(middle, writes, [Write(name, graph.true, total, at)])

    def _merged(self, writes: Sequence[Write]) -> list[Write]:
        """Where one position has an element twice, the first write takes both terms."""
        graph, merged = self.graph, []
        for place, write in enumerate(writes):
            value, conditions = write.value, [write.condition]
            for number, other in enumerate(writes):
                tests = map(partial(graph.compare, "eq"), write.subscripts, other.subscripts)
                is_same = graph.all_of([other.condition, *tests])
                if number < place:
                    conditions.append(graph.negation(is_same))
                elif number > place:
                    value = self._sum(value, other.value, is_same)
            merged.append(write._replace(condition=graph.all_of(conditions), value=value))
        return merged

    def _choose(self, forms: Iterator[Derived] | Sequence[Derived]) -> None:
        if (found := next(filter(self.is_valid, forms), None)) is None:
            raise InexpressibleError
        self.derived.append(found)

    def _program(self, middle: _Middle, stores: list[Write], reductions: list[Write]) -> Derived:
        """With only the steps and the arrays that it needs."""
        graph, writes = self.graph, (*stores, *reductions)
        steps = [*middle.load, *(middle.between or ()), *self.rows, *sum(middle.axes, ())]
        steps += [step for w in writes for step in (w.condition, *w.value, *w.subscripts)]
        nodes = (graph.nodes[step] for step in graph.ancestry(*steps))
        written, read = [w.array for w in writes], [n.word for n in nodes if n.op in READS]
        # The first gradient gives the batch and the precision.
        arrays = [graph.arrays[name] for name in dict.fromkeys([self.given[0], *read, *written])]
        if len(arrays) > MAX_ARRAYS or any(
            (a.role != "input" and a.name not in written) or len(a.extents) > MAX_RANK
            for a in arrays
        ):
            raise InexpressibleError
        kept = graph.ancestry(*steps, *(extent for array in arrays for extent in array.extents))
        numbers: Mapping[int, int] = {step: number for number, step in enumerate(kept)}

        def new(steps: Sequence[int]) -> tuple[int, ...]:
            return tuple(numbers[step] for step in steps)

        def pair(old: Pair) -> Pair:
            return numbers[old[0]], numbers[old[1]]

        def renumbered(old: Sequence[Write]) -> tuple[Write, ...]:
            return tuple(
                Write(w.array, numbers[w.condition], pair(w.value), new(w.subscripts)) for w in old
            )

        program = Program(
            name=GRADIENT + self.program.name,
            op=self.program.op,
            is_inverse=middle.is_inverse,
            nodes=tuple(
                graph.nodes[step]._replace(arguments=new(graph.nodes[step].arguments))
                for step in kept
            ),
            arrays={array.name: array._replace(extents=new(array.extents)) for array in arrays},
            derived={},
            requirements=(),
            rows=new(self.rows),
            axes=tuple(Axis(*new(axis)) for axis in middle.axes),
            load=pair(middle.load),
            between=middle.between and pair(middle.between),
            stores=renumbered(stores),
            reductions=renumbered(reductions),
        )
        return Derived(program, tuple(graph.sizes[name] for name in program.names_of("size")))
