"""Faults in the CUDA that libcubutterfly writes for a pipeline's load, store and reductions.

That text exists only once a case is planned. So the case runs first, and a fault is then drawn from
the lines that its kernels compiled.
"""

import itertools
import random
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from opwright.harness.mutants import compiles
from opwright.harness.mutants.faults import Fault, Rule, find_faults, spread
from opwright.harness.mutants.survey import simulated_suites, survey
from opwright.harness.python import pipelines
from opwright.harness.results import Subject
from opwright.harness.suites import Selection, Suite

_RULES = (
    Rule("flipped sign", r"(?<=[\w\])]) - (?=[\w(])", " + "),
    Rule("flipped sign", r"(?<=[\w\])]) \+ (?=[\w(])", " - "),
    Rule("wrong operator", r"(?<=[\w\])]) \* (?=[\w(])", " + "),
    Rule("off-by-one tail", r"(?<=[\w)]) < (?=\w)", " + 1 < "),
    Rule("swapped operands", r"\? (\w+) : (\w+)(?=[;)])", r"? \2 : \1"),
    Rule("swapped operands", r"(?<=\]\.part\[)[01]", lambda match: str(1 - int(match[0]))),
)


class Pipelines:
    name = "pipelines"
    library = "cubutterfly"
    compiles_late = True

    def __init__(self, scratch: Path, workers: int) -> None:
        self._scratch = scratch
        self._cases: dict[Fault, list[Subject]] = {}

    def faults(self, seed: int) -> Iterator[Fault]:
        """The default run's pipelines take turns, in a seeded order."""
        suite = pipelines.suites(Selection())[-1]
        jobs = random.Random(seed).sample(suite.jobs, len(suite.jobs))
        for turn, job in zip(itertools.cycle(range(len(_RULES))), jobs):
            folder = Path(tempfile.mkdtemp(dir=self._scratch))
            watcher = partial(compiles.CompiledLines, folder)
            environment = compiles.watching(folder / "cache", folder)
            visits = survey([replace(suite, jobs=[job])], watcher, environment, 1)
            found = spread(_faults_in(folder, job.subject.op), seed)
            for fault in itertools.islice(itertools.cycle(found), turn, turn + 1):
                self._cases[fault] = [visit.subject for visit in visits]
                yield fault

    def prepare(self, faults: Sequence[Fault]) -> set[Fault]:
        return set()

    def plant(self, fault: Fault | None) -> Mapping[str, str]:
        return compiles.planting(fault, compiles.KERNEL_FILE, self._scratch) if fault else {}

    def suites(self, subject: Subject) -> Sequence[Suite]:
        return simulated_suites(Selection.of(subject))

    def reaches(self, subject: Subject, fault: Fault) -> bool:
        return subject in self._cases[fault]

    def suspects(self, fault: Fault) -> list[Subject]:
        return self._cases[fault]


def _faults_in(folder: Path, op: str) -> Iterator[Fault]:
    path = folder / f"{op}.cu"
    for source, lines in sorted(compiles.compiled_kernels(folder), key=lambda kernel: kernel[0]):
        path.write_text(source)
        for fault in find_faults(path, _RULES):
            if f"{compiles.KERNEL_FILE}:{fault.line}" in lines:
                yield fault
