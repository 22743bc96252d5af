"""libane's ops as the manifest lists them, and one use of an op with its sizes and weights."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from opwright import paths
from opwright.generator.ane.model import CaseValue, Kind, Weight
from opwright.generator.formula import blocks
from opwright.generator.formula.reference import BadReferenceError, Reference

Array = NDArray[Any]
Shape = tuple[int, ...]
Sizes = Mapping[str, Any]

DTYPES = {"fp16": np.float16, "fp32": np.float32, "int32": np.int32, "int8": np.int8}


class Op(BaseModel, frozen=True):
    name: str
    code: int
    kind: Kind
    inputs: list[str]
    weights: list[Weight]
    weight_as_input: bool
    reference: str | None
    cases: list[dict[str, CaseValue]]
    optional: dict[str, int | float]
    types: dict[str, str]
    variadic: bool
    constants: list[str]
    roundings: int
    samples: dict[str, str]
    has_axis: bool
    names_sizes: bool
    """Its formula or a requirement depends on C or S, so not every size will do."""
    output: tuple[str, str]
    single: bool
    cpu_only: str
    lowered: list[str]
    """The steps of its formula on the ANE, which `lowerings.py` reads."""

    @property
    def has_formula(self) -> bool:
        return self.kind in ("elementwise", "normalisation", "reduction")

    @property
    def only_moves(self) -> bool:
        return self.kind in ("layout", "concatenation") or self.roundings == 0

    @property
    def is_pointwise(self) -> bool:
        return self.kind in ("elementwise", "piecewise")

    @property
    def is_unary(self) -> bool:
        return self.is_pointwise and len(self.inputs) == 1


@cache
def manifest() -> dict[str, Any]:
    return dict(json.loads((paths.GENERATED / "manifest/ane.json").read_text(encoding="utf-8")))


@cache
def manifest_ops() -> dict[str, Op]:
    return {name: Op(name=name, **entry) for name, entry in manifest()["ops"].items()}


@dataclass(frozen=True)
class Use:
    """An op with all its sizes and weights."""

    op: Op
    sizes: Sizes
    weights: Mapping[str, Array]

    @classmethod
    def draw(cls, op: Op, given: Sizes, random: np.random.Generator) -> "Use":
        """Fills in the sizes that `given` implies, and draws the weights that it leaves out."""
        sizes = _defaults(op) | dict(given)
        if op.kind == "composite":
            return CompositeUse(
                op, sizes, {w.name: _given_weight(op, w, sizes, random) for w in op.weights}
            )
        for index in range(1, len(op.inputs)):
            for axis in "CS":
                sizes.setdefault(f"{axis}{index}", sizes[f"{axis}{index - 1 or ''}"])
        sizes["N"], sizes["T"] = (int(_compiled(rule, *sizes)(sizes)) for rule in op.output)
        weights = {weight.name: _draw_weight(weight, sizes, random) for weight in op.weights}
        return cls(op, sizes, weights)

    @property
    def input_shapes(self) -> list[Shape]:
        suffixes = [index or "" for index in range(len(self.op.inputs))]
        return [(int(self.sizes[f"C{i}"]), int(self.sizes[f"S{i}"])) for i in suffixes]

    @property
    def output_shape(self) -> Shape:
        return int(self.sizes["N"]), int(self.sizes["T"])

    @property
    def packed_weights(self) -> bytes:
        packed, follows_int8 = b"", False
        for weight in self.weights.values():
            packed += bytes(-len(packed) % 4 * follows_int8) + weight.tobytes()
            follows_int8 = weight.dtype == np.int8
        return packed

    def operands(self, inputs: Sequence[Array]) -> dict[str, Array]:
        """The inputs and the arrays among the weights, in float64."""
        named = dict(zip(self.op.inputs, inputs, strict=True))
        named |= {name: weight for name, weight in self.weights.items() if weight.ndim}
        return {name: array.astype(np.float64) for name, array in named.items()}

    def reference(self, operands: Mapping[str, Array]) -> Array:
        scalars = {name: weight.item() for name, weight in self.weights.items() if not weight.ndim}
        values = {**self.sizes, **scalars, **operands}
        with np.errstate(all="ignore"):
            result = _compiled(self.op.reference, *values)(values)
        if np.size(result) != math.prod(self.output_shape):
            cause = f"its shape is {np.shape(result)}, and the output's is {self.output_shape}"
            raise BadReferenceError(str(self.op.reference), cause)
        return np.asarray(result, np.float64).reshape(self.output_shape)


@dataclass(frozen=True)
class CompositeUse(Use):
    """Its sizes hold the whole shape of each input that is given."""

    @property
    def given(self) -> list[tuple[str, Shape]]:
        """The name and the shape of each tensor. A variadic input has several."""
        present = [name for name in self.op.inputs if name in self.sizes]
        if self.op.variadic:
            return [(present[0], tuple(shape)) for shape in self.sizes[present[0]]]
        return [(name, tuple(self.sizes[name])) for name in present]

    @property
    def input_shapes(self) -> list[Shape]:
        return [shape for _, shape in self.given]

    def draw_inputs(self, random: np.random.Generator) -> list[Array]:
        shaped = {name: np.empty(shape) for name, shape in self.given}
        return [
            _sample(self.op, name, shape, self.op.types.get(name, "fp16"), shaped, random)
            for name, shape in self.given
        ]

    def operands(self, inputs: Sequence[Array]) -> dict[str, Array]:
        named = {
            f"{name} {i}": x
            for i, ((name, _), x) in enumerate(zip(self.given, inputs, strict=True))
        }
        named |= {name: weight for name, weight in self.weights.items() if weight.ndim}
        return {name: x.astype(float if x.dtype.kind == "f" else int) for name, x in named.items()}

    def reference(self, operands: Mapping[str, Array]) -> Array:
        scalars = {name: weight.item() for name, weight in self.weights.items() if not weight.ndim}
        values: dict[str, Any] = {**self.sizes, **self.op.optional, **scalars}
        values |= {key.split()[0]: array for key, array in operands.items()}
        if self.op.variadic:
            values[self.op.inputs[0]] = tuple(x for key, x in operands.items() if " " in key)
        with np.errstate(all="ignore"):
            return np.asarray(_compiled(self.op.reference, *values)(values), np.float64)


def _defaults(op: Op) -> dict[str, Any]:
    return {weight.name: weight.default for weight in op.weights if weight.default is not None}


def _given_weight(op: Op, weight: Weight, sizes: Sizes, random: np.random.Generator) -> Array:
    """A composite op's weight: from the case, or else drawn."""
    if weight.name in sizes:
        given = np.array(sizes[weight.name], DTYPES[weight.type])
        return given if given.ndim else np.full([int(e) for e in weight.extents], given)
    shape = tuple(int(e if e.isdecimal() else sizes.get(e, 1)) for e in weight.extents)
    return _sample(op, weight.name, shape, weight.type, {}, random)


