"""Real FFTs that have only their lowest modes, as a Fourier neural operator's layer needs.

The axes go one at a time, and each is cut to its modes as it is stored. So only the real axis's
transform touches an array of the signal's size.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

from cubutterfly import _arguments, _dispatch, _operands, pipelines
from cubutterfly._libraries import library_of
from cubutterfly._replay.functions import replayed
from cubutterfly._request import Request, Shape, norm_factor
from cubutterfly._types import SIXTEEN_BITS

__all__ = ["irfftn_modes", "rfftn_modes"]

_Norm = Literal["backward", "ortho", "forward"] | None


@replayed
def rfftn_modes(x: Any, modes: int | Sequence[int], norm: _Norm = None) -> Any:
    """The bins of `rfftn` nearest to frequency zero, over as many last axes as `modes` has counts.

    The last axis keeps its lowest bins. Each other keeps half from its start and then half from its
    end, with the odd one at the start, as `fftfreq` of the count has them.
    """
    arrays = library_of(x)
    x = _operands.reals(arrays, x, "rfftn_modes", "x")
    counts = _arguments.integers(modes, "modes") or ()
    lengths = _last_extents(x, counts, "modes")
    _check_modes(counts, lengths, norm)
    precision = "float32" if arrays.dtype_name(x.dtype) in SIXTEEN_BITS else None
    request = Request("rfft", norm=norm, precision=precision, kept=counts[-1:])
    x = _dispatch.transform(request[:-1], 1.0, x, None)
    for axis in range(-2, -len(counts) - 1, -1):
        scale = norm_factor(request, (lengths[axis],))
        x = _along(pipelines.fft_low_modes, x, axis, counts[axis], scale)
    return x


@replayed
def irfftn_modes(z: Any, s: int | Sequence[int], norm: _Norm = None) -> Any:
    """The real signal of the shape `s` whose spectrum is zero but for the bins of `rfftn_modes`."""
    z = _operands.numbers(library_of(z), z, "irfftn_modes", "z")
    lengths = _arguments.integers(s, "s") or ()
    _check_modes(_last_extents(z, lengths, "s"), lengths, norm)
    request = Request("rfft", inverse=True, sizes=lengths[-1:], norm=norm)
    for axis in range(-len(lengths), -1):
        n = lengths[axis]
        z = _along(pipelines.ifft_low_modes, z, axis, n, n * norm_factor(request, (n,)))
    return _dispatch.transform(request[:-1], 1.0, z, None)


def _last_extents(x: Any, given: Shape, name: str) -> Shape:
    if not 0 < len(given) <= x.ndim:
        raise ValueError(f"`{name}` needs 1 to {x.ndim} numbers for the shape {tuple(x.shape)}")
    return tuple(x.shape[-len(given) :])


def _check_modes(counts: Shape, lengths: Shape, norm: _Norm) -> None:
    Request("rfft", norm=norm).check()
    bins = (*lengths[:-1], lengths[-1] // 2 + 1)
    if min(lengths) < 1 or not all(0 < m <= most for m, most in zip(counts, bins, strict=True)):
        raise ValueError(f"a signal of {lengths} has from 1 to {bins} modes, not {counts}")


def _along(pipeline: Callable[..., Any], x: Any, axis: int, count: int, scale: float) -> Any:
    before, after = tuple(x.shape[:axis]), tuple(x.shape[axis + 1 :])
    reshape = library_of(x).namespace.reshape
    result = pipeline(reshape(x, (*before, x.shape[axis], math.prod(after))), count, scale)
    return reshape(result, (*before, count, *after))
