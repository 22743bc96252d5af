"""A pipeline's cases: random arguments, its reference's answers, and how near a result must be."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from opwright.generator.butterfly.residues import BABYBEAR, GOLDILOCKS, is_prime, least_root
from opwright.generator.formula import blocks
from opwright.generator.formula.reference import BadReferenceError, Reference
from opwright.generator.pipelines import exact, rounding
from opwright.generator.pipelines.model import Pipeline
from opwright.generator.pipelines.program import FIXED_TYPES, READS, Array, Program
from opwright.generator.pipelines.shapes import Shapes
from opwright.generator.problems import FormulaError, Problem, suggest

MAX_ELEMENTS = 1 << 24
_HELPERS = {"sliding_window_view": np.lib.stride_tricks.sliding_window_view}
# Of a result's norm. An FFT's own error is a few roundings, and an end may amplify that.
_ROUNDINGS = 100
# A value that lies within a rounding of a tie may fall either way in a type of 8 bits.
_SHARE_OF_TIES = 1e-3


@dataclass(frozen=True)
class Case:
    spec: Pipeline
    program: Program
    values: Mapping[str, Any]
    """Of the sizes and scalars."""

    @property
    def options(self) -> dict[str, Any]:
        return {name: self.values[name] for name in self.spec.options}

    def type_name(self, real: Any) -> str:
        """That of the inputs which `check` draws for that precision."""
        return str(np.dtype(real).name)

    def shapes(self) -> Shapes:
        sizes = {name: self.values[name] for name in self.program.names_of("size")}
        return Shapes.from_sizes(self.program, sizes)

    def draw(self, batch: tuple[int, ...], real: Any, seed: int = 0) -> list[Any]:
        """Inputs with that batch and precision. Integers are small, unless they are packed."""
        shapes, random, inputs = self.shapes(), np.random.default_rng(seed), []
        packed = _packed_arrays(self.program)
        for array in self.program.with_role("input"):
            shape = (*(batch if array.is_batched else ()), *shapes.own_shape(array))
            values = random.standard_normal((2, *shape)).astype(real)
            if array.type not in FIXED_TYPES:
                inputs.append(values[0] + 1j * values[1] if array.type == "complex" else values[0])
            elif array.name in packed and (bounds := FIXED_TYPES[array.type].bounds):
                dtype = FIXED_TYPES[array.type].dtype
                inputs.append(random.integers(*bounds, shape, endpoint=True).astype(dtype))
            else:
                spread = 20 if FIXED_TYPES[array.type].bounds else 1
                inputs.append(rounding.in_numpy(values[0] * spread, array.type))
        return [np.asarray(each) for each in inputs]

    def expected(self, inputs: Sequence[Any], batch: tuple[int, ...]) -> list[Any]:
        """The reference's outputs in double precision. Raises a BadReferenceError."""
        shapes, reference = self.shapes(), _reference(self.spec, self.program)
        derived = {name: shapes[node] for name, node in self.program.derived.items()}
        known = {**self._known(), **derived}
        outputs, entries = self.program.with_role("output"), []
        for place in np.ndindex(batch):
            for array, x in zip(self.program.with_role("input"), inputs, strict=True):
                known[array.name] = self._number(x[place] if array.is_batched else x, array)
            with np.errstate(all="ignore"):
                given = reference(known)
            entries.append(given if isinstance(given, tuple) else (given,))
            found, wanted = [*map(np.shape, entries[-1])], [*map(shapes.own_shape, outputs)]
            if found != wanted:
                cause = f"it gives the shapes {found}, and the outputs have {wanted}"
                raise BadReferenceError(self.spec.reference, cause)
        return [
            np.reshape(each, (*batch, *np.shape(each[0]))) for each in zip(*entries, strict=True)
        ]

    def _known(self) -> dict[str, Any]:
        return {**_HELPERS, **self.values}

    def _number(self, x: Any, array: Array) -> Any:
        return _widened(x, array)

    def badness(self, results: Sequence[Any], expected: Sequence[Any]) -> float:
        """The worst error as a share of what is allowed, so a right result has at most 1."""
        worst = 0.0
        for array, got, want in zip(
            self.program.with_role("output"), results, expected, strict=True
        ):
            if got.shape != want.shape:
                return np.inf
            if array.type in FIXED_TYPES and array.type != "float32":
                rounded = _widened(rounding.in_numpy(want, array.type), array)
                share = np.mean(_widened(got, array) != rounded) / _SHARE_OF_TIES if got.size else 0
            else:
                unit = rounding.epsilon(got.dtype)
                allowed = max(unit, _ROUNDINGS * min(unit, rounding.epsilon(np.float32)))
                error = np.linalg.norm((_widened(got, array) - want).ravel())
                share = error and error / (allowed * np.linalg.norm(want.ravel()))
            worst = max(worst, float(share) if np.isfinite(share) else np.inf)
        return worst

    def check(self, function: Callable[..., Any], batch: tuple[int, ...], real: Any) -> float:
        """The badness of the pipeline's function on NumPy arrays."""
        inputs = self.draw(batch, real)
        results = function(*inputs, **self.options)
        results = results if isinstance(results, tuple) else (results,)
        return self.badness(results, self.expected(inputs, batch))


