"""`opwright gen`: writes generated/ from the specs, or checks that it is current."""

from pathlib import Path
from typing import Annotated

import typer

from opwright import paths
from opwright.generator import generation, output


def gen(
    check: Annotated[bool, typer.Option("--check", help="Write nothing; fail on drift.")] = False,
    specs: Annotated[Path, typer.Option(help="All specs, or only your own.")] = paths.SPECS,
    out: Annotated[Path, typer.Option(help="The folder to generate.")] = paths.GENERATED,
) -> None:
    """Render the specs into headers, kernels, emitters and bindings."""
    catalog = generation.load(*paths.spec_folders(specs))
    files = generation.render(catalog)
    drift = output.compare(files, out) if check else output.write(files, out)
    if not check:
        for note in (*catalog.notes(), *drift.notes(out)):
            typer.echo(note)
        typer.echo(f"{len(files)} files: {len(drift.changed)} written, {len(drift.stale)} removed")
    elif drift.changed or drift.stale:
        for state, names in (("out of date", drift.changed), ("stale", drift.stale)):
            for name in names:
                typer.echo(f"{out / name}: {state}", err=True)
        typer.echo("run `make gen` and commit the result", err=True)
        raise typer.Exit(1)
