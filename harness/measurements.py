"""What `opwright bench` asks of a library's benchmark, and what it gets back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby
from typing import Any

from rich.table import Table

from opwright.harness.results import Outcome
from opwright.harness.suites import plain_name


class Mode(StrEnum):
    """The groups of GPU workloads."""

    TARGETS = "targets"
    SMALL = "small"
    SWEEP = "sweep"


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
    variants: int = 0
    data_bytes: int = 512 * 2**20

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


def tables(measurements: Sequence[Measurement]) -> Iterator[Table]:
    for title, group in groupby(measurements, key=lambda row: row.table):
        rows = list(group)
        headings = list(dict.fromkeys(heading for row in rows for heading in row.figures))
        judged = [row.target_met for row in rows if row.target_met is not None]
        caption = f"{sum(judged)} of {len(judged)} targets met" if judged else None
        table = Table("op", "type", "shape", title=title, caption=caption, box=None, pad_edge=False)
        for heading in headings:
            table.add_column(heading, justify="right")
        table.add_column("")
        for row in rows:
            figures = (row.figures.get(heading) for heading in headings)
            cells = ("" if figure is None else f"{figure:.2f}" for figure in figures)
            table.add_row(row.op, row.dtype, row.shape, *cells, _remark(row))
        yield table


def _remark(row: Measurement) -> str:
    if row.outcome is not Outcome.EXECUTED:
        return f"{row.outcome.upper()} {row.note}"
    return f"{'MISS ' if row.target_met is False else ''}{row.note}"
