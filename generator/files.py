"""Writes a file so that nothing of the user's is lost: no link, no mode, no neighbouring file."""

import itertools
import secrets
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

__all__ = ["free_name", "numbered_names", "write", "write_all"]


def write(path: Path, text: str) -> None:
    """In one step, so that an interrupted command leaves the old file whole."""
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(text.encode())
    else:
        write_all({path: text.encode()})


def write_all(contents: Mapping[Path, bytes]) -> None:
    """Drafts every file before the first is moved in, so that a full disk changes nothing."""
    drafts: dict[Path, Path] = {}
    try:
        for path, data in contents.items():
            target = path.resolve()  # a link stays, and the file behind it changes
            draft = target.with_name(f".opwright-{secrets.token_hex(8)}")
            drafts[draft] = target
            try:
                draft.write_bytes(data)
            except OSError as error:
                if error.filename:  # the draft's name would mean nothing to the user
                    error.filename = str(path)
                raise
            if target.exists():
                shutil.copymode(target, draft)
        for draft, target in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


def numbered_names(path: Path) -> Iterator[Path]:
    """`a.png`, `a-2.png`, `a-3.png` and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))


def free_name(path: Path) -> Path:
    return next(name for name in numbered_names(path) if not (name.exists() or name.is_symlink()))
