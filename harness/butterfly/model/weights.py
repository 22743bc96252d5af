"""Reads and rewrites the planner's `weights.h`."""

import re
from collections.abc import Mapping
from pathlib import Path

from opwright import paths

FILE = paths.SOURCE / "runtime" / "cubutterfly" / "planner" / "weights.h"

_WEIGHT = re.compile(r"^constexpr double (\w+) = ([\d.e+-]+);( *)", re.MULTILINE)


def read(path: Path = FILE) -> dict[str, float]:
    return {name: float(value) for name, value, _ in _WEIGHT.findall(path.read_text("utf-8"))}


def write(values: Mapping[str, float], path: Path = FILE) -> None:
    """To three figures. Comments stay in their columns, if there is room."""

    def rewrite(old: re.Match[str]) -> str:
        name, _, gap = old.groups()
        line = f"constexpr double {name} = {float(f'{values[name]:.3g}'):g};"
        return f"{line}  ".ljust(len(old[0])) if gap else line

    path.write_text(_WEIGHT.sub(rewrite, path.read_text("utf-8")), "utf-8")
