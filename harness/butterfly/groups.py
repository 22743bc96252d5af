"""The groups of cases that `opwright conform --group` names."""

import itertools
import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from opwright.generated.python.cubutterfly_abi import CUBUTTERFLY_MAX_EXTENT_BITS
from opwright.generator.butterfly.codelets import RADICES
from opwright.harness.butterfly.dealer import (
    BLUESTEIN,
    RADER,
    SMOOTH,
    Candidates,
    Chain,
    Dealer,
    Ladder,
    Scope,
    as_sparse,
)
from opwright.harness.butterfly.features import ARRAY_FEATURES, features_of
from opwright.harness.butterfly.field_groups import arithmetics, fields
from opwright.harness.butterfly.layouts import Shape
from opwright.harness.butterfly.manifest import Op, Variant
from opwright.harness.butterfly.sweep import random_case

_PLANES = ((3, 5), (4, 5), (1, 7), (16, 16), (47, 8), (100, 100), (127, 127), (1080, 1920))
_MODEL_WIDTHS = ((5120,), (14336,), (28672,))
_PAST_THE_L2_BYTES = 2**26
_SMALL_CARD = "small"
_CROWD_FEATURES = ("in place", "crop", "convolution", "three moduli")
_CORNERS = (
    ("trail", "direct", (625, 15), ()),  # packed rows in a last, partial tile
    ("bands", "direct", (105, 40), ()),  # a band that its blocks share unevenly
    ("bands", "direct", (600,), ("inner batch",)),  # and one that is read as rows
    ("trail", "rader", (67, 20), ("inverse",)),  # columns permuted in global memory, and scaled
    ("cluster", "rader", (67, 71), ()),  # and permuted in the handoff
    ("cluster", "direct", (10206,), ()),  # if real, folded with no bin halfway
    ("trail", "direct", (8192,), ()),  # and with one
    ("tile", "direct", (12, 15), ("inverse",)),  # bins rebuilt in the handoff
    ("cluster", "direct", (96, 128), ("inverse",)),
    ("trail", "direct", (512, 512), ("inverse",)),  # slots of padded rows
    ("tile", "bluestein", (107,), ("inverse",)),  # half a spectrum that stands for the whole
    ("straddle", "direct", (12, 24, 20), ()),  # if real, bands that run on from row to row
    ("straddle", "direct", (12, 24, 20), ("inverse",)),
    ("tile", "direct", (12, 20), ("convolution",)),  # a plane there and back, in two handoffs
    ("cluster", "direct", (40, 60), ("convolution",)),
    ("trail", "direct", (6, 10, 12), ("convolution",)),  # planes in a block, on either side
    ("straddle", "direct", (20, 12, 18), ("convolution",)),
)
# A shape, then each stage's skeleton and count of axes, then features.
_STAGES = (
    ((4, 8, 16), (("tile", 3),), ("strided input",)),
    ((16, 32, 32), (("cluster", 3),), ("inverse",)),
    ((32, 32, 64), (("trail", 3),), ("in place",)),
    ((6, 5, 12), (("tile", 1), ("tile", 1), ("tile", 1)), ("inverse", "short output")),
    ((2, 4, 8, 4, 2), (("tile", 3), ("tile", 2)), ("cast output", "short input")),
    ((4, 128, 128), (("cluster", 2), ("tile", 1)), ("cast input", "smaller batch")),
    ((2**14, 4), (("tile", 1), ("passes", 1)), ("negative output strides",)),
    ((2, 2**15), (("trail", 1), ("tile", 1)), ("three batch axes",)),
)
_FILTERED_SHAPES = ((8, 32), (4, 8, 16), (12, 10), (47, 6), (5, 1, 47), (64, 128), (2**14, 2))
_MOST_TRIES = 8


def variants(scope: Scope) -> Iterator[Candidates]:
    """Each variant forced on packed rows: of one op, or of each if full or if it was asked for."""
    every_op = scope.full or len(scope.variants) == 1
    long = scope.full and not scope.profiles
    longer, least_bytes = (16, _PAST_THE_L2_BYTES) if long else (1, 0)
    turns: Counter[Op] = Counter()
    for variant in scope.variants:
        dealers = [Dealer(scope, op, variant.name) for op in scope.manifest.ops]
        fitting = dealers[0].shuffled(dealer for dealer in dealers if _fits(variant, dealer.op))
        fitting.sort(key=lambda dealer: turns[dealer.op])
        turns.update(dealer.op for dealer in fitting[:1])
        ladders = [
            dealer.deal(
                dealer.shapes_for(variant, longer),
                dealer.rng.choice([[], ["inverse"]]),
                [variant],
                least_bytes=least_bytes,
            )
            for dealer in fitting
        ]
        yield from ladders if every_op else [Chain(ladders)]


