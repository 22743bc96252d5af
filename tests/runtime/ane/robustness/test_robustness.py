"""Runs the stress programs beside this file. `make sanitize` runs them under each sanitizer."""

import os
import subprocess
from pathlib import Path

import pytest

from opwright import paths
from opwright.harness.simulators import ane, native

pytestmark = pytest.mark.sanitized


@pytest.mark.parametrize("name", ["arguments", "allocations", "threads"])
def test_the_library_holds_up_on_the_cpu_and_the_simulator(name, tmp_path):
    library, program = paths.library_path("ane"), tmp_path / name
    sanitizers = os.environ.get("OPWRIGHT_SANITIZE")
    subprocess.run(
        [
            *(*native.compiler(), "-std=c++20", "-g1", "-pthread", f"-I{paths.GENERATED}/include"),
            *([f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"] if sanitizers else []),
            *(Path(__file__).with_name(f"{name}.cpp"), library, f"-Wl,-rpath,{library.parent}"),
            *("-ldl", "-o", program),
        ],
        check=True,
    )
    subprocess.run([program, "cpu"], check=True)
    subprocess.run([program, "ane"], env=os.environ | ane.environment(strict=True), check=True)
