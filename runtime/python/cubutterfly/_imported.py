"""The array libraries that the program has imported, in a form that `torch.compile` can trace.

Traced code must not name `sys.modules`. The compiler would walk through all of it, and PyTorch 2.11
fails if any module is imported meanwhile. Of an object, it reads just the attribute asked for.
"""

import sys
from typing import Any


class _Imported:
    """Each attribute is that module, or None until it is imported."""

    torch: Any = None
    cupy: Any = None
    jax: Any = None


imported = _Imported()
imported.__dict__ = sys.modules  # always current, and a look-up calls no Python function