def _sample(
    op: Op,
    name: str,
    shape: Shape,
    element: str,
    inputs: Mapping[str, Array],
    random: np.random.Generator,
) -> Array:
    if name in op.samples:
        values = {**inputs, "u": np.asarray(random.random(shape))}
        drawn = _compiled(op.samples[name], *values)(values)
    else:
        drawn = (
            random.integers(-128, 128, shape)
            if element == "int8"
            else random.standard_normal(shape)
        )
    return np.asarray(drawn).astype(DTYPES[element])


@cache
def _compiled(text: str, *names: str) -> Reference:
    return blocks.reference(text, names)


def _draw_weight(weight: Weight, sizes: Sizes, random: np.random.Generator) -> Array:
    if weight.shape == "scalar":
        return np.array(sizes[weight.name], DTYPES[weight.type])
    shape = [int(sizes[axis]) for axis in weight.extents]
    if weight.shape == "[C,S]":
        # A mask: mostly 0 and 1, with some blends.
        values = np.clip(random.uniform(-1, 2, shape), 0, 1)
    elif weight.shape == "[C,N]":
        values = random.standard_normal(shape) / np.sqrt(shape[0])
    else:
        values = random.standard_normal(shape if weight.shape == "[n]" else (*shape, 1))
    return values.astype(DTYPES[weight.type])
