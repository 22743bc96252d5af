import re
from pathlib import Path
from typing import Annotated

import typer

from opwright import paths
from opwright.commands.bench import Dtypes, Ops, Replay, Shapes, Variants
from opwright.generator.butterfly.devices import GpuProfile
from opwright.harness.butterfly.bench import calibration, tables
from opwright.harness.butterfly.cuda import find_gpu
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
) -> None:
    """Measure this GPU's fastest variants into a device profile."""
    if name and not re.fullmatch(GpuProfile.name_pattern, name):
        raise SelectionError(f"a profile's name matches `{GpuProfile.name_pattern}`")
    filters = (split_lists(op), split_lists(dtype), split_lists(shape))
    options = BenchOptions(*filters, threads=usable_cores(), variants=variants)
    if not replay and (not (gpu := find_gpu()) or gpu.simulated):
        raise SelectionError(calibration.SIMULATOR_REFUSAL if gpu else "no GPU is present")
    out.mkdir(parents=True, exist_ok=True)
    measured = read_measurements(replay) if replay else tables.measure(options)
    profile = calibration.make_profile(collect(open_console(), measured, options, json))
    name = name or calibration.default_name(profile)
    path = out / f"{name}.json"
    path.write_text(calibration.spec_text(name, profile), encoding="utf-8")
    if (unmeasured := path.with_suffix(".toml")).exists():
        typer.echo(f"the old profile is now {unmeasured.replace(path.with_suffix('.replaced'))}")
    typer.echo(f"{path} holds {len(profile.winners)} winners; run `make build` to use them")
