"""Checks of butterfly specs against each other."""

from collections.abc import Iterator, Mapping, Sequence

from opwright.generator.butterfly import roots
from opwright.generator.butterfly.devices import GpuProfile
from opwright.generator.butterfly.hadamard_matrices import HadamardMatrices
from opwright.generator.butterfly.laws import broken_laws, is_same_on_integers
from opwright.generator.butterfly.ops import ButterflyOp
from opwright.generator.butterfly.steps import StepExpander
from opwright.generator.butterfly.storage import Storage
from opwright.generator.butterfly.variants import Variant
from opwright.generator.catalog import Catalog
from opwright.generator.problems import Problem, suggest


def check_all(catalog: Catalog) -> Iterator[Problem]:
    expand = StepExpander.of(catalog)
    ops = {op.name: op for op in catalog.of(ButterflyOp)}
    for op in ops.values():
        yield from _op_problems(op, catalog.of(Storage), expand)
        yield from _wrong_partners(op, ops, expand)
    yield from _unknown_sets(catalog)
    for gpu in catalog.of(GpuProfile):
        if gpu.shared_bytes_per_block > gpu.shared_bytes_per_multiprocessor:
            reason = "a block cannot have more shared memory than its multiprocessor"
            way_out = f"use at most {gpu.shared_bytes_per_multiprocessor}"
            yield gpu.problem("shared_bytes_per_block", reason=reason, way_out=way_out)
    for variant in catalog.of(Variant):
        yield from _misfits(variant, catalog.of(GpuProfile))


def _op_problems(
    op: ButterflyOp, storages: Sequence[Storage], expand: StepExpander
) -> Iterator[Problem]:
    fitting = {storage.name: storage for storage in storages if storage.serves(op.ring)}
    for name in (name for name in op.storage if name not in fitting):
        meant = [each.name for each in fitting.values() if each.dtype == name.lower()]
        reason = f"`{name}` is no storage type of the {op.ring} ring"
        way_out = f"did you mean `{meant[0]}`?" if meant else suggest(name, fitting)
        yield op.problem("storage", reason=reason, way_out=way_out)
    types = [fitting[name] for name in op.storage if name in fitting]
    if faults := list(expand.problems(op)):
        yield from faults
    elif types and op.forward and op.has_fitting_keys:
        most_precise = max(types, key=lambda storage: storage.precision_bits)
        yield from broken_laws(op, most_precise, expand)
    if op.coefficient == "root" and not any(op.check()):
        yield from roots.mismatches(op)


def _wrong_partners(
    op: ButterflyOp, ops: Mapping[str, ButterflyOp], expand: StepExpander
) -> Iterator[Problem]:
    """Of the keys that name another op."""
    if (other := op.reference.slow_axis) and other not in ops:
        reason, way_out = f"`{other}` is no butterfly op", suggest(other, ops)
        yield op.problem("reference", "slow_axis", reason=reason, way_out=way_out)
    if not op.integers:
        return
    wrapping = {name: each for name, each in ops.items() if each.ring == "wrapping"}
    if not (exact := wrapping.get(op.integers)):
        reason = f"`{op.integers}` is no op of the wrapping ring"
        yield op.problem("integers", reason=reason, way_out=suggest(op.integers, wrapping))
        return
    expands = all(each.has_fitting_keys and not any(expand.problems(each)) for each in (op, exact))
    if expands and not is_same_on_integers(op, exact, expand):
        reason = f"`{exact.name}` is another transform, which integer arrays would get"
        way_out = "remove this key, or name a wrapping op with the same steps"
        yield op.problem("integers", reason=reason, way_out=way_out)


def _unknown_sets(catalog: Catalog) -> Iterator[Problem]:
    sets = {each.name: each for each in catalog.of(HadamardMatrices)}
    for op in catalog.of(ButterflyOp):
        if (name := op.fallback_matrices) and name not in {*sets, *catalog.unreadable}:
            reason = f"`{name}` is no set of Hadamard matrices"
            yield op.problem("fallback_matrices", reason=reason, way_out=suggest(name, sets))
    whole = {name for name, each in sets.items() if not each.extends}
    for each in sets.values():
        if each.extends and each.extends not in {*whole, *catalog.unreadable}:
            reason = f"`{each.extends}` is no set that stands alone"
            yield each.problem("extends", reason=reason, way_out=suggest(each.extends, whole))


def _misfits(variant: Variant, gpus: Sequence[GpuProfile]) -> Iterator[Problem]:
    if not variant.rings:
        yield variant.problem("rings", reason="it serves no op", way_out="list a ring")
    able = [gpu for gpu in gpus if gpu.max_cluster > 1 or variant.skeleton != "cluster"]
    if gpus and not able:
        reason = "it fits no device: none has clusters"
        way_out = "choose another skeleton, or add a profile with `max_cluster` above 1"
        yield variant.problem("skeleton", reason=reason, way_out=way_out)
    largest = max(able, key=lambda gpu: gpu.shared_bytes_per_block, default=None)
    if largest and variant.tile_bytes > (most := largest.shared_bytes_per_block):
        reason = f"it fits no device: a block of {largest.name}, the largest, holds {most} bytes"
        way_out = f"use at most {most}, or add the profile of a card that has more"
        yield variant.problem("tile_bytes", reason=reason, way_out=way_out)
