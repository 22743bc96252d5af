"""Works out a program in an array library, a step at a time on whole arrays.

That is a pipeline's path without a GPU, and in PyTorch and JAX the formula that is differentiated.
Every value has the batch axes, then an axis for each index in scope; any of them may have length 1.
What depends only on sizes and indices is worked out in NumPy, whatever the library.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from opwright.generator.pipelines.program import READS, REDUCTIONS, TURNS, Array, Node, Pair, Write
from opwright.generator.pipelines.shapes import INTEGER_OPS, Shapes

# A reduction takes its terms in pieces of about this many.
_PIECE = 1 << 22
_STARTS = {"sum": 0.0, "amax": -math.inf, "amin": math.inf}
_JOINS = {"sum": "add", "amax": "maximum", "amin": "minimum"}
_NAMES = {"min": "minimum", "max": "maximum", "rint": "round", "select": "where"}
_NAMES |= {"and": "logical_and", "or": "logical_or"}


class Library(Protocol):
    """An array library, set to one device and one precision."""

    xp: Any

    def special(self, name: str) -> Any:
        """A function of `scipy.special`, or the `pow` of residues."""

    def integers(self, values: Any) -> Any:
        """From NumPy or from the library, and so is the next."""

    def reals(self, values: Any) -> Any:
        """Or residues, which this reduces."""

    def complex(self, real: Any, imag: Any) -> Any: ...

    def parts(self, values: Any) -> tuple[Any, Any]:
        """The real and imaginary ones, in the precision."""

    def stored(self, values: Any, array: Array) -> Any:
        """Rounded to that array's type."""

    def transform(
        self, values: Any, lengths: tuple[int, ...], is_inverse: bool, twists: tuple[int, ...]
    ) -> Any:
        """That of the last axes, padded to those lengths."""


def interpret(
    shapes: Shapes,
    library: Library,
    inputs: Sequence[Any],
    scalars: Mapping[str, Any],
    loads_complex: bool,
) -> list[Any]:
    program, xp = shapes.program, library.xp
    arrays = {array.name: x for array, x in zip(program.with_role("input"), inputs, strict=True)}
    lengths = tuple(shapes[axis.length] for axis in program.axes)

    def scope(indices: Sequence[int], y: Any = None) -> _Scope:
        if y is not None:
            for axis, given in zip(program.axes, y.shape[-len(lengths) :], strict=True):
                if axis.stored in indices and (kept := shapes.extent(axis.stored)) > given:
                    raise shapes.error(f"keeps {kept} results of an axis that has {given}")
            y = library.parts(y[(..., *(slice(shapes.extent(index)) for index in indices))])
        ranges = {index: range(shapes.extent(index)) for index in indices}
        return _Scope(shapes, library, arrays, scalars, ranges, y)

    twists = tuple(int(scope([])[twist]) for twist in program.twists)
    with np.errstate(all="ignore"):
        y = scope([*program.rows, *(a.loaded for a in program.axes)]).whole(
            program.load, loads_complex
        )
        y = library.transform(y, lengths, program.is_inverse, twists)
        if program.between:
            is_complex = "complex" in str(y.dtype)
            bins = scope([*program.rows, *(axis.between for axis in program.axes)], y)
            y = bins.whole(program.between, is_complex)
            y = library.transform(y, lengths, True, twists)
        at_end = scope([*program.rows, *(axis.stored for axis in program.axes)], y)
        for name in dict.fromkeys(write.array for write in program.stores):
            writes = [write for write in program.stores if write.array == name]
            arrays[name] = library.stored(at_end.scattered(writes), program.arrays[name])
        for write in program.reductions:
            array = program.arrays[write.array]
            values = scope(write.subscripts).written(write)
            arrays[array.name] = library.stored(xp.reshape(values, shapes.shape(array)), array)
    return [arrays[array.name] for array in program.with_role("output")]


def _is_known(value: Any) -> bool:
    return isinstance(value, (int, np.ndarray, np.generic))


