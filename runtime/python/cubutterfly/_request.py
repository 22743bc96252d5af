"""What a call asks for, and the shapes and types that follow from it."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numpy.lib.array_utils import normalize_axis_index

from opwright.generated.python.cubutterfly_operators import OPERATORS, OperatorInfo

Shape = tuple[int, ...]
# A request's first fields. A plain tuple is much cheaper to build than a `Request`.
Fields = tuple[Any, ...]

# The C API's default, 2^60 - 2^18 + 1.
DEFAULT_MODULUS = 1152921504606584833
NORMS = (None, "backward", "ortho", "forward")
_ORDERS = ("natural", "bit_reversed")
_COMPLEX_OF = {
    "float16": "complex32",
    "bfloat16": "bcomplex32",
    "float32": "complex64",
    "float64": "complex128",
}
_REAL_OF = {complex_type: real for real, complex_type in _COMPLEX_OF.items()}


class Request(NamedTuple):
    """A transform apart from its arrays. Whether it is a convolution depends on those."""

    op: str
    inverse: bool = False
    axes: Shape | None = (-1,)
    sizes: Shape | None = None
    norm: str | None = None
    scale: float = 1.0
    block: int | None = None
    moduli: Shape | None = None
    roots: Shape | None = None  # each modulus's for the first axis, then for the next
    order: str = "natural"
    matrices: tuple[float, ...] | None = None

    @property
    def info(self) -> OperatorInfo:
        return OPERATORS[self.op]

    @property
    def primes(self) -> Shape:
        if self.info.ring != "modular":
            return ()
        return (DEFAULT_MODULUS,) if self.moduli is None else self.moduli

    def checked(self) -> "Request":
        """The same request in plain Python numbers, or an error that names what is wrong."""
        for name, value, legal in (("norm", self.norm, NORMS), ("order", self.order, _ORDERS)):
            if value not in legal:
                raise ValueError(f"invalid {name} {value!r}; use one of {legal}")
        axes, sizes, moduli, roots = (
            None if values is None else tuple(map(operator.index, values))
            for values in (self.axes, self.sizes, self.moduli, self.roots)
        )
        if moduli == () or not all(0 <= word < 2**64 for word in (*(moduli or ()), *(roots or ()))):
            raise ValueError("give at least one modulus; moduli and roots lie in [0, 2^64)")
        block = None if self.block is None else operator.index(self.block)
        return self._replace(
            axes=axes, sizes=sizes, moduli=moduli, roots=roots, block=block, scale=float(self.scale)
        )


class Geometry(NamedTuple):
    axes: Shape  # counted from the front
    lengths: Shape  # of the signal on those axes
    input: Shape  # once cropped or padded
    output: Shape


def geometry(request: Request, shape: Sequence[int], convolution: bool = False) -> Geometry:
    """Applies the rules of `numpy.fft`. Sizes may be PyTorch's symbolic integers."""
    given = request.axes
    if given is None:
        given = tuple(range(-len(shape if request.sizes is None else request.sizes), 0))
    axes = tuple(normalize_axis_index(axis, len(shape)) for axis in given)
    halved = request.info.real_signal and not convolution
    if halved and (not axes or axes[-1] in axes[:-1]):
        raise ValueError(f"a real transform needs a last axis that is not repeated, not {given}")

    if request.sizes is None:
        lengths = [shape[axis] for axis in axes]
        if halved and request.inverse:
            lengths[-1] = 2 * (lengths[-1] - 1)
    elif len(request.sizes) == len(axes):
        lengths = [shape[a] if n == -1 else n for a, n in zip(axes, request.sizes, strict=True)]
    else:
        raise ValueError(f"the lengths {request.sizes} do not match the axes {given} in number")

    signal = list(shape)
    for axis, n in zip(axes, lengths, strict=True):
        if n < 1:
            raise ValueError(f"invalid number of data points ({n}): a transform needs at least one")
        signal[axis] = n
    if any(signal[axis] != n for axis, n in zip(axes, lengths, strict=True)):
        raise ValueError(f"an axis that is repeated in {given} must keep one length")
    spectrum = list(signal)
    if halved:
        spectrum[axes[-1]] = lengths[-1] // 2 + 1
    sides = (spectrum, signal) if request.inverse else (signal, spectrum)
    return Geometry(axes, tuple(lengths), tuple(sides[0]), tuple(sides[1]))


class Types(NamedTuple):
    """Names of dtypes."""

    input: str
    output: str
    spectrum: str

    @property
    def storage(self) -> str:
        """Signed integers are transformed as the unsigned words that they are stored in."""
        return "u" + self.spectrum if self.spectrum.startswith("int") else self.spectrum


def types(
    request: Request, given: str, has: Callable[[str], bool], default: str, convolution: bool
) -> Types:
    """The narrowest types that hold `given`, among those that the array library `has`.

    Integers become the `default` float where floats are needed.
    """
    info = request.info
    is_integer = given.startswith(("int", "uint", "bool"))
    if info.ring in ("modular", "wrapping"):
        word = _word(request, given) if is_integer else None
        if word is None:
            raise TypeError(f"{request.op} takes integers, not {given}")
        return Types(word, word, word)

    real = default if is_integer else _REAL_OF.get(given, given)
    takes_complex = info.ring == "complex" and (request.inverse or not info.real_signal)
    if real in _COMPLEX_OF and (takes_complex or given not in _REAL_OF):
        for signal in (real, "float32", "float64")[: 1 if real == "float64" else None]:
            spectrum = _COMPLEX_OF[signal] if info.ring == "complex" else signal
            if spectrum not in info.storage or not has(spectrum):
                continue
            if not info.real_signal:
                return Types(spectrum, spectrum, spectrum)
            if request.inverse:
                return Types(spectrum, signal, spectrum)
            return Types(signal, signal if convolution else spectrum, spectrum)
    raise TypeError(f"{request.op} does not take {given} data")


def _word(request: Request, given: str) -> str:
    legal = [int(name.removeprefix("uint")) for name in request.info.storage]
    signed, bits = given.startswith("int"), 64 if given.endswith("64") else 32
    needed = max((prime.bit_length() + signed for prime in request.primes), default=0)
    chosen = min((width for width in legal if width >= max(bits, needed)), default=max(legal))
    return f"int{chosen}" if signed and chosen >= bits else f"uint{chosen}"
