"""Splits a transform of any view into plans, each of one axis or two neighbouring ones."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from cubutterfly._layout import fit, packed_strides
from cubutterfly._library import Workload
from cubutterfly._request import Geometry, Request, Shape, Types
from opwright.generated.python.cubutterfly_operators import OPERATORS


class Pass(NamedTuple):
    workload: Workload
    shape: Shape  # of its packed output
    dtype: str


def split(
    request: Request,
    geometry: Geometry,
    types: Types,
    view: tuple[Shape, Shape],
    spectra: int,
    in_place: bool,
) -> list[Pass] | None:
    """The passes that read `view`, a shape and its strides; None if it must be copied first.

    A view that is packed and has the geometry's input shape never has to be.
    """
    info, primes = request.info, request.primes
    groups = list(_groups(request, geometry.axes))
    if len(primes) > 1:
        _check_residue_axis(geometry, groups, len(primes))
    lengths = dict(zip(geometry.axes, geometry.lengths, strict=True))
    roots, matrices = _roots(request, geometry), _matrices(request, geometry)

    shape, strides = tuple(map(min, view[0], geometry.input)), view[1]
    embedded = shape != geometry.input
    if embedded and (len(groups) > 1 or spectra or not _can_embed(request, geometry, shape)):
        return None

    passes = []
    for number, axes in enumerate(groups, start=1):
        is_last = number == len(groups)
        op = info if geometry.axes[-1] in axes else OPERATORS[info.slow_axis]
        # The inverse of a real transform keeps the spectrum's shape and type until its last pass.
        early = request.inverse and not is_last
        output, dtype = (geometry.input, types.input) if early else (geometry.output, types.output)
        extents = tuple(shape[axis] if embedded else lengths[axis] for axis in axes)
        points = math.prod(lengths[axis] for axis in axes)
        ordered = len(primes) > 1 or spectra > 1
        if request.block is None:
            walk = fit(shape, strides, output, axes, ordered)
        else:
            extents, points = (request.block,), request.block
            blocks, block_strides = _cut_into_blocks(shape, strides, geometry.axes, request.block)
            walk = fit(blocks, block_strides, blocks, (axes[0] + 1,), ordered)
        if walk is None:
            return None
        workload = Workload(
            op=op.code,
            storage=op.storage[types.storage],
            extents=extents,
            walk=walk,
            inverse=request.inverse,
            normalize=request.norm in (None, "backward"),
            scale=_norm_factor(request, points) * (request.scale if is_last else 1),
            embedded=embedded,
            in_place=in_place,
            bit_reversed=request.order == "bit_reversed",
            spectra=spectra,
            moduli=primes,
            roots=tuple(roots[axis] for axis in axes if roots),
            matrices=tuple(matrices[axis] for axis in axes if matrices),
        )
        passes.append(Pass(workload, output, dtype))
        shape, strides = output, packed_strides(output)
    return passes


def _groups(request: Request, axes: Shape) -> Iterator[Shape]:
    """The axes of each pass. A real signal's axis goes first, or last on the way back."""
    real = request.info.real_signal
    waiting = [*sorted(axes[:-1]), axes[-1]] if real else sorted(axes)
    groups: list[Shape] = []
    while waiting:
        axis = waiting.pop()
        if axis - 1 in waiting and request.order == "natural":
            waiting.remove(axis - 1)
            groups.append((axis - 1, axis))
        else:
            groups.append((axis,))
    return reversed(groups) if request.inverse else iter(groups)


def _norm_factor(request: Request, points: int) -> float:
    """What the library's own 1/N on a normalised inverse leaves to do."""
    if request.norm == "ortho":
        return 1 / math.sqrt(points)
    return 1 / points if request.norm == "forward" and not request.inverse else 1


def _can_embed(request: Request, geometry: Geometry, shape: Shape) -> bool:
    """Whether the padding is what a plan can add by itself: up to the next power of two."""
    return (
        not request.inverse
        and request.block is None
        and all(
            shape[axis] > 0 and length == 1 << (shape[axis] - 1).bit_length()
            for axis, length in zip(geometry.axes, geometry.lengths, strict=True)
        )
    )


def _cut_into_blocks(shape: Shape, strides: Shape, axes: Shape, block: int) -> tuple[Shape, Shape]:
    axis = axes[0]
    if len(axes) > 1 or block < 1 or shape[axis] % block:
        raise ValueError(f"block={block} needs one axis, with a length that it divides")
    return (
        (*shape[:axis], shape[axis] // block, block, *shape[axis + 1 :]),
        (*strides[:axis], strides[axis] * block, *strides[axis:]),
    )


def _check_residue_axis(geometry: Geometry, groups: list[Shape], count: int) -> None:
    axis = min(geometry.axes) - 1
    if len(groups) > 1 or axis < 0 or geometry.input[axis] != count:
        raise ValueError(
            f"{count} moduli need an axis of {count} rows just before the transformed axis or "
            f"pair of axes, but the shape is {geometry.input} and the axes are {geometry.axes}"
        )


def _roots(request: Request, geometry: Geometry) -> dict[int, Shape]:
    if request.roots is None:
        return {}
    each = len(request.primes)
    if len(request.roots) != each * len(geometry.axes):
        raise ValueError(f"give a root for each modulus on each axis, not {len(request.roots)}")
    return {axis: request.roots[i * each : (i + 1) * each] for i, axis in enumerate(geometry.axes)}


def _matrices(request: Request, geometry: Geometry) -> dict[int, tuple[float, ...]]:
    """One matrix serves every stage; otherwise each axis in turn takes one for each of its bits."""
    entries = request.matrices
    if entries is None or len(entries) == 4:
        return dict.fromkeys(geometry.axes, entries) if entries else {}
    stages = [((request.block or length) - 1).bit_length() for length in geometry.lengths]
    if len(entries) != 4 * sum(stages):
        raise ValueError(f"give 1 matrix or {sum(stages)}, one a stage, not {len(entries) // 4}")
    shares = {}
    for axis, count in zip(geometry.axes, stages, strict=True):
        shares[axis], entries = entries[: 4 * count] or (1, 0, 0, 1), entries[4 * count :]
    return shares
