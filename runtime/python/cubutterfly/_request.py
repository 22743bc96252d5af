"""What a call asks for, and the shapes that follow from it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.exceptions import AxisError

from cubutterfly import _arguments
from opwright.generated.python.cubutterfly_abi import (
    CUBUTTERFLY_DEFAULT_MODULUS,
    CUBUTTERFLY_MAX_EXECUTION_RANK,
)
from opwright.generated.python.cubutterfly_fields import FIELDS
from opwright.generated.python.cubutterfly_operators import OPERATORS, OperatorInfo

Shape = tuple[int, ...]
# A request without its scale. A plain tuple is much cheaper to build than a `Request`.
Fields = tuple[Any, ...]

# The norm under which a transform has the factor that its inverse has under the key.
OPPOSITE_NORM = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}
NORMS = tuple(OPPOSITE_NORM)
_IDENTITIES = {4: (1.0, 0.0, 0.0, 1.0), 8: (1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0)}
ORDERS = ("natural", "bit_reversed")


class Request(NamedTuple):
    """A transform apart from its arrays. Whether it is a convolution depends on those."""

    op: str
    inverse: bool = False
    axes: Shape | None = (-1,)
    sizes: Shape | None = None
    norm: str | None = None
    block: int | None = None
    moduli: Shape | None = None
    roots: Shape | None = None  # each modulus's for the first axis, then for the next
    order: str = "natural"
    matrices: tuple[float, ...] | None = None
    matrix: str | None = None  # a set of Hadamard matrices, or the signs of one, row by row
    field: str | None = None
    shifts: Shape | None = None  # as the roots, or each modulus's for all axes, or one for all
    modulus_axis: int | None = None
    added_bits: int | None = None  # of a low-degree extension
    elementwise: str | None = None  # what a convolution of length 1 does in place of its product
    precision: str | None = None  # the result's real or integer type, if not the input's
    kept: Shape | None = None  # how much of each axis the result keeps, if not all
    scale: Any = 1.0  # last, since it is the one field that no plan depends on

    @property
    def info(self) -> OperatorInfo:
        return OPERATORS[self.op]

    @property
    def primes(self) -> Shape:
        if self.info.ring != "modular":
            return ()
        if self.field is not None:
            return (FIELDS[self.field].prime,)
        return (CUBUTTERFLY_DEFAULT_MODULUS,) if self.moduli is None else self.moduli

    @property
    def limbs(self) -> int:
        return 1 if self.field is None else FIELDS[self.field].limbs

    @property
    def limb_axes(self) -> int:
        """1 if the arrays end with an axis of limbs, which `axes` does not count."""
        return int(self.limbs > 1)

    def elements(self, shape: Sequence[int]) -> Shape:
        """An array's shape without its limbs."""
        return tuple(shape)[: len(shape) - self.limb_axes]

    def in_pairs(self, n: int) -> bool:
        """Whether a transform of that length stops one stage short."""
        may = self.field is not None and FIELDS[self.field].incomplete
        return may and self.info.twist.may_stop_short and (self.primes[0] - 1) % (2 * n) == n

    @property
    def matrix_size(self) -> int:
        """The numbers of each of `matrices`."""
        return 8 if self.info.ring == "complex" else 4

    def check(self) -> None:
        """Refuses options that are wrong for any array."""
        _arguments.choice(self.norm, "norm", NORMS)
        _arguments.choice(self.order, "order", ORDERS)
        if self.field is not None and _arguments.field(self.field) and self.moduli is not None:
            raise ValueError("give `field` or `modulus`, not both")
        if self.moduli == ():
            raise ValueError("`modulus` is an empty list; give at least one prime")
        for modulus in self.moduli or ():
            if modulus < 2:
                raise ValueError(f"the modulus {modulus} is not an odd prime")
            if modulus >= 2**64:
                raise ValueError(
                    f"the modulus has {modulus.bit_length()} bits, and `modulus` takes up to 64. "
                    f"A larger prime is a `field`: one of {tuple(FIELDS)}, or a spec of your own"
                )

    def reduced(self) -> "Request":
        """A checked request whose roots and shifts fit their words, whatever their size or sign."""
        primes, end = self.primes, 2 ** (64 * self.limbs)
        shifts = self.shifts
        if shifts and len(shifts) == 1 and not 0 <= shifts[0] < end:
            shifts *= len(primes)
        roots, shifts = _below(end, self.roots, primes), _below(end, shifts, primes)
        return self._replace(roots=roots, shifts=shifts)

    def axes_of(self, ndim: int) -> Shape:
        """The transformed axes, counted from the front."""
        given, ndim = self.axes, ndim - self.limb_axes
        if given is None:
            given = tuple(range(-(ndim if self.sizes is None else len(self.sizes)), 0))
        counted = "an axis does not count the limbs" if self.limb_axes else None
        return tuple([axis_index(axis, ndim, counted) for axis in given])

    def modulus_axis_of(self, ndim: int) -> int | None:
        """Along which several moduli run, from the front. It is -1 if the default is missing."""
        if self.moduli is None or len(self.moduli) == 1:
            return None
        if self.modulus_axis is None:
            return min(self.axes_of(ndim), default=0) - 1
        return axis_index(self.modulus_axis, ndim, "modulus_axis")

    def with_moduli_from_end(self, ndim: int) -> "Request":
        """The same request, whose moduli keep their axis as leading axes come and go."""
        axis = self.modulus_axis_of(ndim)
        if axis == -1:
            raise ValueError(
                "several moduli need an axis before the transformed one, or a `modulus_axis`"
            )
        return self if axis is None else self._replace(modulus_axis=axis - ndim)

    def turns(self, count: int) -> list[int]:
        """The axes' places in NumPy's order: the last goes first, but for a real inverse."""
        places = list(range(count))
        return places if self.inverse and self.info.real_signal else places[::-1]

    def part(self, places: Sequence[int], is_last: bool) -> "Request":
        """A resolved request on some of its axes, given by their places in its list."""
        assert self.axes is not None
        assert self.sizes is not None
        each, matrices = len(self.primes), self.matrices
        if matrices is not None and len(matrices) > self.matrix_size:
            stages = [((self.block or n) - 1).bit_length() for n in self.sizes]
            ends = [self.matrix_size * sum(stages[:i]) for i in range(len(stages) + 1)]
            matrices = tuple(m for i in places for m in matrices[ends[i] : ends[i + 1]])
        roots, shifts = self.roots, self.shifts
        if shifts:
            shifts *= each * len(self.axes) // len(shifts)

        def own(numbers: Shape | None) -> Shape | None:
            return numbers and tuple(n for i in places for n in numbers[i * each : (i + 1) * each])

        return self._replace(
            op=self.op if len(self.axes) - 1 in places else self.info.slow_axis,
            axes=tuple(self.axes[i] for i in places),
            sizes=tuple(self.sizes[i] for i in places),
            roots=own(roots),
            shifts=own(shifts),
            matrices=None if matrices is None else matrices or _IDENTITIES[self.matrix_size],
            kept=self.kept and tuple(self.kept[i] for i in places),
            scale=self.scale if is_last else 1.0,
        )


