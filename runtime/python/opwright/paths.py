"""Where the package's data and libraries are, in a checkout and in an installed wheel."""

import os
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# In a checkout these three are symlinks to the top-level folders.
SPECS = (PACKAGE / "specs").resolve()
TEMPLATES = (PACKAGE / "templates").resolve()
GENERATED = (PACKAGE / "generated").resolve()


def library_path(name: str) -> Path:
    """The shared library `lib<name>`: in $OPWRIGHT_LIBRARY_DIR, the wheel, or `build/lib`."""
    chosen = os.environ.get("OPWRIGHT_LIBRARY_DIR")
    folders = [Path(chosen)] if chosen else [PACKAGE / "lib", SPECS.parent / "build" / "lib"]
    file_name = f"lib{name}.{'dylib' if sys.platform == 'darwin' else 'so'}"
    for folder in folders:
        if (folder / file_name).exists():
            return folder / file_name
    searched = " or ".join(map(str, folders))
    raise FileNotFoundError(f"{file_name} is not in {searched}; run `make build`")
