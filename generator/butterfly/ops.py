"""Butterfly ops: a ring, a coefficient rule, and a 2x2 step with its inverse."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from opwright.generator.butterfly import paley
from opwright.generator.butterfly.reference import ButterflyReference
from opwright.generator.butterfly.twists import ROOT_ORDERS, WRAPS, Twist, root_multiple, twist_of
from opwright.generator.model import Identifier, Op, Record
from opwright.generator.problems import FormulaError, Problem

Ring = Literal["real", "complex", "wrapping", "modular"]
Direction = Literal["forward", "inverse"]
DIRECTIONS: tuple[Direction, ...] = ("forward", "inverse")
MATRIX_ENTRIES = ("m00", "m01", "m10", "m11")


class PythonNames(Record):
    forward: Identifier
    """The transform."""
    inverse: Identifier | None = None
    """Its inverse."""
    convolve: Identifier | None = None
    """The fused transform, product and inverse."""


class ButterflyOp(Op):
    """A GPU transform that applies one 2x2 step to the pairs of each index bit."""

    family = "butterfly"

    ring: Ring
    """The arithmetic. `wrapping` is modulo the word's size, and `modular` is modulo a prime."""
    storage: Annotated[tuple[Identifier, ...], Field(min_length=1)]
    """The element types, such as fp16, bf16, fp32, fp64, complex_fp32, uint32 and uint64."""
    coefficient: Literal["none", "matrix", "root"] = "none"
    """What a step multiplies by. `root` fixes the step as a + w b, a - w b, for roots of unity."""
    forward: tuple[str, str] | None = None
    """The new values of a pair, as two formulas: `a` has the stage's index bit clear, and `b` has
    it set."""
    inverse: tuple[str, str] | None = None
    """The step that undoes `forward`, up to a factor of 2 if the op normalises."""
    normalize: Literal["never", "optional", "always"] = "never"
    """Whether the inverse is scaled by 1/N; `optional` follows `normalize_inverse`.
    Wrapping integers are divided by an arithmetic shift."""
    wrap: Literal["cyclic", "negacyclic"] = "cyclic"
    """Whether a modular op multiplies modulo x^N - 1 or x^N + 1. It is short for a `root_order` and
    a `load`."""
    root_order: Annotated[str, Field(pattern=ROOT_ORDERS)] | None = None
    """The order of a modular op's root `w`: `n`, or a power of two up to 64 times it, as `4 * n`.
    The transform takes the power of `w` whose order is `n`."""
    load: str | None = None
    """What a modular op transforms at position `j`: the input `x` times powers of the caller's
    `shift` and of `w`, such as `x * (shift * w) ** j`. The inverse divides its results by those."""
    real_signal: bool = False
    """The signal is real, and the spectrum keeps N / 2 + 1 bins of the last axis."""
    paley_orders: tuple[Annotated[int, Field(ge=12, le=paley.MAX_ORDER, multiple_of=4)], ...] = ()
    """Orders m for which lengths m 2^k are legal too, with a Paley matrix on the high digit.
    The caller may choose other Hadamard matrices for it."""
    fallback_matrices: Identifier | None = None
    """The `hadamard_matrices` that serve the lengths which no Paley order does."""
    integers: Identifier | None = None
    """A wrapping op with the same steps, which convolves integer arrays exactly."""
    python: PythonNames | None = None
    """The functions in `cubutterfly`; by default NAME, inverse_NAME and NAME_convolve."""
    reference: ButterflyReference
    """The same transform in NumPy, which the harness checks the kernels against."""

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

    @property
    def has_own_step(self) -> bool:
        """Whether its steps are formulas. Roots of unity fix the others'."""
        takes_matrices = (self.ring, self.coefficient) == ("complex", "matrix")
        return takes_matrices or self.ring in ("real", "wrapping")

    @property
    def is_fourier(self) -> bool:
        return (self.ring, self.coefficient) == ("complex", "root")

    @property
    def end(self) -> tuple[str, str]:
        """Its `root_order` and its `load`."""
        order, load = WRAPS[self.wrap]
        return self.root_order or order, load if self.load is None else self.load

    @property
    def root_multiple(self) -> int:
        return root_multiple(self.end[0])

    @property
    def twist(self) -> Twist:
        return twist_of(*self.end)

    @property
    def has_fitting_keys(self) -> bool:
        return not any(self._misfits())

    def check(self) -> Iterator[Problem]:
        yield from self._misfits()
        try:
            twist_of(*self.end)
        except FormulaError as error:
            yield from self.formula_problems("load", error=error)
        has_roots, names = self.coefficient == "root", self._reference_names()
        for key, reason, way_out in self.reference.faults(self.invertible, has_roots, names):
            yield self.problem("reference", key, reason=reason, way_out=way_out)
        for index, order in enumerate(self.paley_orders):
            if fault := paley.fault(order, self.paley_orders[:index]):
                yield self.problem("paley_orders", index, reason=fault[0], way_out=fault[1])

    def _reference_names(self) -> list[str]:
        """What the harness gives the references of this op, beside what it gives all."""
        provided = (
            (("w", "dft"), self.ring == "modular"),
            (("m",), self.coefficient == "matrix"),
            (("paley",), bool(self.paley_orders)),
        )
        return [name for names, holds in provided if holds for name in names]

    def _misfits(self) -> Iterator[Problem]:
        cyclic = self.coefficient == "root"
        rules = (
            (
                "coefficient",
                cyclic != self.has_own_step,
                "use `root` with the modular ring, `root` or `matrix` with the complex one, "
                "and `root` with no other",
            ),
            (
                "coefficient",
                self.coefficient != "matrix" or self.ring in ("real", "complex"),
                "matrices need the real or the complex ring",
            ),
            (
                "forward",
                cyclic == (self.forward is None),
                "state a step unless the coefficient is `root`",
            ),
            ("inverse", not (cyclic and self.inverse), "remove it: `root` fixes the step"),
            (
                "wrap",
                self.wrap == "cyclic" or self.ring == "modular",
                "a negacyclic op needs the modular ring",
            ),
            (
                "load" if self.root_order is None else "root_order",
                (self.root_order, self.load) == (None, None) or self.ring == "modular",
                "it needs the modular ring; a pipeline gives other transforms a load",
            ),
            (
                "real_signal",
                not self.real_signal or self.is_fourier,
                "a real signal needs the complex ring, with roots",
            ),
            (
                "paley_orders",
                not self.paley_orders or (self.ring, self.coefficient) == ("real", "none"),
                "Paley matrices need the real ring and no coefficient",
            ),
            (
                "fallback_matrices",
                not self.fallback_matrices or bool(self.paley_orders),
                "list `paley_orders` too",
            ),
        )
        for key, way_out in ((key, way_out) for key, holds, way_out in rules if not holds):
            reason = f"does not fit a {self.ring} op with coefficient `{self.coefficient}`"
            yield self.problem(key, reason=reason, way_out=way_out)
        if self.wrap != "cyclic" and (self.root_order, self.load) != (None, None):
            reason = "is short for a `root_order` and a `load`, and the op states its own"
            yield self.problem("wrap", reason=reason, way_out="remove it, or those")
