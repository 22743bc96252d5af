"""`opwright render`: a pipeline as text, for C programs that load it at run time."""

from pathlib import Path
from typing import Annotated

import typer

from opwright.generator import files as written
from opwright.generator.pipelines import files
from opwright.generator.problems import suggest
from opwright.harness.suites import SelectionError


def render(
    spec: Annotated[Path, typer.Argument(help="A file of pipeline specs.")],
    op: Annotated[str | None, typer.Option(help="The pipeline, if the file has several.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write to this file.")] = None,
) -> None:
    """Print a pipeline's rendered form, which cubutterflyLoadPipeline takes."""
    programs = {program.name: program for _, program in files.load(spec)}
    if op is None and len(programs) == 1:
        (op,) = programs
    if op not in programs:
        raise SelectionError(f"name a pipeline of {spec} with --op; {suggest(op or '', programs)}")
    if out:
        written.write(out, programs[op].text)
    else:
        typer.echo(programs[op].text, nl=False)
