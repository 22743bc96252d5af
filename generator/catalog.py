"""Turns folders of spec files into checked models."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from opwright.generator import sources
from opwright.generator.model import Op, Spec
from opwright.generator.problems import Problem, SpecError, nearest, suggest
from opwright.generator.sources import Source
from opwright.generator.validation import validate

FORMAT_VERSION = 1
# Lower codes are kept for the built-in ops, present and future.
FIRST_OWN_CODE = 10_000

SpecType = TypeVar("SpecType", bound=Spec)


@dataclass(frozen=True)
class Catalog:
    specs: tuple[Spec, ...]
    unreadable: frozenset[str] = frozenset()
    """The names of the specs that have too many problems to be among them."""
    _by_model: dict[type[Spec], list[Any]] = field(default_factory=dict, init=False, compare=False)

    def of(self, model: type[SpecType]) -> list[SpecType]:
        """Every spec of that model, sorted by name."""
        if model not in self._by_model:
            members = (spec for spec in self.specs if isinstance(spec, model))
            self._by_model[model] = sorted(members, key=lambda spec: spec.name)
        return list(self._by_model[model])

    def ops(self, family: str | None) -> list[Op]:
        """The ops of one family, sorted by code."""
        return sorted((op for op in self.of(Op) if op.family == family), key=lambda op: op.code)

    def free_code(self, family: str | None) -> int:
        taken = {op.code for op in self.ops(family)}
        return min(set(range(FIRST_OWN_CODE, FIRST_OWN_CODE + len(taken) + 1)) - taken)


def load_catalog(
    folder: Path, models: Sequence[type[Spec]], more_folders: Sequence[Path] = ()
) -> tuple[Catalog, list[Problem]]:
    """Every spec that could be read, and every problem that needs no other spec."""
    found: dict[Path, tuple[Path, Path]] = {}
    for root in (folder, *more_folders):
        for path in sources.find_spec_files(root):
            found.setdefault(path.resolve(), (path, root))
    return load_files(found.values(), models)


def load_files(
    files: Iterable[tuple[Path, Path]], models: Sequence[type[Spec]]
) -> tuple[Catalog, list[Problem]]:
    """The same for some files, each with its folder of specs."""
    loader = _Loader(models)
    for path, root in files:
        try:
            loader.load_file(sources.read(path, root))
        except SpecError as error:
            loader.problems += error.problems
    catalog = Catalog(tuple(loader.specs), frozenset(loader.unreadable))
    return catalog, [*loader.problems, *_code_clashes(catalog)]


class _Loader:
    def __init__(self, models: Sequence[type[Spec]]) -> None:
        self.specs: list[Spec] = []
        self.problems: list[Problem] = []
        self.unreadable: set[str] = set()
        self._named: dict[tuple[type[Spec], str], Spec] = {}
        self._sections: dict[str, dict[str | None, type[Spec]]] = {}
        for model in models:
            self._sections.setdefault(model.section, {})[model.family] = model

    def load_file(self, source: Source) -> None:
        first = len(self.specs)
        try:
            data = sources.parse(source)
            self._check_version(source, data)
            data.pop("$schema", None)
            for section, tables in data.items():
                self._load_section(source, section, tables)
        finally:
            headings = re.findall(r"^ *\[\w+\.([\w-]+)", source.text, re.MULTILINE)
            self.unreadable |= {*headings} - {spec.name for spec in self.specs[first:]}

    def _check_version(self, source: Source, data: dict[str, Any]) -> None:
        version = data.pop("version", None)
        if type(version) is int and version > FORMAT_VERSION:
            reason = f"format {version} is newer than this release, which reads {FORMAT_VERSION}"
            raise SpecError([source.problem(["version"], reason, "upgrade Opwright")])
        if type(version) is not int or version != FORMAT_VERSION:
            reason = "is missing" if version is None else f"cannot be {version!r:.80}"
            way_out = f"write `version = {FORMAT_VERSION}` at the top of the file, in lower case"
            data.pop(nearest("version", data.keys() - self._sections.keys()) or "", None)
            self.problems += [source.problem(["version"], f"the format version {reason}", way_out)]

    def _load_section(self, source: Source, section: str, tables: Any) -> None:
        if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
            example = section if section in self._sections else "op"
            way_out = f"put each spec's keys under a heading, such as `[{example}.NAME]`"
            self.problems.append(source.problem([section], "expected named tables", way_out))
            return
        if section not in self._sections:
            way_out = suggest(section, self._sections)
            self.problems.append(source.problem([section], "unknown section", way_out))
            return
        for name, table in tables.items():
            if not (spec := self._load_table(source, (section, name), table)):
                self.unreadable.add(name)
            elif (first := self._named.setdefault((type(spec), name), spec)) is spec:
                self.specs.append(spec)
            else:
                reason = f"also defined in {first.place}"
                self.problems.append(spec.problem(reason=reason, way_out="rename one of them"))

    def _load_table(
        self, source: Source, keys: tuple[str, str], table: dict[str, Any]
    ) -> Spec | None:
        if not (model := self._choose_model(source, keys, table, self._sections[keys[0]])):
            return None
        name = keys[1]
        if advice := model.name_advice(name):
            self.problems.append(source.problem(keys, "not a usable name", advice))
        spec, faults = validate(model, table)
        self.problems += [source.problem([*keys, *f.keys], f.reason, f.way_out) for f in faults]
        if spec:
            spec._name, spec._source = name, source
            self.problems += spec.check()
        return spec

    def _choose_model(
        self,
        source: Source,
        keys: tuple[str, str],
        table: dict[str, Any],
        families: Mapping[str | None, type[Spec]],
    ) -> type[Spec] | None:
        if None in families:
            return families[None]
        names = sorted(map(str, families))
        key = "family" if "family" in table else nearest("family", table)
        if key is None:
            way_out = "add " + " or ".join(f'`family = "{name}"`' for name in names)
            self.problems.append(source.problem(keys, "the family is missing", way_out))
            return None
        family = str(table.pop(key))
        if key != "family":
            way_out = suggest(key, ["family"])
            self.problems.append(source.problem([*keys, key], "unknown key", way_out))
        if family not in names:
            reason = f"unknown family `{family:.80}`"
            self.problems.append(source.problem([*keys, key], reason, suggest(family, names)))
        return families.get(nearest(family, names))


def _code_clashes(catalog: Catalog) -> Iterator[Problem]:
    owners: dict[tuple[str | None, int], Op] = {}
    for op in (spec for spec in catalog.specs if isinstance(spec, Op)):
        if (first := owners.setdefault((op.family, op.code), op)) is not op:
            yield op.problem(
                "code",
                reason=f"{op.code} is also the code of `{first.name}` in {first.place}",
                way_out=f"give one of them a free code, such as {catalog.free_code(op.family)}",
            )
