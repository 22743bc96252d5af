"""`opwright doctor` on machines that have, lack, or cannot use each part."""

import os
import re
import subprocess
import sys

import pytest

from opwright.harness.simulators import ane, gpu

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="libcubutterfly needs Linux")


def doctor(**environment):
    """The exit status, and each subject's state, fact and cure."""
    command = [sys.executable, "-m", "opwright", "doctor"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.stderr == ""
    rows = re.sub(r"\n +", "; ", done.stdout).splitlines()
    return done.returncode, {row[:16].strip(): " ".join(row[16:].split()) for row in rows}


def test_with_everything():
    status, found = doctor(**gpu.environment("a100"), **ane.environment("m4"))
    assert status == 0 and all(fact.startswith("found") for fact in found.values()), found
    assert re.search("A100.* 8.0", found["GPU"]) and "(simulated), with 16 cores" in found["ANE"]
    assert {"CUDA driver", "NVRTC", "GPU plans", "BLAS"} < found.keys()


def test_what_is_missing_has_a_cure_and_is_no_failure():
    status, found = doctor(**gpu.environment(gpu.NO_DEVICE), LIBANE_BLAS="built-in", CXX="absent++")
    assert status == 0
    cures = {"GPU": "nvidia-smi", "ANE": "macOS", "BLAS": "pip install", "C++ compiler": "CXX"}
    for subject, cure in cures.items():
        assert re.match(f"missing .*; .*{cure}", found[subject]), found


def test_a_gpu_that_cannot_be_used_is_a_failure(tmp_path):
    nowhere = {"CUBUTTERFLY_NVRTC_LIBRARY": str(tmp_path / "libnvrtc.so")}
    status, found = doctor(**gpu.environment() | nowhere)
    assert status == 1 and found["GPU"].startswith("found")
    assert re.match("BROKEN .*NVRTC was not found", found["GPU plans"])


def test_so_are_libraries_that_were_not_built(tmp_path):
    status, found = doctor(OPWRIGHT_LIBRARY_DIR=str(tmp_path))
    assert status == 1
    assert all(re.match("BROKEN .*make build", found[f"lib{n}"]) for n in ("ane", "cubutterfly"))
