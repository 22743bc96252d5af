"""Butterfly transforms on NVIDIA GPUs, for NumPy, PyTorch, CuPy and JAX arrays.

The functions are generated from the op specs. The package is also a `scipy.fft` back end.
"""

import importlib
from typing import TYPE_CHECKING, Any

from cubutterfly._cache import plan_cache
from cubutterfly._errors import Error
from cubutterfly._plan import Plan
from cubutterfly._scipy import __ua_function__ as __ua_function__
from opwright.generated.python import cubutterfly_functions as _functions
from opwright.generated.python.cubutterfly_functions import *  # noqa: F403

__all__ = ["Error", "Plan", "hadamard_transform", "plan_cache"]
__all__ += _functions.__all__
__ua_domain__ = "numpy.scipy.fft"


def hadamard_transform(x: Any, scale: float = 1.0) -> Any:
    """As in the fast-hadamard-transform package: the FWHT of the last axis, times `scale`.

    The axis is padded with zeros to a power of two, and the result is cropped to its length.
    """
    width, padded = x.shape[-1], 1
    while padded < width:
        padded *= 2
    if padded == width:
        return _functions.fwht(x, scale=scale)
    return _functions.fwht(x, padded, scale=scale)[..., :width]


if not TYPE_CHECKING:  # which would otherwise accept any name

    def __getattr__(name: str) -> Any:
        """The modules that need PyTorch are imported on first use."""
        if name in ("distributed", "torch_ops"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


# Help pages, tracebacks and pickles name the package, not the module behind it.
for _name in set(__all__) - {"plan_cache"}:
    globals()[_name].__module__ = __name__
