"""The timings that the model is fitted to: from the benchmark's reports, and in the repository."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from opwright import paths
from opwright.generator import files, generation
from opwright.generator.butterfly.devices import GpuProfile
from opwright.harness.butterfly.bench.contenders import BASELINE, PEERS
from opwright.harness.butterfly.bench.timing import design_digest
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.case_text import parse_case
from opwright.harness.butterfly.manifest import load_manifest
from opwright.harness.butterfly.model.probe import Probe
from opwright.harness.measurements import Measurement

CARD = "h100"
FILE = Path(__file__).resolve().with_name(f"{CARD}_timings.csv")

_COLUMNS = ("version", "op", "case", "algorithm", "design", "microseconds")
_VERSION = "1"


@dataclass(frozen=True)
class Plan:
    algorithm: str
    marks: tuple[str, ...]
    """Of each stage's design."""


Timings = dict[Case, dict[Plan, float]]
"""In microseconds."""


def profile() -> GpuProfile:
    """That of the card whose timings the repository has, with its winners."""
    cards = generation.load(paths.SPECS).of(GpuProfile)
    return next(card for card in cards if card.name == CARD)


def read(path: Path = FILE) -> Timings:
    """A row that names no case has that of the row above."""
    manifest, timings = load_manifest(paths.GENERATED), Timings()
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if row["case"]:
                case = parse_case(manifest, manifest.op(row["op"]), "", row["case"])
            plan = Plan(row["algorithm"], tuple(row["design"].split("+")))
            timings.setdefault(case, {})[plan] = float(row["microseconds"])
    return timings


def write(timings: Timings, path: Path = FILE) -> None:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(_COLUMNS)
    for case, times in timings.items():
        workload = (_VERSION, case.op.name, str(case))
        for plan, time in sorted(times.items(), key=lambda item: item[1]):
            table.writerow((*workload, plan.algorithm, "+".join(plan.marks), f"{time:.4g}"))
            workload = ("", "", "")
    files.write(path, text.getvalue())


def from_reports(rows: Sequence[Measurement], probe: Probe) -> tuple[Timings, int]:
    """Each design's best time, and the count of those whose kernels the planner no longer makes."""
    manifest, timings, stale = load_manifest(paths.GENERATED), Timings(), 0
    for row in rows:
        case = parse_case(manifest, manifest.op(row.op), "", row.details["case"])
        probe.describe(case)
        for algorithm, digest, time in timed_plans(row):
            if marks := _marks(probe, algorithm, digest):
                times, plan = timings.setdefault(case, {}), Plan(algorithm, marks)
                times[plan] = min(time, times.get(plan, time))
            else:
                stale += 1
    return timings, stale


def timed_plans(row: Measurement) -> Iterator[tuple[str, str, float]]:
    """Ours, each with its ID, the digest of its kernels, and its microseconds."""
    for name, timing in row.details.get("timings", {}).items():
        if name not in (BASELINE, *PEERS) and not timing["fault"]:
            wrapped = re.search(r"\[([^][]*)]", timing["algorithm"])  # as in rank2[ID]
            algorithm = wrapped[1] if wrapped else timing["algorithm"]
            yield algorithm, timing.get("design", ""), 1000 * timing["milliseconds"]


def merge(parts: Iterable[Timings]) -> Timings:
    """A later time of a design replaces an earlier one."""
    merged = Timings()
    for case, times in (item for part in parts for item in part.items()):
        merged.setdefault(case, {}).update(times)
    return merged


def _marks(probe: Probe, algorithm: str, digest: str) -> tuple[str, ...]:
    marks, rest = [], f"{digest}+"
    for sketches in probe.stages(algorithm):
        digests = ((sketch, f"{design_digest(sketch.sources)}+") for sketch in sketches)
        if not (found := next((each for each in digests if rest.startswith(each[1])), None)):
            return ()
        marks.append(found[0].mark)
        rest = rest.removeprefix(found[1])
    return () if rest else tuple(marks)
