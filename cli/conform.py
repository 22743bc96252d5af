"""`opwright conform`: gathers each library's suites, runs them and reports."""

import time
from pathlib import Path
from typing import Annotated

import typer

from opwright.harness import console as display
from opwright.harness import libraries
from opwright.harness.html_report import write_html
from opwright.harness.results import failures, write_report
from opwright.harness.runner import run_suites, usable_cores
from opwright.harness.suites import Selection, SelectionError

Names = list[str] | None


def conform(
    op: Annotated[Names, typer.Option(help="Check only this op. Repeatable.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Sweep every case, not a sample.")] = False,
    json: Annotated[Path | None, typer.Option(help="Write every result to this file.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a report to this page.")] = None,
    library: Annotated[Names, typer.Option(help="Check only this library.")] = None,
    backend: Annotated[Names, typer.Option(help="Check only this column of the table.")] = None,
    variant: Annotated[Names, typer.Option(help="Check only this variant.")] = None,
    case: Annotated[Names, typer.Option(help="Check only this case.")] = None,
    group: Annotated[Names, typer.Option(help="Run only this group of GPU cases.")] = None,
    specs: Annotated[Path | None, typer.Option(help="Check only this file's pipelines.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the sample and the data.")] = 0,
    workers: Annotated[int, typer.Option(min=1, help="Worker processes.")] = usable_cores(),
    fail_fast: Annotated[bool, typer.Option("--fail-fast", help="Stop at a failure.")] = False,
) -> None:
    """Check every variant against NumPy: on the hardware present, else on the simulators."""
    start = time.monotonic()
    ops, variants, cases, groups = (tuple(names or ()) for names in (op, variant, case, group))
    selection = Selection(ops, variants, cases, full, seed, groups, specs)
    implied = ["cubutterfly"] if groups or specs else []
    suites = {
        name: [s for s in chosen.suites(selection) if not backend or s.backend in backend]
        for name, chosen in libraries.choose(library or implied).items()
    }
    for report in filter(None, (json, html)):
        report.touch()  # a path that cannot be written fails before the work
    jobs = sum(len(suite.jobs) for members in suites.values() for suite in members)
    console = display.open_console()
    with display.progress(console, jobs) as advance:
        results = run_suites(suites, selection, workers, advance, fail_fast)
    if not results:
        raise SelectionError("no check matches these filters")
    seconds = time.monotonic() - start
    display.print_results(console, results, seconds)
    if json:
        write_report(json, full=full, seed=seed, seconds=round(seconds, 1), results=results)
    if html:
        write_html(html, results, seconds)
    for name in suites:
        if evidence := libraries.LIBRARIES[name].write_evidence(results):
            console.print(f"{evidence} holds what this device did. Please send it to the project.")
    if failures(results):
        raise typer.Exit(1)
