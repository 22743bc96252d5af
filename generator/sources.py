"""Reads spec files into plain data, and finds the line on which a key stands."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli

from opwright.generator.problems import Problem, SpecError

MAX_SPEC_BYTES = 4 << 20
SUFFIXES = (".toml", ".json")

KeyPath = Sequence[str | int]


@dataclass(frozen=True)
class Source:
    """One spec file. `name` is relative to the folder of specs; `shown` is for messages."""

    name: str
    shown: str
    text: str

    def problem(self, keys: KeyPath, reason: str, way_out: str) -> Problem:
        return Problem(self.shown, self._line_of(keys), ".".join(map(str, keys)), reason, way_out)

    def _line_of(self, keys: KeyPath) -> int:
        """The line of the deepest of `keys` that the text spells out."""
        position = 0
        for parent, key in zip(["", *keys], keys, strict=False):
            if isinstance(key, int):
                header = re.compile(rf"\b{re.escape(str(parent))}\s*\]\]")
                tables = [match.start() for match in header.finditer(self.text, position)]
                position = tables[key] if key < len(tables) else position
                continue
            as_key = re.compile(rf"""(?<![\w-]){re.escape(key)}["']?\s*[=:.\]]""")
            for match in as_key.finditer(self.text, position):
                line_start = self.text.rfind("\n", 0, match.start()) + 1
                if not self.text[line_start : match.start()].lstrip().startswith("#"):
                    position = match.start()
                    break
        return self.text.count("\n", 0, position) + 1


def find_spec_files(folder: Path) -> list[Path]:
    """Hidden files are left out: editors and file managers leave them behind."""
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder of specs")
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and not path.is_dir()
    )


def read(path: Path, folder: Path) -> tuple[Source, dict[str, Any]]:
    shown = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)

    def refuse(line: int, reason: str, way_out: str) -> SpecError:
        return SpecError([Problem(shown, line, "", reason, way_out)])

    try:
        if (size := path.stat().st_size) > MAX_SPEC_BYTES:
            raise refuse(1, f"{size} bytes is past the limit of {MAX_SPEC_BYTES}", "split the file")
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":
            data = json.loads(text, object_pairs_hook=_without_repeated_keys)
        else:
            data = tomli.loads(text)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise refuse(line, "the file is not UTF-8 text", "save it as UTF-8") from None
    except (tomli.TOMLDecodeError, json.JSONDecodeError) as error:
        raise refuse(error.lineno, error.msg, "correct the syntax on this line") from None
    except RecursionError:
        raise refuse(1, "the values are nested too deeply", "flatten them") from None
    except (OSError, ValueError) as error:
        raise refuse(1, str(error), "correct the file, or move it out of the folder") from None
    if not isinstance(data, dict):
        raise refuse(1, "a JSON spec is one object", 'start it with {"version": 1, ...}')
    return Source(path.relative_to(folder).as_posix(), shown, text), data


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key `{key}` stands twice in one object")
    return dict(pairs)
