"""Builds a simulator's shared library on demand, with the host's C++ compiler."""

import fcntl
import hashlib
import os
import platform
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

__all__ = ["BuildError", "build_library", "cache_folder", "compiler"]

_FLAGS = ("-std=c++20", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread", "-Wall")


class BuildError(OSError):
    """The compiler is missing, or it refused a simulator's source."""


def cache_folder() -> Path:
    """Where this user's simulator builds are kept."""
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base) / "opwright" / "simulators"


def compiler() -> list[str]:
    """The command of the host's C++ compiler: $CXX, else `c++`."""
    return shlex.split(os.environ.get("CXX") or "c++")


def build_library(
    file_name: str,
    sources: Sequence[Path],
    *,
    headers: Iterable[Path] = (),
    flags: Sequence[str] = (),
) -> Path:
    """The shared library made of `sources`, compiled unless the cache already holds it.

    The cache key covers the compiler, `flags`, and the text of `sources` and `headers`. `flags`
    follow the sources on the command line, so they may name libraries. A symbol is hidden unless
    its source exports it. Processes that ask at the same time share one build.
    """
    digest = hashlib.sha256(repr((_compiler_identity(*compiler()), _FLAGS, *flags)).encode())
    for path in (*sources, *sorted(headers)):
        digest.update(repr((path.name, path.read_bytes())).encode())
    library = cache_folder() / digest.hexdigest()[:24] / file_name
    if library.exists():
        return library

    library.parent.mkdir(parents=True, exist_ok=True)
    with (library.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not library.exists():
            partial = library.with_suffix(".partial")
            # As one translation unit, since parsing headers is most of the work.
            included = [word for source in sources[1:] for word in ("-include", str(source))]
            inputs = [f"-iquote{sources[0].parent}", *included, str(sources[0])]
            _run([*compiler(), *_FLAGS, *inputs, *flags, "-o", str(partial)])
            partial.replace(library)
    return library


@cache
def _compiler_identity(*command: str) -> tuple[str, ...]:
    return (*command, platform.machine(), _run([*command, "--version"]))


def _run(command: Sequence[str]) -> str:
    try:
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise BuildError(
            f"the simulators need a C++ compiler, and `{command[0]}` is not installed; "
            "install one or name it in CXX"
        ) from None
    if result.returncode:
        raise BuildError(f"{shlex.join(command)} failed:\n{result.stderr}")
    return result.stdout
