"""Copies, indexing and padding, as slices and products: the device has no gather."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ane._torch.decompositions.tables import DECOMPOSITIONS, NORMAL_FORMS, serves
from ane._torch.nodes import MAX_RANK, Place
from ane._torch.tracing import is_finite, place

# Rows picked in more runs than this are picked by a product, whose matrix has a limit too.
_MAX_SLICES = 16
_MAX_MATRIX = 2**24

aten = torch.ops.aten


@serves(DECOMPOSITIONS, "alias", "clone", "contiguous", "detach", "lift_fresh_copy")
def _same(x: Tensor, *_: Any, **__: Any) -> Any:
    return x


@serves(DECOMPOSITIONS, "_to_copy", "to", "type_as")
def _cast(x: Tensor, *rest: Any, **named: Any) -> Any:
    """The graph holds a boolean as 0 or 1, and every floating-point type as float16."""
    given = [each.dtype if isinstance(each, Tensor) else each for each in (*rest, *named.values())]
    dtype = next((each for each in given if isinstance(each, torch.dtype)), x.dtype)
    if dtype == x.dtype or (dtype.is_floating_point and x.is_floating_point()):
        return x
    if dtype == torch.bool:
        return x != 0
    return x * 1.0 if dtype.is_floating_point and x.dtype == torch.bool else NotImplemented


@serves(DECOMPOSITIONS, "copy")
def _copy(x: Tensor, source: Tensor, non_blocking: bool) -> Any:
    return source.to(x.dtype).expand(x.shape)


@serves(NORMAL_FORMS, "cat")
def _cat(parts: Sequence[Tensor], dim: int) -> Any:
    kept = [part for part in parts if part.numel()]
    if len(kept) == 1:
        return kept[0]
    return torch.cat(kept, dim) if 0 < len(kept) < len(parts) else NotImplemented


@serves(DECOMPOSITIONS, "split_with_sizes")
def _split(x: Tensor, sizes: Sequence[int], dim: int) -> Any:
    return [aten.slice(x, dim, start, end) for start, end in pairwise([0, *accumulate(sizes)])]


@serves(DECOMPOSITIONS, "clamp")
def _clamp(x: Tensor, low: Tensor | None, high: Tensor | None) -> Any:
    x = x if low is None else torch.maximum(x, low)
    return x if high is None else torch.minimum(x, high)


@serves(DECOMPOSITIONS, "slice_scatter")
def _slice_scatter(x: Tensor, part: Tensor, dim: int, start: Any, end: Any, step: int) -> Any:
    order = torch.arange(x.shape[dim])
    order[start:end:step] = torch.arange(part.shape[dim]) + x.shape[dim]
    return _take(torch.cat([x, part], dim), dim, order)


@serves(DECOMPOSITIONS, "select_scatter")
def _select_scatter(x: Tensor, part: Tensor, dim: int, index: int) -> Any:
    return _slice_scatter(x, part.unsqueeze(dim), dim, index, index + 1 or None, 1)


@serves(NORMAL_FORMS, "permute")
def _permute(x: Tensor, dims: Sequence[int]) -> Any:
    """Past the graph's rank, neighbours that stay together merge, and then axes move one by one."""
    if x.dim() <= MAX_RANK:
        return NotImplemented
    shape = [x.shape[axis] for axis in dims]
    held = [axis for axis in range(x.dim()) if x.shape[axis] > 1]
    groups: list[list[int]] = []
    for axis in (each % x.dim() for each in dims if x.shape[each] > 1):
        if groups and held.index(axis) == held.index(groups[-1][-1]) + 1:
            groups[-1].append(axis)
        else:
            groups.append([axis])
    now = sorted(groups)
    sizes = [prod(x.shape[axis] for axis in group) for group in now]
    if len(groups) <= MAX_RANK:
        return x.reshape(sizes).permute([now.index(group) for group in groups]).reshape(shape)
    for goal, group in enumerate(groups):
        if (at := now.index(group)) != goal:
            x = x.reshape(prod(sizes[:goal]), prod(sizes[goal:at]), sizes[at], -1).transpose(1, 2)
            now.insert(goal, now.pop(at))
            sizes.insert(goal, sizes.pop(at))
    return x.reshape(shape)


@serves(DECOMPOSITIONS, "repeat")
def _repeat(x: Tensor, repeats: Sequence[int]) -> Any:
    shape = [1] * (len(repeats) - x.dim()) + list(x.shape)
    for axis, count in enumerate(repeats):
        if count != 1:
            x = x.reshape(prod(shape[:axis]), 1, shape[axis], -1).expand(-1, count, -1, -1)
            shape[axis] *= count
    return x.reshape(shape)


