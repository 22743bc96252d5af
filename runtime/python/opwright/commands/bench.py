from pathlib import Path
from typing import Annotated

import typer

from opwright.harness import libraries
from opwright.harness.console import open_console
from opwright.harness.measurements import BenchOptions, Measurement, tables
from opwright.harness.results import Outcome, write_report
from opwright.harness.runner import usable_cores
from opwright.harness.suites import SelectionError

Names = list[str] | None


def bench(
    library: Annotated[Names, typer.Option(help="Time only this library.")] = None,
    op: Annotated[Names, typer.Option(help="Ops, with commas between.")] = None,
    dtype: Annotated[Names, typer.Option(help="Types, such as complex64,float16.")] = None,
    shape: Annotated[Names, typer.Option(help="Shapes, such as 1000,2^16,64x64.")] = None,
    json: Annotated[Path | None, typer.Option(help="Write every figure to this file.")] = None,
    threads: Annotated[int, typer.Option(min=1, help="Host threads.")] = usable_cores(),
    seed: Annotated[int, typer.Option(min=0, help="Seeds the data and the sweep.")] = 0,
) -> None:
    """Time the hardware present beside its peers, after checking each result."""
    options = BenchOptions(_split(op), _split(dtype), _split(shape), seed, threads)
    console = open_console()
    rows: list[Measurement] = []
    try:
        with console.status("measuring") as status:
            for chosen in libraries.choose(library or ()).values():
                for row in chosen.benchmark(options):
                    rows.append(row)
                    status.update(f"measured {len(rows)}: {row.op} {row.dtype} {row.shape}")
                    if json:
                        write_report(json, options=options, measurements=rows)
    finally:
        for table in tables(rows):
            console.print(table)
    if not rows:
        raise SelectionError("no benchmark matches these filters")
    if any(row.outcome is Outcome.FAILED for row in rows):
        raise typer.Exit(1)


def _split(values: Names) -> tuple[str, ...]:
    return tuple(word.strip() for value in values or () for word in value.split(","))
