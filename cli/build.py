"""`opwright build`: the libraries with a user's own specs, outside a clone."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from opwright.generator import home
from opwright.harness import libraries


def build(
    specs: Annotated[Path, typer.Option(help="Your own folder of specs.")],
    out: Annotated[Path, typer.Option(help="A new folder, or the last build's.")],
    library: Annotated[list[str] | None, typer.Option(help="Build only this library.")] = None,
) -> None:
    """Generate and compile the libraries with your specs beside the built-in ones."""
    home.build(specs, out, list(libraries.choose(library)) if library else (), typer.echo)
    typer.echo(f"To use this build: export OPWRIGHT_HOME={shlex.quote(str(out.resolve()))}")
