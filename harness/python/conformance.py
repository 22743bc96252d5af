"""The column of the package's CPU path, checked against the same references as the kernels."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

import cubutterfly
from cubutterfly._arrays.ndarrays import ARRAYS
from cubutterfly._request import Request
from opwright import paths
from opwright.generated.python.cubutterfly_abi import CUBUTTERFLY_DEFAULT_MODULUS
from opwright.generator.butterfly.residues import BABYBEAR, GOLDILOCKS
from opwright.harness.butterfly import reference, tolerance
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.elements import Array
from opwright.harness.butterfly.manifest import Op, load_manifest
from opwright.harness.results import Outcome, Result, Subject
from opwright.harness.suites import Job, Selection, Suite

NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "CUBUTTERFLY_DRIVER_LIBRARY": ""}
# By the bytes of a word: one prime that leaves its top bit free, and one that does not.
_PRIMES = {4: (BABYBEAR, 3 * 2**30 + 1), 8: (CUBUTTERFLY_DEFAULT_MODULUS, GOLDILOCKS)}
_NUMPY_TYPES = ("float16", "float32", "float64", "complex64", "complex128", "uint32", "uint64")
_SHAPES = ((1,), (2,), (8,), (12,), (24,), (512,), (4096,), (4, 16), (2, 12, 8))


def suites(selection: Selection) -> list[Suite]:
    jobs = []
    for op in () if selection.groups else load_manifest(paths.GENERATED).ops:
        if cases := [case for case in _cases(op) if selection.wants(case.subject)]:
            jobs.append(Job(Subject(op.name), partial(_check_all, cases, selection.seed)))
    return [Suite("CPU", jobs, NO_GPU)] if jobs else []


def _cases(op: Op) -> Iterator[Case]:
    for element in op.types:
        if element.dtype not in _NUMPY_TYPES:
            continue
        for number, shape in enumerate(_SHAPES):
            moduli = (_PRIMES[element.bytes][number % 2],) if op.ring == "modular" else ()
            plain = Case(op, "", element, shape, batch=3, moduli=moduli)
            cases = [plain, replace(plain, inverse=True)]
            # An exact convolution takes words of twice the width, which are no NumPy type either.
            if len(shape) == 1 and (op.ring != "wrapping" or op.normalize == "never"):
                cases.append(replace(plain, spectra=1))
            has_length = plain.powers_of_two or op.root_multiple == 1
            yield from (case for case in cases if has_length and not case.refusal())


def _check_all(cases: list[Case], seed: int) -> Iterator[Result | Subject]:
    assert not cubutterfly.is_available(), "the GPU is not hidden"
    for case in cases:
        yield case.subject
        verdict = _check(case, np.random.default_rng(seed))
        outcome = Outcome.FAILED if verdict.fault else Outcome.EXECUTED
        figures = (case.points, verdict.error, verdict.bound_used)
        yield Result(case.subject, outcome, verdict.fault, case.type.dtype, *figures)


def _check(case: Case, random: np.random.Generator) -> tolerance.Verdict:
    prime, element, axes = case.prime(0), case.input.type, range(len(case.shape))
    extents = case.spectrum_extents if case.inverse else case.shape
    x = element.random(random, (case.batch, *extents), prime)
    spectra = case.type.random(random, case.spectrum_extents, prime) if case.spectra else None
    request = Request(case.op.name, case.inverse, tuple(axis + 1 for axis in axes), case.shape)
    if case.op.coefficient == "matrix":
        stages = [case.matrices(axis)[: case.shape[axis].bit_length() - 1] for axis in axes]
        entries = np.concatenate(stages if case.points > 1 else case.matrices(0))
        request = request._replace(matrices=tuple(entries.ravel().view(float).tolist()))
    given = None if spectra is None else spectra.astype(case.type.dtype)
    actual: Array = ARRAYS.apply(
        request._replace(moduli=case.moduli or None), x.astype(element.dtype), given
    )
    expected = reference.dense(case, x, prime, spectra)
    return tolerance.judge(case, actual.astype(expected.dtype), expected, "index {}".format)