@serves(DECOMPOSITIONS, "index_select")
def _take(x: Tensor, dim: int, index: Tensor) -> Any:
    """The device has no gather. Known rows are sliced, and others picked by a one-hot product."""
    if place(index) is Place.DEVICE:
        return NotImplemented
    if place(index) is Place.CONSTANT:
        rows = index.reshape(-1).tolist()
        starts = [0, *(at for at in range(1, len(rows)) if rows[at] != rows[at - 1] + 1)]
        if len(starts) <= _MAX_SLICES:
            runs = pairwise([*starts, len(rows)])
            return torch.cat([x.narrow(dim, rows[start], end - start) for start, end in runs], dim)
    if x.dtype == torch.bool:
        taken = _take(x.float(), dim, index)
        return taken if taken is NotImplemented else taken != 0
    if not is_finite(x):  # a product would spread NaN from 0 times infinity
        picks = index.reshape(-1).long().expand(*x.movedim(dim, -1).shape[:-1], -1)
        return _gather(x, dim, picks.movedim(-1, dim), False)
    if x.shape[dim] * index.numel() > _MAX_MATRIX:
        return NotImplemented
    return mix(x, dim, F.one_hot(index.reshape(-1).long(), x.shape[dim]).to(x.dtype).t())


def mix(x: Tensor, dim: int, matrix: Tensor) -> Tensor:
    """Multiplies one axis by a matrix of [old size, new size]."""
    last = x.movedim(dim, -1) if dim % x.dim() != x.dim() - 1 else x
    planes = last.reshape(-1, last.shape[-2] if x.dim() > 1 else 1, last.shape[-1])
    mixed = torch.matmul(planes, matrix[None]).reshape(*last.shape[:-1], -1)
    return mixed if last is x else mixed.movedim(-1, dim)


@serves(DECOMPOSITIONS, "index", "_unsafe_index")
def _index(x: Tensor, indices: Sequence[Tensor | None]) -> Any:
    used = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.dtype == torch.bool for index in used.values()):
        return NotImplemented
    first = min(used)
    if max(used) - first >= len(used):  # PyTorch puts the result of scattered indices first
        return _index(x.movedim(list(used), list(range(len(used)))), list(used.values()))
    before, after = x.shape[:first], x.shape[first + len(used) :]
    sizes = x.shape[first : first + len(used)]
    rows = aten.index(torch.arange(prod(sizes)).reshape(sizes), list(used.values()))
    taken = _take(x.reshape(*before, -1, *after), first, rows)
    return taken if taken is NotImplemented else taken.reshape(*before, *rows.shape, *after)


@serves(DECOMPOSITIONS, "gather")
def _gather(x: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> Any:
    if place(index) is Place.DEVICE or index.numel() * x.shape[dim] > _MAX_MATRIX:
        return NotImplemented
    dim %= x.dim()
    x = x[tuple(slice(None if axis == dim else size) for axis, size in enumerate(index.shape))]
    picks = index.movedim(dim, -1)
    chosen = F.one_hot(picks.reshape(-1, picks.shape[-1]), x.shape[dim]).bool()
    rows = x.movedim(dim, -1).reshape(-1, 1, x.shape[dim])
    return torch.where(chosen, rows, 0).sum(-1).reshape(picks.shape).movedim(-1, dim)


@serves(DECOMPOSITIONS, "flip")
def _flip(x: Tensor, dims: Sequence[int]) -> Any:
    for dim in dims:
        x = x.index_select(dim, torch.arange(x.shape[dim] - 1, -1, -1))
    return x


def _pad_by_rows(x: Tensor, amounts: Sequence[int], mode: str) -> Any:
    for axis in range(len(amounts) // 2):
        rows = torch.arange(float(x.shape[-1 - axis]))[None]
        padded = F.pad(rows, list(amounts[2 * axis : 2 * axis + 2]), mode)
        x = x.index_select(-1 - axis, padded[0].long())
    return x


for _rank in (1, 2, 3):
    DECOMPOSITIONS[f"reflection_pad{_rank}d"] = partial(_pad_by_rows, mode="reflect")
    DECOMPOSITIONS[f"replication_pad{_rank}d"] = partial(_pad_by_rows, mode="replicate")


@serves(DECOMPOSITIONS, "pad")
def _pad(x: Tensor, amounts: Sequence[int], mode: str, value: Any) -> Any:
    return _pad_by_rows(x, amounts, mode) if mode == "circular" else NotImplemented


@serves(DECOMPOSITIONS, "trunc")
def _trunc(x: Tensor) -> Any:
    return torch.where(x < 0, x.ceil(), x.floor())


@serves(DECOMPOSITIONS, "cumsum")
def _cumsum(x: Tensor, dim: int, dtype: Any) -> Any:
    if not x.is_floating_point() or not (dtype or x.dtype).is_floating_point:
        return NotImplemented
    if x.dim() == 0:
        return x
    if x.shape[dim] ** 2 > _MAX_MATRIX or not is_finite(x):
        return NotImplemented
    return mix(x, dim, torch.ones(x.shape[dim], x.shape[dim], dtype=x.dtype).triu())


@serves(DECOMPOSITIONS, "constant_pad_nd")
def _pad_and_crop(x: Tensor, amounts: Sequence[int], value: float) -> Any:
    for axis in range(len(amounts) // 2):
        before, after = (max(-amount, 0) for amount in amounts[2 * axis : 2 * axis + 2])
        x = x.narrow(-1 - axis, before, x.shape[-1 - axis] - before - after)
    return F.pad(x, [max(amount, 0) for amount in amounts], value=value)
