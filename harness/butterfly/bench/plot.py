"""Plots of passes, with the peers and the copy line: against length, and for whole jobs."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from opwright.generator import files
from opwright.harness.butterfly.case_text import parse_shape
from opwright.harness.measurements import Measurement
from opwright.harness.suites import SelectionError

_COLUMNS = 4
_SOFTWARE = "opwright bench"
# For each figure: its label, colour and marker.
_SERIES = {
    "cuFFT": ("cuFFT, same run", "#e69f00", "s"),
    "best other peer": ("best other peer, recorded", "#999999", "^"),
    "passes": ("libcubutterfly", "#0060b0", "o"),
}


def draw(rows: Sequence[Measurement], path: Path) -> None:
    """One panel for each op and type; lengths that are no power of two, and planes, get another."""
    panels: dict[tuple[str, bool], list[Measurement]] = defaultdict(list)
    for row in rows:
        regular = row.shape.isdigit() and int(row.shape).bit_count() == 1
        panels[f"{row.op}, {row.dtype}", regular].append(row)
    columns = min(_COLUMNS, len(panels))
    lines = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(max(8, 3.6 * columns), 2.7 * lines + 0.9), layout="constrained")
    for index, ((title, regular), members) in enumerate(panels.items()):
        axes = figure.add_subplot(lines, columns, index + 1)
        axes.set_title(title if regular else f"{title}: other shapes", fontsize=10)
        _draw_panel(axes, sorted(members, key=_points), joined=regular)
        axes.set(xlabel="points", ylabel="passes" if index % columns == 0 else "")
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(f"{rows[0].table} (lower is better)")
    # Given no format, Matplotlib would add an ending, and so write another file.
    kind = path.suffix[1:].lower() or "png"
    if kind not in (kinds := figure.canvas.get_supported_filetypes()):
        raise SelectionError(f"cannot plot to {path}; use one of the endings: {', '.join(kinds)}")
    metadata = {"Software": _SOFTWARE} if kind == "png" else None
    figure.savefig(path, dpi=110, format=kind, metadata=metadata)


def draw_jobs(rows: Sequence[Measurement], peer: str, path: Path) -> None:
    """A pair of bars for the first row of each op."""
    firsts = list({row.op: row for row in reversed(rows)}.values())
    firsts.sort(key=rows.index)
    figure = Figure(figsize=(8, 0.42 * len(firsts) + 1.2), layout="constrained")
    axes = figure.add_subplot()
    ours, theirs = _SERIES["passes"], (peer, _SERIES["cuFFT"][1])
    for shift, heading, (label, colour, *_) in ((-0.2, "passes", ours), (0.2, peer, theirs)):
        places = [index + shift for index in range(len(firsts))]
        widths = [row.figures[heading] or 0 for row in firsts]
        bars = axes.barh(places, widths, 0.4, color=colour, label=label)
        axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
    axes.axvline(1, color="black", linestyle=":", linewidth=1, label="a plain copy")
    axes.set_yticks(range(len(firsts)), [f"{row.op} {row.shape}" for row in firsts])
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(f"{rows[0].table} (lower is better)", fontsize=10)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": _SOFTWARE})


def place_beside(report: Path) -> Path:
    """Where a plot goes that was given no name. It replaces only an earlier plot."""
    names = files.numbered_names(report.with_suffix(".png"))
    return next(name for name in names if not os.path.lexists(name) or _is_plot(name))


def _is_plot(path: Path) -> bool:
    return path.is_file() and f"Software\0{_SOFTWARE}".encode() in path.read_bytes()


def _draw_panel(axes: Axes, rows: Sequence[Measurement], joined: bool) -> None:
    axes.axhline(1, color="black", linestyle=":", linewidth=1, label="a plain copy")
    highest = 2.0
    for heading, (label, colour, marker) in _SERIES.items():
        if points := [(_points(row), y) for row in rows if (y := row.figures.get(heading))]:
            style = f"{marker}{'-' if joined else ''}"
            axes.plot(*zip(*points, strict=True), style, color=colour, markersize=4, label=label)
            highest = max(highest, *(y for _, y in points))
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    axes.set_yticks([1, 1.5, 2, 3, 5, 10, 20])
    axes.set_ylim(0.9, 1.1 * highest)
    axes.yaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)


def _points(row: Measurement) -> int:
    return math.prod(parse_shape(row.shape))
