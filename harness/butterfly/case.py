"""One workload to check or time, and the short text that names it on a command line."""

import math
from dataclasses import MISSING, dataclass, fields
from typing import Any

import numpy as np

from opwright.generator.problems import suggest
from opwright.harness.butterfly.elements import Array, ElementType
from opwright.harness.butterfly.layouts import LAYOUTS, View
from opwright.harness.butterfly.manifest import Manifest, Op
from opwright.harness.butterfly.residues import Root, is_prime, least_root
from opwright.harness.results import Subject
from opwright.harness.suites import SelectionError

Shape = tuple[int, ...]

_CHOICES = {"reads": LAYOUTS, "writes": LAYOUTS, "data": ("random", "largest", "sparse")}


@dataclass(frozen=True)
class Case:
    op: Op
    variant: str
    """Empty for the library's default plan."""
    type: ElementType
    shape: Shape
    batch: int = 1
    inner: int = 1
    inverse: bool = False
    unscaled: bool = False
    in_place: bool = False
    embedded: bool = False
    reads: str = "packed"
    writes: str = "packed"
    offset: int = 0
    """Elements between an aligned address and each buffer."""
    scale: float = 1.0
    spectra: int = 0
    """The filters of a convolution."""
    moduli: tuple[int, ...] = ()
    own_roots: bool = False
    bit_reversed: bool = False
    one_matrix: bool = False
    data: str = "random"
    tight: bool = False
    """No guard bands, so that a sanitizer sees a stray read."""
    profile: str = ""
    """The GPU to simulate, if not the usual one."""

    def __str__(self) -> str:
        words = [self.type.dtype, format_shape(self.shape)]
        for field in fields(self):
            value, key = getattr(self, field.name), field.name.replace("_", "-")
            if field.default not in (MISSING, value):
                text = ",".join(map(str, value)) if isinstance(value, tuple) else value
                words.append(key if value is True else f"{key}={text}")
        return " ".join(words)

    @property
    def subject(self) -> Subject:
        return Subject(self.op.name, self.variant, str(self))

    @property
    def lengths(self) -> Shape:
        """The lengths that are transformed."""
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
    def input(self) -> View:
        return self._view(self.reads, is_spectrum=self.inverse)

    @property
    def output(self) -> View:
        return self._view(self.writes, is_spectrum=not (self.inverse or self.spectra))

    def _view(self, layout: str, is_spectrum: bool) -> View:
        element = self.type.real_part if self.op.real_signal and not is_spectrum else self.type
        extents = self.spectrum_extents if is_spectrum else self.shape
        shape = (self.batch, self.inner, *extents)
        return View(element, shape, LAYOUTS[layout](shape))

    @property
    def normalised(self) -> bool:
        """Whether the result is divided by the number of points."""
        rule = self.op.normalize
        asked = bool(self.spectra) or (self.inverse and (rule == "always" or not self.unscaled))
        return asked and rule != "never"

    def prime(self, row: int) -> int:
        """The modulus of one member of the batch; 0 outside the modular ring."""
        return self.moduli[row % len(self.moduli)] if self.moduli else 0

    @property
    def root_multiple(self) -> int:
        """What must divide p - 1."""
        if self.powers_of_two:
            return max(self.lengths) * (2 if self.op.wrap == "negacyclic" else 1)
        padded = (next_power_of_two(2 * length - 1) for length in self.lengths)
        return math.lcm(*(2 * length for length in self.lengths), *padded)

    def root(self, axis: int, prime: int) -> Root:
        length = self.lengths[axis]
        if self.op.wrap == "negacyclic":
            root = least_root(2 * length, prime)
        elif self.powers_of_two:
            root = least_root(length, prime)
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
            matrices.append(shears * [[1], [-1]] * (1, 2, 1, 0.5)[stage % 4])
        return np.array(matrices[:1] * len(matrices) if self.one_matrix else matrices)

    def paley_order(self, length: int) -> int | None:
        """The m of a length m 2^k, which is 1 for a power of two."""
        orders = (m for m in (1, *self.op.paley_orders) if length % m == 0)
        return next((m for m in orders if (length // m).bit_count() == 1), None)

    def refusal(self) -> str | None:
        """Why the API must reject this workload, if it must."""
        op = self.op
        rules = {
            "the op does not take this type": self.type in op.types,
            "the op has no inverse": op.invertible or not (self.inverse or self.spectra),
            "the op has no such length": op.coefficient == "root"
            or all(map(self.paley_order, self.lengths)),
            "an embedding cannot work in place": not (self.embedded and self.in_place),
            "batches overlap": self.batch == 1 or "overlapping" not in (self.reads, self.writes),
            "the modulus is not prime": all(map(is_prime, self.moduli)),
            "a root is missing": all((p - 1) % self.root_multiple == 0 for p in self.moduli),
        }
        return next((reason for reason, holds in rules.items() if not holds), None)


def next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))


def parse_shape(text: str) -> Shape:
    """Reads `1000`, `2^16` or `64x48`."""
    try:
        parts = [extent.partition("^") for extent in text.lower().split("x")]
        shape = tuple(int(base) ** min(int(exponent or 1), 64) for base, _, exponent in parts)
    except ValueError:
        shape = ()
    if len(shape) not in (1, 2) or min(shape) < 1 or math.prod(shape) > 2**32:
        raise SelectionError(f"`{text}` is no shape; write 1000, 2^16 or 64x48, up to 2^32 points")
    return shape


def parse_case(manifest: Manifest, op: Op, variant: str, text: str) -> Case:
    """The inverse of `str(case)`."""
    dtype, shape, *words = [*text.split(), "", ""]
    defaults = {f.name.replace("_", "-"): f for f in fields(Case) if f.default is not MISSING}
    options: dict[str, Any] = {}
    for key, _, value in (word.partition("=") for word in words if word):
        if key not in defaults:
            raise SelectionError(f"a case has no `{key}`; {suggest(key, defaults)}")
        if key in _CHOICES and value not in _CHOICES[key]:
            raise SelectionError(f"`{key}` cannot be `{value}`; {suggest(value, _CHOICES[key])}")
        kind: type = type(defaults[key].default)
        try:
            parsed = tuple(map(int, value.split(","))) if kind is tuple else kind(value or 1)
        except ValueError:
            raise SelectionError(f"`{key}` needs a number, not `{value}`") from None
        options[defaults[key].name] = parsed
    case = Case(op, variant, manifest.type(dtype), parse_shape(shape), **options)
    if bool(case.moduli) != (op.ring == "modular"):
        raise SelectionError("a case has `moduli=P` if its op is modular, and only then")
    return case
