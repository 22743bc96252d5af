"""The tables by which a plan chooses: aliases of upstream's IDs, and measured winners."""

from collections.abc import Iterator
from typing import Annotated, get_args

from pydantic import Field, StringConstraints

from opwright.generator.butterfly.devices import GpuProfile, Winner
from opwright.generator.butterfly.ops import ButterflyOp, Ring
from opwright.generator.butterfly.variants import Variant
from opwright.generator.catalog import Catalog
from opwright.generator.model import Spec
from opwright.generator.part import File, Part
from opwright.generator.problems import Problem, suggest
from opwright.generator.templating import render

AlgorithmId = Annotated[str, StringConstraints(pattern=f"^{Variant.name_pattern}$")]


class Alias(Spec):
    """An algorithm ID that stands for whichever variant is nearest to it."""

    section = "alias"
    name_pattern = Variant.name_pattern

    also: tuple[AlgorithmId, ...] = ()
    """Other IDs with the same meaning."""
    rings: Annotated[tuple[Ring, ...], Field(min_length=1)]
    """Where the ID is legal."""
    skeleton: str | None = None
    """The skeleton that it prefers."""
    method: str | None = None
    """The method that it prefers. `bluestein` is legal only off the powers of two."""
    cufft: bool = False
    """The ID means cuFFT itself."""

    @property
    def ids(self) -> tuple[str, ...]:
        return (self.name, *self.also)

    def check(self) -> Iterator[Problem]:
        for key in ("skeleton", "method"):
            choices = get_args(Variant.model_fields[key].annotation)
            if (value := getattr(self, key)) not in (None, *choices):
                reason = f"`{value}` is no {key}"
                yield self.problem(key, reason=reason, way_out=suggest(value, choices))


def _check(catalog: Catalog) -> Iterator[Problem]:
    ops = {op.name: op for op in catalog.of(ButterflyOp)}
    variants = {variant.name: variant for variant in catalog.of(Variant)}
    owners: dict[str, Spec] = dict(variants)
    for alias in catalog.of(Alias):
        for name in alias.ids:
            if (owner := owners.setdefault(name, alias)) is not alias:
                reason = f"the ID `{name}` is also defined in {owner.file}"
                yield alias.problem(reason=reason, way_out="rename one of them")
    for gpu in catalog.of(GpuProfile):
        for index, winner in enumerate(gpu.winners):
            for key, reason in _faults(winner, ops.get(winner.operator), variants):
                way_out = "remove this winner, or measure again with `opwright calibrate`"
                yield gpu.problem("winners", index, key, reason=reason, way_out=way_out)


def _faults(
    winner: Winner, op: ButterflyOp | None, variants: dict[str, Variant]
) -> Iterator[tuple[str, str]]:
    if winner.variant not in variants:
        yield "variant", f"no variant is named `{winner.variant}`"
    if op is None:
        yield "operator", f"no op is named `{winner.operator}`"
        return
    if winner.storage not in op.storage:
        yield "storage", f"`{op.name}` does not take `{winner.storage}`"
    if winner.modulus is not None and op.ring != "modular":
        yield "modulus", f"`{op.name}` has no modulus"


def _render(catalog: Catalog) -> Iterator[File]:
    path = "cubutterfly/selection_tables.h"
    aliases = catalog.of(Alias)
    measured = [gpu for gpu in catalog.of(GpuProfile) if gpu.winners]
    codes = {op.name: op.code for op in catalog.of(ButterflyOp)}
    yield path, render(path, [*aliases, *measured], aliases=aliases, measured=measured, codes=codes)


PART = Part((Alias,), _render, _check)
