"""The `opwright` command, with a module for each subcommand. Nothing else imports it."""

import gc
import importlib
import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from opwright import __version__
from opwright.generator.problems import SpecError
from opwright.harness.suites import SelectionError

# Each is a module of this package, with a function of that name or an `app` of its own.
COMMANDS = (
    *("new", "gen", "build", "render", "conform", "explain"),
    *("simulate", "mil", "bench", "calibrate", "mutants", "doctor"),
)
_SETTINGS = {"simulate": {"allow_interspersed_args": False}}


def make_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_describe)
    for name in names:
        module = importlib.import_module(f"opwright.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(context_settings=_SETTINGS.get(name))(getattr(module, name))
    return app


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"opwright {__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", help="Show the version.", callback=_print_version)


def _describe(version: Annotated[bool, _VERSION] = False) -> None:
    """Generate accelerator libraries from specs, and check them against NumPy."""


def main() -> None:
    # Most commands import generated/, which `gen` must be able to restore.
    asked = [name for name in sys.argv[1:2] if name in COMMANDS]
    try:
        # What the imports make lasts, and collecting among it is slow.
        gc.disable()
        app = make_app(asked or COMMANDS)
        gc.freeze()
        gc.enable()
        app(prog_name="opwright")
    except (SpecError, SelectionError, OSError) as error:
        sys.exit(str(error))
