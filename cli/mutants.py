"""`opwright mutants`: shows whether the conformance cases notice a planted fault."""

import os
import tempfile
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from opwright.harness import libraries
from opwright.harness.console import open_console
from opwright.harness.mutants.campaign import Fate, Target, Trial, run_campaign, update_record
from opwright.harness.mutants.emitters import Emitters
from opwright.harness.mutants.kernels import Fields, Kernels
from opwright.harness.mutants.pipelines import Pipelines
from opwright.harness.mutants.planner import Planner
from opwright.harness.runner import usable_cores
from opwright.harness.simulators import gpu as simulator


class Part(StrEnum):
    KERNELS = "kernels"
    FIELDS = "fields"
    PIPELINES = "pipelines"
    PLANNER = "planner"
    EMITTERS = "emitters"


def mutants(
    count: Annotated[int, typer.Option(min=1, help="The faults to plant in each part.")] = 60,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the faults.")] = 0,
    library: Annotated[list[str] | None, typer.Option(help="Only this library.")] = None,
    part: Annotated[list[Part] | None, typer.Option(help="Only this part.")] = None,
    workers: Annotated[int, typer.Option(min=1, help="Faults tried at once.")] = usable_cores(),
    quick: Annotated[bool, typer.Option("--quick", help="Only faults caught before.")] = False,
    record: Annotated[bool, typer.Option("--record", help="Save what caught each.")] = False,
) -> None:
    """Plant faults in a scratch copy of the libraries, and count those caught."""
    os.environ.update(simulator.environment())  # even beside a real GPU
    console, chosen = open_console(), libraries.choose(library or ())
    trials: list[Trial] = []
    counts: Counter[tuple[str, Fate]] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        kinds = (Kernels, Fields, Pipelines, Planner, Emitters)
        targets: list[Target] = [kind(Path(scratch), workers) for kind in kinds]
        # Finding all of the pipelines' faults means running them, so none of those is recorded.
        lasting = (target for target in targets if record and not isinstance(target, Pipelines))
        plantable = {fault.key for target in lasting for fault in target.faults(0)}
        for target in (target for target in targets if target.library in chosen):
            if (part and target.name not in part) or (quick and isinstance(target, Pipelines)):
                continue
            for trial in run_campaign(target, count, seed, quick, workers):
                trials.append(trial)
                counts[target.name, trial.fate] += 1
                fault = trial.fault
                console.print(f"{trial.fate}: {fault.rule} at {fault.path.name}:{fault.line}")
                if trial.fate is Fate.SURVIVED:
                    console.print(f"  {fault.key}", soft_wrap=True)
                if record:
                    update_record(trials, plantable)
    console.print(_table(counts))
    if not trials or any(trial.fate is Fate.SURVIVED for trial in trials):
        raise typer.Exit(1)


def _table(counts: Counter[tuple[str, Fate]]) -> Table:
    table = Table("part", *Fate)
    for part in dict.fromkeys(part for part, _ in counts):
        table.add_row(part, *(str(counts[part, fate]) for fate in Fate))
    return table