def skeletons(scope: Scope) -> Iterator[Candidates]:
    """Each op on each skeleton and method, with two features. A sample of many ops takes turns."""
    is_whole = scope.full or len(scope.ops) < len(scope.manifest.ops) or not scope.profiles
    for place, op in enumerate(scope.ops):
        dealer = Dealer(scope, op, "skeletons")
        for turn, family in enumerate(_families(scope, op).values(), place + scope.seed):
            shapes = dealer.shapes_for(family[0])
            ladder = dealer.deal(shapes, dealer.features(2), dealer.shuffled(family))
            if is_whole or turn % 2 == 0:
                yield Chain([ladder, replace(ladder, feature_sets=[()])])


def arrays(scope: Scope) -> Iterator[Candidates]:
    """Each rank, layout, cast and order: on the default plan, or on the skeletons in turn."""
    for turn, feature in enumerate(ARRAY_FEATURES):
        ops = [op for op in scope.manifest.ops if feature in features_of(op)]
        fourier = list(filter(_is_fourier, ops))
        rng = random.Random(f"{scope.seed} {feature}")
        for op in ops if scope.full else [rng.choice(ops + 2 * fourier)]:
            dealer = Dealer(scope, op, feature)
            families = [f for f in _families(scope, op).values() if f[0].method == "direct"]
            chosen = [[feature, *dealer.features(1)], [feature]]
            ladders = [dealer.deal(dealer.shapes(2**6, 2**12))]
            if families and (turn + scope.seed) % 2:
                family = rng.choice(families)
                shapes = dealer.shapes_for(family[0])
                ladders.insert(0, dealer.deal(shapes, variants=dealer.shuffled(family)))
            yield Chain([replace(ladder, feature_sets=chosen) for ladder in ladders])


def stages(scope: Scope) -> Iterator[Candidates]:
    """Volumes on each skeleton, and IDs that give each group of axes its own variant."""
    rng = random.Random(scope.seed)
    for shape, parts, wanted in _STAGES:
        ladders = []
        for op in scope.manifest.ops:
            dealer, families = Dealer(scope, op, f"stages {shape}"), _families(scope, op)
            options = [
                [f"{v.name}:{axes}" if parts[1:] else v.name for v in dealer.shuffled(family)]
                for skeleton, axes in parts
                for family in [families.get((skeleton, "direct"), [])]
            ]
            ids = dealer.shuffled(map("+".join, itertools.product(*options)))[:_MOST_TRIES]
            ladders.append(replace(dealer.deal([shape], wanted), variants=ids))
        rng.shuffle(ladders)
        yield from ladders if scope.full else [Chain(ladders)]


def filters(scope: Scope) -> Iterator[Candidates]:
    """Convolutions of several axes: one for each kind of arithmetic, or each op at each shape."""
    ops = [op for op in scope.ops if op.invertible]
    random.Random(scope.seed).shuffle(ops)
    for op in ops if scope.full else {(op.ring, op.real_signal): op for op in ops}.values():
        dealer = Dealer(scope, op, "filters")
        shapes = dealer.shuffled(_FILTERED_SHAPES)
        for choice in ([shape] for shape in shapes) if scope.full else [shapes]:
            ladder = dealer.deal(choice, ["convolution", *dealer.features(2)])
            yield replace(ladder, feature_sets=ladder.feature_sets[:-1])


def lowerings(scope: Scope) -> Iterator[Candidates]:
    """Each feature on each skeleton and method, with one of the ops that have both."""
    choices: dict[tuple[str, ...], list[Candidates]] = defaultdict(list)
    for op in scope.ops:
        dealer = Dealer(scope, op, "lowerings")
        for (skeleton, method), family in _families(scope, op).items():
            for feature in features_of(op):
                short = dealer.shapes(2**6, 2**12, method)
                shapes = dealer.rng.choice([short, dealer.shapes_for(family[0])])
                ladder = dealer.deal(shapes, [feature], dealer.shuffled(family), insist=True)
                choices[skeleton, method, feature].append(ladder)
    return _one_op_each(scope, choices)


