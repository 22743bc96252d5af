"""Butterfly transforms on NVIDIA GPUs, for NumPy, PyTorch, CuPy and JAX arrays.

The transforms are generated from the op specs. Without a GPU, those of host arrays run on the CPU.
The package is also a `scipy.fft` back end.
"""

import importlib
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from cubutterfly import (
    _helpers,
    _hermitian,
    _linear_convolution,
    _modes,
    _modular,
    _short_time,
    _trigonometric,
    pipelines,
)
from cubutterfly import fast_hadamard_transform as fast_hadamard_transform
from cubutterfly._availability import is_available
from cubutterfly._cache import plan_cache
from cubutterfly._errors import Error
from cubutterfly._extension import lde
from cubutterfly._hadamard import hadamard_transform
from cubutterfly._helpers import *  # noqa: F403
from cubutterfly._hermitian import *  # noqa: F403
from cubutterfly._limbs import from_limbs, to_limbs
from cubutterfly._linear_convolution import *  # noqa: F403
from cubutterfly._load_spec import load_spec
from cubutterfly._modes import *  # noqa: F403
from cubutterfly._modular import *  # noqa: F403
from cubutterfly._plan import Plan
from cubutterfly._quantize import hadamard_quantize
from cubutterfly._scipy import __ua_function__ as __ua_function__
from cubutterfly._short_time import *  # noqa: F403
from cubutterfly._trigonometric import *  # noqa: F403
from opwright import __version__ as __version__
from opwright.generated.python import cubutterfly_functions as _functions
from opwright.generated.python import cubutterfly_pipelines as _pipeline_functions
from opwright.generated.python.cubutterfly_functions import *  # noqa: F403
from opwright.generated.python.cubutterfly_pipelines import *  # noqa: F403

__all__ = ["hadamard_quantize", "load_spec", "pipelines"]
__all__ += ["Error", "Plan", "accelerate", "hadamard_transform", "is_available", "plan_cache"]
__all__ += _functions.__all__
__all__ += _pipeline_functions.__all__
__all__ += _helpers.__all__
__all__ += _short_time.__all__
__all__ += _trigonometric.__all__
__all__ += _linear_convolution.__all__
__all__ += _modes.__all__
__all__ += _hermitian.__all__
__all__ += _modular.__all__
__all__ += ["from_limbs", "lde", "to_limbs"]
__ua_domain__ = "numpy.scipy.fft"


def accelerate() -> AbstractContextManager[Any]:
    """Within `with accelerate():`, this thread's `torch.fft`, `stft` and `istft` run here.

    PyTorch keeps the calls that the package does not serve, and tensors that are not on a GPU.
    """
    from cubutterfly._torch.accelerate import Accelerated

    return Accelerated(globals())


if not TYPE_CHECKING:  # which would otherwise accept any name

    def __getattr__(name: str) -> Any:
        """The modules that need PyTorch are imported on first use."""
        if name in ("distributed", "torch_ops"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


# Help pages, tracebacks and pickles name the package, not the module behind it.
for _name in set(__all__) - {"pipelines", "plan_cache"}:
    globals()[_name].__module__ = __name__
