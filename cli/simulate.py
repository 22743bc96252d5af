"""`opwright simulate`: puts any program on the simulators."""

import os
import signal
from typing import Annotated

import typer

from opwright.harness.simulators import ane, gpu


def simulate(
    command: Annotated[list[str], typer.Argument(help="The program and its arguments.")],
    device: Annotated[
        str, typer.Option(help=f"The GPU's profile, or `{gpu.NO_DEVICE}` for no GPU.")
    ] = gpu.DEFAULT_PROFILE,
    seed: Annotated[int, typer.Option(help="Decides the order of the GPU's threads.")] = 0,
    chip: Annotated[str, typer.Option(help="The Neural Engine's profile.")] = ane.DEFAULT_CHIP,
) -> None:
    """Run a program with both simulators in place of the hardware.

    The program passes host pointers as device pointers.
    """
    try:
        variables = gpu.environment(device, seed) | ane.environment(chip)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=["--device", "--chip"]) from None
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would pass that on
    try:
        os.execvpe(command[0], command, os.environ | variables)
    except OSError as error:
        typer.echo(f"cannot run {command[0]}: {error.strerror}", err=True)
        raise typer.Exit(127) from None
