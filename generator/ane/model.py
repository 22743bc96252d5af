"""The keys of a libane op's spec. Their docstrings become the schema and the list of keys."""

import re
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from opwright.generator.model import Identifier, Op, Record

MAX_OPERANDS = 8

Kind = Literal[
    "elementwise",
    "reduction",
    "normalisation",
    "composite",
    "contraction",
    "attention",
    "piecewise",
    "layout",
    "concatenation",
    "alias",
    "reserved",
]
Names = Annotated[tuple[Identifier, ...], Field(min_length=1, max_length=MAX_OPERANDS)]
WeightShape = Annotated[
    str, StringConstraints(pattern=r"^(scalar|\[[A-Za-z0-9_]+(,[A-Za-z0-9_]+){0,4}\])$")
]
OperatorName = Annotated[str, StringConstraints(pattern=r"^\w+(\.\w+){1,2}$")]
CaseValue = bool | int | float | tuple[int, ...] | tuple[tuple[int, ...], ...]
Axes = Annotated[tuple[str, ...], Field(max_length=3)]


class Weight(Record):
    """One field of an op's weights. The fields are packed in order, with no padding, except that
    one which follows int8 starts on a multiple of 4 bytes."""

    name: Identifier
    """Its name in formulas, references and Python."""
    shape: WeightShape
    """`scalar`, or row-major extents such as `[C,N]`. [C,S] is the first input, N the output's
    channels, and n whatever is left. A composite op's are numbers, n or earlier int32 weights."""
    type: Literal["fp16", "fp32", "int32", "int8"] = "fp16"
    """How each number is stored."""
    default: bool | int | float | None = None
    """The value of each of its numbers, if the caller gives none."""

    @property
    def extents(self) -> list[str]:
        return [] if self.shape == "scalar" else self.shape.strip("[]").split(",")


class Requirement(Record):
    """A condition that libane checks when it compiles the op."""

    holds: str
    """A test of sizes and weights, such as `C % r == 0` or `len(x.shape) == 4`."""
    way_out: str
    """What the caller should do if it fails."""


class TorchOperator(Record):
    """A PyTorch operator that an op serves, in terms of the names in the operator's schema."""

    operator: OperatorName
    """Such as `aten.add`, or one overload such as `aten.add.Tensor`."""
    when: str = "True"
    """A test of its arguments. `result.shape` is the shape that it gives."""
    call: str | None = None
    """The ops that compute it. By default, this op on the operator's first arguments."""


class AneOp(Op):
    """An op of libane. [C,S] is its first input, [C1,S1] the second, and [N,T] the output."""

    family = "ane"

    kind: Kind
    """Decides the op's loops and shape rule, and which of the other keys it takes."""
    inputs: Names = ("x",)
    """The names of the input tensors, in order."""
    optional: dict[Identifier, int | float] = {}
    """The last inputs of a composite op, if they may be left out, each with the number that the
    reference then sees."""
    types: dict[Identifier, Literal["int32", "int8"]] = {}
    """The inputs of a composite op that are not fp16."""
    variadic: bool = False
    """A composite op's one input is a list of tensors."""
    weights: Annotated[tuple[Weight, ...], Field(max_length=MAX_OPERANDS)] = ()
    """What the caller passes once, when the op is compiled."""
    weight_as_input: bool = False
    """The op's one weight, of shape [C,S], may come as a last input instead."""
    formula: str | None = None
    """Lines of `name = expression`, then the result. The CPU works it out in fp32 or better."""
    lowering: str | None = None
    """Another formula for the ANE, which rounds each step to fp16."""
    graph: str | None = None
    """A composite op in terms of other ops: lines of `name = expression`, then the result."""
    fused: Literal["attention"] | None = None
    """A kernel that the CPU runs in place of the graph, on the same inputs and weights."""
    view: Axes = ()
    """A layout op sees its input as an array of these extents."""
    keep: Axes = ()
    """It keeps this much of the start of each axis; by default, all of it."""
    order: tuple[int, ...] = ()
    """It writes the axes out in this order; by default, as they are."""
    output: tuple[str, str] | None = None
    """A layout op's output shape. `N` and `T` leave the choice to the caller."""
    requires: tuple[Requirement, ...] = ()
    """What must hold of the sizes and scalar weights."""
    single: bool | None = None
    """Whether libane_compile takes the op. By default it takes normalisations and weight-free
    elementwise ops, of one or two inputs."""
    of: Identifier | None = None
    """The op that an alias stands for."""
    torch: tuple[OperatorName | TorchOperator, ...] = ()
    """The PyTorch operators that the op serves."""
    reference: str | None = None
    """The result in NumPy, in other terms than the formula. Inputs are float64 [C,S] arrays, and
    [C] and [N] weights are columns. A composite op's arrays have their own shapes."""
    cases: tuple[dict[Identifier, CaseValue], ...] = ()
    """Sizes and scalar weights for the harness. An op with a formula may leave the sizes out. A
    composite op's cases give each input's shape, and its int32 and scalar weights."""
    constants: tuple[Identifier, ...] = ()
    """The inputs of a composite op that the harness passes as constants."""
    roundings: Annotated[int, Field(ge=0, le=64)] = 4
    """How often a composite op rounds a value to fp16 on the CPU, which widens its bound. It is 0
    if the op only moves elements."""
    samples: dict[Identifier, str] = {}
    """For a composite op's inputs and weights that are not to be normally distributed: NumPy that
    makes each from `u`, which is uniform on 0 to 1, and the other inputs."""

    @property
    def has_axis(self) -> bool:
        """The caller chooses which axes are its channels."""
        along = any(weight.shape == "[C]" for weight in self.weights)
        return self.kind in ("normalisation", "reduction") or (self.kind == "elementwise" and along)

    @property
    def names_sizes(self) -> bool:
        texts = [self.formula or "", *(requirement.holds for requirement in self.requires)]
        return any(re.search(r"\b[CSNT]\d?\b", text) for text in texts)

    @property
    def needs_shape(self) -> bool:
        """The caller chooses the output's shape, and the weights do not imply it."""
        if self.graph:
            return bool(re.search(r"\boutput_shape\b", self.graph))
        return self.kind == "layout" and bool({"N", "T"} & set(self.output or ()))
