"""Butterfly ops: a ring, a coefficient rule, and a 2x2 step with its inverse."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from opwright.generator import expression
from opwright.generator.butterfly.reference import ButterflyReference
from opwright.generator.expression import Expression, FormulaError
from opwright.generator.model import Identifier, Op, Record
from opwright.generator.problems import Problem

Ring = Literal["real", "complex", "wrapping", "modular"]
Direction = Literal["forward", "inverse"]
DIRECTIONS: tuple[Direction, ...] = ("forward", "inverse")
MATRIX_ENTRIES = ("m00", "m01", "m10", "m11")

STORAGE_KINDS = {"real": "real", "complex": "complex", "wrapping": "integer", "modular": "integer"}
_SHARED_FUNCTIONS = {"add": 2, "sub": 2, "mul": 2, "neg": 1, "max": 2, "min": 2}
STEP_FUNCTIONS = {
    "real": _SHARED_FUNCTIONS | {"div": 2},
    "wrapping": _SHARED_FUNCTIONS | {"bitand": 2, "bitor": 2, "bitxor": 2, "invert": 1},
}


class PythonNames(Record):
    forward: Identifier
    inverse: Identifier | None = None
    convolve: Identifier | None = None


class ButterflyOp(Op):
    family = "butterfly"

    ring: Ring
    storage: Annotated[tuple[Identifier, ...], Field(min_length=1)]
    coefficient: Literal["none", "matrix", "root"] = "none"
    """What a step multiplies by. `root` fixes the step as a + w b, a - w b, for roots of unity."""
    forward: tuple[str, str] | None = None
    """The new values of a pair: `a` has the stage's index bit clear, and `b` has it set."""
    inverse: tuple[str, str] | None = None
    """The step that undoes `forward`, up to a factor of 2 if the op normalises."""
    normalize: Literal["never", "optional", "always"] = "never"
    """Whether the inverse is scaled by 1/N; `optional` follows `normalize_inverse`."""
    wrap: Literal["cyclic", "negacyclic"] = "cyclic"
    real_signal: bool = False
    """The signal is real, and the spectrum keeps N / 2 + 1 bins of the last axis."""
    paley_orders: tuple[Annotated[int, Field(ge=12, le=256, multiple_of=4)], ...] = ()
    """Orders m for which lengths m 2^k are legal too, with a Paley matrix on the high digit."""
    python: PythonNames | None = None
    """The functions in `cubutterfly`; by default NAME, inverse_NAME and NAME_convolve."""
    reference: ButterflyReference

    @property
    def key(self) -> str:
        """The op's name in the tuning cache and on command lines."""
        return self.name.replace("_", "-")

    @property
    def invertible(self) -> bool:
        return self.coefficient == "root" or self.inverse is not None

    def python_name(self, direction: Direction) -> str:
        chosen: str | None = getattr(self.python, direction, None)
        return chosen or (self.name if direction == "forward" else f"inverse_{self.name}")

    def step(self, direction: Direction) -> list[Expression]:
        """Empty where the spec states no step."""
        names = ("a", "b", *(MATRIX_ENTRIES if self.coefficient == "matrix" else ()))
        formulas = getattr(self, direction) or ()
        return [expression.parse(text, names, STEP_FUNCTIONS[self.ring]) for text in formulas]

    def check(self) -> Iterator[Problem]:
        cyclic = self.coefficient == "root"
        rules = (
            (
                "coefficient",
                cyclic != (self.ring in STEP_FUNCTIONS),
                "use `root` with the complex and modular rings, and with no other",
            ),
            (
                "coefficient",
                self.coefficient != "matrix" or self.ring == "real",
                "matrices need the real ring",
            ),
            (
                "forward",
                cyclic == (self.forward is None),
                "state a step unless the coefficient is `root`",
            ),
            ("inverse", not (cyclic and self.inverse), "remove it: `root` fixes the step"),
            (
                "normalize",
                self.normalize == "never" or self.ring != "wrapping",
                "wrapping integers cannot be divided by N",
            ),
            (
                "wrap",
                self.wrap == "cyclic" or self.ring == "modular",
                "a negacyclic op needs the modular ring",
            ),
            (
                "real_signal",
                not self.real_signal or self.ring == "complex",
                "a real signal needs the complex ring",
            ),
            (
                "paley_orders",
                not self.paley_orders or (self.ring, self.coefficient) == ("real", "none"),
                "Paley matrices need the real ring and no coefficient",
            ),
        )
        broken = [(key, way_out) for key, holds, way_out in rules if not holds]
        for key, way_out in broken:
            reason = f"does not fit a {self.ring} op with coefficient `{self.coefficient}`"
            yield self.problem(key, reason=reason, way_out=way_out)
        for key, reason, way_out in self.reference.faults(self.invertible, cyclic):
            yield self.problem("reference", key, reason=reason, way_out=way_out)
        for direction in () if broken else DIRECTIONS:
            try:
                self.step(direction)
            except FormulaError as error:
                yield self.problem(direction, reason=error.reason, way_out=error.way_out)
