"""Runs a job on the CPU."""

from typing import Any

import numpy as np

from cubutterfly._cpu.algebra import Algebra
from cubutterfly._cpu.fourier import Fourier
from cubutterfly._cpu.residues import Residues
from cubutterfly._cpu.stages import Floats, Wrapping
from cubutterfly._job import Job
from cubutterfly._launch import Bound
from cubutterfly._memory import Memory
from cubutterfly._request import Request, Shape, last_axes

# By the ring, and by whether the op has roots of unity.
_ALGEBRAS: dict[tuple[str, bool], type[Algebra]] = {
    ("complex", True): Fourier,
    ("complex", False): Floats,
    ("real", False): Floats,
    ("wrapping", False): Wrapping,
    ("modular", True): Residues,
}


def algebra_of(request: Request, job: Job, convolves: bool) -> Algebra:
    shapes, algebra = job.shapes, _ALGEBRAS[request.info.ring, request.info.has_roots]
    return algebra(shapes.resolved(request), shapes, job.types, convolves)


def bind(arrays: Memory, request: Request, job: Job, shape: Shape, convolves: bool) -> Bound:
    algebra, kept = algebra_of(request, job, convolves), tuple(map(slice, shape))
    whole = None if convolves else algebra.whole()

    def run(x: Any, spectra: Any, scale: float, out: Any = None) -> Any:
        if whole and scale == 1 and out is None:
            return arrays.from_numpy(whole(arrays.to_numpy(x)), x, job.dtype)
        with np.errstate(all="ignore"):  # a GPU does not warn of an overflow either
            y = algebra.load(arrays.to_numpy(x))
            if spectra is None:
                y = algebra.transform(y, request.inverse, request.norm)
            else:
                bins = arrays.to_numpy(spectra)
                bins = bins.reshape((1,) * (y.ndim - bins.ndim) + bins.shape)
                last = [axis - request.limb_axes for axis in last_axes(job.shapes.axes)]
                y = algebra.transform(y, False, None)
                y = algebra.multiply(y, np.moveaxis(bins, last, job.shapes.axes))
                y = algebra.transform(y, True, None)
            if scale != 1:
                y *= scale
            y = np.ascontiguousarray(algebra.store(y if y.shape == shape else y[kept]))
            if job.types.output.startswith("uint") and not arrays.has(job.types.output):
                y = y.view(arrays.dtype_name(job.dtype))
            result = arrays.from_numpy(y, x, job.dtype)
        if out is None:
            return result
        arrays.assign(out, result)
        return out

    return Bound(run)
