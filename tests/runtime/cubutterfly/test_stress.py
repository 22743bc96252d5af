"""Runs stress.cpp: bad arguments, failed allocations and eight threads."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from opwright import paths
from opwright.harness.simulators import gpu, native

pytestmark = pytest.mark.sanitized


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    library = paths.library_path("cubutterfly")
    header = (paths.GENERATED / "include" / "cubutterfly" / "cubutterfly.h").read_text()
    functions = re.findall(r"API cubutterflyStatus_t (cubutterfly(?!Destroy)\w+)", header)
    sanitizers = os.environ.get("OPWRIGHT_SANITIZE")
    program = tmp_path_factory.mktemp("stress") / "stress"
    command = [
        *(*native.compiler(), "-std=c++20", "-pthread", f"-I{paths.GENERATED / 'include'}"),
        *([f"-fsanitize={sanitizers}", "-fno-sanitize=enum"] if sanitizers else []),
        f"-DFUNCTIONS={','.join(functions)}",
        *(Path(__file__).with_name("stress.cpp"), library, f"-Wl,-rpath,{library.parent}"),
    ]
    subprocess.run([*command, "-o", program], check=True)
    return program


@pytest.mark.parametrize("job", ["arguments", "allocations", "threads"])
def test_the_library_survives(program, job, dry_environment, tmp_path):
    stand_ins = gpu.environment() if job == "threads" else dry_environment
    kernels = "" if job == "arguments" else str(tmp_path / "kernels")
    result = subprocess.run(
        [program, job, tmp_path / "tuning.txt"],
        env=os.environ | stand_ins | {"CUBUTTERFLY_KERNEL_CACHE": kernels},
        capture_output=True,
        text=True,
    )
    assert result.stderr == ""
    assert (result.returncode, result.stdout) == (0, f"survived {job}\n")
