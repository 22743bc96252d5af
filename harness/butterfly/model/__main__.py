import statistics
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from opwright.harness.butterfly.bench import calibration
from opwright.harness.butterfly.model import fitting, records, weights
from opwright.harness.butterfly.model.contests import (
    match_designs,
    untimed_choices,
    winning_designs,
)
from opwright.harness.butterfly.model.probe import Probe
from opwright.harness.measurements import read_measurements
from opwright.harness.results import Outcome
from opwright.harness.suites import SelectionError

_MISSES_SHOWN = 8


def refit(
    reports: Annotated[
        list[Path] | None, typer.Argument(help="More timings, from `opwright bench --variants`.")
    ] = None,
    write: Annotated[bool, typer.Option("--write", help="Keep the timings and the fit.")] = False,
    folds: Annotated[bool, typer.Option(help="Also judge fits to other shapes alone.")] = True,
) -> None:
    """Judge the static model on timings, and fit its weights to them."""
    rows = [row for report in reports or () for row in read_measurements([report])]
    if any(row.outcome is Outcome.SIMULATED for row in rows):
        raise SelectionError("the model is fitted to a GPU's timings, not the simulator's")
    rows = [row for row in rows if any(records.timed_plans(row))]
    profile = records.profile()
    own = profile.model_dump(mode="json", exclude={"winners"})
    device = calibration.device_of(rows) if rows else own
    is_own_card = all(device[key] == own[key] for key in device if key != "description")

    probe = Probe(device)
    added, unmade = records.from_reports(rows, probe)
    timings = records.merge([records.read(), added]) if is_own_card else added
    contests, stale = match_designs(timings, probe)
    if unmade + stale:
        typer.echo(f"{unmade + stale} timings are left out: the planner no longer has their design")
    if not any(len(contest.routes) > 1 for contest in contests):
        raise SelectionError("no workload has two timed plans; run `opwright bench --variants 8`")

    winners = list(winning_designs(profile, probe)) if is_own_card else []
    _judge("the shipped weights", fitting.regrets(probe, contests, probe.shipped))
    if folds:
        _judge("a fit to other shapes", fitting.unseen_regrets(probe, contests, winners))
    listed = [contest for contest in contests if contest.case in fitting.listed_cases()]
    find_strays = partial(untimed_choices, probe, listed, timings)
    fitted = weights.rounded(fitting.fit(probe, contests, winners, find_strays))
    _judge("a fit to all of them", fitting.regrets(probe, contests, fitted))
    for winner, chosen in zip(winners, fitting.choices(probe, winners, fitted), strict=True):
        if chosen:
            typer.echo(f"the winner of {winner.case.op.key} {winner.case} gets another design")
    for stray in find_strays(fitted):
        typer.echo(f"{stray.case.op.key} {stray.case} gets an untimed {stray.routes[1].algorithm}")
    if write:
        if is_own_card:
            records.write(timings)
        weights.write(dict(zip(probe.names, fitted, strict=True)))
        typer.echo(f"the fit is in {weights.FILE}; run `make build`")


def _judge(title: str, found: Iterable[fitting.Regret]) -> None:
    regrets = sorted(found, key=lambda regret: -regret.ratio)
    misses = [regret for regret in regrets if regret.ratio > fitting.ALLOWANCE]
    mean = statistics.geometric_mean(regret.ratio for regret in regrets)
    share = f"{len(regrets) - len(misses)} of {len(regrets)} workloads"
    typer.echo(
        f"{title}: within {fitting.ALLOWANCE - 1:.0%} of the fastest on {share}, "
        f"and {mean - 1:.1%} behind it on the geometric mean"
    )
    for miss in misses[:_MISSES_SHOWN]:
        typer.echo(f"  {miss.description}")


if __name__ == "__main__":
    try:
        typer.run(refit)
    except (SelectionError, OSError) as error:
        sys.exit(str(error))
