"""Builds a home: both libraries, from the built-in specs and a user's own together.

A home is laid out like a checkout, with `specs/`, `generated/` and `build/lib/`. Its `specs/` has
only what is laid over the built-in specs.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from opwright import paths
from opwright.generator import earlier, files, generation, output, sources

__all__ = ["build", "compile_libraries", "generate"]

_MARKER = ".opwright-home"
_MARKER_TEXT = "A home that `opwright build` made, in format 2.\n"


def build(
    specs: Path, home: Path, libraries: Sequence[str] = (), tell: Callable[[str], object] = print
) -> None:
    """Builds the named libraries, or both. A second build compiles only what has changed."""
    generate(specs, home, tell)
    compile_libraries(home.resolve(), libraries)


def generate(specs: Path, home: Path, tell: Callable[[str], object] = print) -> None:
    specs, home = specs.resolve(), home.resolve()
    _check_place(home, specs)
    copy, calibrated = paths.home_specs(home)
    for note in _upgrade(home):
        tell(note)
    # From the user's own files and not the copies, so that problems cite them.
    catalog = generation.load(*paths.spec_folders(specs), *filter(Path.is_dir, [calibrated]))
    rendered = generation.render(catalog)
    copies = {
        path.relative_to(specs).as_posix(): path.read_bytes().decode()
        for path in sources.find_spec_files(specs)
    }
    home.mkdir(parents=True, exist_ok=True)
    files.write(home / _MARKER, _MARKER_TEXT)
    for note in catalog.notes():
        tell(note)
    for texts, folder in ((copies, copy), (rendered, home / "generated")):
        for note in output.write(texts, folder).notes(folder):
            tell(note)


def _check_place(home: Path, specs: Path) -> None:
    if home.is_relative_to(specs) or specs.is_relative_to(home):
        raise OSError(f"{home} and {specs} overlap; choose an output folder beside the specs")
    if home.exists() and any(home.iterdir()) and not (home / _MARKER).exists():
        raise FileExistsError(f"{home} holds other files; choose a new or empty folder")


def _upgrade(home: Path) -> Iterator[str]:
    """Format 1 mixed calibrated profiles with a copy of the built-in specs, and kept no record."""
    marker, specs = home / _MARKER, home / "specs"
    if not (marker.exists() and "format" not in marker.read_text() and specs.is_dir()):
        return
    old = specs.rename(files.free_name(home / "old-specs"))
    calibrated = paths.home_specs(home)[1]
    calibrated.mkdir(parents=True)
    for profile in old.glob("devices/*.json"):
        if not earlier.was_shipped(profile.read_text("utf-8-sig")):
            shutil.copy(profile, calibrated)
    files.write(marker, _MARKER_TEXT)
    yield f"the earlier build's specs are now in {old}; its calibrated profiles stay in use"


def compile_libraries(
    home: Path, libraries: Sequence[str], options: Sequence[str] = (), source: Path = paths.SOURCE
) -> None:
    """Compiles `generated/` as it stands, with further options for CMake."""
    # pip puts CMake and Ninja beside the interpreter, which need not be on the path.
    search = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    if not all(shutil.which(tool, path=search) for tool in ("cmake", "ninja")):
        raise FileNotFoundError("building needs CMake and Ninja; run `pip install cmake ninja`")
    uses_python = not libraries or "cubutterfly" in libraries  # CMake warns of an unused variable
    configure = [
        *("-S", str(source), "-B", str(home / "build"), "-G", "Ninja", "--log-level=WARNING"),
        f"-DOPWRIGHT_GENERATED={home / 'generated'}",
        *([f"-DPython_EXECUTABLE={sys.executable}"] if uses_python else []),
        f"-DOPWRIGHT_LIBRARIES={';'.join(libraries)}" if libraries else "-UOPWRIGHT_LIBRARIES",
        *options,
    ]
    for arguments in (configure, ["--build", str(home / "build")]):
        if subprocess.call(["cmake", *arguments], env=os.environ | {"PATH": search}):
            raise ChildProcessError("the build failed; the cause is in CMake's output above")
