"""Starting specs: a copy of one that works, with each key's meaning beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import tomli

from opwright import paths
from opwright.generator import schema
from opwright.generator.ane import kinds
from opwright.generator.ane.model import AneOp
from opwright.generator.butterfly.devices import GpuProfile
from opwright.generator.butterfly.fields import PrimeField
from opwright.generator.butterfly.ops import ButterflyOp
from opwright.generator.butterfly.variants import Variant
from opwright.generator.catalog import FORMAT_VERSION, Catalog
from opwright.generator.constraints import Chip, Constraint
from opwright.generator.formula.functions import Function
from opwright.generator.model import Op, Record, Spec
from opwright.generator.pipelines.model import Pipeline
from opwright.generator.templating import python_string, render


@dataclass(frozen=True)
class Kind:
    model: type[Spec]
    folder: str
    """Where such specs are kept."""
    left_out: frozenset[str] = frozenset()
    """The keys that hold for the original alone."""


KINDS: dict[str, Kind] = {
    "butterfly": Kind(ButterflyOp, "ops/butterfly", frozenset({"python", "integers"})),
    **{str(kind): Kind(AneOp, "ops/ane") for kind in kinds.KINDS},
    "pipeline": Kind(Pipeline, "ops/pipelines", frozenset({"internal"})),
    "field": Kind(PrimeField, "fields"),
    "function": Kind(Function, "ops/ane"),
    "variant": Kind(Variant, "variants"),
    "gpu": Kind(GpuProfile, "devices", frozenset({"winners"})),
    "chip": Kind(Chip, "devices", frozenset({"architecture", "measured"})),
    "constraint": Kind(Constraint, "constraints"),
}


@dataclass(frozen=True)
class _Table:
    path: str
    description: str
    given: Sequence[tuple[schema.Key, str]]
    optional: Sequence[schema.Key]


def originals(catalog: Catalog, kind: str) -> dict[str, Spec]:
    """The specs that a new one of this kind can copy, with the best start first."""
    preferred = tomli.loads((paths.TEMPLATES / "starters.toml").read_text("utf-8")).get(kind)
    specs = [
        spec
        for spec in catalog.of(KINDS[kind].model)
        if not (isinstance(spec, AneOp) and spec.kind != kind)
        and not (isinstance(spec, Function) and spec.formula is None)
    ]
    specs.sort(key=lambda spec: (spec.name != preferred, len(spec.model_dump_json())))
    return {spec.name: spec for spec in specs}


def starter(catalog: Catalog, kind: str, name: str, original: Spec, schema_path: str) -> str:
    values = original.model_dump(exclude_unset=True, exclude=set(KINDS[kind].left_out))
    if isinstance(original, Op):
        values["code"] = catalog.free_code(original.family)
    described = schema.tables([type(original)])

    def tables(path: str, record: Record, values: dict[str, Any]) -> Iterator[_Table]:
        table = described[type(record).__name__]
        inner = [key for key in values if isinstance(getattr(record, key), Record)]
        own = [key for key in table.keys if key.name not in inner and _fits(record, key.name)]
        given = [(key, _toml(values[key.name])) for key in own if values.get(key.name) is not None]
        yield _Table(path, table.description, given, [k for k in own if k.name not in values])
        for key in inner:
            yield from tables(f"{path}.{key}", getattr(record, key), values[key])

    return render(
        "starter.toml",
        [],
        schema=schema_path,
        version=FORMAT_VERSION,
        original=original,
        tables=list(tables(f"{original.section}.{name}", original, values)),
    )


def _fits(record: Record, key: str) -> bool:
    return not isinstance(record, AneOp) or key in kinds.KINDS[record.kind].keys


def _toml(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case str():
            lines = [python_string(line)[1:-1].replace("\x7f", " ") for line in value.split("\n")]
            return '"""\n' + "\n".join(lines) + '"""' if len(lines) > 1 else f'"{lines[0]}"'
        case dict():
            pairs = (f"{key} = {_toml(item)}" for key, item in value.items() if item is not None)
            return f"{{ {', '.join(pairs)} }}"
        case (dict(), *_):
            return "[\n" + "".join(f"  {_toml(item)},\n" for item in value) + "]"
        case tuple():
            return f"[{', '.join(map(_toml, value))}]"
    return repr(value)
