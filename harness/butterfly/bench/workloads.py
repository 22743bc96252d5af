"""What the benchmark times: the rows of targets.csv, small work, plans, and a seeded sweep."""

import csv
import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opwright.harness.butterfly.case import Case, Shape, format_shape, parse_case, parse_shape
from opwright.harness.butterfly.dealer import SMOOTH
from opwright.harness.butterfly.elements import ElementType
from opwright.harness.butterfly.features import find_primes, is_specified
from opwright.harness.butterfly.manifest import Manifest, Op
from opwright.harness.butterfly.nvidia import cufft_computes
from opwright.harness.butterfly.residues import is_prime
from opwright.harness.butterfly.sweep import random_length
from opwright.harness.measurements import BenchOptions
from opwright.harness.suites import SelectionError

# By word size: the primes with which the peers in targets.csv were timed.
_PEER_PRIMES = {4: 469762049, 8: 576460756061519873}
_UNLISTED_SHAPES = ((2**8,), (2**12,), (2**16,), (2**20,))
_SMALL_SHAPES = (*((2**bits,) for bits in range(4, 17, 2)), (127,), (1000,), (10007,), (64, 64))
_SMALL_BYTES = 2**20
_SWEEP_DRAWS = 3000
# Shapes whose plans have large tables, by ring.
_PLAN_SHAPES = {
    "complex": ((1019,), (8191,), (10007,), (10**6,), (1000003,), (2**20,), (2**24,)),
    "modular": ((10007,), (2**16,), (2**20,), (2**24,)),
}

Pair = tuple[Op, ElementType]


@dataclass(frozen=True)
class Target:
    """In passes, on an H100. The peers' figures were recorded there too."""

    passes: float
    cufft_passes: float | None
    peer: str
    peer_passes: float | None


def read_targets() -> dict[tuple[str, str, Shape], Target]:
    """By the op's key, the type and the shape."""
    with Path(__file__).with_name("targets.csv").open(encoding="utf-8", newline="") as file:
        return {
            (row["operator"], row["dtype"], parse_shape(row["shape"])): Target(
                float(row["target_passes"]),
                float(row["cufft_passes"] or 0) or None,
                row["best_peer"],
                float(row["best_peer_passes"] or 0) or None,
            )
            for row in csv.DictReader(file)
        }


def target_cases(manifest: Manifest, options: BenchOptions) -> Iterator[Case]:
    listed = read_targets()
    for op, element in _pairs(manifest, options):
        shapes = [shape for key, dtype, shape in listed if (key, dtype) == (op.key, element.dtype)]
        for shape in _shapes(options, shapes or _UNLISTED_SHAPES):
            yield from _case(manifest, options, (op, element), shape, options.data_bytes)


def small_cases(manifest: Manifest, options: BenchOptions) -> Iterator[Case]:
    """One transform, and a mebibyte of them."""
    pairs = _pairs(manifest, options)[: None if options.ops or options.dtypes else 1]
    shapes = _shapes(options, _SMALL_SHAPES)
    for size, pair, shape in itertools.product((0, _SMALL_BYTES), pairs, shapes):
        yield from _case(manifest, options, pair, shape, size)


def plan_cases(manifest: Manifest, options: BenchOptions) -> Iterator[Case]:
    """Each op that has roots of unity, in its types of 32 bits and more."""
    for op in manifest.ops:
        if op.coefficient != "root" or not options.wants_op(op.name):
            continue
        usual = [t.dtype for t in op.types if op.ring == "modular" or t.precision_bits >= 24]
        types = [t for t in op.types if t.dtype in (options.dtypes or usual)]
        for element, shape in itertools.product(types, _shapes(options, _PLAN_SHAPES[op.ring])):
            yield from _case(manifest, options, (op, element), shape, options.data_bytes)


def sweep_cases(manifest: Manifest, options: BenchOptions) -> Iterator[Case]:
    """Lengths and planes of every class that cuFFT computes too."""
    rng = random.Random(options.seed)
    pairs = [
        (op, element)
        for op, element in _pairs(manifest, options)
        if cufft_computes(Case(op, "", element, (3,)))
    ]
    if not pairs:
        return
    longest = max(16, min(2**21, options.data_bytes // 16))
    shapes: dict[Shape, None] = {}
    for _ in range(_SWEEP_DRAWS):
        rank = rng.choice((1, 1, 1, 2))
        shapes[tuple(_sweep_length(rng, round(longest ** (1 / rank))) for _ in range(rank))] = None
    for shape in _shapes(options, sorted(list(shapes)[: options.sweep_rows], key=_by_rank)):
        yield from _case(manifest, options, rng.choice(pairs), shape, options.data_bytes)


def _sweep_length(rng: random.Random, longest: int) -> int:
    length = max(2, random_length(rng, longest))
    match rng.choice(("any", "prime", "smooth", "smooth")):
        case "prime":
            return next(filter(is_prime, range(length, 1, -1)))
        case "smooth":
            odd = rng.choice([1, *(n for n in SMOOTH if n <= length)])
            return odd << (length // odd).bit_length() - 1
    return length


def _by_rank(shape: Shape) -> tuple[int, Shape]:
    return len(shape), shape


def _pairs(manifest: Manifest, options: BenchOptions) -> list[Pair]:
    """The ops and types that have targets; for an op that is asked for and has none, all types."""
    listed = dict.fromkeys((manifest.op(key), manifest.type(t)) for key, t, _ in read_targets())

    def wanted(pair: Pair) -> bool:
        op, dtype = pair[0], pair[1].dtype
        return options.wants_op(op.name) and (not options.dtypes or dtype in options.dtypes)

    pairs = list(filter(wanted, listed))
    for op in manifest.ops if options.ops else ():
        if options.dtypes or op not in (listed_op for listed_op, _ in listed):
            pairs += filter(wanted, ((op, t) for t in op.types if (op, t) not in listed))
    return pairs


def _shapes(options: BenchOptions, usual: Sequence[Shape]) -> Sequence[Shape]:
    return [parse_shape(text) for text in options.shapes] or usual


def _case(
    manifest: Manifest, options: BenchOptions, pair: Pair, shape: Shape, data_bytes: int
) -> Iterator[Case]:
    """The case with a batch that fills `data_bytes`, unless the op has no such workload."""
    op, element = pair
    words = [element.dtype, format_shape(shape)]
    words += [f"moduli={_PEER_PRIMES[element.bytes]}"] if op.ring == "modular" else []
    words += ["inverse", "unscaled"] if options.inverse else []  # as cuFFT's inverse is
    words += ["in-place"] if options.in_place else []
    case = parse_case(manifest, op, "", " ".join([*words, options.settings]))
    if (case.reads, case.writes, case.inner, case.offset) != ("packed", "packed", 1, 0):
        raise SelectionError("the benchmark times packed, aligned data only")
    if case.moduli and case.refusal():
        case = replace(case, moduli=find_primes(case, 0))
    if is_specified(case) and not case.refusal():
        yield replace(case, batch=max(1, data_bytes // max(case.input.bytes, case.output.bytes)))
