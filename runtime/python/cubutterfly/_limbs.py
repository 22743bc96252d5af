"""A wide field's elements, which arrays hold as a last axis of little-endian 64-bit limbs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubutterfly import _arguments
from cubutterfly._memory import Memory
from cubutterfly._request import Request
from cubutterfly._words import BITS


def to_limbs(integers: Any, field: str) -> NDArray[np.uint64]:
    """Python's integers, nested to any depth, as the array that the field's transforms take.

    Each is reduced modulo the prime. A field of more than 64 bits adds a last axis of limbs.
    """
    info = _arguments.field(field)
    given = _integers(integers, "integers")
    size = info.limbs * BITS // 8
    data = b"".join((n % info.prime).to_bytes(size, "little") for n in given.flat)
    limb_axis = (info.limbs,) if info.limbs > 1 else ()
    return np.frombuffer(data, "<u8").astype(np.uint64).reshape(given.shape + limb_axis)


def from_limbs(array: Any, field: str) -> Any:
    """The elements of any library's array as Python's integers, nested as `tolist` nests them."""
    info = _arguments.field(field)
    words = _integers(array.tolist() if hasattr(array, "tolist") else array, "array")
    if info.limbs == 1:
        return np.asarray(np.frompyfunc(_unsigned, 2, 1)(words, info.prime), object).tolist()
    if words.size == 0:
        return words.tolist()
    _check_last_axis(field, info.limbs, words.shape)
    parts = (words[..., place] % 2**BITS << BITS * place for place in range(info.limbs))
    return np.asarray(sum(parts), object).tolist()


def _integers(nested: Any, name: str) -> NDArray[Any]:
    """An array of Python's integers."""

    def integer(entry: Any) -> int:
        if isinstance(entry, (list, tuple)):  # NumPy stops at the first level that is ragged
            raise ValueError(f"the lists in `{name}` differ in length or depth")
        return int(_arguments.integer(entry, name))

    return np.asarray(np.frompyfunc(integer, 1, 1)(np.array(nested, object)), object)


def _unsigned(word: int, prime: int) -> int:
    """An int64 holds the larger residues of a prime of 64 bits as negative numbers."""
    if word >= 0:
        return word
    return word + 2**BITS if 2 ** (BITS - 1) <= word + 2**BITS < prime else word % prime


def check(arrays: Memory, request: Request, x: Any) -> None:
    """Refuses an array that does not hold the limbs of a wide request."""
    check_elements(arrays, request, x)
    if request.limbs > 1 and x.ndim == 1 and not request.elementwise:
        raise ValueError(
            f"this array is one element of {request.field}, with no axis; see `to_limbs`"
        )


def check_elements(arrays: Memory, request: Request, x: Any) -> None:
    """The same for an array that may be one element."""
    if request.limbs == 1:
        return
    if (name := arrays.dtype_name(x.dtype)) not in ("uint64", "int64"):
        raise TypeError(
            f"{request.field} takes limbs of uint64 or int64, not {name}; see `to_limbs`"
        )
    _check_last_axis(request.field, request.limbs, tuple(x.shape))


def _check_last_axis(field: str | None, limbs: int, shape: tuple[int, ...]) -> None:
    if shape[-1:] != (limbs,):
        raise ValueError(
            f"{field} needs a last axis of {limbs} limbs, but the shape is {shape}; see `to_limbs`"
        )


def are_whole(arrays: Memory, limbs: int, x: Any) -> bool:
    """Whether each element's limbs are together, a whole number of elements from the first."""
    if limbs == 1 or tuple(x.shape[-1:]) != (limbs,) or arrays.is_packed(x):
        return True
    *strides, last = arrays.strides(x)
    return last == 1 and all(
        n == 1 or s % limbs == 0 for n, s in zip(x.shape, strides, strict=False)
    )
