"""A Hadamard rotation and a quantiser, in one kernel."""

import math
import operator
from typing import Any

from cubutterfly import _arguments, _operands, pipelines
from cubutterfly._arrays.base import Arrays
from cubutterfly._libraries import library_of
from cubutterfly._replay import recording
from cubutterfly._replay.functions import replayed

# The values that share a scale by default; None for a row.
_GROUPS = {"int8": None, "fp8": None, "mxfp4": 32, "nvfp4": 16}
# The least magnitude that an e4m3 scale is made for: of a row, and of a group, as in vLLM.
_LEAST_IN_ROW, _LEAST_IN_GROUP = 1 / 512, 1e-10


@replayed
def hadamard_quantize(
    x: Any,
    format: str,
    *,
    signs: Any = None,
    block: int | None = None,
    group: int | None = None,
    tensor_scale: Any = None,
) -> tuple[Any, Any]:
    """Multiplies by `signs`, rotates each `block` orthonormally, and gives values and scales.

    format: "int8" and "fp8" (e4m3) have float32 scales. "mxfp4" and "nvfp4" pack two e2m1 values in
        a byte, the first in its low half, and have e8m0 and e4m3 scales.
    block: The width of the Hadamard transform; by default, the last axis's.
    group: The values that share a scale; by default a row, or 32 for mxfp4 and 16 for nvfp4.
    tensor_scale: For nvfp4, the factor that multiplies every scale; by default 1. It must be
        positive. A tensor, or an array of CuPy or JAX, is not read on the host to check that.
    """
    _arguments.choice(format, "format", tuple(_GROUPS))
    if tensor_scale is not None and format != "nvfp4":
        raise ValueError(f"only nvfp4 has a tensor_scale, and not {format}")
    arrays = library_of(x)
    x, xp = _operands.reals(arrays, x, "hadamard_quantize", "x"), arrays.namespace
    *lead, width = x.shape or (0,)
    if width == 0:
        raise ValueError(f"`x` needs points along its last axis, not {tuple(x.shape)}")
    least = _LEAST_IN_ROW if group is None else _LEAST_IN_GROUP
    block = width if block is None else _arguments.integer(block, "block")
    group = (_GROUPS[format] or width) if group is None else _arguments.integer(group, "group")
    for name, size in (("block", block), ("group", group)):
        if size < 1 or width % size:
            raise ValueError(f"a {name} of {size} does not divide the width, {width}")
    if _GROUPS[format] and group % 2:
        raise ValueError(f"{format} packs values in pairs, so a group cannot have {group}")
    span = math.lcm(operator.index(block), operator.index(group))  # a tracer then fixes them
    cut, float32 = (width // span, span), arrays.dtype("float32")
    if signs is not None:
        signs = _operands.reals(arrays, signs, "hadamard_quantize", "signs")
        if tuple(signs.shape) != (width,):
            raise ValueError(f"`signs` needs the shape ({width},), not {tuple(signs.shape)}")
    inputs = [
        xp.reshape(x, (*lead, *cut)),
        recording.unread(arrays, x, cut, float32) if signs is None else xp.reshape(signs, cut),
    ]
    if format == "nvfp4":
        inputs.append(_tensor_scale(arrays, x, tensor_scale))
    options = {"least": least} if format == "fp8" else {}
    quantise = getattr(pipelines, f"hadamard_{format}")
    results = quantise(*inputs, block=block, group=group, signed=int(signs is not None), **options)
    values, scales = (xp.reshape(y, (*lead, y.shape[-2] * y.shape[-1])) for y in results)
    return values, scales


def _tensor_scale(arrays: Arrays, x: Any, given: Any) -> Any:
    """As an array with no axis."""
    is_array = hasattr(given, "shape") and library_of(given) is arrays
    if is_array and math.prod(given.shape) != 1:
        raise ValueError(f"tensor_scale must be one number, not of the shape {tuple(given.shape)}")
    if is_array:
        given = _operands.reals(arrays, given, "hadamard_quantize", "tensor_scale")
        given = arrays.namespace.reshape(given, ())
    if is_array and not arrays.always_staged:
        return given
    value = 1.0 if given is None else _arguments.real(given, "tensor_scale")
    if not 0 < value < math.inf:
        raise ValueError(f"tensor_scale must be positive and finite, not {value}")
    return given if is_array else recording.filled(arrays, x, (), arrays.dtype("float32"), value)
