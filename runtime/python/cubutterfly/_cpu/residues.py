"""Number-theoretic transforms, with the roots and the limits that they have on a GPU."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cubutterfly._cpu import native
from cubutterfly._cpu.algebra import Algebra, Array, padded
from cubutterfly._request import Geometry, Request
from cubutterfly._types import Types
from opwright.generated.python.cubutterfly_fields import FIELDS

_NUMBER_BYTES = 48  # of a prime, a root or a twist, as the library takes it
_SIGNS = {None: b"*", "multiply": b"*", "add": b"+", "subtract": b"-"}


class _Bases(NamedTuple):
    """For one axis and one prime."""

    root: int  # of the cyclic transform; of the output's, in an extension
    twist: int  # point j of the signal takes twist^j


class Residues(Algebra):
    def __init__(self, request: Request, shapes: Geometry, types: Types, convolves: bool) -> None:
        super().__init__(request, shapes, types, convolves)
        self._lengths = shapes.lengths if request.block is None else (request.block,)
        self._limb_axes = request.limb_axes
        is_bluestein = any(n & (n - 1) for n in self._lengths)  # on a GPU, then for every axis
        self._bases = [
            [_bases(own, n, is_bluestein, number) for number in range(len(request.primes))]
            for place, n in enumerate(self._lengths)
            for own in [request.part([place], is_last=False)]
        ]

    def _shares(self) -> Iterator[tuple[int, int, tuple[Any, ...]]]:
        """Each modulus, with its number and the index of its rows."""
        axis = self.request.modulus_axis_of(len(self.shapes.input))
        for i, prime in enumerate(self.request.primes):
            yield i, prime, (...,) if axis is None else (*[slice(None)] * axis, slice(i, i + 1))

    def load(self, x: Array) -> Array:
        if self._limb_axes:
            x = padded(x, self.shapes, self.types.data)
            return self._combine(np.zeros_like(x), x, self.request.primes[0], b"+")
        if x.min() < 0 or int(x.max()) >= min(self.request.primes):
            given, x = x, np.empty(x.shape, np.uint64)
            for _, prime, rows in self._shares():
                x[rows] = reduced(given[rows], prime)
        return padded(x, self.shapes, self.types.data)

    def transform(self, x: Array, inverse: bool, norm: str | None) -> Array:
        for axis, n, bases in zip(self.shapes.axes, self._lengths, self._bases, strict=True):
            if self.request.added_bits is not None:
                x = self._extend(x, axis, bases, 1 << self.request.added_bits)
            elif self.request.in_pairs(n):
                pairs = x.reshape(*x.shape[:axis], n // 2, 2, *x.shape[axis + 1 :])
                x = self._ordered(pairs, axis, n // 2, bases, inverse).reshape(x.shape)
            else:
                x = self._ordered(x, axis, n, bases, inverse)
        return x

    def _ordered(self, x: Array, axis: int, n: int, bases: list[_Bases], inverse: bool) -> Array:
        if inverse:
            return self._natural(self._reordered(x, axis), axis, n, bases, True)
        return self._reordered(self._natural(x, axis, n, bases, False), axis)

    def _reordered(self, x: Array, axis: int) -> Array:
        return x if self.request.order == "natural" else x.take(_bit_reversal(x.shape[axis]), axis)

    def _natural(self, x: Array, axis: int, n: int, bases: list[_Bases], inverse: bool) -> Array:
        for i, prime, rows in self._shares():
            view = np.moveaxis(x[rows], axis, -1 - self._limb_axes)
            work, limbs = np.ascontiguousarray(view), self.request.limbs
            sizes = (work.itemsize * limbs, work.size // (limbs * n), n)
            if not native.call("ntt", work, *sizes, *map(_number, (prime, *bases[i])), inverse):
                raise MemoryError(f"no memory for the tables of a transform of length {n}")
            if work is not view:
                view[...] = work
        return x

    def _extend(self, x: Array, axis: int, bases: list[_Bases], blowup: int) -> Array:
        """Coset c of the output's roots is one transform of the coefficients."""

        def of_coset(coset: int | None) -> list[_Bases]:
            return [
                _Bases(pow(w, blowup, p), 1 if coset is None else shift * pow(w, coset, p) % p)
                for (w, shift), p in zip(bases, self.request.primes, strict=True)
            ]

        n = x.shape[axis]
        x = self._natural(x, axis, n, of_coset(None), True)
        cosets = [self._natural(x.copy(), axis, n, of_coset(c), False) for c in range(blowup)]
        shape = (*x.shape[:axis], n * blowup, *x.shape[axis + 1 :])
        return self._reordered(np.stack(cosets, axis + 1).reshape(shape), axis)

    def multiply(self, x: Array, spectra: Array) -> Array:
        spectra = np.broadcast_to(spectra, x.shape)
        if self.request.elementwise:
            spectra = self.load(spectra)
        if self.request.in_pairs(self._lengths[0]):
            return self._multiply_pairs(x, spectra)
        for _, prime, rows in self._shares():
            x[rows] = self._combine(x[rows], spectra[rows], prime, _SIGNS[self.request.elementwise])
        return x

    def _multiply_pairs(self, x: Array, spectra: Array) -> Array:
        """Pair k is a polynomial modulo x^2 - twist root^k."""
        (axis,), (prime,), (root, twist) = self.shapes.axes, self.request.primes, self._bases[0][0]
        last, size = -1 - self._limb_axes, x.itemsize * self.request.limbs
        halves = [(*[slice(None)] * axis, slice(part, None, 2)) for part in (0, 1)]
        a0, a1, b0, b1 = (np.moveaxis(y[half], axis, last) for y in (x, spectra) for half in halves)
        powers = (twist * pow(root, k, prime) % prime for k in range(a0.shape[last]))
        data = b"".join(power.to_bytes(size, "little") for power in powers)
        moduli = self._reordered(np.frombuffer(data, x.dtype).reshape(a0.shape[last:]), 0)

        def times(a: Array, b: Array) -> Array:
            return self._combine(a, np.broadcast_to(b, a.shape), prime, b"*")

        constant = self._combine(times(a0, b0), times(times(a1, b1), moduli), prime, b"+")
        a1[...] = self._combine(times(a0, b1), times(a1, b0), prime, b"+")
        a0[...] = constant
        return x

    def _combine(self, residues: Array, words: Array, prime: int, sign: bytes) -> Array:
        work, limbs = np.array(residues, order="C"), self.request.limbs
        sizes = (work.itemsize * limbs, work.size // limbs)
        native.call("combine", work, np.array(words, order="C"), *sizes, _number(prime), sign)
        return work


def _number(value: int) -> bytes:
    return value.to_bytes(_NUMBER_BYTES, "little")


def _bases(request: Request, n: int, is_bluestein: bool, number: int) -> _Bases:
    """For a request of one axis."""
    prime, twist = request.primes[number], request.info.twist
    n = n // 2 if request.in_pairs(n) else n << (request.added_bits or 0)
    given = request.roots[number] if request.roots else None
    what = f"{request.op} of" if request.added_bits is None else "an extension to"
    root = forward_root(what, twist.root_multiple, n, is_bluestein, prime, given, request.field)
    shift = request.shifts[number] if request.shifts else 1
    if shift % prime == 0:
        raise ValueError(f"the shift {shift} is 0 modulo {prime}")
    ratio = shift * pow(root, twist.root_power, prime) % prime
    return _Bases(pow(root, twist.root_multiple, prime), ratio)


def reduced(x: Array, prime: int) -> Array:
    """The residues of any integers, as uint64."""
    modulus = np.uint64(prime)
    if x.dtype.kind != "i":
        return x.astype(np.uint64) % modulus
    rest = np.abs(x.astype(np.int64)).view(np.uint64) % modulus
    residues = np.where((x < 0) & (rest != 0), modulus - rest, rest)
    if prime < 2**63 or x.itemsize < 8:
        return residues
    # An int64 can hold this prime's larger residues only as negative numbers.
    unsigned = x.view(np.uint64)
    return np.where(unsigned < modulus, unsigned, residues)


@lru_cache(maxsize=1024)
def forward_root(
    what: str,
    multiple: int,
    n: int,
    is_bluestein: bool,
    prime: int,
    given: int | None,
    field: str | None,
) -> int:
    """The given root of order `multiple` n once it is checked, or else the C API's default."""
    if field is None and (prime == 2 or not native.call("is_prime", prime)):
        raise ValueError(f"the modulus {prime} is not an odd prime")
    order, method = n * multiple, ", by Bluestein's method," * is_bluestein
    squared = is_bluestein and given is None and field is None
    for needed in (order << squared, 1 << (2 * n - 2).bit_length() if is_bluestein else 1):
        if (prime - 1) % needed:
            twos = ((prime - 1) & (1 - prime)).bit_length() - 1
            adicity = f", whose two-adicity is {twos}" if needed.bit_count() == 1 else ""
            raise ValueError(
                f"{what} length {n}{method} needs a root of order {needed}, "
                f"but {needed} does not divide p - 1 = {prime - 1}{adicity}"
            )
    if given is None and field is not None:
        given = pow(FIELDS[field].root_base, (prime - 1) // order, prime)
    if given is None:
        return pow(int(native.call("default_root", order << squared, prime)), 1 + squared, prime)
    if not native.call("has_order", _number(given), order, _number(prime)):
        raise ValueError(f"the root {given} does not have order exactly {order} modulo {prime}")
    return given % prime


def _bit_reversal(n: int) -> Array:
    return np.arange(n).reshape((2,) * (n.bit_length() - 1)).T.ravel()
