"""The ops, element types and variants that the generator lists for libcubutterfly."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from opwright.generator.butterfly.reference import ButterflyReference
from opwright.generator.problems import suggest
from opwright.harness.butterfly.elements import ElementType
from opwright.harness.suites import SelectionError, plain_name

Entry = TypeVar("Entry", "Op", "Variant", ElementType)


@dataclass(frozen=True)
class Op:
    name: str
    key: str
    code: int
    ring: str
    types: tuple[ElementType, ...]
    coefficient: str
    invertible: bool
    normalize: str
    wrap: str
    """`cyclic`, `negacyclic` or `twisted`. It only chooses cases; the reference judges them."""
    root_multiple: int
    """The order of the reference's `w`, over the length."""
    real_signal: bool
    paley_orders: tuple[int, ...]
    fallbacks: tuple[tuple[int, str], ...]
    """The order and the sign bits of each matrix that serves lengths which those miss."""
    reference: ButterflyReference
    slow_reference: ButterflyReference
    stored_types: tuple[ElementType, ...] = field(compare=False, repr=False)
    """Every type of the library, from which a case may take those of its two sides."""

    @property
    def is_fourier(self) -> bool:
        return (self.ring, self.coefficient) == ("complex", "root")

    @property
    def matrix_orders(self) -> tuple[int, ...]:
        return (*self.paley_orders, *(order for order, _ in self.fallbacks))


@dataclass(frozen=True)
class Variant:
    name: str
    skeleton: str
    method: str
    rings: tuple[str, ...]
    tile_bytes: int
    registers: int
    persistent: bool
    settings: tuple[tuple[str, Any], ...] = field(default=(), compare=False)
    """Every key of its spec, with its value."""

    @property
    def needs_clusters(self) -> bool:
        return self.skeleton in ("cluster", "bands")


@dataclass(frozen=True)
class Manifest:
    ops: tuple[Op, ...]
    types: tuple[ElementType, ...]
    variants: tuple[Variant, ...]

    def op(self, name: str) -> Op:
        return _find("op", plain_name(name), {op.name: op for op in self.ops})

    def type(self, dtype: str) -> ElementType:
        return _find("type", dtype, {element.dtype: element for element in self.types})


def load_manifest(generated: Path) -> Manifest:
    data = json.loads((generated / "manifest" / "cubutterfly.json").read_text(encoding="utf-8"))
    types = {name: _build(ElementType, entry, name=name) for name, entry in data["storage"].items()}
    references = {name: ButterflyReference(**op["reference"]) for name, op in data["ops"].items()}
    ops = [
        _build(
            Op,
            entry,
            name=name,
            types=[types[storage] for storage in entry["storage"]],
            fallbacks=list(map(tuple, entry["fallbacks"])),
            stored_types=list(types.values()),
            reference=references[name],
            slow_reference=references[references[name].slow_axis or name],
        )
        for name, entry in data["ops"].items()
    ]
    variants = [
        _build(Variant, entry, name=name, settings=list(entry.items()))
        for name, entry in data["variants"].items()
    ]
    return Manifest(tuple(ops), tuple(types.values()), tuple(variants))


def stages_of(algorithm: str) -> list[tuple[str, int]]:
    """The variants in an ID, each with its count of axes, or 0 if it runs them all."""
    parts = (stage.partition(":") for stage in algorithm.split("+"))
    return [(variant, int(axes or 0)) for variant, _, axes in parts]


def _build(model: type[Entry], entry: dict[str, Any], **resolved: Any) -> Entry:
    values = [(entry | resolved)[each.name] for each in fields(model)]
    frozen: list[Any] = [tuple(value) if isinstance(value, list) else value for value in values]
    return model(*frozen)


def _find(kind: str, name: str, known: Mapping[str, Entry]) -> Entry:
    if name not in known:
        raise SelectionError(f"libcubutterfly has no {kind} `{name}`; {suggest(name, known)}")
    return known[name]
