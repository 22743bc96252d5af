"""Rewrites the figures of docs/performance.md, and its plots, from reports of `opwright bench`.

Each block of the page lies between `<!-- NAME -->` and `<!-- end -->`. A block whose table is in
none of the reports is left as it is.
"""

import math
import re
import statistics
import sys
import textwrap
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import typer

from opwright import paths
from opwright.harness.butterfly.bench import plot, workloads
from opwright.harness.butterfly.bench.contenders import CUFFT, TORCH
from opwright.harness.butterfly.case_text import parse_shape
from opwright.harness.butterfly.manifest import load_manifest
from opwright.harness.measurements import Measurement, read_measurements
from opwright.harness.results import Outcome
from opwright.harness.suites import SelectionError

PAGE = paths.SOURCE / "docs" / "performance.md"

Rows = Sequence[Measurement]

_BLOCK = re.compile(r"^<!-- ([\w ]+) -->\n.*?^<!-- end -->$", re.MULTILINE | re.DOTALL)
_RECORDED = "best other peer"
_LIVE = (TORCH, CUFFT, "eager PyTorch")
_COPY_SPEED = 1.03
_WIDTH = 110

_targets = cache(workloads.read_targets)


def _table(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """Without the columns that are empty."""
    filled = [column for column in zip(headings, *lines, strict=True) if any(column[1:])]
    head, *body = zip(*filled, strict=True)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *body))


def _figure(row: Measurement, heading: str, digits: int = 2) -> str:
    value = row.figures.get(heading)
    return "" if value is None else f"{value:.{digits}f}"


def _span(rows: Rows, heading: str, digits: int = 2) -> str:
    ends = sorted({_figure(row, heading, digits) for row in rows} - {""}, key=float)
    return " to ".join(dict.fromkeys(ends[:1] + ends[-1:]))


def _ours(rows: Rows) -> str:
    text = _span(rows, "passes")
    misses = [row for row in rows if row.target_met is False]
    return f"**{text}** ({_span(misses, 'target')})" if misses else text


def _grouped(rows: Rows, key: Callable[[Measurement], Hashable]) -> dict[Hashable, Rows]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def _bits(row: Measurement) -> int | None:
    """Of a length that is a power of two."""
    is_power = row.shape.isdigit() and int(row.shape).bit_count() == 1
    return int(row.shape).bit_length() - 1 if is_power else None


def _by_shape(rows: Rows, column: Callable[[Measurement], str], least_bits: int = 0) -> str:
    """A line for each shape, with the peers beside each column. Shorter rows share a line."""

    def name(row: Measurement) -> str:
        if (bits := _bits(row)) is None:
            return row.shape
        return f"up to 2^{least_bits}" if bits <= least_bits else f"2^{bits}"

    def size(row: Measurement) -> tuple[int, int]:
        shape = parse_shape(row.shape)
        return len(shape), math.prod(shape)

    columns = _grouped(rows, column)
    headings = ["Shape"]
    for title, members in columns.items():
        recorded = {row.details["peer"] for row in members if row.figures.get(_RECORDED)}
        headings += [str(title), CUFFT, ", ".join(sorted(recorded))]
    lines = []
    for shape, members in _grouped(sorted(rows, key=size), name).items():
        cells = [str(shape)]
        for title in columns:
            own = [row for row in members if column(row) == title]
            cells += [_ours(own), _span(own, CUFFT), _span(own, _RECORDED)]
        lines.append(cells)
    return _table(headings, lines)


def _by_type(rows: Rows, least_bits: int = 0) -> str:
    return _by_shape(rows, lambda row: row.dtype, least_bits)


def _by_direction(rows: Rows) -> str:
    return _by_shape(rows, lambda row: "Inverse" if "inverse" in row.table else "Forward")


def _by_op(rows: Rows) -> str:
    """For ops that mostly run at the speed of a copy."""
    lines = []
    for name, members in _grouped(rows, lambda row: f"{row.op}, {row.dtype}").items():
        quick = [r for r in members if (r.figures["passes"] or 0) <= _COPY_SPEED and r.target_met]
        others = (f"{_ours([row])} at 2^{_bits(row)}" for row in members if row not in quick)
        reach = f" at {len(quick)} lengths up to 2^{_bits(quick[-1])}" if quick else ""
        peers = sorted({row.details["peer"] for row in members} - {""})
        recorded = f"{', '.join(peers)}: {_span(members, _RECORDED)}" if peers else ""
        lines.append([str(name), _ours(quick) + reach, ", ".join(others), recorded])
    return _table(["Transform", "At copy speed", "Other lengths", "Peer"], lines)


