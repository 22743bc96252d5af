"""The low-degree extension of proof systems."""

from typing import Any

from cubutterfly import _arguments
from cubutterfly._dispatch import request_of, transform
from opwright.generated.python.cubutterfly_abi import CUBUTTERFLY_MAX_EXTENT_BITS
from opwright.generated.python.cubutterfly_functions import ntt

_PLAIN, *_ = request_of(ntt)


def lde(
    x: Any,
    added_bits: int,
    shift: Any = None,
    axis: int = -1,
    order: str = "natural",
    field: str | None = None,
    *,
    modulus: Any = None,
    modulus_axis: int | None = None,
    root: Any = None,
    out: Any = None,
    dim: int | None = None,
) -> Any:
    """From polynomials' values at the N roots of unity to their values on a larger coset.

    This is Plonky3's `coset_lde_batch`: point i of the result is shift w^i, where w has the order
    N 2^added_bits. The input is in natural order.

    shift: By default, the field's generator. A bare modulus needs one.
    order: The order of the result: "natural" or "bit_reversed".
    root: w, if not the default one.

    The other arguments are those of `ntt`.
    """
    added_bits = _arguments.integer(added_bits, "added_bits")
    if not 0 <= added_bits <= CUBUTTERFLY_MAX_EXTENT_BITS:
        raise ValueError(f"`added_bits` is {added_bits}, not 0 to {CUBUTTERFLY_MAX_EXTENT_BITS}")
    if shift is None and field is None:
        raise ValueError("`lde` needs a `field`, whose generator is the shift, or else a `shift`")
    if dim is not None:
        axis = _arguments.either("axis", axis, -1, dim)
    request = _PLAIN._replace(
        axes=(_arguments.integer(axis, "axis"),),
        moduli=_arguments.integers(modulus, "modulus"),
        roots=_arguments.elements(root, "root", field),
        order=order,
        field=field,
        shifts=_arguments.elements(
            _arguments.field(field).generator if shift is None else shift, "shift", field
        ),
        modulus_axis=None
        if modulus_axis is None
        else _arguments.integer(modulus_axis, "modulus_axis"),
        added_bits=added_bits,
    )
    return transform(request[:-1], 1.0, x, out)
