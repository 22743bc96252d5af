"""Resampling, pooling and transposed convolution."""

from collections.abc import Sequence
from functools import partial, reduce
from math import ceil, inf, prod
from operator import floordiv, mod
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ane._torch.decompositions.moves import mix
from ane._torch.decompositions.tables import DECOMPOSITIONS, serves

aten = torch.ops.aten


def _resample(x: Tensor, *rest: Any, operator: Any, rank: int) -> Any:
    """A resampling treats each axis alike and alone, so its matrix for one can be measured."""
    sizes = x.shape[-rank:]
    for axis, size in enumerate(sizes):
        along = [size if other == axis else 1 for other in range(rank)]
        impulses = torch.eye(size, dtype=x.dtype).reshape(1, size, *along).expand(1, size, *sizes)
        response = operator(impulses, *rest)[0].movedim(1 + axis, 1)
        x = mix(x, axis - rank, response.reshape(size, response.shape[1], -1)[:, :, 0])
    return x


for _kind in (
    *("upsample_nearest1d", "upsample_nearest2d", "upsample_linear1d", "upsample_bilinear2d"),
    *("upsample_bicubic2d", "_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"),
    *("_upsample_nearest_exact1d", "_upsample_nearest_exact2d", "_adaptive_avg_pool2d"),
):
    DECOMPOSITIONS[_kind] = partial(
        _resample, operator=getattr(aten, _kind), rank=1 + ("2d" in _kind)
    )


@serves(DECOMPOSITIONS, "adaptive_avg_pool1d", "adaptive_avg_pool2d")
def _adaptive_mean(x: Tensor, size: Sequence[int]) -> Any:
    if max(size) == 1:
        return x.mean(list(range(-len(size), 0)), keepdim=True)
    if len(size) == 1:
        return _resample(x, size, operator=aten.adaptive_avg_pool1d, rank=1)
    if x.dim() == 4 and not (x.shape[2] % size[0] or x.shape[3] % size[1]):
        return F.avg_pool2d(x, (x.shape[2] // size[0], x.shape[3] // size[1]))
    return aten._adaptive_avg_pool2d(x, size)


@serves(DECOMPOSITIONS, "adaptive_max_pool1d", "adaptive_max_pool2d")
def _adaptive_max(x: Tensor, size: Sequence[int]) -> Any:
    pool = aten.adaptive_max_pool1d if len(size) == 1 else aten.adaptive_max_pool2d
    _, indices = pool(x, size)
    extents = x.shape[-len(size) :]
    if not any(map(mod, extents, size)):
        window = list(map(floordiv, extents, size))
        return (F.max_pool1d if len(size) == 1 else F.max_pool2d)(x, window), indices
    for axis, (extent, count) in enumerate(zip(extents, size, strict=True), -len(size)):
        bounds = [(at * extent // count, ceil((at + 1) * extent / count)) for at in range(count)]
        x = torch.cat([aten.slice(x, axis, *each).amax(axis, True) for each in bounds], axis)
    return x, indices


def _max_pool(x: Tensor, *rest: Any, operator: Any, rank: int) -> Any:
    """The op takes neither a lone image nor a dilation, whose taps become strided slices."""
    window, stride, padding, dilation, _ = rest
    if x.dim() == rank + 1:
        return operator(x[None], *rest)[0]
    counts = operator(x, *rest).shape[-rank:]
    by_axis = (list(v) * (rank // len(v)) for v in (window, stride or window, padding, dilation))
    for axis, (count, taps, step, before, gap) in enumerate(
        zip(counts, *by_axis, strict=True), -rank
    ):
        span = (count - 1) * step + 1
        after = max((taps - 1) * gap + span - before - x.shape[axis], 0)
        x = F.pad(x, [0, 0] * (-1 - axis) + [before, after], value=-inf)
        parts = [aten.slice(x, axis, tap * gap, tap * gap + span, step) for tap in range(taps)]
        x = reduce(torch.maximum, parts)
    return x


DECOMPOSITIONS["max_pool1d"] = partial(_max_pool, operator=aten.max_pool1d, rank=1)
DECOMPOSITIONS["max_pool2d"] = partial(_max_pool, operator=aten.max_pool2d, rank=2)


@serves(DECOMPOSITIONS, "avg_pool2d")
def _average_pool(x: Tensor, *rest: Any) -> Any:
    return aten.avg_pool2d(x[None], *rest)[0] if x.dim() == 3 else NotImplemented


@serves(DECOMPOSITIONS, "convolution")
def _transposed_convolution(x: Tensor, weight: Tensor, bias: Any, *rest: Any) -> Any:
    """A convolution, by the mirrored kernel, of the input with zeros between its elements."""
    stride, padding, dilation, transposed, extra, groups = rest
    rank = x.dim() - 2
    if not transposed or rank > 2:
        return NotImplemented
    stride, padding, dilation, extra = (
        list(each) * (rank // len(each)) for each in (stride, padding, dilation, extra)
    )
    amounts: list[int] = []
    for axis in range(rank):
        shape = list(x.shape)
        if stride[axis] > 1:
            rows = x.reshape(prod(shape[:2]), prod(shape[2 : 3 + axis]), 1, -1)
            shape[2 + axis] *= stride[axis]
            x = F.pad(rows, [0, 0, 0, stride[axis] - 1]).reshape(shape)
        margin = dilation[axis] * (weight.shape[2 + axis] - 1) - padding[axis]
        amounts = [margin, margin + extra[axis] - (stride[axis] - 1), *amounts]
    taps = torch.unflatten(weight, 0, (groups, -1)).transpose(1, 2).flatten(0, 1)
    taps = taps.flip(list(range(2, 2 + rank)))
    convolve = F.conv2d if rank == 2 else F.conv1d
    return convolve(F.pad(x, amounts), taps, bias, 1, 0, dilation, groups)
