"""libcubutterfly's suites: on the GPU if there is one, else on the simulator and through NVRTC."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from opwright import paths
from opwright.generated.python.cubutterfly_abi import Status
from opwright.generator.problems import suggest
from opwright.harness.butterfly import oracles
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.case_text import parse_case
from opwright.harness.butterfly.check import check
from opwright.harness.butterfly.cuda import current_gpu, find_gpu
from opwright.harness.butterfly.dealer import Candidates, Scope
from opwright.harness.butterfly.groups import GROUPS
from opwright.harness.butterfly.manifest import Manifest, load_manifest, stages_of
from opwright.harness.butterfly.nvidia import (
    PeerError,
    compile_with_nvrtc,
    is_installed,
    require_architecture,
)
from opwright.harness.butterfly.plans import LibraryError, Plan, legal_algorithms
from opwright.harness.results import Outcome, Result, Subject
from opwright.harness.simulators import gpu as simulator
from opwright.harness.suites import Job, Selection, SelectionError, Suite

Check = Callable[[Case], Iterable[Result]]

DEFAULT_GROUPS = (
    "variants",
    "skeletons",
    "arrays",
    "stages",
    "filters",
    "crowds",
    "lengths",
    "codelets",
    "corners",
    "profiles",
    "fields",
    "arithmetics",
    "oracles",
)
FULL_GROUPS = ("huge", *DEFAULT_GROUPS, "lowerings", "features")
# Up to here, optimising a simulated kernel takes longer than it saves.
_FEW_ELEMENTS = 2**15 + 2**12


def suites(selection: Selection) -> list[Suite]:
    manifest = load_manifest(paths.GENERATED)
    if sys.platform != "linux" or not any(selection.wants_op(op.name) for op in manifest.ops):
        return []  # libcubutterfly is built on Linux only
    paths.library_path("cubutterfly")  # fails here, once, if it is not built
    planner = _Planner(manifest, selection)
    return [*planner.case_suites(), *planner.other_suites()]


def case_suites(selection: Selection) -> list[Suite]:
    """The cases that are checked against NumPy."""
    return list(_Planner(load_manifest(paths.GENERATED), selection).case_suites())


def variations(case: Case) -> list[Case]:
    """The case, then one that costs no compile: a lone row, of residues p - 1 if it has any."""
    lone = replace(case, batch=1, data="largest" if case.moduli else "random")
    return [case, lone] if lone != case and case.data == "random" and not case.refusal() else [case]


def refuse_cufft(variants: Sequence[str]) -> None:
    """For a command that runs on the simulator."""
    if "cufft" in variants:
        raise SelectionError("the variant `cufft` needs a real GPU: the simulator has no cuFFT")


def kernel_folders() -> list[Path]:
    return [paths.SOURCE / "runtime" / "cubutterfly" / "kernels", paths.GENERATED / "cuda"]


class _Planner:
    def __init__(self, manifest: Manifest, selection: Selection) -> None:
        self.selection = selection
        self.groups = selection.groups or (FULL_GROUPS if selection.full else DEFAULT_GROUPS)
        for name in self.groups:
            _require_known("group", name, [*GROUPS, "oracles"])
        gpu = find_gpu()
        self.hardware = gpu if gpu and not gpu.simulated else None
        if not self.hardware:
            refuse_cufft(selection.variants)
        clusters = not self.hardware or self.hardware.profile()["max_cluster"] > 1
        runnable = [v for v in manifest.variants if clusters or not v.needs_clusters]
        self.scope = Scope(
            manifest,
            ops=[op for op in manifest.ops if selection.wants_op(op.name)],
            variants=[variant for variant in runnable if selection.wants_variant(variant.name)],
            full=selection.full,
            seed=selection.seed,
            profiles=[] if self.hardware else list(simulator.profiles()),
        )

    def case_suites(self) -> Iterator[Suite]:
        named = bool(self.selection.cases)
        backend = self.hardware.name if self.hardware else "GPU simulator"
        run = partial(_check, seed=self.selection.seed, vary=not named)
        jobs = self._jobs(self.groups, run)
        yield replace(self._suite(backend, jobs.pop("", [])), must_reach=self._required())
        for profile, members in jobs.items():
            yield self._suite(backend, members, profile)

    def other_suites(self) -> Iterator[Suite]:
        compile_ = partial(_compile, quickly=not self.selection.full)
        if "profiles" in self.groups and not (self.hardware or self.selection.cases):
            for profile, jobs in self._jobs(["profiles"], compile_).items():
                if profile not in simulator.made_up_cards():
                    yield self._suite("NVRTC", jobs, profile)
        if "variants" in self.groups and not self.hardware:
            suite = self._suite("NVRTC", self._jobs(["variants"], compile_)[""])
            yield replace(suite, must_reach=self._required() if is_installed("nvrtc") else ())
        if "arithmetics" in self.groups and not (self.hardware or self.selection.cases):
            yield self._suite("NVRTC", self._jobs(["arithmetics"], compile_)[""])
        if "oracles" in self.groups:
            yield self._oracle("beside SymPy", oracles.sympy_cases, oracles.against_sympy)
        if "oracles" in self.groups and self.hardware:
            yield self._oracle("beside cuFFT", oracles.cufft_cases, oracles.against_cufft)

    def _required(self) -> list[Subject]:
        whole = "variants" in self.groups and not (self.selection.ops or self.selection.cases)
        return [Subject("", variant.name) for variant in self.scope.variants if whole]

    def _suite(self, backend: str, jobs: Sequence[Job], profile: str = "") -> Suite:
        if self.hardware:
            return Suite(backend, jobs, timeout_s=90, has_long_jobs=True)
        card = profile or simulator.DEFAULT_PROFILE
        _require_known("GPU profile", card, self.scope.profiles)
        environment = simulator.environment(card, self.selection.seed)
        return Suite(backend, jobs, environment, has_long_jobs=True)

    def _jobs(self, groups: Iterable[str], run: Check) -> dict[str, list[Job]]:
        """By the profile that they need."""
        jobs = defaultdict(list)
        if self.selection.cases:
            for case in _named_cases(self.scope, self.selection):
                jobs[case.profile].append(Job(case.subject, partial(run, case)))
            return jobs
        for group in (GROUPS[name] for name in groups if name in GROUPS):
            for candidates in group(self.scope):
                first = next(iter(candidates), None)
                if first and self.selection.wants(first.subject):
                    job = Job(first.subject, partial(_first_legal, candidates, run))
                    jobs[first.profile].append(job)
        return jobs

    def _oracle(
        self,
        backend: str,
        cases: Callable[[Scope], Iterable[Case]],
        compare: Callable[[Case, int], Iterable[Result]],
    ) -> Suite:
        wanted = (case for case in cases(self.scope) if self.selection.wants(case.subject))
        seed = self.selection.seed
        return self._suite(backend, [Job(c.subject, partial(compare, c, seed)) for c in wanted])


def _require_known(kind: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        raise SelectionError(f"libcubutterfly has no {kind} `{name}`; {suggest(name, known)}")


def _named_cases(scope: Scope, selection: Selection) -> Iterator[Case]:
    """A case's text describes it whole, so `--case` may name one that no group holds."""
    if not selection.ops:
        raise SelectionError("`--case` needs `--op` too")
    for op in scope.ops:
        for variant in selection.variants or ("",):
            yield from (parse_case(scope.manifest, op, variant, text) for text in selection.cases)


