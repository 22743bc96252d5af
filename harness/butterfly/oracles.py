"""Second opinions from outside: SymPy's NTT, and the accuracy that cuFFT reaches."""

import importlib.util
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opwright.harness.butterfly import reference
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.check import case_rng, report
from opwright.harness.butterfly.cuda import current_gpu
from opwright.harness.butterfly.dealer import Scope
from opwright.harness.butterfly.elements import Array
from opwright.harness.butterfly.features import dress
from opwright.harness.butterfly.nvidia import CufftPlan, PeerError, cufft_computes
from opwright.harness.butterfly.plans import Plan
from opwright.harness.butterfly.tolerance import Verdict, judge, relative_error
from opwright.harness.results import Outcome, Result

MOST_ERROR_OVER_CUFFT = 1.5

_ACCURACY_SHAPES = (
    *((2**bits,) for bits in (4, 8, 10, 13, 16, 18, 21)),
    *((length,) for length in (100, 127, 1000, 1009, 2039, 10007, 48000, 65537)),
    *((64, 64), (100, 100)),
)


def sympy_cases(scope: Scope) -> Iterator[Case]:
    """SymPy takes the least generator, which gives the API's root where it is the least
    non-residue too: as 3 is for 998244353."""
    for op in scope.ops:
        if (op.ring, op.wrap) == ("modular", "cyclic"):
            for element in op.types:
                for length in (8, 1024, 2**15) if scope.full else (256,):
                    yield Case(op, "", element, (length,), moduli=(998244353,))


def cufft_cases(scope: Scope) -> Iterator[Case]:
    for op in scope.ops:
        for element in op.types:
            sparingly = op.real_signal or element.precision_bits < 24
            for shape in _ACCURACY_SHAPES[:: (4 if sparingly else 1) * (1 if scope.full else 5)]:
                case = dress(Case(op, "", element, shape), ())
                if case and cufft_computes(case):
                    yield replace(case, batch=2**17 // case.points + 1)


def against_sympy(case: Case, seed: int) -> Iterator[Result]:
    if not importlib.util.find_spec("sympy"):
        yield Result(case.subject, Outcome.SKIPPED, "SymPy is not installed")
        return
    current_gpu()
    x = case.type.random(case_rng(case, seed), case.shape, case.moduli[0])
    expected = np.array(importlib.import_module("sympy").ntt(x.tolist(), case.moduli[0]), x.dtype)
    yield report(case, judge(case, _run(Plan(case), case, x).ravel(), expected, str))


def against_cufft(case: Case, seed: int) -> Iterator[Result]:
    """Both errors are taken on the same input, from a reference in extended precision."""
    current_gpu()
    x = case.input.type.random(case_rng(case, seed), case.input.shape)
    try:
        theirs = _run(CufftPlan(case), case, x)
    except PeerError as error:
        yield Result(case.subject, Outcome.SKIPPED, str(error))
        return
    wide = np.longdouble if case.type.precision_bits > 24 else np.float64
    expected = reference.dense(case, x.astype(np.result_type(x, wide)))
    plan = Plan(case)
    ours, peer = (relative_error(y, expected) for y in (_run(plan, case, x), theirs))
    note = f"{plan.algorithm}, error {ours:.3g} beside cuFFT's {peer:.3g}"
    if not np.isfinite(peer):
        yield Result(case.subject, Outcome.SKIPPED, note)
        return
    share = ours / (MOST_ERROR_OVER_CUFFT * peer)
    fault = "" if share <= 1 else f"over {MOST_ERROR_OVER_CUFFT} times as large"
    yield report(case, Verdict(fault, ours, share) if np.isfinite(share) else Verdict(fault), note)


def _run(plan: Plan | CufftPlan, case: Case, x: Array) -> Array:
    gpu = current_gpu()
    with (
        plan,
        gpu.allocate(case.input.bytes) as source,
        gpu.allocate(case.output.bytes) as target,
        gpu.allocate(plan.workspace_bytes) as workspace,
    ):
        if plan.workspace_bytes:
            plan.bind(workspace)
        gpu.upload(source, case.input.type.encode(x))
        plan.launcher(source, target)()
        stored = case.output.elements(gpu.download(target, case.output.bytes))
    return case.output.type.decode(stored)
