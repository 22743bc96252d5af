"""What the benchmark times: the listed rows, small work, plans, and a seeded sweep."""

import csv
import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from opwright.generator.butterfly.residues import prime_below
from opwright.harness.butterfly.bench import arrays
from opwright.harness.butterfly.bench.contenders import is_packed
from opwright.harness.butterfly.case import Case, format_shape
from opwright.harness.butterfly.case_text import parse_case, parse_shape
from opwright.harness.butterfly.elements import ElementType
from opwright.harness.butterfly.features import find_primes, is_specified
from opwright.harness.butterfly.layouts import Shape
from opwright.harness.butterfly.manifest import Manifest, Op
from opwright.harness.butterfly.probes import SparseProbe
from opwright.harness.measurements import BenchOptions
from opwright.harness.suites import SelectionError

# By word size: the primes with which the peers in targets.csv were timed.
_PEER_PRIMES = {4: 469762049, 8: 576460756061519873}
_RNS_PRIMES = 32
_UNLISTED_SHAPES = ((2**8,), (2**12,), (2**16,), (2**20,))
_SMALL_SHAPES = (*((2**bits,) for bits in range(4, 17, 2)), (127,), (1000,), (10007,), (64, 64))
_SMALL_BYTES = 2**20
_SWEEP_RANGE = 1024  # the largest size over the smallest
# How often the sweep draws each type of an FFT, and any other pair of op and type.
_SWEEP_WORDS, _SWEEP_OTHER = {"float": 6, "double": 3, "Fp16": 1, "Bf16": 0}, 2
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


@dataclass(frozen=True)
class Workload:
    case: Case
    name: str
    """Its shape, or its array and axes."""
    target: Target | None = None
    also: tuple[str, ...] = ()
    """What else a job of the fields is timed with: the keys of `field_jobs.relative`."""


def read_targets() -> dict[tuple[str, str, Shape], Target]:
    """By the op's key, the type and the shape."""
    rows = _read("targets.csv")
    return {
        (row["operator"], row["dtype"], parse_shape(row["shape"])): _target(row) for row in rows
    }


def target_cases(manifest: Manifest, options: BenchOptions) -> Iterator[Workload]:
    listed = read_targets()
    for op, element in _pairs(manifest, options):
        shapes = [shape for key, dtype, shape in listed if (key, dtype) == (op.key, element.dtype)]
        for shape in _shapes(options, shapes or _UNLISTED_SHAPES):
            target = None if options.settings else listed.get((op.key, element.dtype, shape))
            for workload in _case(manifest, options, (op, element), shape, options.data_bytes):
                yield replace(workload, target=target)


def layout_cases(manifest: Manifest, options: BenchOptions) -> Iterator[Workload]:
    """Whole arrays, each at its own size. `--shape` chooses among them."""
    for row in _read("layouts.csv"):
        op, array = manifest.op(row["operator"]), parse_shape(row["array"])
        axes = [int(axis) for axis in row["axes"].split()]
        if _wanted(options, (op, manifest.type(row["dtype"]))) and array in _shapes(
            options, [array]
        ):
            shape = format_shape(tuple(array[axis] for axis in axes))
            plain = parse_case(manifest, op, "", f"{row['dtype']} {shape} {row['words']}")
            name = arrays.describe(array, axes, row["words"])
            yield Workload(arrays.along(plain, array, axes), name, _target(row))


def field_cases(manifest: Manifest, options: BenchOptions) -> Iterator[Workload]:
    """The work of provers and of homomorphic encryption, at its own size and in each direction."""
    directions = (True,) if options.inverse else (False, True)
    for row, inverse in itertools.product(_read("fields.csv"), directions):
        op, shape = manifest.op(row["operator"]), parse_shape(row["shape"])
        words = [row["dtype"], row["shape"], row["words"], "inverse" * inverse]
        if row["prime_bits"]:
            primes = [2 ** int(row["prime_bits"])]
            while len(primes) <= _RNS_PRIMES:
                primes.append(prime_below(primes[-1], 2 * shape[0]) or 0)
            words.append(f"moduli={','.join(map(str, primes[1:]))}")
        case = parse_case(manifest, op, "", " ".join(words))
        has_direction = not (case.inverse and (case.blowup or case.spectra))
        if (
            has_direction
            and _wanted(options, (op, case.type))
            and shape in _shapes(options, [shape])
        ):
            name = row["name"] + " inverse" * inverse
            yield Workload(case, name, _target(row), tuple(row["also"].split()))


