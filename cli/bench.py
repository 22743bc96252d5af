"""`opwright bench`: turns its options into a benchmark's, and plots the result."""

import importlib.util
from pathlib import Path
from typing import Annotated

import typer

from opwright.harness import libraries
from opwright.harness.console import open_console
from opwright.harness.measurements import (
    BenchOptions,
    Measurement,
    Mode,
    collect,
    read_measurements,
    split_lists,
)
from opwright.harness.results import Outcome
from opwright.harness.runner import usable_cores
from opwright.harness.suites import SelectionError

_REPORT = Path("bench.json")

Names = list[str] | None
Ops = Annotated[Names, typer.Option("--op", "--operator", help="Ops, with commas between.")]
Dtypes = Annotated[Names, typer.Option(help="Types, such as complex64,float16.")]
Shapes = Annotated[Names, typer.Option(help="Shapes, listed or not, such as 1000,2^16,64x64.")]
Variants = Annotated[int, typer.Option(min=0, help="Time this many of each row's legal variants.")]
Inverse = Annotated[bool, typer.Option("--inverse", help="Time the inverse.")]
InPlace = Annotated[bool, typer.Option("--in-place", help="Time in-place plans.")]
Replay = Annotated[list[Path] | None, typer.Option(help="Read saved figures; time nothing.")]


def bench(
    library: Annotated[Names, typer.Option(help="Time only this library.")] = None,
    op: Ops = None,
    dtype: Dtypes = None,
    shape: Shapes = None,
    mode: Annotated[list[Mode] | None, typer.Option(help="The GPU tables. Repeatable.")] = None,
    inverse: Inverse = False,
    in_place: InPlace = False,
    settings: Annotated[str, typer.Option("--with", help="Case words, such as spectra=1.")] = "",
    variants: Variants = 0,
    data_bytes: Annotated[
        int, typer.Option("--bytes", min=1, help="The data that a batch fills.")
    ] = BenchOptions.data_bytes,
    threads: Annotated[int, typer.Option(min=1, help="Host threads.")] = usable_cores(),
    seed: Annotated[int, typer.Option(min=0, help="Seeds the data and the sweep.")] = 0,
    json: Annotated[
        Path | None, typer.Option(help="Where the figures go.", show_default=str(_REPORT))
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="The plot; by default beside them.")] = None,
    replay: Replay = None,
    sweep_rows: Annotated[
        int, typer.Option("--rows", min=1, max=1000, help="The arrays that the sweep draws.")
    ] = BenchOptions.sweep_rows,
    peers: Annotated[bool, typer.Option(help="Time cuFFT and torch.fft too.")] = True,
    against: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Also time this build of libcubutterfly."),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=0, help="Time only the GPU rows that fit in about this long.")
    ] = 0,
    specs: Annotated[Path | None, typer.Option(help="Time only this file's pipelines.")] = None,
) -> None:
    """Time the hardware present beside its peers, after checking each result."""
    options = BenchOptions(
        ops=split_lists(op),
        dtypes=split_lists(dtype),
        shapes=split_lists(shape),
        seed=seed,
        threads=threads,
        modes=tuple(mode or [Mode.TARGETS]),
        inverse=inverse,
        in_place=in_place,
        settings=settings,
        variants=variants,
        data_bytes=data_bytes,
        sweep_rows=sweep_rows,
        peers=peers,
        against=str(against.resolve()) if against else "",
        seconds=seconds,
        specs=str(specs or ""),
    )
    console = open_console()
    if replay:
        rows = collect(console, read_measurements(replay), options, report=None)
    else:
        gpu_only = mode or inverse or in_place or settings or variants or against or specs
        chosen = libraries.choose(library or (["cubutterfly"] if gpu_only else []))
        measured = (row for each in chosen.values() for row in each.benchmark(options))
        rows = collect(console, measured, options, json or _default_report())
    # An array's name has more words than its shape, and no one length to plot it at.
    plain = [row for row in rows if row.figures.get("passes") and " " not in row.shape]
    plain = [row for row in plain if "eager PyTorch" not in row.figures]
    _plot(plain, plot, json or _REPORT)
    if any(row.outcome is Outcome.FAILED for row in rows):
        raise typer.Exit(1)


def _default_report() -> Path:
    """Only an earlier report is overwritten unasked."""
    if _REPORT.exists() and _REPORT.stat().st_size:
        try:
            read_measurements([_REPORT])
        except SelectionError:
            raise FileExistsError(
                f"{_REPORT} is no earlier report; name a file with --json"
            ) from None
    return _REPORT


def _plot(rows: list[Measurement], path: Path | None, report: Path) -> None:
    if rows and importlib.util.find_spec("matplotlib"):
        from opwright.harness.butterfly.bench.plot import draw, place_beside

        path = path or place_beside(report)
        draw([row for row in rows if row.table == rows[0].table], path)
        typer.echo(f"the plot is in {path}")
    elif rows:
        typer.echo("no plot: it needs `pip install matplotlib`", err=True)
