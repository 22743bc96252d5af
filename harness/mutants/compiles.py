"""Stands between the GPU simulator and its compiler, to plant a fault or see what is compiled."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from opwright.harness.mutants.faults import Fault

KERNEL_FILE = "kernel.cpp"
"""What the simulator calls the source that the library wrote."""

_PLANT = """\
awk 'NR == ENVIRON["FAULT_LINE"] && index($0, ENVIRON["FAULT_ORIGINAL"]) == 1 {
  $0 = ENVIRON["FAULT_MUTATED"] } 1' "$FAULT_FILE" >planted && mv planted "$FAULT_FILE" && "$@"
"""
_WATCH = f"""\
"$@" -g1 && kept=$(mktemp -d "$COMPILED_KERNELS/XXXXXX") && cp {KERNEL_FILE} "$kept" &&
readelf --wide --debug-dump=decodedline kernel.so | awk '$2 + 0 {{ print $1 ":" $2 }}' |
sort -u >"$kept/lines"
"""


def planting(fault: Fault, file: str, scratch: Path) -> dict[str, str]:
    """The environment in which kernels are compiled with the fault in that file."""
    return {
        **_launcher(_PLANT, scratch),
        "CUBUTTERFLY_KERNEL_CACHE": tempfile.mkdtemp(dir=scratch),
        "FAULT_FILE": file,
        "FAULT_LINE": str(fault.line),
        "FAULT_ORIGINAL": fault.original,
        "FAULT_MUTATED": fault.mutated,
    }


def watching(cache: Path, scratch: Path) -> dict[str, str]:
    """The environment for `CompiledLines`. It sees no kernel that is in the cache already."""
    return {**_launcher(_WATCH, scratch), "CUBUTTERFLY_KERNEL_CACHE": str(cache)}


class CompiledLines:
    """Watches for the lines that left machine code, each as `file:number`."""

    def __init__(self, folder: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=folder))
        os.environ["COMPILED_KERNELS"] = str(self._folder)

    def start_case(self) -> None:
        pass  # a job's later cases run the kernels of its first

    def places(self) -> Iterator[str]:
        for _, lines in compiled_kernels(self._folder):
            yield from lines


def compiled_kernels(folder: Path) -> Iterator[tuple[str, set[str]]]:
    """The source and the lines of each kernel that was compiled for the watchers of that folder."""
    for lines in folder.rglob("lines"):
        yield lines.with_name(KERNEL_FILE).read_text(), set(lines.read_text().split())


def _launcher(script: str, scratch: Path) -> dict[str, str]:
    path = Path(tempfile.mkdtemp(dir=scratch)) / "launcher.sh"
    path.write_text(script)
    return {"OPWRIGHT_GPU_LAUNCHER": str(path)}
