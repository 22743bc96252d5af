"""`opwright doctor`: prints what `harness.diagnosis` finds."""

import typer

from opwright.harness.diagnosis import State, diagnose


def doctor() -> None:
    """Show the driver, GPU, NVRTC, ANE and BLAS that were found, and how to get what is missing.

    It fails only if something is there and cannot be used.
    """
    broken = False
    for finding in diagnose():
        typer.echo(f"{finding.subject:16}{finding.state:9}{finding.fact}")
        if finding.cure:
            typer.echo(f"{'':25}{finding.cure}")
        broken |= finding.state is State.BROKEN
    raise typer.Exit(broken)
