"""Building graphs."""

import operator
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ane._compiled import CompiledGraph, Port, port_of
from ane._constant import Constant
from ane._library import (
    DTYPES,
    ShapeLike,
    address,
    c_dims,
    c_op,
    c_shape,
    check,
    failure,
    ffi,
    floats,
    halves,
    lib,
    own,
)
from ane._plan import Plan, read_plan
from ane._shapes import check_shape
from ane._weights import Weights, pack
from opwright.generated.python import ane_ops
from opwright.generated.python.ane_abi import LIBANE_INVALID_TENSOR_ID
from opwright.generated.python.ane_ops import Operand, OpMethods


class Graph(OpMethods):
    """A graph under construction. Each op also has a method, which works out its output's shape."""

    def __init__(self) -> None:
        self._handle = own(lib.libane_graph_create(), lib.libane_graph_release, "Graph")

    def input(self, name: str | None, shape: ShapeLike, dtype: DTypeLike = np.float16) -> int:
        """An input of up to five axes, of float16, int32 or int8."""
        if np.dtype(dtype) not in DTYPES:
            raise ValueError(f"an input is float16, int32 or int8, not {np.dtype(dtype)}")
        added = lib.libane_graph_add_tensor_input(
            self._handle, (name or "").encode(), DTYPES.index(np.dtype(dtype)), *c_dims(shape)
        )
        return _checked_id(added, "input")

    def constant(self, values: ArrayLike | Constant) -> int:
        shared = values if isinstance(values, Constant) else Constant(values)
        return _checked_id(lib.libane_graph_add_constant(self._handle, shared._handle), "constant")

    def rmsnorm(
        self,
        x: Operand,
        scale: ArrayLike,
        axis: int | Sequence[int] | None = None,
        *,
        eps: float = 1e-5,
    ) -> int:
        """x / sqrt(mean(x^2) + eps) scale. The op code RMSNORM has an epsilon of 2^-10 instead."""
        return self.rmsnorm_eps(x, scale, eps, axis)

    def mark_output(self, tensor_id: int, name: str | None = "") -> None:
        status = lib.libane_graph_mark_output(self._handle, _c_id(tensor_id), (name or "").encode())
        check(status, "mark_output", ValueError)

    def shape(self, tensor_id: int) -> list[int]:
        return list(self._describe(tensor_id).shape)

    def dtype(self, tensor_id: int) -> np.dtype[Any]:
        return self._describe(tensor_id).dtype

    def set_name(self, tensor_id: int, name: str) -> None:
        """Names a tensor in errors and plans."""
        status = lib.libane_graph_set_name(self._handle, _c_id(tensor_id), name.encode())
        check(status, "set_name", ValueError)

    def set_fusion(self, enabled: bool) -> None:
        """With False, later compiles and plans run each op on its own."""
        check(lib.libane_graph_set_fusion(self._handle, enabled), "set_fusion")

    def compile(self) -> CompiledGraph:
        """The graph stays usable."""
        return CompiledGraph._of(lib.libane_graph_compile(self._handle), "graph compile")

    def plan(self, chip: str | None = None) -> Plan:
        """The dispatches for a chip such as "m3", on any machine and without compiling."""
        name = ffi.NULL if chip is None else chip.encode()
        return read_plan(lib.libane_graph_plan(self._handle, name))

    # The methods of upstream's libane, whose shapes are [1, C, H, S] with S a multiple of 16.

    def add_input(self, name: str | None, shape: ShapeLike) -> int:
        added = lib.libane_graph_add_input(self._handle, (name or "").encode(), c_shape(shape))
        return _checked_id(added, "add_input")

    def add_op(
        self, op: int, inputs: Sequence[int], output_shape: ShapeLike, weights: Weights = None
    ) -> int:
        """MATMUL's weights are (K, N). The op's own rules are checked by `compile`."""
        shape, ids = c_shape(output_shape), list(map(_c_id, inputs))
        packed = pack(op, weights, self._sizes(ids, None) | {"N": output_shape[1]})
        added = lib.libane_graph_add_op(
            self._handle, c_op(op), ids, len(ids), shape, address(packed), packed.nbytes
        )
        return _checked_id(added, "add_op")

    def add_pwl_activation(
        self, input_id: int, output_shape: ShapeLike, x_min: float, x_max: float, samples: ArrayLike
    ) -> int:
        values = floats(samples, np.float32, "samples")
        floats([x_min, x_max], np.float32, "the range")
        added = lib.libane_graph_add_pwl_activation(
            self._handle,
            _c_id(input_id),
            c_shape(output_shape),
            x_min,
            x_max,
            address(values, "float"),
            values.size,
        )
        return _checked_id(added, "add_pwl_activation")

    def add_conv2d(
        self,
        input_id: int,
        output_shape: ShapeLike,
        kH: int,
        kW: int,
        stride_h: int = 1,
        stride_w: int = 1,
        pad_top: int = 0,
        pad_left: int = 0,
        pad_bottom: int = 0,
        pad_right: int = 0,
        dilation_h: int = 1,
        dilation_w: int = 1,
        groups: int = 1,
        *,
        kernel: ArrayLike,
    ) -> int:
        """The kernel is (OC, IC / groups, kH, kW)."""
        taps = halves(kernel, "kernel")
        depth = prod(self.shape(input_id)[1:2]) // max(groups, 1)
        check_shape("kernel", taps.shape, (c_shape(output_shape)["dims"][1], depth, kH, kW))
        added = lib.libane_graph_add_conv2d(
            self._handle,
            input_id,
            c_shape(output_shape),
            kH,
            kW,
            stride_h,
            stride_w,
            pad_top,
            pad_left,
            pad_bottom,
            pad_right,
            dilation_h,
            dilation_w,
            groups,
            address(taps),
            taps.nbytes,
        )
        return _checked_id(added, "add_conv2d")

    def add_dynamic_matmul(self, x_id: int, w_id: int, output_shape: ShapeLike) -> int:
        return self._append(ane_ops.DYNAMIC_MATMUL, [x_id, w_id], {}, output_shape)

    def add_sdpa(
        self, q_id: int, k_id: int, v_id: int, output_shape: ShapeLike, mask_id: int = -1
    ) -> int:
        return self._append(ane_ops.SDPA, [q_id, k_id, v_id, mask_id], {}, output_shape)

    def add_sdpa_gqa(self, q_id: int, k_id: int, v_id: int, mask_id: int = -1) -> int:
        return self.sdpa_gqa(q_id, k_id, v_id, mask_id)

    def add_matmul_w8a16(
        self,
        input_id: int,
        output_shape: ShapeLike,
        weights: ArrayLike,
        scales: ArrayLike,
        IC: int,
        OC: int,
    ) -> int:
        """The weights are int8 of (IC, OC), with a scale for each output channel."""
        fields = {"OC": OC, "IC": IC, "weights": weights, "scales": scales}
        return self._append(ane_ops.MATMUL_W8A16, [input_id], fields, output_shape)

    def add_matmul_w8a8(
        self,
        input_id: int,
        output_shape: ShapeLike,
        weights: ArrayLike,
        scales: ArrayLike,
        IC: int,
        OC: int,
        act_scale: float,
        act_zero_point: int = 0,
    ) -> int:
        """The same for an input of the graph that is given as int8, as `quantize_i8` makes it."""
        fields = {"OC": OC, "IC": IC, "weights": weights, "scales": scales}
        fields |= {"act_scale": act_scale, "act_zero_point": act_zero_point}
        return self._append(ane_ops.MATMUL_W8A8, [input_id], fields, output_shape)

    def _append(
        self,
        op: int,
        inputs: Sequence[Operand | None],
        weights: Mapping[str, ArrayLike],
        output_shape: Sequence[int] | None = None,
        axis: int | Sequence[int] | None = None,
    ) -> int:
        ids = [self._id_of(operand) for operand in inputs]
        axes = None if axis is None else [operator.index(each) for each in np.ravel(axis)]
        packed = pack(op, weights, self._sizes(ids, axes) if weights else {})
        data = address(packed), packed.nbytes
        if axes is None:
            shape = ffi.NULL if output_shape is None else [c_shape(output_shape)]
            added = lib.libane_graph_append_op(self._handle, c_op(op), ids, len(ids), shape, *data)
        else:
            added = lib.libane_graph_append_op_along(
                self._handle, c_op(op), *c_dims(axes), ids, len(ids), *data
            )
        return _checked_id(added, "add_op")

    def _id_of(self, operand: object) -> int:
        if operand is None:
            return LIBANE_INVALID_TENSOR_ID
        if isinstance(operand, int | np.integer):
            return _c_id(int(operand))
        if isinstance(operand, np.ndarray | Constant):
            return self.constant(operand)
        raise TypeError(
            f"an op takes tensor ids, NumPy arrays and Constants, not a {type(operand).__name__}; "
            "pass graph.constant(value)"
        )

    def _describe(self, tensor_id: int) -> Port:
        info = ffi.new("libane_tensor_info_t*")
        status = lib.libane_graph_get_tensor_info(self._handle, _c_id(tensor_id), info)
        check(status, "shape", ValueError)
        return port_of(info)

    def _sizes(self, ids: Sequence[int], axes: Sequence[int] | None) -> dict[str, int]:
        """The extents that an op's first input gives to its weights, where they are plain."""
        shape = self.shape(ids[0]) if ids else []
        if axes is None and len(shape) == 4 and shape[0] == shape[2] == 1:
            return {"C": shape[1], "S": shape[3]}
        if axes and all(-len(shape) <= axis < len(shape) for axis in axes):
            channels = prod(shape[axis] for axis in axes)
            return {"C": channels, "S": max(prod(shape) // channels, 1)}
        return {"S": prod(shape[-1:])}


def _c_id(tensor_id: int) -> int:
    """-1 leaves out an optional input, as it does upstream. No other bad id may pass for that."""
    if not -1 <= tensor_id <= LIBANE_INVALID_TENSOR_ID:
        raise ValueError(f"there is no tensor {tensor_id}; pass an id that this graph returned")
    return LIBANE_INVALID_TENSOR_ID if tensor_id == -1 else tensor_id


def _checked_id(tensor_id: int, step: str) -> int:
    if tensor_id == LIBANE_INVALID_TENSOR_ID:
        raise failure(step, ValueError)
    return tensor_id
