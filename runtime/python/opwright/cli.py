"""The `opwright` command."""

import sys

import typer

from opwright.commands import bench, build, calibrate, conform, gen, mil, mutants, simulate
from opwright.generator.problems import SpecError
from opwright.harness.suites import SelectionError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(gen.gen)
app.command()(build.build)
app.command()(conform.conform)
app.command()(mutants.mutants)
app.command()(bench.bench)
app.command()(calibrate.calibrate)
app.command(context_settings={"allow_interspersed_args": False})(simulate.simulate)
app.add_typer(mil.app, name="mil")


@app.callback()
def _describe() -> None:
    """Generate accelerator libraries from specs, and check them against NumPy."""


def main() -> None:
    try:
        app(prog_name="opwright")
    except (SpecError, SelectionError, OSError) as error:
        sys.exit(str(error))
