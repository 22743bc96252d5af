"""Checks each pipeline against its reference: on the CPU path, and on each skeleton."""

import random
import sys
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np

import cubutterfly
from cubutterfly._load_spec import function_of
from opwright import paths
from opwright.generator.pipelines import files
from opwright.generator.pipelines.cases import Case, cases_of
from opwright.harness.butterfly.cuda import find_gpu
from opwright.harness.butterfly.manifest import load_manifest
from opwright.harness.python.conformance import NO_GPU
from opwright.harness.results import Outcome, Result, Subject
from opwright.harness.simulators import gpu as simulator
from opwright.harness.suites import Job, Selection, Suite

GROUP = "pipelines"
_BATCH = (3,)

Kind = tuple[str, ...]
"""The variants of one skeleton and method."""


def suites(selection: Selection) -> list[Suite]:
    """A sample takes each pipeline on one kind of variant. Anything else takes it on all."""
    if selection.groups and not {GROUP, "sanitizer"} & {*selection.groups}:
        return []
    known = [each for each in load(selection.specs) if selection.wants_op(each[0].spec.name)]
    on_cpu, on_gpu = [], []
    gpu = find_gpu()
    hardware = gpu if gpu and not gpu.simulated else None
    is_sample = not (selection.full or selection.groups or selection.specs or selection.ops)
    for cases in known:
        name, draw = cases[0].spec.name, random.Random(f"{selection.seed} {cases[0].spec.name}")
        kinds = [
            kind for all_ in _kinds() if (kind := tuple(filter(selection.wants_variant, all_)))
        ]
        kinds = [tuple(draw.sample(kind, len(kind))) for kind in draw.sample(kinds, len(kinds))]
        check = partial(_check, selection.specs, name, selection.cases)
        if not selection.variants:
            on_cpu.append(Job(Subject(name), partial(check, None, (np.float32, np.float64))))
        if is_sample and not hardware:
            on_gpu.append(Job(Subject(name), partial(check, sum(kinds, ()), (np.float32,))))
            continue
        if not selection.variants:
            on_gpu.append(Job(Subject(name), partial(check, None, (np.float32,))))
        for kind in kinds:
            real = np.float32 if selection.variants else draw.choice((np.float32, np.float64))
            on_gpu.append(Job(Subject(name), partial(check, kind, (real,))))
    found = [] if selection.groups else [Suite("CPU", on_cpu, NO_GPU)]
    if hardware:
        found.append(Suite(hardware.name, on_gpu))
    elif sys.platform == "linux":
        environment = simulator.environment(simulator.DEFAULT_PROFILE, selection.seed)
        found.append(Suite("GPU simulator", on_gpu, environment))
    return [suite for suite in found if suite.jobs]


@cache
def load(specs: Path | None) -> list[list[Case]]:
    """The cases of each pipeline in that file, or else of those that the library was built with."""
    return [cases_of(*each) for each in (files.load(specs) if specs else files.load_built_in())]


def _kinds() -> list[Kind]:
    kinds: dict[tuple[str, str], Kind] = {}
    for variant in load_manifest(paths.GENERATED).variants:
        key = variant.skeleton, variant.method
        kinds[key] = (*kinds.get(key, ()), variant.name)
    return list(kinds.values())


def _routes(case: Case, variant: str) -> list[str]:
    """`between` on several axes may also take a stage for each axis, there and back."""
    shapes, program = case.shapes(), case.program
    stages = 2 * sum(shapes[axis.length] > 1 for axis in program.axes) - 1
    has_stages = variant and program.between and stages > 1
    return [variant, "+".join([f"{variant}:1"] * stages)] if has_stages else [variant]


def _check(
    specs: Path | None,
    name: str,
    wanted: Sequence[str],
    variants: Kind | None,
    reals: Sequence[type],
) -> Iterator[Result | Subject]:
    """With variants, the first that is legal for some case runs that case."""
    (cases,) = (each for each in load(specs) if each[0].spec.name == name)
    function = function_of(cases[0].spec, cases[0].program.text)
    outcome = Outcome.EXECUTED
    if cubutterfly.is_available() and (gpu := find_gpu()) and gpu.simulated:
        simulator.optimize_kernels(False)
        outcome = Outcome.SIMULATED
    for variant in variants or ("",):
        for case in cases[::-1]:
            text = " ".join(f"{key}={value}" for key, value in case.values.items())
            ways = product(reals, _routes(case, variant))
            for real, route in ways if not wanted or text in wanted else ():
                yield (subject := Subject(name, variant, text))
                try:
                    badness = case.check(partial(function, algorithm=route or None), _BATCH, real)
                except ValueError as error:
                    if variant and "is not legal" in str(error):
                        continue
                    raise
                fault = f"the error is {badness:.3g} times its bound" * (badness > 1)
                verdict, dtype = Outcome.FAILED if fault else outcome, case.type_name(real)
                yield Result(subject, verdict, fault, dtype, bound_used=min(badness, 1e9))
                if variant:
                    return
