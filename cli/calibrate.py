"""`opwright calibrate`: turns timings into the device profile from which plans choose."""

import re
from pathlib import Path
from typing import Annotated

import typer

from opwright import paths
from opwright.cli.bench import Dtypes, InPlace, Inverse, Ops, Replay, Shapes, Variants
from opwright.generator import files
from opwright.generator.butterfly.devices import GpuProfile
from opwright.harness.butterfly.bench import calibration, tables
from opwright.harness.console import open_console
from opwright.harness.measurements import BenchOptions, collect, read_measurements, split_lists
from opwright.harness.runner import usable_cores
from opwright.harness.suites import SelectionError


def calibrate(
    name: Annotated[str, typer.Option(help="The profile's name; by default the card's.")] = "",
    out: Annotated[Path, typer.Option(help="The folder of profiles.")] = paths.SPECS / "devices",
    op: Ops = None,
    dtype: Dtypes = None,
    shape: Shapes = None,
    variants: Variants = 6,
    json: Annotated[Path | None, typer.Option(help="Keep every figure in this file.")] = None,
    replay: Replay = None,
    inverse: Inverse = False,
    in_place: InPlace = False,
) -> None:
    """Measure this GPU's fastest variants, and add them to its device profile."""
    if name and not re.fullmatch(GpuProfile.name_pattern, name):
        raise SelectionError(f"a profile's name matches `{GpuProfile.name_pattern}`")
    filters = (split_lists(op), split_lists(dtype), split_lists(shape))
    options = BenchOptions(
        *filters, threads=usable_cores(), inverse=inverse, in_place=in_place, variants=variants
    )
    saved = read_measurements(replay or ())
    card = calibration.make_profile(saved) if replay else calibration.present_card()
    name = name or calibration.default_name(card)
    earlier = calibration.earlier_winners(out, name, card)
    out.mkdir(parents=True, exist_ok=True)
    rows = collect(open_console(), saved or tables.measure(options), options, json)
    timed = calibration.make_profile(rows)
    profile = calibration.add_winners(timed, earlier)
    path = out / f"{name}.json"
    files.write(path, calibration.spec_text(name, profile))
    if (old := path.with_suffix(".toml")).exists():
        backup = old.rename(files.free_name(path.with_suffix(".replaced")))
        typer.echo(f"the old profile is now {backup}")
    counts = f"{len(profile.winners)} winners, {len(timed.winners)} of them from this run"
    built_in = path.resolve().is_relative_to(paths.SOURCE / "specs")
    command = "make build" if built_in else "opwright build"
    typer.echo(f"{path} holds {counts}; run `{command}` to use them")