def _sentences(*parts: str) -> str:
    return textwrap.fill(" ".join(filter(None, parts)), _WIDTH, break_on_hyphens=False)


def _count(rows: Rows) -> str:
    judged = [row.target_met for row in rows if row.target_met is not None]
    return f"{sum(judged)} of the {len(judged)} meet their targets."


def _jobs(rows: Rows) -> str:
    """Each on its own line, beside whichever peers were timed or recorded."""
    lines = []
    for row in rows:
        recorded = _figure(row, _RECORDED)
        ours = _figure(row, "passes")
        lines.append(
            [
                f"{row.op} {row.dtype} {row.shape}",
                f"**{ours}**" if row.target_met is False else ours,
                *(_figure(row, heading) for heading in ("target", *_LIVE)),
                recorded and f"{recorded}, {row.details['peer']}",
            ]
        )
    return _table(["Job", "Ours", "Target", *_LIVE, "Recorded peer"], lines)


def _counted_jobs(rows: Rows) -> str:
    return f"{_count(rows)}\n\n{_jobs(rows)}"


def _both_ways(rows: Rows, heading: str) -> str:
    """A job and its inverse share a line."""

    def name(row: Measurement) -> str:
        return f"{row.dtype} {row.shape.replace(' inverse', '')}"

    def cell(row: Measurement) -> str:
        return f"**{_figure(row, heading)}**" if row.target_met is False else _figure(row, heading)

    lines = []
    for job, (row, *inverse) in _grouped(rows, name).items():
        recorded = _figure(row, _RECORDED)
        figures = (cell(row), "".join(map(cell, inverse)), _figure(row, "target"))
        lines.append([str(job), *figures, recorded and f"{recorded}, {row.details['peer']}"])
    table = _table(["Job", "Forward", "Inverse", "Target", "Recorded peer"], lines)
    return f"{_count(rows)}\n\n{table}"


def _sweep(rows: Rows) -> str:
    ratios = [row.ratios["the faster peer"] for row in rows if "the faster peer" in row.ratios]
    if not ratios:
        return ""
    misses = [row for row in rows if row.target_met is False]
    text = _sentences(
        f"On {len(ratios)} arrays, the default plan is {1 / statistics.geometric_mean(ratios):.2f}",
        "times as fast as the faster peer on the geometric mean.",
        f"It is over 5% slower on {len(misses)}:" if misses else "It is never over 5% slower.",
    )
    return f"{text}\n\n{_jobs(misses)}" if misses else text


def _model(rows: Rows) -> str:
    ratios = [row.ratios["the best variant"] for row in rows if "the best variant" in row.ratios]
    if not ratios:
        return ""
    return _sentences(
        f"On {sum(ratio <= 1.1 for ratio in ratios)} of {len(ratios)} arrays, the default plan is",
        f"within 10% of the fastest variant that was timed. At worst it takes {max(ratios):.2f}",
        "times as long.",
    )


def _small(rows: Rows) -> str:
    def longer(row: Measurement, whose: str) -> str:
        return f"{max(row.figures.get(whose + side) or 0 for side in ('device', 'host')):.1f}"

    lines = []
    for shape, members in _grouped(rows, lambda row: row.shape).items():
        calls = [row for row in members if "device" in row.figures]
        plans = [row for row in members if "cold" in row.figures]
        if len(calls) == 2:
            times = (longer(row, whose) for row in calls for whose in ("", f"{CUFFT} "))
            lines.append([str(shape), *times, _span(plans, "cold", 0), _span(plans, "warm", 1)])
    headings = ["Shape", "Batch 1", CUFFT, "1 MiB", CUFFT, "First plan, ms", "Cached plan, ms"]
    return _table(headings, lines) if lines else ""


