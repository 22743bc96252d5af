"""Refuses a transform that does not fit its arrays, in the words of the Python arguments."""

from cubutterfly import _hadamard_matrices
from cubutterfly._request import Geometry, Request, Shape
from opwright.generated.python.cubutterfly_fields import FIELDS


def check_transform(request: Request, shapes: Geometry) -> None:
    info, block, axes = request.info, request.block, shapes.axes
    if block is not None and (len(axes) != 1 or block < 1 or shapes.lengths[0] % block):
        raise ValueError(f"block={block} needs one axis, with a length that it divides")
    lengths = shapes.lengths if block is None else (block,)
    for n in lengths:
        _check_length(request, n)
        _check_order(request, n)

    primes, axis = len(request.primes), request.modulus_axis_of(len(shapes.input))
    if axis is not None and axes and (axis < 0 or axis in axes or shapes.input[axis] != primes):
        raise ValueError(
            f"{primes} moduli need an axis of {primes} rows that is not transformed: "
            "`modulus_axis`, or else the one just before the first transformed axis. "
            f"The shape is {shapes.input} and the axes are {axes}"
        )
    if request.roots is not None and len(request.roots) != primes * len(axes):
        raise ValueError(f"give a root for each modulus on each axis, not {len(request.roots)}")
    counts = (1, primes, primes * len(axes))
    if request.shifts is not None and len(request.shifts) not in counts:
        raise ValueError(
            "give one shift, or one for each modulus, or one for each modulus on each axis, "
            f"not {len(request.shifts)}"
        )
    if request.shifts and any(map(request.in_pairs, lengths)):
        raise ValueError(f"the incomplete NTT of {request.field} takes no shift")
    if request.added_bits is not None and lengths[0] & (lengths[0] - 1):
        raise ValueError(f"an extension needs a length that is a power of two, not {lengths[0]}")
    stages = sum((n - 1).bit_length() for n in lengths)
    count = len(request.matrices or ()) // request.matrix_size
    if info.has_matrices and count not in (1, stages):
        raise ValueError(f"give 1 matrix or {stages}, one a stage, not {count}")


def _check_order(request: Request, n: int) -> None:
    order, field = request.order, request.field
    if order == "natural" or not n & (n - 1):
        return
    needs = f"needs a power of two, not the length {n}"
    if field is not None and FIELDS[field].order == order:
        raise ValueError(f"{field}'s own order, {order!r}, {needs}; give order='natural'")
    raise ValueError(f"order={order!r} {needs}")


def _check_length(request: Request, n: int) -> None:
    info = request.info
    takes_any = info.has_roots and info.twist.root_multiple == 1
    if takes_any or _hadamard_matrices.chosen(request, n) is not None:
        return
    least, *others = _hadamard_matrices.orders(request)
    takes = "a power of two" if least == 1 else f"the matrix's order, {least}, times a power of two"
    if others:
        takes += f", alone or times one of {', '.join(map(str, others))}"
    advice = "`n` pads the input with zeros"
    if info.ring != "modular":
        run = _longest_run(request, n)
        runs = f"`block={run}` takes each run of {run}" if run else "`block=` takes runs of those"
        example = f"A transform with {runs}"
        advice = f"{example}, and {advice}"
    raise ValueError(f"{request.op} does not take the length {n}; it takes {takes}. {advice}")


def _longest_run(request: Request, n: int) -> int | None:
    """The longest power-of-two multiple of the request's least order that divides n."""
    least = _hadamard_matrices.orders(request)[0]
    count = n // least
    run = least * (count & -count)
    return run if n % least == 0 and run > 1 else None


def check_spectra(request: Request, shapes: Geometry, given: Shape) -> None:
    """A spectrum's last axes hold its bins, and the others broadcast to the signal's batch."""
    if len(shapes.axes) > 1 and any(map(request.in_pairs, shapes.lengths)):
        raise ValueError(f"the incomplete NTT of {request.field} convolves only one axis")
    *slow, n = shapes.lengths
    bins = (*slow, n // 2 + 1 if request.info.real_signal else n)
    if given[-len(bins) :] != bins:
        needed = " by ".join(map(str, bins))
        raise ValueError(f"the filter's spectrum has the shape {given}, but needs {needed} bins")
    own = given[: -len(bins)]
    batch = tuple(
        [
            size
            for axis, size in enumerate(request.elements(shapes.input))
            if axis not in shapes.axes
        ]
    )
    aligned = zip(reversed(own), reversed(batch), strict=False)
    if len(own) > len(batch) or any(size not in (1, wanted) for size, wanted in aligned):
        raise ValueError(f"the filter's batch {own} does not broadcast to the signal's {batch}")