def _first_legal(candidates: Candidates, run: Check) -> Iterator[Result | Subject]:
    """Says nothing if the library declares every candidate illegal for its variant."""
    current_gpu()
    legal = cache(_legal_algorithms)
    for case in candidates:
        yield case.subject
        if not case.variant or case.variant in legal(replace(case, variant="")) or _composes(case):
            yield case.subject  # what happens from here on is this case's own doing
            yield from run(case)
            return


def _composes(case: Case) -> bool:
    """The library lists only the likeliest of the IDs that have several stages."""
    if len(stages_of(case.variant)) == 1:
        return False
    try:
        with Plan(case):
            return True
    except LibraryError as error:
        return error.status not in (Status.INVALID_VALUE, Status.NOT_SUPPORTED)


def _legal_algorithms(case: Case) -> list[str]:
    try:
        return legal_algorithms(case)
    except LibraryError:
        return []  # the default plans answer for what must be accepted


def _check(case: Case, seed: int, vary: bool) -> Iterator[Result]:
    simulator.optimize_kernels(case.points * case.rows > _FEW_ELEMENTS)
    for each in variations(case) if vary else [case]:
        yield (result := check(each, seed))
        if result.outcome is Outcome.FAILED:
            return


def _compile(case: Case, quickly: bool) -> Iterator[Result]:
    folders = kernel_folders()
    gpu = current_gpu()
    number = 10 * gpu.attribute("major") + gpu.attribute("minor")
    architecture = f"sm_{number}"
    with Plan(case) as plan:
        sources = plan.kernel_sources()
    try:
        require_architecture(number)
        log = "".join(compile_with_nvrtc(each, folders, architecture, quickly) for each in sources)
    except PeerError as error:
        yield Result(case.subject, Outcome.SKIPPED, str(error))
        return
    fault = log if sources else "the plan has no kernel source"
    detail = fault or f"{plan.algorithm} for {architecture}"
    yield Result(case.subject, Outcome.FAILED if fault else Outcome.COMPILED, detail)