def crowds(scope: Scope) -> Iterator[Candidates]:
    """More rows than a device has in flight, so that scratch memory is reused within a plan."""
    card, least_bytes = (_SMALL_CARD, 2**21) if scope.profiles else ("", 2 * _PAST_THE_L2_BYTES)
    choices: dict[tuple[str, ...], list[Candidates]] = defaultdict(list)
    for op in scope.manifest.ops:
        dealer = Dealer(scope, op, "crowds")
        for (skeleton, method), family in _families(scope, op).items():
            shapes = dealer.shapes(2**12, 2**13 if scope.profiles else 2**17, method)
            for feature in _CROWD_FEATURES if scope.full or method == "direct" else ():
                if skeleton not in ("tile", "cluster"):
                    ladder = dealer.deal(
                        shapes,
                        [feature],
                        dealer.shuffled(family),
                        insist=True,
                        least_bytes=least_bytes,
                        profile=card,
                    )
                    choices[skeleton, method, feature].append(ladder)
    return _one_op_each(scope, choices)


def features(scope: Scope) -> Iterator[Candidates]:
    """Each feature of each op, on the default plan."""
    for op in scope.ops:
        dealer = Dealer(scope, op, "features")
        for feature in features_of(op):
            yield dealer.deal(dealer.shapes(2**3, 2**17), [feature])


def lengths(scope: Scope) -> Iterator[Candidates]:
    """Each type of each op on the default plan: lengths 1 and 2, and every class of length."""
    for op in scope.ops:
        dealer = Dealer(scope, op, "lengths")
        classes: list[Sequence[Shape]] = []
        if op.coefficient == "root":
            classes += [*([(n,) for n in kind] for kind in (SMOOTH, RADER, BLUESTEIN)), _PLANES]
        if op.paley_orders:
            first, last = op.paley_orders[0], op.paley_orders[-1]
            classes += [[(m << dealer.rng.randrange(7),) for m in op.matrix_orders]]
            classes += [[(first,), (last, 8), (first << 15,), *_MODEL_WIDTHS]]
        if scope.full:
            shapes = _powers_of_two(op) + [s for kind in classes for s in dealer.shuffled(kind)[:7]]
        else:
            shapes = [(1,), (2,), dealer.shapes(4, 2**7)[0], dealer.shapes(2**8, 2**16)[0]]
            short = ([shape for shape in kind if math.prod(shape) < 2**13] for kind in classes)
            shapes += [dealer.rng.choice(kind) for kind in short]
        for shape in shapes:
            chosen = dealer.rng.choice([[], ["inverse"]]) if scope.full else dealer.features(2)
            yield dealer.deal([shape], chosen)


def codelets(scope: Scope) -> Iterator[Candidates]:
    """Each generated DFT and Paley matrix, alone in a row."""
    ops = scope.manifest.ops
    # A thread with few registers would split a large radix in two.
    roomy = sorted(scope.variants, key=lambda variant: -variant.registers)
    tiles = [v for v in roomy if (v.skeleton, v.method) == ("tile", "direct")]
    fourier = list(filter(_is_fourier, ops))
    users = [(op, RADICES) for op in fourier[:1]] + [(op, op.matrix_orders) for op in ops]
    for op, orders in users:
        dealer = Dealer(scope, op, "codelets")
        single = min(op.types, key=lambda element: abs(element.precision_bits - 24))
        if fitting := [variant for variant in tiles if _fits(variant, op)]:
            yield from (dealer.deal([(n,)], [], fitting, element=single) for n in orders)


def corners(scope: Scope) -> Iterator[Candidates]:
    """Shapes that take a path of the Fourier kernels which a sample would seldom meet."""
    for op in filter(_is_fourier, scope.ops):
        dealer = Dealer(scope, op, "corners")
        yield dealer.deal([(17 * 17,)])  # twiddles for a radix just past a square
        for chosen in ([], ["inverse"]):
            yield dealer.deal([(2 * 107,)], chosen)  # Bluestein, at half the length if real
        families = _families(scope, op)
        for skeleton, method, shape, wanted in _CORNERS:
            if family := families.get((skeleton, method)):
                yield dealer.deal([shape], wanted, family)
        if op.real_signal and (family := families.get(("trail", "direct"))):
            widest = max(op.types, key=lambda element: element.bytes)
            for chosen in (["inverse"], ["inverse", "offset"]):  # a slot is discarded if aligned
                yield dealer.deal([(512, 512)], chosen, family, element=widest)


