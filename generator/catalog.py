"""Turns a folder of spec files into checked models."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from opwright.generator import sources
from opwright.generator.model import Op, Spec
from opwright.generator.problems import Problem, SpecError, suggest
from opwright.generator.sources import KeyPath, Source

FORMAT_VERSION = 1

SpecType = TypeVar("SpecType", bound=Spec)


@dataclass(frozen=True)
class Catalog:
    specs: tuple[Spec, ...]

    def of(self, model: type[SpecType]) -> list[SpecType]:
        """Every spec of that model, sorted by name."""
        return sorted((s for s in self.specs if isinstance(s, model)), key=lambda s: s.name)

    def ops(self, family: str) -> list[Op]:
        """The ops of one family, sorted by code."""
        return sorted((op for op in self.of(Op) if op.family == family), key=lambda op: op.code)


def load_catalog(
    folder: Path, models: Sequence[type[Spec]], more_folders: Sequence[Path] = ()
) -> tuple[Catalog, list[Problem]]:
    """The specs that are sound, and the problems of those that are not."""
    specs: list[Spec] = []
    problems: list[Problem] = []
    found = {root: sources.find_spec_files(root) for root in (folder, *more_folders)}
    for path, root in [(path, top) for top, files in found.items() for path in files]:
        try:
            for item in _load_file(*sources.read(path, root), models):
                if isinstance(item, Problem):
                    problems.append(item)
                else:
                    specs.append(item)
        except SpecError as error:
            problems += error.problems
    return Catalog(tuple(specs)), [*problems, *_clashes(specs)]


def _load_file(
    source: Source, data: dict[str, Any], models: Sequence[type[Spec]]
) -> Iterator[Spec | Problem]:
    version = data.pop("version", None)
    if type(version) is not int or version != FORMAT_VERSION:
        reason = "the format version is missing" if version is None else f"{version!r} is unknown"
        way_out = f"this release reads `version = {FORMAT_VERSION}`, at the top of the file"
        yield source.problem(["version"], reason, way_out)
    sections = {model.section for model in models}
    for section, tables in data.items():
        if section not in sections:
            yield source.problem([section], "unknown section", suggest(section, sections))
        elif not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
            yield source.problem([section], "expected named tables", f"write `[{section}.NAME]`")
        else:
            families = {model.family: model for model in models if model.section == section}
            for name, table in tables.items():
                yield from _load_table(source, (section, name), table, families)


def _load_table(
    source: Source,
    keys: tuple[str, str],
    table: dict[str, Any],
    families: Mapping[str | None, type[Spec]],
) -> Iterator[Spec | Problem]:
    family = None if None in families else str(table.pop("family", ""))
    if family not in families:
        reason = f"unknown family `{family}`" if family else "the family is missing"
        yield source.problem([*keys, "family"], reason, suggest(str(family), map(str, families)))
        return
    model = families[family]
    if not re.fullmatch(model.name_pattern, keys[1]):
        yield source.problem(keys, "not a usable name", f"names match `{model.name_pattern}`")
    try:
        # Strict JSON mode takes lists as tuples and strings as enums, and coerces nothing else.
        spec = model.model_validate_json(json.dumps(table, default=str))
    except ValidationError as error:
        for detail in error.errors():
            reason, way_out = _explain(model, detail)
            yield source.problem([*keys, *detail["loc"]], reason, way_out)
        return
    spec._name, spec._source = keys[1], source
    problems = list(spec.check())
    yield from problems
    if not problems:
        yield spec


def _explain(model: type[Spec], detail: Mapping[str, Any]) -> tuple[str, str]:
    """A reason and a way out for one of pydantic's errors."""
    location: KeyPath = detail["loc"]
    match detail["type"]:
        case "extra_forbidden":
            return "unknown key", suggest(str(location[-1]), _keys_beside(model, location))
        case "missing":
            return "a required key is missing", f"add `{location[-1]} = ...`"
        case "literal_error" | "enum":
            choices = re.findall(r"'([^']*)'", detail["ctx"]["expected"])
            return f"{detail['input']!r} is not allowed", suggest(str(detail["input"]), choices)
        case "union_tag_invalid":
            tag, tags = (
                detail["ctx"]["tag"],
                re.findall(r"'([^']*)'", detail["ctx"]["expected_tags"]),
            )
            return f"{tag!r} is not a known {detail['ctx']['discriminator']}", suggest(tag, tags)
    return f"{detail['input']!r:.80} is not allowed", detail["msg"]


def _keys_beside(model: type[Spec], location: KeyPath) -> set[str]:
    """The keys of the table that holds `location`, read from the model's JSON Schema."""
    schema = model.model_json_schema()

    def alternatives(node: Any) -> Iterator[dict[str, Any]]:
        if isinstance(node, dict):
            node = schema["$defs"][node["$ref"].rsplit("/")[-1]] if "$ref" in node else node
            yield node
            for option in node.get("anyOf", []) + node.get("oneOf", []):
                yield from alternatives(option)

    nodes = list(alternatives(schema))
    for key in location[:-1]:
        children = [
            node.get("properties", {}).get(key)
            or node.get("items")
            or node.get("additionalProperties")
            for node in nodes
        ]
        # A union's tag stands in the location but names no child.
        nodes = [option for child in children for option in alternatives(child)] or nodes
    return {key for node in nodes for key in node.get("properties", {})}


def _clashes(specs: Sequence[Spec]) -> Iterator[Problem]:
    owners: dict[tuple[str, str | None, str | int], Spec] = {}
    for spec in specs:
        first = owners.setdefault((spec.section, spec.family, spec.name), spec)
        if first is not spec:
            yield spec.problem(reason=f"also defined in {first.file}", way_out="rename one of them")
        elif isinstance(spec, Op):
            first = owners.setdefault((spec.section, spec.family, spec.code), spec)
            if first is not spec:
                codes = (s.code for s in specs if isinstance(s, Op) and s.family == spec.family)
                yield spec.problem(
                    "code",
                    reason=f"{spec.code} is also the code of `{first.name}` in {first.file}",
                    way_out=f"give the new op a free code, such as {max(codes) + 1}",
                )
