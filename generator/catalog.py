"""Turns folders of spec files into checked models."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from opwright import paths
from opwright.generator import earlier, shadowing, sources
from opwright.generator.model import FIRST_OWN_CODE, Op, Spec
from opwright.generator.problems import Problem, SpecError, nearest, suggest
from opwright.generator.sources import Source
from opwright.generator.validation import validate

FORMAT_VERSION = 1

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

    def notes(self) -> Iterator[str]:
        """What is no problem, but may not be what the user meant."""
        for spec in self.specs:
            if spec.shadows:
                yield f"{spec.place}: `{spec.name}` shadows the one in {spec.shadows.place}"

    def free_code(self, family: str | None) -> int:
        taken = {op.code for op in self.ops(family)}
        return min(set(range(FIRST_OWN_CODE, FIRST_OWN_CODE + len(taken) + 1)) - taken)


def load_catalog(
    folder: Path, models: Sequence[type[Spec]], more_folders: Sequence[Path] = ()
) -> tuple[Catalog, list[Problem]]:
    """Every spec that could be read, and every problem that needs no other spec.

    A later folder's specs shadow an earlier one's, and any of the user's shadow the built-in ones.
    """
    found: dict[str, tuple[Path, Path]] = {}
    for root in (folder, *more_folders):
        for path in sources.find_spec_files(root):
            found.setdefault(os.path.realpath(path), (path, root))
    return load_files(found.values(), models)


def load_files(
    files: Iterable[tuple[Path, Path]], models: Sequence[type[Spec]]
) -> tuple[Catalog, list[Problem]]:
    """The same for some files, each with its folder of specs."""
    loader = _Loader(models)
    folders: dict[Path, list[Source]] = {}
    for path, root in files:
        with loader.collecting():
            source = sources.read(path, root)
            folders.setdefault(root.resolve(), []).append(source)
    for source in _layered(folders):
        with loader.collecting():
            loader.load_file(source)
    specs, clashes = shadowing.settle(loader.specs)
    catalog = Catalog(tuple(specs), frozenset(loader.unreadable))
    return catalog, [*loader.problems, *clashes, *_code_clashes(catalog)]


def _layered(folders: Mapping[Path, Sequence[Source]]) -> Iterator[Source]:
    """A folder that defines a library's ABI is complete, and stands for the built-in specs."""
    shipped = [root for root in folders if root.is_relative_to(paths.BUILT_IN_SPECS)]
    own = [root for root in folders if root not in shipped]
    folders = {**folders, **{root: _without_earlier_release(folders[root]) for root in own}}
    complete = [root for root in own if any(map(_defines_abi, folders[root]))]
    for root in complete[:1] or shipped:
        yield from (replace(source, layer=0) for source in folders[root])
    for layer, root in enumerate((root for root in own if root not in complete[:1]), 1):
        yield from (replace(source, layer=layer) for source in folders[root])


def _without_earlier_release(files: Sequence[Source]) -> Sequence[Source]:
    interfaces = [source.text for source in files if _defines_abi(source)]
    is_copy = interfaces and all(map(earlier.was_shipped, interfaces))
    return [source for source in files if not (is_copy and earlier.was_shipped(source.text))]


def _defines_abi(source: Source) -> bool:
    return "abi" in source.text and any(keys[0] == "abi" for keys in source.lines if keys)


class _Loader:
    def __init__(self, models: Sequence[type[Spec]]) -> None:
        self.specs: list[Spec] = []
        self.problems: list[Problem] = []
        self.unreadable: set[str] = set()
        self._sections: dict[str, dict[str | None, type[Spec]]] = {}
        for model in models:
            self._sections.setdefault(model.section, {})[model.family] = model

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except SpecError as error:
            self.problems += error.problems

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
            if spec := self._load_table(source, (section, name), table):
                self.specs.append(spec)
            else:
                self.unreadable.add(name)

    def _load_table(
        self, source: Source, keys: tuple[str, str], table: dict[str, Any]
    ) -> Spec | None:
        if not (model := self._choose_model(source, keys, table, self._sections[keys[0]])):
            return None
        name = keys[1]
        if advice := model.name_advice(name):
            self.problems.append(source.problem(keys, "not a usable name", advice))
        spec, mistakes = validate(model, table)
        self.problems += [source.problem([*keys, *m.keys], m.reason, m.way_out) for m in mistakes]
        if spec:
            spec._name, spec._heading, spec._source = name, name, source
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
