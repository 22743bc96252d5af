"""What is timed on a case, and the work that many processes do for it beforehand."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from opwright import paths
from opwright.harness.butterfly.bench import pytorch
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.check import case_rng
from opwright.harness.butterfly.cuda import current_gpu
from opwright.harness.butterfly.manifest import load_manifest, stages_of
from opwright.harness.butterfly.nvidia import CufftPlan, PeerError, cufft_computes, cufft_runs
from opwright.harness.butterfly.plans import LibraryError, Plan, legal_algorithms
from opwright.harness.butterfly.probes import DenseProbe, SparseProbe

# A contender is one of these, or an algorithm's ID.
DEFAULT, BASELINE, TORCH, CUFFT = ROLES = "default", "baseline", "torch.fft", "cuFFT"
PEERS = (TORCH, CUFFT)

_DENSE_POINTS = 2**16
# Another kind of algorithm is worth a try down to this many times the count in the ranking.
_DEPTH = 4

AnyPlan = Plan | CufftPlan | pytorch.TorchPlan


@dataclass(frozen=True)
class Setup:
    """How every case of a table is timed."""

    seed: int
    threads: int
    variants: int = 0
    """How many of the listed algorithms to time beside the default plan."""
    peers: tuple[str, ...] = ()
    baseline: str = ""
    """The path of another build of the library."""
    calls: int = 0
    """Executions between two events; by default, more the smaller the data."""


def make(name: str, case: Case, setup: Setup) -> AnyPlan:
    if name in PEERS:
        return CufftPlan(case) if name == CUFFT else pytorch.TorchPlan(case)
    if name == BASELINE:
        return Plan(case, setup.baseline)
    return Plan(case if name == DEFAULT else replace(case, variant=name))


def names_for(case: Case, setup: Setup) -> Iterator[str]:
    """The peers come last, since cuFFT's real inverse destroys its input."""
    gpu = current_gpu()
    yield DEFAULT
    if setup.baseline:
        yield BASELINE
    try:
        listed = legal_algorithms(case) if setup.variants else []
    except LibraryError:
        listed = []  # the default plan reports it
    yield from choose([name for name in listed if not name.startswith("cufft")], setup.variants)
    if TORCH in setup.peers and pytorch.computes(case) and not case.in_place:
        yield TORCH
    if CUFFT in setup.peers and cufft_runs(case) and not gpu.simulated:
        yield CUFFT


def choose(ranked: Sequence[str], count: int) -> list[str]:
    """The model's first half, then its best of each other kind, in case it misjudges a kind."""
    if len(ranked) <= count:
        return list(ranked)
    variants = load_manifest(paths.GENERATED).variants
    kinds = {variant.name: (variant.skeleton, variant.method) for variant in variants}
    firsts: dict[object, str] = {}
    for name in ranked[: _DEPTH * count]:
        firsts.setdefault(tuple((kinds[variant], axes) for variant, axes in stages_of(name)), name)
    chosen = list(dict.fromkeys([*ranked[: (count + 1) // 2], *firsts.values(), *ranked]))[:count]
    return sorted(chosen, key=ranked.index)


def warm_up(name: str, case: Case, setup: Setup) -> Iterator[str]:
    """Fills the caches of compiled kernels. Says why, if the plan cannot be made."""
    gpu = current_gpu()
    if name == TORCH:  # it runs cuFFT's kernels, which the driver compiles and keeps
        if cufft_runs(case) or not cufft_computes(case) or gpu.simulated:
            return
        packed = Case(case.op, "", case.type, case.shape[-3:], case.rows, inverse=case.inverse)
        list(warm_up(CUFFT, packed, setup))
        return
    try:
        with make(name, case, setup):
            pass
    except (LibraryError, PeerError) as error:
        yield str(error)


def make_probe(case: Case, seed: int) -> Iterator[DenseProbe | SparseProbe]:
    """Dense rows are repeated through the buffer, which must be packed for that."""
    current_gpu()
    dense = is_packed(case) and case.points <= _DENSE_POINTS
    probe = SparseProbe if SparseProbe.suits(case) and not dense else DenseProbe
    # A spectrum for each row repeats with the primes, as the rows do.
    period = len(case.moduli) if case.moduli and case.spectra == case.rows else case.spectra
    made = probe(replace(case, spectra=period), case_rng(case, seed))
    made.case = case
    yield made


def is_packed(case: Case) -> bool:
    return case.input.is_packed() and case.output.is_packed()


def time_plan(case: Case) -> Iterator[float | str]:
    """The milliseconds that making the plan takes, or why it cannot be made."""
    current_gpu()
    start = time.perf_counter()
    try:
        with Plan(case):
            outcome: float | str = 1000 * (time.perf_counter() - start)
    except LibraryError as error:
        outcome = str(error)
    yield outcome
