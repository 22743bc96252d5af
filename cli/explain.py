"""`opwright explain`: shows a planner's choice without the hardware."""

from typing import Annotated

import typer

from opwright.harness.butterfly import explanation as workloads

app = typer.Typer(no_args_is_help=True, help="Show how a workload or a graph would run, and why.")

Brief = Annotated[bool, typer.Option("--brief", help="Leave out the source code.")]


@app.command()
def gpu(
    op: Annotated[str, typer.Argument(help="A butterfly op.")],
    case: Annotated[
        list[str],
        typer.Argument(help="The type, the shape and further words: complex64 4096 batch=100."),
    ],
    device: Annotated[
        str,
        typer.Option(help="A GPU profile.", show_default="the GPU present, else the simulator's"),
    ] = "",
    variant: Annotated[str, typer.Option(help="Force this variant.")] = "",
    brief: Brief = False,
) -> None:
    """The variant that a plan chooses, why, and its CUDA. It needs no GPU."""
    for line in workloads.explain(op, " ".join(case), device, variant, not brief):
        typer.echo(line)


@app.command()
def ane(
    graph: Annotated[
        list[str],
        typer.Argument(
            help="A chain of ops and their sizes, such as `rmsnorm matmul gelu C=768 S=128 N=3072`;"
            " or a Python file, which is run, and which leaves an ane.Graph in a global."
        ),
    ],
    chip: Annotated[
        str | None, typer.Option(help="A Neural Engine's profile.", show_default="this machine's")
    ] = None,
    brief: Brief = False,
) -> None:
    """A graph's dispatches, why each ends, and their MIL. It needs no Mac."""
    # Importing it loads libane, which the other commands can do without.
    from opwright.harness.ane import explanation as graphs

    for line in graphs.explain(graph, chip, not brief):
        typer.echo(line)
