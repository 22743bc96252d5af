"""The types of a transform, by the names of their dtypes."""

from collections.abc import Callable
from typing import NamedTuple

from cubutterfly._request import Request

COMPLEX_OF = {
    "float16": "complex32",
    "bfloat16": "bcomplex32",
    "float32": "complex64",
    "float64": "complex128",
}
REAL_OF = {complex_type: real for real, complex_type in COMPLEX_OF.items()}
SIXTEEN_BITS = ("float16", "bfloat16", "complex32", "bcomplex32")
# Integers that an array library lacks travel between two launches in a type of their size.
CARRIERS = {"uint64": "complex64", "uint128": "complex128"}
CARRIERS |= {"float8_e4m3fn": "uint8", "float8_e8m0fnu": "uint8"}
_SIGNIFICAND_BITS = {"float16": 11, "bfloat16": 8, "float32": 24, "float64": 53}

Has = Callable[[str], bool]  # whether the array library has a type


class Types(NamedTuple):
    data: str  # what the library transforms, and what a convolution's spectra hold
    output: str


def is_integer(name: str) -> bool:
    return name.startswith(("int", "uint", "bool"))


def bits(integer: str) -> int:
    return 8 if integer == "bool" else int(integer.removeprefix("u").removeprefix("int"))


def widened(name: str) -> str:
    """The real type of at least 32 bits in which a float is computed."""
    return "float64" if REAL_OF.get(name, name) == "float64" else "float32"


def types(request: Request, given: str, has: Has, default: str, convolution: bool) -> Types:
    """The narrowest types that hold `given`. Where floats are needed, integers become `default`."""
    if request.info.ring in ("real", "complex"):
        return _float_types(request, given, has, default, convolution)
    check_integers(request, given)
    if request.limbs > 1:  # the types of the limbs
        return Types("uint64", request.precision or given)
    widths = [bits(name) for name in request.info.storage]
    output = request.precision or _word(request, given)
    if request.primes:
        needed = max(request.primes).bit_length()
    else:  # a convolution that divides by N needs room for N times its result
        needed = bits(output) * (2 if convolution and request.info.normalize != "never" else 1)
    if needed > max(widths):
        raise TypeError(
            f"{request.op} computes in {max(widths)} bits, but this call needs {needed}; "
            "narrow the input, or add a wider type to the op's `storage`"
        )
    return Types(f"uint{min(width for width in widths if width >= needed)}", output)


def check_integers(request: Request, given: str) -> None:
    if not is_integer(given):
        name = request.op if request.added_bits is None else "lde"
        name = f"modular_{request.elementwise}" if request.elementwise else name
        raise TypeError(f"{name} takes integers, not {given}")


def read_as(request: Request, given: str) -> str:
    """The type in which a kernel reads each integer as its value.

    Kernels take a negative word as unsigned if the prime fills it. That is for results to be read
    again, and only int64 ones can be negative: the narrower types are widened for such a prime.
    """
    is_narrow = given in ("int8", "int16", "int32")
    if is_narrow and any(prime.bit_length() == bits(given) for prime in request.primes):
        return f"int{2 * bits(given)}"
    return given


def _float_types(request: Request, given: str, has: Has, default: str, convolution: bool) -> Types:
    info = request.info
    real = default if is_integer(given) else REAL_OF.get(given, given)
    takes_complex = info.ring == "complex" and (request.inverse or not info.real_signal)
    if real in COMPLEX_OF and (takes_complex or given not in REAL_OF):
        real = request.precision or real
        of = COMPLEX_OF if info.ring == "complex" else {name: name for name in COMPLEX_OF}
        wider = (real, "float32", "float64")[: 1 if real == "float64" else None]
        for signal in wider:
            if of[signal] not in info.storage or not has(of[signal]):
                continue
            # The product of two 16-bit spectra overflows long before their convolution does.
            wide = of[widened(signal)]
            data = wide if convolution and wide in info.storage else of[signal]
            is_real = info.real_signal and (request.inverse or convolution)
            return Types(data, signal if is_real else of[signal])
    raise TypeError(f"{request.op} does not take {given} data")


def _word(request: Request, given: str) -> str:
    """At least 32 bits, with the input's sign, and wide enough for every residue."""
    signed = given.startswith("int")
    needed = max([bits(given), *(prime.bit_length() + signed for prime in request.primes)])
    return f"{'' if signed else 'u'}int{32 if needed <= 32 else 64}"


def common_precision(request: Request, one: str, other: str, has: Has, default: str) -> str | None:
    """The precision of the convolution of two types, where it is not the first one's."""
    info = request.info
    if request.primes or (info.ring == "wrapping" and not (is_integer(one) and is_integer(other))):
        return None
    if info.ring == "wrapping":
        signed = one.startswith("int") or other.startswith("int")
        if info.normalize != "never":  # exact, so as wide as can be
            unsigned = not signed and "uint64" in (one, other)
            return "uint64" if unsigned else "int64" if has("int64") else "int32"
        widest = max([bits(name) + (signed and name[0] == "u") for name in (one, other)])
        return f"{'' if signed else 'u'}int{64 if widest > 32 and has('int64') else 32}"
    reals = [REAL_OF.get(name, name) for name in (one, other) if not is_integer(name)]
    if len(reals) < 2:
        # NumPy gives an integer a float that holds it. PyTorch and JAX take the other's type.
        integer = one if is_integer(one) else other
        if not reals or (default == "float64" and bits(integer) > 16):
            return default
        reals.append("float32" if default == "float64" and bits(integer) > 8 else reals[0])
    if reals[0] not in COMPLEX_OF or reals[1] not in COMPLEX_OF:
        return None
    return reals[0] if reals[0] == reals[1] else "float64" if "float64" in reals else "float32"


def check_output(request: Request, result: str, out: str) -> None:
    """`out` may round floats, as in NumPy, but must hold every integer that can come out."""
    if result == out:
        return
    if not is_integer(result):
        fits = "complex" in out or ("float" in out and result not in REAL_OF)
    else:
        signed = result.startswith("int") and not request.primes
        needed = (max(request.primes) - 1).bit_length() if request.primes else bits(result) - signed
        needed = min(needed, 64) if request.limbs > 1 else needed
        if out.startswith("int"):
            fits = needed < bits(out) or (out == "int64" and bool(request.primes))
        elif out.startswith("uint"):
            fits = needed <= bits(out) and not signed
        else:
            fits = needed <= _SIGNIFICAND_BITS.get(REAL_OF.get(out, out), 0)
    if not fits:
        raise TypeError(f"cannot write a {result} result to `out` of type {out}")
