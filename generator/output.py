"""Brings a folder in line with the rendered files, touching only what differs."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from opwright.generator.templating import MARK


@dataclass(frozen=True)
class Drift:
    changed: list[str]
    stale: list[str]


def compare(files: Mapping[str, str], folder: Path) -> Drift:
    present = {
        path.relative_to(folder).as_posix(): path
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    changed = [
        name
        for name, text in files.items()
        if name not in present or present[name].read_bytes() != text.encode()
    ]
    # A mistyped --out loses nothing: only an earlier output is overwritten, and only the files in
    # it that carry the mark are removed.
    if not any(name in present and _is_generated(present[name]) for name in files):
        if foreign := [name for name in changed if name in present]:
            raise FileExistsError(f"{folder / foreign[0]} was not generated; choose another folder")
        return Drift(sorted(changed), [])
    stale = [name for name, path in present.items() if name not in files and _is_generated(path)]
    return Drift(sorted(changed), sorted(stale))


def write(files: Mapping[str, str], folder: Path) -> Drift:
    """Stages every changed file before the first is moved in, so a full disk changes nothing."""
    drift = compare(files, folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".staging-") as staging:
        moves = {Path(staging, str(index)): name for index, name in enumerate(drift.changed)}
        for staged, name in moves.items():
            if (folder / name).is_dir():
                raise IsADirectoryError(f"{folder / name} is a folder; move it out of the way")
            staged.write_bytes(files[name].encode())
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for staged, name in moves.items():
            staged.replace(folder / name)
    for name in drift.stale:
        (folder / name).unlink()
        for parent in Path(name).parents[:-1]:
            if not any((folder / parent).iterdir()):
                (folder / parent).rmdir()
    return drift


def _is_generated(path: Path) -> bool:
    with path.open("rb") as file:
        return MARK.encode() in file.read(256)
