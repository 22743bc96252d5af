"""Checks of butterfly specs against each other."""

from collections.abc import Iterator

from opwright.generator.butterfly.ops import STORAGE_KINDS, ButterflyOp
from opwright.generator.butterfly.storage import Storage
from opwright.generator.catalog import Catalog
from opwright.generator.problems import Problem, suggest


def check_all(catalog: Catalog) -> Iterator[Problem]:
    names = [op.name for op in catalog.of(ButterflyOp)]
    for op in catalog.of(ButterflyOp):
        if (other := op.reference.slow_axis) and other not in names:
            reason, way_out = f"`{other}` is no butterfly op", suggest(other, names)
            yield op.problem("reference", "slow_axis", reason=reason, way_out=way_out)
        fitting = [s.name for s in catalog.of(Storage) if s.kind == STORAGE_KINDS[op.ring]]
        for name in op.storage:
            if name not in fitting:
                reason = f"`{name}` is no storage type of the {op.ring} ring"
                yield op.problem("storage", reason=reason, way_out=suggest(name, fitting))
