"""The ways in which a case can depart from a packed forward transform."""

import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from opwright.generated.python.cubutterfly_abi import CUBUTTERFLY_MAX_EXECUTION_RANK
from opwright.generator.butterfly.residues import BABYBEAR, GOLDILOCKS, prime_below
from opwright.harness.butterfly.case import Case, next_power_of_two
from opwright.harness.butterfly.descriptor import has_unsigned_layout
from opwright.harness.butterfly.elements import ElementType
from opwright.harness.butterfly.layouts import Shape
from opwright.harness.butterfly.manifest import Op

# By word size: the primes just under these limits are where lazy reduction runs out of bits.
PRIME_LIMITS = {4: (2**30, 2**31, BABYBEAR + 1), 8: (2**62, 2**63, GOLDILOCKS + 1, 2**60)}
# Marks a case for which no type was found. Every op refuses it.
_NO_TYPE = ElementType("", "", "none", 1, 0, "")


def _plane(shape: Shape) -> Shape:
    """About as many points on two axes of different lengths."""
    length = math.prod(shape)
    twos = (length & -length).bit_length() - 1
    rows = 2 ** ((twos - 1) // 2) if twos > 2 else 2
    return (rows, length // rows if twos > 2 else length)


def _short_of(shape: Shape) -> Shape:
    return tuple(power - power // 4 - (power > 4) for power in map(next_power_of_two, shape))


def _split(shape: Shape, rank: int) -> Shape:
    """About as many points on that many axes. An odd factor stays whole, on the middle one."""
    length = math.prod(shape)
    twos = (length & -length).bit_length() - 1
    lengths = [2 ** len(range(axis, twos, rank)) for axis in reversed(range(rank))]
    lengths[rank // 2] *= length >> twos
    return tuple(n if twos > 2 or axis > 1 else max(n, 2) for axis, n in enumerate(lengths))


def _stored(case: Case, end: int, *kinds: str) -> dict[str, Any]:
    """Another type of one of those kinds, which differs from case to case."""
    key, own = ("input_type", "output_type")[end], (case.input, case.output)[end].type
    others = [t for t in case.op.stored_types if t != own and t.kind in (kinds or [own.kind])]
    random.Random(f"{case} {end}").shuffle(others)
    changes: list[dict[str, Any]] = [{key: t} for t in others if case.converts(t, end)]
    return next((c for c in changes if _has_specified_types(replace(case, **c))), {key: _NO_TYPE})


def _resized(shape: Shape, quarters: int) -> Shape:
    return tuple(max(1, length * quarters // 4 - (length > 8)) for length in shape)


Feature = Callable[[Case], dict[str, Any]]

# They are applied in this order, so each sees the shape and the direction of those before it.
FEATURES: Mapping[str, Feature] = {
    "inverse": lambda _: {"inverse": True},
    "unscaled inverse": lambda _: {"inverse": True, "unscaled": True},
    "rank two": lambda case: {"shape": _plane(case.shape)},
    "column-major input": lambda case: {"shape": _plane(case.shape), "reads": "columns"},
    "column-major output": lambda case: {"shape": _plane(case.shape)[::-1], "writes": "columns"},
    "rank three": lambda case: {"shape": _split(case.shape, 3)},
    "rank four, transposed": lambda case: {"shape": _split(case.shape, 4), "reads": "columns"},
    "rank eight": lambda case: {"shape": _split(case.shape, CUBUTTERFLY_MAX_EXECUTION_RANK)},
    "zero fill": lambda case: {"shape": _short_of(case.shape), "embedded": True},
    "crop": lambda case: {"shape": _short_of(case.shape), "embedded": True, "inverse": True},
    "in place": lambda _: {"in_place": True},
    "strided in place": lambda _: {"in_place": True, "reads": "strided", "writes": "strided"},
    "strided input": lambda _: {"reads": "strided", "writes": "padded"},
    "strided output": lambda _: {"reads": "padded", "writes": "strided"},
    "offset": lambda _: {"offset": 1},
    "middle axis": lambda _: {"inner": (5,), "reads": "interleaved", "writes": "interleaved"},
    "inner batch": lambda _: {"inner": (2,), "reads": "padded", "writes": "interleaved"},
    "scale": lambda _: {"scale": -0.375},
    "convolution": lambda _: {"spectra": 3},
    "shared filter": lambda _: {"spectra": 1},
    "one matrix": lambda _: {"one_matrix": True},
    "own roots": lambda _: {"own_roots": True},
    "bit-reversed": lambda _: {"bit_reversed": True},
    "three moduli": lambda _: {"moduli": (0, 0, 0)},
    "leading axes": lambda _: {"reads": "batch-last", "writes": "batch-last"},
    "three batch axes": lambda _: {"inner": (2, 3), "reads": "alternating", "writes": "padded"},
    "scattered output": lambda _: {"inner": (3, 2), "reads": "padded", "writes": "alternating"},
    "negative input strides": lambda _: {"reads": "reversed"},
    "negative output strides": lambda _: {"reads": "zigzag", "writes": "reversed"},
    "negative in place": lambda _: {"in_place": True, "reads": "zigzag", "writes": "zigzag"},
    "overlapping rows": lambda _: {"reads": "frames"},
    "repeated rows": lambda _: {"inner": (2,), "reads": "broadcast"},
    "repeated points": lambda _: {"reads": "constant"},
    "filter steps": lambda _: {"spectra": 3, "inner": (2,), "spectrum_steps": (2, 1)},
    "modulus steps": lambda _: {"moduli": (0, 0, 0), "inner": (2,), "modulus_steps": (2, 1)},
    "short input": lambda case: {"input_shape": _resized(case.input.row_shape, 2)},
    "long input": lambda case: {"input_shape": _resized(case.input.row_shape, 6)},
    "short output": lambda case: {"output_shape": _resized(case.output.row_shape, 3)},
    "cast input": lambda case: _stored(case, 0),
    "real input": lambda case: _stored(case, 0, "real"),
    "integer input": lambda case: _stored(case, 0, "integer"),
    "cast output": lambda case: _stored(case, 1),
    "real output": lambda case: _stored(case, 1, "real"),
    "unreduced input": lambda _: {"data": "unreduced"},
    "reversed first axis": lambda _: {"reversed_input": (0,)},
    "reversed last axis": lambda case: {"reversed_output": (len(case.shape) - 1,)},
    "smaller batch": lambda _: {"spare_rows": 5},
    "scale at launch": lambda _: {"launch_scale": 0.75},
    "no clusters": lambda _: {"cluster_limit": 1},
}
_NAMES = list(FEATURES)
# Those of ranks past two, and of the calls that came with them.
ARRAY_FEATURES = (
    *_NAMES[_NAMES.index("rank three") : _NAMES.index("zero fill")],
    *_NAMES[_NAMES.index("leading axes") :],
)


@cache
def features_of(op: Op) -> Sequence[str]:
    plains = [Case(op, "", element, (64,)) for element in op.types]
    return [name for name in FEATURES if any(dress(plain, [name]) for plain in plains)]


def apply(case: Case, features: Iterable[str]) -> Case:
    for name in sorted(features, key=_NAMES.index):
        case = replace(case, **FEATURES[name](case))
    return case


def dress(case: Case, features: Iterable[str], prime_choice: int = 0) -> Case | None:
    """The case with these features and with primes that suit it, if the API offers that."""
    case = apply(case, features)
    if case.op.ring == "modular":
        case = replace(case, moduli=find_primes(case, prime_choice))
    return case if is_specified(case) and not case.refusal() else None


def find_primes(case: Case, choice: int) -> tuple[int, ...]:
    """As many primes as the case has moduli, from one of the limits down; none if none exist."""
    limits = PRIME_LIMITS[case.type.bytes]
    for limit in (limits[choice % len(limits)], limits[1]):
        primes: list[int] = []
        while prime := prime_below(limit, max(2, case.root_multiple)):
            primes.append(prime)
            if len(primes) >= len(case.moduli):
                return tuple(primes)
            limit = min(prime, limits[1])  # Goldilocks is the only legal prime above that
    return ()


def is_specified(case: Case) -> bool:
    """Whether the API says what this workload gives, be it a result or a refusal."""
    op, modular = case.op, case.op.ring == "modular"
    source, target = case.input, case.output
    reversed_input, reversed_output = case.reversed_axes
    any_length = case.type.bytes == 8 and op.wrap == "cyclic"
    same_sides = (case.reads, source.shape, source.type) == (case.writes, target.shape, target.type)
    own_orders = case.reversed_input or case.reversed_output
    reordered = bool(own_orders or case.bit_reversed)
    return all(
        (
            modular == bool(case.moduli),
            modular or not (case.own_roots or case.data == "unreduced"),
            not modular or case.powers_of_two or any_length,
            (case.scale, case.launch_scale) == (1, 1) or case.type.kind != "integer",
            op.coefficient == "matrix" or not case.one_matrix,
            not case.in_place or (same_sides and not op.real_signal) or case.embedded,
            not (case.embedded and case.in_place) or case.shape != case.lengths,
            not case.embedded or not (case.input_shape or case.output_shape or own_orders),
            not reordered
            or (case.powers_of_two and not (op.real_signal or (case.spectra and not modular))),
            not (case.spectra and own_orders),
            not (own_orders and case.bit_reversed),
            not (reversed_input and case.input_shape)
            and not (reversed_output and case.output_shape),
            not case.spectra or not (case.inverse or case.embedded),
            not case.moduli or case.spectra % len(case.moduli) == 0,
            "overlapping" not in (case.reads, case.writes) or has_unsigned_layout(case),
            not case.spare_rows or _batch_is_outermost(case.planned),
            _has_specified_types(case),
        )
    )


def _batch_is_outermost(case: Case) -> bool:
    return all(
        abs(view.strides[0]) > abs(stride)
        for view in (case.input, case.output)
        for count, stride in zip(view.shape[1:], view.strides[1:], strict=True)
        if count > 1
    )


def _has_specified_types(case: Case) -> bool:
    source, target = case.input.type, case.output.type
    if _NO_TYPE in (source, target):
        return False
    if case.type.kind == "integer":  # the API does not say how a wrapping result is widened
        return case.op.ring == "modular" or target.bytes <= case.type.bytes
    # Large integers, and the sum of a long constant row, are past the range of float16.
    large = source.kind == "integer" or (case.reads == "constant" and case.points > 2**12)
    return not (large and "Fp16" in (case.type.word, target.word))