def _host(rows: Rows) -> str:
    """A row's note names the array library, and then any way of calling."""

    def cells(members: Rows) -> tuple[str, str]:
        ours = _span(members, "us", 1)
        missed = any(row.target_met is False for row in members)
        return f"**{ours}**" if missed else ours, _span(members, "its own fft", 1)

    libraries = _grouped(rows, lambda row: row.note.partition(",")[0])
    calls = _grouped(rows, lambda row: f"`{row.op}`{''.join(row.note.partition(',')[1:])}")
    lines = []
    for call, members in calls.items():
        each = ([row for row in members if row in own] for own in libraries.values())
        lines.append([str(call), *(cell for own in each for cell in cells(own))])
    headings = (text for name in libraries for text in (f"On {name}", f"{name}'s own `fft`"))
    return _table(["Call", *headings], lines)


def _convolutions(rows: Rows) -> str:
    groups = _grouped(rows, lambda row: row.op).items()
    lines = ([f"`{op}`", _span(members, "speed-up", 1)] for op, members in groups)
    return _table(["Function", "Times as fast"], lines)


def _is_listed(row: Measurement) -> bool:
    """Other shapes have a target too, which comes from cuFFT's time."""
    return (row.op, row.dtype, parse_shape(row.shape)) in _targets()


def blocks(rows: Rows) -> dict[str, str]:
    """The text of each block that these rows have figures for."""

    def titled(pattern: str) -> Rows:
        return [row for row in rows if re.search(pattern, row.table)]

    packed = titled(r": targets, in passes over 512 MiB$")
    listed = [row for row in packed if _is_listed(row)]
    fourier = [row for row in listed if row.figures.get(CUFFT)]
    modular = [row for row in listed if "moduli" in row.details["case"]]
    real_ops = {op.name for op in load_manifest(paths.GENERATED).ops if op.real_signal}
    real = [row for row in titled(r"512 MiB(, inverse)?$") if row.op in real_ops]
    sources: Mapping[str, tuple[Callable[[Rows], str], Rows]] = {
        "packed": (_count, listed),
        "powers": (partial(_by_type, least_bits=12), [row for row in fourier if _bits(row)]),
        "other lengths": (_by_type, [row for row in fourier if not _bits(row)]),
        "ntt": (_by_type, modular),
        "other ops": (_by_op, [row for row in listed if row not in (*fourier, *modular)]),
        "real": (_by_direction, real),
        "smooth": (_by_type, [row for row in packed if row not in (*listed, *real)]),
        "layouts": (_counted_jobs, titled(": layouts, in passes$")),
        "fields": (partial(_both_ways, heading="passes"), titled(": fields, in passes$")),
        "field ratios": (partial(_both_ways, heading="ratio"), titled(": fields, as ratios$")),
        "pipelines": (_counted_jobs, titled("^Whole jobs")),
        "sweep": (_sweep, titled(": sweep, in passes$")),
        "model": (_model, titled(": sweep, in passes$")),
        "small": (_small, titled(": (small work|making a plan), ")),
        "host": (_host, titled("^Host time")),
        "convolutions": (_convolutions, titled("^Convolution with")),
    }
    texts = {name: render(members) for name, (render, members) in sources.items() if members}
    return {name: text for name, text in texts.items() if text}


def refresh(reports: list[Path], page: Path = PAGE) -> None:
    """Put the reports' figures on the page. A later report's row replaces an earlier one's."""
    rows = [row for row in read_measurements(reports) if row.outcome is not Outcome.SKIPPED]
    if bad := next((row for row in rows if row.outcome is not Outcome.EXECUTED), None):
        raise SelectionError(f"{bad.op} {bad.dtype} {bad.shape} is no figure: it was {bad.outcome}")
    texts, kept = blocks(rows), []

    def replace(block: re.Match[str]) -> str:
        if block[1] not in texts:
            kept.append(block[1])
            return block[0]
        return f"<!-- {block[1]} -->\n{texts[block[1]]}\n<!-- end -->"

    page.write_text(_BLOCK.sub(replace, page.read_text("utf-8")), "utf-8")
    if "packed" in texts:
        packed = (row for row in rows if row.table.endswith("512 MiB"))
        plot.draw(list(filter(_is_listed, packed)), page.with_suffix(".png"))
    if "pipelines" in texts:
        jobs = [row for row in rows if _LIVE[-1] in row.figures]
        plot.draw_jobs(jobs, _LIVE[-1], page.with_name("jobs.png"))
    typer.echo(f"no report has figures for: {', '.join(kept)}" if kept else "every block is new")


if __name__ == "__main__":
    try:
        typer.run(refresh)
    except (SelectionError, OSError) as error:
        sys.exit(str(error))
