"""The kinds of rule that a constraint can state."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from opwright.generator.constraints.chips import Chip, Extent
from opwright.generator.model import Identifier, Record

AXES = ("N", "C", "H", "S")

Names = Annotated[tuple[Identifier, ...], Field(min_length=1)]


@dataclass(frozen=True)
class Call:
    """A use of a MIL op. An argument's value is its constant, or None if that is not known."""

    op: str
    arguments: Mapping[str, object]


class OpRule(Record):
    """A rule that one call breaks by itself, so a lowering can be checked without any shape."""

    ops: Names
    """The MIL ops that the rule is about."""

    def breach(self, call: Call) -> str | None:
        """What the call does wrong, if anything."""
        raise NotImplementedError


class RejectedOps(OpRule):
    """These ops cannot be used."""

    kind: Literal["rejected_ops"]
    when: dict[Identifier, str] = {}
    """Limits the rule to calls whose string arguments have these values."""

    def breach(self, call: Call) -> str | None:
        given = {key: value for key, value in call.arguments.items() if isinstance(value, str)}
        if call.op not in self.ops or not self.when.items() <= given.items():
            return None
        return f"uses `{call.op}`" + "".join(f" with {k} = {v}" for k, v in self.when.items())


class Argument(OpRule):
    """These ops must have, or must not have, an argument."""

    kind: Literal["required_argument", "forbidden_argument"]
    argument: Identifier
    """The argument's name in MIL."""

    def breach(self, call: Call) -> str | None:
        given = self.argument in call.arguments
        if call.op not in self.ops or given == (self.kind == "required_argument"):
            return None
        return f"uses `{call.op}` {'with' if given else 'without'} `{self.argument}`"


class NamedArguments(Record):
    """These arguments are named constants, never inline values."""

    kind: Literal["named_arguments"]
    ops: Names
    """The MIL ops that the rule is about."""
    arguments: Names
    """The arguments' names in MIL."""


class OpUse(Record):
    """These ops cannot be a whole program, or need a power of two along their axis."""

    kind: Literal["never_alone", "power_of_two_axis"]
    ops: Names
    """The MIL ops that the rule is about."""


class Dimension(Record):
    """Bounds on one axis of an [N, C, H, S] tensor."""

    kind: Literal["dimension"]
    applies: Annotated[tuple[Literal["api", "ports", "tensors"], ...], Field(min_length=1)]
    """Shapes that libane's calls take; a program's inputs and outputs; its computed tensors."""
    axis: Literal["N", "C", "H", "S"]
    """The axis that is bounded."""
    min: Extent = 1
    """The least extent."""
    max: Extent | Literal["max_channels", "max_seq"] | None = None
    """A number, or the field of the chip's profile that holds it."""
    multiple_of: Extent = 1
    """What must divide the extent."""

    @property
    def index(self) -> int:
        return AXES.index(self.axis)

    def breach(self, extent: int, chip: Chip) -> str | None:
        largest = getattr(chip, self.max) if isinstance(self.max, str) else self.max
        if extent < self.min:
            return f"{self.axis} = {extent} is below {self.min}"
        if largest is not None and extent > largest:
            return f"{self.axis} = {extent} is above {largest}"
        if extent % self.multiple_of:
            return f"{self.axis} = {extent} is not a multiple of {self.multiple_of}"
        return None


class PortTypes(Record):
    """The types of a program's inputs and outputs."""

    kind: Literal["port_types"]
    allowed: Names
    """Their names in MIL."""


class Dialect(Record):
    """The spellings of MIL that are read."""

    kind: Literal["dialect"]
    opsets: Names
    """The opsets that are accepted, such as `ios16`."""


class Limit(Record):
    """One number that libane and the simulator keep to."""

    kind: Literal["max_inputs", "min_surface_bytes", "max_loaded_programs"]
    value: Extent
    """The limit."""


class CompileBudget(Record):
    """How many programs one process can compile."""

    kind: Literal["compile_budget"]
    device_fails_after: Extent
    """The count at which the device fails."""
    refuse_after: Extent
    """The count at which libane refuses."""
    warn_at: Extent
    """The count at which libane warns."""


class Property(Record):
    """A rule with no parameters. The last four describe how programs are submitted and run."""

    kind: Literal[
        "sorted_ports",
        "defined_once",
        "no_exponent",
        "blob_offset",
        "one_tensor_a_blob",
        "fits_sram",
        "uniform_surfaces",
        "packed_surfaces",
        "fixed_weights",
        "submission",
    ]


Rule = Annotated[
    RejectedOps
    | Argument
    | NamedArguments
    | OpUse
    | Dimension
    | PortTypes
    | Dialect
    | Limit
    | CompileBudget
    | Property,
    Field(discriminator="kind"),
]
