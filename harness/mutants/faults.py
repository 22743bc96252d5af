"""Faults: one-line edits of source text, found by rules."""

import itertools
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

# A top-level definition, whose name sets apart lines that read the same.
_DEFINITION = re.compile(r"(?:struct|class) ([\w<>, ]+?) *[{;]|\S.*?(\w+)\(")
_NOT_CODE = re.compile(r"\s*(?://|/\*|#|template\b|static_assert|assume\()")


@dataclass(frozen=True)
class Rule:
    name: str
    pattern: str
    replacement: str | Callable[[re.Match[str]], str]


@dataclass(frozen=True)
class Fault:
    path: Path
    line: int
    definition: str
    rule: str
    original: str
    mutated: str
    occurrence: int

    @property
    def key(self) -> str:
        """Names the fault without its line number, so that it outlasts edits elsewhere."""
        place = f"{self.path.name} {self.definition} {self.occurrence}"
        return f"{place}: {self.original.strip()} => {self.mutated.strip()}"


def find_faults(path: Path, rules: Sequence[Rule]) -> Iterator[Fault]:
    definition = ""
    seen: Counter[tuple[str, str]] = Counter()
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if _NOT_CODE.match(line):
            continue
        if start := _DEFINITION.match(line):
            definition = start[1] or start[2]
        seen[definition, line.strip()] += 1
        code = line.partition("//")[0]
        for rule in rules:
            for match in re.finditer(rule.pattern, code):
                new = rule.replacement
                text = match.expand(new) if isinstance(new, str) else new(match)
                if text != match[0]:
                    mutated = code[: match.start()] + text + code[match.end() :]
                    occurrence = seen[definition, line.strip()]
                    yield Fault(path, number, definition, rule.name, code, mutated, occurrence)


def spread(faults: Iterable[Fault], seed: int) -> list[Fault]:
    """A seeded order that takes turns among the rules, and within each rule among the files.

    Files whose names differ only in a number, as the codelets' do, share their turn.
    """
    by_rule: dict[str, dict[str, list[Fault]]] = defaultdict(lambda: defaultdict(list))
    for fault in sorted(faults, key=lambda fault: zlib.crc32(f"{fault.key} {seed}".encode())):
        by_rule[fault.rule][re.sub(r"\d+", "", fault.path.name)].append(fault)
    return _interleave(_interleave(by_file.values()) for by_file in by_rule.values())


def _interleave(lists: Iterable[list[Fault]]) -> list[Fault]:
    return [fault for turn in itertools.zip_longest(*lists) for fault in turn if fault]
