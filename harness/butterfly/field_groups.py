"""The groups of cases for named fields, and for the edge of each modular arithmetic."""

import random
from collections.abc import Iterator
from dataclasses import replace

from opwright.generated.python.cubutterfly_fields import FIELDS
from opwright.generator.butterfly.arithmetics import ARITHMETICS, LIMB_BITS
from opwright.generator.butterfly.residues import GOLDILOCKS, prime_below
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.case_text import parse_case
from opwright.harness.butterfly.dealer import Candidates, Scope
from opwright.harness.butterfly.manifest import Op

# Its little shared memory takes many passes, which share out a twist and a reversal.
_TINY_CARD = "tiny"
_EITHER_WRAP = (
    "64 bit-reversed",
    "32 inverse bit-reversed in-place offset=1",
    "64 shifted own-roots data=unreduced",
    "8x16 inverse shifted reads=strided",
    "128 spectra=3 bit-reversed data=unreduced",
    "64 spectra=1 shifted inner=3 reads=interleaved writes=interleaved",
    "4x16 spectra=3 bit-reversed shifted",
    "4096 inverse bit-reversed",
    "4096 spectra=1 bit-reversed",
)
_CYCLIC = (
    "16 blowup=4",
    "64 blowup=2 bit-reversed shifted inner=5 reads=interleaved writes=interleaved",
    "32 blowup=1 in-place",
    "8 blowup=8 input-shape=5 spare-rows=4",
    "1 blowup=2 bit-reversed",
    "2048 blowup=2 bit-reversed",
    "3 shifted",
    "12 inverse shifted",
    "6 spectra=3 shifted",
    "100 spectra=3 elementwise=multiply data=unreduced",
    "3x7 spectra=1 elementwise=add reads=strided",
    "33 spectra=3 elementwise=subtract in-place data=unreduced",
)
_IN_PAIRS = (
    "bit-reversed",
    "inverse bit-reversed",
    "in-place",
    "spectra=3 bit-reversed",
    "spectra=1",
)
_IN_PASSES = (
    "8192 blowup=4 bit-reversed",
    "16384 shifted bit-reversed in-place offset=1",
    "16384 inverse shifted bit-reversed",
    "8192 spectra=1 shifted",
)


def fields(scope: Scope) -> Iterator[Candidates]:
    """Each field, and each shift, extension, order and elementwise op: in one field, or in all."""
    rng = random.Random(scope.seed)
    cyclic, negacyclic = (_ops(scope, wrap) for wrap in ("cyclic", "negacyclic"))
    names = rng.sample(sorted(FIELDS), len(FIELDS))
    work = [(op, text) for text in _CYCLIC for op in cyclic]
    for text in _EITHER_WRAP:
        ops = cyclic + negacyclic + _ops(scope, "twisted")
        work += [(op, text) for op in (ops if scope.full else rng.sample(ops, min(1, len(ops))))]
    if scope.profiles:
        work += [(op, f"{text} profile={_TINY_CARD}") for text in _IN_PASSES for op in cyclic]
    for turn, (op, text) in enumerate(work):
        cases = [_case(scope, op, name, text) for name in names[turn % len(names) :] + names]
        legal = [case for case in cases if not case.refusal()]
        yield from ([case] for case in list(dict.fromkeys(legal))[: None if scope.full else 1])
    for op in cyclic:
        # Only unreduced input meets a wide field's generated 1, and only a signed one is negated.
        wide = (name for name, field in FIELDS.items() if field.limbs > 1)
        yield from ([_case(scope, op, name, "2 data=unreduced")] for name in wide)
        narrowest = min(FIELDS, key=lambda name: FIELDS[name].prime)
        yield [_case(scope, op, narrowest, "4 input-type=int32 data=unreduced")]
        # The shortest row that a relay takes in several groups.
        row = parse_case(scope.manifest, op, "", f"uint64 262144 moduli={GOLDILOCKS}")
        yield [replace(row, variant=v.name) for v in scope.variants if v.skeleton == "relay"]
    for op in negacyclic:
        for name, field in FIELDS.items():
            length = (field.prime - 1) & (1 - field.prime)
            for words in _IN_PAIRS if field.incomplete and length <= 2**16 else ():
                yield [_case(scope, op, name, f"{length} {words}")]


def arithmetics(scope: Scope) -> Iterator[Candidates]:
    """The largest prime that each arithmetic takes, through the longest rounds that there are.

    Each case runs on random residues, and then on p - 1 throughout.
    """
    roomy = max(scope.manifest.variants, key=lambda v: (v.skeleton == "tile", v.registers))
    shapes = ["1024 inverse"]
    shapes += ["1024 shifted bit-reversed", "32768 spectra=1", "131072"] if scope.full else []
    for each in (each for each in ARITHMETICS if each.word_bits <= LIMB_BITS):
        prime = each.only_prime or prime_below(2**each.prime_bits, 2**18)
        for op in scope.ops if scope.full else _ops(scope, "cyclic"):
            for shape in shapes if op.ring == "modular" else ():
                text = f"uint{each.word_bits} {shape} batch=3 moduli={prime}"
                case = parse_case(scope.manifest, op, "", text)
                yield [replace(case, variant=roomy.name), case]
    for limbs in sorted({field.limbs for field in FIELDS.values()} - {1}):
        _, name = max((field.prime, name) for name, field in FIELDS.items() if field.limbs == limbs)
        for op in _ops(scope, "cyclic"):
            cases = (_case(scope, op, name, f"{length} inverse") for length in (64, 2))
            yield [case for case in cases if not case.refusal()]


def _ops(scope: Scope, wrap: str) -> list[Op]:
    return [op for op in scope.ops if (op.ring, op.wrap) == ("modular", wrap)]


def _case(scope: Scope, op: Op, name: str, text: str) -> Case:
    bits = 32 if FIELDS[name].prime < 2**32 else LIMB_BITS * FIELDS[name].limbs
    case = parse_case(scope.manifest, op, "", f"uint{bits} {text} field={name}")
    return replace(case, batch=3 if case.points < 2**11 else 1)
