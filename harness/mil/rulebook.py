"""The constraints and chips, as `make gen` last wrote them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from opwright import paths
from opwright.generator.constraints import Chip, Constraint
from opwright.generator.constraints.outputs import MANIFEST
from opwright.generator.model import Spec
from opwright.generator.problems import suggest

SpecType = TypeVar("SpecType", bound=Spec)


@dataclass(frozen=True)
class Rulebook:
    constraints: tuple[Constraint, ...]
    chips: Mapping[str, Chip]

    @classmethod
    def from_manifest(cls, text: str) -> "Rulebook":
        manifest = json.loads(text)
        constraints = _specs(Constraint, manifest["constraints"])
        return cls(tuple(constraints.values()), _specs(Chip, manifest["chips"]))

    def chip(self, name: str) -> Chip:
        if name.lower() not in self.chips:
            raise ValueError(f"unknown chip `{name}`; {suggest(name, self.chips)}")
        return self.chips[name.lower()]


@cache
def generated_rulebook() -> Rulebook:
    return Rulebook.from_manifest((paths.GENERATED / MANIFEST).read_text(encoding="utf-8"))


def _specs(model: type[SpecType], tables: Mapping[str, Any]) -> dict[str, SpecType]:
    specs = {name: model.model_validate_json(json.dumps(table)) for name, table in tables.items()}
    for name, spec in specs.items():
        spec._name = name
    return specs
