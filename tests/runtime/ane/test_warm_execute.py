import platform
import subprocess
from pathlib import Path

import pytest

from opwright import paths
from opwright.harness.simulators import native


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="counting malloc needs glibc")
def test_a_warm_execute_allocates_nothing(tmp_path):
    library, program = paths.library_path("ane"), tmp_path / "warm"
    source = Path(__file__).with_name("warm_execute.cpp")
    flags = ["-std=c++20", f"-I{paths.GENERATED}/include", f"-Wl,-rpath,{library.parent}"]
    subprocess.run([*native.compiler(), *flags, source, library, "-ldl", "-o", program], check=True)
    cold, warm = map(int, subprocess.check_output([program]).split())
    assert cold > 0
    assert warm == 0
