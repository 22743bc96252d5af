"""Each distinct case costs a compile, so types, features and primes are dealt out among them."""

import itertools
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.elements import ElementType
from opwright.harness.butterfly.features import dress, features_of
from opwright.harness.butterfly.layouts import Shape
from opwright.harness.butterfly.manifest import Manifest, Op, Variant
from opwright.harness.butterfly.probes import SparseProbe

Item = TypeVar("Item")
# Workloads in order of preference: the first that is legal for its variant runs.
Candidates = Iterable[Case]

# Lengths that are no power of two, by the method that suits them, shortest first.
SMOOTH = (3, 5, 6, 7, 12, 15, 63, 100, 143, 243, 625, 1000, 1536, 3000, 10000, 48000, 10**6)
RADER = (17, 37, 127, 257, 769, 1009, 3457, 4093, 7681, 8191, 12289, 40961, 65537, 786433)
BLUESTEIN = (47, 107, 206, 263, 719, 1019, 2039, 4079, 10007, 20014, 100003, 1000003)
_LADDERS = {"direct": tuple(2**bits for bits in range(1, 25)), "rader": RADER}

_STRADDLED = ((6, 20, 30), (16, 32, 64), (256, 16, 8), (2, 64, 256), (96, 128))

_SIMULATED_POINTS = 2**18


@dataclass(frozen=True)
class Scope:
    manifest: Manifest
    ops: Sequence[Op]
    variants: Sequence[Variant]
    """Like the ops, those that were asked for; and only those that the device can run."""
    full: bool
    seed: int
    profiles: Sequence[str]
    """The cards that can be simulated; empty on hardware."""


@dataclass(frozen=True)
class Ladder:
    """Candidates that are worked out one by one, since the first is usually legal."""

    template: Case
    types: Sequence[ElementType]
    shapes: Sequence[Shape]
    feature_sets: Sequence[Sequence[str]]
    """Each shape takes the first of these that goes together."""
    variants: Sequence[str]
    prime_choice: int
    least_bytes: int
    most_points: int

    def __iter__(self) -> Iterator[Case]:
        for shape in self.shapes:
            dressed = (
                dress(replace(self.template, type=element, shape=shape), chosen, self.prime_choice)
                for chosen, element in itertools.product(self.feature_sets, self.types)
            )
            case = next(filter(None, dressed), None)
            if case and case.points > _most_dense_points(case):
                case = as_sparse(case)
            if case and case.points <= self.most_points:
                row_bytes = case.points * math.prod(case.inner) * case.type.bytes
                least_rows = 1 if row_bytes > 2**30 else 2 if row_bytes > 2**18 else 3
                batch = max(least_rows, self.least_bytes // row_bytes + 1)
                yield from (replace(case, batch=batch, variant=name) for name in self.variants)


@dataclass(frozen=True)
class Chain:
    """Like `itertools.chain`, but it can be walked twice and sent to a worker."""

    parts: Sequence[Candidates]

    def __iter__(self) -> Iterator[Case]:
        return itertools.chain(*self.parts)


class Dealer:
    """Deals one op's types, features and primes in a seeded order, each once before any twice."""

    def __init__(self, scope: Scope, op: Op, label: str) -> None:
        self.scope, self.op = scope, op
        self.rng = random.Random(f"{scope.seed} {op.name} {label}")
        self._types = itertools.cycle(self.shuffled(op.types))
        self._features = itertools.cycle(self.shuffled(features_of(op)))
        self._primes = itertools.count(self.rng.randrange(24))

    def shuffled(self, items: Iterable[Item]) -> list[Item]:
        return sorted(items, key=lambda _: self.rng.random())

    def features(self, count: int) -> list[str]:
        return list(itertools.islice(self._features, count))

    def shapes(self, shortest: int, longest: int, method: str = "direct") -> list[Shape]:
        """Lengths for a method: those in range in a seeded order, longer, shorter, then planes."""
        lengths = _LADDERS.get(method, BLUESTEIN)
        preferred = self.shuffled(n for n in lengths if shortest <= n <= longest)
        others = [n for n in lengths if n > longest] + [n for n in lengths[::-1] if n < shortest]
        return [*((n,) for n in preferred + others), *((n, 4) for n in lengths[2:6])]

    def shapes_for(self, variant: Variant, longer: int = 1) -> list[Shape]:
        """Rows that fit a tile, planes and volumes to straddle, or else rows that need several."""
        if variant.skeleton == "tile":
            return self.shapes(2**5, 2**12 * longer, variant.method)
        if variant.skeleton == "straddle":
            return self.shuffled(_STRADDLED)
        shortest = 2**14 if variant.method == "direct" else 2**12
        return self.shapes(shortest, 4 * shortest * longer, variant.method)

    def deal(
        self,
        shapes: Sequence[Shape],
        features: Sequence[str] = (),
        variants: Sequence[Variant] = (),
        *,
        insist: bool = False,
        element: ElementType | None = None,
        least_bytes: int = 0,
        **settings: Any,
    ) -> Ladder:
        """Cases one row past a tile. Unless `insist`, features that do not fit are dropped."""
        types = [element] if element else [next(self._types), self.op.types[-1]]
        counts = [len(features)] if insist else range(len(features), -1, -1)
        tile_bytes = max(variant.tile_bytes for variant in variants or self.scope.manifest.variants)
        return Ladder(
            Case(self.op, "", types[0], (1,), **settings),
            types,
            shapes,
            feature_sets=[features[:count] for count in counts],
            variants=[variant.name for variant in variants] or [""],
            prime_choice=next(self._primes) // len(self.op.types),
            least_bytes=max(least_bytes, tile_bytes),
            most_points=_SIMULATED_POINTS if self.scope.profiles else 2**32,
        )


def _most_dense_points(case: Case) -> int:
    """Where the dense reference starts to take seconds."""
    if case.op.ring == "modular":
        return 2**18 if case.powers_of_two else 2**15
    if case.type.bytes > 8 and case.type.kind == "integer":
        return 2**14
    return 2**21 if case.op.is_fourier else 2**20


def as_sparse(case: Case) -> Case | None:
    """The case on sparse input, if there is a closed form for it."""
    # A few spikes divided by a huge length would underflow in 16 bits.
    narrow = min(case.type.precision_bits, case.output.type.precision_bits) < 24
    unscaled = case.unscaled or (case.inverse and narrow)
    return replace(case, data="sparse", unscaled=unscaled) if SparseProbe.suits(case) else None