def powers(scope: Scope) -> Iterator[Candidates]:
    """Every type of every op at every power of two."""
    for op in scope.ops:
        dealer = Dealer(scope, op, "powers")
        for element, shape in itertools.product(op.types, _powers_of_two(op)):
            yield dealer.deal([shape], element=element)


def huge(scope: Scope) -> Iterator[Candidates]:
    """Batches past 2^32 elements, on sparse inputs. A simulator gets a scale model."""
    elements, rows = (2**13, [2**10]) if scope.profiles else (2**32, [2**8, 2**16, 2**19, 2**23])
    for op in scope.ops:
        dealer = Dealer(scope, op, "huge")
        smallest = min(op.types, key=lambda element: element.bytes)
        for length in dealer.shuffled(rows)[:2]:
            cases = map(as_sparse, dealer.deal([(length,)], ["in place"], element=smallest))
            yield [replace(case, batch=elements // length + 3) for case in cases if case]


def profiles(scope: Scope) -> Iterator[Candidates]:
    """Default plans for long rows on each simulated card, whose resources they must fit."""
    for profile in scope.profiles:
        dealers = [Dealer(scope, op, profile) for op in scope.manifest.ops]
        for dealer in dealers[0].shuffled(dealers)[: None if scope.full else 1]:
            yield dealer.deal([(2**15,)], dealer.features(1), profile=profile)


def sweep(scope: Scope) -> Iterator[Candidates]:
    """Random descriptors, which must agree with NumPy or be refused for a stated reason."""
    rng = random.Random(scope.seed)
    for _ in range(1000 if scope.full else 50):
        yield [random_case(scope.manifest, rng, 2**13 if scope.profiles else 2**17)]


def sanitizer(scope: Scope) -> Iterator[Candidates]:
    """Each skeleton, method and ring, and each class of array, with no slack around the buffers."""
    seen = set()
    for op in scope.ops:
        dealer = Dealer(scope, op, "sanitizer")
        for (skeleton, method), family in _families(scope, op).items():
            if (skeleton, method, op.ring, op.is_fourier) not in seen:
                seen.add((skeleton, method, op.ring, op.is_fourier))
                shapes = dealer.shapes_for(family[0])
                for chosen in [[], ["strided input"], ["inner batch"]] if op.is_fourier else [[]]:
                    yield dealer.deal(shapes, chosen, family, tight=True)
    for candidates in itertools.chain(*(g(replace(scope, full=False)) for g in (arrays, stages))):
        assert isinstance(candidates, Chain)
        yield Chain([_tight(ladder) for ladder in candidates.parts if isinstance(ladder, Ladder)])


GROUPS: Mapping[str, Callable[[Scope], Iterable[Candidates]]] = {
    group.__name__: group
    for group in (
        *(variants, skeletons, arrays, stages, crowds, lengths, codelets, corners, profiles),
        *(fields, arithmetics, filters, huge, lowerings, features),
        *(powers, sweep, sanitizer),
    )
}


def _tight(ladder: Ladder) -> Ladder:
    return replace(ladder, template=replace(ladder.template, tight=True))


def _one_op_each(
    scope: Scope, choices: Mapping[tuple[str, ...], Sequence[Candidates]]
) -> Iterator[Candidates]:
    for key, ladders in choices.items():
        yield Chain(random.Random(f"{scope.seed} {key}").sample(ladders, len(ladders)))


def _powers_of_two(op: Op) -> list[Shape]:
    most = CUBUTTERFLY_MAX_EXTENT_BITS if op.ring == "modular" else 27
    return [(2**bits,) for bits in range(most + 1)]


def _is_fourier(op: Op) -> bool:
    return op.is_fourier


def _fits(variant: Variant, op: Op) -> bool:
    needs_roots = variant.method != "direct" or variant.skeleton in ("bands", "straddle")
    return op.ring in variant.rings and (op.coefficient == "root" or not needs_roots)


def _families(scope: Scope, op: Op) -> dict[tuple[str, str], list[Variant]]:
    """The variants that may serve the op, by skeleton and method. Persistence is a skeleton."""
    families = defaultdict(list)
    for variant in scope.variants:
        if _fits(variant, op):
            skeleton = "persistent" if variant.persistent else variant.skeleton
            families[skeleton, variant.method].append(variant)
    return families
