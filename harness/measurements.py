"""What `opwright bench` asks of a library's benchmark, and what it gets back."""

import json
import statistics
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from opwright.harness.results import FORMAT_VERSION, Outcome, write_report
from opwright.harness.suites import SelectionError, plain_name

_SAVE_INTERVAL_S = 5
_MARGINS = (1.03, 1.05, 1.1, 2)


class Mode(StrEnum):
    """The groups of GPU workloads."""

    TARGETS = "targets"
    LAYOUTS = "layouts"
    FIELDS = "fields"
    SMALL = "small"
    PLANS = "plans"
    SWEEP = "sweep"
    PIPELINES = "pipelines"


@dataclass(frozen=True)
class BenchOptions:
    """An empty filter selects everything."""

    ops: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    shapes: tuple[str, ...] = ()
    seed: int = 0
    threads: int = 1
    """For CPU kernels and their peers alike; on a GPU, for making plans and references."""
    # The rest concerns the GPU alone.
    modes: tuple[Mode, ...] = (Mode.TARGETS,)
    inverse: bool = False
    in_place: bool = False
    settings: str = ""
    """More words for each case, such as `spectra=1`."""
    variants: int = 0
    data_bytes: int = 512 * 2**20
    sweep_rows: int = 300
    peers: bool = True
    against: str = ""
    """The path of another build of the library, to time beside this one."""
    seconds: float = 0
    """If set, no more rows are begun than are likely to end within this time."""
    specs: str = ""
    """The path of a file of pipelines to time, in place of the modes."""

    def wants_op(self, name: str) -> bool:
        return not self.ops or plain_name(name) in map(plain_name, self.ops)


@dataclass(frozen=True)
class Measurement:
    """One row of a benchmark's table."""

    table: str
    """The title, with the hardware and the unit. Rows of one table come one after another."""
    op: str
    dtype: str = ""
    shape: str = ""
    outcome: Outcome = Outcome.EXECUTED
    """FAILED is a wrong result or an error. A missed target is no failure."""
    figures: Mapping[str, float | None] = field(default_factory=dict)
    """By column heading, the target among them."""
    target_met: bool | None = None
    note: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)
    """For the JSON alone."""
    ratios: Mapping[str, float] = field(default_factory=dict)
    """Our time over another's, by that other's name. A summary follows the tables."""


def split_lists(values: Sequence[str] | None) -> tuple[str, ...]:
    """The words of a repeatable option, each of whose values may hold several."""
    return tuple(word.strip() for value in values or () for word in value.split(","))


def collect(
    console: Console, measured: Iterable[Measurement], options: BenchOptions, report: Path | None
) -> list[Measurement]:
    """Shows progress, then prints and saves what was measured, even if the run was cut short."""
    rows: list[Measurement] = []

    def save() -> None:
        if report:
            write_report(report, options=options, measurements=rows)

    if report:
        report.touch()  # a path that cannot be written fails before the work
    saved = time.monotonic()
    try:
        with console.status("making plans") as status:
            for row in measured:
                rows.append(row)
                status.update(f"measured {len(rows)}: {row.op} {row.dtype} {row.shape}")
                if time.monotonic() - saved > _SAVE_INTERVAL_S:
                    save()
                    saved = time.monotonic()
    finally:
        if rows:
            save()
        for table in _tables(rows):
            console.print(table)
        for line in summarise(rows):
            console.print(line, markup=False, highlight=False, soft_wrap=True)
    if not rows:
        raise SelectionError("no benchmark matches these filters")
    return rows


def read_measurements(reports: Sequence[Path]) -> list[Measurement]:
    """The rows of saved reports. A later figure for a workload replaces an earlier one."""
    tables: dict[str, dict[tuple[Any, ...], Measurement]] = {}
    for report in reports:
        try:
            content = json.loads(report.read_bytes())
            if content["version"] != FORMAT_VERSION:
                raise SelectionError(f"{report} has the unknown version {content['version']}")
            # A report can time one workload in several ways, and always does so in one order.
            seen = Counter[tuple[Any, ...]]()
            for saved in content["measurements"]:
                row = Measurement(**saved | {"outcome": Outcome(saved["outcome"])})
                key = (row.table, row.op, row.dtype, row.shape, row.details.get("case"))
                seen[key] += 1
                tables.setdefault(row.table, {})[*key, seen[key]] = row
        except (ValueError, KeyError, TypeError) as error:
            raise SelectionError(f"{report} is no report of `opwright bench`: {error!r}") from None
    return [row for rows in tables.values() for row in rows.values()]


def summarise(measurements: Sequence[Measurement]) -> Iterator[str]:
    """How each table's ratios are spread."""
    for title, group in groupby(measurements, key=lambda row: row.table):
        rows = list(group)
        if others := dict.fromkeys(name for row in rows for name in row.ratios):
            failed = sum(row.outcome is Outcome.FAILED for row in rows)
            yield f"{title}: {len(rows)} rows, of which {failed} failed"
        for name in others:
            rated = [row for row in rows if name in row.ratios]
            ratios = [row.ratios[name] for row in rated]
            worst = rated[ratios.index(max(ratios))]
            slower = (f"{m - 1:.0%} on {sum(ratio > m for ratio in ratios)}" for m in _MARGINS)
            yield (
                f"  {1 / statistics.geometric_mean(ratios):.2f} times as fast as {name} on the "
                f"geometric mean of {len(ratios)}; slower by over {', '.join(slower)}; at worst "
                f"{max(ratios):.2f} times as long, on {worst.op} {worst.dtype} {worst.shape}"
            )


def _tables(measurements: Sequence[Measurement]) -> Iterator[Table]:
    for title, group in groupby(measurements, key=lambda row: row.table):
        rows = list(group)
        filled = (h for row in rows for h, figure in row.figures.items() if figure is not None)
        headings = list(dict.fromkeys(filled))
        judged = [row.target_met for row in rows if row.target_met is not None]
        caption = f"{sum(judged)} of {len(judged)} targets met" if judged else None
        table = Table("op", "type", "shape", title=title, caption=caption, box=None, pad_edge=False)
        for heading in headings:
            table.add_column(heading, justify="right")
        table.add_column("")
        for row in rows:
            figures = (row.figures.get(heading) for heading in headings)
            table.add_row(row.op, row.dtype, row.shape, *map(_format, figures), _remark(row))
        yield table


def _format(figure: float | None) -> str:
    return "" if figure is None else str(figure) if isinstance(figure, int) else f"{figure:.2f}"


def _remark(row: Measurement) -> str:
    if row.outcome is not Outcome.EXECUTED:
        return f"{row.outcome.upper()} {row.note}"
    return f"{'MISS ' if row.target_met is False else ''}{row.note}"
