"""Describes an array's other axes as the two nested batches that a plan can walk."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from cubutterfly._request import Shape


class Run(NamedTuple):
    """Evenly spaced elements, with their stride in the input and in the output."""

    size: int = 1
    input_stride: int = 0
    output_stride: int = 0


class Walk(NamedTuple):
    axes: tuple[Run, ...]
    inner: Run
    batch: Run


def packed_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def fit(shape: Shape, strides: Shape, output: Shape, axes: Shape, ordered: bool) -> Walk | None:
    """The walk from an input view to a packed output, if there is one.

    There always is for a packed input and adjacent axes. If `ordered`, the batch index must count
    through the leading axes, since it selects a modulus or a filter.
    """
    runs = [Run(*run) for run in zip(shape, strides, packed_strides(output), strict=True)]
    if any(run.size > 1 and run.input_stride <= 0 for run in runs):
        return None
    own = tuple(runs[axis]._replace(input_stride=max(strides[axis], 1)) for axis in axes)
    leading, trailing = _merge(runs[: axes[0]]), _merge(runs[axes[-1] + 1 :])
    if len(leading) + len(trailing) > 2 or (ordered and max(len(leading), len(trailing)) > 1):
        return None

    if len(leading) == 2 or len(trailing) == 2:
        batch, inner = leading or trailing
    else:
        batch, inner = (*leading, Run())[0], (*trailing, Run())[0]
    output_axes = [runs[axis]._replace(size=output[axis]) for axis in axes]
    if batch.size == 1 or (
        batch.input_stride >= _span((run.size, run.input_stride) for run in (*own, inner))
        and batch.output_stride >= _span((r.size, r.output_stride) for r in (*output_axes, inner))
    ):
        return Walk(own, inner, batch)
    # Only the inner batch may interleave with the axes.
    return Walk(own, batch, Run()) if inner.size == 1 and not ordered else None


def _span(runs: Iterable[tuple[int, int]]) -> int:
    return 1 + sum((size - 1) * stride for size, stride in runs)


def _merge(runs: Iterable[Run]) -> list[Run]:
    """Joins neighbours that continue each other in the input; in the packed output they all do."""
    merged: list[Run] = []
    for run in runs:
        if run.size == 1:
            continue
        if merged and merged[-1].input_stride == run.size * run.input_stride:
            run = run._replace(size=merged.pop().size * run.size)
        merged.append(run)
    return merged