class ModularCase(Case):
    """Without a modulus, single precision stands for BabyBear and double for Goldilocks."""

    @property
    def prime(self) -> int:
        return int(self.values.get("modulus", BABYBEAR))

    @property
    def options(self) -> dict[str, Any]:
        return {**super().options, "modulus": self.prime, "root": self.roots()}

    def roots(self) -> tuple[int, ...]:
        shapes, prime = self.shapes(), self.prime
        orders = [shapes[axis.length] * self.program.root_multiple for axis in self.program.axes]
        if not (2 < prime < 2**64 and is_prime(prime)):
            raise ValueError(f"the modulus {prime} is not an odd prime below 2^64")
        if missing := [order for order in orders if (prime - 1) % order]:
            raise ValueError(f"{prime} has no root of order {missing[0]}, as the `modulus` must")
        return tuple(least_root(order, prime).value for order in orders)

    def type_name(self, real: Any) -> str:
        return "uint32" if self._in(real).prime < 2**32 else "uint64"

    def draw(self, batch: tuple[int, ...], real: Any, seed: int = 0) -> list[Any]:
        """Residues are any words, and a quarter of them are p - 1."""
        random, word = np.random.default_rng(seed), np.dtype(self.type_name(np.float32))
        inputs = super().draw(batch, real, seed)
        for place, array in enumerate(self.program.with_role("input")):
            if array.type == "residue":
                words = random.integers(np.iinfo(word).max, size=inputs[place].shape, dtype=word)
                inputs[place] = np.where(words % 4 == 0, word.type(self.prime - 1), words)
        return inputs

    def expected(self, inputs: Sequence[Any], batch: tuple[int, ...]) -> list[Any]:
        outputs = super().expected(inputs, batch)
        try:
            return [exact.words_of(each, self.prime) for each in outputs]
        except TypeError:
            raise BadReferenceError(self.spec.reference, "it gives reals, not residues") from None

    def badness(self, results: Sequence[Any], expected: Sequence[Any]) -> float:
        return 0.0 if all(map(np.array_equal, results, expected)) else np.inf

    def check(self, function: Callable[..., Any], batch: tuple[int, ...], real: Any) -> float:
        return Case.check(self._in(real), function, batch, real)

    def _in(self, real: Any) -> "ModularCase":
        prime = GOLDILOCKS if real is np.float64 else BABYBEAR
        return replace(self, values={"modulus": prime, **self.values})

    def _known(self) -> dict[str, Any]:
        residue = partial(exact.residues_of, prime=self.prime)
        helpers = (self.prime, exact.dft, residue, *map(residue, self.roots()))
        scalars = {name: residue(self.values[name]) for name in self.spec.scalars}
        named = dict(zip(_modular_names(self.program), helpers, strict=True))
        return named | super()._known() | scalars

    def _number(self, x: Any, array: Array) -> Any:
        return exact.residues_of(x, self.prime) if array.type == "residue" else _widened(x, array)


