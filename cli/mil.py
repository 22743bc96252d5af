"""`opwright mil`: the MIL checker and the ANE simulator, on a user's own files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from opwright.generator.constraints.chips import GENERIC
from opwright.harness import mil
from opwright.harness.mil.blobs import ROOT
from opwright.harness.mil.evaluation import IEEE, as_type
from opwright.harness.mil.rulebook import generated_rulebook
from opwright.harness.mil.syntax import Array
from opwright.harness.simulators.ane.arithmetic import DeviceArithmetic

app = typer.Typer(no_args_is_help=True, help="Check and run MIL programs without a Mac.")


def _known_chip(name: str) -> str:
    try:
        return generated_rulebook().chip(name).name
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


File = Annotated[Path, typer.Argument(help="The program's text.", dir_okay=False)]
ChipName = Annotated[
    str, typer.Option(help="The profile whose limits apply.", callback=_known_chip)
]
Strict = Annotated[bool, typer.Option("--strict", help="Refuse what an `avoid` rule forbids, too.")]
ModelPath = Annotated[
    Path | None,
    typer.Option(
        help="The folder that @model_path stands for.",
        show_default="the program's folder",
        exists=True,
        file_okay=False,
    ),
]


@app.command()
def check(
    file: File, chip: ChipName = GENERIC, strict: Strict = False, model_path: ModelPath = None
) -> None:
    """Report each broken constraint and each trap, with its line and its workaround.

    Weight files are checked too, if the model's folder has any.
    """
    with _reporting(file):
        program = _parse(file)
    weights = mil.read_weights(program, model_path or file.parent)
    findings = mil.check(
        program, weights if weights or model_path else None, chip=chip, strict=strict
    )
    _show(file, findings, err=False)
    severities = [finding.severity for finding in findings]
    counts = [(severities.count(kind), kind) for kind in ("error", "warning", "note")]
    summary = ", ".join(f"{count} {kind}{'s' * (count != 1)}" for count, kind in counts)
    typer.echo(f"{file}: {summary}. Only a Mac can show that Apple's compiler accepts a program.")
    raise typer.Exit(int("error" in severities))


@app.command()
def run(
    file: File,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=]FILE.npy...",
            help="The inputs. Without a name, a file binds to the input that it is named after, "
            "or else to the next in alphabetical order.",
            show_default=False,
        ),
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for each output's NAME.npy.")] = Path(),
    weight: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FILE.npy",
            help="The tensor of @model_path/weights/NAME, in place of a weight file. Repeatable.",
        ),
    ] = None,
    chip: ChipName = GENERIC,
    strict: Strict = False,
    model_path: ModelPath = None,
    ieee: Annotated[
        bool, typer.Option("--ieee", help="Compute by IEEE's rules, not by the chip's.")
    ] = False,
) -> None:
    """Run a program on the ANE simulator, from .npy files to .npy files."""
    folder, device = model_path or file.parent, DeviceArithmetic(chip)
    with _reporting(file):
        program = _parse(file)
        weights = mil.read_weights(program, folder)
        read = {folder / path.removeprefix(ROOT): "a weight file" for path in weights}
        read |= {Path(argument.partition("=")[2]): "a weight file" for argument in weight or []}
        weights.update(_weight_file(program, argument) for argument in weight or [])
        arithmetic = IEEE if ieee else device
        executable = mil.Executable(
            program, weights, chip=chip, strict=strict, arithmetic=arithmetic
        )
        _show(file, executable.warnings, err=True)
        sources = _bind(inputs or [], [variable.name for variable in executable.inputs])
        read |= dict.fromkeys(sources.values(), "an input") | {file: "the program"}
        results = executable.run({name: _load(path) for name, path in sources.items()})
    _show(file, sorted(device.sprung.values()), err=True)
    targets = {name: out / f"{name}.npy" for name in results}
    for target, (source, role) in product(targets.values(), read.items()):
        if target.exists() and target.samefile(source):
            reason = f"{target} is {role} too; choose another folder"
            raise typer.BadParameter(reason, param_hint="--out")
    out.mkdir(parents=True, exist_ok=True)
    for name, target in targets.items():
        np.save(target, results[name])
        typer.echo(f"{target}: {results[name].dtype} {list(results[name].shape)}, simulated")


def _parse(file: Path) -> mil.Program:
    with file.open("rb") as stream:
        return mil.parse(stream.read(mil.MAX_TEXT_BYTES + 1))


def _show(file: Path, findings: Iterable[mil.Finding], err: bool) -> None:
    for finding in findings:
        typer.echo(f"{file}:{finding}", err=err)


@contextmanager
def _reporting(file: Path) -> Iterator[None]:
    try:
        yield
    except mil.MilError as error:
        _show(file, error.findings, err=True)
        raise typer.Exit(1) from None


def _bind(arguments: list[str], names: list[str]) -> dict[str, Path]:
    bound: dict[str, Path] = {}
    unnamed: list[Path] = []
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if not equals or Path(argument).exists():
            unnamed.append(Path(argument))
        elif name in names and name not in bound:
            bound[name] = Path(path)
        else:
            raise typer.BadParameter(f"`{name}` is repeated, or is not one of {', '.join(names)}")
    if len(arguments) != len(names):
        raise typer.BadParameter(f"give one .npy file for each input: {', '.join(names)}")
    for source in list(unnamed):
        if source.stem in names and source.stem not in bound:
            bound[source.stem] = source
            unnamed.remove(source)
    return bound | dict(zip([name for name in names if name not in bound], unnamed, strict=True))


def _weight_file(program: mil.Program, argument: str) -> tuple[str, bytes]:
    name, _, source = argument.partition("=")
    types = {blob.path: declared for _, declared, blob in program.blobs()}
    if (path := f"{ROOT}weights/{name}") not in types or not source:
        reason = f"`{argument}` is not NAME=FILE.npy for one of: {', '.join(types) or 'no files'}"
        raise typer.BadParameter(reason, param_hint="--weight")
    try:
        return path, mil.blob_file(as_type(_load(Path(source)), types[path]))
    except ValueError as error:
        raise typer.BadParameter(f"{name} {error}", param_hint="--weight") from None


def _load(path: Path) -> Array:
    try:
        return np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise typer.BadParameter(f"{path} is not a .npy file of numbers: {error}") from None
