"""Elementwise arithmetic modulo a prime, since `a * b % p` overflows in every array library.

Each is a convolution of length 1, so it takes the layouts, types and tracers that those do.
"""

from itertools import zip_longest
from typing import Any

from cubutterfly import _arguments, _dispatch, _limbs, _types
from cubutterfly._arrays.base import Arrays
from cubutterfly._libraries import library_of
from cubutterfly._replay.functions import replayed
from cubutterfly._request import Request, axis_index
from opwright.generated.python.cubutterfly_functions import ntt

__all__ = ["modular_add", "modular_multiply", "modular_subtract"]

_PLAIN, *_ = _dispatch.request_of(ntt)


@replayed
def modular_multiply(
    a: Any,
    b: Any,
    out: Any = None,
    *,
    field: str | None = None,
    modulus: Any = None,
    modulus_axis: int = -2,
) -> Any:
    """a b modulo the prime. The arrays broadcast, and hold any integers or a wide field's limbs.

    Either may instead be one of Python's integers, of any size.

    out: Takes the result; it may be an input.
    field: A field's name, in place of a modulus.
    modulus: A prime, or a list of them.
    modulus_axis: The axis of the result along which such a list runs.
    """
    return _combine("multiply", a, b, out, field, modulus, modulus_axis)


@replayed
def modular_add(
    a: Any,
    b: Any,
    out: Any = None,
    *,
    field: str | None = None,
    modulus: Any = None,
    modulus_axis: int = -2,
) -> Any:
    """a + b modulo the prime, with the arguments of `modular_multiply`."""
    return _combine("add", a, b, out, field, modulus, modulus_axis)


@replayed
def modular_subtract(
    a: Any,
    b: Any,
    out: Any = None,
    *,
    field: str | None = None,
    modulus: Any = None,
    modulus_axis: int = -2,
) -> Any:
    """a - b modulo the prime, with the arguments of `modular_multiply`."""
    return _combine("subtract", a, b, out, field, modulus, modulus_axis)


def _combine(
    operation: str, a: Any, b: Any, out: Any, field: str | None, modulus: Any, modulus_axis: int
) -> Any:
    moduli, arrays = _arguments.integers(modulus, "modulus"), library_of(b if type(a) is int else a)
    request = _PLAIN._replace(moduli=moduli, field=field, elementwise=operation)
    request.check()
    if type(b) is not int:
        _dispatch.check_same_library(arrays, b, "`b`")
    if out is not None:
        _dispatch.check_output(arrays, out)
    primes = len(request.primes)
    if primes > 1:
        ndim = max([0 if type(x) is int else arrays.asarray(x).ndim for x in (a, b)])
        axis = _arguments.integer(modulus_axis, "modulus_axis")
        axis = axis_index(axis, ndim, "modulus_axis") - ndim
        request = request._replace(modulus_axis=axis)
    a, b = _operands(arrays, request, a, b)
    shape = _broadcast(tuple(a.shape), tuple(b.shape))
    if primes > 1:
        if shape[axis] != primes:
            raise ValueError(f"{primes} moduli do not fit axis {axis} of the shape {shape}")
        request = request._replace(modulus_axis=axis - 1)
    if out is not None and tuple(out.shape) != shape:
        raise ValueError(f"`out` has the shape {tuple(out.shape)}, not {shape}")
    if tuple(a.shape) != shape:
        a = arrays.namespace.broadcast_to(a, shape)
    limbs = (slice(None),) * request.limb_axes
    as_rows = (..., None, *limbs)
    a, b = a[as_rows], b[as_rows]
    if a.dtype != b.dtype:
        word = arrays.types(request, a.dtype, True).output
        a, b = _as_residues(arrays, request, a, word), _as_residues(arrays, request, b, word)
    result = _dispatch.convolve(
        request[:-1], 1.0, a, b, True, None if out is None else out[as_rows]
    )
    return result[(..., 0, *limbs)] if out is None else out


def _operands(arrays: Arrays, request: Request, a: Any, b: Any) -> tuple[Any, Any]:
    def checked(given: Any) -> Any:
        x = arrays.adopt(request, given)
        _limbs.check(arrays, request, x)
        _types.check_integers(request, arrays.dtype_name(x.dtype))
        return x

    if type(a) is int and type(b) is not int:
        b = checked(b)
        return constant_like(arrays, request, a, b), b
    a = checked(a)
    return a, constant_like(arrays, request, b, a) if type(b) is int else checked(b)


def constant_like(arrays: Arrays, request: Request, number: int, like: Any) -> Any:
    """Its residue for each prime, or its limbs. A graph can record fills, but not an upload."""
    word = arrays.types(request, like.dtype, True).output
    if request.limb_axes and word != "uint64":  # `like` may be a pipeline's small integers
        word = "int64"
    signed, bits = arrays.dtype(word.removeprefix("u")), _types.bits(word)
    half = 2 ** (bits - 1)  # PyTorch fills only with signed numbers
    words = [number % p >> bits * limb for p in request.primes for limb in range(request.limbs)]
    with arrays.beside(like):
        parts = [arrays.filled(like, (1,), signed, (n + half) % 2**bits - half) for n in words]
        joined = arrays.concatenate(parts) if parts[1:] else parts[0]
    axis = request.modulus_axis
    shape = (-1,) * request.limb_axes if axis is None else (-1, *(1,) * (-1 - axis))
    return joined.reshape(shape).view(arrays.dtype(word))


def _as_residues(arrays: Arrays, request: Request, x: Any, word: str) -> Any:
    """One kernel reads two operands of one type. A transform of single points converts them."""
    if arrays.dtype_name(x.dtype) == word:
        return x
    if (axis := request.modulus_axis) is not None:
        each = (len(request.primes), *(1,) * (-1 - axis))
        x = arrays.namespace.broadcast_to(x, _broadcast(tuple(x.shape), each))
    return arrays.apply(request._replace(elementwise=None, precision=word), x)


def _broadcast(one: tuple[int, ...], other: tuple[int, ...]) -> tuple[int, ...]:
    pairs = list(zip_longest(one[::-1], other[::-1], fillvalue=1))[::-1]
    if any(m != n and m != 1 and n != 1 for m, n in pairs):
        raise ValueError(f"the shapes {one} and {other} do not broadcast")
    return tuple([n if m == 1 else m for m, n in pairs])