class _Scope:
    def __init__(
        self,
        shapes: Shapes,
        library: Library,
        arrays: Mapping[str, Any],
        scalars: Mapping[str, Any],
        ranges: Mapping[int, range],
        y: tuple[Any, Any] | None,
    ) -> None:
        self.shapes, self.library, self.xp = shapes, library, library.xp
        self.arrays, self.scalars, self.ranges, self.y = arrays, scalars, ranges, y
        self.extents = tuple(map(len, ranges.values()))
        self._values: dict[int, Any] = {}
        self._gathered: dict[tuple[str, tuple[int, ...]], Any] = {}

    def __getitem__(self, number: int) -> Any:
        if number not in self._values:
            program = self.shapes.program
            value = self._work_out(number, node := program.nodes[number])
            is_residue = program.is_modular and node.kind == "f"
            self._values[number] = self.library.reals(value) if is_residue else value
        return self._values[number]

    def whole(self, pair: Pair, is_complex: bool) -> Any:
        shape = (*self.shapes.batch, *self.extents)
        parts = [self.xp.broadcast_to(self[part], shape) for part in pair[: 1 + is_complex]]
        return self.library.complex(*parts) if is_complex else parts[0]

    def written(self, write: Write) -> Any:
        """An integer reaches an `int32` array with all its bits, which a float32 cannot hold."""
        program = self.shapes.program
        array, node = program.arrays[write.array], program.nodes[write.value[0]]
        if array.type != "int32":
            return self.whole(write.value, array.type == "complex")
        if node.op != "number":
            return self.library.stored(self.whole(write.value, False), array)
        exact = self.library.stored(self.library.integers(self[node.arguments[0]]), array)
        return self.xp.broadcast_to(exact, (*self.shapes.batch, *self.extents))

    def scattered(self, writes: Sequence[Write]) -> Any:
        """Gathers, for each element of the array, the one value that is written there."""
        array, count = self.shapes.program.arrays[writes[0].array], math.prod(self.extents)
        own, batch = self.shapes.own_shape(array), self.shapes.batch
        sources, targets = [], []
        values: list[Any] = []
        for write in (write for write in writes if np.any(self[write.condition])):
            offsets = self._offsets(array, write.condition, write.subscripts)
            is_written = np.broadcast_to(self[write.condition], self.extents).ravel() != 0
            sources.append(np.flatnonzero(is_written) + count * len(values))
            targets.append(np.broadcast_to(offsets, self.extents).ravel()[is_written])
            values.append(self.xp.reshape(self.written(write), (*batch, count)))
        source, target = (np.concatenate([np.zeros(0, int), *each]) for each in (sources, targets))
        times = np.bincount(target, minlength=math.prod(own))
        if (wrong := np.flatnonzero(times != 1)).size:
            at = ", ".join(map(str, np.unravel_index(wrong[0], own)))
            raise self.shapes.error(f"writes {array.name}[{at}] {times[wrong[0]]} times, not once")
        order = np.empty_like(source)
        order[target] = source
        joined = self.xp.concatenate(values, -1) if len(values) > 1 else values[0]
        if not np.array_equal(order, np.arange(joined.shape[-1])):
            joined = joined[..., self.library.integers(order)]
        return self.xp.reshape(joined, (*batch, *own))

    def _work_out(self, number: int, node: Node) -> Any:
        library, op = self.library, node.op
        if op == "const":
            return int(node.word) if node.kind == "i" else library.reals(float(node.word))
        if op == "size":
            return self.shapes[number]
        if op == "scalar":
            return library.reals(self.scalars[node.word])
        if op == "value":
            assert self.y is not None
            return self.y[int(node.word)]
        if op == "index":
            later = len(self.ranges) - 1 - list(self.ranges).index(number)
            return np.array(self.ranges[number], np.int64).reshape(-1, *[1] * later)
        if op in READS:
            return self._read(node)
        if op in REDUCTIONS:
            return self._reduce(node)
        first = self[node.arguments[0]]
        # A branch that no element takes is left out, and with it any NaN in its derivative.
        if op in ("select", "and", "or") and math.prod(getattr(first, "shape", ())) == 1:
            if _is_known(first) and op == "select":
                return self[node.arguments[1 if first else 2]]
            if _is_known(first):
                return self[node.arguments[1]] if bool(first) == (op == "and") else first
        if op == "select" and node.kind == "f" and self.xp is not np:
            holds = library.integers(first) != 0
            sides = zip((holds, ~holds), node.arguments[1:], strict=True)
            return self.xp.where(holds, *(_Branch(self, taken)[side] for taken, side in sides))
        values = [self[each] for each in node.arguments]
        if op in TURNS:  # the remainder is exact, so a long transform's angles lose nothing
            part, whole = values if all(map(_is_known, values)) else map(library.integers, values)
            if _is_known(part):
                return library.reals(getattr(np, op[:3])(2 * np.pi * (part % whole) / whole))
            turns = library.reals(part % whole) / library.reals(whole)
            return getattr(self.xp, op[:3])(2 * math.pi * turns)
        if op == "number":
            return library.reals(first)
        if op == "pow" and self.shapes.program.is_modular:
            return library.special(op)(*values)
        if node.kind == "i" and all(map(_is_known, values)):
            self._check_exact(op, values)
            return np.asarray(_function(np, None, op)(*values), np.int64)
        kinds = [self.shapes.program.nodes[each].kind for each in node.arguments]
        values = [
            v if k == "f" else library.integers(v) for v, k in zip(values, kinds, strict=True)
        ]
        if op == "select":
            values[0] = values[0] != 0
        if op == "hypot":  # whose own derivative at zero is NaN
            return self.xp.abs(library.complex(*values))
        result = _function(self.xp, library.special, op)(*values)
        return library.integers(result) if node.kind == "i" else result

    def _check_exact(self, op: str, values: Sequence[Any]) -> None:
        """Refuses what a plan does, where NumPy would wrap round or give 0."""
        if op in ("floordiv", "mod") and np.ndim(values[1]) and not np.all(values[1]):
            raise self.shapes.error("could divide an integer by zero")
        if op in ("add", "sub", "mul") and all(map(np.size, values)):
            ends = [(int(np.min(each)), int(np.max(each))) for each in values]
            if any(abs(INTEGER_OPS[op](a, b)) > 2**62 for a, b in itertools.product(*ends)):
                raise self.shapes.error("has an integer past 2^62")

    def _offsets(self, array: Array, condition: int, subscripts: Sequence[int]) -> Any:
        """Into a packed entry of the array. They lie inside it even where the condition fails."""
        offsets: Any = 0
        for number, extent in zip(subscripts, self.shapes.own_shape(array), strict=True):
            at, is_wanted = self[number], self[condition]
            if _is_known(at) and _is_known(is_wanted):
                at, is_outside = np.broadcast_arrays(
                    at, ((at < 0) | (at >= extent)) & (is_wanted != 0)
                )
                if is_outside.any():
                    where = f"at {at[is_outside][0]}, on an axis of {extent}"
                    raise self.shapes.error(f"reaches outside `{array.name}`, {where}")
                at = self[number]
            at = np.clip(at, 0, extent - 1) if _is_known(at) else self.xp.clip(at, 0, extent - 1)
            if not (_is_known(at) and _is_known(offsets)):
                at, offsets = self.library.integers(at), self.library.integers(offsets)
            offsets = offsets * extent + at
        return offsets

    def _read(self, node: Node) -> Any:
        key = (node.word, node.arguments)
        if key not in self._gathered:
            self._gathered[key] = self._gather(
                self.shapes.program.arrays[node.word], *node.arguments
            )
        if node.kind == "i":
            return self.library.integers(self._gathered[key])
        return self.library.parts(self._gathered[key])[READS.index(node.op)]

    def _gather(self, array: Array, condition: int, *subscripts: int) -> Any:
        x, own = self.arrays[array.name], self.shapes.own_shape(array)
        lead, inner = tuple(x.shape[: x.ndim - len(own)]), len(self.extents)
        offsets = self.library.integers(self._offsets(array, condition, subscripts))
        if 0 in own:
            return self.library.reals(0.0)
        if offsets.ndim > inner:  # they differ from one entry of the batch to the next
            entries = np.arange(math.prod(lead)).reshape(*lead, *[1] * inner) * math.prod(own)
            return self.xp.reshape(x, (-1,))[self.library.integers(entries) + offsets]
        shape = (*lead, *[1] * (inner - offsets.ndim), *offsets.shape)
        taken = self.xp.reshape(x, (*lead, math.prod(own)))[..., self.xp.reshape(offsets, (-1,))]
        return self.xp.reshape(taken, shape)

    def _reduce(self, node: Node) -> Any:
        index, first, end, terms = node.arguments
        xp, count, start = self.xp, self.shapes.extent(index), self.library.reals(_STARTS[node.op])
        step = max(1, _PIECE // max(1, math.prod((*self.shapes.batch, *self.extents))))
        total = start
        for piece in range(0, count, step):
            ranges = {**self.ranges, index: range(piece, min(piece + step, count))}
            inner = _Scope(self.shapes, self.library, self.arrays, self.scalars, ranges, None)
            at, low, high = (self.library.integers(inner[each]) for each in (index, first, end))
            chosen = xp.where((low <= at) & (at < high), inner[terms], start)
            total = getattr(xp, _JOINS[node.op])(total, getattr(xp, node.op)(chosen, -1))
            total = self.library.reals(total)
        return total


class _Branch(_Scope):
    """One side of a test. Where it is not taken, its derivative may be NaN, and must not pass."""

    def __init__(self, outer: _Scope, is_taken: Any) -> None:
        vars(self).update(vars(outer), _values={})
        self._outer, self._is_taken = outer, is_taken

    def _work_out(self, number: int, node: Node) -> Any:
        if node.kind == "i" or node.op in ("const", "number", *TURNS):
            return self._outer[number]
        if node.op in ("value", "scalar", *READS, *REDUCTIONS):
            return self.xp.where(self._is_taken, self._outer[number], self.library.reals(0.0))
        return super()._work_out(number, node)


def _function(xp: Any, special: Any, op: str) -> Callable[..., Any]:
    if op in INTEGER_OPS:
        return INTEGER_OPS[op]
    if op == "div":
        return lambda a, b: a / b
    if op in ("erf", "erfc", "sigmoid"):
        return special(op.replace("sigmoid", "expit"))  # type: ignore[no-any-return]
    return getattr(xp, _NAMES.get(op, op))  # type: ignore[no-any-return]
