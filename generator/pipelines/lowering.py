"""Turns a pipeline's spec into its program, key by key."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from opwright.generator.butterfly.ops import DIRECTIONS, ButterflyOp
from opwright.generator.formula import blocks
from opwright.generator.formula.expression import parse_syntax, quote
from opwright.generator.formula.functions import Function
from opwright.generator.pipelines.formulas import Reader, Scope
from opwright.generator.pipelines.graph import DATA, Complex, Graph, Value
from opwright.generator.pipelines.model import FIELD_OPTIONS, Pipeline
from opwright.generator.pipelines.program import (
    FIXED_TYPES,
    MAX_ARRAYS,
    MAX_RANK,
    TYPES,
    Array,
    Axis,
    Pair,
    Program,
    Requirement,
    Role,
    Write,
)
from opwright.generator.pipelines.residues import ResidueGraph, fold_twists
from opwright.generator.problems import FormulaError, SpecError, suggest

# `if TEST: TARGET = VALUE`, where only the value is needed.
_STATEMENT = re.compile(r"(?:if\b([^:]*):)?\s*(?:([A-Za-z_]\w*(?:\[.*?\])?)\s*=(?!=))?\s*(.*)")


def lower(spec: Pipeline, ops: Sequence[ButterflyOp], functions: Mapping[str, Function]) -> Program:
    """Raises a SpecError at the first key that is wrong."""
    return _Lowering(spec, ops, functions).program()


class _Lowering:
    def __init__(
        self, spec: Pipeline, ops: Sequence[ButterflyOp], functions: Mapping[str, Function]
    ) -> None:
        self.spec = spec
        with self.at("transform"):
            self.op, self.is_inverse = self._transform(ops)
        self.is_modular = self.op.ring == "modular"
        self.graph = ResidueGraph() if self.is_modular else Graph()
        self.reader = Reader(self.graph, functions)
        self.names: dict[str, int] = {}
        self.arrays: dict[str, Array] = {}

    @contextmanager
    def at(self, *keys: str | int) -> Iterator[None]:
        try:
            yield
        except RecursionError:
            way_out = "use fewer lines that build on each other"
            problem = self.spec.problem(*keys, reason="is nested too deeply", way_out=way_out)
            raise SpecError([problem]) from None
        except FormulaError as error:
            raise SpecError(self.spec.formula_problems(*keys, error=error)) from None

    def program(self) -> Program:
        spec, graph, op, is_inverse = self.spec, self.graph, self.op, self.is_inverse
        requirements = self._declare()
        rows = []
        for name, count in spec.rows.items():
            with self.at("rows", name):
                rows.append(
                    self._define(name, graph.add("i", "index", self._size(count), word=name))
                )
        axes = [self._axis(op, is_inverse, place) for place in range(len(spec.lengths))]
        outer = Scope(
            dict(self.names), {a.name: a for a in self.arrays.values() if a.role == "input"}
        )

        def scope(*indices: int, y: Value | None = None) -> Scope:
            named: dict[str, Value] = {graph.nodes[index].word: index for index in indices}
            return outer.with_names(named | ({} if y is None else {"y": y}))

        def kind(is_complex: bool) -> Value:
            parts = Complex(*(graph.add("f", "value", word=part) for part in "01"))
            return parts if is_complex else parts.real

        has_complex, is_halved = op.ring == "complex", op.real_signal
        with self.at("load"):
            value = self.reader.block(spec.load, scope(*(a.loaded for a in axes)), graph.true)
            load = self._pair(value, has_complex and (is_inverse or not is_halved), "the transform")
        between = None
        if spec.between is not None:
            with self.at("between"):
                inside = scope(*(axis.between for axis in axes), y=kind(has_complex))
                value = self.reader.block(spec.between, inside, graph.true)
                between = self._pair(value, has_complex, "the inverse")
        gives_complex = has_complex and not (is_halved and (is_inverse or between is not None))
        stored = [*rows, *(axis.stored for axis in axes)]
        with self.at("store"):
            stores = self._stores(scope(*stored, y=kind(gives_complex)), stored)
        with self.at("reduce"):
            reductions = self._reductions(outer, stores, rows)
        self._check_arrays({write.array for write in (*stores, *reductions)})
        program = Program(
            name=spec.name,
            op=op.name,
            is_inverse=is_inverse,
            nodes=tuple(graph.nodes),
            arrays=self.arrays,
            derived={name: self.names[name] for name in spec.derived},
            requirements=requirements,
            rows=tuple(rows),
            axes=tuple(axes),
            load=load,
            between=between,
            stores=stores,
            reductions=reductions,
        )
        return self._with_twists(program, graph) if isinstance(graph, ResidueGraph) else program

    def _with_twists(self, program: Program, graph: ResidueGraph) -> Program:
        sides = (not program.is_inverse, program.is_inverse or program.between is not None)
        values = [write.value[0] for write in program.stores]
        with self.at("load" if sides[0] else "store"):
            load, stored, twists = fold_twists(graph, program.axes, program.load[0], values, sides)
        writes = zip(program.stores, stored, strict=True)
        return replace(
            program,
            nodes=tuple(graph.nodes),
            load=(load, graph.zero),
            stores=tuple(write._replace(value=(value, graph.zero)) for write, value in writes),
            twists=twists,
            root_multiple=self.op.root_multiple,
        )

    def _transform(self, ops: Sequence[ButterflyOp]) -> tuple[ButterflyOp, bool]:
        known = {
            op.python_name(direction): (op, direction == "inverse")
            for op in ops
            if op.ring != "wrapping" and op.coefficient != "matrix"
            for direction in DIRECTIONS[: 1 + op.invertible]
        }
        if (name := self.spec.transform) not in known:
            reason = f"`{name}` is no float or modular transform that a pipeline can hold"
            raise FormulaError(reason, suggest(name, known))
        op, is_inverse = known[name]
        if self.spec.between is not None and (is_inverse or not op.invertible):
            reason = f"`between` lies between a forward transform and its inverse, unlike `{name}`"
            raise FormulaError(reason, "name a forward transform that has an inverse")
        return op, is_inverse

    def _declare(self) -> tuple[Requirement, ...]:
        spec, graph = self.spec, self.graph
        for key, kind, op in (("sizes", "i", "size"), ("scalars", "f", "scalar")):
            with self.at(key):
                for name in getattr(spec, key):
                    self._define(name, graph.add("i" if kind == "i" else "f", op, word=name))
        with self.at("defaults"):
            for name, value in spec.defaults.items():
                if self.is_modular and not isinstance(value, int):
                    raise FormulaError(f"`{name}` cannot be {value}", "give a residue an integer")
        for name, text in spec.inputs.items():
            with self.at("inputs", name):
                for extent in _shape(text)[2]:
                    if isinstance(extent, ast.Name) and extent.id not in {
                        *self.names,
                        *spec.derived,
                    }:
                        self._define(extent.id, graph.add("i", "size", word=extent.id))
        for name, text in spec.derived.items():
            with self.at("derived", name):
                self._define(name, self._size(text))
        roles: dict[str, Role] = {
            "inputs": "input",
            "outputs": "output",
            "temporaries": "temporary",
        }
        for key, role in roles.items():
            for name, text in getattr(spec, key).items():
                with self.at(key, name):
                    self._array(name, role, text)
        requirements = []
        for place, text in enumerate(spec.requires):
            with self.at("requires", place):
                condition = graph.truth(self._size(text))
                requirements.append(Requirement(condition, ast.unparse(parse_syntax(text))))
        return tuple(requirements)

    def _check_free(self, name: str) -> None:
        if name in self.names or name in self.arrays:
            raise FormulaError(f"`{name}` has two meanings", "rename one of them")
        if re.fullmatch(r"y|[jk]\d?", name) or not name.isascii():
            way_out = "rename it in ASCII; `j`, `k` and `y` are the transform's"
            raise FormulaError(f"`{name}` cannot be a name here", way_out)
        if self.is_modular and name in FIELD_OPTIONS:
            raise FormulaError(f"`{name}` is an option of every modular pipeline", "rename it")

    def _define(self, name: str, node: int) -> int:
        self._check_free(name)
        self.names[name] = node
        return node

    def _size(self, text: str) -> int:
        return self.reader.size(parse_syntax(text), Scope(self.names))

    def _array(self, name: str, role: Role, text: str) -> None:
        self._check_free(name)
        kind, is_batched, trees = _shape(text)
        is_read_integer = role == "input" and kind in FIXED_TYPES and FIXED_TYPES[kind].bounds
        if self.is_modular and kind != "residue" and not is_read_integer:
            way_out = "use `residue`; an input may also be `int8`, `uint8` or `int32`"
            raise FormulaError(f"the {role} type `{kind}` has no meaning modulo a prime", way_out)
        if kind == "residue" and not self.is_modular:
            reason = f"residues need a modular transform, unlike `{self.spec.transform}`"
            raise FormulaError(reason, "name one such as `ntt`, or use `real`")
        if role != "input" and not is_batched:
            reason = "what a pipeline writes has the batch axes"
            raise FormulaError(reason, f"begin its shape with `...`, as in `{kind}[..., n]`")
        extents = tuple(self.reader.size(tree, Scope(self.names)) for tree in trees)
        self.arrays[name] = Array(name, role, kind, is_batched, extents)

    def _axis(self, op: ButterflyOp, is_inverse: bool, place: int) -> Axis:
        spec, graph = self.spec, self.graph
        with self.at("lengths"):
            length = bins = self._size(spec.lengths[place])
        if op.real_signal and place == len(spec.lengths) - 1:
            half = graph.add("i", "floordiv", length, graph.constant(2))
            bins = graph.add("i", "add", half, graph.true)
        with self.at("reads"):
            read = self._size(spec.reads[place]) if spec.reads else bins if is_inverse else length
        with self.at("keeps"):
            whole = length if is_inverse or spec.between is not None else bins
            kept = self._size(spec.keeps[place]) if spec.keeps else whole
        suffix = str(place) if len(spec.lengths) > 1 else ""
        extents = (("j", read), ("k", bins), ("k", kept))
        return Axis(length, *(graph.add("i", "index", n, word=x + suffix) for x, n in extents))

    def _pair(self, value: Value, takes_complex: bool, taker: str) -> Pair:
        if isinstance(value, Complex) and not takes_complex:
            way_out = "take `real`, `imag` or `abs` of it"
            raise FormulaError(f"the value is complex, but {taker} takes real ones", way_out)
        return self.graph.parts(value)

    def _written(self, value: Value, array: Array) -> Pair:
        graph = self.graph
        if array.type == "int32" and not isinstance(value, Complex) and graph.is_integer(value):
            return graph.add("f", "number", value), graph.zero  # a constant too keeps its bits
        return self._pair(value, array.type == "complex", f"`{array.name}`")

    def _target(self, tree: ast.expr | None) -> tuple[Array, list[ast.expr]]:
        written = {name: array for name, array in self.arrays.items() if array.role != "input"}
        match tree:
            case ast.Subscript(ast.Name(id=name), subscripts) if name in written:
                return written[name], self.reader.subscripts(written[name], subscripts)
            case ast.Name(id=name) if name in written:
                return written[name], self.reader.subscripts(written[name], ast.Tuple([]))
            case ast.Subscript(ast.Name(id=name)):
                way_out = suggest(name, written) if written else "declare it in `outputs`"
                raise FormulaError(f"`{name}` is no output or temporary", way_out)
        raise FormulaError("a line writes to no array", "write `name[subscripts] = value`")

    def _stores(self, scope: Scope, indices: list[int]) -> tuple[Write, ...]:
        graph, reader = self.graph, self.reader
        writes: list[Write] = []
        statements = _statements(self.spec.store)
        for place, (test, target, tree) in enumerate(statements, 1):
            if isinstance(target, ast.Name) and target.id not in self.arrays and test is None:
                scope = reader.with_line(scope, target.id, tree)
                continue
            condition = graph.true if test is None else reader.condition(test, scope, graph.true)
            value = reader.value(tree, scope, condition)
            if target is None and place == len(statements) and test is None and not writes:
                array, at = self._only_output(value, indices), indices
            else:
                array, trees = self._target(target)
                at = [reader.integer(each, scope, condition) for each in trees]
            if any(DATA in graph.sources[each] for each in (condition, *at)):
                reason = f"where `{array.name}` is written depends on the data"
                raise FormulaError(reason, "use only sizes and indices in subscripts and tests")
            if any(graph.nodes[each].kind == "f" for each in graph.ancestry(condition, *at)):
                reason = f"where `{array.name}` is written depends on how reals round"
                raise FormulaError(reason, "compare integers, such as `2 * k < n` for `k < n / 2`")
            pair = self._written(value, array)
            writes.append(Write(array.name, condition, pair, tuple(at)))
        return tuple(writes)

    def _only_output(self, value: Value, indices: list[int]) -> Array:
        if not self.spec.outputs:
            self._check_free("result")
            extents = tuple(self.graph.nodes[index].arguments[0] for index in indices)
            kind = "complex" if isinstance(value, Complex) else "real"
            kind = "residue" if self.is_modular else kind
            self.arrays["result"] = Array("result", "output", kind, True, extents)
        outputs = [array for array in self.arrays.values() if array.role == "output"]
        if len(outputs) > 1 or len(outputs[0].extents) != len(indices):
            reason = "a bare formula fills one output, with an axis for each row index and position"
            raise FormulaError(reason, "write `name[subscripts] = value`")
        return outputs[0]

    def _reductions(
        self, outer: Scope, stores: Sequence[Write], rows: list[int]
    ) -> tuple[Write, ...]:
        graph, writes = self.graph, []
        sizes = {name: node for name, node in self.names.items() if node not in rows}
        ready = {**outer.arrays, **{write.array: self.arrays[write.array] for write in stores}}
        lines: list[tuple[str, ast.expr]] = []
        for test, target, tree in _statements(self.spec.reduce) if self.spec.reduce else ():
            if isinstance(target, ast.Name) and target.id not in self.arrays and test is None:
                lines.append((target.id, tree))
                continue
            array, trees = self._target(target)
            names = [each.id for each in trees if isinstance(each, ast.Name)]
            if test or array.name in ready or len({*names} - {*sizes}) < len(trees):
                way_out = "write it once, with no `if`, and a new name for each subscript"
                raise FormulaError(f"a line of `reduce` fills all of `{array.name}`", way_out)
            pairs = zip(names, array.extents, strict=True)
            at = {name: graph.add("i", "index", extent, word=name) for name, extent in pairs}
            scope = replace(outer, names=sizes | at, arrays=dict(ready), takes_reductions=True)
            for name, line in lines:
                scope = self.reader.with_line(scope, name, line)
            value = self.reader.value(tree, scope, graph.true)
            pair = self._written(value, array)
            writes.append(Write(array.name, graph.true, pair, tuple(at.values())))
            ready[array.name], lines = array, []
        if lines:
            way_out = "put a named line before the line that uses it"
            raise FormulaError(f"nothing uses `{lines[0][0]}`", way_out)
        return tuple(writes)

    def _check_arrays(self, written: set[str]) -> None:
        with self.at("store"):
            for array in self.arrays.values():
                if array.role != "input" and array.name not in written:
                    raise FormulaError(f"nothing writes `{array.name}`", "write it, or remove it")
            if not any(array.role == "output" for array in self.arrays.values()):
                raise FormulaError("there is no output", "end with a formula, or add `outputs`")
        with self.at("inputs"):
            if len(self.arrays) > MAX_ARRAYS:
                reason = f"{len(self.arrays)} arrays is past the limit of {MAX_ARRAYS}"
                raise FormulaError(reason, "split the pipeline")


def _shape(text: str) -> tuple[str, bool, list[ast.expr]]:
    """An array's type, whether it has batch axes, and its other extents."""
    match tree := parse_syntax(text):
        case ast.Subscript(ast.Name(id=kind), inside):
            extents = list(inside.elts) if isinstance(inside, ast.Tuple) else [inside]
        case _:
            raise FormulaError(f"`{quote(tree)}` is no array", "write one as `real[..., n]`")
    if kind not in TYPES:
        raise FormulaError(f"unknown type `{kind}`", suggest(kind, TYPES))
    is_batched = bool(extents) and getattr(extents[0], "value", None) is Ellipsis
    if len(extents) - is_batched > MAX_RANK:
        raise FormulaError(f"has more than {MAX_RANK} axes", "merge some of them")
    return kind, is_batched, extents[is_batched:]


def _statements(text: str) -> list[tuple[ast.expr | None, ast.expr | None, ast.expr]]:
    """The test, the target and the value of each line. One bare formula may span lines."""
    lines = blocks.lines_of(text)
    for line in lines:
        if re.match(r"(if|elif|else|for)\b.*:$|(elif\b.*|else\s*):", line):
            way_out = "write `if TEST: name[subscripts] = value` on one line, or `a if test else b`"
            raise FormulaError(f"`{line}` opens a block, and formulas have none", way_out)
    parts = [match.groups() for line in lines if (match := _STATEMENT.fullmatch(line))]
    if not any(test or target for test, target, _ in parts):
        return [(None, None, parse_syntax(text))]
    return [
        (
            parse_syntax(test) if test else None,
            parse_syntax(to) if to else None,
            parse_syntax(value),
        )
        for test, to, value in parts
    ]
