"""Ops that move elements without computing."""

import math
from typing import Any

import numpy as np

from opwright.harness.mil.ops.registry import Setting, bound, choose, integer, ints, op
from opwright.harness.mil.syntax import Array


@op()
def transpose(x: Array, perm: Array) -> Array:
    return x.transpose(ints(perm))


@op()
def reshape(x: Array, shape: Array) -> Array:
    """A 0 copies the extent of the axis in that place, counted from the right."""
    extents = ints(shape)
    return x.reshape([n or x.shape[axis - len(extents)] for axis, n in enumerate(extents)])


@op()
def expand_dims(x: Array, axes: Array) -> Array:
    return np.expand_dims(x, ints(axes))


@op()
def squeeze(x: Array, axes: Setting = None) -> Array:
    return x.squeeze(None if axes is None else tuple(a for a in ints(axes) if x.shape[a] == 1))


@op()
def flatten2d(x: Array, axis: Setting = 1) -> Array:
    return x.reshape(math.prod(x.shape[: integer(axis)]), -1)


@op()
def reverse(x: Array, axes: Setting = None) -> Array:
    return np.flip(x, None if axes is None else ints(axes))


@op()
def tile(x: Array, reps: Array) -> Array:
    bound([x.size, *ints(reps)])
    return np.tile(x, ints(reps))


@op(alike="values")
def stack(values: tuple[Array, ...], axis: Array) -> Array:
    bound([len(values), values[0].size])
    return np.stack(values, integer(axis))


@op(alike="values")
def concat(values: tuple[Array, ...], axis: Array, interleave: Setting = False) -> Array:
    bound([sum(value.size for value in values)])
    joined = np.concatenate(values, integer(axis))
    if interleave:
        return np.stack(values, integer(axis) % joined.ndim + 1).reshape(joined.shape)
    return joined


@op()
def split(
    x: Array, axis: Array, num_splits: Setting = None, split_sizes: Setting = None
) -> list[Array]:
    extent = x.shape[integer(axis)]
    if split_sizes is None:
        return np.split(x, min(integer(num_splits), extent + 1), integer(axis))
    if sum(ints(split_sizes)) != extent:
        raise ValueError(f"`split_sizes` do not add up to {extent}")
    return np.split(x, np.cumsum(split_sizes)[:-1], integer(axis))


@op()
def slice_by_index(
    x: Array,
    begin: Array,
    end: Array,
    stride: Setting = 1,
    begin_mask: Setting = False,
    end_mask: Setting = False,
    squeeze_mask: Setting = False,
    strides: Setting = None,
) -> Any:
    """`strides` is not MIL, but upstream libane writes it for `stride`."""
    settings = (stride if strides is None else strides, begin_mask, end_mask, squeeze_mask)
    axes = zip(ints(begin), ints(end), *(np.broadcast_to(s, x.ndim) for s in settings), strict=True)
    index: list[int | slice] = []
    for first, last, step, from_start, to_end, drop in axes:
        whole = slice(None if from_start else first, None if to_end else last, step)
        index.append((0 if from_start else first) if drop else whole)
    return x[tuple(index)]


@op()
def slice_by_size(x: Array, begin: Array, size: Array) -> Array:
    index = []
    for extent, first, count in zip(x.shape, ints(begin), ints(size), strict=True):
        start = first + extent if first < 0 else first
        index.append(slice(start, None if count == -1 else start + count))
    return x[tuple(index)]


@op()
def pad(x: Array, pad: Array, mode: Setting = "constant", constant_val: Setting = 0) -> Any:
    widths = [(0, 0)] * (x.ndim - pad.size // 2) + np.reshape(ints(pad), (-1, 2)).tolist()
    bound(n + sum(width) for n, width in zip(x.shape, widths, strict=True))
    modes = {
        "constant": {"constant_values": constant_val},
        "reflect": {"mode": "reflect"},
        "replicate": {"mode": "edge"},
    }
    return np.pad(x, widths, **choose("mode", mode, modes))


@op(results="value")
def fill(shape: Array, value: Array) -> Array:
    return np.broadcast_to(value, ints(shape))


@op(alike="start end step")
def range_1d(start: Array, end: Array, step: Array) -> Array:
    bound([math.ceil((end.item() - start.item()) / step.item())])
    return np.arange(start.item(), end.item(), step.item())


@op(results="int32")
def shape(x: Array) -> Array:
    return np.array(x.shape)


@op()
def band_part(x: Array, lower: Setting = -1, upper: Setting = -1) -> Array:
    x = x if integer(lower) < 0 else np.triu(x, -integer(lower))
    return x if integer(upper) < 0 else np.tril(x, integer(upper))


@op()
def pixel_shuffle(x: Array, upscale_factor: Array) -> Array:
    (n, _, h, w), r = x.shape, integer(upscale_factor)
    return x.reshape(n, -1, r, r, h, w).transpose(0, 1, 4, 2, 5, 3).reshape(n, -1, h * r, w * r)


@op()
def pixel_unshuffle(x: Array, downscale_factor: Array) -> Array:
    (n, c, h, w), r = x.shape, integer(downscale_factor)
    blocks = x.reshape(n, c, h // r, r, w // r, r)
    return blocks.transpose(0, 1, 3, 5, 2, 4).reshape(n, -1, h // r, w // r)


@op()
def depth_to_space(x: Array, block_size: Array) -> Array:
    (n, _, h, w), r = x.shape, integer(block_size)
    return x.reshape(n, r, r, -1, h, w).transpose(0, 3, 4, 1, 5, 2).reshape(n, -1, h * r, w * r)


@op()
def space_to_depth(x: Array, block_size: Array) -> Array:
    (n, c, h, w), r = x.shape, integer(block_size)
    blocks = x.reshape(n, c, h // r, r, w // r, r)
    return blocks.transpose(0, 3, 5, 1, 2, 4).reshape(n, -1, h // r, w // r)


@op()
def upsample_nearest_neighbor(
    x: Array, scale_factor_height: Setting = 1, scale_factor_width: Setting = 1
) -> Array:
    rows, columns = integer(scale_factor_height), integer(scale_factor_width)
    bound([x.size, rows, columns])
    return x.repeat(rows, -2).repeat(columns, -1)
