"""`opwright new`: a first spec that already passes every check."""

import os
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from opwright import paths
from opwright.generator import generation, schema, starters
from opwright.generator.catalog import load_catalog
from opwright.generator.problems import suggest
from opwright.harness.suites import SelectionError


def new(
    kind: Annotated[str, typer.Argument(help=f"One of: {', '.join(starters.KINDS)}.")],
    name: Annotated[str, typer.Argument(help="The new spec's name.")],
    like: Annotated[str, typer.Option(help="The spec of that kind to start from.")] = "",
    specs: Annotated[Path, typer.Option(help="All specs, or only your own.")] = Path("specs"),
) -> None:
    """Write a commented spec that works as it stands, for you to edit."""
    if kind not in starters.KINDS:
        raise SelectionError(f"`{kind}` is no kind of spec; {suggest(kind, starters.KINDS)}")
    model = starters.KINDS[kind].model
    if advice := model.name_advice(name):
        raise SelectionError(f"`{name}` is not a usable name; {advice}")
    first, *others = filter(Path.exists, paths.spec_folders(specs))
    catalog, _ = load_catalog(first, generation.MODELS, others)  # another draft may be unfinished
    for spec in (spec for spec in catalog.of(model) if spec.name == name):
        raise SelectionError(f"`{name}` is already defined in {spec.place}; choose another name")
    originals = starters.originals(catalog, kind)
    if not (original := originals.get(like or next(iter(originals), ""))):
        raise SelectionError(f"no {kind} spec is named `{like}`; {suggest(like, originals)}")

    path = specs / starters.KINDS[kind].folder / f"{name}.toml"
    if path.exists() or path.is_symlink():
        raise FileExistsError(f"{path} exists; choose another name")
    schema_path = quote(os.path.relpath(paths.GENERATED / schema.SCHEMA, path.parent.resolve()))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(starters.starter(catalog, kind, name, original, schema_path), encoding="utf-8")
    typer.echo(path)
