"""A spec-driven generator of accelerator libraries, and the harness that checks them."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

from opwright import paths

__version__ = "0.1.0"


class _HomeFinder:
    """Takes `opwright.generated` from the home.

    Extending `__path__` would not do: an editable install finds each module by its full name.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
        if name == "opwright.generated":
            return PathFinder.find_spec(name, [str(paths.HOME)])
        return PathFinder.find_spec(name, path) if name.startswith("opwright.generated.") else None


if paths.HOME:
    if not paths.GENERATED.is_dir():
        raise ImportError(f"OPWRIGHT_HOME is {paths.HOME}, which `opwright build` did not make")
    sys.meta_path.insert(0, _HomeFinder)
