"""Gathers, scatters and sorting. An index out of range is an error."""

from typing import Any

import numpy as np

from opwright.harness.mil.ops.registry import Setting, bound, choose, integer, op
from opwright.harness.mil.syntax import Array

_COMBINERS = {
    "update": None,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}


def _refuse_batches(batch_dims: Setting) -> None:
    if integer(batch_dims):
        raise ValueError("the simulator does not cover `batch_dims`")


@op()
def gather(
    x: Array,
    indices: Array,
    axis: Setting = 0,
    batch_dims: Setting = 0,
    validate_indices: Setting = False,
) -> Any:
    _refuse_batches(batch_dims)
    bound([x.size // x.shape[integer(axis)], indices.size])
    return np.take(x, indices, integer(axis))


@op()
def gather_along_axis(
    x: Array, indices: Array, axis: Setting = 0, validate_indices: Setting = False
) -> Array:
    bound(np.maximum(x.shape, indices.shape).tolist())
    return np.take_along_axis(x, indices, integer(axis))


@op()
def gather_nd(
    x: Array, indices: Array, batch_dims: Setting = 0, validate_indices: Setting = False
) -> Any:
    _refuse_batches(batch_dims)
    bound([*indices.shape[:-1], *x.shape[indices.shape[-1] :]])
    return x[tuple(np.moveaxis(indices, -1, 0))]


def _scatter(data: Array, index: tuple[Any, ...], updates: Array, mode: Setting) -> Array:
    result = data.copy()
    if combiner := choose("mode", mode, _COMBINERS):
        combiner.at(result, index, updates)
    else:
        result[index] = updates
    return result


@op(alike="data updates")
def scatter(
    data: Array,
    indices: Array,
    updates: Array,
    axis: Setting = 0,
    mode: Setting = "add",
    validate_indices: Setting = False,
) -> Array:
    leading = [slice(None) for _ in data.shape[: integer(axis)]]
    return _scatter(data, (*leading, indices), updates, mode)


@op(alike="data updates")
def scatter_along_axis(
    data: Array,
    indices: Array,
    updates: Array,
    axis: Setting = 0,
    mode: Setting = "add",
    validate_indices: Setting = False,
) -> Array:
    index: list[Array] = list(np.indices(indices.shape, sparse=True))
    index[integer(axis)] = indices
    return _scatter(data, tuple(index), updates, mode)


@op(alike="data updates")
def scatter_nd(
    data: Array,
    indices: Array,
    updates: Array,
    mode: Setting = "add",
    validate_indices: Setting = False,
) -> Array:
    return _scatter(data, tuple(np.moveaxis(indices, -1, 0)), updates, mode)


@op(results="int32")
def argsort(x: Array, axis: Setting = -1, ascending: Setting = False) -> Array:
    return np.argsort(x if ascending else -x.astype(np.float64), integer(axis), kind="stable")


@op(results="x output_indices_dtype")
def topk(
    x: Array,
    k: Setting = 1,
    axis: Setting = -1,
    ascending: Setting = False,
    sort: Setting = True,
    return_indices: Setting = True,
    output_indices_dtype: str = "int32",
) -> list[Array]:
    count = min(integer(k), x.shape[integer(axis)] + 1)
    indices = argsort(x, axis, ascending).take(np.arange(count), integer(axis))
    values = np.take_along_axis(x, indices, integer(axis))
    return [values, indices] if return_indices else [values]
