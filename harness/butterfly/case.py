"""One workload to check or time."""

import math
from dataclasses import MISSING, dataclass, fields, replace

import numpy as np

from opwright.generated.python.cubutterfly_fields import FIELDS
from opwright.generator.butterfly.residues import Root, is_prime, least_root
from opwright.harness.butterfly.elements import Array, ElementType
from opwright.harness.butterfly.layouts import INPUT_LAYOUTS, Shape, View, strides_of
from opwright.harness.butterfly.manifest import Op
from opwright.harness.results import Subject


@dataclass(frozen=True)
class Case:
    op: Op
    variant: str
    """Empty for the library's default plan."""
    type: ElementType
    shape: Shape
    batch: int = 1
    inner: Shape = ()
    """The counts of further batch axes."""
    inverse: bool = False
    unscaled: bool = False
    in_place: bool = False
    embedded: bool = False
    reads: str = "packed"
    writes: str = "packed"
    input_type: ElementType | None = None
    output_type: ElementType | None = None
    input_shape: Shape = ()
    """What is stored of each axis, if the transform pads or crops it."""
    output_shape: Shape = ()
    offset: int = 0
    """Elements between an aligned address and each buffer."""
    scale: float = 1.0
    spectra: int = 0
    """The filters of a convolution."""
    moduli: tuple[int, ...] = ()
    spectrum_steps: tuple[int, ...] = ()
    """For each batch axis; by default only the first moves on, by one."""
    modulus_steps: tuple[int, ...] = ()
    field: str = ""
    """The name of the one modulus."""
    own_roots: bool = False
    shifted: bool = False
    blowup: int = 0
    """Of a low-degree extension, whose input has the case's shape."""
    elementwise: str = ""
    """What a convolution does in place of its transforms: multiply, add or subtract."""
    bit_reversed: bool = False
    reversed_input: tuple[int, ...] = ()
    """The axes that are stored in bit-reversed order."""
    reversed_output: tuple[int, ...] = ()
    one_matrix: bool = False
    spare_rows: int = 0
    """The plan is for this many more than the `batch` with which it is launched."""
    launch_scale: float = 1.0
    cluster_limit: int = 0
    data: str = "random"
    tight: bool = False
    """No guard bands, so that a sanitizer sees a stray read."""
    profile: str = ""
    """The GPU to simulate, if not the usual one."""

    def __str__(self) -> str:
        words = [self.type.dtype, format_shape(self.shape)]
        for field in fields(self):
            value, key = getattr(self, field.name), field.name.replace("_", "-")
            if field.default not in (MISSING, value) and not (key == "moduli" and self.field):
                between = "x" if key.endswith(("shape", "inner")) else ","
                text = between.join(map(str, value)) if isinstance(value, tuple) else value
                words.append(key if value is True else f"{key}={text}")
        return " ".join(words)

    @property
    def subject(self) -> Subject:
        return Subject(self.op.name, self.variant, str(self))

    @property
    def lengths(self) -> Shape:
        """The lengths that are transformed."""
        if self.blowup:
            return tuple(self.blowup * length for length in self.shape)
        return tuple(map(next_power_of_two, self.shape)) if self.embedded else self.shape

    @property
    def points(self) -> int:
        return math.prod(self.lengths)

    @property
    def powers_of_two(self) -> bool:
        return self.points == next_power_of_two(self.points)

    @property
    def spectrum_extents(self) -> Shape:
        *slow, fast = self.lengths
        return (*slow, fast // 2 + 1 if self.op.real_signal else fast)

    @property
    def spectra_type(self) -> ElementType:
        return self.input.type if self.elementwise else self.type

    @property
    def batches(self) -> Shape:
        return (self.batch, *self.inner)

    @property
    def rows(self) -> int:
        """The number of transforms."""
        return math.prod(self.batches)

    @property
    def planned(self) -> "Case":
        return replace(self, batch=self.batch + self.spare_rows, spare_rows=0)

    @property
    def launched(self) -> bool:
        """Whether it needs cubutterflyLaunch."""
        return bool(self.spare_rows) or self.launch_scale != 1

    @property
    def input(self) -> View:
        return self._view(self.reads, self.inverse, self.input_type, self.input_shape)

    @property
    def output(self) -> View:
        is_spectrum = not (self.inverse or self.spectra)
        return self._view(self.writes, is_spectrum, self.output_type, self.output_shape)

    def _view(
        self, layout: str, is_spectrum: bool, element: ElementType | None, stored: Shape
    ) -> View:
        own = self.type.real_part if self.op.real_signal and not is_spectrum else self.type
        extents = stored or (self.spectrum_extents if is_spectrum else self.shape)
        planned = (self.batch + self.spare_rows, *self.inner, *extents)
        strides = strides_of(layout, planned, len(extents))
        return View(element or own, (*self.batches, *extents), strides, len(extents))

    @property
    def reversed_axes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Those of the input, and those of the output."""
        if self.bit_reversed and not self.spectra:
            every = tuple(range(len(self.shape)))
            return (every, ()) if self.inverse else ((), every)
        return self.reversed_input, self.reversed_output

    def steps(self, given: tuple[int, ...]) -> tuple[int, ...]:
        return given or (1, *(0 for _ in self.inner))

    def choice(self, steps: tuple[int, ...], count: int, rows: Array) -> Array:
        """Which of `count` spectra or moduli each of these transforms takes."""
        indices = np.unravel_index(rows, self.batches)
        chosen: Array = np.tensordot(self.steps(steps), indices, 1) % max(1, count)
        return chosen

    @property
    def normalised(self) -> bool:
        """Whether the result is divided by the number of points."""
        rule = self.op.normalize
        asked = bool(self.spectra) or (self.inverse and (rule == "always" or not self.unscaled))
        return asked and rule != "never"

    def prime(self, row: int) -> int:
        """The modulus of one transform; 0 outside the modular ring."""
        chosen = self.choice(self.modulus_steps, len(self.moduli), np.array(row))
        return self.moduli[chosen] if self.moduli else 0

    @property
    def root_multiple(self) -> int:
        """What must divide p - 1."""
        if self.elementwise:
            return 1
        if self.powers_of_two:
            return max(map(self._root_order, self.lengths))
        padded = (next_power_of_two(2 * length - 1) for length in self.lengths)
        return math.lcm(*(2 * length for length in self.lengths), *padded)

    def _root_order(self, length: int) -> int:
        return length * (1 if self.in_pairs(length) else self.op.root_multiple)

    def in_pairs(self, length: int) -> bool:
        """Whether a transform of that length stops one stage short."""
        may = self.field and FIELDS[self.field].incomplete and self.op.wrap == "negacyclic"
        return bool(may) and (self.moduli[0] - 1) % (2 * length) == length

    def shift(self, axis: int, prime: int) -> int:
        if self.shifted:
            return prime * 5 // 7 - axis
        return FIELDS[self.field].generator if self.blowup else 1

    def root(self, axis: int, prime: int) -> Root:
        length = self.lengths[axis]
        if self.field:
            order = self._root_order(length)
            root = Root(
                pow(FIELDS[self.field].root_base, (prime - 1) // order, prime), order, prime
            )
        elif self.powers_of_two or self.op.root_multiple > 1:
            root = least_root(self.op.root_multiple * length, prime)
        else:
            root = Root((least_root(2 * length, prime) ** 2).value, length, prime)
        power = next(p for p in range(3, 100) if math.gcd(p, root.order) == 1)
        chosen: Root = root**power if self.own_roots else root
        return chosen

    def matrices(self, axis: int) -> Array:
        """One matrix a stage: near a rotation, and exact in bfloat16, as is its inverse."""
        rng = np.random.default_rng(axis)
        matrices = []
        for stage in range(max(1, self.lengths[axis].bit_length() - 1)):
            a, b, c = rng.choice([0.25, 0.5]), rng.choice([0.5, 0.75]), rng.choice([0.25, 0.5])
            shears = np.array([[1, -a], [0, 1]]) @ [[1, 0], [b, 1]] @ [[1, -c], [0, 1]]
            if self.op.ring == "complex":
                shears = shears * [[1 + 1j], [1 - 1j]] / (1 + stage % 2)
            matrices.append(shears * [[1], [-1]] * (1, 2, 1, 0.5)[stage % 4])
        return np.array(matrices[:1] * len(matrices) if self.one_matrix else matrices)

    def paley_order(self, length: int) -> int | None:
        """The m of a length m 2^k, which is 1 for a power of two."""
        orders = (m for m in (1, *self.op.matrix_orders) if length % m == 0)
        return next((m for m in orders if (length // m).bit_count() == 1), None)

    def converts(self, element: ElementType | None, end: int) -> bool:
        """Whether the API can store the input (0) or the output (1) in this type."""
        if not element:
            return True
        plain = replace(self, input_type=None, output_type=None)
        own = (plain.input, plain.output)[end].type.kind
        if element.kind == "integer" and element.bytes > 8:
            return self.op.ring == "wrapping" and element.bytes == 16
        if own == "integer" or (own == "complex" and self.op.real_signal):
            holds = not (end and self.op.ring == "modular") or element.bytes >= self.type.bytes
            return element.kind == own and holds
        return element.kind in (own, "real") or (element.kind, end) == ("integer", 0)

    def refusal(self) -> str | None:
        """Why the API must reject this workload, if it must."""
        op = self.op
        rules = {
            "the op does not take this type": self.type in op.types or bool(self.field),
            "the op has no inverse": op.invertible or not (self.inverse or self.spectra),
            "the op has no such length": op.coefficient == "root"
            or all(map(self.paley_order, self.lengths)),
            "an embedding cannot work in place": not (self.embedded and self.in_place),
            "batches overlap": self.batch == 1 or "overlapping" not in (self.reads, self.writes),
            "the output overlaps itself": self.writes not in INPUT_LAYOUTS
            or not self.output.may_overlap,
            "a side cannot have its type": self.converts(self.input_type, 0)
            and self.converts(self.output_type, 1),
            "the modulus is not prime": all(map(is_prime, self.moduli)),
            "a root is missing": all((p - 1) % self.root_multiple == 0 for p in self.moduli),
        }
        return next((reason for reason, holds in rules.items() if not holds), None)


def next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))