def cases_of(spec: Pipeline, program: Program) -> list[Case]:
    kind = ModularCase if program.is_modular else Case
    return [kind(spec, program, {**spec.defaults, **values}) for values in spec.cases]


def problems(spec: Pipeline, program: Program) -> Iterator[Problem]:
    try:
        _reference(spec, program)
    except FormulaError as error:
        yield from spec.formula_problems("reference", error=error)
        return
    sizes = program.names_of("size")
    for place, case in enumerate(cases_of(spec, program)):
        try:
            _check_values(case, sizes)
            if place == 0:
                case.expected(case.draw((), np.float64), ())
        except FormulaError as error:
            yield from spec.formula_problems("cases", place, error=error)
        except ValueError as error:
            yield spec.problem("cases", place, reason=str(error), way_out="choose other sizes")
        except BadReferenceError as error:
            reason = f"fails on the first case: {error.cause}"
            yield spec.problem("reference", reason=reason, way_out="correct it, or the outputs")


def _check_values(case: Case, sizes: Sequence[str]) -> None:
    names, is_modular = [*sizes, *case.spec.scalars], case.program.is_modular
    for name, value in case.values.items():
        if name not in names and not (is_modular and name == "modulus"):
            raise FormulaError(f"`{name}` is no size or scalar", suggest(name, names))
        if (name in sizes or is_modular) and type(value) is not int:
            kind = "size" if name in sizes else "residue"
            raise FormulaError(f"`{name}` cannot be {value}", f"give a {kind} a whole number")
    if missing := [name for name in names if name not in case.values]:
        raise FormulaError(f"`{missing[0]}` has no value", f"give each of: {', '.join(names)}")
    shapes, program = case.shapes(), case.program
    lengths = [*map(shapes.extent, program.rows), *(shapes[axis.length] for axis in program.axes)]
    for shape in (lengths, *map(shapes.own_shape, program.arrays.values())):
        if np.prod(shape, dtype=object) > MAX_ELEMENTS:
            reason = f"it is past the limit of {MAX_ELEMENTS} elements in an array"
            raise FormulaError(reason, "choose smaller sizes")
    if isinstance(case, ModularCase):
        case.roots()


def _packed_arrays(program: Program) -> set[str]:
    """Those whose elements a formula takes apart, so that a check needs all their bits."""
    nodes = program.nodes
    cut = {node.arguments[0] for node in nodes if node.op in ("floordiv", "mod", "floor")}
    for number in reversed(range(len(nodes))):
        if number in cut and nodes[number].op not in READS:
            cut.update(nodes[number].arguments)
    return {nodes[number].word for number in cut if nodes[number].op in READS}


def _reference(spec: Pipeline, program: Program) -> Reference:
    names = [*spec.inputs, *spec.scalars, *program.names_of("size"), *spec.derived, *_HELPERS]
    return blocks.reference(spec.reference, [*names, *_modular_names(program)])


def _modular_names(program: Program) -> list[str]:
    """What a modular reference has, unless the spec gives those names another meaning."""
    roots = [f"w{program.nodes[axis.loaded].word[1:]}" for axis in program.axes]
    return ["p", "dft", "residue", *roots] if program.is_modular else []


def _widened(x: Any, array: Array) -> Any:
    is_integer = array.type in FIXED_TYPES and FIXED_TYPES[array.type].bounds
    return np.asarray(x).astype(
        np.int64 if is_integer else complex if np.iscomplexobj(x) else float
    )
