"""The jobs of the fields that take more than one timing: ratios, and a product of two arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from opwright.harness.butterfly.bench.workloads import Workload
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.manifest import Manifest
from opwright.harness.measurements import Measurement
from opwright.harness.results import Outcome

# What each ratio is called, and its limit.
RATIOS = {"order": ("bit-reversed over natural", 1.05), "wrap": ("negacyclic over cyclic", 1.15)}
# A product transforms one array, and convolves another with that spectrum. It moves three.
OPERAND, _ARRAYS_MOVED = "operand", 3 / 2


def relative(manifest: Manifest, case: Case, key: str) -> Case:
    """The case in the other order or with the other wrap, or the transform of its operand."""
    if key == OPERAND:
        return replace(case, spectra=0)
    if key == "order":
        return replace(case, bit_reversed=not case.bit_reversed)
    modular = (op for op in manifest.ops if op.ring == case.op.ring)
    return replace(case, op=next(op for op in modular if op.wrap != case.op.wrap))


def with_relatives(manifest: Manifest, work: Sequence[Workload]) -> list[Workload]:
    """All that must be timed, each case once, in the order in which `assemble` needs them."""
    listed = {job.case: job for job in work}
    cases = [(job, case) for job in work for case in _steps(manifest, job)]
    cases += [(job, relative(manifest, job.case, key)) for job, key in _ratios(work)]
    timed: dict[Case, Workload] = {}
    for job, case in cases:
        timed.setdefault(case, listed.get(case) or Workload(case, job.name))
    return list(timed.values())


def assemble(
    manifest: Manifest, work: Sequence[Workload], timed: Iterable[tuple[Case, Measurement]]
) -> Iterator[Measurement]:
    """Each job's row and then each ratio's, as soon as its cases are timed.

    So a run that is cut short keeps what it has measured.
    """
    rows: dict[Case, Measurement] = {}
    coming = iter(timed)

    def rows_of(cases: Sequence[Case]) -> list[Measurement]:
        while not rows.keys() >= set(cases):
            if not (arrived := next(coming, None)):
                return []
            rows[arrived[0]] = arrived[1]
        return [rows[case] for case in cases]

    for job in work:
        if steps := rows_of(_steps(manifest, job)):
            yield _product(*steps) if OPERAND in job.also else steps[0]
    for job, key in _ratios(work):
        if pair := rows_of([job.case, relative(manifest, job.case, key)]):
            yield _ratio(job.case, key, *pair)


def _steps(manifest: Manifest, job: Workload) -> list[Case]:
    """The cases whose times add up to the job's."""
    return [job.case, relative(manifest, job.case, OPERAND)] if OPERAND in job.also else [job.case]


def _ratios(work: Sequence[Workload]) -> list[tuple[Workload, str]]:
    return [(job, key) for job in work for key in job.also if key in RATIOS]


def _product(row: Measurement, operand: Measurement) -> Measurement:
    first, second = operand.figures["passes"], row.figures["passes"]
    passes = first and second and (first + second) / _ARRAYS_MOVED
    joined = replace(row, figures={**row.figures, "passes": passes}, ratios={})
    return _judged(joined, passes, operand.outcome)


def _ratio(case: Case, key: str, row: Measurement, other: Measurement) -> Measurement:
    """It keeps the other case's timings, which no row has yet."""
    name, limit = RATIOS[key]
    is_dearer = case.bit_reversed if key == "order" else case.op.wrap != "cyclic"
    dearer, plain = (each.figures["passes"] for each in (row, other)[:: 1 if is_dearer else -1])
    ratio = dearer and plain and dearer / plain
    titled = replace(
        other,
        table=row.table.replace("in passes", "as ratios"),
        shape=f"{row.shape}: {name}",
        figures={"passes": dearer, "over": plain, "ratio": ratio, "target": limit},
        ratios={},
    )
    return _judged(titled, ratio, row.outcome)


def _judged(row: Measurement, figure: float | None, other: Outcome) -> Measurement:
    outcome = other if other is Outcome.FAILED else row.outcome
    target, counts = row.figures["target"], outcome is Outcome.EXECUTED
    met = figure <= target if figure and target and counts else None
    return replace(row, outcome=outcome, target_met=met)
