"""The released ABI of both libraries, against the records beside this file.

Additions pass, so that one spec can add an op. To record them, run this file as a script. It only
ever adds lines: a line that no longer holds is a break, and removing it is a decision.
"""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from opwright import paths

HEADERS = {"ane": "libane.h", "cubutterfly": "cubutterfly/cubutterfly.h"}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the records are of 64-bit Linux")


def binding(library):
    return importlib.import_module(f"opwright.generated.python.{library}_abi")


def exported_symbols(library):
    command = ["nm", "--dynamic", "--defined-only", "--just-symbols", paths.library_path(library)]
    return set(subprocess.check_output(command, text=True).split())


def signatures(library):
    ffi, loaded = binding(library).ffi, binding(library).load(paths.library_path(library))
    members = {name: getattr(loaded, name) for name in dir(loaded)}
    return {name: ffi.typeof(f).cname for name, f in members.items() if not isinstance(f, int)}


def c_expressions(library):
    """What the C compiler is asked about the header, each with a note of its declared type."""
    ffi = binding(library).ffi
    for name, value in vars(binding(library)).items():
        if type(value) is int and "VERSION" not in name:
            yield name, ""
    for name in ffi.list_types()[0]:
        c_type = ffi.typeof(name)
        yield f"sizeof({name})", "" if c_type.cname == name else f" ({c_type.cname})"
        if c_type.kind == "enum":
            yield from ((constant, "") for constant in c_type.relements)
        elif c_type.kind == "struct":
            for field, detail in c_type.fields:
                yield f"offsetof({name}, {field})", f" ({detail.type.cname})"


def facts(library):
    prints = "".join(
        f'printf("{expression} = %lld{note}\\n", (long long){expression});\n'
        for expression, note in c_expressions(library)
    )
    source = f"#include <{HEADERS[library]}>\n#include <stdio.h>\nint main(void) {{ {prints} }}"
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", f"-I{paths.GENERATED / 'include'}", "-xc", "-", "-o", f"{folder}/facts"]
        subprocess.run(command, input=source, text=True, check=True)
        values = subprocess.check_output([f"{folder}/facts"], text=True).splitlines()
    return [*(f"{name}: {c_type}" for name, c_type in signatures(library).items()), *values]


def record_of(library):
    return Path(__file__).with_name(f"lib{library}.txt")


@pytest.mark.parametrize("library", HEADERS)
def test_every_recorded_fact_holds(library):
    recorded, current = record_of(library).read_text().splitlines(), facts(library)
    assert len(recorded) > 50
    assert [line for line in recorded if line not in current] == []


@pytest.mark.parametrize("library", HEADERS)
def test_the_library_exports_its_header_and_nothing_else(library):
    assert exported_symbols(library) == set(signatures(library))


if __name__ == "__main__":
    for library in HEADERS:
        with record_of(library).open("a+") as record:
            record.seek(0)
            recorded = record.read().splitlines()
            record.writelines(f"{line}\n" for line in facts(library) if line not in recorded)