def small_cases(manifest: Manifest, options: BenchOptions) -> Iterator[Workload]:
    """One transform, and a mebibyte of them."""
    pairs = _pairs(manifest, options)[: None if options.ops or options.dtypes else 1]
    shapes = _shapes(options, _SMALL_SHAPES)
    for size, pair, shape in itertools.product((0, _SMALL_BYTES), pairs, shapes):
        yield from _case(manifest, options, pair, shape, size)


def plan_cases(manifest: Manifest, options: BenchOptions) -> Iterator[Workload]:
    """Each op that has roots of unity, in its types of 32 bits and more."""
    for op in manifest.ops:
        if op.coefficient != "root" or not options.wants_op(op.name):
            continue
        usual = [t.dtype for t in op.types if op.ring == "modular" or t.precision_bits >= 24]
        types = [t for t in op.types if t.dtype in (options.dtypes or usual)]
        for element, shape in itertools.product(types, _shapes(options, _PLAN_SHAPES[op.ring])):
            yield from _case(manifest, options, (op, element), shape, options.data_bytes)


def sweep_cases(manifest: Manifest, options: BenchOptions) -> Iterator[Workload]:
    """Arrays of every class, of the ops that cuFFT computes unless others are asked for.

    They come in the order drawn, so a sweep that is cut short is still a fair sample.
    """
    ops = [op for op in manifest.ops if options.ops or op.is_fourier]
    pairs = [pair for op in ops for t in op.types if _wanted(options, pair := (op, t))]
    weights = [
        _SWEEP_WORDS[t.word] if op.is_fourier and not options.dtypes else _SWEEP_OTHER
        for op, t in pairs
    ]
    rng, count = random.Random(options.seed), 0
    least = 2 * options.data_bytes / _SWEEP_RANGE
    while pairs and count < options.sweep_rows:
        ((op, element),) = rng.choices(pairs, weights)
        moduli = (_PEER_PRIMES[element.bytes],) if op.ring == "modular" else ()
        size = least * _SWEEP_RANGE ** rng.random()
        case, name = arrays.draw(rng, Case(op, "", element, (1,), moduli=moduli), size)
        largest = max(case.input.data_bytes, case.output.data_bytes)
        if largest >= least and not case.refusal():
            count += 1
            yield Workload(case, name)


def _read(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _target(row: dict[str, str]) -> Target:
    cufft, peer = (float(row.get(key) or 0) or None for key in ("cufft_passes", "best_peer_passes"))
    return Target(float(row["target_passes"]), cufft, row["best_peer"], peer)


def _wanted(options: BenchOptions, pair: Pair) -> bool:
    op, dtype = pair[0], pair[1].dtype
    return options.wants_op(op.name) and (not options.dtypes or dtype in options.dtypes)


def _pairs(manifest: Manifest, options: BenchOptions) -> list[Pair]:
    """The ops and types that have targets; for an op that is asked for and has none, all types."""
    listed = dict.fromkeys((manifest.op(key), manifest.type(t)) for key, t, _ in read_targets())
    wanted = partial(_wanted, options)
    pairs = list(filter(wanted, listed))
    for op in manifest.ops if options.ops else ():
        if options.dtypes or op not in (listed_op for listed_op, _ in listed):
            pairs += filter(wanted, ((op, t) for t in op.types if (op, t) not in listed))
    return pairs


def _shapes(options: BenchOptions, usual: Sequence[Shape]) -> Sequence[Shape]:
    return [parse_shape(text) for text in options.shapes] or usual


def _case(
    manifest: Manifest, options: BenchOptions, pair: Pair, shape: Shape, data_bytes: int
) -> Iterator[Workload]:
    """The case with a batch that fills `data_bytes`, unless the op has no such workload."""
    op, element = pair
    words = [element.dtype, format_shape(shape)]
    words += [f"moduli={_PEER_PRIMES[element.bytes]}"] if op.ring == "modular" else []
    words += ["inverse", "unscaled"] if options.inverse else []  # as cuFFT's inverse is
    words += ["in-place"] if options.in_place else []
    case = parse_case(manifest, op, "", " ".join([*words, options.settings]))
    if case.offset or case.spare_rows:
        raise SelectionError("the benchmark times aligned data, in the batch that was planned")
    if case.moduli and case.refusal():
        case = replace(case, moduli=find_primes(case, 0))
    if is_specified(case) and not case.refusal():
        row_bytes = max(case.input.data_bytes, case.output.data_bytes)
        case = replace(case, batch=max(1, data_bytes // row_bytes))
        if not (is_packed(case) or SparseProbe.suits(case)):
            raise SelectionError(f"the benchmark can check `{case}` on packed data only")
        yield Workload(case, format_shape(shape))