def _below(end: int, numbers: Shape | None, primes: Shape) -> Shape | None:
    """Numbers that already fit stay as they are, so that an error can quote them."""
    if numbers is None or all(0 <= n < end for n in numbers):
        return numbers
    return tuple([n % primes[place % len(primes)] for place, n in enumerate(numbers)])


class Geometry(NamedTuple):
    axes: Shape  # counted from the front
    lengths: Shape  # of the signal on those axes
    input: Shape  # once cropped or padded
    output: Shape

    @property
    def is_split(self) -> bool:
        """Whether it takes several plans, since an axis is repeated or there are too many."""
        return (
            len(set(self.axes)) < len(self.axes) or len(self.axes) > CUBUTTERFLY_MAX_EXECUTION_RANK
        )

    def resolved(self, request: Request) -> Request:
        """The request with its axes and sizes filled in."""
        return request._replace(axes=self.axes, sizes=self.lengths)


def geometry(request: Request, shape: Sequence[int], convolution: bool = False) -> Geometry:
    """Applies the rules of `numpy.fft`. Sizes may be PyTorch's symbolic integers."""
    axes = request.axes_of(len(shape))
    halved = request.info.real_signal and not convolution
    if halved and not axes:
        raise ValueError("a real transform needs at least one axis")

    if request.sizes is None:
        lengths = [shape[axis] for axis in axes]
        if halved and request.inverse:
            lengths[-1] = 2 * (lengths[-1] - 1)
    elif len(request.sizes) == len(axes):
        lengths = [shape[a] if n == -1 else n for a, n in zip(axes, request.sizes, strict=True)]
    else:
        raise ValueError(f"the lengths {request.sizes} do not match the axes {axes} in number")

    source, result = list(shape), list(shape)
    steps = [(axes[place], lengths[place]) for place in request.turns(len(axes))]
    for (axis, n), (earlier, m) in zip(steps, steps[::-1], strict=True):
        if n < 1:
            raise ValueError(f"invalid number of data points ({n}): a transform needs at least one")
        result[axis], source[earlier] = n, m  # a repeated axis may change its length each time
    if request.added_bits:
        result[axes[0]] = lengths[0] << request.added_bits
    if halved and axes[-1] not in axes[:-1]:  # or else a complex step resizes the bins
        (source if request.inverse else result)[axes[-1]] = lengths[-1] // 2 + 1
    for axis, n in zip(axes, request.kept or (), strict=False):
        result[axis] = n
    return Geometry(axes, tuple(lengths), tuple(source), tuple(result))


def norm_factor(request: Request, lengths: Shape) -> float:
    """What the request's `norm` multiplies the plain sums by."""
    if request.info.normalize != "optional":
        return 1.0
    points = request.block or math.prod(lengths)
    if request.norm == "ortho":
        return 1 / math.sqrt(points)
    return 1 / points if (request.norm == "forward") != request.inverse else 1.0


def axis_index(axis: int, ndim: int, name: str | None = None) -> int:
    """Counted from the front. PyTorch's compiler cannot trace NumPy's own function."""
    if not -ndim <= axis < ndim:
        raise AxisError(axis, ndim, name)
    return axis % ndim


def last_axes(axes: Sequence[int]) -> Shape:
    """As many axes, at the end. That is where a convolution's spectra have their bins."""
    return tuple(range(-len(axes), 0))


def packed_strides(shape: Sequence[int]) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
