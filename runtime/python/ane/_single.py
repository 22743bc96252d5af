"""Ops that are compiled on their own."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ane._library import (
    Half,
    Handle,
    ShapeLike,
    address,
    c_op,
    c_shape,
    check,
    ffi,
    halves,
    lib,
    own,
)
from ane._weights import Weights, pack
from opwright.generated.python.ane_ops import weight_layouts


class CompiledOp(Handle):
    """Any thread may run it."""

    _input_size: int
    _output_size: int

    def execute(self, x: ArrayLike, shape: ShapeLike) -> Half:
        """Gives a flat array. `shape` is the compiled one."""
        return self._run(lib.libane_execute, "execute", [x], shape)

    def execute2(self, x0: ArrayLike, x1: ArrayLike, shape: ShapeLike) -> Half:
        return self._run(lib.libane_execute2, "execute2", [x0, x1], shape)

    def delta_reload(self) -> None:
        """Loads the program into the ANE again, without compiling."""
        check(lib.libane_delta_reload(self._handle), "delta_reload")

    def _run(self, call: Any, step: str, inputs: list[ArrayLike], shape: ShapeLike) -> Half:
        dims, arrays = c_shape(shape), [halves(x) for x in inputs]
        if (smallest := min(array.size for array in arrays)) < self._input_size:
            reason = f"an input has {smallest} elements, but the op reads {self._input_size}"
            raise RuntimeError(f"{step} failed: {reason}")
        output = np.empty(self._output_size, np.float16)
        check(call(self._handle, *map(address, arrays), address(output), dims), step)
        return output


def compile(op: int, shape: ShapeLike, weights: Weights = None) -> CompiledOp:
    """For MATMUL, `shape` is the output's and the weights are (N, K)."""
    packed = pack(op, weights)
    handle = lib.libane_compile(c_op(op), c_shape(shape), address(packed), packed.nbytes)
    return _compiled(handle, op, shape, packed)


def compile_batch(requests: Iterable[tuple[int, ShapeLike, Weights]]) -> list[CompiledOp | None]:
    """Compiles each (op, shape, weights) on its own, and gives None for each that fails."""
    jobs = [(op, shape, pack(op, weights)) for op, shape, weights in requests]
    if not jobs:
        return []
    structs = [(c_op(op), c_shape(shape), address(data), data.nbytes) for op, shape, data in jobs]
    handles = ffi.new("libane_handle_t[]", len(jobs))
    lib.libane_compile_batch(structs, len(jobs), handles)
    return [_compiled(h, *job) if h else None for h, job in zip(handles, jobs, strict=True)]


def _compiled(handle: Any, op: int, shape: ShapeLike, weights: NDArray[Any]) -> CompiledOp:
    owned = own(handle, lib.libane_release, "compile")
    _, channels, _, seq = map(int, shape)
    has_matrix = any(extent == "[C,N]" for _, extent, _ in weight_layouts.get(op, ()))
    input_channels = weights.nbytes // (2 * channels) if has_matrix else channels
    return CompiledOp._wrap(owned, _input_size=input_channels * seq, _output_size=channels * seq)
